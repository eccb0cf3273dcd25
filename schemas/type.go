package schemas

import "github.com/driftgate/driftgate/schemas/internal/scalar"

// Kind is a family of column types.
type Kind string

// The kinds. Value documents how each is held.
const (
	Bool        Kind = "boolean"
	Int         Kind = "int"
	Float       Kind = "float"
	Decimal     Kind = "decimal"
	Text        Kind = "text"
	Bytes       Kind = "bytes"
	Bits        Kind = "bits"
	UUID        Kind = "uuid"
	JSON        Kind = "json"
	Date        Kind = "date"
	Time        Kind = "time"
	TimeTZ      Kind = "timetz"
	Timestamp   Kind = "timestamp"
	TimestampTZ Kind = "timestamptz"
	Interval    Kind = "interval"
	// Other is a destination type with no counterpart here, such as an enum in
	// an adopted table. It takes text, and the warehouse does the parsing.
	Other Kind = "other"
)

// Type is what a column means, whatever its form on the wire.
type Type struct {
	Kind Kind `json:"kind"`
	// Size is the width in bits of an Int (8, 16, 32, 64) or Float (32, 64),
	// the most characters of Text, bytes of Bytes or bits of Bits, or the
	// digits of a Decimal. For the last four, 0 means no bound.
	Size int `json:"size,omitempty"`
	// Scale is the number of digits after the point, of a bounded Decimal or of
	// the seconds in a time, a timestamp or an interval.
	Scale int `json:"scale,omitempty"`
	// NaN marks a Decimal that can be NaN or infinite. It guides the choice of
	// a destination type and is never drift.
	NaN bool `json:"nan,omitempty"`
	// Verbatim marks JSON whose spacing and key order may matter at the source.
	// It guides the choice of a destination type and is never drift.
	Verbatim bool `json:"verbatim,omitempty"`
	// Of marks JSON that is an array of scalars of this kind, which Size, Scale and NaN then describe.
	// A warehouse may store it as an array of its own. Its values are JSON all the same.
	Of Kind `json:"of,omitempty"`
}

// ArrayOf returns the type of an array of scalars.
func ArrayOf(element Type) Type {
	return Type{Kind: JSON, Of: element.Kind, Size: element.Size, Scale: element.Scale, NaN: element.NaN}
}

// Element undoes ArrayOf.
func (t Type) Element() Type { return typeOf(t.scalar().Element()) }

// String names the type as events and messages show it.
func (t Type) String() string { return t.scalar().String() }

// Same reports whether two types admit the same values.
func (t Type) Same(other Type) bool { return t.scalar().Same(other.scalar()) }

// Holds reports whether a column of type t is as wide as other or wider, so
// that it takes every value of other with its meaning unchanged.
func (t Type) Holds(other Type) bool { return t.scalar().Holds(other.scalar()) }

func (t Type) scalar() scalar.Type {
	return scalar.Type{Kind: scalar.Kind(t.Kind), Size: t.Size, Scale: t.Scale, NaN: t.NaN, Verbatim: t.Verbatim, Of: scalar.Kind(t.Of)}
}

func typeOf(t scalar.Type) Type {
	return Type{Kind: Kind(t.Kind), Size: t.Size, Scale: t.Scale, NaN: t.NaN, Verbatim: t.Verbatim, Of: Kind(t.Of)}
}
