package destinations

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/status"
	"github.com/driftgate/driftgate/internal/testenv/rig"
	"github.com/driftgate/driftgate/processor"
	"github.com/driftgate/driftgate/processor/control"
)

func TestDiscardGivesUpDeadLettersAndIsLogged(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		r.Configure("schema_drift_mode: strict")
		r.Send(0, r.Writer(orders).Insert(row{1, 1}), r.Writer(wideOrders).Insert(row{2, large}))
		r.Flows()
		stdout, _ := r.Command(0, "dlq", "discard", rig.Pipeline, "--dry-run")
		assert.Contains(t, stdout, "1 dead letter")
		awaitStatus(r, status.Degraded, "")

		r.Command(0, "dlq", "discard", rig.Pipeline, "--table", "public.orders")
		awaitStatus(r, status.Incomplete, "discarded")
		assert.Len(t, r.Events(control.Discard), 2)
		r.Restart()
		r.Flows()
		r.Command(0, "dlq", "replay", rig.Pipeline)
		assert.Equal(t, []string{"id|total", "1|1"}, r.Rows("public.orders"))
	})
}

func leftovers(r *rig.Rig, flags ...string) (found []string) {
	r.T.Helper()
	var out struct{ Leftovers []processor.Leftover }
	stdout, _ := r.Command(0, append([]string{"table", "prune", rig.Pipeline, "--json"}, flags...)...)
	require.NoError(r.T, json.Unmarshal([]byte(stdout), &out))
	for _, l := range out.Leftovers {
		found = append(found, fmt.Sprint(l.Name, " ", l.Rows))
	}
	return found
}

func TestPruneListsThenDrops(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		r.Configure("rules: {column_dropped: keep}")
		r.Send(0, r.Writer(orders).Insert(row{1, 1}))
		r.Flows()
		rebuild(r, "public.orders")
		r.Send(0, r.Writer(people).Insert(row{1, "a"}), r.Writer(people.Drop("city")).Insert(row{2}), r.Writer(people).Insert(row{3, "c"}))
		r.Flows()
		both := []string{"public._dg_old_orders_1 1", "public.people._dg_old_city_1 1"}
		assert.ElementsMatch(t, both, leftovers(r))
		assert.Empty(t, leftovers(r, "--older-than", "720h", "--yes"))

		r.Exec("CREATE VIEW public.audit AS SELECT * FROM public._dg_old_orders_1")
		stdout, stderr := r.Command(3, "table", "prune", rig.Pipeline, "--table", "public.orders", "--yes")
		assert.Contains(t, stdout+stderr, "audit")
		assert.ElementsMatch(t, both, leftovers(r))
		r.Exec("DROP VIEW public.audit")

		leftovers(r, "--table", "*.people", "--yes")
		assert.Equal(t, both[:1], leftovers(r))
		r.Stop()
		leftovers(r, "--yes")
		assert.Empty(t, leftovers(r))
		r.Send(0, r.Writer(people).Insert(row{4, "d"}))
		r.Flows()
		assert.Equal(t, []string{"id|city", "1|NULL", "2|NULL", "3|c", "4|d"}, r.Rows("public.people"))
		assert.Empty(t, r.Select("SELECT table_name FROM information_schema.tables WHERE table_name LIKE '%dg_old%'"))
	})
}

func TestRetiredTableIsRemovedByOneCommand(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		r.Send(0, r.Writer(orders).Insert(row{1, 1}), r.Writer(people).Insert(row{1, "a"}))
		r.Flows()
		stdout, stderr := r.Command(3, "table", "remove", rig.Pipeline, "public.orders")
		assert.Contains(t, stdout+stderr, "still read")

		r.Stop()
		r.Exec("DROP TABLE public.orders")
		r.Stops(control.ReasonStateLost)
		assert.Equal(t, []string{"public.orders"}, r.Select("SELECT source_table FROM _dg_meta.freshness WHERE NOT whole"))
		r.Command(2, "table", "remove", rig.Pipeline, "")
		r.Command(0, "table", "remove", rig.Pipeline, "public.orders")
		r.Restart()
		r.Flows()
		r.Green()

		r.Restart("exclude_tables: [public.people]")
		r.Flows()
		stdout, _ = r.Command(0, "table", "remove", rig.Pipeline, "public.people", "--dry-run")
		assert.Contains(t, stdout, "Would forget public.people")
		assert.Len(t, r.Select("SELECT 1 FROM _dg_meta.freshness"), 1)
		r.Command(0, "table", "remove", rig.Pipeline, "public.people")
		assert.Empty(t, r.Select("SELECT 1 FROM _dg_meta.freshness"))
		assert.Equal(t, []string{"id|city", "1|a"}, r.Rows("public.people"))
		events, _ := r.Command(0, "events")
		assert.Contains(t, events, "public.people is removed by")
		r.Command(2, "table", "remove", rig.Pipeline, "public.peeple")
	})
}

func TestNewPipelineTakesOverOnceTheOldIsRemoved(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		w := r.Writer(people)
		r.Send(0, w.Insert(row{1, "a"}))
		text, err := os.ReadFile(r.ConfigPath())
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(r.ConfigPath(), bytes.Replace(text, []byte("name: main"), []byte("name: old"), 1), 0o600))
		r.Command(0, "run", "--until-idle")
		r.Command(0, "table", "rebuild", "old", "public.people")
		r.Command(0, "run", "--until-idle")

		r.Configure()
		r.Send(0, w.Insert(row{2, "b"}))
		assert.Contains(t, fmt.Sprint(r.Settle()), "driftgate pipeline remove old")
		_, stderr := r.Command(3, "pipeline", "remove", rig.Pipeline)
		assert.Contains(t, stderr, "still read")
		r.Command(0, "pipeline", "remove", "old")
		r.Flows()
		assert.Equal(t, []string{"id|city", "1|a", "2|b"}, r.Rows("public.people"))
		assert.Equal(t, []string{rig.Pipeline}, r.Select("SELECT pipeline FROM _dg_meta._dg_tables"))

		r.Command(0, "table", "rebuild", rig.Pipeline, "public.people", "--force")
		awaitSwap(r)
		r.Stop()
		r.Configure("exclude_tables: [public.people]")
		assert.ElementsMatch(t, []string{"public._dg_old_people_1 1", "public._dg_old_people_2 2"}, leftovers(r, "--yes"))
		assert.Empty(t, leftovers(r))
	})
}

func TestRemovalDoesNotForgetAnExclusionThatFollowedARename(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.DuckDB)
	r.Configure("exclude_columns: {public.people: [city]}")
	r.Send(0, r.Writer(people).Insert(row{1, "Lyon"}), r.Writer(people.Rename("city", "town")).Insert(row{2, "Oslo"}))
	r.Stops(control.ReasonSchemaDrift)
	r.Resume("--ignore", "town")
	r.Flows()
	r.Stop()
	_, stderr := r.Command(3, "pipeline", "remove", rig.Pipeline)
	assert.Contains(t, stderr, "'town'")
	r.Configure("exclude_columns: {public.people: [city, town]}")
	r.Command(0, "pipeline", "remove", rig.Pipeline)
}
