package spine

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/status"
	"github.com/driftgate/driftgate/internal/testenv/rig"
	"github.com/driftgate/driftgate/processor/control"
)

// flowingPeople returns a site with a member that has written one row.
func flowingPeople(t *testing.T, settings ...string) (*rig.Rig, *debeziumsim.Writer, *rig.Member) {
	t.Parallel()
	r := rig.New(t, rig.DuckDB)
	r.Configure(settings...)
	w := r.Writer(people)
	r.Send(0, w.Insert(row{0, "Lyon"}))
	m := r.Start()
	r.Flows()
	return r, w, m
}

func lagSeenBy(m *rig.Member) (lag int64) {
	for _, table := range m.Tables(rig.Pipeline) {
		lag += table.Lag()
	}
	return lag
}

func awaitGap(r *rig.Rig) (gap control.Message) {
	r.Await("a DATA_GAP", func() bool {
		for _, gap = range r.Status().Stops {
			if gap.Reason == control.ReasonDataGap {
				return true
			}
		}
		return false
	})
	return gap
}

func TestTopicDeletedWithUnreadRecordsIsAGap(t *testing.T) {
	r, w, m := flowingPeople(t)
	r.Command(0, "pipeline", "pause", rig.Pipeline)
	r.Stops(control.ReasonManual)
	r.Send(0, inserts(w, 1, 100)...)
	r.Await("the member to see the records", func() bool { return lagSeenBy(m) == 100 })
	deleteTopic(r, w.Topic)

	assert.Contains(t, awaitGap(r).Summary, "deleted with unread records (100)")
	assert.Contains(t, r.Refused(), "--accept-gap")
	r.Resume("--accept-gap")
	assert.Equal(t, status.Incomplete, r.Status().Status)
}

func TestTopicDeletedWhileNoMemberRanIsAGap(t *testing.T) {
	r, w, _ := flowingPeople(t)
	r.Stop()
	r.Send(0, inserts(w, 1, 100)...)
	deleteTopic(r, w.Topic)

	r.Command(3, "run", "--until-idle")
	assert.Contains(t, awaitGap(r).Summary, "may have had unread records")
	r.Command(0, "pipeline", "resume", rig.Pipeline, "--accept-gap")
	r.Command(0, "run", "--until-idle")
	assert.Empty(t, r.Status().Stops)
}

func TestTopicDeletedOnceReadIsNoAlarm(t *testing.T) {
	r, w, _ := flowingPeople(t)
	deleteTopic(r, w.Topic)
	r.Await("the event", func() bool { return len(r.Changes("public.people")) > 0 })
	r.Stop()
	r.Command(0, "run", "--until-idle")
	assert.Empty(t, r.Events(control.Stop))
	assert.Empty(t, r.Status().Tables[0].Incomplete)
}

func TestTopicThatIsNoLongerSelectedIsNoAlarm(t *testing.T) {
	r, w, _ := flowingPeople(t)
	r.Stop()
	deleteTopic(r, w.Topic)
	r.Configure("topic_pattern: 'other.*'")
	r.Command(0, "run", "--until-idle")
	assert.Empty(t, r.Events(control.Stop))
}

func TestDeletedShardLeavesItsTableIncomplete(t *testing.T) {
	r, w, _ := flowingPeople(t, `tables: {public.people: {shards: '(shop|other)\.public\.people'}}`)
	r.Stop()
	record := w.Insert(row{1, "Oslo"})
	record.Topic = strings.Replace(w.Topic, rig.Prefix, "other", 1)
	r.CreateTopic(record.Topic)
	r.Send(0, record)
	r.Flows()
	r.Stop()
	deleteTopic(r, record.Topic)

	r.Start()
	require.Contains(t, awaitGap(r).Summary, record.Topic)
	assert.Contains(t, r.Refused(), "--accept-gap")
	r.Resume("--accept-gap")
	r.Send(0, w.Insert(row{2, "Bern"}))
	r.Flows()
	assert.Equal(t, status.Incomplete, r.Status().Status)
}
