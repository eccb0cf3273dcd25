// Package recordbatch decodes one partition's part of a fetch response into
// committed records, up to a limit on their size in memory. It does no I/O.
//
// It is used in place of kgo.ProcessFetchPartition, which the tests check it
// against, because that cannot stop at a size: it decodes a whole response,
// however far that expands, and the buffer's budget would not hold. This one is
// also cheaper. For one record with a value of 270 bytes and Debezium's four
// headers, BenchmarkDecode gives this user CPU time on a 2 GHz Xeon:
//
//	                  uncompressed  snappy  zstd    allocations  bytes kept alive
//	this package      0.75 µs       1.6 µs  1.7 µs  under 0.03   about 395
//	franz-go          1.9 µs        2.6 µs  2.6 µs  5            580 to 635
//	franz-go, pooled  1.7 µs        2.1 µs  1.7 µs  5
//
// The pooled figures are a best case that the source cannot have, since it
// promises never to reuse a record's memory.
package recordbatch

import (
	"errors"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/driftgate/driftgate/sources"
)

var errBadRecord = errors.New("a record is malformed")

// Limit bounds a chunk's Size. The first record is decoded whatever its size.
type Limit struct {
	// Soft is the size at which no further producer batch is begun.
	Soft int
	// Hard is the size at which no further record is added.
	Hard int
	// RecordSize is an optional estimate of one record's size, which saves allocations.
	RecordSize int
	// InPlace lets the records point into the response, in the place of a copy that would be smaller.
	// Those of a compressed batch, or of a response larger than Hard, are copied all the same.
	InPlace bool
}

// Chunk is consecutive committed records of one partition. Unless it was decoded
// in place, it shares no memory with the response or with other chunks.
type Chunk struct {
	Records []sources.Record
	// Size is how many bytes the records keep alive.
	Size int
	// Next is the offset to fetch after the chunk. It passes transaction
	// markers, aborted records and holes, so it can move with no Records.
	Next int64
	// Epochs has a term for the first offset that was read, and for each change of leader up to Next.
	Epochs []sources.LeaderEpoch

	// WireBytes is the length in the response of the producer batches that were read.
	WireBytes int
	// FirstBatchBytes is the length of the response's first producer batch, even if that is cut short.
	FirstBatchBytes int
	// Metrics is what franz-go's hooks expect to hear of a fetch.
	Metrics kgo.FetchBatchMetrics
}

// Decode returns the records from an offset on. It leaves out a last batch that
// the broker cut short. A damaged batch is never skipped: the error comes with
// the records before the damage, and Next does not pass it.
//
// Decode sorts the response's list of aborted transactions in place. Calls with
// different responses may run concurrently.
func Decode(response *kmsg.FetchResponseTopicPartition, from int64, limit Limit) (Chunk, error) {
	in := response.RecordBatches
	limit.InPlace = limit.InPlace && len(in) <= limit.Hard
	expected := limit.Soft/4*5/max(limit.RecordSize, recordOverhead) + 1
	d := decoder{
		limit:        limit,
		transactions: newTransactions(response.AbortedTransactions),
		chunk: Chunk{
			Records:         make([]sources.Record, 0, min(countRecords(in), expected)),
			Next:            from,
			FirstBatchBytes: batchLength(in),
		},
	}
	err := d.readBatches(in)
	d.chunk.Metrics.NumRecords = len(d.chunk.Records)
	return d.chunk, err
}

// decoder is the state of one call of Decode.
type decoder struct {
	chunk        Chunk
	limit        Limit
	transactions transactions
	slabs        slabs
	// lastHeaders is the previous record's headers, as they were on the wire.
	lastHeaders []byte
}

// reached reports whether the chunk has a record and is at least of this size.
func (d *decoder) reached(size int) bool { return len(d.chunk.Records) > 0 && d.chunk.Size >= size }

func (d *decoder) readBatches(in []byte) error {
	for !d.reached(d.limit.Soft) && !d.reached(d.limit.Hard) {
		n := batchLength(in)
		if n == 0 || n > len(in) {
			break // Brokers cut the last batch short.
		}
		if err := d.readBatch(in[:n], len(in)-n); err != nil {
			return fmt.Errorf("record batch at offset %d: %w", d.chunk.Next, err)
		}
		d.chunk.WireBytes += n
		in = in[n:]
	}
	return nil
}

// readBatch reads one producer batch. following is how many bytes of the response come after it.
func (d *decoder) readBatch(raw []byte, following int) error {
	if len(raw) > batchMagicAt && raw[batchMagicAt] != 2 {
		return fmt.Errorf("it has message format %d, and only format 2 (Kafka 0.11 and later) can be read", raw[batchMagicAt])
	}
	var batch kmsg.RecordBatch
	if err := batch.ReadFrom(raw); err != nil {
		return errors.New("its header is malformed")
	}
	if crc32.Checksum(raw[batchCRCEnd:], castagnoli) != uint32(batch.CRC) {
		return errors.New("its checksum is wrong")
	}
	body := batch.Records
	if codecOf(&batch) != kgo.CodecNone && batch.NumRecords > 0 {
		var err error
		body, err = decompress(&batch)
		if err != nil {
			return err
		}
		d.limit.InPlace = false
		following = 0 // Compressed bytes do not tell how much is to come.
	}
	d.chunk.Metrics.CompressionType = uint8(codecOf(&batch))
	d.chunk.Metrics.CompressedBytes += len(batch.Records)
	d.chunk.Metrics.UncompressedBytes += len(body)

	defer d.noteEpoch(sources.LeaderEpoch{Epoch: batch.PartitionLeaderEpoch, From: d.chunk.Next})
	d.transactions.advance(&batch, body)
	if d.transactions.isCommittedData(&batch) {
		following = min(following, max(d.limit.Soft-d.chunk.Size-len(body), 0))
		whole, err := d.readRecords(&batch, body, following)
		if !whole {
			return err
		}
	}
	d.chunk.Next = max(d.chunk.Next, endOf(&batch)) // Compaction may have removed the batch's last records.
	return nil
}

// noteEpoch adds the term of a batch that has moved the chunk's Next, if it is a new one.
func (d *decoder) noteEpoch(term sources.LeaderEpoch) {
	known := d.chunk.Epochs
	if d.chunk.Next > term.From && (len(known) == 0 || known[len(known)-1].Epoch != term.Epoch) {
		d.chunk.Epochs = append(known, term)
	}
}

// readRecords reports whether it reached the end of the batch.
func (d *decoder) readRecords(batch *kmsg.RecordBatch, body []byte, following int) (bool, error) {
	for range batch.NumRecords {
		if d.reached(d.limit.Hard) {
			return false, nil
		}
		length, n := kbin.Varint(body)
		if n <= 0 || length < 0 || int(length) > len(body)-n {
			return false, errBadRecord
		}
		r := kbin.Reader{Src: body[n : n+int(length)]}
		r.Int8() // A record's attributes are unused.
		millis := batch.FirstTimestamp + r.Varlong()
		offset := batch.FirstOffset + int64(r.Varint())
		if batch.Attributes&attrAppendTime != 0 {
			millis = batch.MaxTimestamp
		}
		if offset >= d.chunk.Next {
			if err := d.addRecord(r.Src, len(body)+following, offset, millis); err != nil {
				return false, err
			}
		}
		body = body[n+int(length):]
	}
	if len(body) > 0 {
		return false, errBadRecord
	}
	return true, nil
}

// addRecord puts a record's key, value and headers into the chunk, which will
// get at most `remaining` more bytes. Debezium gives every record the same
// headers, as large as a small row, so neighbours share theirs.
func (d *decoder) addRecord(fields []byte, remaining int, offset, millis int64) error {
	r := kbin.Reader{Src: fields}
	r.VarintBytes()
	r.VarintBytes()
	shared := r.Ok() && len(d.chunk.Records) > 0 && string(r.Src) == string(d.lastHeaders)
	if !d.limit.InPlace {
		if shared {
			fields = fields[:len(fields)-len(r.Src)]
		}
		fields = d.slabs.copyBytes(fields, min(remaining, d.limit.Hard-d.chunk.Size))
	}
	r = kbin.Reader{Src: fields}
	record := sources.Record{Offset: offset}
	record.Key = r.VarintBytes()
	record.Value = r.VarintBytes()
	if millis >= 0 {
		record.Timestamp = time.UnixMilli(millis)
	}
	count := 0
	if shared {
		record.Headers = d.previousHeaders()
	} else {
		d.lastHeaders = r.Src
		count = int(r.Varint())
	}
	if count < 0 || count > len(r.Src)/2 {
		return errBadRecord
	}
	if count > 0 {
		record.Headers = d.readHeaders(&r, count)
	}
	if !r.Ok() {
		return errBadRecord
	}
	d.chunk.Records = append(d.chunk.Records, record)
	d.chunk.Size += len(fields) + recordOverhead + count*headerOverhead
	d.chunk.Next = offset + 1
	return nil
}

func (d *decoder) previousHeaders() []sources.Header {
	if len(d.chunk.Records) == 0 {
		return nil
	}
	return d.chunk.Records[len(d.chunk.Records)-1].Headers
}

func (d *decoder) readHeaders(r *kbin.Reader, count int) []sources.Header {
	headers := d.slabs.newHeaders(count, count*len(d.chunk.Records))
	previous := d.previousHeaders()
	for i := range headers {
		key := r.VarintBytes()
		// Neighbours nearly always have the same keys, and then share the strings.
		if i < len(previous) && previous[i].Key == string(key) {
			headers[i].Key = previous[i].Key
		} else {
			headers[i].Key = string(key)
		}
		headers[i].Value = r.VarintBytes()
	}
	return headers
}
