package executor

import (
	"context"
	"errors"

	"github.com/driftgate/driftgate/processor/internal/assemble"
	"github.com/driftgate/driftgate/processor/internal/decide"
	"github.com/driftgate/driftgate/processor/internal/store"
	"github.com/driftgate/driftgate/sinks"
)

// try takes a record as far as a transaction that is rolled back, to find what is still wrong with it.
func try(ctx context.Context, t *Table, record assemble.Input) (*decide.Trial, error) {
	if _, err := t.store.Describe(ctx, t.store.Snapshot().State.Tables); err != nil {
		return nil, err
	}
	t.assembler.ForgetFates()
	defer t.assembler.ForgetFates() // The fate below was never judged.
	basis := t.basis()
	txn := t.assembler.Assemble(ctx, basis, record, assemble.Search{}, 0)
	if b := txn.Blocker; b != nil && b.Fault == nil && basis.Layout != nil && basis.State.Knows(b.Seen) {
		txn.Rows.Release()
		t.assembler.Bind(basis, b, assemble.Fate{})
		txn = t.assembler.Assemble(ctx, basis, record, assemble.Search{}, 0)
	}
	defer txn.Rows.Release()
	switch txn.End {
	case assemble.Interrupted:
		return nil, txn.Err
	case assemble.Blocked: // With no fault its shape is new, and is judged when the table goes on.
		return &decide.Trial{Fault: txn.Blocker.Fault}, nil
	}
	err := t.store.Try(ctx, toStore(txn, new(int)))
	if refused, ok := errors.AsType[*sinks.DataError](err); ok {
		return &decide.Trial{Fault: assemble.Refused(refused)}, nil
	}
	return &decide.Trial{}, err
}

// toStore finishes a transaction's rows as they are written, and counts the values that are known to be unavailable.
func toStore(txn *assemble.Txn, unavailable *int) store.Transaction {
	chunks := func(yield func(store.Chunk, error) bool) {
		for batch := range txn.Rows.Batches() {
			writes, lost := batch.Finish()
			if *unavailable += lost; len(writes) > 0 {
				writes[0].Occupied = txn.From.Occupied
			}
			if !yield(store.Chunk{Writes: writes}, nil) {
				return
			}
		}
		yield(store.Chunk{Truncations: txn.Truncations}, nil)
	}
	return store.Transaction{From: txn.From, To: txn.To, Chunks: chunks, Notes: txn.Notes}
}
