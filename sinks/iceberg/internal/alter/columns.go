package alter

import (
	"context"
	"fmt"
	"slices"

	"github.com/apache/iceberg-go"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/iceberg/internal/coltype"
)

func newSchema(columns []sinks.Column, key []string) *iceberg.Schema {
	fields := make([]iceberg.NestedField, len(columns))
	for i, c := range columns {
		fields[i] = iceberg.NestedField{ID: i + 1, Name: c.Name, Type: coltype.For(c.Type)}
	}
	return keyed(fields, key)
}

// keyed makes a key's fields required, and the table's identifier. Iceberg has no identifier with a float in it.
func keyed(fields []iceberg.NestedField, key []string) *iceberg.Schema {
	hasFloat := slices.ContainsFunc(fields, func(f iceberg.NestedField) bool {
		return slices.Contains(key, f.Name) && coltype.Of(f.Type).Kind == schemas.Float
	})
	var identifier []int
	for i, f := range fields {
		if !slices.Contains(key, f.Name) {
			continue
		}
		if fields[i].Required = !hasFloat; !hasFloat {
			identifier = append(identifier, f.ID)
		}
	}
	return iceberg.NewSchemaWithIdentifiers(0, identifier, fields...)
}

// change is a step within one table.
type change struct {
	*subject
	step sinks.Step
	// hasRows is set if there are rows to look at.
	hasRows bool
}

func (c change) run(ctx context.Context) error {
	step, fields, key := c.step, c.schema.Fields(), c.key()
	at := place(fields, step.Column.Name)
	switch step.Kind {
	case sinks.UpdateRows, sinks.RemoveRows, sinks.FillColumn:
		return c.changeRows(ctx)
	case sinks.SetKey:
		return c.setKey(ctx, fields)
	case sinks.AddColumn:
		if at >= 0 {
			return blocked(step, fmt.Sprintf("it has a column %q already", step.Column.Name))
		}
		c.set(keyed(append(fields, iceberg.NestedField{ID: c.nextID(), Name: step.Column.Name, Type: coltype.For(step.Column.Type)}), key))
		return nil
	}
	if at < 0 {
		return blocked(step, fmt.Sprintf("it has no column %q", step.Column.Name))
	}
	switch step.Kind {
	case sinks.RetypeColumn:
		return c.retype(ctx, fields, at)
	case sinks.RenameColumn:
		if place(fields, step.NewName) >= 0 {
			return blocked(step, fmt.Sprintf("it has a column %q already", step.NewName))
		}
		fields[at].Name = step.NewName
		c.set(iceberg.NewSchemaWithIdentifiers(0, c.schema.IdentifierFieldIDs, fields...))
	case sinks.DropColumn:
		if err := c.checkUnsorted(fields[at]); err != nil {
			return err
		}
		if slices.Contains(key, step.Column.Name) {
			c.relaxKey(fields)
			key = nil
		}
		c.set(keyed(slices.Delete(fields, at, at+1), key))
	default:
		return blocked(step, "the sink does not know this step")
	}
	return nil
}

func place(fields []iceberg.NestedField, name string) int {
	return slices.IndexFunc(fields, func(f iceberg.NestedField) bool { return f.Name == name })
}

// key names the identifier's fields.
func (c change) key() (names []string) {
	for _, id := range c.schema.IdentifierFieldIDs {
		name, _ := c.schema.FindColumnName(id)
		names = append(names, name)
	}
	return names
}

// relaxKey lets the fields of a key that ends hold NULL.
func (c change) relaxKey(fields []iceberg.NestedField) {
	for i, f := range fields {
		fields[i].Required = f.Required && !slices.Contains(c.schema.IdentifierFieldIDs, f.ID)
	}
}

func (c change) set(schema *iceberg.Schema) {
	if c.schema = schema; c.editor != nil {
		c.editor.SetSchema(schema)
	}
}

func (c change) nextID() int {
	if c.editor == nil {
		return c.schema.HighestFieldID() + 1
	}
	return c.editor.NextFieldID()
}

// checkUnsorted blocks the end of a field that the table's sort order needs.
func (c change) checkUnsorted(f iceberg.NestedField) error {
	if c.stored == nil {
		return nil
	}
	for _, by := range c.stored.SortOrder().Fields() {
		if slices.Contains(by.SourceIDs, f.ID) {
			return blocked(c.step, fmt.Sprintf("its sort order uses column %q; change that first", f.Name))
		}
	}
	return nil
}

// retype promotes a field if Iceberg can. Otherwise a new field takes its place, so that earlier snapshots stay readable.
func (c change) retype(ctx context.Context, fields []iceberg.NestedField, at int) error {
	was, key := fields[at], c.key()
	fields[at].Type = coltype.For(c.step.Column.Type)
	if coltype.Promotes(was.Type, fields[at].Type) {
		c.set(keyed(fields, key))
		return nil
	}
	if err := c.checkUnsorted(was); err != nil {
		return err
	}
	fields[at].ID = c.nextID()
	if !c.hasRows {
		c.set(keyed(fields, key))
		return nil
	}
	from := c.step.From
	if coltype.Store(from) != coltype.Of(was.Type) {
		from = coltype.Of(was.Type)
	}
	c.schema = keyed(fields, key)
	return c.editor.Convert(ctx, c.schema, at, from, c.step.Column.Type)
}

func (c change) setKey(ctx context.Context, fields []iceberg.NestedField) error {
	var key []iceberg.NestedField
	for _, name := range c.step.Key {
		at := place(fields, name)
		if at < 0 {
			return blocked(c.step, fmt.Sprintf("it has no column %q", name))
		}
		key = append(key, fields[at])
	}
	if c.hasRows && len(key) > 0 {
		if err := c.editor.CheckKey(ctx, key); err != nil {
			return err
		}
	}
	c.relaxKey(fields)
	c.set(keyed(fields, c.step.Key))
	return nil
}

func (c change) changeRows(ctx context.Context) error {
	switch step := c.step; {
	case !c.hasRows:
		return nil
	case step.Kind == sinks.RemoveRows:
		return c.editor.Remove(ctx, step.Rows)
	case step.Kind == sinks.FillColumn:
		return c.editor.Update(ctx, sinks.Selection{Source: step.Source}, []sinks.Assignment{{Column: step.Column, Value: step.Value}})
	default:
		return c.editor.Update(ctx, step.Rows, step.Set)
	}
}
