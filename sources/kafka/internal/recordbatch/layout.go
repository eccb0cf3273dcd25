package recordbatch

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The layout of a record batch: https://kafka.apache.org/documentation/#recordbatch
const (
	batchLengthEnd = 12
	batchMagicAt   = 16
	batchCRCEnd    = 21
	batchCountAt   = 57
	batchHeaderLen = 61

	attrCodec         = 0x07
	attrAppendTime    = 0x08
	attrTransactional = 0x10
	attrControl       = 0x20
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// batchLength is the whole length of the first batch, or 0 if its length field is cut off.
func batchLength(in []byte) int {
	if len(in) < batchLengthEnd {
		return 0
	}
	return batchLengthEnd + int(binary.BigEndian.Uint32(in[batchLengthEnd-4:])&(1<<30-1))
}

// countRecords estimates the records in the whole batches. It reads only the
// low half of each count, which has not been checked yet.
func countRecords(in []byte) (count int) {
	for n := batchLength(in); n >= batchHeaderLen && n <= len(in); n = batchLength(in) {
		count += int(binary.BigEndian.Uint16(in[batchCountAt+2:]))
		in = in[n:]
	}
	return count
}

func codecOf(batch *kmsg.RecordBatch) kgo.CompressionCodecType {
	return kgo.CompressionCodecType(batch.Attributes & attrCodec)
}

// endOf is the offset after a batch.
func endOf(batch *kmsg.RecordBatch) int64 {
	return batch.FirstOffset + int64(batch.LastOffsetDelta) + 1
}
