package schemas

import (
	"math"

	"github.com/driftgate/driftgate/schemas/internal/scalar"
)

// State says whether a Value holds data and, if not, why.
type State uint8

// The states of a Value.
const (
	// Null is SQL's NULL, and the zero Value.
	Null State = iota
	// Present holds data.
	Present
	// Unchanged stands for a large value that the source did not send again (a
	// TOAST placeholder). The stored value stays.
	Unchanged
	// Absent stands for a column that the record does not speak of. A stored
	// value stays, and a new row gets NULL.
	Absent
	// Unavailable is an Unchanged value that is known to be stored nowhere.
	Unavailable
)

// The infinite dates and timestamps, as Value.Int gives them.
const (
	Infinity         int64 = math.MaxInt64
	NegativeInfinity int64 = math.MinInt64
)

// Value is one cell. Its column's Type says which accessor applies:
//
//	Bool                    Int: 0 or 1
//	Int                     Int
//	Float                   Float
//	Decimal                 Bytes: plain digits such as -12.30, or NaN, Infinity, -Infinity
//	Text, JSON, Other       Bytes: UTF-8
//	UUID                    Bytes: 36 lower-case characters
//	Bytes                   Bytes
//	Bits                    Bytes: the characters 0 and 1, most significant first
//	Date                    Int: days since 1970, or an infinity
//	Time, TimeTZ            Int: microseconds since midnight (UTC for TimeTZ), and Nanos
//	Timestamp, TimestampTZ  Int: microseconds since 1970, or an infinity, and Nanos
//	Interval                Int: microseconds, and Nanos, Months and Days
//
// Bytes points into the record or into a reused buffer, so a Value lasts only
// as long as the call that was given it.
type Value scalar.Value

// EmptyValue returns a Value with no data, in the given state.
func EmptyValue(s State) Value { return Value(scalar.EmptyValue(scalar.State(s))) }

// IntValue returns a Value of any kind that Int alone describes.
func IntValue(n int64) Value { return Value(scalar.IntValue(n)) }

// FloatValue returns a Float.
func FloatValue(f float64) Value { return Value(scalar.FloatValue(f)) }

// BytesValue returns a Value of any kind that Bytes describes. It keeps b.
func BytesValue(b []byte) Value { return Value(scalar.BytesValue(b)) }

// TimeValue returns a time or timestamp; nanos, from 0 to 999, is added to micros.
func TimeValue(micros int64, nanos int) Value { return Value(scalar.TimeValue(micros, nanos)) }

// IntervalValue returns an Interval; nanos, from 0 to 999, is added to micros.
func IntervalValue(months, days int32, micros int64, nanos int) Value {
	return Value(scalar.IntervalValue(months, days, micros, nanos))
}

// State says whether v holds data.
func (v Value) State() State { return State(scalar.Value(v).State()) }

// Int returns the integer part of v.
func (v Value) Int() int64 { return scalar.Value(v).Int() }

// Float returns a Float.
func (v Value) Float() float64 { return scalar.Value(v).Float() }

// Bytes returns the bytes of v, which the caller must not change.
func (v Value) Bytes() []byte { return scalar.Value(v).Bytes() }

// Nanos returns the nanoseconds below the microsecond, from 0 to 999.
func (v Value) Nanos() int { return scalar.Value(v).Nanos() }

// Months returns the months of an Interval.
func (v Value) Months() int32 { return scalar.Value(v).Months() }

// Days returns the days of an Interval.
func (v Value) Days() int32 { return scalar.Value(v).Days() }

// Arena is a reusable buffer for the bytes of values that are not in the record
// as they stand, such as a decimal's digits. The zero Arena is ready for use.
type Arena scalar.Arena

// Reset ends the life of every Value made in the arena, and keeps its memory.
func (a *Arena) Reset() { (*scalar.Arena)(a).Reset() }

// Copy returns a copy of b that lasts until Reset.
func (a *Arena) Copy(b []byte) []byte { return (*scalar.Arena)(a).Copy(b) }
