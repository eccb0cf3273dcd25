package buffer

import (
	"fmt"
	"slices"
	"time"

	"github.com/driftgate/driftgate/sources"
	"github.com/driftgate/driftgate/sources/kafka/internal/partition"
	"github.com/driftgate/driftgate/sources/kafka/internal/recordbatch"
)

// queue holds what is fetched of one partition and not yet committed.
type queue struct {
	feed      *Feed
	partition sources.Partition
	topicID   [16]byte

	chunks   []chunk
	size     int
	inFlight int // how many of the first records are in the batch in flight
	// doneInFlight is how many of those the gate has written, though it holds the message.
	doneInFlight int
	// freed is what lies between the committed offset and the chunks.
	freed []stretch
	// joined is the list of records that a backlog's reads reuse.
	joined []sources.Record

	committed        int64 // the offset before which all is done
	committedRecords int64
	next             int64 // the offset to fetch
	start, end       int64 // of the log
	// emptyUpTo is an end before which the log has no more batches, as after
	// compaction. It only stops the other partitions from waiting, and moves no offset.
	emptyUpTo int64

	// epochs covers the offsets from the last committed one up to next.
	epochs partition.Epochs
	// confirmedBy is the epoch of the last leader that was known to have all up to next.
	confirmedBy int32

	fetchState
}

// chunk is what one fetch brought. Its records share memory, so it counts in full until the last is committed.
type chunk struct {
	records    []sources.Record // those that are not committed, and at least one
	size       int
	recordSize int // the mean
	oversized  bool
}

func newQueue(f *Feed, at Position) *queue {
	return &queue{
		feed:        f,
		partition:   at.Partition,
		topicID:     at.TopicID,
		committed:   at.Committed,
		next:        at.Committed,
		start:       at.Start,
		end:         at.End,
		epochs:      partition.Epochs(nil).With(sources.LeaderEpoch{Epoch: at.Epoch, From: at.Committed - 1}),
		confirmedBy: partition.NoEpoch,
		fetchState:  fetchState{recordSize: 1024, expansion: 2},
	}
}

// behind reports whether the partition is known to have records left to fetch.
func (q *queue) behind() bool { return q.end > max(q.next, q.emptyUpTo) }

// fetchesBacklog reports whether the next fetch is of records that are known to exist, and may take its time.
func (q *queue) fetchesBacklog(now time.Time) bool {
	return q.behind() || q.next < q.emptyUpTo && now.Sub(q.askedAt) > recheckTailEvery
}

// budgeted is the size of what the queue holds, but for what it has borrowed.
func (q *queue) budgeted() int {
	if q.holdsOversized() {
		return q.size - q.chunks[len(q.chunks)-1].size
	}
	return q.size
}

// uncommitted reports whether any offset is fetched and not committed, even one with no record.
func (q *queue) uncommitted() bool { return q.next > q.committed }

// hasRoom is false until an eighth of the share is free, to keep fetches large.
func (q *queue) hasRoom(share int) bool { return q.size == 0 || q.size <= share/8*7 }

// pendingBytes estimates the size in memory of all that is not committed, fetched or not.
func (q *queue) pendingBytes() int64 {
	unfetched := min(max(q.end-q.next, 0), 1<<30)
	return int64(q.size) + unfetched*int64(q.recordSize)
}

func (q *queue) push(c recordbatch.Chunk, oversized bool) {
	q.next, q.emptyUpTo = c.Next, 0
	q.epochs = q.epochs.Since(q.committed)
	for _, term := range c.Epochs {
		q.epochs = q.epochs.With(term)
	}
	if len(c.Records) > 0 {
		q.chunks = append(q.chunks, chunk{records: c.Records, size: c.Size, recordSize: c.Size / len(c.Records), oversized: oversized})
		q.grow(c.Size)
	}
}

// grow is the only place that changes a size, so that the three totals agree.
func (q *queue) grow(bytes int) {
	q.size += bytes
	q.feed.size += bytes
	usage := &q.feed.buffer.usage
	usage.Current += bytes
	usage.Peak = max(usage.Peak, usage.Current)
}

// takeRun puts the first records in flight, up to about limit bytes and at least one.
func (q *queue) takeRun(limit int) sources.Run {
	run := sources.Run{Partition: q.partition, Next: q.next, More: q.behind()}
	var parts [][]sources.Record
	count := 0
	for _, c := range q.chunks {
		n := min(len(c.records), max(limit, 0)/c.recordSize)
		if count == 0 {
			n = max(n, 1)
		}
		parts = append(parts, c.records[:n:n])
		count += n
		limit -= n * c.recordSize
		if n < len(c.records) {
			run.Next = c.records[n].Offset
			run.More = true
			break
		}
	}
	run.LeaderEpochs = q.epochs.UpTo(run.Next)
	q.inFlight = count
	if len(parts) == 1 {
		run.Records = parts[0]
	} else if count > 0 {
		run.Records = q.join(parts, count)
	}
	return run
}

// join copies the records of several chunks into one list. A backlog's runs last only until its next read, so they share theirs.
func (q *queue) join(parts [][]sources.Record, count int) []sources.Record {
	joined := slices.Grow(q.joined[:0], count)
	for _, part := range parts {
		joined = append(joined, part...)
	}
	if q.feed.readsOn {
		clear(q.joined[min(count, len(q.joined)):]) // or they would keep freed records alive
		q.joined = joined
	}
	return joined
}

func (q *queue) doneOf(run *sources.Run) int { return min(max(run.Done, 0), q.inFlight) }

// record returns the nth that the queue holds, or nil if there are not so many.
func (q *queue) record(n int) *sources.Record {
	for _, c := range q.chunks {
		if n < len(c.records) {
			return &c.records[n]
		}
		n -= len(c.records)
	}
	return nil
}

// progress counts what is done of the batch in flight too.
func (q *queue) progress() Progress {
	done := q.committed
	if q.doneInFlight > 0 {
		done = q.record(q.doneInFlight-1).Offset + 1
	}
	position := Position{Partition: q.partition, TopicID: q.topicID, Committed: done, Epoch: q.epochs.Before(done), Start: q.start, End: q.end}
	return Progress{Position: position, Records: q.committedRecords + int64(q.doneInFlight)}
}

// commit drops the first n records, and moves the committed offset past them.
func (q *queue) commit(n int) {
	if n > 0 {
		q.committed = q.record(n-1).Offset + 1
		q.committedRecords += int64(n)
		q.drop(n)
	}
}

func (q *queue) drop(n int) {
	for n > 0 {
		c := &q.chunks[0]
		dropped := min(n, len(c.records))
		c.records = c.records[dropped:]
		n -= dropped
		if len(c.records) == 0 {
			q.grow(-c.size)
			*c = chunk{}
			q.chunks = q.chunks[1:]
		}
	}
}

// rewind frees the chunks that are not in flight, to be fetched again.
func (q *queue) rewind() {
	keep := 0
	for n := q.inFlight; n > 0; keep++ {
		n -= len(q.chunks[keep].records)
	}
	if keep == len(q.chunks) {
		return
	}
	q.next, q.emptyUpTo = q.chunks[keep].records[0].Offset, 0
	q.epochs = q.epochs.UpTo(q.next)
	for _, c := range q.chunks[keep:] {
		q.grow(-c.size)
	}
	clear(q.chunks[keep:])
	q.chunks = q.chunks[:keep]
}

// updateBounds never moves a bound back, since answers can overtake each other.
// A log that really got shorter makes the next fetch fail.
func (q *queue) updateBounds(start, end int64) {
	q.start = max(q.start, start)
	q.end = max(q.end, end)
	if q.start > q.next {
		q.feed.restart(partition.Error(q.partition, fmt.Errorf("its log now starts at %d, past offset %d", q.start, q.next)))
	}
}
