//go:build cgo

package duckdb_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/duckdb"
)

var (
	items   = sinks.Name{Schema: "shop", Table: "items"}
	itemsID = sinks.TableID{Pipeline: "p", Table: "items"}
	id      = sinks.Column{Name: "id", Type: schemas.Type{Kind: schemas.Int, Size: 32}}
)

// query returns the rows with | between cells and ; between rows.
func query(t *testing.T, sink *duckdb.Sink, write bool, statements ...string) string {
	t.Helper()
	var rows []string
	for _, sql := range statements {
		result, err := sink.Query(t.Context(), sql, write)
		require.NoError(t, err, sql)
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

func claim(t *testing.T, sink *duckdb.Sink) sinks.Checkpoint {
	claimed, err := sink.Claim(t.Context(), itemsID, 0)
	require.NoError(t, err)
	return claimed
}

// write upserts rows, whose cells are joined by |, to all columns of items. The first is the key.
func write(t *testing.T, sink *duckdb.Sink, rows ...string) error {
	table, err := sink.Describe(t.Context(), items)
	require.NoError(t, err)
	batch := &sinks.Rows{Table: table, Columns: table.Columns, Keys: 1, Ops: make([]sinks.Op, len(rows))}
	for _, row := range rows {
		for i, cell := range strings.Split(row, "|") {
			v, err := schemas.Parse(table.Columns[i].Type, cell)
			require.NoError(t, err)
			batch.Values = append(batch.Values, v)
		}
	}
	tx, err := sink.Begin(t.Context(), claim(t, sink).Lease)
	require.NoError(t, err)
	defer tx.Rollback()
	if err := tx.Write(t.Context(), batch); err != nil {
		return err
	}
	_, err = tx.Commit(t.Context(), []byte("{}"))
	return err
}

func createItems(t *testing.T, sink *duckdb.Sink) {
	require.NoError(t, sink.Alter(t.Context(), claim(t, sink), []sinks.Step{{Kind: sinks.CreateTable, Table: items, Columns: []sinks.Column{id}}}))
	require.NoError(t, write(t, sink, "1"))
}

// child runs the calling test again in another process, with the path in its environment.
func child(t *testing.T, path string) {
	command := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	command.Env = append(os.Environ(), childPath+"="+path)
	output, err := command.CombinedOutput()
	require.NoError(t, err, "%s", output)
}

const childPath = "DRIFTGATE_TEST_DUCKDB_CHILD"

func TestAnotherProcessIsLockedOut(t *testing.T) {
	if path := os.Getenv(childPath); path != "" {
		_, err := duckdb.Open(t.Context(), path)
		require.ErrorIs(t, err, duckdb.ErrLocked)
		return
	}
	path := newPath(t)
	sink := open(t, path)
	child(t, path)
	// Closing any descriptor of a file drops the process's lock on it.
	for _, from := range []string{"read_blob('" + path + "')", "'" + path + "'"} {
		_, err := sink.Query(t.Context(), "FROM "+from, false)
		require.Error(t, err)
	}
	child(t, path)
}

// TestRecovery leaves every kind of step in the write-ahead log of a process that never closes the file.
func TestRecovery(t *testing.T) {
	if path := os.Getenv(childPath); path != "" {
		sink, err := duckdb.Open(t.Context(), path)
		require.NoError(t, err)
		createItems(t, sink)
		at := sinks.Column{Name: "at", Type: schemas.Type{Kind: schemas.TimestampTZ, Scale: 6}}
		note, moved := sinks.Column{Name: "note", Type: schemas.Type{Kind: schemas.Text}}, sinks.Name{Schema: "shop", Table: "moved"}
		require.NoError(t, sink.Alter(t.Context(), claim(t, sink), []sinks.Step{
			{Kind: sinks.AddColumn, Table: items, Column: at},
			{Kind: sinks.FillColumn, Table: items, Column: at, Value: "2024-02-29T10:00:00Z"},
			{Kind: sinks.RetypeColumn, Table: items, Column: sinks.Column{Name: "at", Type: note.Type}, From: at.Type},
			{Kind: sinks.RenameColumn, Table: items, Column: at, NewName: "since"},
			{Kind: sinks.RenameTable, Table: items, NewName: moved.Table},
			{Kind: sinks.RenameTable, Table: moved, NewName: items.Table},
			{Kind: sinks.AddColumn, Table: items, Column: at},
			{Kind: sinks.DropColumn, Table: items, Column: at},
			{Kind: sinks.AddColumn, Table: items, Column: note},
			{Kind: sinks.FillColumn, Table: items, Column: note, Value: "old"},
		}))
		require.NoError(t, write(t, sink, "2|never|new"))
		return
	}
	path := newPath(t)
	child(t, path)
	require.FileExists(t, path+".wal")
	sink := open(t, path)
	require.Equal(t, "1|2024-02-29T10:00:00Z|old;2|never|new", query(t, sink, false, "FROM shop.items ORDER BY id"))
	require.Equal(t, "{}", string(claim(t, sink).Progress))
}

func TestSinksOfOneProcessShareAFile(t *testing.T) {
	path := newPath(t)
	first := open(t, path)
	second := open(t, filepath.Dir(path)+"/./"+filepath.Base(path))
	createItems(t, first)
	require.NoError(t, errors.Join(first.Close(), first.Close()))
	require.NoError(t, write(t, second, "2"))
	require.NoError(t, second.Close())
	require.Equal(t, "1;2", query(t, open(t, path), false, "FROM shop.items ORDER BY id"))
}

func TestFileNames(t *testing.T) {
	for _, name := range []string{"shop.duckdb", "_dg_meta.duckdb", "main.db", "it's a ?file#.duckdb"} {
		path := filepath.Join(t.TempDir(), name)
		sink := open(t, path)
		createItems(t, sink)
		require.Equal(t, "1", query(t, sink, false, "SELECT id FROM shop.items; -- comment"))
		require.FileExists(t, path)
	}
}

func TestOpenRefusesOtherFiles(t *testing.T) {
	for _, name := range []string{"notes.duckdb", "rows.csv"} {
		path := filepath.Join(t.TempDir(), name)
		require.NoError(t, os.WriteFile(path, []byte("a,b\n1,2\n"), 0o600))
		_, err := duckdb.Open(t.Context(), path)
		require.ErrorContains(t, err, name)
		require.NotErrorIs(t, err, duckdb.ErrLocked)
	}
}

func TestReadingChangesNothing(t *testing.T) {
	sink, folder := open(t, newPath(t)), t.TempDir()
	checkpoints, err := sink.Checkpoints(t.Context(), "p")
	require.NoError(t, err)
	require.Empty(t, checkpoints)
	require.Equal(t, "0", query(t, sink, false, "SELECT count(*) FROM duckdb_tables()"))

	createItems(t, sink)
	query(t, sink, true, "CREATE SEQUENCE counter")
	for _, sql := range []string{
		"COPY shop.items TO '@/out.csv'", "EXPLAIN ANALYZE COPY shop.items TO '@/out.csv'", "EXPORT DATABASE '@/dump'", "ATTACH '@/other.db'",
		"SET threads = 1", "CREATE TEMP TABLE x (i int)", "SELECT nextval('counter')", "FROM checkpoint()", "SELECT 1; SELECT 2",
		"SELECT (SELECT 1 FROM enable_logging(storage = 'file', storage_path = '@/log'))", "FROM query('FROM checkpoint()')",
	} {
		_, err := sink.Query(t.Context(), strings.ReplaceAll(sql, "@", folder), false)
		require.Error(t, err, sql)
	}
	left, err := os.ReadDir(folder)
	require.NoError(t, err)
	require.Empty(t, left)

	require.NotEmpty(t, query(t, sink, false, "DESCRIBE shop.items", "SHOW ALL TABLES", "SUMMARIZE shop.items", "EXPLAIN FROM shop.items", "FROM range(2)"))
	require.Equal(t, "false", query(t, sink, false, "SELECT current_setting('autoinstall_known_extensions')"))
	query(t, sink, true, "COPY shop.items TO '"+folder+"/out.csv'")
	require.FileExists(t, folder+"/out.csv")
}

func TestQueryLeavesNoTransactionOpen(t *testing.T) {
	sink := open(t, newPath(t))
	createItems(t, sink)
	query(t, sink, true, "BEGIN; DELETE FROM shop.items")
	require.NoError(t, write(t, sink, "2"))
	require.Equal(t, "1;2", query(t, sink, false, "FROM shop.items ORDER BY id"))
}

func TestAdoptedTypes(t *testing.T) {
	sink := open(t, newPath(t))
	query(t, sink, true, "CREATE SCHEMA Shop",
		"CREATE TABLE Shop.Items (ID UTINYINT PRIMARY KEY, mood ENUM('calm'), tags DECIMAL(4,1)[], seen TIMESTAMP_MS, flags BIT CHECK (flags <> '0'))")
	require.NoError(t, write(t, sink, "255|calm|[1.5]|infinity|01"))
	require.NoError(t, write(t, sink, "255|calm|[1.5, 2]|2024-02-29T10:00:00.125|10"))
	for _, row := range []string{"256|calm|[]|infinity|1", "1|secret|[]|infinity|1", "1|calm|[]|infinity|0"} {
		var refused *sinks.DataError
		require.ErrorAs(t, write(t, sink, row), &refused, row)
		require.NotContains(t, refused.Reason, "secret")
	}
	require.Equal(t, "255|calm|[1.5, 2.0]|2024-02-29 10:00:00.125|10", query(t, sink, false, "FROM shop.items"))

	var blocked *sinks.BlockedError
	require.ErrorAs(t, sink.Alter(t.Context(), claim(t, sink), []sinks.Step{{Kind: sinks.RetypeColumn, Table: items, Column: id}}), &blocked)
	require.False(t, blocked.Lossy)
}

func TestDestinationsIgnoreCase(t *testing.T) {
	sink := open(t, newPath(t))
	next := claim(t, sink)
	next.Destination = items
	require.NoError(t, sink.Alter(t.Context(), next, nil))
	next, err := sink.Claim(t.Context(), sinks.TableID{Pipeline: "other", Table: "items"}, 0)
	require.NoError(t, err)
	next.Destination = sinks.Name{Schema: "Shop", Table: "ITEMS"}
	require.ErrorAs(t, sink.Alter(t.Context(), next, nil), new(*sinks.BlockedError))
}

func TestProgressIsComparedWhateverItsCollation(t *testing.T) {
	sink := open(t, newPath(t))
	next := claim(t, sink)
	next.Progress = []byte(`{"orders":1}`)
	require.NoError(t, sink.Alter(t.Context(), next, nil))
	query(t, sink, true, "ALTER TABLE _dg_meta._dg_tables ALTER COLUMN progress TYPE VARCHAR COLLATE NOCASE")
	require.Equal(t, "1", query(t, sink, false, `SELECT count(*) FROM _dg_meta._dg_tables WHERE progress = '{"ORDERS":1}'`))

	require.ErrorIs(t, sink.AlterFrom(t.Context(), []byte(`{"ORDERS":1}`), next, nil), sinks.ErrFenced)
	require.NoError(t, sink.AlterFrom(t.Context(), next.Progress, next, nil))
}
