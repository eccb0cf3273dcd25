package catalog_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/internal/catalog"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

// noDrift is the case of a table that is not stopped at a shape.
func (tb *table) noDrift() catalog.Case {
	return catalog.Case{State: tb.state, Dialect: dialect{}, Policy: tb.policy}
}

func (tb *table) startRebuild(c catalog.Case, fromSnapshot bool) []string {
	tb.Helper()
	next, steps, err := catalog.StartRebuild(c, fromSnapshot)
	require.NoError(tb, err)
	tb.store(next, steps)
	return ddl(steps)
}

func (tb *table) finishRebuild() []string {
	tb.Helper()
	taken := map[string]*sinks.Table{}
	for child, name := range tb.state.FinalNames(dialect{}) {
		if _, exists := tb.warehouse[name]; exists {
			taken[child] = &sinks.Table{Name: name}
		}
	}
	next, steps := tb.state.FinishRebuild(taken, dialect{})
	tb.store(next, steps)
	return ddl(steps)
}

func TestARebuildFillsACopyAndSwapsItIn(t *testing.T) {
	tb := newTable(t, policy.Policy{}, shape(element("sku")), shape(v, element("sku")))
	tb.state.AddGap("retention removed records")
	tb.state.Pending = &catalog.Pending{Stop: "stop"}
	history := tb.state.Histories

	assert.Equal(t, list(
		"_dg_new_t_1: create (id int, v int) key [id]",
		"_dg_new_t_1_items: create (id int, sku int) key [id _dg_index]",
	), tb.startRebuild(tb.noDrift(), false))
	assert.Equal(t, "_dg_new_t_1", tb.state.Tables[""].Table)
	assert.Equal(t, history, tb.state.Histories, "old records must meet no old stop again")
	assert.Empty(t, tb.state.Gaps)
	assert.Nil(t, tb.state.Pending)

	assert.Equal(t, list(
		"t: rename to _dg_old_t_1",
		"_dg_new_t_1: rename to t",
		"t_items: rename to _dg_old_t_items_1",
		"_dg_new_t_1_items: rename to t_items",
	), tb.finishRebuild())
	assert.Equal(t, destination, tb.state.Tables[""])
	assert.Nil(t, tb.state.Rebuild)
}

func TestARebuildTakesTheSourcesSideInAnOpenDrift(t *testing.T) {
	for name, c := range map[string]struct {
		to           schemas.Shape
		fromSnapshot bool
		want         string
	}{
		"a changed type":  {retyped, false, "create (id int, v text) key [id]"},
		"a narrowed type": {narrowed, false, "create (id int, v smallint) key [id]"},
		"a new key":       {rekeyed, true, "create (id int, v int) key [id v]"},
	} {
		t.Run(name, func(t *testing.T) {
			tb := newTable(t, policy.Policy{}, shape(v))
			assert.Equal(t, list("_dg_new_t_1: "+c.want), tb.startRebuild(tb.next(topic, c.to), c.fromSnapshot))
			assert.Equal(t, c.fromSnapshot, tb.state.Rebuild.FromSnapshot)
			assert.Equal(t, outcome{writes: list("v=v")}, tb.outcomeOf(tb.next(topic, c.to)), "the drift is settled")
		})
	}
}

func TestARebuildSettlesAnOpenDropAndNoLongerWritesTheColumn(t *testing.T) {
	tb := newTable(t, policy.Policy{}, shape(v))
	tb.startRebuild(tb.next(topic, dropped), false)
	assert.Equal(t, outcome{}, tb.outcomeOf(tb.next(topic, dropped)))
}

func TestARebuildLeavesOutAColumnThatWasDropped(t *testing.T) {
	tb := newTable(t, inMode(policy.ModeReplace), shape(v), dropped)
	assert.Equal(t, list("_dg_new_t_1: create (id int) key [id]"), tb.startRebuild(tb.noDrift(), false))
}

func TestARebuildFromTheTopicNeedsOneKeyThroughout(t *testing.T) {
	tb := newTable(t, policy.Policy{}, shape(v))
	change := tb.next(topic, rekeyed)
	_, _, err := catalog.StartRebuild(change, false)
	assert.ErrorContains(t, err, "--from-snapshot")

	tb.accept(resumed(change, control.Resolution{Rekey: true}))
	_, _, err = catalog.StartRebuild(tb.noDrift(), false)
	assert.ErrorContains(t, err, "--from-snapshot")
}

func TestARebuildDoesNotLetAPossiblyExcludedColumnIn(t *testing.T) {
	tb := newTable(t, excludingSSN(policy.ModePause), shape(ssn))
	_, _, err := catalog.StartRebuild(tb.next(topic, shape(taxID)), false)
	assert.ErrorContains(t, err, "resume it first")
}

func TestASecondRebuildDropsOnlyTheUnfinishedCopy(t *testing.T) {
	tb := newTable(t, policy.Policy{}, shape(v))
	tb.startRebuild(tb.noDrift(), false)
	assert.Equal(t, list("_dg_new_t_1: drop_table", "_dg_new_t_2: create (id int, v int) key [id]"), tb.startRebuild(tb.noDrift(), false))
}

func TestARebuildTakesTodaysConfiguration(t *testing.T) {
	tb := newTable(t, policy.Policy{}, shape(v))
	tb.policy = policy.Policy{Settings: policy.Settings{Destination: "raw.{table}", WriteMode: policy.Append}}.For("public.t")
	require.NotEmpty(t, tb.state.Conflict(tb.policy))

	assert.Equal(t, list("_dg_new_t_1: create (id int, v int) key []"), tb.startRebuild(tb.noDrift(), false))
	assert.Equal(t, list("_dg_new_t_1: rename to t"), tb.finishRebuild())
	assert.Equal(t, sinks.Name{Schema: "raw", Table: "t"}, tb.state.Tables[""])
	assert.Contains(t, tb.warehouse, destination, "the old destination is left alone")
	assert.Empty(t, tb.state.Conflict(tb.policy))
}

func TestImagineGivesTheColumnsThatTheWarehouseHas(t *testing.T) {
	tb := newTable(t, inMode(policy.ModeAutomate), shape(v, element("sku")), shape(element("sku")), shape(column("v", text), element("sku")))
	imagined := tb.state.Imagine(dialect{})
	require.Len(t, imagined, 2)
	for _, table := range imagined {
		assert.ElementsMatch(t, tb.warehouse[table.Name], table.Columns, table.Name)
	}
}
