package wire

import (
	"cmp"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sources/database"
)

// TableInKey is the column by which Debezium's router names a row's table.
const TableInKey = "__dbz__physicalTableIdentifier"

// Reading is how the gate reads a table's records.
type Reading struct {
	// Normalize is asked whether an array becomes a child table.
	Exclude, Normalize func(column string) bool
}

// Shape predicts that of a table's next record.
func (c *Connector) Shape(t *database.Table, reading Reading) (shape schemas.Shape) {
	key := c.Key(t)
	for _, source := range t.Columns {
		inKey := slices.Contains(key, source.Name)
		if !c.Sends(t, source) && !inKey {
			continue
		}
		settings, column := c.column(t, source)
		switch {
		case inKey:
			column.Type.Verbatim, column.Element = false, nil
			shape.Columns = append(shape.Columns, column)
		case reading.Exclude(column.Name):
			shape.Excluded = append(shape.Excluded, column.Name)
		case source.Element != nil && reading.Normalize(column.Name):
			element := settings.Predict(elementOf(source))
			element.Name, element.Child = column.Name+".value", column.Name
			shape.Columns = append(shape.Columns, element)
		default:
			shape.Columns = append(shape.Columns, column)
		}
	}
	for _, name := range key {
		shape.Key = append(shape.Key, c.NameOf(t, name))
	}
	if c.AddressOf(t.String()).InKey != "" && len(key) > 0 {
		shape.Columns = append(shape.Columns, schemas.Column{Name: TableInKey, Type: schemas.Type{Kind: schemas.Text}})
		shape.Key = append(shape.Key, TableInKey)
	}
	return shape
}

// NameOf returns the name that a table's column has in a shape.
func (c *Connector) NameOf(t *database.Table, column string) string {
	_, sent := c.column(t, t.Columns[slices.IndexFunc(t.Columns, func(source database.Column) bool { return source.Name == column })])
	return sent.Name
}

func (c *Connector) column(t *database.Table, source database.Column) (Settings, schemas.Column) {
	s, name := c.Settings, t.String()+"."
	native, _, _ := strings.Cut(strings.Replace(source.Native, "character varying", "varchar", 1), "(")
	s.Propagates = s.Propagates || matchesAny(c.lists["column.propagate.source.type"], name+source.Name) || matchesAny(c.lists["datatype.propagate.source.type"], name+native)
	if source.Type.Kind == "" { // It comes under include.unknown.datatypes.
		source.Type.Kind = schemas.Bytes
	}
	column := s.Predict(source)
	if c.settings["field.name.adjustment.mode"] == "avro" && !s.Propagates {
		column.Name = avroName(column.Name)
	}
	column.Labels = strings.Join(source.Labels, ",")
	column.Masked = c.Masks(t, source)
	column.Default, column.StandIn = s.defaultOf(source, column.Type)
	return s, column
}

// defaultOf is the default in a column's schema. For a function, Debezium gives the type's zero.
func (s Settings) defaultOf(source database.Column, sent schemas.Type) (value *string, standIn bool) {
	switch timed := sent.Kind == schemas.Timestamp || sent.Kind == schemas.TimestampTZ; {
	case source.Element != nil || sent.Kind == schemas.Bytes:
		return nil, false
	case source.Default != nil:
		zero := strings.Trim(*source.Default, "0.-:") == "" || strings.HasPrefix(*source.Default, "1970-01-01")
		return source.Default, zero && sent.Kind != schemas.Bool && sent.Kind != schemas.JSON
	case source.Computed && (!s.MySQL || timed):
		zeros := map[schemas.Kind]string{
			schemas.UUID: "00000000-0000-0000-0000-000000000000", schemas.Date: "1970-01-01", schemas.Timestamp: "1970-01-01T00:00:00", schemas.TimestampTZ: "1970-01-01T00:00:00Z",
		}
		return new(cmp.Or(zeros[sent.Kind], "0")), true
	}
	return nil, false
}
