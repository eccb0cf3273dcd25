package schemas

import "slices"

// Shape is a source table's columns and key at one moment.
type Shape struct {
	Columns []Column `json:"columns"`
	// Key names the key's columns, in the key's order. It is empty for a table with none.
	Key []string `json:"key,omitempty"`
	// Excluded names the columns that the source has and the configuration
	// leaves out. Nothing else about them is kept.
	Excluded []string `json:"excluded,omitempty"`
}

// Column is one column of a source table.
type Column struct {
	// Name is the column's name at the source, as far as the schema tells it.
	// A flattened field is parent_child; a column of a child table is Child.name.
	Name string `json:"name"`
	// Field is the name on the wire, where the converter's differs from Name.
	Field string `json:"field,omitempty"`
	// Child names the normalized array whose elements have this column.
	Child string `json:"child,omitempty"`
	Type  Type   `json:"type"`
	// Bare is set when the schema carries the propagated source type: it is the
	// type that the column would have without that.
	Bare *Type `json:"bare,omitempty"`
	// MaybeBool marks what could be MySQL's BOOLEAN, which Debezium describes
	// now as a small integer and now as a boolean.
	MaybeBool bool `json:"maybe_bool,omitempty"`
	Nullable  bool `json:"nullable,omitempty"`
	// Default is the column's default, as Format writes it.
	Default *string `json:"default,omitempty"`
	// StandIn marks a Default that Debezium also sends for a function such as
	// now() or nextval: 0, the empty string, the epoch or the nil UUID.
	StandIn bool   `json:"stand_in,omitempty"`
	Labels  string `json:"labels,omitempty"`
	Comment string `json:"comment,omitempty"`
	// Masked marks a column whose values the connector masks, hashes or cuts short.
	Masked bool `json:"masked,omitempty"`
	// Element is set for an array of scalars that is no part of a key.
	Element *Type `json:"element,omitempty"`
	// Clear is set for a column that the policy masks, and is the column as it is sent.
	Clear *Column `json:"clear,omitempty"`
}

// Index returns the place in s of the column that c is another description of, or -1.
func (s Shape) Index(c Column) int {
	if i := s.Find(c.Name); i >= 0 {
		return i
	}
	// The source's own names appear only with type propagation.
	return slices.IndexFunc(s.Columns, func(other Column) bool {
		return (other.Bare == nil) != (c.Bare == nil) && other.wireName() == c.wireName()
	})
}

// Find returns the place of the named column, or -1.
func (s Shape) Find(name string) int {
	return slices.IndexFunc(s.Columns, func(c Column) bool { return c.Name == name })
}

// Children names the normalized arrays, in the order of their first columns.
func (s Shape) Children() []string {
	var names []string
	for _, c := range s.Columns {
		if c.Child != "" && !slices.Contains(names, c.Child) {
			names = append(names, c.Child)
		}
	}
	return names
}

// sentType is the column's type before any mask.
func (c Column) sentType() Type {
	if c.Clear != nil {
		return c.Clear.Type
	}
	return c.Type
}

func (c Column) wireName() string {
	if c.Field != "" {
		return c.Field
	}
	return c.Name
}
