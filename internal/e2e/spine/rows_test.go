package spine

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/testenv/rig"
	"github.com/driftgate/driftgate/processor/control"
)

const placeholder = "__debezium_unavailable_value"

var documents = rig.Table("documents", rig.Column("n", debeziumsim.Int32), text("body"))

func TestUnchangedLargeValueStays(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		w, large := r.Writer(documents), strings.Repeat("x", 100_000)
		r.Send(0, w.Insert(row{1, 0, large}), w.Insert(row{2, 0, large}), w.Update(row{1, 1, placeholder}))
		r.Flows()
		r.Send(0, w.Update(row{2, 2, placeholder}), w.Update(row{3, 3, placeholder}))
		r.Flows()
		assert.Equal(t, []string{"1|1|100000|NULL", "2|2|100000|NULL", "3|3|NULL|body"},
			r.Select("SELECT id, n, length(body), _dg_unavailable FROM public.documents ORDER BY id"))
	})
}

func TestAppendKeepsEveryChangeAndNoPlaceholder(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		r.Configure("write_mode: append")
		w := r.Writer(documents)
		r.Send(0, w.Snapshot(row{1, 0, "large"}), w.Update(row{1, 1, placeholder}))
		r.Send(0, w.Delete(1)...)
		r.Send(0, w.Truncate(), w.Insert(row{2, 0, "b"}), w.Delete(2)[1])
		r.Flows()
		assert.Equal(t, []string{
			"0|r|1|0|large|NULL", "1|u|1|1|NULL|body", "2|d|1|NULL|NULL|NULL",
			"4|t|NULL|NULL|NULL|NULL", "5|c|2|0|b|NULL", "6|d|2|NULL|NULL|NULL",
		}, r.Select("SELECT _dg_offset, _dg_op, id, n, body, _dg_unavailable FROM public.documents ORDER BY 1"))
	})
}

func TestDeletesAndBareTombstones(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		w := r.Writer(people)
		r.Send(0, w.Delete(9)[1], w.Insert(row{1, "Lyon"}), w.Insert(row{3, "Oslo"}))
		r.Flows()
		r.Send(0, w.Delete(1)...)
		r.Send(0, w.Insert(row{2, "Porto"}), w.Delete(3)[1])
		r.Flows()
		assert.Equal(t, []string{"id|city", "2|Porto"}, r.Rows("public.people"))
		r.Await("the group's offsets to pass the tombstones", func() bool { return r.Status().Lag == 0 })
	})
}

func TestFinerTimeUnitPausesAndNoValueIsScaled(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		table, at := rig.Table("visits", rig.Column("at", debeziumsim.Timestamp3)), time.Date(2026, 1, 2, 3, 4, 5, 678901000, time.UTC)
		millis, micros := r.Writer(table), r.Writer(table.Retype("at", debeziumsim.Timestamp6))
		straggler := millis.Insert(row{2, at})
		r.Send(0, millis.Insert(row{1, at}), micros.Insert(row{3, at}))
		stop := r.Stops(control.ReasonSchemaDrift)
		assert.Equal(t, "column 'at' raised in precision from timestamp(3) to timestamp(6) on public.visits", stop.Summary)
		r.Resume("--retype", "at")
		r.Send(1, straggler)
		r.Flows()
		assert.Equal(t, []string{"id|at", "1|2026-01-02 03:04:05.678", "2|2026-01-02 03:04:05.678", "3|2026-01-02 03:04:05.678901"}, r.Rows("public.visits"))
	})
}

func TestRecordsThatDoNotDecodePauseOneByOne(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		w := r.Writer(people)
		short, long, huge, unknown := w.Insert(row{2, "a"}), w.Insert(row{3, "b"}), w.Insert(row{4, "c"}), w.Insert(row{5, "d"})
		short.Value = short.Value[:9]
		long.Value = append(slices.Clip(long.Value), 0)
		huge.Value = append(slices.Clip(huge.Value[:9]), 0x80, 0x80, 0x80, 0x80, 0x80, 0x40) // a length of 2^40
		unknown.Value[3] = 0x7f
		r.Send(1, w.Insert(row{1, "Lyon"}), short, long, huge, unknown, w.Insert(row{6, "Oslo"}))
		for offset := int64(1); offset <= 4; offset++ {
			stop := r.Stops(control.ReasonBadRecord)
			require.Equal(t, &control.Origin{Topic: w.Topic, Partition: 1, Offset: offset}, stop.Record)
			assert.Equal(t, []string{"id|city", "1|Lyon"}, r.Rows("public.people"))
			if offset == 2 {
				r.Restart()
			}
			assert.Contains(t, r.Refused(), "still stopped")
			r.Resume("--reject")
		}
		r.Flows()
		assert.Equal(t, []string{"id|city", "1|Lyon", "6|Oslo"}, r.Rows("public.people"))
		assert.EqualValues(t, "degraded", r.Status().Status)
	})
}

func TestValueThatOnlyTheWarehouseRefusesIsFound(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Postgres)
	w := r.Writer(people)
	r.Send(0, w.Insert(row{0, "Lyon"}))
	r.Flows()
	r.Stop()
	r.Exec("ALTER TABLE public.people ADD CONSTRAINT no_atlantis CHECK (city <> 'Atlantis')")
	for id := 1; id <= 40; id++ {
		r.Send(0, w.Insert(row{id, map[bool]string{true: "Atlantis", false: "Oslo"}[id == 27]}))
	}
	stop := r.Stops(control.ReasonBadRecord)
	assert.EqualValues(t, 27, stop.Record.Offset)
	assert.Contains(t, r.Refused(), "no_atlantis")
	assert.Equal(t, []string{"27"}, r.Select("SELECT count(*) FROM public.people"))
	r.Exec("ALTER TABLE public.people DROP CONSTRAINT no_atlantis")
	r.Resume()
	r.Flows()
	assert.Equal(t, []string{"41"}, r.Select("SELECT count(*) FROM public.people"))
}
