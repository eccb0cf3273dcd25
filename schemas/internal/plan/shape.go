package plan

import (
	"cmp"
	"slices"

	"github.com/driftgate/driftgate/schemas/internal/scalar"
)

// Shape is the columns that a plan gives. It has the fields of schemas.Shape, which documents them.
type Shape struct {
	Columns  []Column
	Key      []string
	Excluded []string
}

// Column has the fields of schemas.Column, which documents them.
type Column struct {
	Name      string
	Field     string
	Child     string
	Type      scalar.Type
	Bare      *scalar.Type
	MaybeBool bool
	Nullable  bool
	Default   *string
	StandIn   bool
	Labels    string
	Comment   string
	Masked    bool
	Element   *scalar.Type
}

func (c Column) wireName() string { return cmp.Or(c.Field, c.Name) }

func wireIndex(s Shape, name string) int {
	return slices.IndexFunc(s.Columns, func(c Column) bool { return c.Child == "" && c.wireName() == name })
}
