//go:build compat

package compat

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/internal/testenv/rig"
	"github.com/driftgate/driftgate/internal/testenv/stack/child"
)

// tour takes one program through the states of a pipeline, and notes all that a script could see in each.
// It waits for each state before it looks, so that two tours of one program see the same.
type tour struct {
	*site
	program program
	routes  []string
	address string
	seen    surface

	mu sync.Mutex
	// posts are the bodies that the webhook has received.
	posts []string
}

func (s surface) addTour(tb testing.TB, p program, routes []string) {
	t := &tour{site: newSite(tb, rig.DuckDB), program: p, routes: routes, seen: s}
	t.configure()
	t.visitEveryState()
	for _, record := range t.readTopic("driftgate.control") {
		message := gjson.ParseBytes(record.Value)
		s.addJSON("control message "+message.Get("type").Str+" ", message)
	}
	for _, letter := range t.readTopic(rig.Pipeline + ".dlq") {
		for _, header := range letter.Headers {
			s.add("dead letter: header %s", header.Key)
		}
	}
	for _, body := range t.received() {
		s.addJSON("webhook ", gjson.Parse(body))
	}
}

func (t *tour) configure() {
	webhook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if body, err := io.ReadAll(r.Body); err == nil {
			t.mu.Lock()
			defer t.mu.Unlock()
			t.posts = append(t.posts, string(body))
		}
	}))
	t.T.Cleanup(webhook.Close)
	port, err := child.FreePort()
	require.NoError(t.T, err)
	t.address = child.Address(port)

	t.Configure("instance_id: only", "pause_groups: [billing]",
		"tables: {public.payments: {schema_drift_mode: fail}, public.misspelt: {write_mode: append}}")
	text, err := os.ReadFile(t.ConfigPath())
	require.NoError(t.T, err)
	served := fmt.Sprintf("http: %q\nalerts: [{type: webhook, url: %q}]", t.address, webhook.URL)
	require.NoError(t.T, os.WriteFile(t.ConfigPath(), []byte(strings.Replace(string(text), "http: off", served, 1)), 0o600))
}

func (t *tour) received() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.posts)
}

// try runs a command with --json, and notes its exit code and its output.
// The command's name is apart from its arguments, so that all its outputs count as one.
func (t *tour) try(when, command string, args ...string) {
	r := t.program.run(t.T, t.Dir, slices.Concat(strings.Fields(command), args, []string{"--json"})...)
	t.seen.add("exit code: %d from `%s` %s", r.code, strings.Join(append([]string{command}, args...), " "), when)
	if gjson.Valid(r.stdout) {
		t.seen.addJSON(command+" ", gjson.Parse(r.stdout))
	}
}

// look waits for the pipeline to have a status, and notes how it shows.
func (t *tour) look(status string) {
	// The member learns of a change from the control topic, a moment after another reader may have.
	t.await("the status "+status, func(p pipelineStatus) bool {
		return p.Status == status && gjson.Get(t.get("/status").body, "0.status").Str == status
	})
	t.try("while "+status, "monitor", "--exit-code")
	t.try("while "+status, "pipeline show", rig.Pipeline)
	t.browse()
}

// readTopic returns every record, as another consumer gets it.
func (s *site) readTopic(topic string) (records []*kgo.Record) {
	ctx, cancel := context.WithTimeout(s.T.Context(), patience)
	defer cancel()
	ends, err := s.Admin.ListEndOffsets(ctx, topic)
	require.NoError(s.T, err)
	total := 0
	for _, end := range ends[topic] {
		total += int(end.Offset)
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(s.Brokers()...), kgo.ConsumeTopics(topic))
	require.NoError(s.T, err)
	defer client.Close()
	for len(records) < total {
		fetches := client.PollFetches(ctx)
		require.NoError(s.T, fetches.Err())
		records = append(records, fetches.Records()...)
	}
	return records
}
