package kafka

import (
	"bytes"
	"fmt"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/internal/retry"
	"github.com/driftgate/driftgate/sources"
)

// fill writes records of Debezium's size: a value of 270 bytes and 172 bytes of headers.
func (b *broker) fill(codec kgo.CompressionCodec, tables []string, partitions, each int) {
	b.create(int32(partitions), tables...)
	producer := b.producer(kgo.ProducerBatchCompression(codec), kgo.ProducerLinger(tick), kgo.ProducerBatchMaxBytes(64<<10))
	var headers []kgo.RecordHeader
	for i := range 4 {
		headers = append(headers, kgo.RecordHeader{Key: fmt.Sprint("__debezium.context.name", i), Value: bytes.Repeat([]byte("h"), 19)})
	}
	for _, table := range tables {
		for i := range each {
			r := &kgo.Record{Topic: table, Partition: int32(i % partitions), Key: fmt.Appendf(nil, "%09d", i), Value: fmt.Appendf(nil, "%0270d", i), Headers: headers}
			producer.Produce(b.t.Context(), r, func(_ *kgo.Record, err error) { assert.NoError(b.t, err) })
		}
	}
	require.NoError(b.t, producer.Flush(b.t.Context()))
}

func TestHeldTablesNeitherGrowMemoryNorStarveOthers(t *testing.T) {
	t.Parallel()
	const capacity, each = 1 << 20, 1500
	for name, codec := range map[string]kgo.CompressionCodec{"plain": kgo.NoCompression(), "compressed": kgo.SnappyCompression()} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b, l := newBroker(t), newLedger()
			held := numbered("held", 20)
			b.fill(codec, held, 3, each) // Twenty times the buffer.
			resume := make(chan struct{})
			var holding atomic.Int32
			m := b.join(l, func(c *SubscriberConfig) { c.BatchBytes = capacity / 4 })
			m.handle(func(msg *message.Message) {
				if strings.HasPrefix(batchOf(msg).Table, "held") {
					holding.Add(1)
					select {
					case <-resume:
					case <-msg.Context().Done():
					}
				}
				l.finish(msg)
			})
			eventually(t, func() bool { return holding.Load() == 20 })
			b.fill(codec, []string{"free"}, 3, each)
			eventually(t, func() bool { return len(l.done("free")) == each })

			close(resume)
			values := l.done("free")
			for _, table := range held {
				l.await(t, table, values...)
			}
			const partitions, recordBytes = 21 * 3, 1024
			assert.LessOrEqual(t, m.buffer.Usage().Peak, capacity+partitions*recordBytes, "each partition may hold one record past the budget")
			eventually(t, m.idle)
			assert.Zero(t, m.buffer.Usage().Current)
		})
	}
}

// The handler does what the gate does: it merges runs, and stops when one with More is used up.
func TestMergingHandlerSeesTheSourcesOrder(t *testing.T) {
	t.Parallel()
	const total = 6000
	b, l := newBroker(t), newLedger()
	b.fill(kgo.NoCompression(), []string{"orders"}, 5, total)
	m := b.join(l, func(c *SubscriberConfig) { c.BatchBytes = 64 << 10 })
	for seen := 0; seen < total; {
		msg, batch := m.receive()
		for run := earliest(batch.Runs); run != nil; run = earliest(batch.Runs) {
			require.Equal(t, fmt.Sprintf("%09d", seen), string(run.Records[run.Done].Key))
			run.Done++
			seen++
		}
		msg.Ack()
	}
	eventually(t, m.idle)
}

func earliest(runs []sources.Run) (first *sources.Run) {
	for i := range runs {
		switch run := &runs[i]; {
		case run.Done == len(run.Records) && run.More:
			return nil
		case run.Done == len(run.Records):
		case first == nil || bytes.Compare(run.Records[run.Done].Key, first.Records[first.Done].Key) < 0:
			first = run
		}
	}
	return first
}

func TestRecordLargerThanTheBufferGetsThrough(t *testing.T) {
	t.Parallel()
	b, l := newBroker(t), newLedger()
	b.create(2, "orders")
	large := strings.Repeat("x", 300_000)
	plain := b.producer(kgo.ProducerBatchCompression(kgo.NoCompression()))
	b.writeWith(plain, "orders", 0, large, "a")
	b.writeWith(plain, "orders", 1, "b", large)
	b.join(l, func(c *SubscriberConfig) { c.BatchBytes = 1000 }).handle(l.finish)
	l.await(t, "orders", large, large, "a", "b")
}

// BenchmarkCatchUp times from the first batch to the last. The fake broker runs in
// the same process, so its work and its allocations are counted too.
func BenchmarkCatchUp(b *testing.B) {
	benchmarkCatchUp(b, func(b *testing.B) *broker { return newBroker(b) })
}

func benchmarkCatchUp(b *testing.B, start func(*testing.B) *broker) {
	const total = 500_000
	for _, c := range []struct {
		name   string
		tables int
		codec  kgo.CompressionCodec
		write  time.Duration
	}{
		{"plain", 1, kgo.NoCompression(), 0},
		{"snappy", 1, kgo.SnappyCompression(), 0},
		{"slow sink", 1, kgo.NoCompression(), 100 * time.Millisecond},
		{"500 tables", 500, kgo.NoCompression(), 0},
	} {
		b.Run(c.name, func(b *testing.B) {
			cluster := start(b)
			cluster.fill(c.codec, numbered("t", c.tables), 4, total/c.tables)
			var elapsed time.Duration
			var before, after runtime.MemStats
			batches, peak := 0, 0
			runtime.ReadMemStats(&before)
			for b.Loop() {
				m := cluster.join(newLedger())
				n, took := m.drain(total, c.write)
				batches, elapsed, peak = batches+n, elapsed+took, max(peak, m.buffer.Usage().Peak)
				require.NoError(b, m.Close())
			}
			runtime.ReadMemStats(&after)
			records := float64(b.N * total)
			b.ReportMetric(records/elapsed.Seconds(), "records/s")
			b.ReportMetric(records/float64(batches), "records/batch")
			b.ReportMetric(float64(after.Mallocs-before.Mallocs)/records, "allocs/record")
			b.ReportMetric(float64(peak)/(1<<20), "peak-buffer-MiB")
		})
	}
}

// drain plays a sink that takes `write` for each batch.
func (m *member) drain(records int, write time.Duration) (batches int, took time.Duration) {
	var began time.Time
	for ; records > 0; batches++ {
		msg, batch := m.receive()
		if batches == 0 {
			began = time.Now()
		}
		for i := range batch.Runs {
			batch.Runs[i].Done = len(batch.Runs[i].Records)
			records -= batch.Runs[i].Done
		}
		retry.Sleep(m.t.Context(), write)
		msg.Ack()
	}
	return batches, time.Since(began)
}
