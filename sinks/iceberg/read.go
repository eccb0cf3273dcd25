package iceberg

import (
	"cmp"
	"context"
	"errors"
	"math"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/iceberg/internal/coltype"
	"github.com/driftgate/driftgate/sinks/iceberg/internal/edit"
	"github.com/driftgate/driftgate/sinks/iceberg/internal/ledger"
	"github.com/driftgate/driftgate/sinks/iceberg/internal/snapshot"
)

func (s *sink) Describe(ctx context.Context, name sinks.Name) (*sinks.Table, error) {
	t, err := s.catalog.Load(ctx, name)
	if t == nil || err != nil {
		return nil, err
	}
	return &sinks.Table{Name: name, Columns: coltype.Columns(t.CurrentSchema()), Version: edit.Version(t)}, nil
}

// look gives a table's committed files to work, or returns the zero T if there is no such table.
func look[T any](ctx context.Context, s *sink, name sinks.Name, work func(edit.Editor) (T, error)) (none T, err error) {
	t, err := s.catalog.Load(ctx, name)
	if t == nil || err != nil {
		return none, err
	}
	e, err := s.tables.look(ctx, t, 0)
	if err != nil {
		return none, err
	}
	return work(e)
}

// read is look for work on the rows themselves.
func read[T any](ctx context.Context, s *sink, name sinks.Name, work func(edit.Editor) (T, error)) (T, error) {
	return look(ctx, s, name, func(e edit.Editor) (none T, err error) {
		if err := snapshot.CheckFit(e.Table, e.Base); err != nil {
			return none, err
		}
		return work(e)
	})
}

func (s *sink) Notes(ctx context.Context, id sinks.TableID) ([]sinks.Note, error) {
	return read(ctx, s, s.ledger.Book(id), func(e edit.Editor) ([]sinks.Note, error) { return ledger.ReadNotes(ctx, e) })
}

// CountRows also counts a table that cannot be written, so that it can be rebuilt.
func (s *sink) CountRows(ctx context.Context, name sinks.Name, most int64) (int64, error) {
	return look(ctx, s, name, func(e edit.Editor) (int64, error) { return min(e.Base.Rows(), cmp.Or(most, math.MaxInt64)), nil })
}

func (s *sink) Size(ctx context.Context, name sinks.Name, column string) (sinks.Size, error) {
	return look(ctx, s, name, func(e edit.Editor) (sinks.Size, error) { return e.Size(ctx, column) })
}

func (s *sink) HasRows(ctx context.Context, name sinks.Name, rows sinks.Selection) (bool, error) {
	return read(ctx, s, name, func(e edit.Editor) (bool, error) { return e.HasRows(ctx, rows) })
}

func (s *sink) ReadRow(ctx context.Context, name sinks.Name, columns []sinks.Column, key []schemas.Value) ([]schemas.Value, error) {
	if len(key) == 0 || len(key) > len(columns) {
		return nil, errors.New("a row is read by some of its leading columns")
	}
	return read(ctx, s, name, func(e edit.Editor) ([]schemas.Value, error) { return e.ReadRow(ctx, columns, key) })
}

func (s *sink) ScanRows(ctx context.Context, scan sinks.Scan, visit func([]schemas.Value) error) error {
	_, err := read(ctx, s, scan.Table, func(e edit.Editor) (struct{}, error) { return struct{}{}, e.Scan(ctx, scan, visit) })
	return err
}

// CheckWritable returns what keeps the sink from writing a table, if that exists. It writes a file beside the table's, and removes it.
func (s *sink) CheckWritable(ctx context.Context, name sinks.Name) error {
	t, err := s.catalog.Load(ctx, name)
	if t == nil || err != nil {
		return err
	}
	e, err := s.tables.write(ctx, t, 0)
	if err != nil {
		return err
	}
	defer e.Discard()
	_, err = e.Stage(ctx)
	return err
}
