package source

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/retry"
	"github.com/driftgate/driftgate/internal/status"
	"github.com/driftgate/driftgate/internal/testenv/pgtest"
	"github.com/driftgate/driftgate/internal/testenv/rig"
	"github.com/driftgate/driftgate/processor"
)

type row = debeziumsim.Row

var (
	sharedServer *pgtest.Server
	databases    atomic.Int32
)

func TestMain(m *testing.M) {
	code := pgtest.Main(m)
	if sharedServer != nil {
		_ = sharedServer.Close()
	}
	os.Exit(code)
}

var startShared = sync.OnceValue(func() (err error) {
	sharedServer, err = pgtest.Start(sourceSettings...)
	if err == nil {
		err = prepare(sharedServer)
	}
	return err
})

var sourceSettings = []string{"wal_level=logical", "fsync=off", "full_page_writes=off", "max_replication_slots=100", "max_connections=200"}

// prepare makes the reading role, and takes the log past the positions that the records have.
func prepare(server *pgtest.Server) error {
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, server.DSN())
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, "CREATE ROLE reader LOGIN"+strings.Repeat("; SELECT pg_logical_emit_message(false, 'pad', ''), pg_switch_wal()", 4))
	return err
}

// site is a rig with a source.
type site struct {
	*rig.Rig
	t    *testing.T
	name string
	db   *pgxpool.Pool
	dsn  string
	// sending is held from a change at the source until its record is in Kafka. The slot is confirmed only between two.
	sending sync.Mutex
}

func onEachSink(t *testing.T, test func(*site)) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) { test(newSite(t, r, fmt.Sprint("shop", databases.Add(1)))) })
}

// onPostgres is for what does not depend on the sink.
func onPostgres(t *testing.T) *site {
	t.Parallel()
	return newSite(t, rig.New(t, rig.Postgres), fmt.Sprint("shop", databases.Add(1)))
}

func newSite(t *testing.T, r *rig.Rig, name string) *site {
	pgtest.DSN(t) // It skips the test where there is no PostgreSQL.
	require.NoError(t, startShared())
	return siteOn(t, r, sharedServer, name)
}

func siteOn(t *testing.T, r *rig.Rig, server *pgtest.Server, name string) *site {
	s := &site{Rig: r, t: t, name: name}
	s.db, s.dsn = newDatabase(t, server, name)
	var err error
	s.Connector, err = debeziumsim.NewConnector(name, r.Registry.URL())
	require.NoError(t, err)
	s.sql("SELECT pg_create_logical_replication_slot(current_database(), 'pgoutput')")
	ctx, cancel := context.WithCancel(context.Background())
	var confirming sync.WaitGroup
	confirming.Go(func() {
		for retry.Sleep(ctx, 100*time.Millisecond) {
			s.confirm()
		}
	})
	t.Cleanup(func() {
		r.Stop()
		cancel()
		confirming.Wait()
		_, _ = s.db.Exec(context.Background(), "SELECT pg_drop_replication_slot(current_database())")
	})
	s.configure()
	return s
}

// newDatabase returns a pool for the tests, and the reading role's URL.
func newDatabase(t *testing.T, server *pgtest.Server, name string) (*pgxpool.Pool, string) {
	admin, err := pgx.Connect(t.Context(), server.DSN())
	require.NoError(t, err)
	defer admin.Close(t.Context())
	_, err = admin.Exec(t.Context(), "CREATE DATABASE "+name)
	require.NoError(t, err)
	dsn := strings.Replace(server.DSN(), "/postgres?", "/"+name+"?", 1)
	db, err := pgxpool.New(t.Context(), dsn)
	require.NoError(t, err)
	t.Cleanup(db.Close)
	_, err = db.Exec(t.Context(), "ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO reader")
	require.NoError(t, err)
	return db, strings.Replace(dsn, "postgres@", "reader@", 1)
}

// confirm tells the slot what a connector would once its records are in Kafka.
func (s *site) confirm() {
	var lsn string
	s.sending.Lock()
	err := s.db.QueryRow(context.Background(), "SELECT pg_current_wal_flush_lsn()::text").Scan(&lsn)
	s.sending.Unlock()
	if err == nil {
		_, _ = s.db.Exec(context.Background(), "SELECT pg_replication_slot_advance(current_database(), $1)", lsn)
	}
}

func (s *site) source() string { return fmt.Sprintf("source: {type: postgres, dsn: %q}", s.dsn) }

func (s *site) configure(settings ...string) { s.Configure(append(settings, s.source())...) }

// sql changes the source, and sends no record.
func (s *site) sql(statement string, args ...any) {
	s.t.Helper()
	_, err := s.db.Exec(s.t.Context(), statement, args...)
	require.NoError(s.t, err)
}

// change changes the source, and then sends the records that it gives.
func (s *site) change(statement string, records func() []*kgo.Record) {
	s.t.Helper()
	s.sending.Lock()
	defer s.sending.Unlock()
	s.sql(statement)
	s.Send(0, records()...)
}

var people = rig.Table("people", rig.Column("city", debeziumsim.Text), rig.Column("age", debeziumsim.Int32))

// withPeople makes that table with some rows, and snapshots it.
func (s *site) withPeople(count int) *debeziumsim.Writer {
	w := s.Writer(people)
	s.change(fmt.Sprintf(`CREATE TABLE people (id int PRIMARY KEY, city text, age int);
		INSERT INTO people SELECT n, 'city ' || n, n FROM generate_series(1, %d) n`, count), func() (records []*kgo.Record) {
		for n := 1; n <= count; n++ {
			records = append(records, w.Snapshot(row{n, fmt.Sprint("city ", n), n}))
		}
		return records
	})
	return w
}

func one(record func() *kgo.Record) func() []*kgo.Record {
	return func() []*kgo.Record { return []*kgo.Record{record()} }
}

// flows is Flows, with the member in its group, so that a command does not take the table for ownerless.
func (s *site) flows() {
	s.t.Helper()
	s.Flows()
	s.Await("a member", func() bool { return len(s.Status().Members) > 0 })
}

type comparison struct {
	Name string
	processor.Comparison
}

// verify requires an exit code, and returns the tables by name.
func (s *site) verify(code int, flags ...string) map[string]comparison {
	s.t.Helper()
	stdout, _ := s.Command(code, append([]string{"verify", rig.Pipeline, "--json"}, flags...)...)
	var out struct{ Tables []comparison }
	require.NoError(s.t, json.Unmarshal([]byte(stdout), &out), stdout)
	tables := map[string]comparison{}
	for _, c := range out.Tables {
		tables[c.Name] = c
	}
	return tables
}

// counts gives rows, missing, extra, different and mended.
func (c comparison) counts() [5]int64 {
	return [5]int64{c.Rows, c.Missing, c.Extra, c.Different, c.Mended}
}

func (s *site) table(name string) status.Table {
	tables := s.Status().Tables
	if at := slices.IndexFunc(tables, func(t status.Table) bool { return t.Name == name }); at >= 0 {
		return tables[at]
	}
	return status.Table{}
}

func (s *site) awaitPeople(state status.State) status.Table {
	s.t.Helper()
	const name = "public.people"
	var table status.Table
	s.Await(name+" to be "+string(state), func() bool { table = s.table(name); return table.Status == state })
	return table
}

func (s *site) sourceRows(query string) []string {
	s.t.Helper()
	rows, err := s.db.Query(s.t.Context(), query, pgx.QueryExecModeSimpleProtocol)
	require.NoError(s.t, err)
	all, err := pgx.CollectRows(rows, func(r pgx.CollectableRow) (string, error) {
		var cells []string
		for _, cell := range r.RawValues() {
			cells = append(cells, map[bool]string{true: "NULL", false: string(cell)}[cell == nil])
		}
		return strings.Join(cells, "|"), nil
	})
	require.NoError(s.t, err)
	return all
}

// same asserts that a query gives the same rows on both sides.
func (s *site) same(query string) {
	s.t.Helper()
	assert.ElementsMatch(s.t, s.sourceRows(query), s.Select(query))
}

// awaitSame waits until it does, with the table green.
func (s *site) awaitSame(name, query string) {
	s.t.Helper()
	want := slices.Sorted(slices.Values(s.sourceRows(query)))
	s.Await(name+" to be equal and green", func() bool {
		_, code := s.Try("query", rig.Pipeline, query)
		exists := code == 0 || s.Sink == rig.Iceberg && s.table(name).Status == status.Running
		return exists && slices.Equal(want, slices.Sorted(slices.Values(s.Select(query)))) && s.table(name).Status == status.Running
	})
}
