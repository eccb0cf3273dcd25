package buffer

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/retry"
	"github.com/driftgate/driftgate/sources"
	"github.com/driftgate/driftgate/sources/kafka/internal/partition"
	"github.com/driftgate/driftgate/sources/kafka/internal/recordbatch"
)

// These tests run on synctest's clock, so their sleeps take no time.

const (
	testRecordBytes = 1 << 10
	testBatchBytes  = 1 << 20
	fullBatch       = testBatchBytes / testRecordBytes
	endless         = 1 << 40
	// unreadable, as the size of a log's records, makes its fetches fail.
	unreadable = 0
)

// serve plays the fetcher until the test ends. A log's records all have one size.
func serve(t *testing.T, b *Buffer, recordBytes func(sources.Partition) int) {
	go func() {
		for b.Wait(t.Context(), 100*time.Millisecond) {
			demands := b.Demands(time.Now(), func(_ sources.Partition, backlog bool) (bool, error) { return backlog, nil })
			if len(demands) == 0 {
				continue
			}
			b.Begin(demands)
			retry.Sleep(t.Context(), 10*time.Millisecond)
			for _, d := range demands {
				if size := recordBytes(d.Partition); size == unreadable {
					b.Fail(d, errors.New("no leader"))
				} else {
					b.Fill(d, answer(b, d, size))
				}
			}
			b.Announce(demands)
		}
	}()
}

func answer(b *Buffer, d Demand, recordBytes int) Result {
	limit := b.DecodeLimit(d, 1)
	b.mu.Lock()
	defer b.mu.Unlock()
	c := recordbatch.Chunk{Next: d.Offset}
	for c.Size == 0 || c.Size < min(limit.Soft, testBatchBytes/8) && c.Next < d.queue.end {
		c.Records = append(c.Records, sources.Record{Offset: c.Next})
		c.Size += recordBytes
		c.Next++
	}
	return Result{Chunk: c, Limit: limit}
}

func smallRecords(sources.Partition) int { return testRecordBytes }

func openLog(b *Buffer, table string, partitions int32, end int64) *Feed {
	var positions []Position
	for number := range partitions {
		positions = append(positions, Position{Partition: sources.Partition{Topic: table, Number: number}, End: end, Epoch: partition.NoEpoch})
	}
	return b.Open(table, positions, nil)
}

// write commits one batch, which takes a while, and returns how many records it had: none, if an hour brought no batch.
func write(t *testing.T, f *Feed, flushInterval, takes time.Duration) (records int) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	batch := f.Next(ctx, flushInterval)
	if batch == nil {
		return 0
	}
	retry.Sleep(t.Context(), takes)
	for i := range batch.Runs {
		batch.Runs[i].Done = len(batch.Runs[i].Records)
		records += batch.Runs[i].Done
	}
	f.Finish(batch, true)
	return records
}

func keepWriting(t *testing.T, f *Feed, flushInterval, takes time.Duration) {
	go func() {
		for t.Context().Err() == nil {
			write(t, f, flushInterval, takes)
		}
	}()
}

func TestSlowCommitsKeepBatchesFull(t *testing.T) {
	for _, flushInterval := range []time.Duration{0, 5 * time.Minute} {
		for _, takes := range []time.Duration{3 * time.Second, 30 * time.Second, 5 * time.Minute} {
			synctest.Test(t, func(t *testing.T) {
				b := newTestBuffer()
				serve(t, b, smallRecords)
				f := openLog(b, "orders", 3, endless)
				write(t, f, flushInterval, takes)
				for range 5 {
					assert.Greater(t, write(t, f, flushInterval, takes), fullBatch*3/4, "flush_interval %s, commits of %s", flushInterval, takes)
				}
			})
		}
	}
}

func TestSmallBacklogsOfManyTablesComeInOneBatchEach(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const partitions, end = 4, 10
		b := New(testBatchBytes, 4*testBatchBytes, NewOverdraft(testBatchBytes))
		var tables sync.WaitGroup
		for i := range 100 {
			f := openLog(b, strconv.Itoa(i), partitions, end)
			tables.Go(func() { assert.Equal(t, partitions*end, write(t, f, 0, 20*time.Millisecond)) })
		}
		serve(t, b, func(sources.Partition) int { return testRecordBytes * 3 / 2 }) // more than one fetch is sized for
		tables.Wait()
	})
}

func TestSlowTablesShareTheBufferEvenly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newTestBuffer()
		serve(t, b, smallRecords)
		keepWriting(t, openLog(b, "first", 1, endless), time.Minute, 7*time.Second)
		time.Sleep(10 * time.Second)
		second := openLog(b, "second", 1, endless)
		for range 5 {
			assert.Greater(t, write(t, second, time.Minute, 5*time.Second), fullBatch/2*3/4)
		}
	})
}

func TestFlushIntervalHoldsBesideABusyTable(t *testing.T) {
	for _, takes := range []time.Duration{time.Second, 5 * time.Second, time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			b := newTestBuffer()
			serve(t, b, smallRecords)
			keepWriting(t, openLog(b, "busy", 1, endless), time.Minute, takes)
			time.Sleep(3 * time.Second)
			began := time.Now()
			assert.Equal(t, 2, write(t, openLog(b, "quiet", 1, 2), 5*time.Minute, 0))
			assert.GreaterOrEqual(t, time.Since(began), 5*time.Minute, "beside commits of %s", takes)
		})
	}
}

func TestBacklogIsReadOnceTieredStorageAnswersAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New(testBatchBytes, 4*testBatchBytes, NewOverdraft(testBatchBytes))
		f := openLog(b, "orders", 1, 10)
		defer f.Close()
		recovers := time.Now().Add(time.Minute)
		for f.Progress()[0].Records < 10 && time.Since(recovers) < time.Minute {
			demands := b.Demands(time.Now(), func(sources.Partition, bool) (bool, error) { return true, nil })
			b.Begin(demands)
			time.Sleep(time.Second)
			for _, d := range demands {
				if !d.Backlog || time.Now().Before(recovers) {
					b.Fill(d, Result{Chunk: recordbatch.Chunk{Next: d.Offset}, End: 10, Conclusive: true})
					continue
				}
				b.Fill(d, answer(b, d, testRecordBytes))
				write(t, f, 0, 0)
			}
		}
		require.EqualValues(t, 10, f.Progress()[0].Records)
	})
}
