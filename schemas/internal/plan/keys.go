package plan

import (
	"fmt"
	"strings"

	"github.com/driftgate/driftgate/schemas/internal/avro"
	"github.com/driftgate/driftgate/schemas/internal/codec"
	"github.com/driftgate/driftgate/schemas/internal/debezium"
	"github.com/driftgate/driftgate/schemas/internal/scalar"
)

// keyFields lists the fields of a key. One that is no record is a single field.
func (b *builder) keyFields(key *Schema, row *avro.Node) []*avro.Field {
	if key == nil {
		return nil
	}
	record, _ := asRecord(key.Root, b.bareKeyName(row))
	return record.Fields
}

// bareKeyName names a key that is no record. It avoids the row's own fields, whose values the key's would replace.
func (b *builder) bareKeyName(row *avro.Node) string {
	const prefix = "kafka_"
	name := "key"
	if known := b.options.Known.Key; row == nil && len(known) == 1 && strings.HasSuffix(known[0], prefix+name) {
		return known[0]
	}
	for row != nil && row.Field(name) != nil {
		name = prefix + name
	}
	return name
}

// addKeyColumns adds the columns that only the key has. The row is nil for a tombstone.
func (b *builder) addKeyColumns(key *Schema, row *avro.Node) {
	fields := b.keyFields(key, row)
	if len(fields) > maxColumns {
		b.fail(errManyColumns)
	}
	for _, f := range fields {
		if b.inKey[f.Name] = true; b.err != nil || row != nil && row.Field(f.Name) != nil {
			continue
		}
		if at := wireIndex(b.options.Known, f.Name); row == nil && at >= 0 {
			b.shape.Columns = append(b.shape.Columns, b.options.Known.Columns[at])
			continue
		}
		b.encoding = key.Encoding
		b.addColumn(f, place{}.of(f))
	}
}

func (b *builder) keySteps(key *Schema, row *avro.Node) []step {
	var steps []step
	for _, f := range b.keyFields(key, row) {
		slot := wireIndex(b.shape, f.Name)
		column := b.shape.Columns[slot]
		if b.excludes(place{name: column.Name, wire: f.Name, path: column.Name}) {
			b.fail(fmt.Errorf("column %q is part of the key, so it cannot be excluded", column.Name))
		}
		b.shape.Key = append(b.shape.Key, column.Name)
		inner, optional := f.Node.Unwrap()
		s, c := step{optional: optional, label: "key " + columnLabel(column.Name)}, b.keyCodec(f, inner, row, column)
		s.readColumn(slot, inner, c)
		if scalar.NeedsConversion(c.Type, column.Type) {
			s.action, s.read = readColumn, converted(c, column.Type)
		}
		steps = append(steps, s)
	}
	return steps
}

// keyCodec reads a key's field with what only the value's schema says of its column.
func (b *builder) keyCodec(f *avro.Field, inner, row *avro.Node, column Column) codec.Codec {
	if row == nil && wireIndex(b.options.Known, f.Name) >= 0 {
		o, connector := impliedOrigin(column)
		chooser := codec.NewChooser(connector, b.Binary)
		return chooser.Choose(inner, o)
	}
	if row != nil {
		if twin := row.Field(f.Name); twin != nil && twin.Node.Required().Type == inner.Type {
			return b.Choose(inner, debezium.OriginOf(twin))
		}
	}
	return b.Choose(inner, debezium.OriginOf(f))
}

func converted(from codec.Codec, to scalar.Type) func(*codec.Cursor) scalar.Value {
	convert := scalar.KindConverter(from.Type, to)
	return func(c *codec.Cursor) scalar.Value {
		v := from.Read(c)
		if c.Err != nil || v.State() != scalar.Present {
			return v
		}
		v, err := convert(v, c.Arena)
		if err == nil {
			v, err = scalar.Fit(to, v)
		}
		c.Check(err)
		return v
	}
}

// impliedOrigin infers the propagated type that gave a known column its type.
// A tombstone has only a key schema, which says none of this.
func impliedOrigin(c Column) (debezium.Origin, debezium.Connector) {
	switch {
	case c.Type.Kind == scalar.Interval:
		return debezium.Origin{}, debezium.MySQL
	case c.Type.Kind == scalar.Text:
		return debezium.Origin{TypeName: "DATETIMEOFFSET"}, debezium.UnknownConnector
	case c.Type.Kind == scalar.Bytes:
		return debezium.Origin{TypeName: "BYTEA"}, debezium.UnknownConnector
	case c.Type.Kind == scalar.Decimal && c.Bare != nil && c.Bare.Kind == scalar.Int:
		return debezium.Origin{TypeName: "BIGINT UNSIGNED"}, debezium.MySQL
	case c.Type.Kind == scalar.Decimal:
		return debezium.Origin{TypeName: "NUMERIC"}, debezium.UnknownConnector
	}
	return debezium.Origin{}, debezium.OtherConnector
}
