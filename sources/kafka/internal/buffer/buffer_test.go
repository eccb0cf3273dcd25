package buffer

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/driftgate/driftgate/sources"
	"github.com/driftgate/driftgate/sources/kafka/internal/partition"
	"github.com/driftgate/driftgate/sources/kafka/internal/recordbatch"
)

func anyPartition(sources.Partition, bool) (bool, error) { return true, nil }

// pair is a chunk of two records, from an offset on.
func pair(offset int64) recordbatch.Chunk {
	return recordbatch.Chunk{Records: []sources.Record{{Offset: offset}, {Offset: offset + 1}}, Size: 160, Next: offset + 2}
}

// begin starts the one fetch that the buffer asks for.
func begin(t *testing.T, b *Buffer) Demand {
	t.Helper()
	demands := b.Demands(time.Now(), anyPartition)
	require.Len(t, demands, 1)
	b.Begin(demands)
	return demands[0]
}

func TestRewindKeepsWhatIsInFlight(t *testing.T) {
	b := New(250, 1000, NewOverdraft(0))
	f := b.Open("orders", []Position{{End: 6, Epoch: partition.NoEpoch}}, nil)
	q := f.queues[0]
	for offset := int64(0); offset < 6; offset += 2 {
		q.push(pair(offset), false)
	}
	batch, _ := f.take(0)
	require.Len(t, batch.Runs[0].Records, 3)

	b.assignWindows(time.Now().Add(2 * evictAfter))
	assert.EqualValues(t, 4, q.next)
	assert.Equal(t, Usage{Current: 320, Peak: 480}, b.Usage())

	batch.Runs[0].Done = 3
	f.Finish(batch, true)
	batch, _ = f.take(0)
	assert.Equal(t, []sources.Run{{Records: []sources.Record{{Offset: 3}}, Next: 4, More: true}}, batch.Runs)
}

func TestPartitionIsFetchedOnceAtATime(t *testing.T) {
	b := New(1000, 4000, NewOverdraft(0))
	b.Open("orders", []Position{{Committed: 4, End: 6}}, nil)
	d := begin(t, b)
	assert.EqualValues(t, 4, d.Offset)
	assert.True(t, d.Backlog)
	assert.Empty(t, b.Demands(time.Now(), anyPartition))

	b.Fill(d, Result{Chunk: pair(4), End: 6})
	d = begin(t, b)
	assert.EqualValues(t, 6, d.Offset)
	assert.False(t, d.Backlog)
}

func TestFetchThatComesTooLateIsDiscarded(t *testing.T) {
	t.Run("after Close", func(t *testing.T) {
		b := New(1000, 4000, NewOverdraft(0))
		f := b.Open("orders", []Position{{End: 6}}, nil)
		d := begin(t, b)
		f.Close()
		b.Fill(d, Result{Chunk: pair(0)})
		assert.Zero(t, b.Usage())
	})
	t.Run("after a rewind", func(t *testing.T) {
		b := New(1000, 4000, NewOverdraft(0))
		f := b.Open("orders", []Position{{End: 8}}, nil)
		b.Fill(begin(t, b), Result{Chunk: pair(0)})
		batch := f.Next(t.Context(), 0)
		b.Fill(begin(t, b), Result{Chunk: pair(2)})
		late := begin(t, b)
		assert.Empty(t, b.Demands(time.Now().Add(2*evictAfter), anyPartition))
		b.Fill(late, Result{Chunk: pair(4)})
		f.Finish(batch, false)
		assert.EqualValues(t, 2, begin(t, b).Offset)
	})
}

func TestFailureIsRetriedAndReportedOnceItLasts(t *testing.T) {
	b := New(1000, 4000, NewOverdraft(0))
	b.Open("orders", []Position{{End: 6}}, nil)
	refused := errors.New("refused")
	before := time.Now()
	b.Fail(begin(t, b), refused)
	assert.Empty(t, b.Demands(before, anyPartition))
	require.NoError(t, b.Err(before))

	later := time.Now().Add(2 * reportAfter)
	require.ErrorIs(t, b.Err(later), refused)
	demands := b.Demands(later, anyPartition)
	require.Len(t, demands, 1)
	b.Begin(demands)
	b.Fill(demands[0], Result{Chunk: pair(0)})
	assert.NoError(t, b.Err(later))
}

func TestLostOffsetRestartsTheFeedAndIsNeverSkipped(t *testing.T) {
	b := New(1000, 4000, NewOverdraft(0))
	var cause error
	f := b.Open("orders", []Position{{Committed: 2, End: 6}}, func(err error) { cause = err })
	b.Fail(begin(t, b), kerr.OffsetOutOfRange)
	require.ErrorIs(t, cause, kerr.OffsetOutOfRange)

	require.NoError(t, f.UpdateBounds(func(sources.Partition) (int64, int64, error) { return 3, 6, nil }))
	require.ErrorContains(t, cause, "starts at 3, past offset 2")
	assert.EqualValues(t, 2, f.Progress()[0].Committed)
}

func TestBatchThatIsNotFullWaitsForTheFlushInterval(t *testing.T) {
	for batchBytes, want := range map[int]time.Duration{160: 0, 161: time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			b := New(batchBytes, 4000, NewOverdraft(0))
			f := b.Open("orders", []Position{{}}, nil)
			b.Fill(begin(t, b), Result{Chunk: pair(0), End: 2})
			began := time.Now()
			require.NotNil(t, f.Next(t.Context(), time.Minute))
			assert.Equal(t, want, time.Since(began))
		})
	}
}
