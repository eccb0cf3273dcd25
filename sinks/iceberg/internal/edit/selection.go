package edit

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/iceberg-go"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/iceberg/internal/snapshot"
)

// filter picks rows by some of their fields. With none, it picks all.
type filter struct {
	fields []iceberg.NestedField
	picks  func(values []schemas.Value) bool
}

// filterOf fails with sinks.ErrStale if the table lacks a column that the selection goes by.
func (e Editor) filterOf(rows sinks.Selection) (f filter, err error) {
	var tests []func(schemas.Value) bool
	by := func(wanted bool, column string, test func(schemas.Value) bool) {
		if place := e.place(column); wanted && place < 0 {
			err = e.stale()
		} else if wanted {
			f.fields, tests = append(f.fields, e.Schema().Field(place)), append(tests, test)
		}
	}
	by(rows.Before != nil, sinks.PositionColumn, func(v schemas.Value) bool {
		return v.State() != schemas.Present || bytes.Compare(v.Bytes(), rows.Before) < 0
	})
	by(rows.Source != "", sinks.SourceColumn, func(v schemas.Value) bool { return string(v.Bytes()) == rows.Source })
	by(rows.Unavailable, sinks.UnavailableColumn, func(v schemas.Value) bool { return v.State() == schemas.Present })
	by(rows.Live, sinks.DeletedColumn, func(v schemas.Value) bool { return v.Int() == 0 })
	f.picks = func(values []schemas.Value) bool {
		for i, test := range tests {
			if !test(values[i]) {
				return false
			}
		}
		return true
	}
	return f, err
}

// each shows visit the rows that a filter picks, for each file that has some. It passes over files that visit adds.
func (e Editor) each(ctx context.Context, by filter, visit func(*snapshot.File, *roaring.Bitmap) error) error {
	for _, f := range e.Files() {
		picked := e.Live(f)
		if len(by.fields) > 0 {
			live := picked
			picked = roaring.New()
			err := e.Read(ctx, f, by.fields, live, func(position uint32, values []schemas.Value) error {
				if by.picks(values) {
					picked.Add(position)
				}
				return nil
			})
			if err != nil {
				return err
			}
		}
		if !picked.IsEmpty() {
			if err := visit(f, picked); err != nil {
				return err
			}
		}
	}
	return nil
}

var errFound = errors.New("found")

// HasRows is sinks.RowSelector's.
func (e Editor) HasRows(ctx context.Context, rows sinks.Selection) (bool, error) {
	by, err := e.filterOf(rows)
	if err == nil {
		err = e.each(ctx, by, func(*snapshot.File, *roaring.Bitmap) error { return errFound })
	}
	if errors.Is(err, errFound) {
		return true, nil
	}
	return false, err
}

// Remove deletes the selected rows.
func (e Editor) Remove(ctx context.Context, rows sinks.Selection) error {
	by, err := e.filterOf(rows)
	if err != nil {
		return err
	}
	return e.each(ctx, by, func(f *snapshot.File, picked *roaring.Bitmap) error {
		e.DeleteAll(f, picked)
		return nil
	})
}

// Truncate is sinks.Tx's.
func (e Editor) Truncate(ctx context.Context, t sinks.Truncation) error {
	rows := sinks.Selection{Before: t.Before, Source: t.Source, Live: t.Soft}
	if !t.Soft {
		return e.Remove(ctx, rows)
	}
	return e.Update(ctx, rows, append(slices.Clip(t.Set), sinks.Assignment{Column: sinks.Column{Name: sinks.DeletedColumn}, Value: "true"}))
}
