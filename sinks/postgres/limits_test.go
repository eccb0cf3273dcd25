package postgres_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/testenv/pgtest"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

const impatient = "&statement_timeout=1000"

func TestStatementTimeoutIsTooSlow(t *testing.T) {
	sink := open(t, pgtest.DSN(t)+impatient)
	query(t, sink, createItems)
	query(t, sink, trigger("INSERT", "items", "PERFORM pg_sleep(60)")...)
	for _, rows := range [][]string{{"1|a"}, numbered("a")} {
		err := write(t, sink, sinks.Insert, rows...)
		require.ErrorIs(t, err, sinks.ErrTooSlow)
		require.ErrorContains(t, err, "statement timeout")
	}
}

func TestCancelledWriteIsNotTooSlow(t *testing.T) {
	sink := open(t, pgtest.DSN(t))
	query(t, sink, createItems)
	query(t, sink, trigger("INSERT", "items", "PERFORM pg_cancel_backend(pg_backend_pid()), pg_sleep(60)")...)
	err := write(t, sink, sinks.Insert, "1|a")
	require.ErrorContains(t, err, "57014")
	require.NotErrorIs(t, err, sinks.ErrTooSlow)

	tx, err := sink.Begin(t.Context(), claim(t, sink).Lease)
	require.NoError(t, err)
	defer tx.Rollback()
	ended, cancel := context.WithDeadline(t.Context(), time.Now())
	defer cancel()
	err = tx.Truncate(ended, sinks.Truncation{Table: items})
	require.Error(t, err)
	require.NotErrorIs(t, err, sinks.ErrTooSlow)
}

func TestWaitForALockIsNotTooSlow(t *testing.T) {
	dsn := pgtest.DSN(t)
	sink := open(t, dsn+impatient)
	query(t, sink, createItems, "INSERT INTO items VALUES (1, 'a')")
	other, err := pgx.Connect(t.Context(), dsn)
	require.NoError(t, err)
	defer other.Close(t.Context())
	_, err = other.Exec(t.Context(), "BEGIN; SELECT FROM items FOR UPDATE")
	require.NoError(t, err)

	err = write(t, sink, sinks.Upsert, "1|b")
	require.ErrorContains(t, err, "is locked")
	require.NotErrorIs(t, err, sinks.ErrTooSlow)
}

func TestWorkThatCannotShrinkGetsItsTime(t *testing.T) {
	dsn := pgtest.DSN(t)
	query(t, open(t, dsn), "CREATE TABLE items (id int PRIMARY KEY, n int)", "INSERT INTO items VALUES (1, 1)",
		"ALTER TABLE items ADD CHECK (n > 0 AND pg_sleep(1.2) IS NOT NULL) NOT VALID",
		"ALTER TABLE items VALIDATE CONSTRAINT items_n_check")
	sink := open(t, dsn+impatient)
	require.NoError(t, sink.Alter(t.Context(), claim(t, sink), []sinks.Step{{
		Kind: sinks.RetypeColumn, Table: items, From: schemas.Type{Kind: schemas.Int, Size: 32},
		Column: sinks.Column{Name: "n", Type: schemas.Type{Kind: schemas.Int, Size: 64}},
	}}))
	query(t, sink, trigger("DELETE", "items", "PERFORM pg_sleep(1.2)")...)
	require.NoError(t, truncate(t, sink, sinks.Truncation{Table: items}))
}

func TestReadOnlyConnectionsAreAllDropped(t *testing.T) {
	dsn := pgtest.DSN(t)
	admin, err := pgx.Connect(t.Context(), dsn)
	require.NoError(t, err)
	defer admin.Close(t.Context())
	lease := claim(t, open(t, dsn)).Lease
	alter := "ALTER DATABASE " + pgx.Identifier{admin.Config().Database}.Sanitize() + " SET default_transaction_read_only = "
	_, err = admin.Exec(t.Context(), alter+"on")
	require.NoError(t, err)
	sink := open(t, dsn)
	var pooled []sinks.Tx
	for range 4 {
		tx, err := sink.Begin(t.Context(), lease)
		require.NoError(t, err)
		pooled = append(pooled, tx)
	}
	for _, tx := range pooled[1:] {
		tx.Rollback()
	}
	_, err = admin.Exec(t.Context(), alter+"off")
	require.NoError(t, err)

	_, err = sink.Claim(t.Context(), itemsID, 0)
	require.ErrorContains(t, err, "read-only")
	pooled[0].Rollback()
	claim(t, sink)
}

func TestJSONTooDeepToParseIsRefused(t *testing.T) {
	sink := open(t, pgtest.DSN(t)+"&max_stack_depth=100")
	query(t, sink, "CREATE TABLE items (id int PRIMARY KEY, doc jsonb)")
	err := write(t, sink, sinks.Upsert, "1|"+strings.Repeat("[", 5000)+strings.Repeat("]", 5000))
	require.ErrorAs(t, err, new(*sinks.DataError))
}
