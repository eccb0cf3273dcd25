//go:build stack

package chaos

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/retry"
	"github.com/driftgate/driftgate/internal/testenv/pgtest"
	"github.com/driftgate/driftgate/internal/testenv/stack"
)

const (
	pipeline = "chaos"
	// patience is how long driftgate may take to recover before it counts as stuck.
	patience = 2 * time.Minute
)

// site is all that a campaign runs on.
type site struct {
	t            *testing.T
	dir, program string
	// ctx ends at the first broken promise, which is its cause.
	ctx        context.Context
	cancel     context.CancelCauseFunc
	background sync.WaitGroup

	kafka    *stack.Kafka
	broker   *proxy
	postgres *pgtest.Server
	registry *flakyRegistry
	client   *kgo.Client
	admin    *kadm.Client
	// restarting is held while a server is down, locking while tables are locked, and freezing while a member is.
	restarting, locking, freezing sync.Mutex
	// rewinding is held from a backup to its restore, and mending while cutTable is cut or given a snapshot.
	rewinding, mending sync.Mutex
	rewinds            atomic.Int64

	// harmedAtChecks counts the tables that a check has found rightly not green.
	harmedAtChecks int

	members  []*member
	traps    traps
	source   *source
	operator *operator
}

// newSite returns once the members have copied the source's first rows.
func newSite(t *testing.T, seed uint64) *site {
	s := &site{t: t, dir: keptOnFailure(t), program: program(t), broker: newProxy(t, nil)}
	s.ctx, s.cancel = context.WithCancelCause(context.Background())
	s.postgres = pgtest.Private(t, "min_wal_size=32MB", "max_wal_size=64MB") // which keeps a backup small
	s.kafka = stack.NewKafka(t, stack.KafkaOptions{Settings: map[string]string{
		"advertised.listeners":         "PLAINTEXT://" + s.broker.address(),
		"auto.create.topics.enable":    "false",
		"group.min.session.timeout.ms": "1000",
		// A killed broker can register again only once its old session has ended.
		"broker.session.timeout.ms": "4000", "broker.heartbeat.interval.ms": "500",
	}})
	s.broker.target.Store(&s.kafka.Brokers()[0])
	s.client = s.newClient(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0), kgo.UnknownTopicRetries(-1))
	s.admin, s.operator = kadm.NewClient(s.client), newOperator(s)
	registry := stack.NewRegistry(t)
	s.registry = newFlakyRegistry(t, registry.URL())
	s.createSource(seed, registry.URL())

	// One member is static and two are not, and odd seeds pause the whole pipeline.
	scope := []string{"table", "pipeline"}[seed%2]
	s.members = []*member{s.newMember("a", "a", scope), s.newMember("b", "", scope), s.newMember("c", "", scope)}
	follower := s.newClient(kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{controlTopic: {0: kgo.NewOffset().AtStart()}}))
	t.Cleanup(func() {
		s.cancel(nil)
		s.background.Wait()
	})
	s.background.Go(func() { s.operator.follow(s.ctx, follower) })
	require.NoError(t, s.check())
	s.background.Go(func() {
		for retry.Sleep(s.ctx, 100*time.Millisecond) {
			if err := s.source.step(s.ctx); err != nil {
				s.fail("the source: %v", err)
			}
		}
	})
	return s
}

func keptOnFailure(t *testing.T) string {
	dir, err := os.MkdirTemp("", "driftgate-chaos-")
	require.NoError(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("the members' logs are kept in", dir)
		} else {
			require.NoError(t, os.RemoveAll(dir))
		}
	})
	return dir
}

// newClient goes past the proxy that the broker advertises, so that a cut hits members only.
func (s *site) newClient(options ...kgo.Opt) *kgo.Client {
	direct := kgo.Dialer(func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, s.kafka.Brokers()[0])
	})
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(s.kafka.Brokers()...), direct, kgo.AlwaysRetryEOF(), kgo.MetadataMinAge(100*time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return 100 * time.Millisecond }))...)
	require.NoError(s.t, err)
	s.t.Cleanup(client.Close)
	return client
}

func (s *site) createSource(seed uint64, registryURL string) {
	connector, err := debeziumsim.NewConnector("shop", registryURL)
	require.NoError(s.t, err)
	s.source = &source{connector: connector, client: s.client, random: rand.New(rand.NewPCG(seed, 1)), unresolved: s.operator.unresolved}
	for i, name := range []string{"rows1", "rows2", "rows3", "log1", "log2", "log3", "cut", "picky", "loaded"} {
		require.NoError(s.t, s.source.create(s.ctx, name))
		_, err := s.admin.CreateTopic(s.ctx, partitions, 1, nil, s.source.tables[i].writer.Topic)
		require.NoError(s.t, err)
	}
	_, err = s.admin.CreateTopic(s.ctx, 1, 1, nil, notificationTopic)
	require.NoError(s.t, err)
}

func (s *site) fail(format string, args ...any) { s.cancel(fmt.Errorf(format, args...)) }

// sql lends a new connection to the warehouse, past the proxies.
func (s *site) sql(ctx context.Context, work func(*pgx.Conn) error) error {
	conn, err := pgx.Connect(ctx, s.postgres.DSN()+"&statement_timeout=0&default_transaction_read_only=off")
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close(ctx) }()
	return work(conn)
}

func (s *site) exec(statements string) error {
	return s.sql(s.ctx, func(conn *pgx.Conn) error {
		_, err := conn.Exec(s.ctx, statements)
		return err
	})
}

// insist runs statements, however often the warehouse is down.
func (s *site) insist(statements string) {
	var err error
	if !until(s.ctx, patience, func() bool { err = s.exec(statements); return err == nil }) {
		s.fail("%s: %v", statements, err)
	}
}

// refusals counts the errors with an SQLSTATE that the warehouse has given the members.
func (s *site) refusals(state string) (count int64) {
	for _, m := range s.members {
		count += m.warehouse.countErrors(state)
	}
	return count
}

// joined lists the group's members: a static one by its instance id, others by their client id.
func (s *site) joined() (ids []string, err error) {
	groups, err := s.admin.DescribeGroups(s.ctx, pipeline)
	if err != nil {
		return nil, err
	}
	for _, m := range groups[pipeline].Members {
		ids = append(ids, *cmp.Or(m.InstanceID, &m.ClientID))
	}
	return ids, groups.Error()
}

// flakyRegistry stands between the members and the registry.
type flakyRegistry struct {
	url              string
	failing, refused atomic.Int64
}

func newFlakyRegistry(t *testing.T, target string) *flakyRegistry {
	address, err := url.Parse(target)
	require.NoError(t, err)
	r, relay := &flakyRegistry{}, httputil.NewSingleHostReverseProxy(address)
	relay.ErrorHandler = func(http.ResponseWriter, *http.Request, error) {} // the member was killed
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if r.failing.Load() == 0 {
			relay.ServeHTTP(w, request)
			return
		}
		switch r.refused.Add(1) % 4 {
		case 0:
			w.WriteHeader(http.StatusServiceUnavailable)
		case 1:
			http.Error(w, `{"error_code":50001,"message":"Error in the backend data store"}`, http.StatusInternalServerError)
		case 2:
			_, _ = w.Write([]byte("<html>Down for maintenance</html>"))
		default:
			panic(http.ErrAbortHandler)
		}
	}))
	t.Cleanup(server.Close)
	r.url = server.URL
	return r
}

// until reports whether a condition came to hold within the limit.
func until(ctx context.Context, limit time.Duration, holds func() bool) bool {
	for deadline := time.Now().Add(limit); !holds(); {
		if time.Now().After(deadline) || !retry.Sleep(ctx, 100*time.Millisecond) {
			return false
		}
	}
	return true
}
