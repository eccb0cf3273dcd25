package spine

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/testenv/rig"
	"github.com/driftgate/driftgate/processor/control"
)

func TestRenameKeepsOldAndNewValuesTogether(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		before, after := r.Writer(people), r.Writer(people.Rename("city", "town"))
		first, straggler := before.Insert(row{1, "Lyon"}), before.Insert(row{2, "Bern"})
		r.Send(0, first, after.Insert(row{3, "Oslo"}))

		stop := r.Stops(control.ReasonSchemaDrift)
		assert.Equal(t, "driftgate pipeline resume main --table public.people --rename city=town", stop.Choices[0].Command)
		assert.Contains(t, r.Refused(), "column 'city' dropped on public.people")
		assert.Contains(t, r.Refused("--rename", "city=tovn"), "no open change of column 'city'")
		r.Resume("--rename", "city=town", "--dry-run")
		assert.Equal(t, []string{"id|city", "1|Lyon"}, r.Rows("public.people"))

		r.Resume("--rename", "city=town")
		r.Flows()
		r.Send(1, straggler)
		r.Flows()
		assert.Equal(t, []string{"id|town", "1|Lyon", "2|Bern", "3|Oslo"}, r.Rows("public.people"))
	})
}

func TestEachResolutionOfADrop(t *testing.T) {
	for flag, want := range map[string][]string{
		"--keep=city":  {"id|city|age", "1|Lyon|31", "2|NULL|40"},
		"--accept":     {"id|city|age", "1|Lyon|31", "2|NULL|40"},
		"--empty=city": {"id|city|age", "1|NULL|31", "2|NULL|40"},
		"--drop=city":  {"id|age", "1|31", "2|40"},
	} {
		t.Run(flag, func(t *testing.T) {
			rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
				table := people.Add(rig.Column("age", debeziumsim.Int32))
				before, after := r.Writer(table), r.Writer(table.Drop("city"))
				r.Send(0, before.Insert(row{1, "Lyon", 30}), after.Update(row{1, 31}), after.Insert(row{2, 40}))
				r.Stops(control.ReasonSchemaDrift)
				r.Resume(flag)
				r.Flows()
				assert.Equal(t, want, r.Rows("public.people"))
			})
		})
	}
}

func TestResumeWrittenByHandOnTheControlTopic(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		before, after := r.Writer(people), r.Writer(people.Rename("city", "town"))
		r.Send(0, before.Insert(row{1, "Lyon"}), after.Insert(row{2, "Oslo"}))
		r.Stops(control.ReasonSchemaDrift)
		write := func(text string) { r.Send(0, &kgo.Record{Topic: "driftgate.control", Value: []byte(text)}) }

		write(`{"v":1,"type":"resume","pipeline":"main","renmae":{"city":"town"}}`)
		write(`not JSON`)
		r.Stops(control.ReasonSchemaDrift)
		r.Exec("ALTER TABLE public.people RENAME COLUMN city TO town")
		write(`{"v":1,"type":"resume","pipeline":"main"}`)
		r.Flows()
		assert.Equal(t, []string{"id|town", "1|Lyon", "2|Oslo"}, r.Rows("public.people"))
	})
}

func TestOlderSchemaOnASlowerPartitionIsNoDrop(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		one, two := r.Writer(people), r.Writer(people.Add(text("mood")))
		old := one.Insert(row{1, "Lyon"})
		r.Send(0, two.Insert(row{2, "Oslo", "calm"}))
		r.Flows()
		r.Send(1, old)
		r.Flows()
		assert.Equal(t, []string{"id|city|mood", "1|Lyon|NULL", "2|Oslo|calm"}, r.Rows("public.people"))
	})
}

func TestFirstSchemaIDAgainIsADrop(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		one, two := r.Writer(people), r.Writer(people.Add(text("mood")))
		r.Send(0, one.Insert(row{1, "Lyon"}))
		r.Send(1, two.Insert(row{2, "Oslo", "calm"}))
		r.Send(2, one.Insert(row{3, "Bern"}))
		assert.Equal(t, "column 'mood' dropped on public.people", r.Stops(control.ReasonSchemaDrift).Summary)
		assert.Equal(t, []string{"id|city|mood", "1|Lyon|NULL", "2|Oslo|calm"}, r.Rows("public.people"))
		assert.Equal(t, []string{"column_added mood apply", "column_dropped mood pause"}, r.Changes("public.people"))
	})
}

func TestChangeThatOnlyASlowerPartitionShowsIsJudgedThen(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		one, two := r.Writer(people), r.Writer(people.Add(text("mood")))
		first, between, last := one.Insert(row{1, "Lyon"}), two.Insert(row{2, "Oslo", "calm"}), one.Insert(row{3, "Bern"})
		r.Send(0, first, last)
		r.Flows()
		r.Send(1, between)
		assert.Contains(t, r.Stops(control.ReasonSchemaDrift).Summary, "column 'mood' dropped on public.people (a slower partition showed it")
		r.Resume("--keep", "mood")
		r.Send(0, one.Insert(row{4, "Graz"}))
		r.Flows()
		assert.Equal(t, []string{"id|city|mood", "1|Lyon|NULL", "2|Oslo|calm", "3|Bern|NULL", "4|Graz|NULL"}, r.Rows("public.people"))
	})
}

func TestDriftInOneTableHoldsTheOthers(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		before, after, pets := r.Writer(people), r.Writer(people.Drop("city")), r.Writer(rig.Table("pets"))
		r.Send(0, pets.Insert(row{1}))
		r.Flows()
		r.Send(0, before.Insert(row{1, "Lyon"}), after.Insert(row{2}))
		r.Stops(control.ReasonSchemaDrift)
		r.Send(0, pets.Insert(row{2}))
		r.Await("the lag to show", func() bool { return r.Status().Lag == 2 })
		assert.Equal(t, []string{"id", "1"}, r.Rows("public.pets"))

		r.Resume("--park")
		r.Stops(control.ReasonSchemaDrift)
		assert.Equal(t, []string{"id", "1", "2"}, r.Rows("public.pets"))
		assert.Equal(t, []string{"id|city", "1|Lyon"}, r.Rows("public.people"))
	})
}

func TestRekeyFirstWritesTheOldKeysRecordsThatCameDuringThePause(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		table := rig.Table("lines", debeziumsim.Column{Name: "line", Type: debeziumsim.Int32})
		rekeyed := table
		rekeyed.Key = []string{"id", "line"}
		before, after := r.Writer(table), r.Writer(rekeyed)
		r.Send(1, before.Insert(row{1, 1}), before.Insert(row{2, 1}))
		slow := append(before.Delete(2), before.Update(row{1, 7}))
		r.Send(0, after.Insert(row{1, 8}))
		r.Stops(control.ReasonSchemaDrift)
		r.Send(1, slow...)
		r.Resume("--rekey")
		r.Flows()
		assert.Equal(t, []string{"1|7", "1|8"}, r.Select("SELECT id, line FROM public.lines ORDER BY line"))
	})
}
