package scalar

import (
	"bytes"
	"fmt"
	"strconv"
)

// NeedsConversion reports whether values of one type need a change or a check to be values of another.
func NeedsConversion(from, to Type) bool { return from.Kind != to.Kind || !to.Holds(from) }

// KindConverter returns a function that gives a Present value the kind of another
// type. It does not check that type's bounds, so Fit must follow it.
func KindConverter(from, to Type) func(Value, *Arena) (Value, error) {
	is := func(a, b Kind) bool { return from.Kind == a && to.Kind == b }
	switch {
	case from.Kind == to.Kind, from.Kind == Text && to.Of != "", is(Bool, Int), is(Int, Bool), is(Timestamp, TimestampTZ), is(TimestampTZ, Timestamp):
		return func(v Value, _ *Arena) (Value, error) { return v, nil }
	case to.Kind == Text, to.Kind == Other, is(Int, Decimal):
		return func(v Value, arena *Arena) (Value, error) {
			return BytesValue(arena.Keep(AppendFormat(arena.buf, from, v))), nil
		}
	case from.Kind == Text, from.Kind == Other:
		return func(v Value, arena *Arena) (Value, error) { return parseExactly(to, v.Bytes(), arena) }
	case is(Decimal, Int):
		return func(v Value, _ *Arena) (Value, error) { return decimalToInt(to, v.Bytes()) }
	case is(Int, Float):
		return func(v Value, _ *Arena) (Value, error) { return intToFloat(to, v.number) }
	case is(Date, Timestamp), is(Date, TimestampTZ):
		return func(v Value, _ *Arena) (Value, error) { return dateToTimestamp(to, v) }
	}
	err := fmt.Errorf("a value of type %s does not convert to %s", from, to)
	return func(Value, *Arena) (Value, error) { return Value{}, err }
}

func parseExactly(t Type, text []byte, arena *Arena) (Value, error) {
	v, err := ParseKind(t, text, arena)
	if err == nil && !bytes.Equal(text, arena.Keep(AppendFormat(arena.buf, t, v))) {
		err = fmt.Errorf("the text would not read the same once stored as %s", t)
	}
	return v, err
}

func decimalToInt(t Type, decimal []byte) (Value, error) {
	whole, fraction, _ := bytes.Cut(decimal, []byte("."))
	switch {
	case !IsFinite(decimal):
		return Value{}, fmt.Errorf("a number that is not finite does not fit %s", t)
	case len(bytes.TrimRight(fraction, "0")) > 0:
		return Value{}, fmt.Errorf("a number with a fraction does not fit %s", t)
	}
	n, err := strconv.ParseInt(string(whole), 10, 64)
	if err != nil {
		return Value{}, fmt.Errorf("a number with %d digits does not fit %s", len(bytes.TrimLeft(whole, "-")), t)
	}
	return IntValue(n), nil
}

func intToFloat(t Type, n int64) (Value, error) {
	f := float64(n)
	if f >= 1<<63 || int64(f) != n {
		return Value{}, fmt.Errorf("an integer of %d bits would be rounded in %s", SignedBits(n), t)
	}
	return FloatValue(f), nil
}

func dateToTimestamp(t Type, date Value) (Value, error) {
	if isInfinite(date.number) {
		return date, nil
	}
	v, ok := FiniteTimestamp(date.number, 0, 0)
	if !ok {
		return Value{}, fmt.Errorf("a date more than 292,000 years from 1970 does not fit %s", t)
	}
	return v, nil
}
