//go:build cgo

package duckdb_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/duckdb"
)

var (
	long  = schemas.Type{Kind: schemas.Int, Size: 64}
	extra = sinks.Column{Name: "extra", Type: id.Type}
	fresh = sinks.Name{Schema: "shop", Table: "fresh"}

	widen  = sinks.Step{Kind: sinks.RetypeColumn, Table: items, Column: sinks.Column{Name: "n", Type: long}, From: id.Type}
	rename = sinks.Step{Kind: sinks.RenameColumn, Table: items, Column: sinks.Column{Name: "n"}, NewName: "new n"}
	add    = sinks.Step{Kind: sinks.AddColumn, Table: items, Column: extra}
	fill   = sinks.Step{Kind: sinks.FillColumn, Table: items, Column: extra, Value: "5"}
	update = sinks.Step{Kind: sinks.UpdateRows, Table: items, Set: []sinks.Assignment{{Column: extra, From: "id"}}}
	swap   = []sinks.Step{
		{Kind: sinks.RenameTable, Table: items, NewName: "_dg_old_items_1"},
		{Kind: sinks.RenameTable, Table: fresh, NewName: "items"},
	}

	addSource  = sinks.Step{Kind: sinks.AddColumn, Table: items, Column: sinks.Column{Name: sinks.SourceColumn, Type: schemas.Type{Kind: schemas.Text}}}
	removeNone = sinks.Step{Kind: sinks.RemoveRows, Table: items, Rows: sinks.Selection{Source: "other"}}
)

// afterACrash opens a copy of a file that is open, so that its log is replayed.
func afterACrash(t *testing.T, path string) *duckdb.Sink {
	copied := filepath.Join(t.TempDir(), "copy")
	require.NoError(t, os.CopyFS(copied, os.DirFS(filepath.Dir(path))))
	return open(t, filepath.Join(copied, filepath.Base(path)))
}

func TestIndexesAndCommentsOutliveDDLAndACrash(t *testing.T) {
	for name, c := range map[string]struct {
		steps           []sinks.Step
		column, indexes string
	}{
		"widen":         {[]sinks.Step{widen}, "n", "by_n|mine;by_name|"},
		"rename":        {[]sinks.Step{rename}, `"new n"`, "by_n|mine;by_name|"},
		"fill first":    {[]sinks.Step{add, fill, widen}, "n", "by_n|mine;by_name|"},
		"fill last":     {[]sinks.Step{widen, add, fill}, "n", "by_n|mine;by_name|"},
		"update first":  {[]sinks.Step{add, update, widen}, "n", "by_n|mine;by_name|"},
		"update last":   {[]sinks.Step{widen, add, update}, "n", "by_n|mine;by_name|"},
		"remove first":  {[]sinks.Step{addSource, removeNone, widen}, "n", "by_n|mine;by_name|"},
		"drop a column": {[]sinks.Step{{Kind: sinks.DropColumn, Table: items, Column: sinks.Column{Name: "name"}}}, "n", "by_n|mine"},
		"swap":          {swap, "n", "by_n|mine"},
	} {
		// The larger table is written past the log, in whole row groups.
		for _, rows := range []string{"10", "130000"} {
			t.Run(name+" "+rows, func(t *testing.T) {
				path := filepath.Join(t.TempDir(), "w.duckdb")
				sink := open(t, path)
				query(t, sink, true, "CREATE SCHEMA shop", "CREATE TABLE shop.items (id int NOT NULL, name text DEFAULT 'a', n int)",
					"INSERT INTO shop.items SELECT i, 'a', i FROM range("+rows+") r(i)", "CREATE TABLE shop.fresh AS SELECT id, n FROM shop.items",
					"CREATE UNIQUE INDEX by_n ON shop.items (n)", "CREATE INDEX by_name ON shop.items (lower(name))", "COMMENT ON INDEX shop.by_n IS 'mine'",
					"COMMENT ON TABLE shop.items IS 'it''s'", "COMMENT ON COLUMN shop.items.n IS 'count'", "COMMENT ON COLUMN shop.items.name IS 'label'", "CHECKPOINT")
				require.NoError(t, sink.Alter(t.Context(), claim(t, sink), c.steps))
				query(t, sink, true, "DELETE FROM shop.items WHERE id = 2")

				for _, sink := range []*duckdb.Sink{afterACrash(t, path), sink} {
					require.Equal(t, c.indexes, query(t, sink, true, "SELECT index_name, comment FROM duckdb_indexes() WHERE table_name = 'items' ORDER BY 1"))
					require.Equal(t, "it's;count", query(t, sink, true, "SELECT comment FROM duckdb_tables() WHERE table_name = 'items'",
						"SELECT comment FROM duckdb_columns() WHERE table_name = 'items' AND comment = 'count'"))
					require.Equal(t, "1;"+rows, query(t, sink, true, "SELECT id FROM shop.items WHERE "+c.column+" IN (1, 2)", "SELECT count(*) + 1 FROM shop.items"))
					query(t, sink, true, "DELETE FROM shop.items WHERE id = 1", "DROP TABLE IF EXISTS shop._dg_old_items_1", "CHECKPOINT")
				}
			})
		}
	}
}

func TestUniqueIndexThatTheNewCopyBreaksBlocksTheSwap(t *testing.T) {
	sink := open(t, filepath.Join(t.TempDir(), "w.duckdb"))
	query(t, sink, true, "CREATE SCHEMA shop", "CREATE TABLE shop.items (name text)", "CREATE UNIQUE INDEX by_name ON shop.items (name)",
		"CREATE TABLE shop.fresh AS SELECT 'secret' AS name FROM range(2)")
	var blocked *sinks.BlockedError
	require.ErrorAs(t, sink.Alter(t.Context(), claim(t, sink), swap), &blocked)
	require.Contains(t, blocked.Reason, "by_name")
	require.NotContains(t, blocked.Reason, "secret")
	require.Equal(t, "items", query(t, sink, true, "SELECT table_name FROM duckdb_indexes()"))
}

func TestViewsOutliveRenames(t *testing.T) {
	path := filepath.Join(t.TempDir(), "w.duckdb")
	sink := open(t, path)
	query(t, sink, true, "CREATE SCHEMA shop", "CREATE TABLE shop.items AS SELECT 1 AS id, 7 AS n", "CREATE TABLE shop.gone (id int)",
		"CREATE VIEW shop.everything AS FROM items", "CREATE VIEW on_top (m) AS SELECT n FROM shop.everything",
		`CREATE VIEW shop."a AS b" AS SELECT 'é shop.items' AS s, items.n + other.n AS sum FROM shop.items JOIN shop.items other USING (id)`,
		"CREATE VIEW ids AS SELECT id FROM shop.items",
		"CREATE VIEW broken AS SELECT n FROM shop.items, shop.gone", "DROP TABLE shop.gone",
		"COMMENT ON VIEW shop.everything IS 'all'", "COMMENT ON COLUMN shop.everything.n IS 'count'")
	again := sinks.Step{Kind: sinks.RenameColumn, Table: items, Column: sinks.Column{Name: rename.NewName}, NewName: "last"}
	for _, step := range []sinks.Step{rename, again} {
		require.NoError(t, sink.Alter(t.Context(), claim(t, sink), []sinks.Step{step}))
		for _, sink := range []*duckdb.Sink{afterACrash(t, path), sink} {
			require.Equal(t, "7;é shop.items|14", query(t, sink, true, "SELECT m FROM on_top", `FROM shop."a AS b"`))
			require.Equal(t, "all;count", query(t, sink, true, "SELECT comment FROM duckdb_views() WHERE view_name = 'everything'",
				"SELECT comment FROM duckdb_columns() WHERE table_name = 'everything' AND column_name = 'n'"))
		}
	}
	drop := sinks.Step{Kind: sinks.DropColumn, Table: items, Column: sinks.Column{Name: again.NewName}}
	require.NoError(t, sink.Alter(t.Context(), claim(t, sink), []sinks.Step{drop}))
	require.Equal(t, "1", query(t, sink, true, "FROM ids"))
}
