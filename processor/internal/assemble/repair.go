package assemble

import (
	"fmt"
	"time"

	"github.com/driftgate/driftgate/processor/internal/fold"
	"github.com/driftgate/driftgate/schemas"
)

// Mend is a row as the source has it.
type Mend struct {
	// Key is as fold.Row.Key gives it.
	Key []string
	// Event has the values, in the last shape of Stream. It is nil for a row to remove.
	Stream string
	Event  *schemas.Event
}

// Repair makes the transaction that writes some rows, and moves no offset. For each it also gives why
// the destination cannot hold it, or nil. A row takes the place of its stream's latest record, since
// it is no older than that, so that a later truncate removes it and an earlier one does not.
func Repair(basis Basis, mends []Mend) (txn *Txn, unfit []error) {
	batch := fold.NewBatch(basis.Layout, len(mends))
	txn = &Txn{From: basis.Progress, To: basis.Progress.Successor(), Notes: basis.Notes.Edit(), Rows: batch}
	unfit = make([]error, len(mends))
	bound := map[string]*fold.Binding{}
	for i, m := range mends {
		if m.Event == nil {
			if row, ok := basis.Layout.RowWithKey(m.Key); ok {
				batch.Remove(row, basis.Progress.Latest())
			}
			continue
		}
		entry, at := basis.State.Last(m.Stream), basis.Progress.Track(m.Stream).Latest
		if at.Before(&entry.From) {
			at = entry.From
		}
		if bound[m.Stream] == nil {
			binding, err := basis.Layout.Bind(m.Stream, entry.Shape, entry)
			if err != nil {
				unfit[i] = fmt.Errorf("its last schema does not suit the destination: %w", err)
				continue
			}
			bound[m.Stream] = binding
		}
		unfit[i] = batch.Add(bound[m.Stream], &fold.Record{Event: m.Event, At: at})
	}
	txn.Records = batch.Len()
	txn.Moves = txn.Records > 0
	txn.To.At = time.Now().UTC()
	txn.To.Occupied = batch.LeavesRows(txn.From.Occupied)
	return txn, unfit
}
