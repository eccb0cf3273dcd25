package postgres_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/testenv/pgtest"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/postgres"
)

var (
	integer = schemas.Type{Kind: schemas.Int, Size: 32}
	widen   = sinks.Step{Kind: sinks.RetypeColumn, Table: items, Column: sinks.Column{Name: "n", Type: schemas.Type{Kind: schemas.Int, Size: 64}}, From: integer}
	swap    = []sinks.Step{
		{Kind: sinks.RenameTable, Table: items, NewName: "_dg_old_items_1"},
		{Kind: sinks.RenameTable, Table: sinks.Name{Schema: "public", Table: "fresh"}, NewName: "items"},
	}
)

// builtOn returns a database with the table items, in which n is 1, after some statements.
func builtOn(t *testing.T, statements ...string) *postgres.Sink {
	sink := open(t, pgtest.DSN(t))
	query(t, sink, "CREATE TABLE items (id int PRIMARY KEY, n int, name text)", "INSERT INTO items VALUES (1, 1, 'a')")
	query(t, sink, statements...)
	return sink
}

func alter(t *testing.T, sink *postgres.Sink, steps ...sinks.Step) error {
	return sink.Alter(t.Context(), claim(t, sink), steps)
}

func requireBlocked(t *testing.T, err error, obstacle string) {
	t.Helper()
	var blocked *sinks.BlockedError
	require.ErrorAs(t, err, &blocked)
	require.Contains(t, blocked.Reason, obstacle)
	require.NotContains(t, blocked.Reason, "secret")
}

// pictureSQL shows all that people add to tables and views. Those of pg_monitor and pg_signal_backend stand for any roles.
const pictureSQL = `SELECT c.oid::regclass::text, relowner::regrole, ARRAY(SELECT unnest(coalesce(relacl, acldefault('r', relowner)))::text ORDER BY 1),
		CASE WHEN relkind = 'v' THEN reloptions END, relispopulated, relrowsecurity, relforcerowsecurity, obj_description(c.oid, 'pg_class'),
		ARRAY(SELECT (attname, attacl, col_description(c.oid, attnum), atthasdef) FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 ORDER BY attnum),
		ARRAY(SELECT (pg_get_indexdef(indexrelid), indimmediate, obj_description(indexrelid, 'pg_class'))::text FROM pg_index WHERE indrelid = c.oid AND NOT indisprimary ORDER BY 1),
		ARRAY(SELECT (polname, polroles, polcmd, pg_get_expr(polqual, c.oid)) FROM pg_policy WHERE polrelid = c.oid),
		ARRAY(SELECT tgname FROM pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal), ARRAY(SELECT rulename FROM pg_rewrite WHERE ev_class = c.oid ORDER BY 1)
	FROM pg_class c WHERE relkind IN ('r', 'v', 'm') AND relnamespace::regnamespace::text IN ('public', '"Odd one"') AND relname !~ '^(fresh|_dg_)' ORDER BY 1`

func TestAllThatWasAddedStays(t *testing.T) {
	for name, c := range map[string]struct {
		freshType string
		steps     []sinks.Step
		want      string
	}{
		"widen":              {"int", []sinks.Step{widen}, "1;1;2"},
		"widen, then rename": {"int", []sinks.Step{widen, renameN("n", "m"), renameN("m", "n")}, "1;1;2"},
		"swap":               {"int", swap, "2;2;4"},
		"swap and widen":     {"bigint", swap, "2;2;4"},
	} {
		t.Run(name, func(t *testing.T) {
			sink := builtOn(t, `CREATE SCHEMA "Odd one" AUTHORIZATION pg_monitor`,
				"GRANT SELECT ON items TO pg_monitor WITH GRANT OPTION", "GRANT UPDATE (name) ON items TO PUBLIC",
				"COMMENT ON TABLE items IS 'it''s'", `COMMENT ON COLUMN items.n IS 'a\b'`,
				"CREATE INDEX by_name ON items (lower(name)) WHERE id > 0", "COMMENT ON INDEX by_name IS 'mine'", "ALTER TABLE items ADD UNIQUE (n) DEFERRABLE",
				"ALTER TABLE items ENABLE ROW LEVEL SECURITY", "CREATE POLICY own ON items FOR SELECT TO pg_monitor USING (name <> 'hidden')",
				`CREATE VIEW "Odd one"."a""b" (key, count) WITH (security_barrier, check_option = local) AS SELECT id, n FROM items`,
				`ALTER VIEW "Odd one"."a""b" OWNER TO pg_monitor`, `ALTER VIEW "Odd one"."a""b" ALTER key SET DEFAULT 5`,
				`GRANT SELECT (key) ON "Odd one"."a""b" TO pg_signal_backend`, `COMMENT ON COLUMN "Odd one"."a""b".count IS 'c'`,
				`CREATE VIEW on_top AS SELECT count FROM "Odd one"."a""b"`, "COMMENT ON VIEW on_top IS 'top'", "GRANT SELECT ON on_top TO PUBLIC",
				"CREATE RULE keep AS ON DELETE TO on_top DO INSTEAD NOTHING",
				"CREATE FUNCTION pass() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END'",
				"CREATE TRIGGER passer INSTEAD OF INSERT ON on_top FOR EACH ROW EXECUTE FUNCTION pass()",
				"CREATE MATERIALIZED VIEW stored AS SELECT n + count AS sum FROM items, on_top", "CREATE UNIQUE INDEX ON stored (sum)",
				"CREATE MATERIALIZED VIEW unfilled AS SELECT n FROM items WITH NO DATA",
				"ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO pg_signal_backend",
				"CREATE TABLE fresh (id int PRIMARY KEY, n "+c.freshType+", name text)", "INSERT INTO fresh VALUES (1, 2, 'a'), (2, 3, 'hidden')")
			before := query(t, sink, pictureSQL)
			require.NoError(t, sink.CheckSteps(t.Context(), c.steps))
			require.NoError(t, alter(t, sink, c.steps...))
			require.Equal(t, before, query(t, sink, pictureSQL))
			require.Equal(t, c.want, query(t, sink, `SELECT count FROM "Odd one"."a""b"`, "TABLE on_top", "SELECT min(sum) FROM stored"))
			query(t, sink, "DROP TABLE IF EXISTS _dg_old_items_1") // which fails if a view reads it
		})
	}
}

func renameN(from, to string) sinks.Step {
	return sinks.Step{Kind: sinks.RenameColumn, Table: items, Column: sinks.Column{Name: from}, NewName: to}
}

func TestViewReadsWhatTookTheOldName(t *testing.T) {
	n := sinks.Column{Name: "n", Type: integer}
	for _, steps := range [][]sinks.Step{
		{renameN("n", "_dg_old_n_1"), {Kind: sinks.AddColumn, Table: items, Column: n}},
		{swap[0], {Kind: sinks.CreateTable, Table: items, Columns: []sinks.Column{n}}},
	} {
		sink := builtOn(t, "CREATE VIEW report AS SELECT count(n) FROM items", "CREATE INDEX ON items (name)", "GRANT SELECT (name) ON items TO PUBLIC")
		require.NoError(t, alter(t, sink, steps...))
		require.Equal(t, "0", query(t, sink, "TABLE report"))
	}
}

func TestWhatCannotFollowBlocksAndIsNamed(t *testing.T) {
	const fresh = "CREATE TABLE fresh AS SELECT 1 AS id, 'secret' AS name FROM generate_series(1, 2)"
	for obstacle, statement := range map[string]string{
		"view public.report":   "CREATE VIEW report AS SELECT n FROM items",
		"index public.by_name": "CREATE UNIQUE INDEX by_name ON items (name)",
		"index public.by_cast": "CREATE INDEX by_cast ON items ((nullif(name, 'a')::int))",
		"row security policy":  "CREATE POLICY own ON items USING (n > 0)",
	} {
		sink := builtOn(t, fresh, statement)
		before := query(t, sink, pictureSQL)
		requireBlocked(t, alter(t, sink, swap...), obstacle)
		require.Equal(t, before, query(t, sink, pictureSQL))
	}
}

func TestDropThatAViewBarsIsForeseen(t *testing.T) {
	sink := builtOn(t, "CREATE VIEW report AS SELECT n FROM items")
	drop := func(column string) sinks.Step {
		return sinks.Step{Kind: sinks.DropColumn, Table: items, Column: sinks.Column{Name: column}}
	}
	require.NoError(t, sink.CheckSteps(t.Context(), []sinks.Step{drop("name")}))
	requireBlocked(t, sink.CheckSteps(t.Context(), []sinks.Step{renameN("n", "m"), drop("m")}), "public.report")
}

func TestFunctionThatRefusesDDLQuotesNoValue(t *testing.T) {
	sink := builtOn(t, "UPDATE items SET name = 'secret'",
		"CREATE FUNCTION refuse(text) RETURNS bool LANGUAGE plpgsql AS $$ BEGIN RAISE 'bad %', $1; END $$",
		"CREATE MATERIALIZED VIEW stored AS SELECT refuse(name) FROM items WHERE n > 1", "UPDATE items SET n = 2")
	requireBlocked(t, alter(t, sink, widen), "refuse(text)")
}
