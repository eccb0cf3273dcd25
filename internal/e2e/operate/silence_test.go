package operate

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/driftgate/driftgate/internal/alerts"
	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/heartbeat"
	"github.com/driftgate/driftgate/internal/status"
	"github.com/driftgate/driftgate/internal/testenv/capture"
	"github.com/driftgate/driftgate/internal/testenv/rig"
	"github.com/driftgate/driftgate/processor/control"
)

// beat sends a connector's heartbeats, each dated that long ago. A negative age keeps it alive for so long.
func beat(r *rig.Rig, prefix string, ages ...time.Duration) {
	r.CreateTopic(heartbeat.TopicPrefix + prefix)
	for _, age := range ages {
		r.Send(0, &kgo.Record{Topic: heartbeat.TopicPrefix + prefix, Value: []byte("beat"), Timestamp: time.Now().Add(-age)})
	}
}

// sendOldRow gives people a row from a day ago, which is no sign of life.
func sendOldRow(r *rig.Rig) {
	r.Connector.Now = func() time.Time { return time.Now().Add(-24 * time.Hour) }
	r.Send(0, r.Writer(people).Insert(row{1, "Lyon"}))
}

func awaitStatus(r *rig.Rig, want status.State) (s status.Pipeline) {
	r.T.Helper()
	r.Await("the status "+string(want), func() bool {
		s = r.Status()
		return s.Status == want
	})
	return s
}

// awaitHeartbeats returns a member's status, once that has its first connector in a state.
func awaitHeartbeats(r *rig.Rig, m *rig.Member, want heartbeat.State) (s status.Pipeline) {
	r.T.Helper()
	r.Await("a connector to be "+string(want), func() bool {
		s = m.Status(r.T.Context())[0]
		return len(s.Heartbeats) > 0 && s.Heartbeats[0].State == want
	})
	return s
}

func silenceNotices(r *rig.Rig) []control.Message {
	return slices.DeleteFunc(r.Events(control.Notice), func(m control.Message) bool {
		return m.Reason != control.ReasonSilent && m.Reason != control.ReasonSilenceEnded
	})
}

func TestADeadConnectorIsSilentEverywhereAndAlertsOnce(t *testing.T) {
	t.Parallel()
	hook := newWebhook(t)
	r := rig.New(t, rig.Postgres)
	configure(r, hook.setting("webhook"), "source_silence: 2s")
	sendOldRow(r)
	members := []*rig.Member{r.Start(), r.Start()}
	r.Await("both members", func() bool { return len(r.Status().Members) == 2 })
	r.Flows()
	awaitStatus(r, status.Running)
	beat(r, rig.Prefix, 0)

	s := awaitStatus(r, status.Silent)
	const reason = "has sent no heartbeat to __debezium-heartbeat.shop since"
	assert.Contains(t, s.Reason, reason)
	assert.Equal(t, status.Silent, s.Tables[0].Status)
	text, _ := r.Command(0, "monitor")
	assert.Equal(t, 1, strings.Count(text, reason), text)
	text, _ = r.Command(0, "pipeline", "show", rig.Pipeline)
	assert.Contains(t, text, heartbeat.Advice)
	assert.Contains(t, diagnose(r, 0)["warning heartbeats"].Summary, reason)
	r.Await("the metric", func() bool { return sum(r, members, "source_silent") == 2 })
	assert.EqualValues(t, 2, sum(r, members, "pipeline_state", `state="silent"`))
	assert.EqualValues(t, s.Heartbeats[0].Last.Unix(), sum(r, members[:1], "heartbeat_timestamp_seconds"))
	r.Await("the page", func() bool { return strings.Contains(get(t, urlOf(members[0])), reason) })
	get(t, urlOf(members[0])+"/readyz")
	assert.Contains(t, hook.await(r, 1)[0].Summary, reason)

	r.Stop()
	m := r.Start()
	awaitHeartbeats(r, m, heartbeat.Silent)
	beat(r, rig.Prefix, -time.Hour)
	awaitStatus(r, status.Running)
	all := hook.await(r, 2)
	assert.Equal(t, []alerts.Event{alerts.Silent, alerts.SilenceEnded}, eventsOf(all))
	assert.Equal(t, "ended-"+all[0].ID, all[1].ID)
	assert.Zero(t, sum(r, []*rig.Member{m}, "source_silent"))
}

func TestOnlyTheDeadConnectorsTablesAreSilent(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Postgres)
	r.Configure("source_silence: 10s")
	sendOldRow(r)
	var err error
	r.Connector, err = debeziumsim.NewConnector("crm", r.RegistryURL)
	require.NoError(t, err)
	r.Send(0, r.Writer(rig.Table("leads")).Insert(row{1}))
	beat(r, "crm", -time.Hour)
	beat(r, rig.Prefix, time.Hour)
	beat(r, "unread", time.Hour)
	r.Flows()
	states := map[string]status.State{}
	for _, table := range awaitStatus(r, status.Silent).Tables {
		states[table.Name] = table.Status
	}
	assert.Equal(t, map[string]status.State{"public.leads": status.Running, "public.people": status.Silent}, states)

	_, err = r.Admin.DeleteTopic(t.Context(), heartbeat.TopicPrefix+rig.Prefix)
	require.NoError(t, err)
	awaitStatus(r, status.Running)
	assert.Equal(t, []string{"shop.public.people"}, diagnose(r, 0)["note heartbeats"].Objects)
}

func TestALiveConnectorRaisesNoAlarm(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		setting string
		ages    []time.Duration
	}{
		"a restart within the limit":   {"source_silence: 10m", []time.Duration{302 * time.Second, 301 * time.Second, 300 * time.Second}},
		"a restart, under the default": {"", []time.Duration{320 * time.Second, 310 * time.Second, 300 * time.Second}},
		"hourly, under the default":    {"", []time.Duration{170 * time.Minute, 110 * time.Minute, 50 * time.Minute}},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t, rig.Postgres)
			r.Configure(c.setting)
			sendOldRow(r)
			beat(r, rig.Prefix, c.ages...)
			m := r.Start()
			r.Flows()
			awaitHeartbeats(r, m, heartbeat.Alive)
			assert.Equal(t, heartbeat.Alive, awaitStatus(r, status.Running).Heartbeats[0].State)
			assert.Empty(t, silenceNotices(r))
			assert.NotContains(t, diagnose(r, 0), "warning heartbeats")
		})
	}
}

func TestTurningSilenceOffEndsIt(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Postgres)
	r.Configure("source_silence: 10s")
	sendOldRow(r)
	beat(r, rig.Prefix, 3*time.Hour, 2*time.Hour, time.Hour)
	assert.Contains(t, diagnose(r, 0)["warning heartbeats"].Summary, "heartbeats come every 1h0m0s")
	r.Command(0, "run", "--until-idle")
	assert.Len(t, silenceNotices(r), 1, "a short run looks too")

	r.Restart("source_silence: off")
	assert.Empty(t, awaitStatus(r, status.Running).Heartbeats)
	r.Await("the silence to end", func() bool { return len(silenceNotices(r)) == 2 })
}

func TestAPauseIsNoSilenceAndHidesNone(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Postgres)
	r.Configure("source_silence: 10s")
	sendOldRow(r)
	r.Send(0, r.Writer(people.Drop("city")).Insert(row{2}))
	beat(r, rig.Prefix, -time.Hour)
	m := r.Start()
	r.Stops(control.ReasonSchemaDrift)
	assert.Equal(t, status.Paused, awaitHeartbeats(r, m, heartbeat.Alive).Status)
	assert.Empty(t, silenceNotices(r))

	_, err := r.Admin.DeleteTopic(t.Context(), heartbeat.TopicPrefix+rig.Prefix)
	require.NoError(t, err)
	r.Client.PurgeTopicsFromClient(heartbeat.TopicPrefix + rig.Prefix)
	beat(r, rig.Prefix, time.Hour)
	r.Await("the silence", func() bool { return len(r.Status().Silences) > 0 })
	text, _ := r.Command(0, "monitor")
	assert.Contains(t, text, "● paused")
	assert.Contains(t, text, "has sent no heartbeat")
}

func TestAnOutageOfTheBrokersIsNoSilence(t *testing.T) {
	t.Parallel()
	const limit = 8 * time.Second
	r := rig.New(t, rig.Postgres)
	configure(r, "", "source_silence: "+limit.String())
	sendOldRow(r)
	m := r.Start()
	r.Flows()
	var down atomic.Bool
	r.Broker.Control(func(kmsg.Request) (kmsg.Response, error, bool) {
		r.Broker.KeepControl()
		if down.Load() {
			return nil, errors.New("down"), true
		}
		return nil, nil, false
	})
	beat(r, rig.Prefix, 0)
	last := awaitHeartbeats(r, m, heartbeat.Alive).Heartbeats[0].Last
	down.Store(true)
	r.Await("the outage to outlast the limit", func() bool {
		var statuses []status.Pipeline
		require.NoError(t, json.Unmarshal([]byte(get(t, urlOf(m)+"/status")), &statuses))
		require.Empty(t, statuses[0].Silences)
		return statuses[0].Status == status.Retrying && time.Since(last) > limit
	})
	down.Store(false)
	assert.Empty(t, awaitHeartbeats(r, m, heartbeat.Late).Silences)
	assert.Empty(t, r.Status().Silences)
	beat(r, rig.Prefix, -time.Hour)
	awaitHeartbeats(r, m, heartbeat.Alive)
	awaitStatus(r, status.Running)
	assert.Empty(t, silenceNotices(r))
}

func TestAnOldCaptureWithHeartbeatsIsNotSilent(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Postgres)
	capture.Produce(t, r.Brokers(), r.UseCapture("mysql-drift").Records)
	m := r.Start()
	r.Settle()
	assert.Empty(t, awaitHeartbeats(r, m, heartbeat.Unknown).Silences)
	assert.Contains(t, diagnose(r, 0)["note heartbeats"].Summary, "too few heartbeats")
}
