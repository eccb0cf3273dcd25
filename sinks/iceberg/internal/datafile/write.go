// Package datafile writes rows to Parquet files and reads them back, by Iceberg's field ids.
package datafile

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"sync"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

// The sizes count bytes before compression. Pages are small, since a kept value is fetched with its page,
// and since zstd needs no window for one under 64 KiB.
const (
	runRows       = 1024
	runBytes      = 1 << 20
	pageBytes     = 56 << 10
	rowGroupBytes = 32 << 20
	// longValue is the most that Parquet's statistics may hold.
	longValue = 4096
)

// Target says what a file is for. Its FilePath, Schema, Spec, Content and FormatVersion must be set.
type Target = table.DataFileArgs

// Writer writes one file. It keeps the bytes of its rows until it is closed.
type Writer struct {
	target   Target
	out      io.WriteCloser
	counter  counter
	fields   []iceberg.NestedField
	encoders []encoder
	parquet  *file.Writer
	group    file.BufferedRowGroupWriter
	// long marks the columns that have had a long value.
	long []bool
	// properties are those that the library reads. They are set to one of the others for each column.
	properties, bounded, unbounded parquet.WriterProperties
	// run has the rows that are not yet encoded.
	run                []schemas.Value
	runSize, groupSize int
}

// counter also hides Close from the library.
type counter struct {
	io.Writer
	size int64
}

func (c *counter) Write(p []byte) (int, error) {
	c.size += int64(len(p))
	return c.Writer.Write(p)
}

// runs has empty ones, to be used again.
var runs = sync.Pool{New: func() any { return new([]schemas.Value) }}

// NewWriter takes over out.
func NewWriter(out io.WriteCloser, target Target) *Writer {
	return &Writer{target: target, out: out, counter: counter{Writer: out}, fields: target.Schema.Fields(), long: make([]bool, target.Schema.NumFields()), run: *runs.Get().(*[]schemas.Value)}
}

// Add takes a value for each field. One that is not Present is NULL, and a *sinks.DataError if its field is required.
func (w *Writer) Add(row []schemas.Value) error {
	for i := range row {
		if w.fields[i].Required && row[i].State() != schemas.Present {
			return &sinks.DataError{Column: w.fields[i].Name, Reason: fmt.Sprintf("column %q is required, and cannot be NULL", w.fields[i].Name)}
		}
		size := len(row[i].Bytes())
		if w.runSize += 8 + size; size > longValue {
			w.long[i] = true
		}
	}
	if w.run = append(w.run, row...); len(w.run) < runRows*len(row) && w.runSize < runBytes {
		return nil
	}
	return w.encodeRun()
}

// Size is about how many bytes are written so far.
func (w *Writer) Size() int64 { return w.counter.size }

func (w *Writer) encodeRun() (err error) {
	if w.parquet == nil {
		if err := w.start(); err != nil {
			return err
		}
	}
	if w.group == nil {
		if w.group, err = w.parquet.AppendBufferedRowGroupChecked(); err != nil {
			return err
		}
	}
	err = w.eachColumn(func(i int, column file.ColumnChunkWriter) error {
		return w.encoders[i](column, w.run, i, len(w.fields))
	})
	w.groupSize += w.runSize
	if w.run, w.runSize = w.run[:0], 0; err != nil || w.groupSize < rowGroupBytes {
		return err
	}
	return w.endGroup()
}

func (w *Writer) endGroup() error {
	err := w.eachColumn(func(_ int, column file.ColumnChunkWriter) error { return column.Close() })
	w.group, w.groupSize = nil, 0
	return err
}

// eachColumn has the library store no bounds of a column with a long value. It would drop only the
// bound that is long, and some readers take a missing one for empty text, and then skip rows.
func (w *Writer) eachColumn(work func(int, file.ColumnChunkWriter) error) error {
	for i := range w.fields {
		if w.properties = w.bounded; w.long[i] {
			w.properties = w.unbounded
		}
		column, err := w.group.Column(i)
		if err == nil {
			err = work(i, column)
		}
		if err != nil {
			return fmt.Errorf("write %s: %w", w.target.FilePath, err)
		}
	}
	return nil
}

// start waits for the first run, which shows the columns that are worth a dictionary.
func (w *Writer) start() error {
	properties := []parquet.WriterProperty{
		parquet.WithCompression(compress.Codecs.Zstd), parquet.WithCompressionLevel(1),
		parquet.WithDataPageSize(pageBytes), parquet.WithBatchSize(128), parquet.WithDictionaryPageSizeLimit(4 * pageBytes), parquet.WithPageIndexEnabled(true),
	}
	nodes := make(schema.FieldList, len(w.fields))
	for i, f := range w.fields {
		l := layoutOf(f.Type)
		node, err := l.node(f)
		if err != nil {
			return err
		}
		nodes[i], w.encoders = node, append(w.encoders, l.encode)
		properties = append(properties, parquet.WithDictionaryFor(f.Name, w.repeats(i)))
	}
	w.bounded = *parquet.NewWriterProperties(append([]parquet.WriterProperty{parquet.WithMaxStatsSize(longValue)}, properties...)...)
	w.unbounded = *parquet.NewWriterProperties(append([]parquet.WriterProperty{parquet.WithMaxStatsSize(-1)}, properties...)...)
	w.properties = w.bounded
	root, err := schema.NewGroupNode("table", parquet.Repetitions.Required, nodes, -1)
	if err == nil {
		w.parquet, err = file.NewParquetWriterWithError(&w.counter, root, file.WithWriterProps(&w.properties))
	}
	return err
}

// repeats reports whether most of a column's first values are repeats.
func (w *Writer) repeats(column int) bool {
	type value struct {
		number int64
		bytes  string
	}
	const sample = 256
	distinct, rows := map[value]bool{}, 0
	for at := column; at < len(w.run) && rows < sample; at, rows = at+len(w.fields), rows+1 {
		distinct[value{w.run[at].Int(), string(w.run[at].Bytes())}] = true
	}
	return 2*len(distinct) <= rows
}

// Close ends a file that has rows, and describes it for a manifest.
func (w *Writer) Close() (described iceberg.DataFile, err error) {
	if len(w.run) > 0 {
		err = w.encodeRun()
	}
	clear(w.run[:cap(w.run)])
	runs.Put(new(w.run[:0]))
	if err == nil && w.group != nil {
		err = w.endGroup()
	}
	if err == nil {
		err = w.parquet.Close()
	}
	if err := errors.Join(err, w.out.Close()); err != nil {
		return nil, fmt.Errorf("write %s: %w", w.target.FilePath, err)
	}
	footer, err := w.parquet.FileMetadata()
	if err != nil {
		return nil, err
	}
	target := w.target
	target.Format, target.Metadata, target.FileSize = iceberg.ParquetFile, footer, w.counter.size
	target.Properties = maps.Collect(maps.All(target.Properties))
	for i, f := range w.fields {
		if w.long[i] { // The library would give the file the bounds of the row groups that have some.
			target.Properties[table.MetricsModeColumnConfPrefix+"."+f.Name] = "counts"
		}
	}
	return table.DataFileFromMetadata(target)
}

// Abort ends a file that is not wanted. The caller removes it.
func (w *Writer) Abort() { _ = w.out.Close() }
