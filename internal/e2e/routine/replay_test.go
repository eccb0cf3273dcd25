package routine

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/status"
	"github.com/driftgate/driftgate/internal/testenv/rig"
	"github.com/driftgate/driftgate/processor/control"
)

const unchanged = "__debezium_unavailable_value"

func replay(r *rig.Rig, code int) string {
	r.T.Helper()
	stdout, _ := r.Command(code, "dlq", "replay", rig.Pipeline)
	return stdout
}

func TestLargeValueOfADeadLetterComesBackWithAReplay(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		r.Configure("rules: {type_widened: keep}", "on_bad_record: reject")
		table := people.Add(rig.Column("n", debeziumsim.Int32))
		wide := r.Writer(table.Retype("n", debeziumsim.Int64))
		r.Send(0, r.Writer(table).Insert(row{1, "old", 1}), wide.Update(row{1, "new", 1 << 40}), wide.Update(row{1, unchanged, 2}))
		r.Flows()
		assert.Equal(t, status.Degraded, r.Status().Status)

		r.Exec("ALTER TABLE public.people ALTER COLUMN n TYPE bigint")
		replay(r, 0)
		assert.Equal(t, []string{"new|2|NULL"}, r.Select("SELECT city, n, _dg_unavailable FROM public.people"))
		assert.Equal(t, status.Running, r.Status().Status)
	})
}

func TestReplayTakesAKeysLettersInTheSourcesOrder(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Postgres)
	r.Configure("rules: {type_widened: keep}", "on_bad_record: reject")
	table := people.Add(rig.Column("n", debeziumsim.Int32))
	wide := r.Writer(table.Retype("n", debeziumsim.Int64))
	r.Send(0, r.Writer(table).Insert(row{1, "first", 1}), wide.Insert(row{2, "first", 1}))
	r.Flows()
	r.Exec("ALTER TABLE public.people ADD CONSTRAINT picky CHECK (city <> 'earlier')")
	// The gate rejects the later record before the warehouse has refused the earlier one.
	r.Send(0, wide.Update(row{1, "earlier", 2}), wide.Update(row{1, "later", 1 << 40}))
	r.Flows()
	r.Exec("ALTER TABLE public.people DROP CONSTRAINT picky, ALTER COLUMN n TYPE bigint")
	replay(r, 0)
	assert.Equal(t, []string{"later"}, r.Select("SELECT city FROM public.people WHERE id = 1"))
}

func TestReplayTellsTheLettersOfARecreatedTopicApart(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		r.Configure("rules: {column_added: reject}")
		w, wider := r.Writer(people), r.Writer(people.Add(text("mood")))
		r.Send(0, w.Insert(row{1, "first"}), wider.Update(row{1, "superseded", nil}), w.Update(row{1, "newest"}), wider.Insert(row{3, "older", nil}))
		r.Flows()
		r.Stop()
		recreate(r)
		r.Send(0, wider.Update(row{3, "newer", nil}), wider.Insert(row{2, "letter", nil}))
		r.Stops(control.ReasonStateLost)
		r.Resume("--restart")
		r.Flows()
		r.Restart()
		r.Flows()
		replay(r, 0)
		assert.Equal(t, []string{"1|newest", "2|letter", "3|newer"}, r.Select("SELECT id, city FROM public.people ORDER BY id"))
	})
}

// connectJSON is a record of Connect's JSON converter, with an integer key and a text.
func connectJSON(key string, id int, city string) *kgo.Record {
	keyField := fmt.Sprintf(`{"field":%q,"type":"int32"}`, key)
	return &kgo.Record{
		Topic: peopleTopic,
		Key:   fmt.Appendf(nil, `{"schema":{"type":"struct","fields":[%s]},"payload":{%q:%d}}`, keyField, key, id),
		Value: fmt.Appendf(nil, `{"schema":{"type":"struct","fields":[%s,{"field":"city","type":"string"}]},"payload":{%q:%d,"city":%q}}`, keyField, key, id, city),
	}
}

func TestReplayLeavesAloneAJSONKeyThatWasRenamedSince(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Postgres)
	r.Configure("on_bad_record: reject", "tables: {public.people: {renames: {id: person}}}")
	r.CreateTopic(peopleTopic)
	send := func(key, city string) {
		r.Send(0, connectJSON(key, 1, city))
		r.Flows()
	}
	send("id", "first")
	r.Exec("ALTER TABLE public.people ADD CONSTRAINT picky CHECK (city <> 'stale')")
	send("id", "stale")
	send("person", "newest")
	r.Exec("ALTER TABLE public.people DROP CONSTRAINT picky")
	assert.Contains(t, replay(r, 3), "cannot be ruled out")
	assert.Equal(t, []string{"1|newest"}, r.Select("SELECT person, city FROM public.people"))
}
