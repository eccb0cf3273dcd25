package recordbatch

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/driftgate/driftgate/sources"
)

var unlimited = Limit{Soft: math.MaxInt32, Hard: math.MaxInt32, RecordSize: recordOverhead}

func encodeBatch(t testing.TB, batch kmsg.RecordBatch, codec kgo.CompressionCodec, records []kmsg.Record) []byte {
	for _, r := range records {
		r.Length = int32(len(r.AppendTo(nil)) - 1)
		batch.Records = r.AppendTo(batch.Records)
	}
	compressor, err := kgo.DefaultCompressor(codec)
	require.NoError(t, err)
	if compressor != nil && len(records) > 0 {
		var used kgo.CompressionCodecType
		batch.Records, used = compressor.Compress(new(bytes.Buffer), batch.Records)
		batch.Attributes |= int16(used)
	}
	batch.Magic, batch.NumRecords = 2, int32(len(records))
	batch.Length = int32(batchHeaderLen - batchLengthEnd + len(batch.Records))
	return sign(batch.AppendTo(nil))
}

func sign(batch []byte) []byte {
	binary.BigEndian.PutUint32(batch[batchCRCEnd-4:], crc32.Checksum(batch[batchCRCEnd:], castagnoli))
	return batch
}

func randomBytes(random *rand.Rand) []byte {
	if random.IntN(5) == 0 {
		return nil
	}
	return bytes.Repeat([]byte{byte(random.Uint32())}, random.IntN(4)*random.IntN(60))
}

// fakeLog has batches of every codec, holes, and transactions that interleave.
type fakeLog struct {
	batches [][]byte
	ends    []int64
	aborted map[int64]kmsg.FetchResponseTopicPartitionAbortedTransaction // by the marker's offset
}

func randomLog(t testing.TB, random *rand.Rand) fakeLog {
	codecs := []kgo.CompressionCodec{kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()}
	log := fakeLog{aborted: map[int64]kmsg.FetchResponseTopicPartitionAbortedTransaction{}}
	open, offset := map[int64]int64{}, int64(0)
	add := func(batch kmsg.RecordBatch, codec kgo.CompressionCodec, records []kmsg.Record) {
		batch.FirstOffset, batch.FirstTimestamp, batch.MaxTimestamp = offset, 1000+offset, 9000
		offset += int64(batch.LastOffsetDelta) + 1
		log.batches, log.ends = append(log.batches, encodeBatch(t, batch, codec, records)), append(log.ends, offset)
	}
	for range 25 {
		batch := kmsg.RecordBatch{ProducerID: random.Int64N(3), Attributes: int16(random.IntN(2) * attrAppendTime)}
		first, inside := open[batch.ProducerID]
		if inside && random.IntN(2) == 0 {
			kind := byte(random.IntN(2))
			if kind == 0 {
				log.aborted[offset] = kmsg.FetchResponseTopicPartitionAbortedTransaction{ProducerID: batch.ProducerID, FirstOffset: first}
			}
			delete(open, batch.ProducerID)
			batch.Attributes |= attrControl | attrTransactional
			add(batch, codecs[0], []kmsg.Record{{Key: []byte{0, 0, 0, kind}}})
			continue
		}
		if batch.ProducerID > 0 {
			if batch.Attributes |= attrTransactional; !inside {
				open[batch.ProducerID] = offset
			}
		}
		var records []kmsg.Record
		batch.LastOffsetDelta = random.Int32N(6)
		for delta := range batch.LastOffsetDelta + 1 {
			r := kmsg.Record{OffsetDelta: delta, TimestampDelta64: random.Int64N(9), Key: randomBytes(random), Value: randomBytes(random)}
			for range random.IntN(3) {
				r.Headers = append(r.Headers, kmsg.Header{Key: "abc"[:random.IntN(3)], Value: randomBytes(random)})
			}
			if random.IntN(4) > 0 { // Else it was compacted away.
				records = append(records, r)
			}
		}
		add(batch, codecs[random.IntN(len(codecs))], records)
	}
	return log
}

// answer is what a broker sends for a fetch at an offset.
func (l fakeLog) answer(offset int64) *kmsg.FetchResponseTopicPartition {
	first, _ := slices.BinarySearch(l.ends, offset+1)
	part := &kmsg.FetchResponseTopicPartition{RecordBatches: slices.Concat(l.batches[first:]...)}
	for marker, txn := range l.aborted {
		if marker >= offset {
			part.AbortedTransactions = append(part.AbortedTransactions, txn)
		}
	}
	slices.SortFunc(part.AbortedTransactions, func(a, b kmsg.FetchResponseTopicPartitionAbortedTransaction) int {
		return int(a.FirstOffset - b.FirstOffset)
	})
	return part
}

func TestDecodeAgreesWithFranzGoHoweverItIsCut(t *testing.T) {
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 0))
		log, offset := randomLog(t, random), random.Int64N(10)
		opts := kgo.ProcessFetchPartitionOpts{Offset: offset, IsolationLevel: kgo.ReadCommitted()}
		reference, end := kgo.ProcessFetchPartition(opts, log.answer(offset), decompressor(), nil)
		require.NoError(t, reference.Err)
		var want, got []sources.Record
		for _, r := range reference.Records {
			record := sources.Record{Key: r.Key, Value: r.Value, Offset: r.Offset, Timestamp: r.Timestamp}
			for _, h := range r.Headers {
				record.Headers = append(record.Headers, sources.Header(h))
			}
			want = append(want, record)
		}
		for offset < end {
			part, limit := log.answer(offset), Limit{Soft: random.IntN(3000), Hard: random.IntN(3000), RecordSize: 200, InPlace: random.IntN(2) == 0}
			whole := batchLength(part.RecordBatches)
			part.RecordBatches = part.RecordBatches[:whole+random.IntN(len(part.RecordBatches)-whole+1)]
			d, err := Decode(part, offset, limit)
			require.NoError(t, err)
			require.Greater(t, d.Next, offset, "seed %d", seed)
			require.Less(t, d.Size, limit.Hard+1000, "seed %d", seed)
			if !limit.InPlace {
				clear(part.RecordBatches) // Nothing may point into the response.
			}
			got, offset = append(got, d.Records...), d.Next
		}
		require.Equal(t, end, offset, "seed %d", seed)
		require.Equal(t, want, got, "seed %d", seed)
	}
}

func TestNeighboursShareEqualHeaders(t *testing.T) {
	var records []kmsg.Record
	for i, run := range []string{"first", "first", "other"} {
		records = append(records, kmsg.Record{OffsetDelta: int32(i), Headers: []kmsg.Header{{Key: "run", Value: []byte(run)}}})
	}
	d, err := Decode(&kmsg.FetchResponseTopicPartition{RecordBatches: encodeBatch(t, kmsg.RecordBatch{}, kgo.NoCompression(), records)}, 0, unlimited)
	require.NoError(t, err)
	assert.Same(t, &d.Records[0].Headers[0], &d.Records[1].Headers[0])
	assert.Equal(t, []sources.Header{{Key: "run", Value: []byte("other")}}, d.Records[2].Headers)
}

func TestDamagedBatchIsNeverSkipped(t *testing.T) {
	batch := func(offset int64) []byte {
		return encodeBatch(t, kmsg.RecordBatch{FirstOffset: offset}, kgo.NoCompression(), []kmsg.Record{{Value: []byte("v")}})
	}
	for want, damage := range map[string]func([]byte){
		"checksum":       func(b []byte) { b[len(b)-2]++ },
		"message format": func(b []byte) { b[batchMagicAt] = 1 },
		"malformed":      func(b []byte) { b[batchHeaderLen] = 100; sign(b) },
	} {
		bad := batch(1)
		damage(bad)
		d, err := Decode(&kmsg.FetchResponseTopicPartition{RecordBatches: slices.Concat(batch(0), bad, batch(2))}, 0, unlimited)
		assert.ErrorContains(t, err, want)
		assert.Len(t, d.Records, 1)
		assert.EqualValues(t, 1, d.Next)
	}
}

func FuzzDecode(f *testing.F) {
	for _, batch := range randomLog(f, rand.New(rand.NewPCG(1, 0))).batches {
		f.Add(batch)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if data = slices.Clone(data); len(data) >= batchHeaderLen {
			data[batchCRCEnd+1] &^= attrCodec // The decompressors are not ours to fuzz.
			sign(data)
		}
		d, _ := Decode(&kmsg.FetchResponseTopicPartition{RecordBatches: data}, 0, unlimited)
		for i := 1; i < len(d.Records); i++ {
			require.Less(t, d.Records[i-1].Offset, d.Records[i].Offset)
		}
	})
}

// A few records must not keep alive a producer batch that the chunk's Size does not count.
func TestOnlyWhatFitsTheLimitIsDecodedInPlace(t *testing.T) {
	var records []kmsg.Record
	for i := range int32(100) {
		records = append(records, kmsg.Record{OffsetDelta: i, Value: bytes.Repeat([]byte("v"), 1000)})
	}
	for _, c := range []struct {
		codec   kgo.CompressionCodec
		hard    int
		inPlace bool
	}{{kgo.NoCompression(), 200_000, true}, {kgo.NoCompression(), 10_000, false}, {kgo.ZstdCompression(), 10_000, false}} {
		response := &kmsg.FetchResponseTopicPartition{RecordBatches: encodeBatch(t, kmsg.RecordBatch{}, c.codec, records)}
		d, err := Decode(response, 0, Limit{Soft: c.hard, Hard: c.hard, InPlace: true})
		require.NoError(t, err)
		// In a batch, a record's length and offsets lie between one value and the next. A copy leaves them out.
		apart := reflect.ValueOf(d.Records[1].Value).Pointer() - reflect.ValueOf(d.Records[0].Value).Pointer()
		assert.Equal(t, c.inPlace, apart > 1004, "%+v", c)
	}
}
