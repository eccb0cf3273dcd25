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
	stored, _ := toStore(txn)
	err := t.store.Try(ctx, stored)
	if refused, ok := errors.AsType[*sinks.DataError](err); ok {
		return &decide.Trial{Fault: assemble.Refused(refused)}, nil
	}
	return &decide.Trial{}, err
}

// toStore finishes a transaction's rows. It also counts the values that are known to be unavailable.
func toStore(txn *assemble.Txn) (stored store.Transaction, unavailable int) {
	writes, unavailable := txn.Rows.Finish()
	if len(writes) > 0 {
		writes[0].Occupied = txn.From.Occupied
	}
	chunks := store.Chunks(store.Chunk{Writes: writes, Truncations: txn.Truncations})
	return store.Transaction{From: txn.From, To: txn.To, Chunks: chunks, Notes: txn.Notes}, unavailable
}
