package buffer

import (
	"time"

	"github.com/driftgate/driftgate/sources"
	"github.com/driftgate/driftgate/sources/kafka/internal/partition"
)

// Tip is how far a partition has been fetched. A new leader may lack some of
// that, so nothing more is fetched from it until it has confirmed the tip.
type Tip struct {
	Partition sources.Partition
	// Offset is the next to fetch, and Epoch the leader epoch of the one before.
	Offset int64
	Epoch  int32

	queue *queue
	// confirmedBy is the epoch of the last leader that was known to have all up to Offset.
	confirmedBy int32
}

// HoldsUnder reports whether a leader is known to have all that was fetched, or cannot be asked.
func (t Tip) HoldsUnder(leader partition.Leader) bool {
	return t.Epoch < 0 || leader.Epoch < 0 || leader.Epoch == t.Epoch || leader.Epoch == t.confirmedBy
}

func (q *queue) tip() Tip {
	return Tip{Partition: q.partition, Offset: q.next, Epoch: q.epochs.Before(q.next), queue: q, confirmedBy: q.confirmedBy}
}

// Unconfirmed returns the tips that their leaders have yet to confirm, those of stalled
// tables too. It leaves out partitions that are being fetched or have just failed.
func (b *Buffer) Unconfirmed(now time.Time, leaderOf func(sources.Partition) partition.Leader) []Tip {
	b.mu.Lock()
	defer b.mu.Unlock()
	var tips []Tip
	for _, f := range b.feeds {
		for _, q := range f.queues {
			if tip := q.tip(); !q.fetching && !now.Before(q.retryAt) && !tip.HoldsUnder(leaderOf(q.partition)) {
				tips = append(tips, tip)
			}
		}
	}
	return tips
}

// Confirm notes that a leader has all up to a tip. It does not count if more was fetched meanwhile.
func (b *Buffer) Confirm(tip Tip, leader partition.Leader) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if tip.queue.next <= tip.Offset {
		tip.queue.confirmedBy = leader.Epoch
	}
}

// Doubt is Fail for a tip that was not confirmed.
func (b *Buffer) Doubt(tip Tip, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	tip.queue.fail(err)
}
