package scalar

import (
	"encoding/binary"
	"math"
	"unsafe"
)

// State says whether a Value holds data and, if not, why.
type State uint8

// The states of a Value. They have the names and the values of those in package schemas.
const (
	Null State = iota
	Present
	Unchanged
	Absent
	Unavailable
)

// The infinite dates and timestamps, as Value.Int gives them.
const (
	Infinity         int64 = math.MaxInt64
	NegativeInfinity int64 = math.MinInt64
)

// Value is one cell. The comment on schemas.Value says which accessor applies to each kind.
type Value struct {
	// Four fields in four words are the most that the compiler keeps in registers.
	// So data is a slice without its capacity.
	_      [0]func() // == would compare bytes that are reused
	data   string
	number int64
	tail
}

// spilled, in months, marks an Interval whose months or days need more bits, and are in data.
const spilled = math.MinInt16

type tail struct {
	months, days int16
	nanos        uint16
	state        State
}

func uncopied(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// EmptyValue returns a Value with no data, in the given state.
func EmptyValue(s State) Value { return Value{tail: tail{state: s}} }

// BoolValue returns a Bool.
func BoolValue(b bool) Value {
	if b {
		return IntValue(1)
	}
	return IntValue(0)
}

// IntValue returns a Value of any kind that Int alone describes.
func IntValue(n int64) Value { return Value{number: n, tail: tail{state: Present}} }

// FloatValue returns a Float.
func FloatValue(f float64) Value { return IntValue(int64(math.Float64bits(f))) }

// BytesValue returns a Value of any kind that Bytes describes. It keeps b.
func BytesValue(b []byte) Value { return Value{data: uncopied(b), tail: tail{state: Present}} }

// TimeValue returns a time or timestamp; nanos, from 0 to 999, is added to micros.
func TimeValue(micros int64, nanos int) Value {
	return Value{number: micros, tail: tail{state: Present, nanos: uint16(nanos)}}
}

// IntervalValue returns an Interval; nanos, from 0 to 999, is added to micros.
func IntervalValue(months, days int32, micros int64, nanos int) Value {
	v := TimeValue(micros, nanos)
	if v.months, v.days = int16(months), int16(days); int32(v.months) != months || int32(v.days) != days {
		v.months, v.days = spilled, 0
		v.data = uncopied(binary.BigEndian.AppendUint64(nil, packCalendar(months, days)))
	}
	return v
}

// SetInt makes an empty Value an integer. Unlike an assignment it writes no
// pointer, so the decoder's loop pays for no write barrier.
func (v *Value) SetInt(n int64) {
	v.number = n
	v.state = Present
}

// SetState changes the state of an empty Value, as cheaply as SetInt.
func (v *Value) SetState(s State) { v.state = s }

// State says whether v holds data.
func (v Value) State() State { return v.state }

// Int returns the integer part of v.
func (v Value) Int() int64 { return v.number }

// Float returns a Float.
func (v Value) Float() float64 { return math.Float64frombits(uint64(v.number)) }

// Bytes returns the bytes of v, which the caller must not change.
func (v Value) Bytes() []byte { return unsafe.Slice(unsafe.StringData(v.data), len(v.data)) }

// Nanos returns the nanoseconds below the microsecond, from 0 to 999.
func (v Value) Nanos() int { return int(v.nanos) }

// Months returns the months of an Interval.
func (v Value) Months() int32 { return int32(v.calendar() >> 32) }

// Days returns the days of an Interval.
func (v Value) Days() int32 { return int32(v.calendar()) }

func (v Value) calendar() uint64 {
	if len(v.data) != 8 || v.months != spilled {
		return packCalendar(int32(v.months), int32(v.days))
	}
	return binary.BigEndian.Uint64(v.Bytes())
}

func packCalendar(months, days int32) uint64 {
	return uint64(uint32(months))<<32 | uint64(uint32(days))
}
