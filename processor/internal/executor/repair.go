package executor

import (
	"context"
	"errors"
	"slices"

	"github.com/driftgate/driftgate/processor/internal/assemble"
	"github.com/driftgate/driftgate/processor/internal/decide"
	"github.com/driftgate/driftgate/processor/internal/fold"
	"github.com/driftgate/driftgate/sinks"
)

// A row that was read at the source must never overwrite a later change, nor bring back a row that was deleted since.
// So a window is opened on some keys before they are read, and a key that the stream writes meanwhile is left to the stream.

// ErrOvertaken is the outcome for a row that the stream has written since its window was opened.
var ErrOvertaken = errors.New("the stream has written the row meanwhile")

// window is the keys that are being read at the source.
type window struct {
	layout *fold.Layout
	// open has those that were not written since, by the digest of their keys.
	open map[uint64]fold.Row
}

// OpenWindow begins to watch some keys, in the place of any others. It reports false if the destination is not fit to write.
func (t *Table) OpenWindow(keys [][]string) bool {
	if t.window = (window{layout: t.store.Snapshot().Layout, open: map[uint64]fold.Row{}}); t.window.layout == nil {
		return false
	}
	for _, key := range keys {
		if row, ok := t.window.layout.RowWithKey(key); ok {
			t.window.open[row.Digest()] = row
		}
	}
	return true
}

// pass takes in a transaction that is about to be committed.
func (w *window) pass(layout *fold.Layout, txn *assemble.Txn) {
	if w.layout != layout || txn.Truncations != nil {
		*w = window{}
	}
	for digest, row := range w.open {
		if txn.Rows.Has(row) {
			delete(w.open, digest)
		}
	}
}

func (w *window) has(layout *fold.Layout, key []string) bool {
	if w.layout != layout || layout == nil {
		return false
	}
	row, ok := layout.RowWithKey(key)
	_, open := w.open[row.Digest()]
	return ok && open
}

// Mend writes rows of the open window, and closes that. For each it gives nil, ErrOvertaken, or why the destination refuses it.
// Of two mends with one key, the first is a removal.
func (t *Table) Mend(ctx context.Context, mends []assemble.Mend) ([]error, error) {
	w := t.window
	t.window = window{}
	outcomes := slices.Repeat([]error{ErrOvertaken}, len(mends))
	var removals, writes []int
	for i, m := range mends {
		switch {
		case t.orders.Held || !w.has(t.store.Snapshot().Layout, m.Key):
		case m.Event == nil:
			removals = append(removals, i)
		default:
			writes = append(writes, i)
		}
	}
	if len(removals)+len(writes) == 0 {
		return outcomes, nil
	}
	if err := t.Decide(ctx, decide.BeginRepair); err != nil {
		return nil, err
	}
	if err := t.mendSome(ctx, mends, removals, outcomes); err != nil {
		return nil, err
	}
	return outcomes, t.mendSome(ctx, mends, writes, outcomes)
}

// mendSome halves what the warehouse refuses, until it has the rows to blame.
func (t *Table) mendSome(ctx context.Context, mends []assemble.Mend, picked []int, outcomes []error) error {
	some := make([]assemble.Mend, len(picked))
	for i, at := range picked {
		some[i] = mends[at]
	}
	txn, unfit := assemble.Repair(t.basis(), some)
	_, err := commit(ctx, t, txn, nil, false)
	txn.Rows.Release()
	refused, isRefusal := errors.AsType[*sinks.DataError](err)
	switch half := len(picked) / 2; {
	case half > 0 && (isRefusal || errors.Is(err, sinks.ErrTooSlow)):
		if err := t.mendSome(ctx, mends, picked[:half], outcomes); err != nil {
			return err
		}
		return t.mendSome(ctx, mends, picked[half:], outcomes)
	case isRefusal:
		unfit[0] = errors.New(assemble.Refused(refused).Text)
	case err != nil:
		return err
	}
	for i, at := range picked {
		outcomes[at] = unfit[i]
	}
	return nil
}
