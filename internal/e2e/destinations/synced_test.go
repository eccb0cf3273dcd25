package destinations

import (
	"cmp"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/testenv/rig"
)

// watermark is an incremental model's memory.
type watermark struct {
	*rig.Rig
	last string
}

// since returns the ids of the rows that a model would take now.
func (w *watermark) since() []string {
	w.T.Helper()
	w.Flows()
	ids := w.Select(fmt.Sprintf("SELECT id FROM public.people WHERE _dg_synced_at > '%s' ORDER BY id", cmp.Or(w.last, "1970-01-01")))
	w.last = w.Select("SELECT max(_dg_synced_at) FROM public.people")[0]
	return ids
}

func TestSyncedAtIsASafeWatermark(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		const soft = "write_mode: soft_delete"
		r.Configure(soft, "rules: {column_added: reject}")
		model, w := &watermark{Rig: r}, r.Writer(people)
		late := w.Insert(row{9, "made first, sent last"})
		r.Send(0, w.Insert(row{1, "a"}), w.Insert(row{2, "b"}), w.Insert(row{3, "c"}))
		assert.Equal(t, []string{"1", "2", "3"}, model.since())
		assert.Empty(t, model.since())

		r.Send(0, append(w.Delete(1), w.Update(row{2, "B"}))...)
		assert.Equal(t, []string{"1", "2"}, model.since())
		assert.Equal(t, []string{"1"}, r.Select("SELECT id FROM public.people WHERE _dg_deleted AND _dg_deleted_at <= _dg_synced_at"))
		r.Send(1, late)
		assert.Equal(t, []string{"9"}, model.since())

		wider := r.Writer(people.Add(rig.Column("age", debeziumsim.Int32)))
		r.Send(0, wider.Update(row{3, "C", 30}))
		assert.Empty(t, model.since(), "it is a dead letter")
		r.Restart(soft)
		r.Send(0, wider.Insert(row{1, "back", 10}))
		assert.Equal(t, []string{"1"}, model.since(), "under another owner")
		assert.Empty(t, r.Select("SELECT id FROM public.people WHERE _dg_deleted_at IS NOT NULL"))
		r.Command(0, "dlq", "replay", rig.Pipeline)
		assert.Equal(t, []string{"3"}, model.since())

		rebuild(r, "public.people")
		assert.Equal(t, []string{"1", "2", "3", "9"}, model.since())
		r.Send(0, wider.Truncate())
		assert.Equal(t, []string{"1", "2", "3", "9"}, model.since())
		assert.Empty(t, r.Select("SELECT id FROM public.people WHERE _dg_deleted_at IS NULL"))
	})
}

func TestSyncedAtOutrunsTheClockOfAnEarlierOwner(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Postgres)
	w := r.Writer(people)
	r.Send(0, w.Insert(row{1, "a"}))
	r.Flows()
	r.Stop()
	r.Exec(`UPDATE _dg_meta._dg_tables SET progress = regexp_replace(progress, '"committed_at":"[^"]*"', '"committed_at":"2999-01-01T00:00:00Z"')`)
	r.Send(0, w.Insert(row{2, "b"}))
	assert.Equal(t, []string{"2"}, (&watermark{r, "2999-01-01 00:00:00+00"}).since())
}

func TestSyncedAtCanBeLeftOutAndAddedLater(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		columns := func(settings ...string) []string {
			r.Restart(settings...)
			r.Flows()
			return r.Query("SELECT * FROM public.people").Columns
		}
		r.Send(0, r.Writer(people).Insert(row{1, "a"}))
		assert.NotContains(t, columns("synced_at: false"), "_dg_synced_at")
		assert.NotContains(t, columns(), "_dg_synced_at", "a stored table stays as it is")
		assert.Contains(t, columns("synced_at: true"), "_dg_synced_at")
		assert.Equal(t, []string{"1"}, (&watermark{Rig: r}).since(), "the rows that were there have a time")
		assert.Contains(t, columns(), "_dg_synced_at")
	})
}

func TestFreshnessSaysHowFreshAndWhetherWhole(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		fresh := func() []string {
			r.Flows()
			return r.Select(`SELECT pipeline, source_table, destination_schema, destination_table, extract(day FROM source_time AT TIME ZONE 'UTC')::int,
				dead_letters, whole::int, verified_at FROM _dg_meta.freshness WHERE committed_at >= (SELECT max(_dg_synced_at) FROM public.people)`)
		}
		day := 1
		r.Connector.Now = func() time.Time { return time.Now().UTC().AddDate(0, 0, day-time.Now().UTC().Day()) }
		r.Configure("rules: {type_changed: reject}")
		r.Send(0, r.Writer(people).Insert(row{1, "a"}))
		assert.Equal(t, []string{"main|public.people|public|people|1|0|1|NULL"}, fresh())

		day = 2
		r.Send(0, r.Writer(people).Insert(row{2, "b"}), r.Writer(people.Retype("city", debeziumsim.Bool)).Insert(row{3, true}))
		assert.Equal(t, []string{"main|public.people|public|people|2|1|0|NULL"}, fresh())
		r.Command(0, "dlq", "discard", rig.Pipeline)
		assert.Equal(t, []string{"main|public.people|public|people|2|0|0|NULL"}, fresh())
		r.Command(0, "table", "accept", rig.Pipeline, "public.people")
		assert.Equal(t, []string{"main|public.people|public|people|2|0|1|NULL"}, fresh())
	})
}
