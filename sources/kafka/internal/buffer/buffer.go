// Package buffer holds the records that are fetched and not yet committed,
// within one memory budget for all tables. It does no I/O, starts no goroutine
// and knows nothing of brokers.
//
// It has two sides. Each table opens a [Feed] and takes batches from it. One
// fetcher asks what there is room for with [Buffer.Demands], and brings it with
// [Buffer.Fill]. All methods are safe for concurrent use unless they say
// otherwise. Functions that are passed in run under the buffer's lock, so they
// must not block or call the buffer.
//
// A fifth of the budget is split evenly, as a floor that lets every table move
// whatever the others do, and a twentieth is margin. The rest is a pool. Tables
// with a backlog take turns at windows that together cover two thirds of what
// stalled tables have left of the pool, so no number of held messages can use
// it up. The last third takes new records of tables that are caught up, and
// producer batches larger than was asked for.
//
// A record that none of this has room for needs a loan from the [Overdraft].
package buffer

import (
	"context"
	"sync"
	"time"

	"github.com/driftgate/driftgate/sources/kafka/internal/partition"
	"github.com/driftgate/driftgate/sources/kafka/internal/wake"
)

// reportAfter is how long a partition must have been failing for Err to report it.
const reportAfter = 2 * time.Second

// Buffer shares a fixed amount of memory among the tables.
type Buffer struct {
	batchBytes int
	capacity   int
	overdraft  *Overdraft
	// changed wakes the fetcher.
	changed wake.Signal

	// mu also guards every feed and queue.
	mu    sync.Mutex
	feeds []*Feed
	usage Usage
	// maxWindow is the largest window that a table gets at present.
	maxWindow int
	// exhausted is set while the windows' part of the pool is used up.
	exhausted bool
	// reserved is memory that is promised but not in use, mostly the unfilled parts of windows.
	reserved int
}

// Usage is the memory that records take, in bytes.
type Usage struct {
	Current int
	// Peak is the most that Current has ever been.
	Peak int
}

// New returns a buffer that makes batches of about batchBytes. It holds at most
// capacity bytes, but for a small record in each partition and what it borrows from the overdraft.
func New(batchBytes, capacity int, overdraft *Overdraft) *Buffer {
	return &Buffer{batchBytes: batchBytes, capacity: capacity, overdraft: overdraft, changed: wake.NewSignal(), maxWindow: 2 * batchBytes}
}

// Usage reports the memory of all open feeds.
func (b *Buffer) Usage() Usage {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.usage
}

// Err returns the error of a partition that has not been readable for a while,
// or nil. Stalled tables do not count, since nothing is fetched for them.
func (b *Buffer) Err(now time.Time) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, f := range b.feeds {
		for _, q := range f.queues {
			if err := q.lastingErr(now); err != nil && !f.stalled(now) {
				return partition.Error(q.partition, err)
			}
		}
	}
	return nil
}

// Wait blocks until the demands may have changed, Wake is called or the timeout
// passes, and reports whether ctx is still live. Only the fetcher may call it.
// Retries and turns fall due without a wake-up, so the timeout should be short.
func (b *Buffer) Wait(ctx context.Context, timeout time.Duration) bool {
	return b.changed.Wait(ctx, timeout)
}

// Wake ends the current or the next Wait. It never blocks.
func (b *Buffer) Wake() { b.changed.Send() }
