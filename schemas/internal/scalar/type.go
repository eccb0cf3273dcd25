package scalar

import "fmt"

// Kind is a family of column types.
type Kind string

// The kinds. They have the names and the values of those in package schemas.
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
	Other       Kind = "other"
)

// Type is what a column means. Its fields are those of schemas.Type, which documents them.
type Type struct {
	Kind     Kind
	Size     int
	Scale    int
	NaN      bool
	Verbatim bool
	Of       Kind
}

// Element returns the type of an array's elements.
func (t Type) Element() Type { return Type{Kind: t.Of, Size: t.Size, Scale: t.Scale, NaN: t.NaN} }

var sizedNames = map[Type]string{
	{Kind: Int, Size: 8}:    "tinyint",
	{Kind: Int, Size: 16}:   "smallint",
	{Kind: Int, Size: 32}:   "int",
	{Kind: Int, Size: 64}:   "bigint",
	{Kind: Float, Size: 32}: "real",
	{Kind: Float, Size: 64}: "double",
}

// String names the type as events and messages show it.
func (t Type) String() string {
	if name, ok := sizedNames[t]; ok {
		return name
	}
	switch {
	case t.Of != "":
		return t.Element().String() + "[]"
	case t.HasSeconds():
		return fmt.Sprintf("%s(%d)", t.Kind, t.Scale)
	case t.Size == 0:
		return string(t.Kind)
	case t.Kind == Decimal:
		return fmt.Sprintf("decimal(%d,%d)", t.Size, t.Scale)
	case t.Kind == Text:
		return fmt.Sprintf("varchar(%d)", t.Size)
	}
	return fmt.Sprintf("%s(%d)", t.Kind, t.Size)
}

// Same reports whether two types admit the same values.
func (t Type) Same(other Type) bool {
	return t.Kind == other.Kind && t.Size == other.Size && t.Scale == other.Scale && t.Of == other.Of
}

// Holds reports whether a column of type t is as wide as other or wider, so
// that it takes every value of other with its meaning unchanged.
func (t Type) Holds(other Type) bool {
	switch {
	case t.Kind == Other:
		return true
	case t.Of != "" && other.Of != "":
		return t.Element().Holds(other.Element())
	case t.Of != "": // As with Other, each value shows whether it fits.
		return other.Kind == JSON || other.Kind == Text
	case t.Kind == Decimal && other.Kind == Int:
		digits := map[int]int{8: 3, 16: 5, 32: 10, 64: 19}[other.Size]
		return t.Holds(Type{Kind: Decimal, Size: digits})
	case t.Kind == Text && (other.Kind == UUID || other.Kind == JSON):
		return t.Size == 0 || other.Kind == UUID && t.Size >= 36
	case t.Kind != other.Kind:
		return false
	case t.HasSeconds():
		return t.Scale >= other.Scale
	case t.Size == 0 || other.Size == 0:
		return t.Size == 0
	}
	return t.Scale >= other.Scale && t.Size-t.Scale >= other.Size-other.Scale
}

// HasSeconds reports whether Scale counts the digits after a second.
func (t Type) HasSeconds() bool {
	return t.Kind == Time || t.Kind == TimeTZ || t.Kind == Timestamp || t.Kind == TimestampTZ || t.Kind == Interval
}
