package routine

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/status"
	"github.com/driftgate/driftgate/internal/testenv/rig"
	"github.com/driftgate/driftgate/processor/control"
)

var withMood = people.Add(rig.Column("mood", debeziumsim.Text))

// loseAndRestart harms the warehouse while no member runs, and takes the stop's offer.
func loseAndRestart(r *rig.Rig, sql string) {
	r.Stop()
	r.Exec(sql)
	r.Stops(control.ReasonStateLost)
	r.Resume("--restart")
	r.Flows()
}

func TestTableThatIsReadAgainHasEachDeadLetterOnce(t *testing.T) {
	for _, sql := range []string{"TRUNCATE public.people", "DROP TABLE public.people"} {
		t.Run(sql, func(t *testing.T) {
			rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
				r.Configure("write_mode: append", "rules: {column_added: reject}")
				r.Send(0, r.Writer(people).Insert(row{1, "Lyon"}), r.Writer(withMood).Insert(row{2, "Oslo", nil}))
				r.Flows()
				loseAndRestart(r, sql)
				r.Restart("write_mode: append")
				r.Flows()
				r.Command(0, "dlq", "replay", rig.Pipeline)
				assert.Equal(t, "2", count(r, "public.people"))
			})
		})
	}
}

func TestDroppedTableLacksWhatCompactionRemoved(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		_, err := r.Admin.CreateTopic(t.Context(), rig.Partitions, 1, map[string]*string{"cleanup.policy": new("compact")}, peopleTopic)
		require.NoError(t, err)
		insert(r, r.Writer(people), 1, 3)
		r.Flows()
		loseAndRestart(r, "DROP TABLE public.people")
		assert.Equal(t, status.Incomplete, r.Status().Status)
	})
}

func TestRebuildWhoseCopyIsDroppedBeginsAgain(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		r.Configure("write_mode: append")
		insert(r, r.Writer(people), 1, 3)
		r.Flows()
		r.Command(0, "pipeline", "pause", rig.Pipeline)
		rebuildPeople(r, 0)
		r.Stop()
		r.Exec("DROP TABLE public._dg_new_people_1")
		r.Start()
		r.Await("the stop", func() bool { return len(r.Status().Stops) == 2 })
		r.Resume("--all", "--restart")
		r.Await("the swap", func() bool { return r.Status().Status == status.Running })
		assert.Equal(t, "3", count(r, "public.people"))
	})
}

func TestRebuildWouldLoseARetiredShard(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		r.Configure(`tables: {public.people: {shards: 'shop\..*\.people'}}`)
		retired := people
		retired.Schema = "west"
		w := r.Writer(retired)
		r.Send(0, r.Writer(people).Insert(row{1, "Lyon"}), w.Insert(row{1, "Oslo"}))
		r.Flows()
		r.Stop()
		_, err := r.Admin.DeleteTopic(t.Context(), w.Topic)
		require.NoError(t, err)
		r.Settle()
		assert.Contains(t, rebuildPeople(r, 3), w.Topic+", which is gone")
	})
}

func TestReplayOrdersAKeysLettersAcrossPartitions(t *testing.T) {
	r := rig.New(t, rig.Postgres)
	r.Configure("on_bad_record: reject", "rules: {column_added: reject}")
	w := r.Writer(people)
	r.Send(0, w.Insert(row{1, "first"}))
	r.Flows()
	r.Exec("ALTER TABLE public.people ADD CONSTRAINT picky CHECK (city <> 'earlier')")
	r.Send(0, w.Update(row{1, "earlier"}))
	addPartition(r)
	r.Send(addedPartition, r.Writer(withMood).Update(row{1, "later", nil}))
	r.Flows()
	r.Exec("ALTER TABLE public.people DROP CONSTRAINT picky")
	r.Command(3, "dlq", "replay", rig.Pipeline)
	assert.Equal(t, 1, r.Status().Tables[0].DeadLetters)
}
