//go:build cgo

package duckdb

import (
	"context"
	"slices"

	"github.com/driftgate/driftgate/sinks"
)

// comment is one on a table, a view or a column.
type comment struct{ column, statement string }

// comments returns those of a table or a view, and of its columns.
func (c *session) comments(ctx context.Context, name sinks.Name) ([]comment, error) {
	rows, err := c.aboutTable(ctx, `SELECT kind, column_name, comment FROM (
		SELECT database_name, schema_name, table_name, 'COLUMN' AS kind, column_name, comment FROM duckdb_columns()
		UNION ALL SELECT database_name, schema_name, table_name, 'TABLE', '', comment FROM duckdb_tables()
		UNION ALL SELECT database_name, schema_name, view_name, 'VIEW', '', comment FROM duckdb_views())
		WHERE comment IS NOT NULL AND`+named, name)
	var comments []comment
	for _, row := range rows {
		object, column := row[0]+" "+build.Table(name), row[1]
		if column != "" {
			object += "." + build.Quote(column)
		}
		comments = append(comments, comment{column, "COMMENT ON " + object + " IS " + build.Text(row[2])})
	}
	return comments, err
}

// restoreComments leaves out those on columns that the table or view now lacks.
func (c *session) restoreComments(ctx context.Context, name sinks.Name, comments []comment) error {
	if len(comments) == 0 {
		return nil
	}
	l, err := c.layout(ctx, name)
	if l.table == nil || err != nil {
		return err
	}
	for _, comment := range comments {
		isItsColumn := func(column sinks.Column) bool { return build.SameName(column.Name, comment.column) }
		if comment.column != "" && !slices.ContainsFunc(l.table.Columns, isItsColumn) {
			continue
		}
		if err := c.run(ctx, comment.statement); err != nil {
			return err
		}
	}
	return nil
}
