//go:build stack

package stacktest

import (
	"context"
	"database/sql"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/testenv/capture"
)

// database hides what differs between PostgreSQL's SQL and MySQL's.
type database struct {
	*sql.DB
	// rebind turns a statement whose parameters are $1, $2..., in that order, into the dialect's.
	rebind func(statement string) string
	quote  func(name string) string
	// asText wraps a quoted column so that it prints as PostgreSQL prints it.
	asText func(column, sqlType string) string
}

func open(t *testing.T, driver, dsn string) *sql.DB {
	db, err := sql.Open(driver, dsn)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	return db
}

func openPostgres(t *testing.T, dsn string) database {
	return database{
		// No statement is cached, because the tables change under it.
		DB:     open(t, "pgx", dsn+"&default_query_exec_mode=exec"),
		rebind: func(statement string) string { return statement },
		quote:  func(name string) string { return pgx.Identifier{name}.Sanitize() },
		asText: func(column, _ string) string { return column + "::text" },
	}
}

var parameter = regexp.MustCompile(`\$\d+`)

func openMySQL(t *testing.T, dsn string) database {
	return database{
		DB:     open(t, "mysql", dsn+"?interpolateParams=true"),
		rebind: func(statement string) string { return parameter.ReplaceAllString(statement, "?") },
		quote:  func(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" },
		asText: func(column, sqlType string) string {
			if sqlType == "datetime" {
				return "TRIM(TRAILING '.' FROM TRIM(TRAILING '0' FROM DATE_FORMAT(" + column + ", '%Y-%m-%d %H:%i:%s.%f')))"
			}
			return "CAST(" + column + " AS CHAR)"
		},
	}
}

// run sends a script one statement at a time, as psql does.
func (db database) run(t *testing.T, script string) {
	t.Helper()
	for statement := range strings.SplitSeq(script, ";\n") {
		if strings.TrimSpace(statement) != "" {
			_, err := db.ExecContext(t.Context(), statement)
			require.NoError(t, err, statement)
		}
	}
}

// read returns the table schema.name, without driftgate's own columns.
func (db database) read(ctx context.Context, name string) (capture.Table, error) {
	table := capture.Table{Name: name}
	schema, bare, _ := strings.Cut(name, ".")
	columns, err := db.rows(ctx, `SELECT column_name, data_type FROM information_schema.columns
		WHERE table_schema = $1 AND table_name = $2 AND left(column_name, 4) <> '_dg_' ORDER BY ordinal_position`, schema, bare)
	if err != nil {
		return table, err
	}
	var selected []string
	for _, column := range columns {
		table.Columns = append(table.Columns, capture.Column{Name: *column[0], Type: *column[1]})
		selected = append(selected, db.asText(db.quote(*column[0]), *column[1]))
	}
	table.Rows, err = db.rows(ctx, fmt.Sprintf("SELECT %s FROM %s.%s", strings.Join(selected, ", "), db.quote(schema), db.quote(bare)))
	return table, err
}

func (db database) rows(ctx context.Context, query string, args ...any) ([][]*string, error) {
	rows, err := db.QueryContext(ctx, db.rebind(query), args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	var all [][]*string
	for rows.Next() {
		row, targets := make([]*string, len(columns)), make([]any, len(columns))
		for i := range row {
			targets[i] = &row[i]
		}
		if err := rows.Scan(targets...); err != nil {
			return nil, err
		}
		all = append(all, row)
	}
	return all, rows.Err()
}
