package fold

import (
	"encoding/binary"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

// A packed value begins with a tag: one of these, or a schemas.State that holds no data.
const (
	tagInt = 0x80 + iota
	tagBytes
	tagTime
	tagInterval
)

func appendRow(b []byte, columns []sinks.Column, row []schemas.Value) []byte {
	for i := range row {
		switch v := &row[i]; {
		case v.State() != schemas.Present:
			b = append(b, byte(v.State()))
		case columns[i].Type.Kind == schemas.Interval:
			b = append(b, tagInterval)
			for _, n := range [...]int64{int64(v.Months()), int64(v.Days()), v.Int(), int64(v.Nanos())} {
				b = binary.AppendVarint(b, n)
			}
		case v.Bytes() != nil:
			b = append(binary.AppendVarint(append(b, tagBytes), int64(len(v.Bytes()))), v.Bytes()...)
		case v.Nanos() != 0:
			b = binary.AppendVarint(binary.AppendVarint(append(b, tagTime), v.Int()), int64(v.Nanos()))
		default:
			b = binary.AppendVarint(append(b, tagInt), v.Int())
		}
	}
	return b
}

// readRow fills row with the first values of b. They point into b.
func readRow(row []schemas.Value, b []byte) {
	number := func() int64 {
		n, size := binary.Varint(b)
		b = b[size:]
		return n
	}
	for i := range row {
		tag := b[0]
		switch b = b[1:]; tag {
		case tagInt:
			row[i] = schemas.IntValue(number())
		case tagBytes:
			size := number()
			row[i], b = schemas.BytesValue(b[:size]), b[size:]
		case tagTime:
			row[i] = schemas.TimeValue(number(), int(number()))
		case tagInterval:
			row[i] = schemas.IntervalValue(int32(number()), int32(number()), number(), int(number()))
		default:
			row[i] = schemas.EmptyValue(schemas.State(tag))
		}
	}
}

const slabBytes = 256 << 10

// slabs holds packed rows in memory that the collector need not look into.
type slabs struct {
	all  [][]byte
	size int
}

// span is the room of one row. The zero span has none.
type span struct{ slab, start, end int32 }

func (s *slabs) get(at span) []byte { return s.all[at.slab][at.start:at.end] }

// put stores a row in the room that it had, or in new room if it has grown.
func (s *slabs) put(at span, row []byte) span {
	if len(row) <= int(at.end-at.start) {
		copy(s.get(at), row)
		return at
	}
	last := len(s.all) - 1
	if last < 0 || len(row) > cap(s.all[last])-len(s.all[last]) {
		slab := stock.slab(len(row))
		s.all, s.size, last = append(s.all, slab), s.size+cap(slab), last+1
	}
	start := len(s.all[last])
	s.all[last] = append(s.all[last], row...)
	return span{int32(last), int32(start), int32(len(s.all[last]))}
}
