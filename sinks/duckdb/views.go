//go:build cgo

package duckdb

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	driver "github.com/duckdb/duckdb-go/v2"

	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/sqlgen"
)

// A view in DuckDB is text, whose names are looked up at each read. So it follows
// a new copy or a wider type by itself, and only a column's new name breaks it.

// referencesSQL finds where query $1, of a view in schema $2, names table $4 of schema $3. The last place comes first.
const referencesSQL = `SELECT CAST(value->>'query_location' AS BIGINT) AS place, value->>'alias'
	FROM json_tree(json_serialize_sql(CAST($1 AS VARCHAR)))
	WHERE type = 'OBJECT' AND (value->>'type') = 'BASE_TABLE' AND lower(value->>'table_name') = lower($4)
		AND lower(coalesce(nullif(value->>'schema_name', ''), $2)) = lower($3)
	ORDER BY place DESC`

// unnamedColumns matches the ways in which a query uses columns that it does not name.
var unnamedColumns = regexp.MustCompile(`\*|COLUMNS\(|NATURAL`)

type view struct {
	name sinks.Name
	// columns is the list of names in brackets, if it has one.
	columns string
	query   string
}

func (c *session) views(ctx context.Context) ([]view, error) {
	rows, err := c.selectSQL(ctx, "SELECT schema_name, view_name, sql FROM duckdb_views() WHERE database_name = $1 AND NOT internal", catalog)
	views := make([]view, len(rows))
	for i, row := range rows {
		head, query := cutUnquoted(row[2], " AS ")
		views[i] = view{name: sinks.Name{Schema: row[0], Table: row[1]}, query: query}
		if _, columns := cutUnquoted(head, "("); columns != "" {
			views[i].columns = " (" + columns
		}
	}
	return views, err
}

// requireUnread blocks the drop of a table or a column that a view names. DuckDB itself would let the view break.
func (c *session) requireUnread(ctx context.Context, step sinks.Step) error {
	views, err := c.views(ctx)
	for _, v := range views {
		if !mentions(v.query, cmp.Or(step.Column.Name, step.Table.Table)) {
			continue
		}
		references, err := c.selectSQL(ctx, referencesSQL, v.query, v.name.Schema, step.Table.Schema, step.Table.Table)
		if err != nil {
			return err
		} else if len(references) > 0 {
			return sqlgen.CannotFollow(sqlgen.Refused(step, "a view reads it", false), "view "+v.name.String())
		}
	}
	return err
}

// keepOldName has the views of a table go on seeing a column, which a step has renamed, under its old name.
func (c *session) keepOldName(ctx context.Context, step sinks.Step) error {
	views, err := c.views(ctx)
	if err != nil {
		return err
	}
	// Any view counts, since one may get the column from another's SELECT *.
	if !slices.ContainsFunc(views, func(v view) bool { return mentions(v.query, step.Column.Name) }) {
		return nil
	}
	for _, v := range views {
		if !mentions(v.query, step.Column.Name) && !unnamedColumns.MatchString(v.query) {
			continue // Rewritten, it would come to depend on the column.
		}
		query, err := c.withOldName(ctx, v, step)
		if err == nil && query != v.query {
			err = c.replaceView(ctx, v, query)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// withOldName returns a view's query with a subquery, which undoes the rename, in place of the table.
func (c *session) withOldName(ctx context.Context, v view, step sinks.Step) (string, error) {
	references, err := c.selectSQL(ctx, referencesSQL, v.query, v.name.Schema, step.Table.Schema, step.Table.Table)
	if err != nil {
		return "", err
	}
	query := v.query
	for _, reference := range references {
		start, err := strconv.Atoi(reference[0])
		if err != nil || start > len(query) {
			return "", fmt.Errorf("cannot tell where view %s names the table", v.name)
		}
		subquery := fmt.Sprintf("(SELECT * RENAME (%s AS %s) FROM %s.%s)",
			build.Quote(step.NewName), build.Quote(step.Column.Name), build.Quote(step.Table.Schema), build.Quote(step.Table.Table))
		if alias := reference[1]; alias == "" {
			subquery += " AS " + build.Quote(step.Table.Table)
		}
		end := start + len(qualifiedName.FindString(query[start:]))
		query = query[:start] + subquery + query[end:]
	}
	if query == v.query {
		return query, nil
	}
	// A subquery has no schema, so public.people.city becomes people.city.
	word := func(name string) string {
		return `(?:\b` + regexp.QuoteMeta(name) + `|` + regexp.QuoteMeta(build.Quote(name)) + `)\.`
	}
	return regexp.MustCompile(`(?i)('[^']*')|`+word(step.Table.Schema)+`(`+word(step.Table.Table)+`)`).ReplaceAllString(query, "$1$2"), nil
}

// replaceView leaves a view alone if it does not bind, as one that was broken before does not.
func (c *session) replaceView(ctx context.Context, v view, query string) error {
	comments, err := c.comments(ctx, v.name)
	if err != nil {
		return err
	}
	err = c.run(ctx, "CREATE OR REPLACE VIEW "+build.Table(v.name)+v.columns+" AS "+query)
	if hasType(err, driver.ErrorTypeBinder, driver.ErrorTypeCatalog) {
		return nil
	}
	if err != nil {
		return err
	}
	return c.restoreComments(ctx, v.name, comments)
}
