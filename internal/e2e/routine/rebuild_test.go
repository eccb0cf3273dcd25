package routine

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/status"
	"github.com/driftgate/driftgate/internal/testenv/rig"
	"github.com/driftgate/driftgate/processor/control"
)

// rebuild fills public.people again from its topic's start, and waits for the swap.
func rebuild(r *rig.Rig) {
	r.T.Helper()
	order(r, "table", "rebuild", rig.Pipeline, "public.people")
	r.Await("the swap", func() bool { return !r.Status().Tables[0].Rebuilding })
	r.Flows()
}

func TestRebuildMendsATableAndMeetsNoOldStop(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		before, after := r.Writer(people), r.Writer(people.Rename("city", "town"))
		r.Send(0, before.Insert(row{9, "Gone"}), before.Truncate())
		r.Send(1, before.Insert(row{1, "Lyon"}), before.Insert(row{3, "Bern"}))
		r.Send(2, after.Insert(row{2, "Oslo"}))
		r.Send(1, after.Delete(3)...)
		r.Stops(control.ReasonSchemaDrift)
		r.Resume("--rename", "city=town")
		r.Flows()
		r.Exec("UPDATE public.people SET town = 'spoilt'")

		rebuild(r)
		r.Send(0, after.Insert(row{4, "Graz"}))
		r.Flows()
		assert.Equal(t, []string{"id|town", "1|Lyon", "2|Oslo", "4|Graz"}, r.Rows("public.people"))
		assert.Equal(t, []string{"id|town", "1|spoilt", "2|spoilt"}, r.Rows("public._dg_old_people_1"))
		assert.Len(t, r.Events(control.Stop), 1)

		rebuild(r)
		assert.Equal(t, []string{"id|town", "1|Lyon", "2|Oslo", "4|Graz"}, r.Rows("public.people"))
	})
}

func TestRebuildFromASnapshotTakesAKeyThatRowsCollideUnder(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		rekeyed := people
		rekeyed.Columns, rekeyed.Key = []debeziumsim.Column{people.Columns[0], {Name: "city", Type: debeziumsim.Text}}, []string{"city"}
		before, after := r.Writer(people), r.Writer(rekeyed)
		r.Send(0, before.Insert(row{1, "Lyon"}), before.Insert(row{2, "Lyon"}), after.Insert(row{3, "Oslo"}))
		r.Stops(control.ReasonSchemaDrift)
		r.Refused("--rekey")
		refusal, _ := r.Command(3, "table", "rebuild", rig.Pipeline, "public.people")
		assert.Contains(t, refusal, "--from-snapshot")

		assert.Contains(t, order(r, "table", "rebuild", rig.Pipeline, "public.people", "--from-snapshot"), "execute-snapshot")
		r.Flows()
		r.Send(1, after.Snapshot(row{2, "Lyon"}), after.Snapshot(row{3, "Oslo"}), after.Update(row{4, "Oslo"}))
		r.Flows()
		assert.Equal(t, []string{"id|city", "1|Lyon", "2|Lyon"}, r.Rows("public.people"), "readers keep the old copy until the swap")
		assert.Equal(t, status.Incomplete, r.Status().Status)

		order(r, "table", "rebuild", rig.Pipeline, "public.people", "--finish")
		assert.Equal(t, []string{"id|city", "2|Lyon", "4|Oslo"}, r.Rows("public.people"))
		assert.Equal(t, status.Running, r.Status().Status)
	})
}

func TestOtherWriteModeNeedsARebuild(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		w := r.Writer(people)
		r.Send(0, w.Insert(row{1, "Lyon"}), w.Update(row{1, "Oslo"}))
		r.Flows()
		r.Restart("write_mode: append")
		r.Await("the stop", func() bool { return len(r.Status().Stops) > 0 })
		assert.Contains(t, r.Stops(control.ReasonConfig).Summary, "write_mode upsert, and the configuration now has append")
		r.Refused()
		rebuild(r)
		assert.Equal(t, []string{"c|Lyon", "u|Oslo"}, r.Select("SELECT _dg_op, city FROM public.people ORDER BY _dg_offset"))
	})
}

func TestRebuildOutlastsARestartWhileAnotherTableFlows(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		w, other := r.Writer(people), r.Writer(rig.Table("visits"))
		r.Send(0, w.Insert(row{1, "Lyon"}), other.Insert(row{1}))
		r.Flows()
		order(r, "table", "rebuild", rig.Pipeline, "public.people", "--from-snapshot")
		r.Send(0, w.Snapshot(row{1, "Oslo"}), other.Insert(row{2})) // the moment that the command is answered
		r.Flows()
		r.Restart()
		wider := r.Writer(people.Add(text("mood")))
		r.Send(0, wider.Insert(row{2, "Bern", "calm"}), other.Insert(row{3}))
		r.Flows()
		assert.Equal(t, []string{"id", "1", "2", "3"}, r.Rows("public.visits"))
		assert.Equal(t, []string{"id|city", "1|Lyon"}, r.Rows("public.people"))

		order(r, "table", "rebuild", rig.Pipeline, "public.people", "--finish")
		assert.Equal(t, []string{"id|city|mood", "1|Oslo|NULL", "2|Bern|calm"}, r.Rows("public.people"))
	})
}

func TestRebuildBringsBackNoDroppedColumn(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		r.Send(0, r.Writer(people).Insert(row{1, "Lyon"}), r.Writer(people.Drop("city")).Insert(row{2}))
		r.Stops(control.ReasonSchemaDrift)
		r.Resume("--drop", "city")
		r.Flows()
		rebuild(r)
		assert.Equal(t, []string{"id", "1", "2"}, r.Rows("public.people"))
		assert.Len(t, r.Events(control.Stop), 1)
	})
}
