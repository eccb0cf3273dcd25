//go:build cgo

package daemon_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/driftgate/driftgate/internal/config"
	"github.com/driftgate/driftgate/internal/daemon"
	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/status"
	"github.com/driftgate/driftgate/processor"
	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/schemas"
)

const twoPipelines = `
kafka: {brokers: [%q], sasl: {mechanism: scram-sha-512, username: me, password: secret}}
registry: {url: %q}
http: 127.0.0.1:0
pipelines:
  - {name: a, topics: [db.public.t], sink: {type: duckdb, path: w.duckdb}, destination: 'a.{table}'}
  - {name: b, topics: [db.public.t], sink: {type: duckdb, path: ./w.duckdb}, destination: 'b.{table}'}
`

// setUp returns a broker with one record, which wants a password.
func setUp(t *testing.T) (*kfake.Cluster, *config.Config) {
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "db.public.t"), kfake.EnableSASL(), kfake.Superuser("SCRAM-SHA-512", "me", "secret"))
	require.NoError(t, err)
	t.Cleanup(broker.Close)
	registry := srfake.New()
	t.Cleanup(registry.Close)
	c, err := config.Parse(filepath.Join(t.TempDir(), "d.yaml"), fmt.Appendf(nil, twoPipelines, broker.ListenAddrs()[0], registry.URL()))
	require.NoError(t, err)

	connector, err := debeziumsim.NewConnector("db", registry.URL())
	require.NoError(t, err)
	w, err := connector.Writer(t.Context(), debeziumsim.Table{Name: "t", Key: []string{"id"}, Columns: []debeziumsim.Column{{Name: "id", Type: debeziumsim.Int32}}})
	require.NoError(t, err)
	options, err := c.KafkaOptions()
	require.NoError(t, err)
	producer, err := kgo.NewClient(options...)
	require.NoError(t, err)
	defer producer.Close()
	require.NoError(t, producer.ProduceSync(t.Context(), w.Insert(debeziumsim.Row{1})).FirstErr())
	return broker, c
}

func TestPipelinesShareAFile(t *testing.T) {
	_, c := setUp(t)
	var inserts atomic.Int64
	d, err := daemon.New(c, daemon.Options{
		Logger:   slog.New(slog.DiscardHandler),
		OnCommit: func(_ string, commit processor.Commit) { inserts.Add(int64(commit.Events[schemas.OpInsert])) },
	})
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	results, err := d.RunUntilIdle(ctx)
	require.NoError(t, err)
	assert.Equal(t, []daemon.Result{{Pipeline: "a", Stops: []control.Message{}}, {Pipeline: "b", Stops: []control.Message{}}}, results)
	assert.EqualValues(t, 2, inserts.Load())
}

func TestHealthThroughAPauseAndAnOutage(t *testing.T) {
	broker, c := setUp(t)
	d, err := daemon.New(c, daemon.Options{Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	ended := make(chan error)
	go func() { ended <- d.Run(t.Context()) }()
	t.Cleanup(func() { assert.NoError(t, <-ended) })

	get := func(path string) (int, []byte) {
		response, err := http.Get("http://" + d.Addr().String() + path)
		require.NoError(t, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		return response.StatusCode, body
	}
	await := func(a, b status.State, ready int) {
		t.Helper()
		require.EventuallyWithT(t, func(t *assert.CollectT) {
			var pipelines []status.Pipeline
			_, body := get("/status")
			require.NoError(t, json.Unmarshal(body, &pipelines))
			assert.Equal(t, []status.State{a, b}, []status.State{pipelines[0].Status, pipelines[1].Status})
			code, _ := get("/readyz")
			assert.Equal(t, ready, code)
		}, time.Minute, 20*time.Millisecond)
	}
	await(status.Running, status.Running, http.StatusOK)
	_, err = d.Control().Submit(t.Context(), control.Message{Type: control.Pause, Pipeline: "a"})
	require.NoError(t, err)
	await(status.Paused, status.Running, http.StatusOK)

	c2 := *c
	c2.HTTP = d.Addr().String()
	_, err = daemon.New(&c2, daemon.Options{})
	assert.ErrorContains(t, err, "set `http` to a free address")

	broker.Close()
	await(status.Paused, status.Retrying, http.StatusServiceUnavailable)
	code, body := get("/healthz")
	assert.Equal(t, http.StatusOK, code)
	assert.Equal(t, "ok", strings.TrimSpace(string(body)))
}
