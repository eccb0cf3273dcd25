package buffer

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/driftgate/driftgate/sources"
)

// backlog is the sources.Backlog of the batch in flight.
type backlog struct{ feed *Feed }

// stretch is consecutive records that were freed, and are not committed.
type stretch struct {
	next, records int64
	oldest        time.Time
}

// Read implements sources.Backlog.
func (b backlog) Read(ctx context.Context, from sources.Offsets) []sources.Run {
	runs, worthWaiting := b.take(from)
	for runs == nil && worthWaiting && b.feed.changed.Wait(ctx, recheckInterval) {
		runs, worthWaiting = b.take(from)
	}
	return runs
}

func (b backlog) take(from sources.Offsets) (runs []sources.Run, worthWaiting bool) {
	f := b.feed
	f.buffer.mu.Lock()
	defer f.buffer.mu.Unlock()
	if f.closed || f.loan != (loan{}) { // A loan is reviewed between two batches.
		return nil, false
	}
	b.begin()
	for _, q := range f.queues {
		q.free(from(q.partition))
		q.inFlight = 0
	}
	now, slowest := time.Now(), f.lastFlight
	f.land(now)
	f.sentAt, f.lastFlight = now, max(f.lastFlight, slowest) // Only some reads have waited for a commit.
	f.buffer.Wake()
	if f.size == 0 || !f.ready() {
		return nil, f.behind()
	}
	return f.takeRuns(), true
}

// Commit implements sources.Backlog.
func (b backlog) Commit(upTo sources.Offsets) {
	f := b.feed
	f.buffer.mu.Lock()
	defer f.buffer.mu.Unlock()
	if f.closed {
		return
	}
	b.begin()
	for _, q := range f.queues {
		next := min(upTo(q.partition), q.next)
		f.moved = f.moved || next > q.committed
		q.free(next)
		q.commitFreed(next)
	}
}

// begin takes over from the batch's Done counts.
func (b backlog) begin() {
	for _, q := range b.feed.queues {
		b.feed.moved = b.feed.moved || q.doneInFlight > 0
		q.commit(q.doneInFlight)
		q.inFlight -= q.doneInFlight
		q.doneInFlight = 0
	}
	b.feed.readsOn = true
}

// finishBacklog is Finish for a batch whose backlog was used.
func (f *Feed) finishBacklog() (moved bool) {
	for _, q := range f.queues {
		q.refetchFreed()
		q.inFlight, q.joined = 0, nil
	}
	moved = f.moved
	f.readsOn, f.moved, f.arrivedAt = false, false, longAgo
	return moved
}

// maxWindow is small while the records are freed as soon as they are read, and the batch in flight still has its own.
func (f *Feed) maxWindow() int {
	if f.readsOn {
		return f.buffer.maxWindow / 4
	}
	return f.buffer.maxWindow
}

// pinned is the memory that a batch keeps alive after its records were freed.
func (f *Feed) pinned() int {
	if f.readsOn {
		return f.sentBytes
	}
	return 0
}

// free drops the records before an offset, and remembers what they were.
func (q *queue) free(before int64) {
	count := 0
	for _, c := range q.chunks {
		n, _ := slices.BinarySearchFunc(c.records, before, func(r sources.Record, offset int64) int { return cmp.Compare(r.Offset, offset) })
		if count += n; n < len(c.records) {
			break
		}
	}
	if count > 0 {
		q.freed = append(q.freed, stretch{next: q.record(count-1).Offset + 1, records: int64(count), oldest: q.record(0).Timestamp})
		q.drop(count)
		q.inFlight = max(q.inFlight-count, 0)
	}
}

// commitFreed moves the committed offset, before which no record is held any more.
func (q *queue) commitFreed(next int64) {
	for len(q.freed) > 0 && q.freed[0].next <= next {
		q.committedRecords += q.freed[0].records
		q.committed, q.freed = q.freed[0].next, q.freed[1:]
	}
	if len(q.freed) > 0 && next > q.committed { // Where there are holes, some are counted early.
		part := min(q.freed[0].records, next-q.committed)
		q.freed[0].records -= part
		q.committedRecords += part
	}
	q.committed = max(q.committed, next)
}

// refetchFreed goes back to the committed offset, if records after it were freed.
func (q *queue) refetchFreed() {
	if len(q.freed) > 0 {
		q.grow(-q.size)
		q.chunks, q.freed, q.emptyUpTo = nil, nil, 0
		q.next, q.epochs = q.committed, q.epochs.UpTo(q.committed)
	}
}
