package postgres_test

import (
	"crypto/rand"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/driftgate/driftgate/internal/testenv/pgtest"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/postgres"
)

var (
	items   = sinks.Name{Schema: "public", Table: "items"}
	itemsID = sinks.TableID{Pipeline: "p", Table: "items"}
	note    = sinks.Column{Name: "note", Type: schemas.Type{Kind: schemas.Text}}
)

// query returns the rows with | between cells and ; between rows.
func query(t *testing.T, sink *postgres.Sink, statements ...string) string {
	t.Helper()
	var rows []string
	for _, sql := range statements {
		result, err := sink.Query(t.Context(), sql, true)
		require.NoError(t, err)
		for _, row := range result.Rows {
			cells := make([]string, len(row))
			for i, cell := range row {
				if cell != nil {
					cells[i] = *cell
				}
			}
			rows = append(rows, strings.Join(cells, "|"))
		}
	}
	return strings.Join(rows, ";")
}

func claim(t *testing.T, sink *postgres.Sink) sinks.Checkpoint {
	claimed, err := sink.Claim(t.Context(), itemsID, 0)
	require.NoError(t, err)
	return claimed
}

// batchOf makes rows, whose cells are joined by |, for all columns of items. The first is the key.
func batchOf(t *testing.T, sink *postgres.Sink, op sinks.Op, rows ...string) *sinks.Rows {
	table, err := sink.Describe(t.Context(), items)
	require.NoError(t, err)
	batch := &sinks.Rows{Table: table, Columns: table.Columns, Keys: 1}
	for _, row := range rows {
		batch.Ops = append(batch.Ops, op)
		for i, cell := range strings.Split(row, "|") {
			v, err := schemas.Parse(table.Columns[i].Type, cell)
			require.NoError(t, err)
			batch.Values = append(batch.Values, v)
		}
	}
	return batch
}

func write(t *testing.T, sink *postgres.Sink, op sinks.Op, rows ...string) error {
	return writeAll(t, sink, batchOf(t, sink, op, rows...))
}

// writeAll commits batches as one transaction.
func writeAll(t *testing.T, sink *postgres.Sink, batches ...*sinks.Rows) error {
	tx, err := sink.Begin(t.Context(), claim(t, sink).Lease)
	require.NoError(t, err)
	defer tx.Rollback()
	for i, batch := range batches {
		batch.Continued = i < len(batches)-1
		if err := tx.Write(t.Context(), batch); err != nil {
			return err
		}
		clear(batch.Values) // They are the caller's again.
	}
	_, err = tx.Commit(t.Context(), nil)
	return err
}

// numbered makes enough rows for a COPY.
func numbered(rest string) []string {
	rows := make([]string, 200)
	for i := range rows {
		rows[i] = strconv.Itoa(1+i) + "|" + rest
	}
	return rows
}

func TestOpenKeepsThePasswordSecret(t *testing.T) {
	for _, dsn := range []string{"postgres://u:hunter2@127.0.0.1:port/db", "postgres://u:hunter2/x@127.0.0.1/db", "host=127.0.0.1 password='hunter2"} {
		_, err := postgres.Open(t.Context(), dsn)
		require.Error(t, err)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func TestOutage(t *testing.T) {
	server := pgtest.Private(t)
	address, err := url.Parse(server.DSN())
	require.NoError(t, err)
	address.User = url.UserPassword("postgres", "hunter2")
	server.Stop()
	sink := open(t, address.String())
	_, err = sink.Claim(t.Context(), itemsID, 0)
	require.Error(t, err)
	require.NotContains(t, err.Error(), "hunter2")

	require.NoError(t, server.Start())
	require.EqualValues(t, 1, claim(t, sink).Epoch)
}

func TestReadingCreatesNothing(t *testing.T) {
	sink := open(t, pgtest.DSN(t))
	checkpoints, err := sink.Checkpoints(t.Context(), "p")
	require.NoError(t, err)
	require.Empty(t, checkpoints)
	notes, err := sink.Notes(t.Context(), itemsID)
	require.NoError(t, err)
	require.Empty(t, notes)
	require.Empty(t, query(t, sink, "SELECT 1 FROM pg_namespace WHERE nspname = '_dg_meta'"))
}

func TestConcurrentFirstStarts(t *testing.T) {
	dsn := pgtest.DSN(t)
	var members errgroup.Group
	epochs := make([]int64, 8)
	for i := range epochs {
		sink := open(t, dsn)
		members.Go(func() error {
			claimed, err := sink.Claim(t.Context(), itemsID, 0)
			epochs[i] = claimed.Epoch
			return err
		})
	}
	require.NoError(t, members.Wait())
	require.ElementsMatch(t, []int64{1, 2, 3, 4, 5, 6, 7, 8}, epochs)
}

func TestAdoptedTypes(t *testing.T) {
	sink := open(t, pgtest.DSN(t))
	query(t, sink, "CREATE TYPE mood AS ENUM ('calm')", "CREATE DOMAIN price AS numeric(6,2) CHECK (VALUE > 0)", "CREATE DOMAIN fee AS price",
		`CREATE TABLE items (code char(4) PRIMARY KEY, mood mood, tags varchar(3)[], fee fee, flags bit(2),
			serial int GENERATED ALWAYS AS IDENTITY, twice numeric GENERATED ALWAYS AS (fee * 2) STORED, span interval year)`)
	table, err := sink.Describe(t.Context(), items)
	require.NoError(t, err)
	var types []string
	for _, c := range table.Columns {
		types = append(types, c.Type.String())
	}
	require.Equal(t, []string{"varchar(4)", "other", "varchar(3)[]", "decimal(6,2)", "bits(2)", "int", "decimal", "other"}, types)

	require.NoError(t, write(t, sink, sinks.Insert, numbered(`calm|["a","b"]|1.50|01|7|0|1 year`)...))
	require.NoError(t, write(t, sink, sinks.Upsert, "1|calm|[]|2.00|10|8|0|2 years"))
	require.Equal(t, "1   |calm|{}|2.00|10|7|4.00|2 years;2   |calm|{a,b}|1.50|01|7|3.00|1 year",
		query(t, sink, "SELECT * FROM items WHERE code IN ('1', '2') ORDER BY code"))

	require.Error(t, sink.Dialect().Check(table.Columns[2])(schemas.BytesValue([]byte(`["too long"]`))))
	for _, row := range []string{"1|secret|[]|2|10|8|0|P1Y", "1|calm|[]|-2|10|8|0|P1Y", "1|calm|[]|2|1|8|0|P1Y"} {
		var refused *sinks.DataError
		require.ErrorAs(t, write(t, sink, sinks.Upsert, row), &refused, row)
		require.NotContains(t, refused.Reason, "secret")
	}
}

func TestRefusedValues(t *testing.T) {
	sink := open(t, pgtest.DSN(t))
	query(t, sink, "CREATE DOMAIN short AS varchar(9) CHECK (VALUE <> 'secret')",
		"CREATE TABLE items (id text PRIMARY KEY, label short, once int UNIQUE DEFERRABLE INITIALLY DEFERRED)")
	var huge strings.Builder
	for range 400 {
		huge.WriteString(rand.Text())
	}
	for column, rows := range map[string][][]string{
		"label": {numbered("secret|1")},
		"":      {{huge.String() + "|a|1"}, {"a|a|1", "b|b|1"}},
	} {
		for _, batch := range rows {
			var refused *sinks.DataError
			require.ErrorAs(t, write(t, sink, sinks.Insert, batch...), &refused)
			require.Equal(t, column, refused.Column)
			require.NotContains(t, refused.Reason, "secret")
		}
	}
	require.Equal(t, "0", query(t, sink, "SELECT count(*) FROM items"))
}

func TestNeedsKey(t *testing.T) {
	sink := open(t, pgtest.DSN(t))
	query(t, sink, "CREATE TABLE items (a int, b int, c int, d int, e text)", "CREATE UNIQUE INDEX ON items (a, b) INCLUDE (c)",
		"CREATE UNIQUE INDEX ON items (c) WHERE c > 0", "CREATE INDEX ON items (d)", "CREATE UNIQUE INDEX ON items (d, lower(e))")
	table, err := sink.Describe(t.Context(), items)
	require.NoError(t, err)
	assert.False(t, table.NeedsKey([]string{"b", "a"}))
	for _, key := range [][]string{{"a"}, {"a", "b", "c"}, {"c"}, {"d"}, {"d", "e"}} {
		assert.True(t, table.NeedsKey(key), key)
	}
}

func TestLockedTableIsAnOutage(t *testing.T) {
	dsn := pgtest.DSN(t)
	sink := open(t, dsn)
	query(t, sink, "CREATE TABLE items (id int)")
	reader, err := pgx.Connect(t.Context(), dsn)
	require.NoError(t, err)
	defer reader.Close(t.Context())
	_, err = reader.Exec(t.Context(), "BEGIN; SELECT FROM items")
	require.NoError(t, err)

	claimed, steps := claim(t, sink), []sinks.Step{{Kind: sinks.AddColumn, Table: items, Column: note}}
	err = sink.Alter(t.Context(), claimed, steps)
	require.ErrorContains(t, err, "public.items is locked")
	require.NotErrorAs(t, err, new(*sinks.BlockedError))
	_, err = reader.Exec(t.Context(), "COMMIT")
	require.NoError(t, err)
	require.NoError(t, sink.Alter(t.Context(), claimed, steps))
}

// TestLeastGrants follows the manual.
func TestLeastGrants(t *testing.T) {
	address, err := url.Parse(pgtest.DSN(t))
	require.NoError(t, err)
	role := "r" + strings.ToLower(rand.Text())
	query(t, open(t, address.String()), "CREATE ROLE "+role+" LOGIN", "CREATE SCHEMA _dg_meta AUTHORIZATION "+role,
		"GRANT USAGE, CREATE ON SCHEMA public TO "+role,
		"CREATE TABLE items (id int PRIMARY KEY, name text)", "GRANT SELECT, INSERT, UPDATE, DELETE ON items TO "+role,
		"ALTER TABLE items ENABLE ROW LEVEL SECURITY", "CREATE POLICY everything ON items USING (true)")
	address.User = url.User(role)
	sink := open(t, address.String())
	require.NoError(t, write(t, sink, sinks.Insert, numbered("a")...))
	require.NoError(t, sink.Alter(t.Context(), claim(t, sink), []sinks.Step{
		{Kind: sinks.CreateTable, Table: sinks.Name{Schema: "public", Table: "own"}, Columns: []sinks.Column{note}},
	}))

	var blocked *sinks.BlockedError
	require.ErrorAs(t, sink.Alter(t.Context(), claim(t, sink), []sinks.Step{{Kind: sinks.AddColumn, Table: items, Column: note}}), &blocked)
	require.Contains(t, blocked.Reason, "must be owner of table items")
}

func TestFillTouchesNoRow(t *testing.T) {
	sink := open(t, pgtest.DSN(t))
	query(t, sink, "CREATE TABLE items AS SELECT 1 AS id")
	const place = "SELECT pg_relation_filenode('items'), ctid, xmin FROM items"
	before := query(t, sink, place)
	steps := []sinks.Step{{Kind: sinks.AddColumn, Table: items, Column: note}, {Kind: sinks.FillColumn, Table: items, Column: note, Value: "x"}}
	require.NoError(t, sink.Alter(t.Context(), claim(t, sink), steps))
	require.Equal(t, before, query(t, sink, place))
	require.Equal(t, []string{
		`ALTER TABLE "public"."items" ADD COLUMN "note" text DEFAULT 'x'`,
		`ALTER TABLE "public"."items" ALTER COLUMN "note" DROP DEFAULT`,
	}, sink.Dialect().Statements(steps))
}

func TestRetypeGoesByTheStoredType(t *testing.T) {
	sink := open(t, pgtest.DSN(t))
	query(t, sink, "CREATE TABLE items AS SELECT 1.25 AS n")
	var blocked *sinks.BlockedError
	require.ErrorAs(t, sink.Alter(t.Context(), claim(t, sink), []sinks.Step{{
		Kind: sinks.RetypeColumn, Table: items, From: schemas.Type{Kind: schemas.Int, Size: 32},
		Column: sinks.Column{Name: "n", Type: schemas.Type{Kind: schemas.Int, Size: 64}},
	}}), &blocked)
	require.True(t, blocked.Lossy, blocked.Reason)
}

// TestWritesSeek counts the table's scans from a trigger, within the writing transaction.
func TestWritesSeek(t *testing.T) {
	sink := open(t, pgtest.DSN(t))
	query(t, sink, "CREATE TABLE items (id char(5) PRIMARY KEY, name text)", "CREATE TABLE scans (n bigint)",
		"INSERT INTO items SELECT n FROM generate_series(1, 300) n", "ANALYZE items",
		`CREATE FUNCTION count_scans() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			INSERT INTO scans SELECT pg_stat_get_xact_numscans('items'::regclass); RETURN NULL; END $$`,
		"CREATE TRIGGER counter AFTER UPDATE OR DELETE ON items EXECUTE FUNCTION count_scans()")
	require.NoError(t, write(t, sink, sinks.Upsert, numbered("a")...))
	require.NoError(t, write(t, sink, sinks.Delete, numbered("a")...))
	require.Equal(t, "0;0", query(t, sink, "SELECT n FROM scans"))
}

func TestCheckAgreesWithTheServer(t *testing.T) {
	sink := open(t, pgtest.DSN(t))
	check := sink.Dialect().Check(sinks.Column{Type: schemas.Type{Kind: schemas.JSON}})
	for _, doc := range []string{
		`"\u0000"`, `"\\u0000"`, `"\\\u0000"`, `{"\u0000":1}`, `"\ud83d\ude00"`, `"\ud83d"`, `"\ude00"`, `"\ud83dx"`, `["\"", 1e999999]`, `"1e999999"`,
		"1e131071", "1e131072", "-12.5E+131070", "0.01e131073", "0.01e131074", "1e-16383", "1e-16384", "1.0e-16383", "0e999999", "1e99999999999", "[true,false]",
	} {
		_, err := sink.Query(t.Context(), fmt.Sprintf("SELECT '%s'::jsonb IS NULL", doc), false)
		assert.Equal(t, err == nil, check(schemas.BytesValue([]byte(doc))) == nil, "%s: the server says %v", doc, err)
	}
}

func TestProgressIsComparedWhateverItsCollation(t *testing.T) {
	sink := open(t, pgtest.DSN(t))
	next := claim(t, sink)
	next.Progress = []byte(`{"orders":1}`)
	require.NoError(t, sink.Alter(t.Context(), next, nil))
	query(t, sink,
		"CREATE COLLATION any_case (provider = icu, locale = 'und-u-ks-level2', deterministic = false)",
		"DROP VIEW _dg_meta.freshness",
		"ALTER TABLE _dg_meta._dg_tables ALTER COLUMN progress TYPE text COLLATE any_case")
	require.Equal(t, "1", query(t, sink, `SELECT count(*) FROM _dg_meta._dg_tables WHERE progress = '{"ORDERS":1}'`))

	require.ErrorIs(t, sink.AlterFrom(t.Context(), []byte(`{"ORDERS":1}`), next, nil), sinks.ErrFenced)
	require.NoError(t, sink.AlterFrom(t.Context(), next.Progress, next, nil))
}

func TestKeyThatIgnoresCaseOrBlanksIsNotPaged(t *testing.T) {
	sink := open(t, pgtest.DSN(t))
	query(t, sink, "CREATE COLLATION blind (provider = icu, locale = 'und-u-ks-level2', deterministic = false)")
	for key, paged := range map[string]bool{"bigint": true, "text": true, "char(4)": false, "text COLLATE blind": false} {
		query(t, sink, "DROP TABLE IF EXISTS items", "CREATE TABLE items (id "+key+" PRIMARY KEY)")
		require.NoError(t, write(t, sink, sinks.Upsert, "1"))
		table, err := sink.Describe(t.Context(), items)
		require.NoError(t, err)
		require.Equal(t, paged, sink.Paged(table, table.Columns), key)
	}
}
