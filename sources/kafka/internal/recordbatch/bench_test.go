package recordbatch

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/driftgate/driftgate/sources"
)

// A response is about 1 MiB before compression, in producer batches of 64 KiB.
const (
	benchBatches      = 16
	benchBatchRecords = 140
	benchRecords      = benchBatches * benchBatchRecords
)

// debeziumBatches has values of 270 bytes, a third of them random, and Debezium's four headers.
func debeziumBatches(b *testing.B, codec kgo.CompressionCodec) (wire []byte) {
	random := rand.NewChaCha8([32]byte{})
	var headers []kmsg.Header
	for i := range 4 {
		headers = append(headers, kmsg.Header{Key: fmt.Sprint("__debezium.context.name", i), Value: bytes.Repeat([]byte("h"), 19)})
	}
	for first := 0; first < benchRecords; first += benchBatchRecords {
		records := make([]kmsg.Record, benchBatchRecords)
		for i := range records {
			value := fmt.Appendf(nil, "%0270d", first+i)
			_, _ = random.Read(value[:90])
			records[i] = kmsg.Record{OffsetDelta: int32(i), Key: fmt.Appendf(nil, "%09d", first+i), Value: value, Headers: headers}
		}
		batch := kmsg.RecordBatch{FirstOffset: int64(first), LastOffsetDelta: benchBatchRecords - 1}
		wire = append(wire, encodeBatch(b, batch, codec, records)...)
	}
	return wire
}

// freeList is the cheapest pool that franz-go can have: it takes no lock and never loses a slice.
type freeList struct {
	records [][]kgo.Record
	bytes   [][]byte
}

func pop[T any](list *[][]T, capacity int) []T {
	if len(*list) == 0 {
		return make([]T, 0, capacity)
	}
	last := (*list)[len(*list)-1]
	*list = (*list)[:len(*list)-1]
	return last
}

func (l *freeList) GetRecords(n int) []kgo.Record   { return pop(&l.records, n) }
func (l *freeList) PutRecords(records []kgo.Record) { l.records = append(l.records, records) }
func (l *freeList) PutDecompressBytes(b []byte)     { l.bytes = append(l.bytes, b) }
func (l *freeList) GetDecompressBytes([]byte, kgo.CompressionCodecType) []byte {
	return pop(&l.bytes, 68<<10)
}

type decodeFunc func(*kmsg.FetchResponseTopicPartition) []sources.Record

func ours(response *kmsg.FetchResponseTopicPartition) []sources.Record {
	chunk, _ := Decode(response, 0, unlimited) // The caller counts the records.
	return chunk.Records
}

// franzGo converts to sources.Record as cheaply as it can: keys and values are
// not copied, and neighbours share equal headers. With pools it recycles at
// once, which is a best case, since the source promises never to reuse a record.
func franzGo(pools ...kgo.Pool) decodeFunc {
	opts := kgo.ProcessFetchPartitionOpts{IsolationLevel: kgo.ReadCommitted(), Pools: pools}
	codecs := kgo.DefaultDecompressor(pools...)
	same := func(a sources.Header, b kgo.RecordHeader) bool {
		return a.Key == b.Key && bytes.Equal(a.Value, b.Value)
	}
	return func(response *kmsg.FetchResponseTopicPartition) []sources.Record {
		decoded, _ := kgo.ProcessFetchPartition(opts, response, codecs, nil)
		records := make([]sources.Record, len(decoded.Records))
		var headers []sources.Header
		for i, r := range decoded.Records {
			if !slices.EqualFunc(headers, r.Headers, same) {
				headers = make([]sources.Header, len(r.Headers))
				for j, h := range r.Headers {
					headers[j] = sources.Header(h)
				}
			}
			records[i] = sources.Record{Key: r.Key, Value: r.Value, Headers: headers, Offset: r.Offset, Timestamp: r.Timestamp}
			r.Recycle()
		}
		return records
	}
}

// BenchmarkDecode compares Decode with franz-go's decoder. One operation is one response.
func BenchmarkDecode(b *testing.B) {
	for _, c := range []struct {
		name  string
		codec kgo.CompressionCodec
	}{
		{"plain", kgo.NoCompression()},
		{"snappy", kgo.SnappyCompression()},
		{"zstd", kgo.ZstdCompression()},
	} {
		wire := debeziumBatches(b, c.codec)
		b.Run(c.name+"/ours", func(b *testing.B) { benchmarkDecode(b, wire, ours) })
		b.Run(c.name+"/franz", func(b *testing.B) { benchmarkDecode(b, wire, franzGo()) })
		b.Run(c.name+"/pooled", func(b *testing.B) { benchmarkDecode(b, wire, franzGo(&freeList{})) })
	}
}

func benchmarkDecode(b *testing.B, wire []byte, decode decodeFunc) {
	b.ReportAllocs()
	response := &kmsg.FetchResponseTopicPartition{RecordBatches: wire}
	for b.Loop() {
		require.Equal(b, benchRecords, len(decode(response)))
	}
	b.ReportMetric(retainedBytes(wire, decode)/benchRecords, "retained-B/record")
}

// retainedBytes is how much memory the records of one response keep alive.
// It leaves out what has gone back to a pool, so it is too low for the pooled cases.
func retainedBytes(wire []byte, decode decodeFunc) float64 {
	held := make([][]sources.Record, 16)
	before := liveBytes()
	for i := range held {
		held[i] = decode(&kmsg.FetchResponseTopicPartition{RecordBatches: slices.Clone(wire)})
	}
	after := liveBytes()
	runtime.KeepAlive(held)
	runtime.KeepAlive(wire)
	return (after - before) / float64(len(held))
}

func liveBytes() float64 {
	runtime.GC()
	runtime.GC() // A sync.Pool is emptied by the second collection.
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}
