package snapshot

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/apache/iceberg-go/table/dv"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks/iceberg/internal/catalog"
	"github.com/driftgate/driftgate/sinks/iceberg/internal/datafile"
)

// fewDeletes is the size up to which a position delete file is always merged into the next.
const fewDeletes = 2048

// positions has rows by the path of their data file.
type positions map[string]*roaring.Bitmap

func (p positions) of(path string) *roaring.Bitmap {
	if p[path] == nil {
		p[path] = roaring.New()
	}
	return p[path]
}

// deleteFile is a position delete file or a deletion vector.
type deleteFile struct {
	data      iceberg.DataFile
	sequence  int64
	positions positions
}

func readPositions(ctx context.Context, files catalog.Files, data iceberg.DataFile) (positions, error) {
	read := positions{}
	if data.FileFormat() == iceberg.PuffinFile {
		vector, err := dv.ReadDV(files, data)
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", data.FilePath(), err)
		}
		rows := read.of(*data.ReferencedDataFile())
		for position := range vector.Positions() {
			rows.Add(uint32(position))
		}
		return read, nil
	}
	var path string
	var rows *roaring.Bitmap
	all := roaring.Flip(roaring.New(), 0, uint64(data.Count()))
	return read, datafile.Source{Files: files, Path: data.FilePath()}.Read(ctx, iceberg.PositionalDeleteSchema.Fields(), all, func(_ uint32, row []schemas.Value) error {
		if rows == nil || string(row[0].Bytes()) != path {
			path = string(row[0].Bytes())
			rows = read.of(path)
		}
		rows.Add(uint32(row[1].Int()))
		return nil
	})
}

// writeDeletes stores the draft's deletes in the files that stay, and retires the delete files that are of no more use.
func (d *Draft) writeDeletes(ctx context.Context, staying []*File) (delta, error) {
	fresh, bearing := positions{}, map[*deleteFile]int64{}
	for _, f := range staying {
		if rows := d.deleted[f.Path]; rows != nil {
			fresh[f.Path] = rows.Clone()
		}
		for _, old := range f.deletes {
			bearing[old] += int64(old.positions[f.Path].GetCardinality())
		}
	}
	change := delta{removed: map[entryID]bool{}}
	for _, old := range d.Base.deletes {
		if bearing[old] == 0 && len(d.deleted) > 0 {
			change.removed[idOf(old.data)] = true
		}
	}
	if len(fresh) == 0 {
		return change, nil
	}
	if d.Table.Version() > 2 {
		return d.writeVectors(ctx, staying, fresh, change)
	}
	if d.options.Maintain {
		absorb(staying, fresh, bearing, change.removed)
	}
	data, err := d.writePositions(fresh)
	if err != nil {
		return change, err
	}
	d.cache.note(map[entryID]positions{idOf(data): fresh})
	change.added = append(change.added, data)
	return change, nil
}

// absorb merges into fresh the delete files that are not much larger. Their number then
// grows with the logarithm of the deletes, and so does the number of times that each is written.
func absorb(staying []*File, fresh positions, bearing map[*deleteFile]int64, removed map[entryID]bool) {
	var size int64
	for _, rows := range fresh {
		size += int64(rows.GetCardinality())
	}
	for _, old := range slices.SortedFunc(maps.Keys(bearing), func(a, b *deleteFile) int { return cmp.Compare(bearing[a], bearing[b]) }) {
		if bearing[old] > max(size, fewDeletes) {
			break
		}
		size += bearing[old]
		removed[idOf(old.data)] = true
	}
	for _, f := range staying {
		for _, old := range f.deletes {
			if removed[idOf(old.data)] {
				fresh.of(f.Path).Or(old.positions[f.Path])
			}
		}
	}
}

func (d *Draft) writePositions(rows positions) (iceberg.DataFile, error) {
	// Readers go by the whole paths in the bounds, to tell which data files this bears on.
	w, err := d.newWriter("deletes.parquet", iceberg.EntryContentPosDeletes, iceberg.PositionalDeleteSchema, iceberg.Properties{table.DefaultWriteMetricsModeKey: "full"})
	if err != nil {
		return nil, err
	}
	for _, path := range slices.Sorted(maps.Keys(rows)) {
		row := []schemas.Value{schemas.BytesValue([]byte(path)), {}}
		for position := range roaring.Values(rows[path]) {
			row[1] = schemas.IntValue(int64(position))
			if err := w.Add(row); err != nil {
				w.Abort()
				return nil, err
			}
		}
	}
	return w.Close()
}

// writeVectors gives each touched file a vector with all its deletes, as it may have only one.
func (d *Draft) writeVectors(ctx context.Context, staying []*File, fresh positions, change delta) (_ delta, err error) {
	spec := d.Table.PartitionSpec()
	w := dv.NewDVWriter(d.files, func(int32) *iceberg.PartitionSpec { return &spec })
	for _, f := range staying {
		if fresh[f.Path] == nil {
			continue
		}
		fresh[f.Path].Or(f.Deleted)
		vector := dv.NewRoaringPositionBitmap()
		for position := range roaring.Values(fresh[f.Path]) {
			vector.Set(uint64(position))
		}
		w.Load(f.Path, vector, int32(spec.ID()), nil)
		for _, old := range f.deletes {
			if len(old.positions) == 1 {
				change.removed[idOf(old.data)] = true
			}
		}
	}
	if change.added, err = w.Flush(ctx, d.newPath(d.Table.DataFolder(), "deletes.puffin")); err != nil {
		return change, err
	}
	written := map[entryID]positions{}
	for _, data := range change.added {
		path := *data.ReferencedDataFile()
		written[idOf(data)] = positions{path: fresh[path]}
	}
	d.cache.note(written)
	return change, nil
}
