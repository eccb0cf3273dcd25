package iceberg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/iceberg/internal/catalog"
	"github.com/driftgate/driftgate/sinks/iceberg/internal/edit"
	"github.com/driftgate/driftgate/sinks/iceberg/internal/ledger"
	"github.com/driftgate/driftgate/sinks/iceberg/internal/snapshot"
)

var errEnded = errors.New("the transaction has ended")

// tx has a draft of each table that it touches.
type tx struct {
	sink        *sink
	origin      ledger.Origin
	entry       *ledger.Entry
	editors     []edit.Editor
	unavailable int
	// err is why it can do no more.
	err error
}

func (s *sink) Begin(ctx context.Context, lease sinks.Lease) (sinks.Tx, error) {
	return s.begin(ctx, ledger.Origin{Lease: lease})
}

func (s *sink) BeginFrom(ctx context.Context, lease sinks.Lease, from []byte) (sinks.Tx, error) {
	return s.begin(ctx, ledger.Origin{Lease: lease, Compare: true, From: slices.Clone(from)})
}

func (s *sink) begin(ctx context.Context, origin ledger.Origin) (sinks.Tx, error) {
	entry, err := s.ledger.Open(ctx, origin)
	if err != nil {
		return nil, err
	}
	t := &tx{sink: s, origin: origin, entry: entry}
	entry.Book, err = t.visit(ctx, entry.Book)
	return t, err
}

// visit gives a table's upkeep its turn, and returns the table as it is then.
func (t *tx) visit(ctx context.Context, table *catalog.Table) (*catalog.Table, error) {
	if table != nil && t.sink.tables.of(table).keeper.Visit(ctx, t.origin.Lease, table) {
		return t.sink.catalog.Load(ctx, table.Name)
	}
	return table, nil
}

func (t *tx) editor(ctx context.Context, name sinks.Name) (e edit.Editor, err error) {
	if at := slices.IndexFunc(t.editors, func(e edit.Editor) bool { return e.Table.Name == name }); at >= 0 {
		return t.editors[at], nil
	}
	table := t.entry.Book
	if name != t.sink.ledger.Book(t.origin.Lease.TableID) {
		if table = t.entry.Home; table == nil || table.Name != name {
			table, err = t.sink.catalog.Load(ctx, name)
		}
		if err == nil {
			table, err = t.visit(ctx, table)
		}
	}
	if err != nil || table == nil {
		return e, cmp.Or(err, fmt.Errorf("%s is gone: %w", name, sinks.ErrStale))
	}
	if e, err = t.sink.tables.write(ctx, table, t.origin.Lease.Epoch); err == nil {
		t.editors = append(t.editors, e)
	}
	return e, err
}

// edit runs one call, and ends the transaction if it fails.
func (t *tx) edit(ctx context.Context, name sinks.Name, work func(edit.Editor) error) error {
	if t.err != nil {
		return t.err
	}
	e, err := t.editor(ctx, name)
	if err == nil {
		if err = t.sink.turns.Acquire(ctx, 1); err == nil {
			defer t.sink.turns.Release(1)
			err = work(e)
		}
	}
	t.err = err
	return err
}

func (t *tx) Write(ctx context.Context, rows *sinks.Rows) error {
	return t.edit(ctx, rows.Table.Name, func(e edit.Editor) error {
		if rows.Table.Version != edit.Version(e.Table) || rows.Occupied && e.Base.Rows() == 0 {
			return fmt.Errorf("%s: %w", rows.Table.Name, sinks.ErrStale)
		}
		unavailable, err := e.Write(ctx, rows)
		t.unavailable += unavailable
		return err
	})
}

func (t *tx) Truncate(ctx context.Context, truncation sinks.Truncation) error {
	return t.edit(ctx, truncation.Table, func(e edit.Editor) error { return e.Truncate(ctx, truncation) })
}

func (t *tx) Note(ctx context.Context, cleared []string, added []sinks.Note) error {
	return t.edit(ctx, t.sink.ledger.Book(t.origin.Lease.TableID), func(e edit.Editor) error { return ledger.WriteNotes(ctx, e, cleared, added) })
}

func (t *tx) Commit(ctx context.Context, progress []byte) (int, error) {
	if t.err != nil {
		return 0, t.err
	}
	defer t.Rollback()
	var snapshots []*snapshot.Staged
	for _, e := range t.editors {
		if !e.Changed() {
			continue
		}
		staged, err := e.Stage(ctx)
		if err != nil {
			return 0, err
		}
		snapshots = append(snapshots, staged)
	}
	err := t.sink.ledger.Commit(ctx, t.origin, snapshots, progress)
	if !ledger.Uncommitted(err) {
		t.editors = nil // Their files are the tables' now, or may be.
	}
	return t.unavailable, err
}

func (t *tx) Rollback() {
	for _, e := range t.editors {
		e.Discard()
	}
	t.editors, t.err = nil, errEnded
}
