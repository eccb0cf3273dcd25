package partition

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/driftgate/driftgate/sources"
)

func TestEpochsTellTheLeaderOfTheOffsetBefore(t *testing.T) {
	var e Epochs
	for _, term := range []sources.LeaderEpoch{{Epoch: NoEpoch}, {Epoch: 1, From: 2}, {Epoch: 1, From: 4}, {Epoch: 3, From: 6}} {
		e = e.With(term)
	}
	assert.Len(t, e, 2)
	for offset, want := range map[int64]int32{2: NoEpoch, 3: 1, 6: 1, 7: 3} {
		assert.Equal(t, want, e.Before(offset), "offset %d", offset)
		assert.Equal(t, want, e.Since(offset).Before(offset), "offset %d", offset)
	}
	assert.Len(t, e.Since(7), 1)
}
