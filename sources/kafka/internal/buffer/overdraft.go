package buffer

import (
	"slices"
	"sync"
	"time"
)

// toleratedExcess is by how much a chunk may pass its limit without a loan.
const toleratedExcess = 64 << 10

// Overdraft is memory that buffers share for records that are larger than there
// was room for. A table borrows from it for all its partitions at once, since it
// needs a record of each to make a batch. Loans are granted in the order asked,
// and one that is larger than the whole overdraft is granted when no other is out.
type Overdraft struct {
	limit int

	mu   sync.Mutex // taken after a buffer's
	lent int
	line []*Feed
}

// NewOverdraft returns an overdraft of a number of bytes.
func NewOverdraft(limit int) *Overdraft { return &Overdraft{limit: limit} }

// borrow reports whether a loan is granted. If not, the feed is in line, and must ask again or repay.
func (o *Overdraft) borrow(f *Feed, bytes int) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !slices.Contains(o.line, f) {
		o.line = append(o.line, f)
	}
	if o.line[0] != f || o.lent > 0 && o.lent+bytes > o.limit {
		return false
	}
	o.line = slices.Delete(o.line, 0, 1)
	o.lent += bytes
	return true
}

// repay ends a feed's loan, or its wait for one.
func (o *Overdraft) repay(f *Feed, bytes int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.line = slices.DeleteFunc(o.line, func(other *Feed) bool { return other == f })
	o.lent -= bytes
}

func (o *Overdraft) contended() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.line) > 0
}

// loan is a table's part of the overdraft. It covers one oversized chunk in each partition.
type loan struct {
	// waiting is set while the table is in line.
	waiting bool
	bytes   int
	since   time.Time
}

func (l loan) granted() bool { return l.bytes > 0 }

// holdsOversized looks at the last chunk only, since nothing is fetched behind an oversized one.
func (q *queue) holdsOversized() bool {
	return len(q.chunks) > 0 && q.chunks[len(q.chunks)-1].oversized
}

// overdrawn reports that the partition can take nothing more until it has a loan, or has written an oversized chunk.
func (q *queue) overdrawn() bool {
	return q.holdsOversized() || q.oversizedNext > 0 && !q.feed.loan.granted()
}

func (f *Feed) holdsOversized() bool { return slices.ContainsFunc(f.queues, (*queue).holdsOversized) }

// loanNeeded supposes that every partition's next record is as large as the largest that has been met.
func (f *Feed) loanNeeded() int {
	largest := 0
	for _, q := range f.queues {
		largest = max(largest, q.oversizedNext)
	}
	return largest * f.activePartitions()
}

// borrow reports whether the table has a loan, and asks for one if not.
func (f *Feed) borrow(now time.Time) bool {
	if f.loan.granted() {
		return true
	}
	bytes := f.loanNeeded()
	if !f.buffer.overdraft.borrow(f, bytes) {
		f.loan = loan{waiting: true}
		return false
	}
	f.loan = loan{bytes: bytes, since: now}
	return true
}

func (f *Feed) repay() {
	if f.loan != (loan{}) {
		f.buffer.overdraft.repay(f, f.loan.bytes)
		f.loan = loan{}
	}
}

// reviewLoan asks for the loan that the table needs, and takes away one that it cannot use.
func (f *Feed) reviewLoan(now time.Time) {
	wanted := slices.ContainsFunc(f.queues, func(q *queue) bool { return q.oversizedNext > 0 })
	if !wanted && f.loan == (loan{}) {
		return
	}
	unsendable := f.sentAt.IsZero() && !f.ready()
	switch {
	case f.stalledFor(evictAfter, now):
		f.repay() // A stop can last for days, and must not hold up the other tables.
	case unsendable && slices.ContainsFunc(f.queues, func(q *queue) bool { return q.behind() && q.lastingErr(now) != nil }):
		f.rewind()
		f.repay()
	case wanted && !f.stalled(now):
		if !f.borrow(now) && unsendable {
			f.rewind()
		}
	case f.loan.waiting || !f.holdsOversized():
		f.repay()
	}
}

// endLoan follows a batch. A table that always holds some oversized record gives it up when its turn is over.
func (f *Feed) endLoan(moved bool, now time.Time) {
	if !f.loan.granted() {
		return
	}
	if moved && now.Sub(f.loan.since) > turnLength && f.buffer.overdraft.contended() {
		f.rewind()
	}
	if !f.holdsOversized() {
		f.repay()
	}
}
