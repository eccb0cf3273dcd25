package edit

import (
	"bytes"
	"context"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/iceberg-go"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/iceberg/internal/coltype"
	"github.com/driftgate/driftgate/sinks/iceberg/internal/index"
	"github.com/driftgate/driftgate/sinks/iceberg/internal/snapshot"
)

// ReadRow is sinks.RowReader's.
func (e Editor) ReadRow(ctx context.Context, columns []sinks.Column, key []schemas.Value) (row []schemas.Value, err error) {
	fields, _, err := e.fields(columns)
	if err != nil {
		return nil, err
	}
	var file *snapshot.File
	var at uint32
	err = e.Keys.use(ctx, e.Draft, fields[:len(key)], func(x *index.Index) error {
		return x.Find(x.Sum(key), func(f *snapshot.File, position uint32) {
			if e.holds(f) {
				file, at = f, position
			}
		})
	})
	if err != nil || file == nil {
		return nil, err
	}
	err = e.Read(ctx, file, fields, roaring.BitmapOf(at), func(_ uint32, values []schemas.Value) error {
		row = slices.Clone(values)
		return nil
	})
	return row, err
}

// Scan is sinks.RowScanner's ScanRows.
func (e Editor) Scan(ctx context.Context, scan sinks.Scan, visit func([]schemas.Value) error) error {
	fields, _, err := e.fields(scan.Columns)
	if err != nil {
		return err
	}
	var by filter
	switch {
	case len(scan.Among) > 0:
		by = among(fields[:len(scan.Among[0])], scan.Among)
	case scan.From.State() == schemas.Present || scan.To.State() == schemas.Present:
		by = between(fields[:1], scan.From, scan.To)
	case scan.Newest > 0:
		if by, err = e.newest(ctx, scan.Newest); err != nil {
			return err
		}
	}
	return e.each(ctx, by, func(f *snapshot.File, picked *roaring.Bitmap) error {
		return e.Read(ctx, f, fields, picked, func(_ uint32, row []schemas.Value) error { return visit(row) })
	})
}

func among(fields []iceberg.NestedField, keys [][]schemas.Value) filter {
	hasher, wanted := index.NewHasher(fields), map[index.Digest]bool{}
	for _, key := range keys {
		wanted[hasher.Sum(key)] = true
	}
	return filter{fields, func(values []schemas.Value) bool { return wanted[hasher.Sum(values)] }}
}

// between takes numbers or UUIDs, whose text sorts as they do.
func between(field []iceberg.NestedField, from, to schemas.Value) filter {
	less := func(a, b schemas.Value) bool { return a.Int() < b.Int() }
	if coltype.Of(field[0].Type).Kind != schemas.Int {
		less = func(a, b schemas.Value) bool { return bytes.Compare(a.Bytes(), b.Bytes()) < 0 }
	}
	return filter{field, func(values []schemas.Value) bool {
		v := values[0]
		return v.State() == schemas.Present && (from.State() != schemas.Present || !less(v, from)) && (to.State() != schemas.Present || less(v, to))
	}}
}

// newest picks the rows with the highest positions. Rows of one snapshot may all share theirs.
func (e Editor) newest(ctx context.Context, count int) (filter, error) {
	place := e.place(sinks.PositionColumn)
	if place < 0 {
		return filter{}, e.stale()
	}
	field := []iceberg.NestedField{e.Schema().Field(place)}
	var highest []string
	trim := func() {
		slices.Sort(highest)
		highest = slices.Delete(highest, 0, max(0, len(highest)-count))
	}
	err := e.each(ctx, filter{field, func(values []schemas.Value) bool {
		if values[0].State() == schemas.Present {
			if highest = append(highest, string(values[0].Bytes())); len(highest) >= 2*count {
				trim()
			}
		}
		return false
	}}, nil)
	trim()
	left := map[string]int{}
	for _, position := range highest {
		left[position]++
	}
	return filter{field, func(values []schemas.Value) bool {
		if left[string(values[0].Bytes())] == 0 {
			return false
		}
		left[string(values[0].Bytes())]--
		return true
	}}, err
}

// Size is sinks.Sizer's.
func (e Editor) Size(ctx context.Context, column string) (size sinks.Size, err error) {
	if column == "" {
		for _, f := range e.Files() {
			size.Rows, size.Bytes = size.Rows+f.LiveRows(), size.Bytes+f.Size
		}
		return size, nil
	}
	place := e.place(column)
	if place < 0 {
		return size, e.stale()
	}
	present := filter{[]iceberg.NestedField{e.Schema().Field(place)}, func(values []schemas.Value) bool { return values[0].State() == schemas.Present }}
	err = e.each(ctx, present, func(_ *snapshot.File, picked *roaring.Bitmap) error {
		size.Rows += int64(picked.GetCardinality())
		return nil
	})
	return size, err
}
