package buffer

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/driftgate/driftgate/sources"
)

// recheckInterval is how often a batch that waits for its flush interval is
// looked at again, since other tables can make it full without waking it.
const recheckInterval = 250 * time.Millisecond

// longAgo is an arrival time for which any flush interval has passed.
var longAgo = time.Unix(0, 0)

// Next blocks until a batch is full or flushInterval old, and returns nil when
// ctx ends. Every partition with a backlog has records in the batch, so that
// they can be merged in the source's order.
//
// One goroutine calls Next and Finish in turn: a feed has one batch in flight.
func (f *Feed) Next(ctx context.Context, flushInterval time.Duration) *sources.Batch {
	for ctx.Err() == nil {
		batch, wait := f.take(flushInterval)
		if batch != nil {
			return batch
		}
		f.changed.Wait(ctx, wait)
	}
	return nil
}

// Finish ends the batch in flight, and reports whether any offset moved. Each
// run's Done records are committed and the rest will be sent again. If the batch
// was acked, a run that is all done commits its Next too.
func (f *Feed) Finish(batch *sources.Batch, acked bool) (moved bool) {
	f.buffer.mu.Lock()
	defer f.buffer.mu.Unlock()
	if f.readsOn {
		moved = f.finishBacklog()
	} else {
		moved = f.finishRuns(batch, acked)
	}
	if f.size == 0 {
		f.arrivedAt = time.Time{}
	}
	now := time.Now()
	f.endLoan(moved, now)
	f.land(now)
	f.buffer.Wake()
	return moved
}

func (f *Feed) finishRuns(batch *sources.Batch, acked bool) (moved bool) {
	for q, run := range f.runsOf(batch) {
		before := q.committed
		done := q.doneOf(run)
		q.commit(done)
		if done < q.inFlight {
			f.arrivedAt = longAgo // The rest has waited once already.
		} else if acked {
			q.committed = run.Next
		}
		moved = moved || q.committed > before
		q.inFlight = 0
		q.doneInFlight = 0
	}
	return moved
}

// noteDone counts what is done of the batch in flight. That frees nothing, since the batch still has the records.
func (f *Feed) noteDone(batch *sources.Batch) {
	f.buffer.mu.Lock()
	defer f.buffer.mu.Unlock()
	if f.closed || f.readsOn {
		return
	}
	for q, run := range f.runsOf(batch) {
		q.doneInFlight = q.doneOf(run)
	}
}

// runsOf pairs a batch's runs with their queues, which are in the same order.
func (f *Feed) runsOf(batch *sources.Batch) iter.Seq2[*queue, *sources.Run] {
	return func(yield func(*queue, *sources.Run) bool) {
		runs := batch.Runs
		for _, q := range f.queues {
			if len(runs) == 0 || runs[0].Partition != q.partition {
				continue
			}
			if !yield(q, &runs[0]) {
				return
			}
			runs = runs[1:]
		}
	}
}

// take returns a batch, or how long to wait before looking again.
func (f *Feed) take(flushInterval time.Duration) (*sources.Batch, time.Duration) {
	f.buffer.mu.Lock()
	defer f.buffer.mu.Unlock()
	if !f.ready() {
		return nil, time.Hour
	}
	f.flushInterval = flushInterval
	if wait := flushInterval - time.Since(f.arrivedAt); wait > 0 && !f.full() {
		return nil, min(wait, recheckInterval)
	}
	if f.costly() && f.filling() && !f.full() {
		return nil, recheckInterval
	}
	batch := &sources.Batch{Table: f.table, Runs: f.takeRuns(), Backlog: backlog{f}}
	batch.OnDone = func() { f.noteDone(batch) }
	f.sentAt, f.sentBytes = time.Now(), min(f.size, f.buffer.batchLimit())
	return batch, 0
}

func (f *Feed) takeRuns() (runs []sources.Run) {
	limit := f.runLimit()
	for _, q := range f.queues {
		if q.uncommitted() {
			runs = append(runs, q.takeRun(limit))
		}
	}
	if limit >= f.size {
		f.arrivedAt = time.Time{}
	}
	return runs
}

// ready reports whether there is something to send, and each partition that is
// behind has records to merge with it.
func (f *Feed) ready() bool {
	sendable := false
	for _, q := range f.queues {
		if q.size == 0 && q.behind() {
			return false
		}
		sendable = sendable || q.uncommitted()
	}
	return sendable
}

// filling reports that more of a backlog is on its way.
func (f *Feed) filling() bool {
	return slices.ContainsFunc(f.queues, func(q *queue) bool { return q.behind() && q.err == nil })
}

// full reports that waiting would not make the batch larger, or would keep memory from other tables.
func (f *Feed) full() bool {
	share := f.share()
	hasTurn := f.window > 0 && f.filling() // Its window is kept for it anyway.
	return f.buffer.exhausted && !hasTurn && f.size >= f.buffer.floor() || f.size >= f.buffer.batchLimit() ||
		slices.ContainsFunc(f.queues, func(q *queue) bool { return q.overdrawn() || q.behind() && !q.hasRoom(share) })
}

// runLimit divides a batch among the partitions, giving what the short ones leave to the long.
func (f *Feed) runLimit() int {
	sizes := make([]int, len(f.queues))
	for i, q := range f.queues {
		sizes[i] = q.size
	}
	slices.Sort(sizes)
	left := f.maxWindow() / 2
	for i, size := range sizes {
		if even := left / (len(sizes) - i); size > even {
			return even
		}
		left -= size
	}
	return f.size
}
