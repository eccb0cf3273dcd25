//go:build stack

package bench

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"maps"
	"math/big"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/testenv/stack"
)

const (
	bareBatch = 50_000
	bareTable = `(id bigint, seq int, quantity int, status text, email text, note text, total numeric(12,2), score float8, active boolean, placed timestamp)`
)

func (s *site) intoPostgres(b *testing.B, w *workload) *catchUp {
	return s.intoPostgresWith(b, s.program, w)
}

func (s *site) intoPostgresWith(b *testing.B, program string, w *workload) *catchUp {
	db, drop := s.newWarehouse(b)
	defer drop()
	stop := run(b, program, s.configure(b, w, db.sink()))
	c := &catchUp{events: len(w.ids), tenths: []time.Time{db.awaitTable()}}
	await(b, "the last row", 20*time.Millisecond+time.Duration(len(w.tables))*time.Millisecond/2, func() bool { return c.note(db.written(), time.Now()) })
	c.peak = stop()
	w.verify(b, db.query)
	return c
}

// barePostgres stages and merges rows that are already folded and encoded.
func (s *site) barePostgres(b *testing.B, w *workload, batches [][]byte) float64 {
	db, drop := s.newWarehouse(b)
	defer drop()
	var updates []string
	for _, f := range fields {
		updates = append(updates, f.name+" = excluded."+f.name)
	}
	began := time.Now()
	db.exec("CREATE TABLE t0 " + strings.Replace(bareTable, "bigint", "bigint PRIMARY KEY", 1))
	db.exec("CREATE TEMPORARY TABLE stage " + bareTable + " ON COMMIT DELETE ROWS")
	for _, batch := range batches {
		db.exec("BEGIN")
		_, err := db.conn.PgConn().CopyFrom(b.Context(), bytes.NewReader(batch), "COPY stage FROM STDIN (FORMAT binary)")
		require.NoError(b, err)
		db.exec("INSERT INTO t0 SELECT * FROM stage ON CONFLICT (id) DO UPDATE SET " + strings.Join(updates, ", "))
		db.exec("COMMIT")
	}
	rate := float64(len(w.ids)) / time.Since(began).Seconds()
	w.verify(b, db.query)
	return rate
}

func encodeForCopy(b *testing.B, w *workload) (batches [][]byte) {
	types := pgtype.NewMap()
	oids := []uint32{
		pgtype.Int8OID, pgtype.Int4OID, pgtype.Int4OID, pgtype.TextOID, pgtype.TextOID, pgtype.TextOID,
		pgtype.NumericOID, pgtype.Float8OID, pgtype.BoolOID, pgtype.TimestampOID,
	}
	for _, batch := range w.foldedBatches(bareBatch) {
		data := []byte("PGCOPY\n\xff\r\n\x00\x00\x00\x00\x00\x00\x00\x00\x00")
		for _, event := range batch {
			data = binary.BigEndian.AppendUint16(data, baseWidth)
			for i, value := range rowOf(event[0], event[1], baseWidth) {
				if oids[i] == pgtype.NumericOID {
					value = pgtype.Numeric{Int: big.NewInt(int64(event[1])), Exp: -2, Valid: true}
				}
				at := len(data)
				var err error
				if data, err = types.Encode(oids[i], pgtype.BinaryFormatCode, value, append(data, 0, 0, 0, 0)); err != nil {
					b.Fatal(err)
				}
				binary.BigEndian.PutUint32(data[at:], uint32(len(data)-at-4))
			}
		}
		batches = append(batches, append(data, 0xff, 0xff))
	}
	return batches
}

// jdbcSink runs Debezium's JDBC sink under the best tuning found for it, on a worker of its own.
func (s *site) jdbcSink(b *testing.B, w *workload) (rate, peak float64) {
	db, drop := s.newWarehouse(b)
	defer drop()
	connect, err := stack.StartConnect(s.kafka.Brokers(), stack.ConnectOptions{Plugins: []stack.Plugin{stack.Apicurio, stack.JDBCSink}, JVM: []string{"-Xmx2g"}})
	require.NoError(b, err)
	defer connect.Close()
	settings := map[string]string{
		"connector.class": "io.debezium.connector.jdbc.JdbcSinkConnector", "topics": w.tables[0].Topic,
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
	w := s.workload(b, *events, 1, baseWidth)
	batches := encodeForCopy(b, w)
	rates := sideBySide(func() float64 { return s.intoPostgres(b, w).rate(0, 10) }, func() float64 { return s.barePostgres(b, w, batches) })
	report("PostgreSQL, against the bare loader", fmt.Sprintf("%.0f%%", 100*rates[0]/rates[1]), "%.0f and %.0f events/s", rates[0], rates[1])
}

func BenchmarkPeer(b *testing.B) {
	s := open(b)
	w := s.workload(b, *events, 1, baseWidth)
	var peak float64
	rates := sideBySide(func() float64 { return s.intoPostgres(b, w).rate(0, 10) }, func() (rate float64) {
		rate, peak = s.jdbcSink(b, w)
		return rate
	})
	report("PostgreSQL, against the JDBC sink", fmt.Sprintf("%.1f times", rates[0]/rates[1]), "%.0f and %.0f events/s; the peer took %.0f MB", rates[0], rates[1], peak)
}

func BenchmarkShapes(b *testing.B) {
	const tables, width = 500, 200
	s := open(b)
	base, wide := s.workload(b, *events, 1, baseWidth), s.workload(b, *events/5, 1, width)
	many := s.workload(b, *events, tables, baseWidth)
	values := func(w *workload) func() float64 {
		return func() float64 { return s.intoPostgres(b, w).rate(0, 10) * float64(w.width) }
	}
	rates := sideBySide(values(base), values(many), values(wide))
	report("500 tables, against one", fmt.Sprintf("%.0f%%", 100*rates[1]/rates[0]), "%.0f and %.0f values/s", rates[1], rates[0])
	report("200 columns, against ten", fmt.Sprintf("%.0f%%", 100*rates[2]/rates[0]), "%.0f and %.0f values/s", rates[2], rates[0])
	s.discard(b, many) // or the broker would tend its partitions through the other benchmarks
}

func (s *site) discard(b *testing.B, w *workload) {
	var topics []string
	for _, table := range w.tables {
		topics = append(topics, table.Topic)
	}
	_, err := s.admin.DeleteTopics(b.Context(), topics...)
	require.NoError(b, err)
	maps.DeleteFunc(s.made, func(_ string, made *workload) bool { return made == w })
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
	base, long := s.workload(b, *events, 1, baseWidth), s.workload(b, 10**events, 1, baseWidth)
	short, run := s.intoPostgres(b, base), s.intoPostgres(b, long)
	report("Peak memory with PostgreSQL", fmt.Sprintf("%.0f MB", short.peak), "%.0f MB at ten times the backlog, %.0f MB with the sink stalled", run.peak, s.stalled(b, long))
	reportGrowth("PostgreSQL", run)
}

func reportGrowth(sink string, run *catchUp) {
	first, last := run.rate(0, 1), run.rate(9, 10)
	report(sink+", last tenth against the first", fmt.Sprintf("%.0f%%", 100*last/first), "%.0f and %.0f events/s, of %d events", last, first, run.events)
}
