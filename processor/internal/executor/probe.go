package executor

import (
	"context"
	"errors"

	"github.com/driftgate/driftgate/processor/internal/assemble"
	"github.com/driftgate/driftgate/sinks"
)

// CanProbe reports whether Probe has something to look at, and costs nothing.
func (t *Table) CanProbe() bool {
	warehouse := t.pipeline.Warehouse
	return warehouse.HoldsRows() && !warehouse.Metered() && t.store.Snapshot().Layout != nil
}

// Probe finds out of an idle table what its next write would: it fails with
// sinks.ErrFenced if the warehouse has gone back in time, and with sinks.ErrStale
// if the destination was altered, dropped or emptied, and with a *sinks.BlockedError
// if it takes no more writes. A look that fails for another cause, such as a lock,
// holds up no record and so is no outage.
func (t *Table) Probe(ctx context.Context) error {
	basis := t.basis()
	txn := t.assembler.Assemble(ctx, basis, assemble.NewStream(nil), assemble.Search{}, 0)
	defer txn.Rows.Release()
	err := t.store.Try(ctx, toStore(txn, new(int)))
	if errors.Is(err, sinks.ErrFenced) && t.store.Superseded(ctx) { // Taking the table back would end a load for nothing.
		return nil
	}
	if errors.Is(err, sinks.ErrFenced) || errors.Is(err, sinks.ErrStale) || errors.As(err, new(*sinks.BlockedError)) {
		return err
	}
	if err == nil && !basis.Progress.Occupied {
		return t.noteOccupied(ctx)
	}
	return nil
}

// noteOccupied stores that the destination has rows, if it has. After deletes alone, or a load, only a look tells.
func (t *Table) noteOccupied(ctx context.Context) error {
	s := t.store.Snapshot()
	if rows, _ := t.store.CountRows(ctx, s.State.Tables[""], 1); rows <= 0 { // after an error, the next probe looks again
		return nil
	}
	occupied := s.Progress.Successor()
	occupied.Occupied = true
	return t.commitBookkeeping(ctx, occupied, t.store.Notes().Edit())
}
