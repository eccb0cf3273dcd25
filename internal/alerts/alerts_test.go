package alerts

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/config"
	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/sources/kafka"
)

// site is a control topic and one webhook.
type site struct {
	t        *testing.T
	log      control.MemoryLog
	url      string
	requests chan []string // the IDs in each
}

func newSite(t *testing.T) *site {
	s := &site{t: t, requests: make(chan []string, 100)}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var request Request
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&request))
		var ids []string
		for _, a := range request.Alerts {
			ids = append(ids, a.ID)
		}
		s.requests <- ids
	}))
	t.Cleanup(server.Close)
	s.url = server.URL
	return s
}

// start runs one of the members a and b.
func (s *site) start(member string, timing Timing) (stop func()) {
	timing.Window, timing.Gap = time.Millisecond, time.Millisecond
	a := New(Config{
		Receivers: []config.Alert{{Type: "webhook", URL: config.Secret(s.url)}}, Pipelines: []string{"p"}, Member: member, Timing: timing,
		Members:   func(context.Context, string) ([]string, error) { return []string{"b", "a"}, nil },
		OnRequest: func(string, string, error) {}, Logger: slog.New(slog.DiscardHandler),
	})
	follower := control.Follow(s.t.Context(), &s.log, a.Observe)
	require.NoError(s.t, follower.Publish(s.t.Context(), control.Message{Type: control.Joined, Pipeline: "p", By: member}))
	ctx, cancel := context.WithCancel(s.t.Context())
	var running sync.WaitGroup
	running.Go(func() { a.Run(ctx, follower) })
	return func() {
		cancel()
		running.Wait()
	}
}

func (s *site) write(messages ...control.Message) {
	for _, m := range messages {
		m.V, m.Pipeline = control.Version, cmp.Or(m.Pipeline, "p")
		data, err := json.Marshal(m)
		require.NoError(s.t, err)
		require.NoError(s.t, s.log.Append(s.t.Context(), data))
	}
	// A member notes its start to the millisecond, and one that starts next must find these older than itself.
	written := time.Now()
	older := func() bool { return written.Before(time.Now().Truncate(time.Millisecond)) }
	require.Eventually(s.t, older, time.Minute, time.Millisecond)
}

func (s *site) next() []string {
	select {
	case ids := <-s.requests:
		return ids
	case <-time.After(time.Minute):
		require.FailNow(s.t, "no request came")
		return nil
	}
}

func stop(id string) control.Message {
	return control.Message{Type: control.Stop, ID: id, Table: id, Action: policy.Pause}
}

func answer(stop string, outcome control.Outcome) control.Message {
	return control.Message{Type: control.Answer, Stop: stop, Outcome: outcome, Command: new(int64(0))}
}

func TestANewReceiverGetsOpenStopsAndNoHistory(t *testing.T) {
	s := newSite(t)
	s.write(stop("old"), answer("old", control.Done), stop("open"), answer("open", control.Refused),
		control.Message{Type: control.Notice, ID: "rejected", Action: policy.Reject},
		control.Message{Type: control.Stop, ID: "foreign", Pipeline: "other"})
	end := s.start("a", Timing{})
	assert.Equal(t, []string{"open"}, s.next())
	end()

	// By now it is not new, and hears of what happened while no member ran.
	s.write(stop("brief"), answer("brief", control.Done), answer("brief", control.Done))
	end = s.start("a", Timing{})
	assert.Equal(t, []string{"brief", "resume-brief"}, s.next())
	end()
	assert.Empty(t, s.requests)
}

func TestAMigrationIsGrouped(t *testing.T) {
	s := newSite(t)
	var stops []control.Message
	for i := range maxGroup + 40 {
		stops = append(stops, stop(strconv.Itoa(i)))
	}
	s.write(stops...)
	defer s.start("a", Timing{})()
	assert.Len(t, s.next(), maxGroup)
	assert.Len(t, s.next(), 40)
}

func TestASecondMemberSendsOnlyIfTheFirstDoesNot(t *testing.T) {
	s := newSite(t)
	s.write(stop("x"))
	s.start("b", Timing{Standby: time.Hour})()
	assert.Empty(t, s.requests)
	end := s.start("b", Timing{Standby: 10 * time.Millisecond})
	assert.Equal(t, []string{"x"}, s.next())
	end()
	s.start("a", Timing{})()
	assert.Empty(t, s.requests)
}

func sendTo(t *testing.T, handler http.HandlerFunc) error {
	server := httptest.NewServer(handler)
	defer server.Close()
	r := newReceiver(0, config.Alert{Type: "webhook", URL: config.Secret(server.URL + "/hidden"), Secret: "key"})
	return r.send(t.Context(), []Alert{{ID: "x", Pipeline: "p"}})
}

func TestTheSignatureCoversTimeAndBody(t *testing.T) {
	require.NoError(t, sendTo(t, func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		sent, err := strconv.ParseInt(r.Header.Get("Driftgate-Timestamp"), 10, 64)
		assert.NoError(t, err)
		assert.WithinDuration(t, time.Now(), time.Unix(sent, 0), time.Minute)
		mac := hmac.New(sha256.New, []byte("key"))
		fmt.Fprintf(mac, "%d.%s", sent, body)
		assert.Equal(t, "v1="+hex.EncodeToString(mac.Sum(nil)), r.Header.Get("Driftgate-Signature"))
	}))
}

func TestFailuresHoldNoURL(t *testing.T) {
	for cause, handler := range map[string]http.HandlerFunc{
		"302": func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/hidden/too", http.StatusFound) },
		"404": func(w http.ResponseWriter, r *http.Request) { http.Error(w, r.URL.Path, http.StatusNotFound) },
		"EOF": func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.ReadAll(r.Body)
			panic(http.ErrAbortHandler)
		},
	} {
		err := sendTo(t, handler)
		require.ErrorContains(t, err, cause)
		assert.NotContains(t, err.Error(), "hidden")
	}
}

func TestRetryAfterIsObeyed(t *testing.T) {
	q := newQueue(New(Config{Logger: slog.New(slog.DiscardHandler)}), "p", receiver{})
	q.backOff(sendTo(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "300")
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	assert.WithinDuration(t, time.Now().Add(5*time.Minute), q.notBefore, time.Minute)
}

func TestSlackKeepsWithinItsLimits(t *testing.T) {
	var group []Alert
	for i := range 40 {
		long := strings.Repeat("é<", 2000)
		group = append(group, Alert{Event: Pause, Pipeline: "p", Table: fmt.Sprint("t", i), Summary: long, Command: "driftgate " + long})
	}
	assert.Len(t, slackMessageOf(group, slackAlerts).Blocks, slackAlerts+1)
	body, err := slackBody(group)
	require.NoError(t, err)
	assert.LessOrEqual(t, len(body), slackMessageBytes)
	var message slackMessage
	require.NoError(t, json.Unmarshal(body, &message))
	assert.True(t, strings.HasPrefix(message.Text, "40 alerts."))
	assert.NotContains(t, message.Text, "<")
	text, err := json.Marshal(message.Blocks)
	require.NoError(t, err)
	assert.Contains(t, string(text), "t39 (pause)")
	assert.NotContains(t, string(text), "driftgate é", "a command is whole or absent")
}

func TestOnlyAHeldTableNearItsRetentionIsWarnedOf(t *testing.T) {
	var state control.State
	now, p := time.Now(), &config.Pipeline{Name: "p"}
	state.Apply(0, now, []byte(`{"v":1,"type":"stop","id":"s","pipeline":"p","table":"held","scope":"table"}`))
	notices := func(table string, retention, age time.Duration) []control.Message {
		return RetentionNotices(p, &state, []kafka.TableStatus{{Table: table, Retention: retention, Oldest: now.Add(-age)}}, now)
	}
	assert.Empty(t, notices("held", 4*time.Hour, 179*time.Minute))
	assert.Empty(t, notices("held", 0, time.Hour))
	assert.Empty(t, notices("flowing", time.Hour, time.Hour))
	near := notices("held", 4*time.Hour, 181*time.Minute)
	require.Len(t, near, 1)
	assert.Contains(t, near[0].Summary, "held in 59m;")
	state.Apply(1, now, fmt.Appendf(nil, `{"v":1,"type":"notice","id":%q,"pipeline":"p"}`, near[0].ID))
	assert.Empty(t, notices("held", 4*time.Hour, 4*time.Hour))
}
