package operate

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/internal/alerts"
	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/testenv/rig"
	"github.com/driftgate/driftgate/processor/control"
)

const controlTopic = "driftgate.control"

func controlEnd(r *rig.Rig) int64 {
	ends, err := r.Admin.ListEndOffsets(r.T.Context(), controlTopic)
	require.NoError(r.T, err)
	return ends[controlTopic][0].Offset
}

// logTruncates writes enough reports of a table for its earlier ones to be forgotten, and for a snapshot to be due.
// It returns the offset of the first.
func logTruncates(r *rig.Rig, table string) (first int64) {
	const report = `{"v":1,"type":"schema_drift","id":"drift-%d","pipeline":"main","table":%q,"action":"log"}`
	first = controlEnd(r)
	records := make([]*kgo.Record, 600)
	for i := range records {
		records[i] = &kgo.Record{Topic: controlTopic, Value: fmt.Appendf(nil, report, first+int64(i), table)}
	}
	r.Send(0, records...)
	return first
}

// awaitSnapshot returns the offset up to which a snapshot has the state, once that is end at least.
func awaitSnapshot(r *rig.Rig, end int64) (next int64) {
	r.T.Helper()
	from := map[string]map[int32]kgo.Offset{controlTopic: {0: kgo.NewOffset().AtStart()}}
	client, err := kgo.NewClient(kgo.SeedBrokers(r.Brokers()...), kgo.ConsumePartitions(from))
	require.NoError(r.T, err)
	defer client.Close()
	r.Await("a snapshot", func() bool {
		ctx, cancel := context.WithTimeout(r.T.Context(), time.Second)
		defer cancel()
		for _, record := range client.PollFetches(ctx).Records() {
			if snapshot := gjson.GetBytes(record.Value, "snapshot"); snapshot.Exists() {
				next = snapshot.Get("next").Int()
			}
		}
		return next >= end
	})
	return next
}

// trimBehindSnapshot waits for a snapshot that holds all before an offset, and deletes what it holds.
func trimBehindSnapshot(r *rig.Rig, end int64) {
	r.T.Helper()
	var offsets kadm.Offsets
	offsets.AddOffset(controlTopic, 0, awaitSnapshot(r, end), -1)
	deleted, err := r.Admin.DeleteRecords(r.T.Context(), offsets)
	require.NoError(r.T, err)
	require.NoError(r.T, deleted.Error())
}

func TestTrimmingBehindASnapshotStopsNoTableAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Postgres)
	w := r.Writer(people.Add(rig.Column("note", debeziumsim.Text)))
	r.Send(0, r.Writer(people).Insert(row{1, "Lyon"}), w.Insert(row{2, "Oslo", "a"}))
	r.Flows()
	require.Equal(t, []string{"column_added note apply"}, r.Changes("public.people"))

	trimBehindSnapshot(r, logTruncates(r, "public.people"))
	r.Send(0, w.Insert(row{3, "Rome", "b"}))
	r.Flows()
	r.Stop()
	r.Send(0, w.Insert(row{4, "Bern", "c"}))
	r.Flows()
	assert.Len(t, r.Rows("people"), 1+4)
	assert.Empty(t, r.Changes("public.people"), "the stored report of the last change is not published again")
}

func TestAQuietPipelineKeepsItsStopCommandAndDecisionUnderRetention(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Postgres)
	_, err := r.Admin.CreateTopic(t.Context(), 1, 1, map[string]*string{"retention.ms": new("4000")}, controlTopic)
	require.NoError(t, err)
	stopAtRename(r, people)
	stop := r.Stops(control.ReasonSchemaDrift)
	r.Command(0, "pipeline", "allow", rig.Pipeline, "type_narrowed=keep", "--for", "1h")
	r.Send(0, &kgo.Record{Topic: controlTopic, Value: []byte(`{"v":1,"type":"pause","pipeline":"absent"}`)})

	// The second trim takes the first snapshot too.
	trimBehindSnapshot(r, controlEnd(r))
	trimBehindSnapshot(r, controlEnd(r))
	r.Stop()
	assert.Empty(t, r.Events(control.Stop))
	shown, _ := r.Command(0, "pipeline", "show", rig.Pipeline)
	assert.Contains(t, shown, "type_narrowed=keep")
	m := r.Start()
	assert.Equal(t, stop.ID, r.Stops(control.ReasonSchemaDrift).ID)
	m.Control().View(func(s *control.State) { assert.Len(t, s.Pipeline("absent").Tasks, 1) })

	r.Resume("--rename", "city=town")
	r.Flows()
	assert.Equal(t, []string{"id|town", "1|Lyon", "2|Oslo"}, r.Rows("people"))
	awaitSnapshot(r, controlEnd(r))
	assert.Len(t, r.Events(control.Answer), 1, "an answer is shown, although its stop was trimmed")
}

func TestAlertsAndThePagesHistoryOutlastATrim(t *testing.T) {
	t.Parallel()
	hook := newWebhook(t)
	r := rig.New(t, rig.Postgres)
	configure(r, hook.setting("webhook"))
	stopAtRename(r, people)
	r.Stops(control.ReasonSchemaDrift)
	r.Await("the alert's receipt", func() bool { return len(r.Events(control.Alerted)) == 2 })
	hook.down.Store(true)
	r.Resume("--rename", "city=town")
	r.Flows()
	trimBehindSnapshot(r, logTruncates(r, "public.other"))
	r.Stop()

	hook.down.Store(false)
	m := r.Start()
	r.Flows()
	assert.Equal(t, []alerts.Event{alerts.Pause, alerts.Resume}, eventsOf(hook.await(r, 2)))
	assert.Contains(t, get(t, urlOf(m)), "city → town")
}
