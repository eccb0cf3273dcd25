package postgres_test

import (
	"context"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/testenv/pgtest"
	"github.com/driftgate/driftgate/sinks"
)

func TestFailureOfAContinuedWriteIsNeverLost(t *testing.T) {
	sink := open(t, pgtest.DSN(t))
	query(t, sink, createItems, "CREATE UNIQUE INDEX ON items (name) WHERE id < 0", "INSERT INTO items VALUES (-1, 'taken')")
	for name, next := range map[string]func() *sinks.Rows{
		"a merge": func() *sinks.Rows { return batchOf(t, sink, sinks.Upsert, "1|a") },
		"a copy":  func() *sinks.Rows { return batchOf(t, sink, sinks.Insert, numbered("a")...) },
		"no rows": func() *sinks.Rows { return batchOf(t, sink, sinks.Upsert) },
	} {
		err := writeAll(t, sink, batchOf(t, sink, sinks.Upsert, "-2|taken"), next())
		require.ErrorAs(t, err, new(*sinks.DataError), "before %s", name)
		require.Equal(t, "1", query(t, sink, "SELECT count(*) FROM items"), "before %s", name)
	}
	require.NoError(t, writeAll(t, sink, batchOf(t, sink, sinks.Upsert, "-2|free"), batchOf(t, sink, sinks.Insert, numbered("a")...),
		batchOf(t, sink, sinks.Upsert, "-1|b"), batchOf(t, sink, sinks.Delete, "1|a")))
	require.Equal(t, "a 199, b 1, free 1", query(t, sink,
		"SELECT string_agg(name || ' ' || n, ', ' ORDER BY name) FROM (SELECT name, count(*) AS n FROM items GROUP BY name) AS counts"))
}

func TestWriteUnderWayEndsWithItsTransaction(t *testing.T) {
	dsn := pgtest.DSN(t)
	sink := open(t, dsn+"&pool_max_conns=1")
	query(t, sink, createItems, "INSERT INTO items VALUES (1, 'a')")
	other, err := pgx.Connect(t.Context(), dsn)
	require.NoError(t, err)
	defer other.Close(t.Context())
	for name, end := range map[string]func(sinks.Tx, *sinks.Rows){
		"a rollback": func(tx sinks.Tx, _ *sinks.Rows) {
			_, err := other.Exec(t.Context(), "COMMIT")
			require.NoError(t, err)
			tx.Rollback()
		},
		"the end of a context": func(tx sinks.Tx, next *sinks.Rows) {
			ended, cancel := context.WithCancel(t.Context())
			cancel()
			require.ErrorIs(t, tx.Write(ended, next), context.Canceled)
			_, err := other.Exec(t.Context(), "COMMIT")
			require.NoError(t, err)
		},
	} {
		first, next := batchOf(t, sink, sinks.Upsert, "1|b"), batchOf(t, sink, sinks.Upsert, "2|b")
		tx, err := sink.Begin(t.Context(), claim(t, sink).Lease)
		require.NoError(t, err)
		_, err = other.Exec(t.Context(), "BEGIN; SELECT FROM items FOR UPDATE")
		require.NoError(t, err)
		first.Continued = true
		require.NoError(t, tx.Write(t.Context(), first), "it does not wait for the row's lock")
		end(tx, next)
		require.Equal(t, "a", query(t, sink, "SELECT string_agg(name, '') FROM items"), "after %s", name)
	}
}
