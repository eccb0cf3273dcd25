package staged

import (
	"fmt"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/sqlgen"
)

var (
	textType = schemas.Type{Kind: schemas.Text}
	longType = schemas.Type{Kind: schemas.Int, Size: 64}
)

// generator writes SQL, and is the sinks.Dialect.
type generator struct {
	sqlgen.Builder
	dialect   converter
	transient bool
}

func newGenerator(d Dialect, o Options) generator {
	return generator{sqlgen.Builder{Dialect: converter{d}, Books: o.BookkeepingSchema}, converter{d}, o.Transient}
}

// converter completes a Dialect as a sqlgen.Dialect.
type converter struct{ Dialect }

func (c converter) Schema(name string) string { return c.Quote(name) }

// Convert casts between kindred types. All others go through text.
func (c converter) Convert(expr string, from, to schemas.Type, toName string) string {
	if to.Kind == schemas.Decimal { // an adopted column may have a precision, which BigQuery refuses in a cast
		toName = c.TypeName(c.Store(to))
	}
	among := func(kinds ...schemas.Kind) bool {
		return slices.Contains(kinds, from.Kind) && slices.Contains(kinds, to.Kind)
	}
	switch numbers := []schemas.Kind{schemas.Int, schemas.Float, schemas.Decimal}; {
	case among(numbers...), among(schemas.Date, schemas.Timestamp, schemas.TimestampTZ):
		return sqlgen.Cast(expr, toName)
	case among(append(numbers, schemas.Bool)...):
		return sqlgen.Cast(sqlgen.Cast(expr, c.TypeName(longType)), toName)
	}
	return c.Parse(c.asText(expr, from), sinks.Column{Type: to, Native: toName})
}

// asText spells a value as schemas.Format does, so that retyped rows equal later ones.
func (c converter) asText(expr string, from schemas.Type) string {
	switch text := c.Format(expr, from); from.Kind {
	case schemas.Time, schemas.Timestamp:
		return sqlgen.TrimZeros(text)
	case schemas.TimestampTZ:
		return "(" + sqlgen.TrimZeros(text) + " || 'Z')"
	default:
		return text
	}
}

func (g generator) asText(expr string, from schemas.Type) string { return g.dialect.asText(expr, from) }

// Check implements sinks.Dialect.
func (g generator) Check(c sinks.Column) func(schemas.Value) error { return g.dialect.Check(c) }

// Statements implements sinks.Dialect.
func (g generator) Statements(steps []sinks.Step) []string {
	var expanded []sinks.Step
	for _, s := range steps {
		if s.Kind == sinks.RetypeColumn {
			expanded = append(expanded, g.retypeSteps(s, g.Store(s.From), "column")...)
		} else if s.Kind != sinks.SetKey && (s.Kind != sinks.UpdateRows || len(s.Set) > 0) {
			expanded = append(expanded, s)
		}
	}
	var all []string
	for _, a := range join(expanded) {
		sql, err := g.statement(a)
		if err != nil {
			sql = "-- " + strings.Join(strings.Fields(err.Error()), " ")
		}
		all = append(all, sql)
	}
	return all
}

// retypeSteps alters in place, or else adds, copies and swaps. Only a column with
// a name of its own is ever dropped, so a frozen owner's late statement cannot destroy values.
func (g generator) retypeSteps(s sinks.Step, from schemas.Type, unique string) []sinks.Step {
	to := g.Store(s.Column.Type)
	if from == to {
		return nil
	}
	if to.Holds(from) && g.dialect.Widens(from, to) {
		return []sinks.Step{s}
	}
	fresh, old := sinks.Column{Name: g.Identifier("_dg_new_" + unique), Type: to}, sinks.Column{Name: g.Identifier("_dg_was_" + unique)}
	return []sinks.Step{
		{Kind: sinks.AddColumn, Table: s.Table, Column: fresh},
		{Kind: copyColumn, Table: s.Table, Column: fresh, Source: s.Column.Name, From: from},
		{Kind: sinks.RenameColumn, Table: s.Table, Column: s.Column, NewName: old.Name},
		{Kind: sinks.RenameColumn, Table: s.Table, Column: fresh, NewName: s.Column.Name},
		{Kind: sinks.DropColumn, Table: s.Table, Column: old},
	}
}

// join gathers adds, fills and drops into few statements: BigQuery rations changes
// to a table, and each fill rewrites it.
func join(steps []sinks.Step) []action {
	var actions []action
	for _, s := range steps {
		at := len(actions) - 1
		for s.Kind == sinks.AddColumn && at >= 0 && actions[at][0].Kind == sinks.FillColumn {
			at-- // a column can as well be added before others are filled
		}
		if at >= 0 && actions[at].admits(s) {
			actions[at] = append(actions[at], s)
		} else {
			actions = append(actions, action{s})
		}
	}
	return actions
}

func (a action) admits(s sinks.Step) bool {
	return slices.Contains([]sinks.StepKind{sinks.AddColumn, sinks.FillColumn, sinks.DropColumn}, s.Kind) &&
		a[0].Kind == s.Kind && a[0].Table == s.Table && a[0].Source == s.Source &&
		!slices.ContainsFunc(a, func(other sinks.Step) bool { return other.Column.Name == s.Column.Name })
}

// statement returns an action's SQL. A clusterBy has none.
func (g generator) statement(a action) (string, error) {
	s, items := a[0], make([]string, len(a))
	for i := range a {
		items[i] = g.Quote(a[i].Column.Name)
	}
	switch s.Kind {
	case clusterBy:
		return "", nil
	case sinks.CreateTable:
		sql := g.CreateTable(s.Table, s.Columns, nil)
		if g.transient {
			sql = strings.Replace(sql, "TABLE", "TRANSIENT TABLE", 1)
		}
		if columns := g.clustering(s.Columns, s.Key); len(columns) > 0 {
			sql += " CLUSTER BY " + g.List(columns)
		}
		return sql, nil
	case sinks.AddColumn:
		for i := range a {
			items[i] += " " + g.Native(a[i].Column.Type)
		}
		return g.AlterTable(s) + g.dialect.Actions("ADD COLUMN", items), nil
	case sinks.DropColumn:
		return g.AlterTable(s) + g.dialect.Actions("DROP COLUMN", items), nil
	case sinks.RenameTable:
		return g.AlterTable(s) + "RENAME TO " + g.dialect.RenameTarget(sinks.Name{Schema: s.Table.Schema, Table: s.NewName}), nil
	case sinks.RetypeColumn:
		return g.AlterColumn(s) + "SET DATA TYPE " + g.Native(s.Column.Type), nil
	case sinks.UpdateRows, sinks.RemoveRows:
		return g.rowStatement(s)
	case copyColumn:
		value := g.Convert(g.Quote(s.Source), s.From, s.Column.Type, g.Native(s.Column.Type))
		return fmt.Sprintf("UPDATE %s SET %s = %s WHERE TRUE", g.aliased(s.Table), items[0], value), nil
	case sinks.FillColumn:
		for i := range a {
			value, err := g.fillValue(a[i])
			if err != nil {
				return "", err
			}
			items[i] += " = " + value
		}
		return fmt.Sprintf("UPDATE %s SET %s WHERE %s", g.aliased(s.Table), strings.Join(items, ", "), g.FilledRows(s)), nil
	}
	return g.Plain(s)
}

func (g generator) fillValue(s sinks.Step) (string, error) {
	column := g.column(s.Column.Name, s.Column.Type)
	v, err := sqlgen.FillValue(s, column.Type, g)
	return g.dialect.Parse(g.Text(schemas.Format(column.Type, v)), column), err
}

// aliased keeps a table's name from hiding a column of the same name.
func (g generator) aliased(name sinks.Name) string { return g.Table(name) + " AS _dg_row" }

// column returns what Describe reports of a column created for t.
func (g generator) column(name string, t schemas.Type) sinks.Column {
	return sinks.Column{Name: name, Type: g.Store(t), Native: g.Native(t)}
}

func (g generator) index(columns []sinks.Column, name string) int {
	return slices.IndexFunc(columns, func(c sinks.Column) bool { return g.SameName(c.Name, name) })
}

func (g generator) clustering(columns []sinks.Column, key []string) []string {
	dialect, ok := g.dialect.Dialect.(ClusteringDialect)
	if !ok {
		return nil
	}
	var stored []sinks.Column
	for _, name := range key {
		if at := g.index(columns, name); at >= 0 {
			stored = append(stored, g.column(columns[at].Name, columns[at].Type))
		}
	}
	return dialect.ClusterBy(stored)
}
