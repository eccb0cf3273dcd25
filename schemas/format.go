package schemas

import "github.com/driftgate/driftgate/schemas/internal/scalar"

// Format returns the canonical text of v, which Parse reads back. A Value that
// is not Present has no text.
func Format(t Type, v Value) string { return string(AppendFormat(nil, t, v)) }

// AppendFormat adds the canonical text of v to b:
//
//	Bool                    true, false
//	Float                   the shortest digits that read back, NaN, Infinity, -Infinity
//	Bytes                   \x00ff
//	Date                    2024-02-29, -0043-03-15 (44 BC), +12026-01-01, infinity, -infinity
//	Time, TimeTZ            24:00:00, 10:30:00.25Z
//	Timestamp, TimestampTZ  2024-02-29T10:30:00, 2024-02-29T10:30:00.25Z, infinity, -infinity
//	Interval                P1Y2M-3DT4H5M6.7S, PT0S
//
// The other kinds are written as Value holds them.
func AppendFormat(b []byte, t Type, v Value) []byte {
	// Only these two fields affect the text, and with the others this call would not be inlined.
	return scalar.AppendFormat(b, scalar.Type{Kind: scalar.Kind(t.Kind), Size: t.Size}, scalar.Value(v))
}

// ParseInto is Parse for many values: the result points into text or the arena, and t's bounds are not checked.
func ParseInto(t Type, text []byte, arena *Arena) (Value, error) {
	v, err := scalar.ParseKind(t.scalar(), text, (*scalar.Arena)(arena))
	return Value(v), err
}

// Parse reads what Format writes, and a few other spellings: an exponent in a
// decimal, capitals in a UUID, a space for a timestamp's T, a zone's offset.
// It refuses a value that t does not hold. Its errors never quote the text.
func Parse(t Type, text string) (Value, error) {
	v, err := scalar.Parse(t.scalar(), text)
	return Value(v), err
}
