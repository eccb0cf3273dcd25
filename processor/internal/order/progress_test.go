package order_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/processor/internal/order"
	"github.com/driftgate/driftgate/schemas"
)

func TestBefore(t *testing.T) {
	ascending := []schemas.Position{
		{},
		{Kind: schemas.BinlogPosition, Words: [3]uint64{1, 900, 9}},
		{Kind: schemas.BinlogPosition, Words: [3]uint64{2, 4, 9}},
		{Kind: schemas.BinlogPosition, Words: [3]uint64{2, 5, 0}},
		{Kind: schemas.BinlogPosition, Words: [3]uint64{2, 5, 1}},
		{Kind: schemas.BinlogPosition, Words: [3]uint64{1 << 63}},
		{Epoch: 1, Kind: schemas.BinlogPosition, Words: [3]uint64{1}},
		{Epoch: 2, Kind: schemas.PostgresPosition},
	}
	for i, p := range ascending {
		for j, q := range ascending {
			// Commit times run the other way, since they must not decide.
			a := order.Mark{Position: p, Time: int64(-i)}
			b := order.Mark{Position: q, Time: int64(-j)}
			assert.Equal(t, i < j, a.Before(&b), "%v before %v", p, q)
		}
	}
}

func TestDecodeRefuses(t *testing.T) {
	for stored, want := range map[string]string{
		`{"v":99,"topics":{}}`: "format 99",
		`{"v":0,"topics":{}}`:  "format 0",
		`{"v":1,"topics":`:     "damaged",
		`{"v":1,"topics":[]}`:  "damaged",
	} {
		_, err := order.Decode([]byte(stored))
		assert.ErrorContains(t, err, want, stored)
	}
}

func TestProgressSurvivesBeingStored(t *testing.T) {
	progress, err := order.Decode(nil)
	require.NoError(t, err)
	assert.Empty(t, progress.Streams)

	progress.At = time.Date(2024, 2, 29, 10, 30, 0, 0, time.UTC)
	stream := progress.Stream("shop.public.t")
	stream.Remembers("7", "digest")
	read(stream, 0, truncate(1<<63+1, 20))
	read(stream, 1, update(5, 30))

	stored, err := order.Decode(progress.Encode())
	require.NoError(t, err)
	assert.Equal(t, progress, stored)
	assert.Equal(t, 1, stored.V)
}

func TestASchemaIDKeepsItsFirstMeaning(t *testing.T) {
	s := newStream()
	assert.True(t, s.Remembers("7", "first"))
	assert.False(t, s.Remembers("7", "second"))
	assert.True(t, s.Remembers("7", "first"))
	assert.True(t, s.Remembers("8", "second"))
}
