package datafile

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/apache/iceberg-go"
	iceio "github.com/apache/iceberg-go/io"

	"github.com/driftgate/driftgate/schemas"
)

// fewRows is the most that are fetched page by page. For more, whole columns take fewer requests.
const fewRows = 16

// Visitor is shown a row and its position in its file. The slice is used again, and the values last.
type Visitor func(position uint32, row []schemas.Value) error

// Source is a file to read.
type Source struct {
	Files iceio.IO
	Path  string
	// Mapping gives the field ids of a file that was imported without any.
	Mapping iceberg.NameMapping
}

// columns returns the file's column for each field id.
func (s Source) columns(stored *schema.Schema) (map[int]int, error) {
	byID := map[int]int{}
	for i := range stored.NumColumns() {
		column := stored.Column(i)
		if id := column.SchemaNode().FieldID(); id >= 0 {
			byID[int(id)] = i
		} else if s.Mapping == nil {
			return nil, fmt.Errorf("%s has no field ids, and its table no name mapping; rewrite the table's files with another engine", s.Path)
		} else if at := slices.IndexFunc(s.Mapping, func(f iceberg.MappedField) bool { return slices.Contains(f.Names, column.Path()) }); at >= 0 {
			byID[s.Mapping[at].ID()] = i
		}
	}
	return byID, nil
}

// Read shows the wanted rows of a file to visit, in order, and stops at its first error. A field that the file lacks is NULL.
func (s Source) Read(ctx context.Context, fields []iceberg.NestedField, wanted *roaring.Bitmap, visit Visitor) error {
	if wanted.IsEmpty() {
		return nil
	}
	path := s.Path
	in, err := s.Files.Open(path)
	if err != nil {
		return err
	}
	defer in.Close()
	info, err := in.Stat()
	if err != nil {
		return err
	}
	properties := parquet.NewReaderProperties(memory.DefaultAllocator)
	properties.BufferedStreamEnabled = wanted.GetCardinality() <= fewRows && info.Size() > int64(len(fields))*pageBytes
	opened, err := file.NewParquetReader(in, file.WithReadProps(properties))
	if err != nil {
		return fmt.Errorf("read %s: %w", path, err)
	}
	r := &reader{path: path, fields: fields, wanted: wanted.Iterator(), visit: visit}
	if r.columns, err = s.columns(opened.MetaData().Schema); err != nil {
		return err
	}
	var first uint32
	for g := 0; g < opened.NumRowGroups() && r.wanted.HasNext(); g++ {
		group := opened.RowGroup(g)
		if err := r.readGroup(ctx, group, first); err != nil {
			return err
		}
		first += uint32(group.NumRows())
	}
	if r.wanted.HasNext() {
		return fmt.Errorf("%s has fewer rows than its manifest says", path)
	}
	return nil
}

type reader struct {
	path   string
	fields []iceberg.NestedField
	// columns has the file's column for each field id.
	columns map[int]int
	wanted  roaring.IntPeekable
	visit   Visitor
	run     []schemas.Value
}

// readGroup reads runs of rows, each from one wanted row to a later one.
func (r *reader) readGroup(ctx context.Context, group *file.RowGroupReader, first uint32) error {
	end := first + uint32(group.NumRows())
	if r.wanted.PeekNext() >= end {
		return nil
	}
	cursors, err := r.openCursors(group)
	defer func() {
		for _, c := range cursors {
			_ = c.column.Close() // It only returns buffers.
		}
	}()
	if err != nil {
		return fmt.Errorf("read %s: %w", r.path, err)
	}
	width := len(r.fields)
	longest := uint32(min(runRows, 1+runBytes*group.NumRows()/max(1, group.ByteSize())))
	var positions []uint32
	for r.wanted.HasNext() && r.wanted.PeekNext() < end {
		start := r.wanted.PeekNext()
		for positions = positions[:0]; r.wanted.HasNext() && r.wanted.PeekNext() < min(end, start+longest); {
			positions = append(positions, r.wanted.Next())
		}
		size := int(positions[len(positions)-1]-start+1) * width
		r.run = slices.Grow(r.run[:0], size)[:size]
		for _, c := range cursors {
			if err := cmp.Or(ctx.Err(), c.readRun(int64(start-first), r.run, width)); err != nil {
				return fmt.Errorf("read %s: %w", r.path, err)
			}
		}
		for _, position := range positions {
			if err := r.visit(position, r.run[int(position-start)*width:][:width]); err != nil {
				return err
			}
		}
	}
	return nil
}

// cursor is a place in a column.
type cursor struct {
	decoder
	column file.ColumnChunkReader
	// field is the column's place in a row, and next the row that comes next.
	field int
	next  int64
	// far is the gap from which a seek is quicker than a skip. Without an index of the pages, none is.
	far int64
}

func (r *reader) openCursors(group *file.RowGroupReader) (cursors []*cursor, err error) {
	for at, f := range r.fields {
		i, stored := r.columns[f.ID]
		if !stored {
			continue
		}
		chunk, err := group.MetaData().ColumnChunk(i)
		if err != nil {
			return cursors, err
		}
		c := &cursor{field: at, far: math.MaxInt64}
		if chunk.GetOffsetIndexLocation() != nil {
			c.far = 1 + 2*pageBytes*chunk.NumValues()/max(1, chunk.TotalUncompressedSize())
		}
		if c.column, err = group.Column(i); err != nil {
			return cursors, err
		}
		cursors = append(cursors, c)
		if c.decoder, err = decoderOf(c.column, f.Type); err != nil {
			return cursors, err
		}
	}
	return cursors, nil
}

func (c *cursor) readRun(start int64, run []schemas.Value, width int) (err error) {
	if gap := start - c.next; gap >= c.far {
		err = c.column.SeekToRow(start)
	} else if gap > 0 {
		_, err = c.skip(gap)
	}
	c.next = start + int64(len(run)/width)
	if err != nil {
		return err
	}
	return c.read(run, c.field, width)
}
