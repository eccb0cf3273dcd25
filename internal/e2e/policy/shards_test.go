package policy

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/testenv/rig"
	"github.com/driftgate/driftgate/processor/control"
)

func sharded(settings string) string {
	return `tables: {public.events: {shards: 'shop\.[a-z]\.events', ` + settings + `}}`
}

func shard(r *rig.Rig, tenant string, columns ...debeziumsim.Column) *debeziumsim.Writer {
	table := rig.Table("events", columns...)
	table.Schema = tenant
	return r.Writer(table)
}

// events returns each row's tenant, id and other columns.
func events(r *rig.Rig, columns string) string {
	r.T.Helper()
	return selected(r, "SELECT substr(_dg_source, 6, 1), id"+columns+" FROM public.events ORDER BY 1, 2")
}

func TestShardsAtDifferentVersions(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		r.Configure(sharded("schema_drift_mode: replace"))
		w := debeziumsim.Column{Name: "w", Type: debeziumsim.Int32, Default: 5}
		a, b := shard(r, "a", text("v")), shard(r, "b", text("v"))
		r.Send(0, a.Insert(row{1, "a"}), b.Insert(row{1, "b"}))
		r.Flows()
		r.Send(0, shard(r, "a", text("v"), w).Insert(row{2, "a", 9}), b.Insert(row{2, "b"}))
		r.Flows()
		assert.Equal(t, "a|1|a|5 a|2|a|9 b|1|b|NULL b|2|b|NULL", events(r, ", v, w"))

		r.Send(0, shard(r, "a", w).Insert(row{3, 9}), shard(r, "b", text("v"), w).Insert(row{3, "b", 8}))
		r.Flows()
		assert.Equal(t, "a|1|a|5 a|2|a|9 a|3|NULL|9 b|1|b|5 b|2|b|5 b|3|b|8", events(r, ", v, w"))

		b = shard(r, "b", w)
		r.Send(0, b.Truncate(), b.Insert(row{4, 7}))
		r.Send(0, shard(r, "a", w).Delete(2)...)
		r.Flows()
		assert.Equal(t, []string{"id", "w"}, r.Columns("public.events"))
		assert.Equal(t, "a|1|5 a|3|9 b|4|7", events(r, ", w"))
	})
}

func TestRejectedShardDoesNotStopTheOthers(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		r.Configure(sharded("schema_drift_mode: merge"))
		a, b := shard(r, "a", integer("v"), text("note")), shard(r, "b", integer("v"), text("note"))
		r.Send(0, a.Insert(row{1, 1, "old"}), b.Insert(row{1, 1, "b"}))
		r.Flows()
		r.Send(0, shard(r, "b", text("v"), text("note")).Update(row{1, "x", "b"}), a.Update(row{1, 2, "old"}))
		r.Flows()
		assert.Equal(t, "a|1|2 b|1|1", events(r, ", v"))
		assert.Equal(t, 1, health(r, "events").DeadLetters)

		// The column cannot move aside while another shard feeds it, so its old values are owned up to.
		r.Send(0, shard(r, "a", integer("v")).Insert(row{2, 2}), a.Insert(row{3, 3, "new"}))
		r.Flows()
		assert.Len(t, health(r, "events").Incomplete, 1)
	})
}

func TestNewShardFollowsWhatWasDecidedForTheOthers(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		settings := []string{sharded("renames: {city: town}"), "exclude_columns: {public.events: [ssn]}"}
		r.Configure(settings...)
		r.Send(0, shard(r, "a", text("city"), text("ssn")).Insert(row{1, "Lyon", "secret"}), shard(r, "a", text("town"), text("ssn")).Insert(row{2, "Oslo", "secret"}))
		behind, ahead := shard(r, "b", text("city"), text("ssn")), shard(r, "c", text("town"), text("tax_id"))
		r.Flows()
		r.Send(0, behind.Insert(row{1, "Bern", "secret"}))
		r.Flows()
		r.Send(0, ahead.Insert(row{1, "Graz", "secret"}))
		assert.Contains(t, r.Stops(control.ReasonSchemaDrift).Summary, "excluded or masked 'ssn'")
		r.Resume("--ignore=tax_id")
		r.Send(0, shard(r, "b", text("town"), text("tax_id")).Insert(row{2, "Riga", "secret"}))
		r.Flows()
		assert.Equal(t, []string{"id", "town"}, r.Columns("public.events"))
		assert.Equal(t, "a|1|Lyon a|2|Oslo b|1|Bern b|2|Riga c|1|Graz", events(r, ", town"))
	})
}
