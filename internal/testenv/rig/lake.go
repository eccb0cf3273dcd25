package rig

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/clients"
	"github.com/driftgate/driftgate/internal/config"
	"github.com/driftgate/driftgate/internal/testenv/stack"
	"github.com/driftgate/driftgate/sinks"
)

func (r *Rig) icebergSink() string {
	if r.Lake == nil {
		return "{type: iceberg, path: lake}"
	}
	properties, err := json.Marshal(r.Lake.Properties())
	require.NoError(r.T, err)
	return fmt.Sprintf("{type: iceberg, catalog: %q, warehouse: %q, format_version: 3, properties: %s}", r.Lake.URL(), stack.Warehouse, properties)
}

// Catalog tells another engine where the Iceberg tables are.
func (r *Rig) Catalog() map[string]string {
	if r.Lake == nil {
		return stack.EmbeddedCatalog(filepath.Join(r.Dir, "lake"))
	}
	return r.Lake.Catalog()
}

var tableInQuery = regexp.MustCompile(`(?:FROM|JOIN) +(\w+|"[^"]+")\.([\w$]+|"[^"]+")`)

// queryLake runs SQL in DuckDB, on copies of its tables as PyIceberg and Iceberg's Java library both read them.
func (r *Rig) queryLake(sql string) sinks.Result {
	r.T.Helper()
	if strings.Contains(sql, "information_schema") || strings.Contains(sql, "_dg_meta") {
		r.T.Skip("the test reads tables that only an SQL warehouse has")
	}
	ctx := r.T.Context()
	c, err := config.Load(r.ConfigPath())
	require.NoError(r.T, err)
	pipeline := c.Pipelines[0]
	pipeline.Sink = config.Sink{Type: string(DuckDB), Path: filepath.Join(r.T.TempDir(), "copy.duckdb")}
	copied, err := clients.OpenSink(ctx, c, &pipeline, clients.Own)
	require.NoError(r.T, err)
	defer copied.Close()
	claimed, err := copied.Claim(ctx, sinks.TableID{Pipeline: Pipeline, Table: "copies"}, 0)
	require.NoError(r.T, err)
	seen := map[sinks.Name]bool{}
	for _, match := range tableInQuery.FindAllStringSubmatch(sql, -1) {
		if name := (sinks.Name{Schema: strings.Trim(match[1], `"`), Table: strings.Trim(match[2], `"`)}); !seen[name] {
			seen[name] = true
			r.copyTable(copied, claimed, name)
		}
	}
	result, err := copied.(sinks.Querier).Query(ctx, sql, false)
	require.NoError(r.T, err)
	return *result
}

func (r *Rig) copyTable(to sinks.Sink, claimed sinks.Checkpoint, name sinks.Name) {
	ctx := r.T.Context()
	columns, values := stack.ReadByBoth(r.T, r.Catalog(), name)
	require.NoError(r.T, to.Alter(ctx, claimed, []sinks.Step{{Kind: sinks.CreateTable, Table: name, Columns: columns}}))
	table, err := to.Describe(ctx, name)
	require.NoError(r.T, err)
	tx, err := to.Begin(ctx, claimed.Lease)
	require.NoError(r.T, err)
	defer tx.Rollback()
	require.NoError(r.T, tx.Write(ctx, &sinks.Rows{Table: table, Columns: table.Columns, Ops: slices.Repeat([]sinks.Op{sinks.Append}, len(values)/len(columns)), Values: values}))
	_, err = tx.Commit(ctx, nil)
	require.NoError(r.T, err)
}
