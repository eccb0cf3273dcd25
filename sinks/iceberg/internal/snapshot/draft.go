package snapshot

import (
	"context"
	"errors"
	"io/fs"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks/iceberg/internal/catalog"
	"github.com/driftgate/driftgate/sinks/iceberg/internal/datafile"
)

// Options says under which lease a table is written, and how it is kept.
type Options struct {
	Epoch int64
	// Maintain has each commit merge small delete files, and expire all but KeepSnapshots snapshots.
	Maintain      bool
	KeepSnapshots int
}

// Draft is a table's next snapshot, for one goroutine. It writes files as it goes, which no reader sees before a commit.
type Draft struct {
	Table *catalog.Table
	Base  *Contents

	id      int64
	options Options
	files   catalog.Files
	cache   *Cache
	// schema is the draft's, and widest the one with its highest field id.
	schema, widest *iceberg.Schema
	added          []*File
	deleted        positions
	written        []string
}

// NewDraft starts from a table's current snapshot. The draft's files can be reached for as long as ctx lasts.
func NewDraft(ctx context.Context, t *catalog.Table, cache *Cache, options Options) (*Draft, error) {
	files, err := t.Files(ctx)
	if err != nil {
		return nil, err
	}
	base, err := cache.Read(ctx, t, files)
	schema := t.CurrentSchema()
	return &Draft{Table: t, Base: base, id: newID(), options: options, files: files, cache: cache, schema: schema, widest: schema, deleted: positions{}}, err
}

func newID() int64 { return 1 + rand.Int64N(math.MaxInt64) }

// Schema is the one that rows are read and written with.
func (d *Draft) Schema() *iceberg.Schema { return d.schema }

// SetSchema changes it.
func (d *Draft) SetSchema(schema *iceberg.Schema) {
	if d.schema = schema; schema.HighestFieldID() >= d.widest.HighestFieldID() {
		d.widest = schema
	}
}

// NextFieldID returns one that the table has never had.
func (d *Draft) NextFieldID() int { return max(d.Table.LastColumnID(), d.widest.HighestFieldID()) + 1 }

// Changed reports whether there is anything to commit.
func (d *Draft) Changed() bool {
	return len(d.added)+len(d.deleted) > 0 || !d.schema.Equals(d.Table.CurrentSchema())
}

// Added returns the data files that the draft has added.
func (d *Draft) Added() []*File { return d.added }

// Files returns all the data files, with their deletes as they were before the draft.
func (d *Draft) Files() []*File { return slices.Concat(d.Base.Files, d.added) }

// Live returns the positions in a file that neither the base nor the draft has deleted.
func (d *Draft) Live(f *File) *roaring.Bitmap {
	live := f.Live()
	if rows := d.deleted[f.Path]; rows != nil {
		live.AndNot(rows)
	}
	return live
}

// Delete removes a row that the base does not delete. It reports false if the draft has removed it already.
func (d *Draft) Delete(f *File, position uint32) bool {
	return d.deleted.of(f.Path).CheckedAdd(position)
}

// DeleteAll removes live rows.
func (d *Draft) DeleteAll(f *File, rows *roaring.Bitmap) {
	if !rows.IsEmpty() {
		d.deleted.of(f.Path).Or(rows)
	}
}

// Read is datafile.Source's, of one of the table's files.
func (d *Draft) Read(ctx context.Context, f *File, fields []iceberg.NestedField, rows *roaring.Bitmap, visit datafile.Visitor) error {
	return datafile.Source{Files: d.files, Path: f.Path, Mapping: d.Table.NameMapping()}.Read(ctx, fields, rows, visit)
}

// TargetSize is how large a table's data files should grow.
func TargetSize(t *catalog.Table) int64 {
	return int64(t.Properties().GetInt(table.WriteTargetFileSizeBytesKey, 128<<20))
}

// Append adds the rows that produce gives, in their order, as new files. Each row has a value for each
// field of the schema, whose bytes must last until Append returns. Until produce returns, another goroutine may read and delete rows.
func (d *Draft) Append(produce func(add func(row []schemas.Value) error) error) (added []*File, err error) {
	var w *datafile.Writer
	finish := func() error {
		data, err := w.Close()
		if w = nil; err == nil {
			added = append(added, newFile(data, math.MaxInt64))
		}
		return err
	}
	target := TargetSize(d.Table)
	err = produce(func(row []schemas.Value) (err error) {
		if w == nil {
			if w, err = d.newWriter("data.parquet", iceberg.EntryContentData, d.schema, d.Table.Properties()); err != nil {
				return err
			}
		}
		if err := w.Add(row); err != nil || w.Size() < target {
			return err
		}
		return finish()
	})
	if w != nil && err != nil {
		w.Abort()
	} else if w != nil {
		err = finish()
	}
	d.added = append(d.added, added...)
	return added, err
}

// TakeOver adds the files of a draft that started from an earlier snapshot, and only appended.
func (d *Draft) TakeOver(earlier *Draft) {
	d.added, d.written = append(d.added, earlier.added...), append(d.written, earlier.written...)
}

func (d *Draft) newWriter(ending string, content iceberg.ManifestEntryContent, schema *iceberg.Schema, properties iceberg.Properties) (*datafile.Writer, error) {
	path := d.newPath(d.Table.DataFolder(), ending)
	out, err := d.files.Create(path)
	if err != nil {
		return nil, err
	}
	return datafile.NewWriter(out, datafile.Target{
		FilePath: path, Schema: schema, Spec: d.Table.PartitionSpec(), Content: content, FormatVersion: d.Table.Version(), Properties: properties,
	}), nil
}

func (d *Draft) newPath(folder, ending string) string {
	d.written = append(d.written, folder+"/"+fileName(d.Table, d.options.Epoch, ending))
	return d.written[len(d.written)-1]
}

// Discard removes the draft's files. No commit may have taken them, or be able to.
func (d *Draft) Discard() {
	for _, path := range d.written {
		if err := d.files.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			break // The store is out of reach. A sweep finds what is left.
		}
	}
	d.written = nil
}
