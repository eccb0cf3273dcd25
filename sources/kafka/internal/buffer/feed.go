package buffer

import (
	"slices"
	"time"

	"github.com/driftgate/driftgate/sources"
	"github.com/driftgate/driftgate/sources/kafka/internal/wake"
)

// Feed is one table's part of the buffer, from a grant until the table is lost or restarts.
type Feed struct {
	buffer  *Buffer
	table   string
	restart func(cause error)
	// changed wakes Next.
	changed wake.Signal

	queues []*queue
	size   int
	closed bool

	// window is how much the table may hold while it catches up. With 0 it waits its turn.
	window int
	// turnSince is when the table got its window, or began to wait for one.
	turnSince time.Time

	loan loan

	// readsOn is set once the backlog of the batch in flight was used, and moved if an offset was committed through it.
	readsOn, moved bool

	// arrivedAt is when the oldest unsent record was fetched.
	arrivedAt time.Time
	// sentAt is when the batch in flight was taken, or zero if there is none.
	sentAt    time.Time
	sentBytes int
	// lastFlight is how long the last batch was in flight.
	lastFlight    time.Duration
	flushInterval time.Duration
}

// Position is where a table stands in one partition.
type Position struct {
	Partition sources.Partition
	TopicID   [16]byte
	// Committed is the offset before which all is done.
	Committed int64
	// Epoch is the leader epoch of the offset before Committed, or partition.NoEpoch.
	Epoch int32
	// Start and End are the bounds of the log, as last seen.
	Start, End int64
}

// Progress is a position, and how many records the feed has committed to get there.
type Progress struct {
	Position
	Records int64
}

// Open starts a feed at the positions' Committed offsets, and the caller must
// Close it. restart is called, perhaps more than once, when a log no longer has
// the offset to be fetched. The feed never moves to another offset by itself.
func (b *Buffer) Open(table string, positions []Position, restart func(cause error)) *Feed {
	f := &Feed{buffer: b, table: table, restart: restart, changed: wake.NewSignal()}
	for _, position := range positions {
		f.queues = append(f.queues, newQueue(f, position))
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.feeds = append(b.feeds, f)
	b.Wake()
	return f
}

// Close frees the feed's records, and a fetch that is under way is discarded.
// Progress still works afterwards, but Next and Finish must not be called.
func (f *Feed) Close() {
	b := f.buffer
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, q := range f.queues {
		q.commit(q.doneInFlight)
		q.doneInFlight = 0
		q.grow(-q.size)
		q.chunks = nil
	}
	f.repay()
	f.closed = true
	b.feeds = slices.DeleteFunc(b.feeds, func(other *Feed) bool { return other == f })
	b.Wake()
}

// UpdateBounds asks boundsOf for each partition's freshly listed start and end.
// A partition for which that fails keeps its bounds, and the last error is returned.
func (f *Feed) UpdateBounds(boundsOf func(sources.Partition) (start, end int64, err error)) error {
	f.buffer.mu.Lock()
	defer f.buffer.mu.Unlock()
	var lastErr error
	for _, q := range f.queues {
		start, end, err := boundsOf(q.partition)
		if err != nil {
			lastErr = err
			continue
		}
		q.updateBounds(start, end)
	}
	f.buffer.Wake()
	return lastErr
}

// Progress describes each partition, in the order given to Open.
func (f *Feed) Progress() []Progress {
	f.buffer.mu.Lock()
	defer f.buffer.mu.Unlock()
	all := make([]Progress, len(f.queues))
	for i, q := range f.queues {
		all[i] = q.progress()
	}
	return all
}

// Oldest is the timestamp of the oldest record that is fetched and not committed, or zero if there is none.
func (f *Feed) Oldest() time.Time {
	f.buffer.mu.Lock()
	defer f.buffer.mu.Unlock()
	var oldest time.Time
	for _, q := range f.queues {
		var at time.Time
		if len(q.freed) > 0 {
			at = q.freed[0].oldest
		} else if first := q.record(q.doneInFlight); first != nil {
			at = first.Timestamp
		}
		if oldest.IsZero() || !at.IsZero() && at.Before(oldest) {
			oldest = at
		}
	}
	return oldest
}

// CaughtUp reports whether the feed is open, and all that its logs are known to have is committed.
func (f *Feed) CaughtUp() bool {
	f.buffer.mu.Lock()
	defer f.buffer.mu.Unlock()
	return !f.closed && !f.behind() && !slices.ContainsFunc(f.queues, (*queue).uncommitted)
}
