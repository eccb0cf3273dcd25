// Package rig sets up a whole site for a test: a broker, a registry, a real
// warehouse and a configuration, with driftgate's own daemon and commands on top.
package rig

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/driftgate/driftgate/internal/clients"
	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/testenv"
	"github.com/driftgate/driftgate/internal/testenv/pgtest"
	"github.com/driftgate/driftgate/internal/testenv/stack"
)

const (
	// Pipeline is the name of the rig's one pipeline.
	Pipeline = "main"
	// Prefix is that of its connector's topics.
	Prefix = "shop"
	// Partitions is how many each topic has.
	Partitions = 3

	// patience only bounds a test that would hang; none depends on speed.
	patience = 90 * time.Second
)

// Sink is a type of warehouse.
type Sink string

// The warehouses that run here.
const (
	DuckDB   Sink = "duckdb"
	Postgres Sink = "postgres"
	Iceberg  Sink = "iceberg"
)

// Rig is one site. A package that uses it calls pgtest.Main from its TestMain.
type Rig struct {
	T         testing.TB
	Sink      Sink
	Dir       string
	Broker    *kfake.Cluster
	Registry  *srfake.Registry
	Connector *debeziumsim.Connector
	Client    *kgo.Client
	Admin     *kadm.Client
	// DSN is PostgreSQL's, and RegistryURL the one in the configuration. Configure reads both.
	DSN, RegistryURL string
	// Lake, if set, has the Iceberg tables in place of a folder. Configure reads it too.
	Lake *stack.Lake

	mu      sync.Mutex
	log     strings.Builder
	members []*Member
	started int
}

// Sinks lists the SQL warehouses or, with DRIFTGATE_TEST_SINK=iceberg, Iceberg alone.
func Sinks() []Sink {
	if os.Getenv("DRIFTGATE_TEST_SINK") == string(Iceberg) {
		return []Sink{Iceberg}
	}
	return []Sink{Postgres, DuckDB}
}

// EachSink runs a test, in parallel with others, once on each of the Sinks.
func EachSink(t *testing.T, test func(t *testing.T, r *Rig)) {
	t.Parallel()
	for _, sink := range Sinks() {
		t.Run(string(sink), func(t *testing.T) {
			t.Parallel()
			test(t, New(t, sink))
		})
	}
}

// New returns a site with the default policy and no member running.
func New(tb testing.TB, sink Sink) *Rig {
	if sink != Iceberg && slices.Contains(Sinks(), Iceberg) {
		tb.Skip("this run is for Iceberg")
	}
	r := &Rig{T: tb, Sink: sink, Dir: tb.TempDir(), Registry: srfake.New()}
	tb.Cleanup(r.Registry.Close)
	if !clients.HasSink(string(sink)) {
		testenv.Missing(tb, "DuckDB", "build with cgo and a C compiler")
	}
	if r.RegistryURL = r.Registry.URL(); sink == Postgres {
		r.DSN = pgtest.DSN(tb)
	}
	var err error
	r.Broker, err = kfake.NewCluster(kfake.NumBrokers(1), kfake.GroupMinSessionTimeout(time.Second))
	require.NoError(tb, err)
	tb.Cleanup(r.Broker.Close)
	r.Client, err = kgo.NewClient(kgo.SeedBrokers(r.Brokers()...), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerLinger(0), kgo.MetadataMinAge(10*time.Millisecond))
	require.NoError(tb, err)
	tb.Cleanup(r.Client.Close)
	r.Admin = kadm.NewClient(r.Client)
	r.Connector, err = debeziumsim.NewConnector(Prefix, r.RegistryURL)
	require.NoError(tb, err)
	tb.Cleanup(func() {
		if r.Stop(); tb.Failed() {
			tb.Log("the members' log:\n" + r.Log())
		}
	})
	r.Configure()
	return r
}

// Brokers returns the broker's address.
func (r *Rig) Brokers() []string { return r.Broker.ListenAddrs() }

// ConfigPath returns where the configuration is.
func (r *Rig) ConfigPath() string { return filepath.Join(r.Dir, "driftgate.yaml") }

// Configure writes the configuration anew, with these lines of YAML in the
// pipeline, which reads every topic unless a line says otherwise. Members that are running keep the old one.
func (r *Rig) Configure(settings ...string) {
	sink, topics := "{type: duckdb, path: warehouse.duckdb}", "topic_pattern: '.*'"
	switch r.Sink {
	case Postgres:
		sink = fmt.Sprintf("{type: postgres, dsn: %q}", r.DSN)
	case Iceberg:
		sink = r.icebergSink()
		if !strings.Contains(strings.Join(settings, "\n"), "flush_interval") {
			settings = append(slices.Clip(settings), "flush_interval: 0s")
		}
	}
	if strings.Contains("\n"+strings.Join(settings, "\n"), "\ntopic") {
		topics = ""
	}
	lines := append([]string{"name: " + Pipeline, "sink: " + sink, cmp.Or(topics, "#")}, settings...)
	text := fmt.Sprintf("kafka: {brokers: [%q], session_timeout: 10s}\nregistry: {url: %q}\nhttp: off\npipelines:\n  - %s\n",
		r.Brokers()[0], r.RegistryURL, strings.Join(lines, "\n    "))
	require.NoError(r.T, os.WriteFile(r.ConfigPath(), []byte(text), 0o600))
}

// Write adds to the members' log.
func (r *Rig) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(line)
}

// Log returns all that the members have logged.
func (r *Rig) Log() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.String()
}

// Await returns once a condition holds.
func (r *Rig) Await(what string, holds func() bool) {
	r.T.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		require.True(r.T, time.Now().Before(deadline), "waited in vain for %s", what)
	}
}
