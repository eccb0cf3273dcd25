package mysql

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sources/database"
	"github.com/driftgate/driftgate/sources/internal/textrow"
)

// lookupKeys is as many as the optimizer takes for ranges of an index, within its default memory.
const lookupKeys = 500

// Read implements database.Database.
func (s *Source) Read(ctx context.Context, q database.Query, visit func([]schemas.Value) error) (err error) {
	parse := textrow.Parsing[sql.RawBytes](q.Columns, newParser, visit)
	take := func(_ []string, cells []sql.RawBytes) error { return parse(cells) }
	if q.Among == nil {
		var st statement
		query := st.page(q)
		err = s.stream(ctx, query, st.args, take)
	}
	for keys := range slices.Chunk(q.Among, lookupKeys) {
		if err == nil {
			var st statement
			query := st.lookUp(q, keys)
			err = s.stream(ctx, query, st.args, take)
		}
	}
	if hasNumber(err, tableDenied, columnDenied) {
		return fmt.Errorf("the source's account may not read %s; run there: %s", q.Table, s.grant(ctx, "SELECT ON "+nameOf(q.Table)))
	}
	return err
}

// statement gathers the arguments of one, in the order of its text.
type statement struct{ args []any }

func (s *statement) compare(c database.Column, operator string, v schemas.Value) string {
	arg, expr := argument(c, v)
	s.args = append(s.args, arg)
	return quote(c.Name) + " " + operator + " " + expr
}

// after spells a comparison of rows out, since MySQL finds no range of an index for one.
func (s *statement) after(columns []database.Column, key []schemas.Value) string {
	later := s.compare(columns[0], ">", key[0])
	if len(key) == 1 {
		return later
	}
	return "(" + later + " OR " + s.compare(columns[0], "=", key[0]) + " AND " + s.after(columns[1:], key[1:]) + ")"
}

func (s *statement) page(q database.Query) string {
	var conditions, order []string
	for _, c := range q.Columns[:q.Keys] {
		conditions = append(conditions, quote(c.Name)+" IS NOT NULL")
		order = append(order, quote(c.Name)+map[bool]string{true: " DESC"}[q.Descending])
	}
	if q.After != nil {
		conditions = append(conditions, s.after(q.Columns, q.After))
	}
	for i, bound := range []schemas.Value{q.From, q.To} {
		if bound.State() == schemas.Present {
			conditions = append(conditions, s.compare(q.Columns[0], []string{">=", "<"}[i], bound))
		}
	}
	s.args = append(s.args, q.Limit)
	return selectFrom(q) + " WHERE " + strings.Join(conditions, " AND ") + " ORDER BY " + strings.Join(order, ", ") + " LIMIT ?"
}

func (s *statement) lookUp(q database.Query, keys [][]schemas.Value) string {
	rows := make([]string, len(keys))
	for i, key := range keys {
		terms := make([]string, len(key))
		for at, v := range key {
			terms[at] = s.compare(q.Columns[at], "=", v)
		}
		rows[i] = strings.Join(terms, " AND ")
	}
	return selectFrom(q) + " WHERE " + strings.Join(rows, " OR ")
}

func selectFrom(q database.Query) string {
	selected := make([]string, len(q.Columns))
	for i, c := range q.Columns {
		selected[i] = quote(c.Name)
	}
	return "SELECT /*+ MAX_EXECUTION_TIME(30000) */ " + strings.Join(selected, ", ") + " FROM " + nameOf(q.Table)
}

func nameOf(t *database.Table) string { return quote(t.Schema) + "." + quote(t.Name) }
