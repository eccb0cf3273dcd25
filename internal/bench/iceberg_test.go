//go:build stack && cgo

package bench

import (
	"database/sql"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/driftgate/driftgate/internal/testenv/stack"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/iceberg"
)

var benchTable = sinks.Name{Schema: "public", Table: "t0"}

// lake is an embedded catalog, as the benchmark looks at it.
type lake struct {
	sinks.Sink
	b      *testing.B
	folder string
}

func (s *site) newLake(b *testing.B) (l lake, drop func()) {
	l = lake{b: b, folder: filepath.Join(s.dir, s.name("lake"))}
	var err error
	l.Sink, err = iceberg.Open(b.Context(), iceberg.Config{Path: l.folder})
	require.NoError(b, err)
	return l, func() { require.NoError(b, errors.Join(l.Close(), os.RemoveAll(l.folder))) }
}

// awaitTable returns when the destination appears, which is when the clock starts.
func (l lake) awaitTable(meanwhile func()) time.Time {
	return await(l.b, "a table", 5*time.Millisecond, func() bool {
		meanwhile()
		table, err := l.Describe(l.b.Context(), benchTable)
		return table != nil && err == nil
	})
}

func (l lake) written(pipeline string) (events int) {
	stored, err := l.Checkpoints(l.b.Context(), pipeline)
	require.NoError(l.b, err)
	for _, next := range gjson.GetBytes(stored[0].Progress, "topics.@values.0.partitions.@values.#.next").Array() {
		events += int(next.Int())
	}
	return events
}

func (l lake) ask(action, file string) stack.Answer {
	return stack.PyIceberg(l.b).Ask(l.b, stack.Request{Action: action, Catalog: stack.EmbeddedCatalog(l.folder), Namespace: benchTable.Schema, Table: benchTable.Table, Value: file})
}

// verify checks the rows as PyIceberg reads them.
func (l lake) verify(w *workload) {
	file := filepath.Join(l.folder, "export.parquet")
	l.ask("export", file)
	db, err := sql.Open("duckdb", "")
	require.NoError(l.b, err)
	defer db.Close()
	_, err = db.Exec(fmt.Sprintf("CREATE SCHEMA public; CREATE VIEW public.t0 AS FROM '%s'", file))
	require.NoError(l.b, err)
	w.verify(l.b, func(query string) (text string) {
		require.NoError(l.b, db.QueryRow(query).Scan(&text))
		return text
	})
}

// run starts a member, and returns the name of its pipeline.
func (l lake) run(s *site, w *workload, settings string) (pipeline string, stop func() float64) {
	path := s.configure(l.b, w, fmt.Sprintf("{type: iceberg, path: %q}%s", l.folder, settings))
	return strings.TrimSuffix(filepath.Base(path), ".yaml"), run(l.b, s.program, path)
}

func (s *site) intoIceberg(b *testing.B, w *workload) *catchUp {
	l, drop := s.newLake(b)
	defer drop()
	pipeline, stop := l.run(s, w, "")
	c := &catchUp{events: w.events, tenths: []time.Time{l.awaitTable(func() {})}}
	await(b, "the last row", 20*time.Millisecond, func() bool { return c.note(l.written(pipeline), time.Now()) })
	c.peak = stop()
	l.verify(w)
	return c
}

// arrowBatches holds each event's row, 50,000 to a batch.
func arrowBatches(w *workload) (batches []arrow.RecordBatch) {
	types := []arrow.DataType{
		arrow.PrimitiveTypes.Int64, arrow.PrimitiveTypes.Int32, arrow.PrimitiveTypes.Int32, arrow.BinaryTypes.String, arrow.BinaryTypes.String, arrow.BinaryTypes.String,
		&arrow.Decimal128Type{Precision: 12, Scale: 2}, arrow.PrimitiveTypes.Float64, arrow.FixedWidthTypes.Boolean, arrow.FixedWidthTypes.Timestamp_us,
	}
	var columns []arrow.Field
	for i, column := range tableOf("t0", baseWidth).Columns {
		columns = append(columns, arrow.Field{Name: column.Name, Type: types[i], Nullable: true})
	}
	builder := array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema(columns, nil))
	for seq, id := range w.ids {
		for i, value := range rowOf(int(id), seq, baseWidth) {
			switch column := builder.Field(i).(type) {
			case *array.Int64Builder:
				column.Append(int64(value.(int)))
			case *array.Int32Builder:
				column.Append(int32(value.(int)))
			case *array.StringBuilder:
				column.Append(value.(string))
			case *array.Decimal128Builder:
				column.Append(decimal128.FromI64(int64(value.(int))))
			case *array.Float64Builder:
				column.Append(value.(float64))
			case *array.BooleanBuilder:
				column.Append(value.(bool))
			case *array.TimestampBuilder:
				column.AppendTime(value.(time.Time))
			}
		}
		if (seq+1)%bareBatch == 0 || seq+1 == len(w.ids) {
			batches = append(batches, builder.NewRecordBatch())
		}
	}
	return batches
}

// bareParquet writes a file for each batch, with Iceberg's usual codec, and commits nothing.
func bareParquet(b *testing.B, batches []arrow.RecordBatch) float64 {
	folder, began, rows := b.TempDir(), time.Now(), int64(0)
	for i, batch := range batches {
		file, err := os.Create(filepath.Join(folder, fmt.Sprint(i, ".parquet")))
		require.NoError(b, err)
		w, err := pqarrow.NewFileWriter(batch.Schema(), struct{ io.Writer }{file}, parquet.NewWriterProperties(parquet.WithCompression(compress.Codecs.Zstd)), pqarrow.DefaultWriterProps())
		require.NoError(b, err)
		require.NoError(b, errors.Join(w.Write(batch), w.Close(), file.Sync(), file.Close()))
		rows += batch.NumRows()
	}
	return float64(rows) / time.Since(began).Seconds()
}

// apacheSink runs Iceberg's own connector, which appends each event's new row.
func (s *site) apacheSink(b *testing.B, w *workload) (rate, peak float64) {
	l, drop := s.newLake(b)
	defer drop()
	// Its tasks would race to make the namespace, and the loser would fail.
	claimed, err := l.Claim(b.Context(), sinks.TableID{Pipeline: "peer", Table: "other"}, 0)
	require.NoError(b, err)
	other := sinks.Step{Kind: sinks.CreateTable, Table: sinks.Name{Schema: benchTable.Schema, Table: "other"}, Columns: []sinks.Column{{Name: "id"}}}
	require.NoError(b, l.Alter(b.Context(), claimed, []sinks.Step{other}))
	connect, err := stack.StartConnect(s.kafka.Brokers(), stack.ConnectOptions{Plugins: []stack.Plugin{stack.Apicurio, stack.IcebergSink},
		JVM:      []string{"-Xmx2g", "-Xbootclasspath/a:" + filepath.Join(stack.Folder(b, "plugins/iceberg-sink"), "kafka")},
		Settings: map[string]string{"offset.flush.interval.ms": "1000"}}) // or its last commit would wait a minute
	require.NoError(b, err)
	defer connect.Close()
	name := s.name("peer")
	_, err = s.admin.CreateTopic(b.Context(), 1, 1, nil, name+".control")
	require.NoError(b, err)
	settings := map[string]string{
		"connector.class": "org.apache.iceberg.connect.IcebergSinkConnector", "topics": w.writers[0].Topic, "tasks.max": "2",
		"transforms": "after", "transforms.after.type": "org.apache.kafka.connect.transforms.ExtractField$Value", "transforms.after.field": "after",
		"iceberg.tables": benchTable.String(), "iceberg.tables.auto-create-enabled": "true", "iceberg.kafka.bootstrap.servers": s.kafka.Brokers()[0],
		"iceberg.catalog": "driftgate", "iceberg.catalog.type": "jdbc", "iceberg.catalog.uri": "jdbc:sqlite:" + l.folder + "/catalog.db", "iceberg.catalog.warehouse": l.folder,
		"iceberg.control.topic": name + ".control", "iceberg.control.commit.interval-ms": "1000", "iceberg.control.commit.timeout-ms": "2000",
		"consumer.override.max.poll.records": "10000", "consumer.override.max.partition.fetch.bytes": "8388608",
	}
	maps.Copy(settings, s.registry.ConverterSettings())
	registered := make(chan error, 1)
	go func() { registered <- connect.Register(b.Context(), name, settings) }()
	began := l.awaitTable(func() { require.NotContains(b, connect.Log(), "unrecoverable") })
	require.NoError(b, <-registered)
	ended := await(b, "the peer's last row", 100*time.Millisecond, func() bool {
		require.NotContains(b, connect.Log(), "unrecoverable")
		rows, _ := l.Sink.(sinks.RowCounter).CountRows(b.Context(), benchTable, 0) // The catalog may be locked.
		return rows == int64(w.events)
	})
	return float64(w.events) / ended.Sub(began).Seconds(), peakMemory(connect.Pid())
}

func BenchmarkIceberg(b *testing.B) {
	s := open(b)
	w := s.workload(b, base())
	batches := arrowBatches(w)
	rates := sideBySide(func() float64 { return s.intoIceberg(b, w).rate(0, 10) }, func() float64 { return bareParquet(b, batches) })
	reportShare("Iceberg, against a bare Parquet writer", rates[0], rates[1], "events/s")
}

func BenchmarkIcebergPeer(b *testing.B) {
	s := open(b)
	w := s.workload(b, base())
	var peak float64
	rates := sideBySide(func() float64 { return s.intoIceberg(b, w).rate(0, 10) }, func() (rate float64) {
		rate, peak = s.apacheSink(b, w)
		return rate
	})
	report("Iceberg, against Apache's sink", fmt.Sprintf("%.1f times", rates[0]/rates[1]), "%.0f and %.0f events/s; the peer took %.0f MB", rates[0], rates[1], peak)
}

// BenchmarkIcebergAtLength has the usual mix, in which five events make three keys.
func BenchmarkIcebergAtLength(b *testing.B) {
	s := open(b)
	var peaks []float64
	for _, times := range []int{1, 10} {
		keys := base()
		keys.events = keys.events * times * 5 / 3
		w := s.workload(b, keys)
		c := s.intoIceberg(b, w)
		if peaks = append(peaks, c.peak); times == 10 {
			reportGrowth("Iceberg", c)
		}
		s.discard(b, w)
	}
	report("Peak memory with Iceberg", fmt.Sprintf("%.0f MB", peaks[0]), "%d keys; %.0f MB with ten times as many", *events, peaks[1])
}
