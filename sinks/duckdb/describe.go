//go:build cgo

package duckdb

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	driver "github.com/duckdb/duckdb-go/v2"

	"github.com/driftgate/driftgate/sinks"
)

// Describe implements sinks.Sink.
func (s *Sink) Describe(ctx context.Context, name sinks.Name) (*sinks.Table, error) {
	c, err := s.file.session(ctx)
	if err != nil {
		return nil, err
	}
	defer c.release()
	return c.describe(ctx, name)
}

// named is the condition for the catalog's rows about the table that aboutTable names.
const named = ` database_name = $1 AND lower(schema_name) = lower($2) AND lower(table_name) = lower($3)`

func (c *session) aboutTable(ctx context.Context, sql string, name sinks.Name) ([][]string, error) {
	return c.selectSQL(ctx, sql, catalog, name.Schema, name.Table)
}

// layout is a table, and what a write must know of it besides.
type layout struct {
	// table is nil if there is none.
	table *sinks.Table
	// ruled is set if a column has a default or is in a key, as in no table that the sink makes.
	ruled bool
}

func (c *session) describe(ctx context.Context, name sinks.Name) (*sinks.Table, error) {
	// DESCRIBE would take a missing table such as public.csv for a file.
	found, err := c.aboutTable(ctx, "SELECT 1 FROM duckdb_tables() WHERE"+named, name)
	if err != nil || len(found) == 0 {
		return nil, err
	}
	l, err := c.layout(ctx, name)
	return l.table, err
}

func (c *session) layout(ctx context.Context, name sinks.Name) (layout, error) {
	rows, err := c.selectSQL(ctx, "DESCRIBE "+build.Table(name))
	if hasType(err, driver.ErrorTypeCatalog) {
		return layout{}, nil
	} else if err != nil {
		return layout{}, fmt.Errorf("describe %s: %w", name, err)
	}
	l, digest := layout{table: &sinks.Table{Name: name}}, sha256.New()
	for _, row := range rows {
		column, native, key, defaultValue := row[0], row[1], row[3], row[4]
		l.table.Columns = append(l.table.Columns, sinks.Column{Name: column, Type: typeOf(native), Native: native})
		l.ruled = l.ruled || key != "" || defaultValue != ""
		fmt.Fprintf(digest, "%q%q", column, native)
	}
	l.table.Version = hex.EncodeToString(digest.Sum(nil)[:16])
	return l, nil
}
