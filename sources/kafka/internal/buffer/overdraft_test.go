package buffer

import (
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/driftgate/driftgate/sources"
)

const hugeRecordBytes = 5 * testBatchBytes

func hugeRecords(sources.Partition) int { return hugeRecordBytes }

func newTestBuffer() *Buffer {
	return New(testBatchBytes, 4*testBatchBytes, NewOverdraft(2*hugeRecordBytes))
}

// mergeOne commits the first record of one run, as the gate does when each run has only one.
func mergeOne(t *testing.T, f *Feed) {
	batch := f.Next(t.Context(), time.Hour)
	time.Sleep(time.Second)
	first := &batch.Runs[0]
	for i := range batch.Runs {
		if run := &batch.Runs[i]; run.Records[0].Offset < first.Records[0].Offset {
			first = run
		}
	}
	first.Done = 1
	f.Finish(batch, true)
}

func TestTablesOfAllBuffersTakeTurnsAtHugeRecords(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const partitions, records = 3, 4
		overdraft := NewOverdraft(2 * hugeRecordBytes)
		var buffers []*Buffer
		var writing sync.WaitGroup
		for range 2 {
			b := New(testBatchBytes, 4*testBatchBytes, overdraft)
			buffers = append(buffers, b)
			serve(t, b, hugeRecords)
			for i := range 12 {
				f := openLog(b, fmt.Sprint(i), partitions, records)
				writing.Go(func() {
					for range partitions * records {
						mergeOne(t, f)
					}
				})
			}
		}
		writing.Wait()
		for _, b := range buffers {
			assert.Equal(t, Usage{Peak: partitions * hugeRecordBytes}, b.Usage())
		}
		assert.Zero(t, overdraft.lent)
	})
}

func TestNoTableKeepsTheOverdraft(t *testing.T) {
	for name, first := range map[string]func(*testing.T, *Feed){
		"stopped": func(t *testing.T, f *Feed) { f.Next(t.Context(), 0) },
		"closed": func(t *testing.T, f *Feed) {
			f.Next(t.Context(), 0)
			f.Close()
		},
		"endless":    func(t *testing.T, f *Feed) { keepWriting(t, f, 0, time.Second) },
		"unreadable": func(t *testing.T, f *Feed) { keepWriting(t, f, 0, time.Second) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b := newTestBuffer()
				serve(t, b, func(p sources.Partition) int {
					if p == (sources.Partition{Topic: "unreadable", Number: 1}) {
						return unreadable
					}
					return hugeRecordBytes
				})
				first(t, openLog(b, name, 2, endless))
				time.Sleep(time.Second)
				began := time.Now()
				assert.Equal(t, 1, write(t, openLog(b, "second", 1, 1), 0, 0))
				assert.Less(t, time.Since(began), time.Minute)
			})
		})
	}
}

func TestSmallRecordsDoNotWaitForHugeOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newTestBuffer()
		serve(t, b, func(p sources.Partition) int {
			if p.Topic == "small" {
				return testRecordBytes
			}
			return hugeRecordBytes
		})
		for i := range 4 {
			keepWriting(t, openLog(b, fmt.Sprint(i), 2, endless), 0, time.Second)
		}
		small := openLog(b, "small", 2, endless)
		began := time.Now()
		for records := 0; records < 20*fullBatch; {
			records += write(t, small, 0, 100*time.Millisecond)
		}
		assert.Less(t, time.Since(began), 20*time.Second)
	})
}
