//go:build cgo

package cli_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/driftgate/driftgate/internal/cli"
	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/status"
	"github.com/driftgate/driftgate/sinks"
)

const patience = time.Minute

var (
	orders = debeziumsim.Table{Name: "orders", Key: []string{"id"}, Columns: []debeziumsim.Column{
		{Name: "id", Type: debeziumsim.Int32}, {Name: "note", Type: debeziumsim.Text, Nullable: true},
	}}
	users = debeziumsim.Table{Name: "users", Key: orders.Key, Columns: orders.Columns}
)

// site is a broker, a registry and a folder with a configuration, whose one pipeline is shop.
type site struct {
	t           *testing.T
	dir, header string
	connector   *debeziumsim.Connector
	producer    *kgo.Client
}

func newSite(t *testing.T, settings ...string) *site {
	t.Parallel()
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(2, orders.Topic("shop"), users.Topic("shop")))
	require.NoError(t, err)
	t.Cleanup(broker.Close)
	registry := srfake.New()
	t.Cleanup(registry.Close)
	s := &site{t: t, dir: t.TempDir()}
	s.header = fmt.Sprintf("kafka: {brokers: [%q]}\nregistry: {url: %q}\nhttp: off\n", broker.ListenAddrs()[0], registry.URL())
	s.connector, err = debeziumsim.NewConnector("shop", registry.URL())
	require.NoError(t, err)
	s.producer, err = kgo.NewClient(kgo.SeedBrokers(broker.ListenAddrs()...))
	require.NoError(t, err)
	t.Cleanup(s.producer.Close)
	s.configure(settings...)
	return s
}

// configure rewrites the configuration. Its pattern also covers the control and dead-letter topics.
func (s *site) configure(settings ...string) {
	settings = append([]string{"name: shop", "topic_pattern: '.*'", "sink: {type: duckdb, path: w.duckdb}"}, settings...)
	s.write("driftgate.yaml", s.header+"pipelines:\n  - "+strings.Join(settings, "\n    "))
}

func (s *site) write(name, text string) string {
	path := filepath.Join(s.dir, name)
	require.NoError(s.t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func (s *site) insert(table debeziumsim.Table, row ...any) {
	w, err := s.connector.Writer(s.t.Context(), table)
	require.NoError(s.t, err)
	require.NoError(s.t, s.producer.ProduceSync(s.t.Context(), w.Insert(row)).FirstErr())
}

func (s *site) main(ctx context.Context, args ...string) (code int, stdout, stderr string) {
	var out, errOut bytes.Buffer
	code = cli.Main(ctx, append([]string{"-c", filepath.Join(s.dir, "driftgate.yaml")}, args...), &out, &errOut)
	return code, out.String(), errOut.String()
}

// run requires an exit code, and returns stdout or, after an error, stderr.
func (s *site) run(want int, args ...string) string {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	defer cancel()
	code, stdout, stderr := s.main(ctx, args...)
	require.Equal(s.t, want, code, "driftgate %s\n%s%s", strings.Join(args, " "), stdout, stderr)
	if want == 1 || want == 2 {
		return stderr
	}
	return stdout
}

func runJSON[T any](s *site, want int, args ...string) (result T) {
	s.t.Helper()
	require.NoError(s.t, json.Unmarshal([]byte(s.run(want, append(args, "--json")...)), &result))
	return result
}

// start runs a daemon, which must exit 0 when it is stopped.
func (s *site) start() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if code, _, stderr := s.main(ctx, "run"); code != 0 || s.t.Failed() {
			s.t.Errorf("run exited %d:\n%s", code, stderr)
		}
	})
	stop = func() { cancel(); running.Wait() }
	s.t.Cleanup(stop)
	return stop
}

// await waits for a status and, unless it is that of a stop, for no lag.
func (s *site) await(want status.State) status.Pipeline {
	s.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		p := runJSON[[]status.Pipeline](s, 0, "monitor")[0]
		if p.Status == want && (p.Lag == 0 || len(p.Stops) > 0 && len(p.Members) > 0) {
			return p
		}
		require.True(s.t, time.Now().Before(deadline), "waited for %s: %+v", want, p)
	}
}

// query returns rows as "1 a, 2 NULL".
func (s *site) query(sql string) string {
	s.t.Helper()
	var rows []string
	for _, row := range runJSON[sinks.Result](s, 0, "query", "shop", sql).Rows {
		var values []string
		for _, value := range row {
			if value == nil {
				value = new("NULL")
			}
			values = append(values, *value)
		}
		rows = append(rows, strings.Join(values, " "))
	}
	return strings.Join(rows, ", ")
}
