//go:build stack

package bench

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/testenv/stack"
)

// contender is a program with the settings that it gets beside its sink.
type contender struct {
	program   string
	masked    []string
	unstamped bool
}

func (s *site) intoPostgres(b *testing.B, w *workload) *catchUp {
	db, drop := s.newWarehouse(b)
	defer drop()
	return s.catchUpWith(b, contender{program: s.program}, w, db)
}

func (s *site) catchUpWith(b *testing.B, with contender, w *workload, db *warehouse) *catchUp {
	sink := db.sink()
	if with.masked != nil {
		sink += fmt.Sprintf(", mask_key: %s, mask_columns: {t0: [%s]}", strings.Repeat("k", 32), strings.Join(with.masked, ", "))
	}
	if with.unstamped {
		sink += ", synced_at: false"
	}
	stop := run(b, with.program, s.configure(b, w, sink))
	c := &catchUp{events: w.events, tenths: []time.Time{db.awaitTable()}}
	await(b, "the last row", 50*time.Millisecond+time.Duration(w.tables)*time.Millisecond/2, func() bool { return c.note(db.written(), time.Now()) })
	c.peak = stop()
	w.verify(b, db.query, with.masked...)
	return c
}

// rateOf makes a contestant.
func (s *site) rateOf(b *testing.B, with contender, w *workload) func() float64 {
	return func() float64 {
		db, drop := s.newWarehouse(b)
		defer drop()
		return s.catchUpWith(b, with, w, db).rate(0, 10)
	}
}

// jdbcSink runs Debezium's JDBC sink under the best tuning found for it, on a worker of its own.
func (s *site) jdbcSink(b *testing.B, w *workload) (rate, peak float64) {
	db, drop := s.newWarehouse(b)
	defer drop()
	connect, err := stack.StartConnect(s.kafka.Brokers(), stack.ConnectOptions{Plugins: []stack.Plugin{stack.Apicurio, stack.JDBCSink}, JVM: []string{"-Xmx2g"}})
	require.NoError(b, err)
	defer connect.Close()
	settings := map[string]string{
		"connector.class": "io.debezium.connector.jdbc.JdbcSinkConnector", "topics": w.writers[0].Topic,
		"connection.url":      fmt.Sprintf("jdbc:postgresql://127.0.0.1:%d/%s?reWriteBatchedInserts=true", s.postgres.Port(), db.conn.Config().Database),
		"connection.username": "postgres", "connection.password": "unused", "collection.name.format": "t0",
		"insert.mode": "upsert", "primary.key.mode": "record_key", "delete.enabled": "true", "schema.evolution": "basic",
		"tasks.max": "2", "batch.size": "10000", "use.reduction.buffer": "true",
		"consumer.override.max.poll.records": "10000", "consumer.override.max.partition.fetch.bytes": "8388608",
	}
	maps.Copy(settings, s.registry.ConverterSettings())
	registered := make(chan error, 1)
	go func() { registered <- connect.Register(b.Context(), s.name("peer"), settings) }()
	began := db.awaitTable()
	require.NoError(b, <-registered)
	ended := await(b, "the peer's last row", 100*time.Millisecond, func() bool {
		return db.query(fmt.Sprintf("SELECT count(*) FROM t0 WHERE id >= %d", len(w.lastSeq[0])-partitions)) == fmt.Sprint(partitions)
	})
	w.verify(b, db.query)
	return float64(len(w.ids)) / ended.Sub(began).Seconds(), peakMemory(connect.Pid())
}

func BenchmarkPostgres(b *testing.B) {
	s := open(b)
	w := s.workload(b, base())
	batches := encodeForCopy(b, w, bareBatch)
	rates := sideBySide(s.rateOf(b, contender{program: s.program}, w), func() float64 { return s.barePostgres(b, w, batches) },
		s.rateOf(b, contender{program: s.program, masked: []string{"email"}}, w), s.rateOf(b, contender{program: s.program, unstamped: true}, w))
	reportShare("PostgreSQL, against the bare loader", rates[0], rates[1], "events/s")
	reportShare("With _dg_synced_at, against without", rates[0], rates[3], "events/s")
	reportShare("One masked column, against none", rates[2], rates[0], "events/s")
}

func BenchmarkPeer(b *testing.B) {
	s := open(b)
	w := s.workload(b, base())
	var peak float64
	rates := sideBySide(s.rateOf(b, contender{program: s.program}, w), func() (rate float64) {
		rate, peak = s.jdbcSink(b, w)
		return rate
	})
	report("PostgreSQL, against the JDBC sink", fmt.Sprintf("%.1f times", rates[0]/rates[1]), "%.0f and %.0f events/s; the peer took %.0f MB", rates[0], rates[1], peak)
}

func BenchmarkShapes(b *testing.B) {
	s := open(b)
	many := s.workload(b, shape{events: *events, tables: 500, width: baseWidth})
	defer s.discard(b, many)
	peaks := map[int]float64{}
	values := func(w *workload) func() float64 {
		return func() float64 {
			c := s.intoPostgres(b, w)
			peaks[w.width] = max(peaks[w.width], c.peak)
			return c.rate(0, 10) * float64(w.width)
		}
	}
	rates := sideBySide(values(s.workload(b, base())), values(many), values(s.workload(b, shape{events: *events / 5, tables: 1, width: 200})))
	reportShare("500 tables, against one", rates[1], rates[0], "values/s")
	reportShare("200 columns, against ten", rates[2], rates[0], "values/s")
	report("Peak memory with 200 columns", fmt.Sprintf("%.0f MB", peaks[200]), "the most of any round")
}

func BenchmarkKeys(b *testing.B) {
	s := open(b)
	random, updates := base(), base().times(2)
	random.uuidKeys, updates.mix = true, insertsThenUpdates
	program, updated := contender{program: s.program}, s.workload(b, updates)
	rates := sideBySide(s.rateOf(b, program, s.workload(b, base())), s.rateOf(b, program, s.workload(b, random)),
		func() float64 { return s.intoPostgres(b, updated).rate(5, 10) })
	reportShare("Random UUID keys, against rising numbers", rates[1], rates[0], "events/s")
	reportShare("All updates, against the base mix", rates[2], rates[0], "events/s")
}

// BenchmarkSnapshot empties the table that driftgate has filled, and copies the same rows into it from a file.
func BenchmarkSnapshot(b *testing.B) {
	s := open(b)
	rows := base().times(10)
	rows.mix = snapshot
	w := s.workload(b, rows)
	defer s.discard(b, w)
	db, drop := s.newWarehouse(b)
	defer drop()
	rate := s.catchUpWith(b, contender{program: s.program}, w, db).rate(0, 10)

	file, err := os.Create(filepath.Join(b.TempDir(), "rows"))
	require.NoError(b, err)
	defer file.Close()
	buffered := bufio.NewWriterSize(file, 1<<20)
	_, err = db.conn.PgConn().CopyTo(b.Context(), buffered, "COPY t0 TO STDOUT (FORMAT binary)")
	require.NoError(b, errors.Join(err, buffered.Flush(), file.Sync()))
	_, err = file.Seek(0, io.SeekStart)
	require.NoError(b, err)
	db.exec("TRUNCATE t0")
	db.exec("CHECKPOINT")
	began := time.Now()
	tag, err := db.conn.PgConn().CopyFrom(b.Context(), file, "COPY t0 FROM STDIN (FORMAT binary)")
	require.NoError(b, err)
	require.EqualValues(b, w.events, tag.RowsAffected())
	reportShare("A snapshot, against COPY", rate, float64(w.events)/time.Since(began).Seconds(), "rows/s")
}

// stalled returns the peak memory of a member whose sink hangs, with a large backlog to fetch.
func (s *site) stalled(b *testing.B, w *workload) float64 {
	db, drop := s.newWarehouse(b)
	defer drop()
	stop := run(b, s.program, s.configure(b, w, db.sink()))
	db.awaitTable()
	await(b, "the catch-up to be under way", 20*time.Millisecond, func() bool { return db.written() >= *events/2 })
	db.exec("BEGIN; LOCK TABLE t0")
	time.Sleep(15 * time.Second)
	db.exec("ROLLBACK")
	return stop()
}

func BenchmarkPostgresAtLength(b *testing.B) {
	s := open(b)
	long := s.workload(b, base().times(10))
	short, run := s.intoPostgres(b, s.workload(b, base())), s.intoPostgres(b, long)
	report("Peak memory with PostgreSQL", fmt.Sprintf("%.0f MB", short.peak), "%.0f MB at ten times the backlog, %.0f MB with the sink stalled", run.peak, s.stalled(b, long))
	reportGrowth("PostgreSQL", run)
}

func reportGrowth(sink string, run *catchUp) {
	first, last := run.rate(0, 1), run.rate(9, 10)
	report(sink+", last tenth against the first", fmt.Sprintf("%.0f%%", 100*last/first), "%.0f and %.0f events/s; %.0f over all %d events", last, first, run.rate(0, 10), run.events)
}
