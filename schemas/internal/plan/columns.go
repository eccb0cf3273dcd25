package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/schemas/internal/avro"
	"github.com/driftgate/driftgate/schemas/internal/codec"
	"github.com/driftgate/driftgate/schemas/internal/debezium"
	"github.com/driftgate/driftgate/schemas/internal/scalar"
)

const maxColumns = 4096

// maxFields bounds the work of flattening, since a few named types can unfold into very many fields.
const maxFields = 16 * maxColumns

var errManyColumns = fmt.Errorf("the table has more than %d columns: exclude some, or flatten fewer fields", maxColumns)

// builder turns the fields of a row into columns, and the steps that read them.
type builder struct {
	codec.Chooser
	options     Options
	placeholder debezium.Placeholder
	// encoding is that of the schema whose fields are being added.
	encoding Encoding
	shape    Shape
	// inKey holds the wire names of the key's fields.
	inKey    map[string]bool
	skipped  map[*avro.Field]bool
	children int
	visited  int
	err      error
}

// place is where a field lies among the records and arrays around it.
type place struct {
	// name, wire and path are the field's, or the prefixes of the fields within it.
	name, wire, path string
	child            string
	// origin is what type propagation says of the field.
	origin debezium.Origin
	// firstColumn is where the child's columns begin in the shape.
	firstColumn int
	nullable    bool
	depth       int
}

func (p place) of(f *avro.Field) place {
	p.origin = debezium.OriginOf(f)
	p.name += cmp.Or(p.origin.Name, f.Name)
	p.wire += f.Name
	p.path += cmp.Or(p.origin.Name, f.Name)
	return p
}

func (p place) within(separator string) place {
	p.name, p.wire, p.path, p.depth = p.name+separator, p.wire+separator, p.path+".", p.depth+1
	return p
}

func columnLabel(name string) string { return fmt.Sprintf("column %q", name) }

func fieldLabel(name string) string { return fmt.Sprintf("field %q", name) }

func (b *builder) fail(err error) {
	if b.err == nil {
		b.err = err
	}
}

func (b *builder) skipStep(f *avro.Field, label string) step {
	b.skipped[f] = true
	return skipping(f, label)
}

func skipping(f *avro.Field, label string) step {
	inner, optional := f.Node.Unwrap()
	s := step{action: skipValue, optional: optional, node: inner, label: label}
	switch inner.Type {
	case avro.Int, avro.Long:
		s.action = skipLong
	case avro.String, avro.Bytes:
		s.action = skipBytes
	}
	return s
}

// rowSteps reads a table's row. In the flattened form metadata lies among its fields.
func (b *builder) rowSteps(fields []*avro.Field, flattened bool) []step {
	var steps []step
	for _, f := range fields {
		meta, used, added := debezium.FlattenedField(f.Name)
		switch {
		case b.inKey[f.Name]: // Its value comes from the key.
			at := place{}.of(f)
			b.addColumn(f, at)
			steps = append(steps, b.skipStep(f, columnLabel(at.name)))
		case flattened && b.isDeletedFlag(f):
			steps = append(steps, b.deletedFlagStep(f))
		case flattened && used:
			steps = append(steps, b.metaStep(f, meta))
		case flattened && added:
			steps = append(steps, b.skipStep(f, fieldLabel(f.Name)))
		default:
			steps = append(steps, b.fieldStep(f, place{}.of(f)))
		}
	}
	return steps
}

func (b *builder) nestedSteps(record *avro.Node, parent place) []step {
	var steps []step
	for _, f := range record.Fields {
		if b.visited++; b.visited > maxFields {
			b.fail(errManyColumns)
		}
		if b.err != nil {
			return nil
		}
		steps = append(steps, b.fieldStep(f, parent.of(f)))
	}
	return steps
}

func (b *builder) excludes(at place) bool {
	exclude := b.options.Exclude
	return exclude != nil && (exclude(at.name) || at.wire != at.name && exclude(at.wire) || at.path != at.name && exclude(at.path))
}

func (b *builder) expands(n *avro.Node, at place) bool {
	return b.options.Expand != nil && expandable(n) && at.depth < avro.MaxDepth && b.options.Expand(at.path, n.Type == avro.Array)
}

func expandable(n *avro.Node) bool { return !n.Recursive && !debezium.IsLogicalType(n) }

func (b *builder) fieldStep(f *avro.Field, at place) step {
	if b.excludes(at) {
		b.shape.Excluded = append(b.shape.Excluded, at.name)
		return b.skipStep(f, columnLabel(at.name))
	}
	inner, optional := f.Node.Unwrap()
	s := step{optional: optional, label: columnLabel(at.name)}
	switch {
	case inner.Type == avro.Record && b.expands(inner, at):
		at.nullable = at.nullable || optional.Nullable()
		s.action, s.steps = readRecord, b.nestedSteps(inner, at.within("_"))
		return s
	case inner.Type == avro.Array && at.child == "" && b.expands(inner, at):
		s.action, s.slot = readArray, b.children
		if s.steps, s.width = b.elementSteps(f, at); s.width == 0 {
			return b.skipStep(f, s.label)
		}
		b.children++
	default:
		slot := len(b.shape.Columns) - at.firstColumn
		s.readColumn(slot, inner, b.addColumn(f, at))
	}
	if at.child == "" {
		s.placeholders = b.placeholder.Encodings(inner, b.Binary)
	}
	return s
}

// elementSteps reads one element of a normalized array, and counts its columns.
func (b *builder) elementSteps(array *avro.Field, at place) (steps []step, width int) {
	if slices.ContainsFunc(b.shape.Columns, func(c Column) bool { return c.Child == at.name }) {
		b.fail(fmt.Errorf("two arrays would both be the child table %q: exclude or preserve one", at.name))
	}
	at.child, at.firstColumn, at.nullable = at.name, len(b.shape.Columns), false
	at = at.within(".")
	item := array.Node.Required().Item
	if inner, optional := item.Unwrap(); inner.Type == avro.Record && expandable(inner) {
		at.nullable = optional.Nullable()
		steps = []step{{action: readRecord, optional: optional, steps: b.nestedSteps(inner, at), label: columnLabel(at.child)}}
	} else {
		value := &avro.Field{Name: "value", Node: item}
		element := at.of(value)
		element.origin = debezium.OriginOf(array).Element()
		steps = []step{b.fieldStep(value, element)}
	}
	return steps, len(b.shape.Columns) - at.firstColumn
}

func (b *builder) addColumn(f *avro.Field, at place) codec.Codec {
	inner, optional := f.Node.Unwrap()
	// PostgreSQL cannot key a table by json, so JSON in a key is jsonb, there and in a warehouse.
	inKey := b.inKey[at.wire]
	c := b.Choose(inner, at.origin)
	c.Verbatim = c.Verbatim && !inKey
	isNull := func(n *avro.Node) bool { return n.Type == avro.Null }
	column := Column{
		Name:     at.name,
		Child:    at.child,
		Type:     c.Type,
		Nullable: at.nullable || optional.Nullable() || isNull(inner) || slices.ContainsFunc(inner.Branches, isNull),
		Labels:   cmp.Or(inner.Parameters["allowed"], strings.Join(inner.Symbols, ",")),
		Comment:  cmp.Or(at.origin.Comment, f.Doc),
		Masked:   debezium.IsMasked(f),
	}
	if at.wire != at.name {
		column.Field = at.wire
	}
	bare := c.Type
	if at.origin.TypeName != "" {
		bare = b.Choose(inner, debezium.Origin{}).Type
		bare.Verbatim = bare.Verbatim && !inKey
		column.Bare = &bare
	}
	if inner.Type == avro.Array && !inKey && at.child == "" {
		if element := b.Choose(inner.Item.Required(), at.origin.Element()).Type; element.Kind != scalar.JSON {
			column.Element = &element
		}
	}
	column.MaybeBool = inner.Name == "" && at.origin.MaybeBool(b.Connector, bare)
	if v, ok := b.defaultOf(f, c); ok {
		column.Default, column.StandIn = new(scalar.Format(c.Type, v)), isStandIn(c.Type, v)
	}
	if len(b.shape.Columns) >= maxColumns {
		b.fail(errManyColumns)
	}
	b.shape.Columns = append(b.shape.Columns, column)
	return c
}
