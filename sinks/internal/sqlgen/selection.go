package sqlgen

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/sinks"
)

// Condition is true for the selected rows, and false or NULL for the others. The functions
// give the SQL for a bookkeeping column, by its name before Identifier, and for a string.
func (b Builder) Condition(rows sinks.Selection, column, text func(string) string) string {
	var terms []string
	if rows.Before != nil {
		before := b.Unhex(text(hex.EncodeToString(rows.Before)))
		terms = append(terms, fmt.Sprintf("(%s IS NULL OR %[1]s < %s)", column(sinks.PositionColumn), before))
	}
	if rows.Source != "" {
		terms = append(terms, column(sinks.SourceColumn)+" = "+text(rows.Source))
	}
	if rows.Unavailable {
		terms = append(terms, column(sinks.UnavailableColumn)+" IS NOT NULL")
	}
	if rows.Live {
		terms = append(terms, "NOT COALESCE("+column(sinks.DeletedColumn)+", FALSE)")
	}
	if terms == nil {
		return "TRUE"
	}
	return strings.Join(terms, " AND ")
}

// SelectedRows is the Condition for a step's Rows.
func (b Builder) SelectedRows(s sinks.Step) string { return b.Condition(s.Rows, b.own, b.Text) }

// CanSelect reports whether a table has the columns that the selection goes by.
func (b Builder) CanSelect(rows sinks.Selection, columns []sinks.Column) bool {
	complete := true
	b.Condition(rows, func(name string) string {
		complete = complete && b.index(columns, b.Identifier(name)) >= 0
		return name
	}, b.Text)
	return complete
}

// FindRow selects the first row of the selection, if it has any.
func (b Builder) FindRow(table sinks.Name, rows sinks.Selection) Statement {
	var s Statement
	condition := b.Condition(rows, b.own, func(arg string) string { return b.bind(&s, arg) })
	s.SQL = "SELECT 1 FROM " + b.Table(table) + " WHERE " + condition + " LIMIT 1"
	return s
}

// Remove is the DELETE for a RemoveRows step.
func (b Builder) Remove(s sinks.Step) string {
	return "DELETE FROM " + b.Table(s.Table) + " WHERE " + b.SelectedRows(s)
}

func (b Builder) index(columns []sinks.Column, name string) int {
	return slices.IndexFunc(columns, func(c sinks.Column) bool { return b.SameName(c.Name, name) })
}
