package schemas

import (
	"slices"

	"github.com/driftgate/driftgate/schemas/internal/plan"
)

// Options says which columns a Plan gives, and holds the connector's settings that no schema shows.
type Options struct {
	// Exclude is asked about each column's name and, where they differ, its wire
	// name and its dotted path. Excluding a record or array excludes all within it.
	Exclude func(column string) bool
	// Expand is asked whether to flatten the record, or normalize the array, at a
	// path such as address.geo. One that is not expanded is a JSON column.
	Expand func(path string, array bool) bool
	// Placeholder is the connector's unavailable.value.placeholder. Empty means its default.
	Placeholder string
	// Binary is the connector's binary.handling.mode: bytes (or empty), base64, base64-url-safe or hex.
	Binary string
	// DeletedField is the name that a transform has given to __deleted in flattened records.
	DeletedField string
	// Known is the table's shape so far, if any, and matters only for a tombstone.
	// A key's schema cannot tell a BIGINT UNSIGNED, or a decimal or bytes sent as
	// text, so key columns found here get their name and type from here.
	Known Shape
}

// Compile prepares to decode records with the given key and value schemas. A
// nil key schema is a null key, and a nil value schema is a tombstone.
func Compile(key, value *Schema, opts Options) (*Plan, error) {
	compiled, err := plan.Compile(key.forPlan(), value.forPlan(), plan.Options{
		Exclude:      opts.Exclude,
		Expand:       opts.Expand,
		Placeholder:  opts.Placeholder,
		Binary:       opts.Binary,
		DeletedField: opts.DeletedField,
		Known:        opts.Known.forPlan(),
	})
	if err != nil {
		return nil, err
	}
	return &Plan{
		compiled: compiled,
		shape:    shapeOf(compiled.Shape()),
		decoded:  plan.Event{Children: make([]plan.Elements, compiled.Children())},
	}, nil
}

func (s *Schema) forPlan() *plan.Schema {
	if s == nil {
		return nil
	}
	return &s.parsed
}

func (s Shape) forPlan() plan.Shape {
	shape := plan.Shape{Key: s.Key, Excluded: s.Excluded}
	shape.Columns = slices.Grow(shape.Columns, len(s.Columns))
	for _, c := range s.Columns {
		column := plan.Column{
			Name:      c.Name,
			Field:     c.Field,
			Child:     c.Child,
			Type:      c.Type.scalar(),
			MaybeBool: c.MaybeBool,
			Nullable:  c.Nullable,
			Default:   c.Default,
			StandIn:   c.StandIn,
			Labels:    c.Labels,
			Comment:   c.Comment,
			Masked:    c.Masked,
		}
		if c.Bare != nil {
			column.Bare = new(c.Bare.scalar())
		}
		if c.Element != nil {
			column.Element = new(c.Element.scalar())
		}
		shape.Columns = append(shape.Columns, column)
	}
	return shape
}

func shapeOf(s plan.Shape) Shape {
	shape := Shape{Key: s.Key, Excluded: s.Excluded}
	shape.Columns = slices.Grow(shape.Columns, len(s.Columns))
	for _, c := range s.Columns {
		column := Column{
			Name:      c.Name,
			Field:     c.Field,
			Child:     c.Child,
			Type:      typeOf(c.Type),
			MaybeBool: c.MaybeBool,
			Nullable:  c.Nullable,
			Default:   c.Default,
			StandIn:   c.StandIn,
			Labels:    c.Labels,
			Comment:   c.Comment,
			Masked:    c.Masked,
		}
		if c.Bare != nil {
			column.Bare = new(typeOf(*c.Bare))
		}
		if c.Element != nil {
			column.Element = new(typeOf(*c.Element))
		}
		shape.Columns = append(shape.Columns, column)
	}
	return shape
}
