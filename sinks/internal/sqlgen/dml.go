package sqlgen

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/sinks"
)

// Load is a stage and the place where the warehouse finds it.
type Load struct {
	*Stage
	// From is a table or a subquery in brackets, with a column for each field.
	// Those of Data fields have their destination's type.
	From string
	// NoInsert and NoUpdate name the columns that the warehouse sets itself.
	NoInsert, NoUpdate []string
	// Override goes between an INSERT's columns and its values.
	Override string
	// Shadowed is set if the warehouse takes a column named t or s for the alias of that name.
	Shadowed bool
	// Bounds are conditions on t that every stored row with a staged key meets.
	Bounds []string
}

// assignment gives a column's value in a new row and in a stored one.
type assignment struct{ column, fresh, stored string }

// Merge applies Upsert, Insert and Delete rows.
func (b Builder) Merge(l Load) string {
	all := b.assignments(l)
	var sets []string
	for _, a := range all[l.Rows.Keys:] {
		if !slices.Contains(l.NoUpdate, a.column) {
			sets = append(sets, b.target(l, a.column)+" = "+a.stored)
		}
	}
	sql := fmt.Sprintf("MERGE INTO %s AS t USING %s AS s ON %s", b.Table(l.Rows.Table.Name), l.From, b.match(l))
	live := ""
	if l.deletes > 0 {
		sql += " WHEN MATCHED AND s.d0 = 1 THEN DELETE"
		live = " AND s.d0 = 0"
	}
	if len(sets) > 0 {
		sql += " WHEN MATCHED THEN UPDATE SET " + strings.Join(sets, ", ")
	}
	columns, values := b.inserted(l, all)
	return fmt.Sprintf("%s WHEN NOT MATCHED%s THEN INSERT %s VALUES (%s)", sql, live, columns, values)
}

func (b Builder) target(l Load, column string) string {
	if l.Shadowed && (b.SameName(column, "t") || b.SameName(column, "s")) {
		return "t." + b.Quote(column)
	}
	return b.Quote(column)
}

// Insert adds the staged rows, whatever is stored. None may be a Delete.
func (b Builder) Insert(l Load) string {
	columns, values := b.inserted(l, b.assignments(l))
	return fmt.Sprintf("INSERT INTO %s %s SELECT %s FROM %s AS s", b.Table(l.Rows.Table.Name), columns, values, l.From)
}

// Delete removes the stored rows that have a staged key.
func (b Builder) Delete(l Load) string {
	return "DELETE FROM " + b.matched(l)
}

// matched is the stored rows that have a staged key. The bounds stand outside the subquery, where they prune.
func (b Builder) matched(l Load) string {
	bounds := l.Bounds
	l.Bounds = nil
	exists := fmt.Sprintf("EXISTS (SELECT 1 FROM %s AS s WHERE %s)", l.From, b.match(l))
	return b.Table(l.Rows.Table.Name) + " AS t WHERE " + strings.Join(append([]string{exists}, bounds...), " AND ")
}

// Kept selects, from the stored rows with a staged key, that key and all that
// the staged rows may leave as it is. Kept, Delete and Reinsert together do what
// Merge does, in a table that has no defaults.
func (b Builder) Kept(l Load) string {
	var names []string
	for c, column := range l.Rows.Columns {
		if c < l.Rows.Keys || l.masked(c) {
			names = append(names, column.Name)
		}
	}
	names = append(names, b.unwritten(l, b.plainAssignments(l))...)
	return "SELECT " + b.List(names) + " FROM " + b.matched(l)
}

// Reinsert adds the staged rows, completed from the table kept, which holds what Kept selected.
func (b Builder) Reinsert(l Load, kept string) string {
	all := b.assignments(l)
	for i := range all {
		all[i].fresh = all[i].stored
	}
	for _, name := range b.unwritten(l, all) {
		all = append(all, assignment{column: name, fresh: "t." + b.Quote(name)})
	}
	columns, values := b.inserted(l, all)
	return fmt.Sprintf("INSERT INTO %s %s SELECT %s FROM %s AS s LEFT JOIN %s AS t ON %s",
		b.Table(l.Rows.Table.Name), columns, values, l.From, kept, b.match(l))
}

// unwritten names the table's columns that have no assignment.
func (b Builder) unwritten(l Load, all []assignment) []string {
	var names []string
	for _, c := range l.Rows.Table.Columns {
		if !slices.ContainsFunc(all, func(a assignment) bool { return b.SameName(a.column, c.Name) }) {
			names = append(names, c.Name)
		}
	}
	return names
}

// CountUnavailable counts the values of Stage.Unchanged that are stored nowhere.
// It must run before the Merge.
func (b Builder) CountUnavailable(l Load) string {
	var terms []string
	for _, f := range l.Fields[l.Rows.Keys:] {
		terms = append(terms, fmt.Sprintf("COUNT(CASE WHEN s.%s = %d AND t.%s IS NULL THEN 1 END)",
			f.Name(), maskUnchanged, b.Quote(l.Rows.Columns[f.Column].Name)))
	}
	return fmt.Sprintf("SELECT %s FROM %s AS s LEFT JOIN %s AS t ON %s",
		strings.Join(terms, " + "), l.From, b.Table(l.Rows.Table.Name), b.match(l))
}

// Truncate removes or marks a table's earlier rows. A row with no position is earlier.
func (b Builder) Truncate(t sinks.Truncation) Statement {
	if !t.Soft {
		return b.whereTruncated("DELETE FROM "+b.Table(t.Table), t)
	}
	head := fmt.Sprintf("UPDATE %s SET %s = TRUE", b.Table(t.Table), b.own(sinks.DeletedColumn))
	for _, a := range t.Set {
		head += ", " + b.Quote(a.Column.Name) + " = " + b.Convert(b.Text(a.Value), textType, b.Store(a.Column.Type), b.Native(a.Column.Type))
	}
	return b.whereTruncated(head, t)
}

func (b Builder) whereTruncated(head string, t sinks.Truncation) Statement {
	s := Statement{SQL: head + " WHERE TRUE"}
	if t.Soft {
		s.SQL = fmt.Sprintf("%s WHERE NOT COALESCE(%s, FALSE)", head, b.own(sinks.DeletedColumn))
	}
	if t.Before != nil {
		before := b.Unhex(b.bind(&s, hex.EncodeToString(t.Before)))
		s.SQL += fmt.Sprintf(" AND (%s IS NULL OR %[1]s < %s)", b.own(sinks.PositionColumn), before)
	}
	if t.Source != "" {
		source := b.bind(&s, t.Source)
		s.SQL += " AND " + b.own(sinks.SourceColumn) + " = " + source
	}
	return s
}

func (b Builder) match(l Load) string {
	terms := make([]string, l.Rows.Keys)
	for c := range terms {
		terms[c] = fmt.Sprintf("t.%s = s.c%d", b.Quote(l.Rows.Columns[c].Name), c)
	}
	return strings.Join(append(terms, l.Bounds...), " AND ")
}

func (b Builder) inserted(l Load, all []assignment) (columns, values string) {
	var names, exprs []string
	for _, a := range all {
		if !slices.Contains(l.NoInsert, a.column) {
			names, exprs = append(names, a.column), append(exprs, a.fresh)
		}
	}
	return strings.TrimSpace("(" + b.List(names) + ") " + l.Override), strings.Join(exprs, ", ")
}

func (b Builder) assignments(l Load) []assignment {
	return b.markUnavailable(l, b.plainAssignments(l))
}

func (b Builder) plainAssignments(l Load) []assignment {
	all := make([]assignment, len(l.Rows.Columns))
	for c, column := range l.Rows.Columns {
		value := fmt.Sprintf("s.c%d", c)
		all[c] = assignment{column.Name, value, value}
		if l.masked(c) {
			all[c].stored = fmt.Sprintf("CASE WHEN s.m%d = %d THEN %s ELSE t.%s END", c, maskGiven, value, b.Quote(column.Name))
		}
	}
	return all
}

// markUnavailable makes UnavailableColumn, if the table has one, list the
// Unchanged values that end as NULL.
func (b Builder) markUnavailable(l Load, all []assignment) []assignment {
	name := b.Identifier(sinks.UnavailableColumn)
	columns := l.unchangedColumns()
	inTable := slices.ContainsFunc(l.Rows.Table.Columns, func(c sinks.Column) bool { return b.SameName(c.Name, name) })
	if len(columns) == 0 || !inTable {
		return all
	}
	at := slices.IndexFunc(all, func(a assignment) bool { return b.SameName(a.column, name) })
	if at < 0 {
		at = len(all)
		all = append(all, assignment{name, "''", "t." + b.Quote(name)})
	}
	all[at].fresh = b.extendList(l, all[at].fresh, columns, false)
	all[at].stored = b.extendList(l, all[at].stored, columns, true)
	return all
}

// extendList adds to a list of names each unavailable column that is not in it yet.
func (b Builder) extendList(l Load, list string, columns []int, matched bool) string {
	list = "COALESCE(" + list + ", '')"
	padded := "(',' || " + list + " || ',')"
	for _, c := range columns {
		name := l.Rows.Columns[c].Name
		missing := fmt.Sprintf("s.m%d = %d", c, maskUnchanged)
		if matched {
			missing += " AND t." + b.Quote(name) + " IS NULL"
		}
		list += fmt.Sprintf(" || CASE WHEN %s AND REPLACE(%s, %s, '') = %[2]s THEN %[4]s ELSE '' END",
			missing, padded, b.Text(","+name+","), b.Text(","+name))
	}
	return "NULLIF(LTRIM(" + list + ", ','), '')"
}
