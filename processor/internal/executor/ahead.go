package executor

import (
	"time"

	"github.com/driftgate/driftgate/processor/internal/assemble"
	"github.com/driftgate/driftgate/processor/internal/order"
)

// DefaultMinSplit keeps the extra transaction of a split batch small beside its rows.
const DefaultMinSplit = 5000

// splitter decides how a batch is cut into transactions. Only one message of a
// table is in flight, so the warehouse would sit idle while a large batch is
// decoded. Such a batch is split: one part is decoded while the other is written.
// In a backlog the decoded part then waits, to be written at the next message.
//
// The zero splitter never splits.
type splitter struct {
	stream *assemble.Stream
	min    int
}

func (s splitter) active() bool { return s.min > 0 }

// first returns how many records to take when none are decoded ahead, or 0 for all.
func (s splitter) first(committed *order.Progress) int {
	if !s.active() || s.stream.Left(committed) < s.min {
		return 0
	}
	return s.stream.Left(committed) / 2
}

// following bounds the transaction that is decoded ahead, so that the two stay of a size.
func (s splitter) following(committed *order.Progress) int {
	if !s.stream.Behind() {
		return 0
	}
	return max(s.stream.Left(committed)/5*3, s.min)
}

// mayWait reports whether a transaction may be left for the next message, which in a backlog comes at once.
func (s splitter) mayWait(txn *assemble.Txn) bool {
	return s.stream.Behind() && txn.OnlyRows() && !txn.Packed && txn.Records >= max(s.min/2, 1)
}

// decodedAhead is the queue of transactions that are assembled and not committed. It holds
// one at most. The source sends records again until they are committed, so it can be dropped at any time.
type decodedAhead struct {
	txn *assemble.Txn
	// job is the one whose batch the transaction was assembled from.
	job *Job
	// wastedAt is when a pack was last dropped or refused.
	wastedAt time.Time
	// waitsForWrites is set if the last transaction took longer to write than to assemble.
	waitsForWrites bool
}

// take returns the transaction if a job can commit it next, or nil.
func (a *decodedAhead) take(job *Job, committed *order.Progress) *assemble.Txn {
	txn := a.txn
	usable := txn != nil && txn.From == committed && (a.job == job || job.splitter.active() && txn.OnlyRows() && !txn.Packed)
	if !usable {
		a.drop()
		return nil
	}
	if a.job != job {
		txn.End = assemble.Full // its end says nothing of this batch
	}
	a.txn, a.job = nil, nil
	return txn
}

func (a *decodedAhead) drop() {
	if a.txn != nil {
		a.waste(a.txn)
		a.txn.Rows.Release()
	}
	a.txn, a.job = nil, nil
}

func (a *decodedAhead) waste(txn *assemble.Txn) {
	if txn.Packed {
		a.wastedAt = time.Now()
	}
}
