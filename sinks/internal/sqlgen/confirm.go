package sqlgen

import (
	"fmt"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/sinks"
)

// CountStored counts the stored rows that have a staged key.
func (b Builder) CountStored(l Load) string {
	return "SELECT COUNT(*) FROM " + b.matched(l)
}

// CountUnmerged counts the staged rows, none a Delete, that the table does not show
// after Merge. A stored row shows one if it has its position, whatever a trigger
// made of the values, or if it has all of its values.
func (b Builder) CountUnmerged(l Load) string {
	samePosition := "FALSE"
	sameValues := []string{"TRUE"}
	for _, a := range b.plainAssignments(l)[l.Rows.Keys:] {
		stored := "t." + b.Quote(a.column)
		switch {
		case a.column == b.Identifier(sinks.PositionColumn):
			samePosition = stored + " = " + a.fresh
		case slices.Contains(l.NoUpdate, a.column):
			continue
		}
		// Values are compared as text, since not every type has an equality.
		staged := Cast(a.stored, nativeOf(l.Rows.Table, a.column))
		sameValues = append(sameValues, b.exactText(stored)+" IS NOT DISTINCT FROM "+b.exactText(staged))
	}
	return fmt.Sprintf("SELECT COUNT(*) FROM %s AS s WHERE NOT EXISTS (SELECT 1 FROM %s AS t WHERE %s AND (%s OR %s))",
		l.From, b.Table(l.Rows.Table.Name), b.match(l), samePosition, strings.Join(sameValues, " AND "))
}

// CountUntruncated counts the rows that Truncate would still remove or mark.
func (b Builder) CountUntruncated(t sinks.Truncation) Statement {
	return b.whereTruncated("SELECT COUNT(*) FROM "+b.Table(t.Table), t)
}

func (b Builder) exactText(expr string) string {
	return "(" + b.Exact(Cast(expr, b.Native(textType))) + ")"
}

func nativeOf(table *sinks.Table, column string) string {
	at := slices.IndexFunc(table.Columns, func(c sinks.Column) bool { return c.Name == column })
	return table.Columns[at].Native
}
