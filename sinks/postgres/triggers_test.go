package postgres_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/testenv/pgtest"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/postgres"
)

const createItems = "CREATE TABLE items (id int PRIMARY KEY, name text)"

// trigger returns the statements that run a body before each of some events on a table.
func trigger(events, table, body string) []string {
	return []string{
		"CREATE FUNCTION meddle() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN " + body + "; RETURN COALESCE(NEW, OLD); END $$",
		"CREATE TRIGGER meddler BEFORE " + events + " ON " + table + " FOR EACH ROW EXECUTE FUNCTION meddle()",
	}
}

func truncate(t *testing.T, sink *postgres.Sink, truncation sinks.Truncation) error {
	tx, err := sink.Begin(t.Context(), claim(t, sink).Lease)
	require.NoError(t, err)
	defer tx.Rollback()
	if err := tx.Truncate(t.Context(), truncation); err != nil {
		return err
	}
	_, err = tx.Commit(t.Context(), nil)
	return err
}

// deleteAndUpsert writes both in one batch.
func deleteAndUpsert(t *testing.T, sink *postgres.Sink, deleted, upserted int64) error {
	table, err := sink.Describe(t.Context(), items)
	require.NoError(t, err)
	name := schemas.BytesValue([]byte("a"))
	tx, err := sink.Begin(t.Context(), claim(t, sink).Lease)
	require.NoError(t, err)
	defer tx.Rollback()
	return tx.Write(t.Context(), &sinks.Rows{
		Table: table, Columns: table.Columns, Keys: 1,
		Ops:    []sinks.Op{sinks.Delete, sinks.Upsert},
		Values: []schemas.Value{schemas.IntValue(deleted), name, schemas.IntValue(upserted), name},
	})
}

func requireSkipped(t *testing.T, err error, cause string) {
	t.Helper()
	var refused *sinks.DataError
	require.ErrorAs(t, err, &refused)
	require.Contains(t, refused.Reason, cause)
}

func TestSkippedRowsAreRefused(t *testing.T) {
	const skipEven = "IF COALESCE(NEW.id, OLD.id) % 2 = 0 THEN RETURN NULL; END IF"
	for name, create := range map[string][]string{
		"items": {createItems},
		"part":  {createItems + " PARTITION BY RANGE (id)", "CREATE TABLE part PARTITION OF items DEFAULT"},
	} {
		t.Run(name, func(t *testing.T) {
			sink := open(t, pgtest.DSN(t))
			query(t, sink, create...)
			require.NoError(t, write(t, sink, sinks.Insert, "1000|a", "1001|a"))
			query(t, sink, trigger("INSERT OR UPDATE OR DELETE", name, skipEven)...)
			for _, op := range []sinks.Op{sinks.Insert, sinks.Upsert, sinks.Append} {
				requireSkipped(t, write(t, sink, op, numbered("a")...), "meddler")
				requireSkipped(t, write(t, sink, op, "1|a", "2|a"), "meddler")
			}
			requireSkipped(t, write(t, sink, sinks.Upsert, "1000|b", "1001|a"), "meddler")
			requireSkipped(t, write(t, sink, sinks.Delete, "1000|a"), "meddler")
			requireSkipped(t, deleteAndUpsert(t, sink, 1000, 1), "meddler")
			requireSkipped(t, truncate(t, sink, sinks.Truncation{Table: items}), "meddler")
			require.Equal(t, "1000|a;1001|a", query(t, sink, "SELECT * FROM items ORDER BY id"))
			require.NoError(t, write(t, sink, sinks.Delete, "2|a", "1001|a"))
		})
	}
}

func TestRowsThatARuleSkipsAreRefused(t *testing.T) {
	sink := open(t, pgtest.DSN(t))
	query(t, sink, createItems, "INSERT INTO items VALUES (1, 'a')",
		"CREATE RULE no_inserts AS ON INSERT TO items WHERE NEW.id = 2 DO INSTEAD NOTHING",
		"CREATE RULE no_deletes AS ON DELETE TO items DO INSTEAD NOTHING")
	requireSkipped(t, write(t, sink, sinks.Append, "2|a", "3|a"), "no_inserts")
	requireSkipped(t, write(t, sink, sinks.Delete, "1|a"), "no_deletes")
}

func TestRuleThatBarsAMergeIsNamed(t *testing.T) {
	sink := open(t, pgtest.DSN(t))
	query(t, sink, createItems, "CREATE RULE tell AS ON INSERT TO items DO ALSO NOTIFY items")
	require.ErrorContains(t, write(t, sink, sinks.Upsert, "1|a"), "drop the table's rules")
}

func TestHarmlessTriggersRaiseNoAlarm(t *testing.T) {
	edit := trigger("INSERT OR UPDATE", "items", "NEW.name = upper(NEW.name)")
	const suppress = "CREATE TRIGGER z BEFORE UPDATE ON items FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()"
	for name, setup := range map[string][]string{
		"edits":       append([]string{createItems}, edit...),
		"suppresses":  {createItems, suppress},
		"rounds":      {"CREATE TABLE items (id int PRIMARY KEY, name numeric(6,2))", suppress},
		"partitioned": {createItems + " PARTITION BY RANGE (id)", "CREATE TABLE part PARTITION OF items DEFAULT"},
		"routes to a child": append([]string{createItems, "CREATE TABLE child () INHERITS (items)"},
			trigger("INSERT", "items", "INSERT INTO child SELECT NEW.*; RETURN NULL")...),
	} {
		t.Run(name, func(t *testing.T) {
			sink := open(t, pgtest.DSN(t))
			query(t, sink, setup...)
			require.NoError(t, write(t, sink, sinks.Insert, numbered("1.5")...))
			require.NoError(t, write(t, sink, sinks.Upsert, "1|1.5", "2|2.5", "300|1.5"))
			require.NoError(t, write(t, sink, sinks.Delete, "3|0", "999|0"))
			require.NoError(t, write(t, sink, sinks.Append, "301|0"))
			require.Equal(t, "201", query(t, sink, "SELECT count(*) FROM items"))
			require.NoError(t, truncate(t, sink, sinks.Truncation{Table: items}))
			require.NoError(t, write(t, sink, sinks.Append, numbered("1.5")...))
		})
	}
}

func TestEditedRowsMayComeAgain(t *testing.T) {
	sink := open(t, pgtest.DSN(t))
	query(t, sink, "CREATE TABLE items (id int PRIMARY KEY, name text, _dg_position bytea)",
		"CREATE TRIGGER z BEFORE UPDATE ON items FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()")
	query(t, sink, trigger("INSERT OR UPDATE", "items", "NEW.name = upper(NEW.name)")...)
	require.NoError(t, write(t, sink, sinks.Upsert, `1|a|\x01`))
	require.NoError(t, write(t, sink, sinks.Upsert, `1|a|\x01`, `2|b|\x02`))
}

func TestBrokenTriggerIsNoStalePicture(t *testing.T) {
	for body, message := range map[string]string{
		"PERFORM NEW.gone":                                `has no field "gone"`,
		"INSERT INTO audit VALUES (NEW.name)":             `relation "audit" does not exist`,
		"EXECUTE format('TABLE %I', NEW.name)":            "does not exist",
		"RAISE 'bad %', NEW.name USING ERRCODE = '42703'": "42703",
		"PERFORM nextval('seq_' || NEW.name)":             "does not exist",
		"PERFORM to_tsvector(NEW.name::regconfig, 'a')":   "text search configuration",
		"PERFORM to_tsquery(NEW.name || ' a')":            "syntax error in tsquery",
		"ASSERT false, NEW.name":                          "P0004",
	} {
		sink := open(t, pgtest.DSN(t))
		query(t, sink, createItems)
		query(t, sink, trigger("INSERT", "items", body)...)
		for _, rows := range [][]string{{"1|secret"}, numbered("secret")} {
			err := write(t, sink, sinks.Insert, rows...)
			require.NotErrorIs(t, err, sinks.ErrStale, body)
			require.ErrorContains(t, err, message)
			require.ErrorContains(t, err, "meddle()")
			require.NotContains(t, err.Error(), "secret")
		}
	}
}

func TestTruncateTellsABrokenTriggerFromAMissingColumn(t *testing.T) {
	sink := open(t, pgtest.DSN(t))
	query(t, sink, createItems, "INSERT INTO items VALUES (1, 'a')")
	require.ErrorIs(t, truncate(t, sink, sinks.Truncation{Table: items, Soft: true}), sinks.ErrStale)
	query(t, sink, trigger("DELETE", "items", "PERFORM OLD.gone")...)
	require.ErrorContains(t, truncate(t, sink, sinks.Truncation{Table: items}), `has no field "gone"`)
}
