package buffer

import (
	"cmp"
	"slices"
	"time"

	"github.com/driftgate/driftgate/sources"
)

// Demand is a fetch of one partition that the buffer has room for.
//
// The fetcher gets demands from Demands, and gives those that it will fetch to
// Begin. It ends each of these with Fill, Fail or Defer, and then calls Announce.
// Demands that it does not begin need nothing more.
type Demand struct {
	Tip
	TopicID [16]byte
	// Backlog is set if the log is known to go on past Offset. Otherwise the fetch waits for new records.
	Backlog bool
	// MaxBytes is how much to ask for, and ExpectedBytes how much will likely come, on the wire.
	MaxBytes, ExpectedBytes int

	// room is the size in memory that the fetch was planned for.
	room int
}

// Filter reports whether a partition could be fetched now. An error counts as a failed fetch.
type Filter func(p sources.Partition, backlog bool) (bool, error)

// Demands shares out the memory anew, and returns the partitions that have room
// and pass the filter, the most urgent first. It leaves out those that are being
// fetched or have just failed. One goroutine calls Demands and Begin in turn.
func (b *Buffer) Demands(now time.Time, filter Filter) []Demand {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.assignWindows(now)
	var demands []Demand
	for _, f := range b.feeds {
		if !f.stalled(now) {
			demands = f.appendDemands(demands, now, filter)
		}
	}
	// A partition that came back empty goes first, where a broker sends a batch of any size.
	slices.SortStableFunc(demands, func(x, y Demand) int {
		return cmp.Or(cmp.Compare(y.queue.emptyFetches, x.queue.emptyFetches), cmp.Compare(x.queue.size, y.queue.size))
	})
	return demands
}

// Begin keeps the partitions out of later Demands until each fetch has ended.
func (b *Buffer) Begin(demands []Demand) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, d := range demands {
		d.queue.fetching = true
	}
}

func (f *Feed) appendDemands(demands []Demand, now time.Time, filter Filter) []Demand {
	share := f.share()
	for _, q := range f.queues {
		if q.fetching || now.Before(q.retryAt) {
			continue
		}
		backlog := q.fetchesBacklog(now)
		fetchable, err := filter(q.partition, backlog)
		if err != nil {
			q.noteFailure(err, now)
		} else if fetchable && q.wantsFetch(share) {
			demands = append(demands, q.demand(share, backlog))
		}
	}
	return demands
}

func (q *queue) wantsFetch(share int) bool {
	b := q.feed.buffer
	switch {
	case q.overdrawn():
		return false
	case q.behind():
		return q.feed.window > 0 && q.hasRoom(share)
	case q.size == 0:
		return true
	case b.exhausted:
		return q.feed.size < b.floor()
	default:
		return q.feed.size < b.maxWindow
	}
}

func (q *queue) demand(share int, backlog bool) Demand {
	d := Demand{Tip: q.tip(), TopicID: q.topicID, Backlog: backlog}
	if d.Backlog {
		d.room = min(max(share-q.size, 0), share/2)
		wireRoom := int(float64(d.room) / q.expansion)
		d.MaxBytes = max(min(wireRoom, maxFetchBytes), q.batchWireBytes, 1)
	} else {
		d.room = max(q.feed.buffer.floor()-q.feed.size, 0) / len(q.feed.queues)
		d.MaxBytes = maxFetchBytes
	}
	pending := int(min(q.pendingBytes(), maxFetchBytes))
	d.ExpectedBytes = min(d.MaxBytes, max(q.batchWireBytes, pending))
	return d
}
