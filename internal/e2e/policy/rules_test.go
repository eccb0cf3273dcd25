package policy

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/testenv/rig"
	"github.com/driftgate/driftgate/processor/control"
)

// dropCity gives a table row 1, drops its column city, updates row 1 and adds row 2.
func dropCity(r *rig.Rig, name string) {
	table := rig.Table(name, text("city"))
	before, after := r.Writer(table), r.Writer(table.Drop("city"))
	r.Send(0, before.Insert(row{1, "Lyon"}), after.Update(row{1}), after.Insert(row{2}))
}

func TestPrecedenceOfRulesModesAndGlobs(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		r.Configure(perTable, "schema_drift_mode: STRICT", "rules: {column_dropped: keep}", "exclude_tables: ['*._*_gho']", "tables:",
			"  'public.m*': {schema_drift_mode: merge}",
			"  'public.m_r*': {rules: {column_dropped: apply}}",
			"  public.m_r_exact: {rules: {column_dropped: pause}}")
		for _, name := range []string{"plain", "m", "m_r", "m_r_exact", "_plain_gho"} {
			dropCity(r, name)
		}
		stops := stopped(r)
		require.Len(t, stops, 1)
		assert.Equal(t, "tables.public.m_r_exact.rules.column_dropped: pause", stops["m_r_exact"].Changes[0].Rule)
		assert.Equal(t, "id|city 1|Lyon 2|NULL", rows(r, "plain"))
		assert.Equal(t, "id|city 1|NULL 2|NULL", rows(r, "m"))
		assert.Equal(t, "id 1 2", rows(r, "m_r"))
		assert.Empty(t, tablesLike(r, "%gho"))

		r.Configure("rules: {column_added: empty}")
		_, stderr := r.Command(2, "run", "--until-idle")
		assert.Contains(t, stderr, "driftgate.yaml:8")
	})
}

func TestRenamesAndSeveralChangesInOneSchema(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		r.Configure(perTable, "tables:", "  public.listed: {renames: {city: town, id: pk}, schema_drift_mode: strict}",
			"  public.rejected: {schema_drift_mode: merge}", "  public.failed: {rules: {column_added: fail, type_widened: reject}}")
		listed := rig.Table("listed", text("city"))
		r.Send(0, r.Writer(listed).Insert(row{1, "Lyon"}), r.Writer(listed.Rename("city", "town").Rename("id", "pk")).Insert(row{2, "Oslo"}))
		for _, name := range []string{"paused", "rejected", "failed"} {
			table := rig.Table(name, integer("n"), text("city"))
			changed := table.Retype("n", debeziumsim.Int64).Drop("city").Add(integer("age"))
			r.Send(0, r.Writer(table).Insert(row{1, 1, "Lyon"}), r.Writer(changed).Insert(row{2, 2, 40}))
		}
		stops := stopped(r)
		assert.Len(t, stops, 2)
		assert.EqualValues(t, "pause", stops["paused"].Action)
		assert.EqualValues(t, "fail", stops["failed"].Action)
		assert.Equal(t, "pk|town 1|Lyon 2|Oslo", rows(r, "listed"))
		for _, name := range []string{"paused", "rejected", "failed"} {
			assert.Equal(t, "id|n|city 1|1|Lyon", rows(r, name))
			assert.Equal(t, "integer", typeOf(r, name, "n"))
		}
	})
}

func TestExcludedColumnsNeverArrive(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		settings := []string{perTable, "exclude_columns: {'public.*': [ssn, 'tmp_*'], public.keyed: [id]}", "tables:"}
		for _, mode := range modes {
			settings = append(settings, "  public.in_"+mode+": {schema_drift_mode: "+mode+"}")
		}
		r.Configure(settings...)
		for _, mode := range modes {
			table := rig.Table("in_"+mode, text("ssn"), integer("tmp_a"))
			quiet := table.Retype("tmp_a", debeziumsim.Text).Add(text("tmp_b"))
			r.Send(0, r.Writer(table).Insert(row{1, "secret", 1}), r.Writer(quiet).Insert(row{2, "secret", "a", "b"}),
				r.Writer(quiet.Rename("ssn", "tax_id")).Insert(row{3, "secret", "a", "b"}))
		}
		r.Send(0, r.Writer(rig.Table("keyed")).Insert(row{1}))
		stops := stopped(r)
		for _, mode := range modes {
			assert.Equal(t, []string{"column_added tax_id pause"}, verdicts(stops["in_"+mode]), mode)
			assert.Equal(t, "id 1 2", rows(r, "in_"+mode))
		}
		assert.Contains(t, stops["keyed"].Summary, "cannot be excluded")

		refused(r, "in_merge", "--accept")
		r.Exec("ALTER TABLE public.in_pause ADD COLUMN tax_id text")
		refused(r, "in_pause")
		resume(r, "in_merge", "--ignore=tax_id")
		resume(r, "in_automate", "--keep=tax_id")
		// The secret stays hidden under yet another name.
		r.Send(0, r.Writer(rig.Table("in_merge", text("tin"), text("tmp_a"), text("tmp_b"))).Insert(row{4, "secret", "a", "b"}))
		assert.Equal(t, []string{"column_added tin pause"}, verdicts(stopped(r)["in_merge"]))
		assert.Equal(t, "id 1 2 3", rows(r, "in_merge"))
		assert.Equal(t, "id|tax_id 1|NULL 2|NULL 3|secret", rows(r, "in_automate"))
		assert.NotContains(t, r.Log(), "secret")
	})
}

func TestLockedPolicyRefusesAnotherUntilARebuild(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		r.Configure("lock_policy: true", "schema_drift_mode: strict")
		dropCity(r, "people")
		r.Flows()
		r.Restart("schema_drift_mode: strict")
		r.Await("the stop", func() bool { return len(r.Settle()) > 0 })
		assert.Contains(t, r.Stops(control.ReasonConfig).Summary, "its policy is locked")
		r.Restart("lock_policy: true", "schema_drift_mode: merge")
		assert.Contains(t, r.Refused(), "locked")
		r.Command(3, "check")
		r.Command(0, "table", "rebuild", rig.Pipeline, "public.people")
		awaitRunning(r)
		assert.Equal(t, "id|city 1|NULL 2|NULL", rows(r, "people"))
	})
}

func TestIgnoringNewTablesSparesTheFirstAndTheNamed(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		r.Configure("rules: {table_added: ignore}", "tables: {public.named: {write_mode: upsert}}")
		idle := r.Writer(rig.Table("idle"))
		r.Flows()
		r.Stop()
		late := r.Writer(rig.Table("late"))
		r.Send(0, idle.Insert(row{1}), late.Insert(row{1}), late.Insert(row{2}), r.Writer(rig.Table("named")).Insert(row{1}))
		r.Flows()
		assert.Equal(t, "idle named", tablesLike(r, "%"))

		r.Restart()
		r.Send(0, late.Insert(row{3}))
		r.Flows()
		assert.Equal(t, "id 3", rows(r, "late"))
		assert.EqualValues(t, "incomplete", health(r, "late").Status)
	})
}

func TestAddedDefaultFillsOldRowsOnlyWhereCertain(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		r.Configure("rules: {column_dropped: apply}")
		five := debeziumsim.Column{Name: "w", Type: debeziumsim.Int32, Default: 5}
		optional, serial := five, five
		optional.Nullable, serial.Default = true, 0
		for name, column := range map[string]debeziumsim.Column{"certain": five, "optional": optional, "serial": serial} {
			table := rig.Table(name)
			before := r.Writer(table)
			r.Send(0, before.Insert(row{1}), r.Writer(table.Add(column)).Insert(row{2, 9}))
		}
		now, at := debeziumsim.Column{Name: "w", Type: debeziumsim.Timestamp6, Default: time.Unix(0, 0)}, time.Date(2026, 1, 2, 0, 0, 0, 0, time.UTC)
		r.Send(0, r.Writer(rig.Table("stamped")).Insert(row{1}), r.Writer(rig.Table("stamped", now)).Insert(row{2, at}))
		r.Send(0, r.Writer(rig.Table("vanished", text("v"))).Insert(row{1, "a"}), r.Writer(rig.Table("vanished", five)).Insert(row{2, 9}))
		r.Flows()
		assert.Equal(t, "id|w 1|5 2|9", rows(r, "certain"))
		assert.Equal(t, "id|w 1|NULL 2|2026-01-02 00:00:00", rows(r, "stamped"))
		for _, name := range []string{"optional", "serial", "vanished"} {
			assert.Equal(t, "id|w 1|NULL 2|9", rows(r, name), name)
		}
		for _, event := range r.Events(control.SchemaDrift) {
			if _, update, told := strings.Cut(event.Changes[0].Detail, "run: "); told && event.Table == "public.optional" {
				r.Exec(update)
			}
		}
		assert.Equal(t, "id|w 1|5 2|9", rows(r, "optional"))
	})
}

func TestDescriptionsNeverBlock(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		r.Configure("schema_drift_mode: strict")
		required := debeziumsim.Column{Name: "a", Type: debeziumsim.Int32, Default: 1}
		r.Send(0, r.Writer(rig.Table("t", required, text("b"))).Insert(row{1, 1, "x"}), r.Writer(rig.Table("t", text("b"), integer("a"))).Insert(row{2, "y", nil}))
		r.Flows()
		assert.Equal(t, "id|a|b 1|1|x 2|NULL|y", rows(r, "t"))
		assert.Equal(t, []string{"description_changed a log", "description_changed log"}, r.Changes("public.t"))
	})
}

func TestRequiredColumnWithNoDefaultTellsOfTheOldRows(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.DuckDB)
	r.Send(0, r.Writer(rig.Table("t")).Insert(row{1}), r.Writer(rig.Table("t", debeziumsim.Column{Name: "w", Type: debeziumsim.Int32})).Insert(row{2, 9}))
	r.Flows()
	assert.Equal(t, "id|w 1|NULL 2|9", rows(r, "t"))
	assert.Contains(t, r.Events(control.SchemaDrift)[1].Changes[0].Detail, `SET "w" = <their value at the source>`)
}

func TestDeletedTopicIsLoggedAndItsDestinationStays(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.DuckDB)
	w := r.Writer(rig.Table("t"))
	r.Send(0, w.Insert(row{1}))
	r.Flows()
	_, err := r.Admin.DeleteTopic(t.Context(), w.Topic)
	require.NoError(t, err)
	r.Await("the event", func() bool { return len(r.Changes("public.t")) > 0 })
	r.Flows()
	assert.Equal(t, []string{"table_removed log"}, r.Changes("public.t"))
	assert.Equal(t, "id 1", rows(r, "t"))
}
