package policy

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/testenv/rig"
)

func TestColumnAddedAgainIsANewColumn(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		r.Configure("schema_drift_mode: automate")
		with, without := r.Writer(rig.Table("t", text("note"))), r.Writer(rig.Table("t"))
		first, straggler := with.Insert(row{1, "old"}), with.Insert(row{4, "older"})
		r.Send(0, first, without.Insert(row{2}), with.Insert(row{3, "new"}))

		number, word := r.Writer(rig.Table("split", integer("v"))), r.Writer(rig.Table("split", text("v")))
		r.Send(0, number.Insert(row{1, 1}), word.Insert(row{2, "old"}), r.Writer(rig.Table("split")).Insert(row{3}),
			number.Insert(row{4, 4}), word.Insert(row{5, "new"}))

		each := func(kind debeziumsim.Type) *debeziumsim.Writer {
			return r.Writer(rig.Table("again", rig.Column("v", kind)))
		}
		r.Send(0, each(debeziumsim.Text).Insert(row{1, "a"}), each(debeziumsim.Int32).Insert(row{2, 2}), each(debeziumsim.Int64).Insert(row{3, 3}),
			each(debeziumsim.Text).Insert(row{4, "b"}), each(debeziumsim.Int32).Insert(row{5, 5}))
		r.Flows()
		r.Send(1, straggler)
		r.Flows()
		assert.Equal(t, "id|_dg_old_note_1|note 1|old|NULL 2|NULL|NULL 3|NULL|new 4|older|NULL", rows(r, "t"))
		assert.Equal(t, "1|NULL|NULL 2|NULL|NULL 3|NULL|NULL 4|4|NULL 5|NULL|new", selected(r, "SELECT id, v, v__text FROM public.split ORDER BY 1"))
		assert.Equal(t, "id|v|v__int 1|a|NULL 2|NULL|2 3|NULL|3 4|b|NULL 5|NULL|5", rows(r, "again"))
	})
}

func TestDropThatShowsOnlyAfterTheColumnIsBack(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		r.Configure("schema_drift_mode: automate")
		// Each table gets the same three records, in an order of its own.
		orders := map[string][]int{"middle_last": {0, 2, 1}, "newest_first": {2, 0, 1}, "backwards": {2, 1, 0}}
		var waves [3][]func()
		for name, order := range orders {
			with, without := r.Writer(rig.Table(name, text("note"))), r.Writer(rig.Table(name))
			old, between, latest := with.Insert(row{1, "old"}), without.Insert(row{2}), with.Insert(row{3, "new"})
			sends := []func(){func() { r.Send(0, old) }, func() { r.Send(1, between) }, func() { r.Send(2, latest) }}
			for wave, i := range order {
				waves[wave] = append(waves[wave], sends[i])
			}
		}
		for _, wave := range waves {
			for _, send := range wave {
				send()
			}
			r.Flows()
		}
		// Where the old values were written before the drop showed, only a rebuild can part them from the new.
		for _, name := range []string{"middle_last", "newest_first"} {
			assert.EqualValues(t, "incomplete", health(r, name).Status, name)
			r.Command(0, "table", "rebuild", rig.Pipeline, "public."+name)
		}
		awaitRunning(r)
		for name := range orders {
			assert.Equal(t, "1|NULL|old 2|NULL|NULL 3|new|NULL", selected(r, "SELECT id, note, _dg_old_note_1 FROM public."+name+" ORDER BY 1"), name)
		}
	})
}

func TestWideningThatShowsOnlyAfterTheColumnIsDropped(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		r.Configure("schema_drift_mode: automate")
		first, wider := r.Writer(rig.Table("t", integer("v"))).Insert(row{1, 1}), r.Writer(rig.Table("t", rig.Column("v", debeziumsim.Int64))).Insert(row{2, 5_000_000_000})
		r.Send(0, first, r.Writer(rig.Table("t")).Insert(row{3}))
		r.Flows()
		r.Send(1, wider)
		r.Flows()
		assert.Equal(t, "id|v 1|1 2|5000000000 3|NULL", rows(r, "t"))
	})
}
