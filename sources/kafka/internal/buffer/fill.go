package buffer

import (
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/driftgate/driftgate/sources/kafka/internal/partition"
	"github.com/driftgate/driftgate/sources/kafka/internal/recordbatch"
)

// The records of a backlog are freed as soon as they are read, so a copy of them is not worth its garbage.
// Without one they keep the whole response alive, so they must be at least inPlacePortion of it.
const inPlacePortion = 1.0 / 6

// Result is a broker's answer to a demand, decoded.
type Result struct {
	// Chunk was decoded from the demand's Offset on. If nothing came, its Next is that offset.
	Chunk recordbatch.Chunk
	// Limit is what DecodeLimit gave for the chunk.
	Limit recordbatch.Limit
	// DecodeErr counts as a failed fetch only if nothing came before the damage.
	DecodeErr error
	// Start and End are the bounds of the log.
	Start, End int64
	// LeaderEpoch is that of the leader that answered.
	LeaderEpoch int32
	// Conclusive is set if the broker would have sent a producer batch of any
	// size, so that an empty answer does not mean that too little was asked for.
	Conclusive bool
}

// DecodeLimit says how much of the answer to a demand may be kept. It depends
// on the memory that is free, so it is to be asked for just before decoding.
// portion is the part of the whole response's bytes that answer this demand.
func (b *Buffer) DecodeLimit(d Demand, portion float64) recordbatch.Limit {
	b.mu.Lock()
	defer b.mu.Unlock()
	limit := recordbatch.Limit{Soft: d.room, Hard: max(d.room/4*5, b.slack()), RecordSize: d.queue.recordSize}
	if !d.Backlog {
		limit.Soft = limit.Hard
	}
	limit.InPlace = d.queue.feed.readsOn && portion >= inPlacePortion
	return limit
}

// Fill ends a fetch and takes over its records. It discards them if the feed
// was closed meanwhile, or gave up earlier records that it must fetch again.
func (b *Buffer) Fill(d Demand, result Result) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	q := d.queue
	q.fetching = false
	if q.feed.closed || q.next != d.Offset {
		return
	}
	if d.Backlog {
		q.askedAt = now
	}
	switch {
	case result.Chunk.Next > d.Offset:
		q.admit(result, now)
	case result.DecodeErr != nil:
		q.noteFailure(result.DecodeErr, now)
		return
	case q.behind() && d.Backlog:
		emptyTail := q.noteEmpty(result.Conclusive, now)
		if emptyTail {
			q.end = max(result.End, q.next) // The log may have lost a tail that was never fetched.
			q.emptyUpTo = q.end
		}
	}
	q.err = nil
	q.updateBounds(result.Start, result.End)
}

// admit keeps a chunk, unless it needs a loan and gets none. A broker does not
// tell a record's size before it sends it, so the chunk is then fetched again later.
func (q *queue) admit(result Result, now time.Time) {
	oversized := result.Chunk.Size > result.Limit.Hard+toleratedExcess
	if oversized {
		q.end = max(q.end, result.Chunk.Next)
		q.resetEmpty()
		q.oversizedNext = result.Chunk.Size
		if !q.feed.borrow(now) {
			return
		}
	}
	q.noteChunk(result.Chunk)
	q.push(result.Chunk, oversized)
	q.confirmedBy = result.LeaderEpoch
	if q.feed.arrivedAt.IsZero() {
		q.feed.arrivedAt = now
	}
}

// Fail ends a fetch that brought an error. The partition is demanded again
// after a short delay. An offset that is out of range or a log that has diverged also restarts the feed.
func (b *Buffer) Fail(d Demand, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	d.queue.fetching = false
	d.queue.fail(err)
}

// Defer ends a fetch whose answer says nothing about the log, and is no failure.
func (b *Buffer) Defer(d Demand) {
	b.mu.Lock()
	defer b.mu.Unlock()
	d.queue.fetching = false
}

func (q *queue) fail(err error) {
	q.noteFailure(err, time.Now())
	if errors.Is(err, kerr.OffsetOutOfRange) || errors.Is(err, partition.ErrDiverged) {
		q.feed.restart(partition.Error(q.partition, err))
	}
}

// Announce wakes the feeds that these fetches may have made ready. Fill does
// not, so that a batch can have all that one response brought.
func (b *Buffer) Announce(demands []Demand) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, d := range demands {
		q := d.queue
		unblocksOthers := q.emptyUpTo >= q.end && q.feed.size > 0
		if q.uncommitted() || unblocksOthers {
			q.feed.changed.Send()
		}
	}
	b.Wake()
}
