package catalog

import (
	"maps"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/processor/internal/mask"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
)

// Shaped gives a shape, as a record has it or as it was stored, the masks and arrays that the table takes it with today.
// expanded has the layouts of the shape's nested fields.
func (s *State) Shaped(p policy.Table, key *mask.Key, shape schemas.Shape, expanded map[string]bool) schemas.Shape {
	shape.Columns = slices.Clone(shape.Columns)
	for i, c := range shape.Columns {
		if s.Masks(p, c, expanded) {
			shape.Columns[i] = key.Column(c)
		} else {
			shape.Columns[i] = s.laidOut(p, mask.Clear(c))
		}
	}
	return shape
}

// laidOut makes an array of scalars a native one, or JSON.
func (s *State) laidOut(p policy.Table, c schemas.Column) schemas.Column {
	if c.Element == nil {
		return c
	}
	c.Type = schemas.Type{Kind: schemas.JSON}
	if s.isNative(p, c) {
		element := *c.Element
		if element.Kind == schemas.Text || element.Kind == schemas.Bytes { // Only type propagation shows their lengths.
			element.Size = 0
		}
		c.Type = schemas.ArrayOf(element)
	}
	if c.Bare != nil {
		c.Bare = new(c.Type)
	}
	return c
}

// isNative keeps to the layout that a column was first seen with.
func (s *State) isNative(p policy.Table, c schemas.Column) bool {
	for _, stream := range slices.Sorted(maps.Keys(s.Histories)) {
		for _, e := range slices.Backward(s.Histories[stream]) {
			if at := e.Shape.Index(c); at >= 0 && e.Shape.Columns[at].Type.Kind == schemas.JSON {
				return e.Shape.Columns[at].Type.Of != ""
			}
		}
	}
	layout := p.Nested.Arrays
	for path, own := range p.Nested.Fields {
		if flat(path) == c.Name {
			layout = own
		}
	}
	return layout == policy.Native
}

// flat is the name that a nested field has as a column.
func flat(path string) string { return strings.ReplaceAll(path, ".", "_") }
