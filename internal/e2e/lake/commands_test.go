//go:build stack

package lake

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/status"
	"github.com/driftgate/driftgate/internal/testenv/rig"
	"github.com/driftgate/driftgate/internal/testenv/stack"
	"github.com/driftgate/driftgate/processor/control"
)

func testCommands(t *testing.T, s *site) {
	s.configure("write_mode: soft_delete")
	table := rig.Table("codes", rig.Column("code", debeziumsim.Int32))
	before := s.Writer(table)
	stdout, _ := s.Command(0, "doctor")
	assert.Contains(t, stdout, "the store is checked once a table exists")
	s.Send(0, before.Insert(row{1, 7}), before.Insert(row{2, 8}))
	s.Flows()
	after := s.Writer(table.Retype("code", debeziumsim.Text))
	stdout, _ = s.Command(3, "check")
	assert.Contains(t, stdout, "code")

	s.Send(0, append(after.Delete(2), after.Insert(row{3, "x"}))...)
	s.Stops(control.ReasonSchemaDrift)
	s.Resume("--retype=code")
	s.Flows()
	const query = "SELECT id, code, _dg_deleted FROM public.codes ORDER BY id"
	want := []string{"1|7|false", "2|8|true", "3|x|false"}
	assert.Equal(t, want, s.Select(query))
	s.rebuild("public.codes")
	assert.Equal(t, want, s.Select(query))
	stdout, _ = s.Command(0, "table", "prune", rig.Pipeline, "--yes")
	assert.Contains(t, stdout, "_dg_old_")
	assert.Equal(t, want, s.Select(query))

	_, stderr := s.Command(2, "query", rig.Pipeline, query)
	assert.Contains(t, stderr, "Spark, Trino, DuckDB or PyIceberg")
	s.Command(0, "doctor")
	s.Stop()
	s.edit(stack.StorePassword, "a-wrong-secret")
	stdout, stderr = s.Command(1, "doctor")
	assert.Contains(t, stdout, "check that the store is up")
	assert.NotContains(t, stdout+stderr+s.Log(), "a-wrong-secret")
}

// testImportedTable adopts one with types that the sink would not choose, and a file with no field ids.
func testImportedTable(t *testing.T, s *site) {
	s.Lake = nil
	s.Configure()
	catalog := s.Catalog()
	catalog["warehouse"] = filepath.Join(s.Dir, "lake")
	require.NoError(t, os.Mkdir(catalog["warehouse"], 0o700))
	stack.PyIceberg(t).Ask(t, stack.Request{Action: "import", Catalog: catalog, Namespace: "public", Table: "imported", Value: filepath.Join(s.Dir, "rows.parquet")})

	const tag = "f47ac10b-58cc-4372-a567-0e02b2c3d479"
	w := s.Writer(rig.Table("imported", rig.Column("tag", debeziumsim.UUID)))
	s.Send(0, w.Insert(row{2, tag}), w.Update(row{1, tag}))
	s.Flows()
	assert.Equal(t, []string{"id|tag|opens|memo", "1|" + tag + "|00:00:00|kept", "2|" + tag + "|NULL|NULL"}, s.Rows("public.imported"))
	assert.Equal(t, []string{"UUID"}, s.Select("SELECT DISTINCT typeof(tag) FROM public.imported"))
}

func testRefusedTable(t *testing.T, s *site) {
	w := s.Writer(rig.Table("parted"))
	s.Send(0, w.Insert(row{1}))
	s.Flows()
	s.java("partition", "parted", "id")
	s.Send(0, w.Insert(row{2}))
	const refusal = "public.parted, since it is partitioned by id_bucket_4"
	s.awaitOutage(refusal)
	stdout, _ := s.Command(1, "doctor")
	assert.Contains(t, stdout, refusal)

	s.rebuild("public.parted")
	assert.Equal(t, []string{"id", "1", "2"}, s.Rows("public.parted"))
}

// testRolledBack sends nothing after the rollback, so only a look can find it.
func testRolledBack(t *testing.T, s *site) {
	w := s.Writer(rig.Table("undone"))
	for id := range 2 {
		s.Send(0, w.Insert(row{id}))
		s.Flows()
	}
	s.java("roll back", "undone", "")
	s.awaitOutage("public.undone lacks driftgate's last commit")
	for range 20 {
		assert.Equal(t, status.Retrying, s.Status().Status, "a fresh claim mends nothing")
	}
	s.rebuild("public.undone")
	assert.Equal(t, []string{"id", "0", "1"}, s.Rows("public.undone"))
	s.Green()
}

func testDroppedDestination(t *testing.T, s *site) {
	w := s.Writer(rig.Table("dropped"))
	for id := range 2 {
		s.Send(0, w.Insert(row{id}))
		s.Flows()
	}
	s.java("drop", "dropped", "")
	s.Send(0, w.Insert(row{2}))
	s.Stops(control.ReasonStateLost)
	s.rebuild("public.dropped")
	assert.Equal(t, []string{"id", "0", "1", "2"}, s.Rows("public.dropped"))
}
