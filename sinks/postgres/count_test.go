package postgres_test

import (
	"crypto/rand"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/testenv/pgtest"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/postgres"
)

// expectRows commits a write of no rows, to a table that should have some.
func expectRows(t *testing.T, sink *postgres.Sink) error {
	table, err := sink.Describe(t.Context(), items)
	require.NoError(t, err)
	tx, err := sink.Begin(t.Context(), claim(t, sink).Lease)
	require.NoError(t, err)
	defer tx.Rollback()
	if err := tx.Write(t.Context(), &sinks.Rows{Table: table, Occupied: true}); err != nil {
		return err
	}
	_, err = tx.Commit(t.Context(), nil)
	return err
}

func TestMovedRowsAreStillThere(t *testing.T) {
	for _, create := range [][]string{
		{createItems},
		{createItems + " PARTITION BY RANGE (id)", "CREATE TABLE part PARTITION OF items DEFAULT"},
		{createItems, "CREATE TABLE child () INHERITS (items)"},
	} {
		sink := open(t, pgtest.DSN(t))
		query(t, sink, create...)
		for _, change := range []string{
			"INSERT INTO items SELECT generate_series(1, 2000)",
			"DELETE FROM items WHERE id < 2000",
			"VACUUM FULL items",
			"UPDATE items SET name = 'a'",
			"CLUSTER items USING items_pkey",
		} {
			query(t, sink, change)
			require.NoError(t, expectRows(t, sink), change)
		}
		query(t, sink, "DELETE FROM items")
		require.ErrorIs(t, expectRows(t, sink), sinks.ErrStale)
	}
}

func TestHiddenRowsAreStillThere(t *testing.T) {
	address, err := url.Parse(pgtest.DSN(t))
	require.NoError(t, err)
	role := "r" + strings.ToLower(rand.Text())
	query(t, open(t, address.String()), "CREATE ROLE "+role+" LOGIN", "CREATE SCHEMA _dg_meta AUTHORIZATION "+role,
		createItems, "INSERT INTO items VALUES (1)", "GRANT ALL ON items TO "+role, "ALTER TABLE items ENABLE ROW LEVEL SECURITY")
	address.User = url.User(role)
	sink := open(t, address.String())
	require.NoError(t, expectRows(t, sink))
	require.NoError(t, expectRows(t, sink))
	count, err := sink.CountRows(t.Context(), items, 1)
	require.NoError(t, err)
	require.EqualValues(t, 1, count)
}

// TestSearchForARowSkipsDeletedOnes counts the pages that the sink's one connection has read, from a trigger.
func TestSearchForARowSkipsDeletedOnes(t *testing.T) {
	sink := open(t, pgtest.DSN(t)+"&pool_max_conns=1")
	claim(t, sink)
	query(t, sink, createItems+" WITH (autovacuum_enabled = off)", "INSERT INTO items SELECT generate_series(1, 50000)",
		"ANALYZE items", "DELETE FROM items WHERE id < 49000")
	require.NoError(t, expectRows(t, sink))
	require.NoError(t, expectRows(t, sink))
	query(t, sink, "DELETE FROM items WHERE id < 49500", "CREATE TABLE pages (xid xid8, n bigint)")
	query(t, sink, trigger("UPDATE", "_dg_meta._dg_tables",
		"INSERT INTO pages SELECT pg_current_xact_id(), pg_stat_get_xact_blocks_fetched('items'::regclass)")...)
	require.NoError(t, expectRows(t, sink))
	pages, err := strconv.Atoi(query(t, sink, "SELECT max(n) - min(n) FROM pages GROUP BY xid ORDER BY xid DESC LIMIT 1"))
	require.NoError(t, err)
	require.Positive(t, pages)
	require.Less(t, pages, 10)
}
