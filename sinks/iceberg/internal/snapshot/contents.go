// Package snapshot reads what a table's current snapshot holds, and drafts the next one.
package snapshot

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/iceberg-go"

	"github.com/driftgate/driftgate/sinks/iceberg/internal/catalog"
)

// File is a data file. Nothing in it ever changes.
type File struct {
	Path string
	Size int64
	// Rows counts the deleted ones too.
	Rows    uint32
	Deleted *roaring.Bitmap

	data     iceberg.DataFile
	sequence int64
	// deletes are the files that Deleted comes from.
	deletes []*deleteFile
}

func newFile(data iceberg.DataFile, sequence int64) *File {
	return &File{Path: data.FilePath(), Size: data.FileSizeBytes(), Rows: uint32(data.Count()), Deleted: roaring.New(), data: data, sequence: sequence}
}

// Live returns the positions that are not deleted.
func (f *File) Live() *roaring.Bitmap { return roaring.Flip(f.Deleted, 0, uint64(f.Rows)) }

// LiveRows counts them.
func (f *File) LiveRows() int64 { return int64(f.Rows) - int64(f.Deleted.GetCardinality()) }

// Contents is the files of one snapshot. Nothing in it ever changes.
type Contents struct {
	// List is the path of the manifest list, and so tells one Contents from another.
	List  string
	Files []*File

	byPath    map[string]*File
	manifests []*manifest
	deletes   []*deleteFile
	sequence  int64
	// obstacle says why the sink cannot tell the rows from these files, if it cannot.
	obstacle string
}

// File returns the data file with a path, or nil.
func (c *Contents) File(path string) *File { return c.byPath[path] }

// Rows counts the rows that are not deleted.
func (c *Contents) Rows() (rows int64) {
	for _, f := range c.Files {
		rows += f.LiveRows()
	}
	return rows
}

// Cache reads one table's snapshots. It keeps the newest, so that the next costs only what is new in it.
// It is safe for concurrent use.
type Cache struct {
	mu     sync.Mutex
	newest Contents
	// written has what the delete files hold that were staged since, so that they need not be read back.
	written map[entryID]positions
}

// Read returns what the table's current snapshot holds.
func (c *Cache) Read(ctx context.Context, t *catalog.Table, files catalog.Files) (*Contents, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	current := t.CurrentSnapshot()
	switch {
	case current == nil || t.Version() < 2:
		return &Contents{}, nil
	case current.ManifestList == c.newest.List:
		return new(c.newest), nil
	}
	read := &Contents{List: current.ManifestList, byPath: map[string]*File{}, sequence: t.LastSequenceNumber()}
	var err error
	if read.manifests, err = readManifests(files, read.List, c.newest.manifests); err == nil {
		read.listFiles(t)
		err = c.readDeletes(ctx, files, read)
	}
	if err != nil {
		return nil, fmt.Errorf("table %s: %w", t.Name, err)
	}
	read.applyDeletes(&c.newest)
	if read.sequence >= c.newest.sequence {
		c.newest, c.written = *read, nil
	}
	return read, nil
}

func (c *Cache) note(written map[entryID]positions) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.written = written
}

func (c *Contents) listFiles(t *catalog.Table) {
	for _, m := range c.manifests {
		spec := t.PartitionSpecByID(int(m.file.PartitionSpecID()))
		for _, entry := range m.entries {
			data := entry.DataFile()
			switch {
			case data.ContentType() == iceberg.EntryContentEqDeletes:
				c.obstacle = "it has equality deletes"
			case spec == nil || spec.NumFields() > 0:
				c.obstacle = "it has files of an earlier partition spec"
			case data.FileFormat() != iceberg.ParquetFile && data.FileFormat() != iceberg.PuffinFile:
				c.obstacle = fmt.Sprintf("it has %s files", data.FileFormat())
			case data.Count() > math.MaxUint32:
				c.obstacle = "it has a file of over four billion rows"
			case data.ContentType() == iceberg.EntryContentPosDeletes:
				c.deletes = append(c.deletes, &deleteFile{data: data, sequence: entry.SequenceNum()})
			}
			if data.ContentType() == iceberg.EntryContentData {
				f := newFile(data, entry.SequenceNum())
				c.Files, c.byPath[f.Path] = append(c.Files, f), f
			}
		}
	}
}

func (c *Cache) readDeletes(ctx context.Context, files catalog.Files, into *Contents) (err error) {
	known := map[entryID]*deleteFile{}
	for _, d := range c.newest.deletes {
		known[idOf(d.data)] = d
	}
	for i, d := range into.deletes {
		id := idOf(d.data)
		if same := known[id]; same != nil && same.sequence == d.sequence {
			into.deletes[i] = same
		} else if d.positions = c.written[id]; d.positions == nil {
			if d.positions, err = readPositions(ctx, files, d.data); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *Contents) applyDeletes(earlier *Contents) {
	for _, d := range c.deletes {
		for path := range d.positions {
			if f := c.byPath[path]; f != nil && d.sequence >= f.sequence {
				f.deletes = append(f.deletes, d)
			}
		}
	}
	for _, f := range c.Files {
		if was := earlier.byPath[f.Path]; was != nil && slices.Equal(was.deletes, f.deletes) {
			f.Deleted = was.Deleted
			continue
		}
		for _, d := range f.deletes {
			f.Deleted.Or(d.positions[f.Path])
		}
		f.Deleted.RemoveRange(uint64(f.Rows), math.MaxUint32+1)
	}
}
