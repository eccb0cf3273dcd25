package policy

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/testenv/rig"
	"github.com/driftgate/driftgate/processor/control"
)

func TestDeadLettersAreWholeAndGroupedByReason(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		r.Configure("schema_drift_mode: strict", "on_bad_record: reject")
		w, wider := r.Writer(rig.Table("t")), r.Writer(rig.Table("t", text("note")))
		good := w.Insert(row{1})
		sent := []*kgo.Record{wider.Insert(row{2, "a"}), wider.Insert(row{3, "b"}), w.Insert(row{4})}
		sent[0].Headers = append(sent[0].Headers, kgo.RecordHeader{Key: "trace", Value: []byte{0, 0xff}}, kgo.RecordHeader{Key: "trace"})
		sent[2].Value = sent[2].Value[:9]
		r.Send(2, append([]*kgo.Record{good}, sent...)...)
		r.Flows()

		letters := deadLetters(r)
		require.Len(t, letters, len(sent))
		for i, letter := range letters {
			assert.Equal(t, sent[i].Key, letter.Key)
			assert.Equal(t, sent[i].Value, letter.Value)
			assert.Equal(t, sent[i].Headers, letter.Headers[:len(sent[i].Headers)])
			assert.Equal(t, fmt.Sprint("shop.public.t 2 ", i+1),
				header(letter, "driftgate.topic")+" "+header(letter, "driftgate.partition")+" "+header(letter, "driftgate.offset"))
		}
		groups := decode[[]struct {
			Reason string
			Count  int
		}](r, 0, "dlq", "list", rig.Pipeline)
		require.Len(t, groups, 2)
		assert.Equal(t, "column 'note' added on public.t", groups[0].Reason)
		assert.Equal(t, []int{2, 1}, []int{groups[0].Count, groups[1].Count})
	})
}

func TestReplayNeverUndoesALaterChange(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		r.Configure("schema_drift_mode: strict", "tables: {public.log: {write_mode: append}}")
		w, wider := r.Writer(rig.Table("t", text("v"))), r.Writer(rig.Table("t", text("v"), text("note")))
		for id := 1; id <= 5; id++ {
			r.Send(int32(id%3), w.Insert(row{id, "first"}))
		}
		for id := 1; id <= 5; id++ {
			r.Send(int32(id%3), wider.Update(row{id, "rejected", "n"}))
		}
		r.Send(1, wider.Update(row{4, placeholder, "later"}))
		r.Send(2, wider.Delete(5)...)
		r.Send(1, w.Update(row{1, "newer"}))
		r.Send(2, w.Delete(2)...)

		cut, cutWider := r.Writer(rig.Table("cut")), r.Writer(rig.Table("cut", text("note")))
		r.Send(0, cut.Insert(row{1}), cutWider.Insert(row{2, "gone"}), cutWider.Truncate(), cutWider.Insert(row{3, "kept"}))
		log := r.Writer(rig.Table("log"))
		r.Send(0, log.Insert(row{1}), r.Writer(rig.Table("log", text("note"))).Update(row{1, "n"}), log.Update(row{1}))
		r.Flows()
		r.Command(3, "dlq", "replay", rig.Pipeline)
		assert.Equal(t, "id|v 1|newer 3|first 4|first 5|first", rows(r, "t"))

		r.Restart("schema_drift_mode: automate", "tables: {public.log: {write_mode: append}}")
		r.Flows()
		for range 2 {
			r.Command(0, "dlq", "replay", rig.Pipeline)
			assert.Equal(t, "id|v|note 1|newer|NULL 3|rejected|n 4|rejected|later", rows(r, "t"))
			assert.Equal(t, "id|note 3|kept", rows(r, "cut"))
			assert.Equal(t, "0|NULL 1|n 2|NULL", selected(r, "SELECT _dg_offset, note FROM public.log ORDER BY 1"))
		}
		assert.EqualValues(t, "running", r.Status().Status)
	})
}

func TestValueThatDoesNotFitIsABadRecord(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		r.Configure("rules: {type_widened: keep}")
		small, big := r.Writer(rig.Table("t", integer("v"))), r.Writer(rig.Table("t", rig.Column("v", debeziumsim.Int64)))
		r.Send(0, small.Insert(row{1, 1}), big.Insert(row{2, 1 << 40}), big.Insert(row{3, 3}), big.Insert(row{4, 1 << 41}))
		assert.Contains(t, r.Stops(control.ReasonBadRecord).Summary, "column 'v'")
		r.Resume("--reject-all")
		r.Flows()
		assert.Equal(t, "id|v 1|1 3|3", rows(r, "t"))
		r.Exec("ALTER TABLE public.t ALTER COLUMN v TYPE bigint")
		r.Command(0, "dlq", "replay", rig.Pipeline)
		assert.Equal(t, "id|v 1|1 2|1099511627776 3|3 4|2199023255552", rows(r, "t"))
	})
}

func TestReplayAfterTheKeyChangedItsType(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		r.Configure("schema_drift_mode: replace", "rules: {column_added: reject}")
		for name, key := range map[string]struct {
			kind debeziumsim.Type
			one  any
		}{"recoded": {debeziumsim.Text, "1"}, "widened": {debeziumsim.Int64, 1}} {
			table := rig.Table(name, text("v"))
			wider := r.Writer(table.Add(text("note")))
			r.Send(0, r.Writer(table).Insert(row{1, "first"}), wider.Update(row{1, "stale", nil}), wider.Insert(row{2, "letter", nil}),
				r.Writer(table.Retype("id", key.kind)).Update(row{key.one, "newest"}))
		}
		r.Flows()
		r.Restart("schema_drift_mode: replace")
		r.Flows()
		stdout, _ := r.Command(3, "dlq", "replay", rig.Pipeline)
		assert.Contains(t, stdout, "cannot be ruled out")
		assert.Equal(t, "1|newest", selected(r, "SELECT id, v FROM public.recoded"))
		assert.Equal(t, "1|newest 2|letter", selected(r, "SELECT id, v FROM public.widened ORDER BY 1"))
	})
}

func TestReplayPastALetterThatIsStillBadKeepsNoOldLargeValue(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		r.Configure("schema_drift_mode: strict")
		table := rig.Table("t", text("body"), integer("n"))
		w, wide := r.Writer(table), r.Writer(table.Retype("n", debeziumsim.Int64))
		r.Send(0, w.Insert(row{1, "old", 1}), wide.Update(row{1, "new", 1 << 40}), wide.Update(row{1, placeholder, 2}))
		r.Flows()
		r.Restart("rules: {type_widened: keep}")
		r.Flows()
		r.Command(3, "dlq", "replay", rig.Pipeline)
		assert.Equal(t, "NULL|2|body", selected(r, "SELECT body, n, _dg_unavailable FROM public.t"))
		assert.EqualValues(t, "degraded", r.Status().Status)

		r.Exec("ALTER TABLE public.t ALTER COLUMN n TYPE bigint")
		r.Command(0, "dlq", "replay", rig.Pipeline)
		assert.Equal(t, "new|2|NULL", selected(r, "SELECT body, n, _dg_unavailable FROM public.t"))
	})
}
