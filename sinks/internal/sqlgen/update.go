package sqlgen

import (
	"fmt"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

// Change is an assignment of an UpdateRows step, in the table's own types.
type Change struct {
	Column sinks.Column
	// From is zero unless the value is that column's.
	From sinks.Column
	// Value is an expression over the row as it was before the step.
	Value string
}

// Literal writes the value of a FillColumn step, as each sink does in its own way.
type Literal func(fill sinks.Step) (string, error)

// Changes resolves a step's assignments against the table's columns. With nil for
// those it goes by the step alone, and so leaves out any conversion.
func (b Builder) Changes(s sinks.Step, columns []sinks.Column, literal Literal) ([]Change, error) {
	var changes []Change
	for _, a := range s.Set {
		s.Column, s.Value = a.Column, a.Value
		change, err := b.change(s, a.From, columns, literal)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(changes, func(c Change) bool { return b.SameName(c.Column.Name, a.Column.Name) }) {
			return nil, Refused(s, "it is assigned twice", false)
		}
		changes = append(changes, change)
	}
	return changes, nil
}

// change resolves the assignment to the step's Column.
func (b Builder) change(s sinks.Step, from string, columns []sinks.Column, literal Literal) (Change, error) {
	if columns == nil {
		assumed := sinks.Column{Name: s.Column.Name, Type: b.Store(s.Column.Type), Native: b.Native(s.Column.Type)}
		columns = []sinks.Column{assumed, {Name: from, Type: assumed.Type}}
	}
	to, err := b.StoredColumn(s, &sinks.Table{Columns: columns})
	if err != nil {
		return Change{}, err
	}
	if from == "" {
		s.Column = to
		value, err := literal(s)
		return Change{Column: to, Value: value}, err
	}
	at := b.index(columns, from)
	if at < 0 {
		return Change{}, Refused(s, fmt.Sprintf("there is no column %q to take its value from", from), false)
	}
	return Change{Column: to, From: columns[at], Value: b.Assignable(b.Quote(from), columns[at], to)}, nil
}

// Assignable turns an expression of one column's type into one that another can be set to. It
// leaves the check of a length to the assignment, which fails where a cast would cut the value.
func (b Builder) Assignable(expr string, from, to sinks.Column) string {
	switch {
	case from.Type.Kind == to.Type.Kind && (to.Type.Kind != schemas.Other || from.Native == to.Native):
		return expr
	case to.Type.Kind == schemas.Text:
		return b.Convert(expr, from.Type, textType, b.TypeName(textType))
	}
	return b.Convert(expr, from.Type, to.Type, to.Native)
}

// Update is the UPDATE for an UpdateRows step. The table is quoted, and may have an alias.
func (b Builder) Update(table string, s sinks.Step, changes []Change) string {
	items := make([]string, len(changes))
	for i, c := range changes {
		items[i] = b.Quote(c.Column.Name) + " = " + c.Value
	}
	return fmt.Sprintf("UPDATE %s SET %s WHERE %s", table, strings.Join(items, ", "), b.SelectedRows(s))
}
