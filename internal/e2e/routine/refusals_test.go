package routine

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/internal/status"
	"github.com/driftgate/driftgate/internal/testenv/rig"
	"github.com/driftgate/driftgate/processor/control"
)

const peopleTopic = "shop.public.people"

// rebuildPeople runs `table rebuild`, requires an exit code, and returns what it printed.
func rebuildPeople(r *rig.Rig, code int, flags ...string) string {
	r.T.Helper()
	r.Await("a member to join", func() bool { return len(r.Status().Members) > 0 })
	stdout, _ := r.Command(code, append([]string{"table", "rebuild", rig.Pipeline, "public.people"}, flags...)...)
	return stdout
}

func TestFinishWithNoSnapshotIsRefusedUnlessForced(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		w := r.Writer(people)
		insert(r, w, 1, 9)
		r.Flows()
		rebuildPeople(r, 0, "--from-snapshot")
		insert(r, w, 10, 10)
		assert.Contains(t, rebuildPeople(r, 3, "--finish"), "the new copy has 1 rows, and the old one 9")
		r.Send(0, w.Snapshot(row{10, "Oslo"}))
		assert.Contains(t, rebuildPeople(r, 3, "--finish"), "does not seem to have ended")
		assert.Equal(t, "9", count(r, "public.people"))

		rebuildPeople(r, 0, "--finish", "--force")
		assert.Equal(t, "1", count(r, "public.people"))
		assert.Equal(t, status.Incomplete, r.Status().Status)
	})
}

func TestFinishWaitsForTheSnapshotThatKafkaHas(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		w := r.Writer(people)
		insert(r, w, 1, 3)
		r.Flows()
		rebuildPeople(r, 0, "--from-snapshot")
		r.Command(0, "pipeline", "pause", rig.Pipeline)
		r.Send(0, w.Snapshot(row{1, "Oslo"}), w.Snapshot(row{2, "Oslo"}))
		assert.Contains(t, rebuildPeople(r, 3, "--finish"), "lacks 2 records")
		r.Resume()
		r.Stop()

		var snapshot []*kgo.Record
		for id := 10; id < 20_000; id++ {
			snapshot = append(snapshot, w.Snapshot(row{id, "Bern"}))
		}
		r.Send(1, snapshot...)
		r.Command(0, "table", "rebuild", rig.Pipeline, "public.people", "--finish")
		r.Flows()
		answers := r.Events(control.Answer)
		assert.Contains(t, answers[len(answers)-1].Summary, "the new copy has 19992 rows, and the old one 3")
		assert.Equal(t, status.Running, r.Status().Status)
	})
}

func TestRebuildFromATopicThatLacksRowsIsRefused(t *testing.T) {
	for lacking, spoil := range map[string]struct{ before, after func(*rig.Rig) }{
		"when it was adopted": {before: func(r *rig.Rig) {
			r.Exec("CREATE SCHEMA IF NOT EXISTS public")
			r.Exec("CREATE TABLE public.people (id integer PRIMARY KEY, city text)")
			r.Exec("INSERT INTO public.people VALUES (100, 'Bern')")
		}},
		"compaction": {before: func(r *rig.Rig) {
			_, err := r.Admin.CreateTopic(r.T.Context(), rig.Partitions, 1, map[string]*string{"cleanup.policy": new("compact")}, peopleTopic)
			require.NoError(r.T, err)
		}},
		"aged out": {after: func(r *rig.Rig) {
			var offsets kadm.Offsets
			offsets.AddOffset(peopleTopic, 0, 1, -1)
			_, err := r.Admin.DeleteRecords(r.T.Context(), offsets)
			require.NoError(r.T, err)
		}},
		"before it was recreated": {after: func(r *rig.Rig) {
			r.Stop()
			recreate(r)
			r.Stops(control.ReasonStateLost)
			r.Resume("--restart")
			r.Flows()
		}},
	} {
		t.Run(lacking, func(t *testing.T) {
			rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
				if spoil.before != nil {
					spoil.before(r)
				}
				insert(r, r.Writer(people), 1, 6)
				r.Flows()
				if spoil.after != nil {
					spoil.after(r)
				}
				rows := r.Rows("public.people")
				refusal := rebuildPeople(r, 3)
				assert.Contains(t, refusal, lacking)
				assert.Contains(t, refusal, "--from-snapshot")
				assert.Equal(t, rows, r.Rows("public.people"))

				for range 2 {
					rebuildPeople(r, 0, "--force")
					r.Await("the swap", func() bool { return !r.Status().Tables[0].Rebuilding })
					assert.Equal(t, status.Incomplete, r.Status().Status)
				}
				assert.Contains(t, rebuildPeople(r, 0, "--finish"), "swapped in already")
			})
		})
	}
}

func recreate(r *rig.Rig) {
	_, err := r.Admin.DeleteTopic(r.T.Context(), peopleTopic)
	require.NoError(r.T, err)
	r.Client.PurgeTopicsFromClient(peopleTopic)
	r.CreateTopic(peopleTopic)
}

func TestTableThatWasAdoptedEmptyIsRebuilt(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		r.Exec("CREATE SCHEMA IF NOT EXISTS public")
		r.Exec("CREATE TABLE public.people (id integer PRIMARY KEY, city text)")
		insert(r, r.Writer(people), 1, 3)
		r.Flows()
		rebuild(r)
		assert.Equal(t, status.Running, r.Status().Status)
	})
}

func TestRebuildFromASnapshotWouldLoseAHistory(t *testing.T) {
	for _, mode := range []string{"append", "soft_delete"} {
		t.Run(mode, func(t *testing.T) {
			rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
				r.Configure("write_mode: " + mode)
				insert(r, r.Writer(people), 1, 3)
				r.Flows()
				assert.Contains(t, rebuildPeople(r, 3, "--from-snapshot"), "up to 3 rows could be lost; run: driftgate table rebuild main public.people,")
				rebuildPeople(r, 0, "--from-snapshot", "--force")
			})
		})
	}
}

func TestRebuildIsNoAnswerToALikelyRename(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		r.Send(0, r.Writer(people).Insert(row{1, "Lyon"}), r.Writer(people.Rename("city", "town")).Insert(row{2, "Oslo"}))
		r.Stops(control.ReasonSchemaDrift)
		assert.Contains(t, rebuildPeople(r, 3), "resume it first")
	})
}

func TestTheStatusOffersARebuildThatIsNotRefused(t *testing.T) {
	for _, mode := range []string{"upsert", "soft_delete", "append"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t, rig.DuckDB)
			r.Configure("write_mode: " + mode)
			insert(r, r.Writer(people), 1, 3)
			r.Flows()
			r.Stop()
			recreate(r)
			r.Stops(control.ReasonStateLost)
			r.Resume("--restart")
			r.Flows()

			offer := r.Status().Tables[0].Doubts[0].Choices[0].Command
			assert.Equal(t, mode != "upsert", strings.HasSuffix(offer, "--force"), offer)
			r.Command(0, strings.Fields(offer)[1:]...)
		})
	}
}
