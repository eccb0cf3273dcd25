package debeziumsim

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
	"time"
)

const zonedLayout = "2006-01-02T15:04:05.000000Z"

// Avro's int and long are the zigzag varints of encoding/binary.
func appendLong(b []byte, n int64) []byte { return binary.AppendVarint(b, n) }

func appendText[T string | []byte](b []byte, text T) []byte {
	return append(appendLong(b, int64(len(text))), text...)
}

// The branches of a union, as Avro writes them.
const firstBranch, secondBranch = 0, 2

func appendOptionalLong(b []byte, n int64) []byte { return appendLong(append(b, secondBranch), n) }

func appendTwosComplement(b []byte, n int64) []byte {
	var word [8]byte
	binary.BigEndian.PutUint64(word[:], uint64(n))
	size := bits.Len64(uint64(n^n>>63))/8 + 1
	return append(b, word[8-size:]...)
}

func (c Column) append(b []byte, v any) []byte {
	if c.Nullable {
		if nullFirst := c.Default == nil; nullFirst == (v == nil) {
			b = append(b, firstBranch)
		} else {
			b = append(b, secondBranch)
		}
		if v == nil {
			return b
		}
	}
	var scratch [32]byte
	switch c.Type.kind {
	case kindFloat:
		return binary.LittleEndian.AppendUint32(b, math.Float32bits(float32(c.float(v))))
	case kindDouble:
		return binary.LittleEndian.AppendUint64(b, math.Float64bits(c.float(v)))
	case kindBool:
		if as[bool](c, v) {
			return append(b, 1)
		}
		return append(b, 0)
	case kindText, kindJSON, kindUUID:
		return appendText(b, as[string](c, v))
	case kindDecimal:
		return appendText(b, appendTwosComplement(scratch[:0], c.integer(v)))
	case kindDate, kindMillis, kindMicros:
		return appendLong(b, c.sinceEpoch(v))
	case kindZoned:
		return appendText(b, as[time.Time](c, v).UTC().AppendFormat(scratch[:0], zonedLayout))
	}
	return appendLong(b, c.integer(v))
}

// blank is what a delete's before holds outside the key, under the default REPLICA IDENTITY.
func (c Column) blank() any {
	switch k := c.Type.kind; {
	case c.Nullable || c.Default != nil:
		return c.Default
	case k == kindFloat || k == kindDouble:
		return 0.0
	case k == kindBool:
		return false
	case k == kindJSON:
		return "{}"
	case k == kindText:
		return ""
	case k >= kindDate:
		return time.Unix(0, 0)
	}
	return 0
}

func (c Column) sinceEpoch(v any) int64 {
	switch at := as[time.Time](c, v); c.Type.kind {
	case kindDate:
		year, month, day := at.Date()
		return time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Unix() / 86400
	case kindMillis:
		return at.UnixMilli()
	default:
		return at.UnixMicro()
	}
}

func (c Column) integer(v any) int64 {
	switch n := v.(type) {
	case int:
		return int64(n)
	case int16:
		return int64(n)
	case int32:
		return int64(n)
	}
	return as[int64](c, v)
}

func (c Column) float(v any) float64 {
	if f, ok := v.(float32); ok {
		return float64(f)
	}
	return as[float64](c, v)
}

func as[T any](c Column, v any) T {
	typed, ok := v.(T)
	if !ok {
		panic(fmt.Sprintf("debeziumsim: column %s needs a %T, not a %T", c.Name, typed, v))
	}
	return typed
}
