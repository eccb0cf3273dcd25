package operate

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/driftgate/driftgate/internal/alerts"
	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/testenv/rig"
	"github.com/driftgate/driftgate/processor/control"
)

const urlSecret = "T0P-SECRET"

// webhook is a receiver that keeps what it is sent.
type webhook struct {
	url      string
	down     atomic.Bool
	refusals atomic.Int32
	mu       sync.Mutex
	bodies   []string
}

func newWebhook(t *testing.T) *webhook {
	w := new(webhook)
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if w.down.Load() {
			w.refusals.Add(1)
			out.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		body, _ := io.ReadAll(r.Body)
		w.mu.Lock()
		defer w.mu.Unlock()
		w.bodies = append(w.bodies, string(body))
	}))
	t.Cleanup(server.Close)
	w.url = server.URL + "/" + urlSecret
	return w
}

func (w *webhook) setting(kind string) string {
	return fmt.Sprintf("alerts: [{type: %s, url: %q}]", kind, w.url)
}

func (w *webhook) received() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.bodies)
}

// await returns all the alerts, once there are at least n.
func (w *webhook) await(r *rig.Rig, n int) (all []alerts.Alert) {
	r.T.Helper()
	r.Await("alerts", func() bool {
		all = nil
		for _, body := range w.received() {
			var request alerts.Request
			require.NoError(r.T, json.Unmarshal([]byte(body), &request))
			all = append(all, request.Alerts...)
		}
		return len(all) >= n
	})
	return all
}

func eventsOf(all []alerts.Alert) (events []alerts.Event) {
	for _, a := range all {
		events = append(events, a.Event)
	}
	return events
}

func TestTwoMembersAlertOnceThroughARestart(t *testing.T) {
	t.Parallel()
	hook := newWebhook(t)
	r := rig.New(t, rig.Postgres)
	configure(r, hook.setting("webhook"))
	before, after := r.Writer(people), r.Writer(people.Retype("city", debeziumsim.Int32))
	r.Start()
	r.Start()
	r.Await("both members", func() bool { return len(r.Status().Members) == 2 })
	r.Send(0, before.Insert(row{1, "75001"}), after.Insert(row{2, 69001}))
	stop, pause := r.Stops(control.ReasonSchemaDrift), hook.await(r, 1)[0]
	assert.Equal(t, []string{"main", "public.people", stop.Drift, stop.Choices[0].Command}, []string{pause.Pipeline, pause.Table, pause.Drift, pause.Command})
	require.Len(t, pause.Changes, 1)
	assert.Equal(t, []string{"city", "text", "int"}, []string{pause.Changes[0].Column, pause.Changes[0].From, pause.Changes[0].To})

	r.Stop()
	r.Start()
	r.Start()
	r.Await("both members", func() bool { return len(r.Status().Members) == 2 })
	r.Resume("--ignore", "city")
	resume := hook.await(r, 2)[1]
	assert.Equal(t, stop.Drift, resume.Drift)
	require.Len(t, resume.Changes, 1)
	assert.EqualValues(t, "ignore", resume.Changes[0].Action, "it tells what was decided")
	r.Stop()
	assert.Equal(t, []alerts.Event{alerts.Pause, alerts.Resume}, eventsOf(hook.await(r, 2)))
}

func TestAReceiverThatIsDownHoldsUpNothingAndMissesNothing(t *testing.T) {
	t.Parallel()
	hook := newWebhook(t)
	hook.down.Store(true)
	r := rig.New(t, rig.Postgres)
	configure(r, hook.setting("webhook"), "rules: {column_dropped: reject}")
	before, after := r.Writer(people), r.Writer(people.Drop("city"))
	r.Send(0, before.Insert(row{1, "Lyon"}), after.Insert(row{2}))
	r.Flows()
	r.Await("a retry", func() bool { return hook.refusals.Load() >= 2 })
	r.Send(0, before.Insert(row{3, "Oslo"}))
	r.Flows()
	assert.Equal(t, []string{"id|city", "1|Lyon", "3|Oslo"}, r.Rows("public.people"))
	r.Stop()

	hook.down.Store(false)
	r.Start()
	reject := hook.await(r, 1)[0]
	assert.Equal(t, alerts.Reject, reject.Event)
	assert.Contains(t, reject.Command, "driftgate dlq replay main")
	r.Stop()
	receipts, _ := r.Command(0, "events", "--json", "--type", "alerted")
	assert.Contains(t, receipts, reject.ID)
	assert.Contains(t, r.Log(), "503")
	assert.NotContains(t, r.Log()+receipts, urlSecret)
}

func TestAScheduledRunAlertsBeforeItExits(t *testing.T) {
	t.Parallel()
	hook := newWebhook(t)
	r := rig.New(t, rig.Postgres)
	configure(r, hook.setting("webhook"), "rules: {column_dropped: fail}")
	r.Send(0, r.Writer(people).Insert(row{1, "Lyon"}), r.Writer(people.Drop("city")).Insert(row{2}))
	r.Command(4, "run", "--until-idle")
	require.Len(t, hook.received(), 1)
	assert.Equal(t, []alerts.Event{alerts.Fail}, eventsOf(hook.await(r, 1)))
}

func keepFor(r *rig.Rig, topic string, retention time.Duration) {
	setTopic(r, topic, "retention.ms", fmt.Sprint(retention.Milliseconds()))
}

func setTopic(r *rig.Rig, topic, key, value string) {
	answers, err := r.Admin.AlterTopicConfigs(r.T.Context(), []kadm.AlterConfig{{Name: key, Value: &value}}, topic)
	require.NoError(r.T, err)
	require.NoError(r.T, answers[0].Err)
}

func TestAPauseWarnsOfRetentionWhileThereIsTime(t *testing.T) {
	t.Parallel()
	hook := newWebhook(t)
	r := rig.New(t, rig.Postgres)
	configure(r, hook.setting("webhook"))
	r.Connector.Now = func() time.Time { return time.Now().Add(-8 * time.Hour) }
	w := r.Writer(people)
	keepFor(r, w.Topic, 10*time.Hour)
	for id := range 22 {
		if r.Send(0, w.Insert(row{id, "Lyon"})); id == 9 {
			r.Flows()
			r.Command(0, "pipeline", "pause", rig.Pipeline)
		}
	}
	all := hook.await(r, 2)
	require.Equal(t, []alerts.Event{alerts.Pause, alerts.Retention}, eventsOf(all))
	assert.Regexp(t, `public.people in 1h5\dm; raise its topic's retention.ms`, all[1].Summary)
	assert.Equal(t, all[0].Stop, all[1].Stop)
	assert.Equal(t, "driftgate pipeline resume main", all[1].Command)

	r.Stop()
	var offsets kadm.Offsets
	offsets.AddOffset(w.Topic, 0, 20, -1)
	_, err := r.Admin.DeleteRecords(t.Context(), offsets)
	require.NoError(t, err)
	r.Start()
	r.Await("the gap", func() bool { return strings.Contains(strings.Join(hook.received(), ""), "offsets 10 to 19") })
	// The gap keeps the table from being read, and what is left of its records ages all the same.
	assert.Equal(t, []alerts.Event{alerts.Pause, alerts.Retention, alerts.Pause, alerts.Retention}, eventsOf(hook.await(r, 4)))
}
