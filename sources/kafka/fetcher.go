package kafka

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/driftgate/driftgate/internal/retry"
)

const (
	// Limits on the wire, for one partition and for one request of each kind.
	partitionWire = 1 << 20
	backlogWire   = 4 << 20
	tailWire      = 1 << 20

	// tailWait is how long a broker holds a fetch that has nothing to return, and
	// so how late a partition can be in joining the next one.
	tailWait = 100 * time.Millisecond
	// tailPace spaces out tail fetches, for each partition that they name.
	tailPace = 20 * time.Microsecond
)

// lane is a connection with at most one fetch on it. Each broker has two, so
// that a backlog never waits behind a long poll for new records.
type lane struct {
	node int32
	tail bool
}

// order is a planned ask, with where its answer goes.
type order struct {
	ask
	queue *queue
	room  int
}

// fetcher keeps the buffer's queues filled.
type fetcher struct {
	buffer        *buffer
	catalog       *catalog
	backlog, tail *kgo.Client
	hooks         []kgo.HookFetchBatchRead
	busy          map[lane]bool // guarded by the buffer's lock
}

func newFetcher(b *buffer, c *catalog, backlog, tail *kgo.Client) *fetcher {
	f := &fetcher{buffer: b, catalog: c, backlog: backlog, tail: tail, busy: map[lane]bool{}}
	hooks, _ := backlog.OptValue(kgo.WithHooks).([]kgo.Hook)
	for _, hook := range hooks {
		if h, ok := hook.(kgo.HookFetchBatchRead); ok {
			f.hooks = append(f.hooks, h)
		}
	}
	return f
}

func (f *fetcher) run(ctx context.Context) {
	var lanes sync.WaitGroup
	defer lanes.Wait()
	for f.buffer.changed.wait(ctx, tailWait) {
		for l, orders := range f.plan(time.Now()) {
			lanes.Go(func() { f.serve(ctx, l, orders) })
		}
	}
}

// plan gives each idle lane the partitions that have room.
func (f *fetcher) plan(now time.Time) map[lane][]order {
	topics := f.catalog.snapshot()
	f.buffer.mu.Lock()
	defer f.buffer.mu.Unlock()
	f.buffer.allot(now)
	plans := map[lane][]order{}
	for _, feed := range f.buffer.feeds {
		if feed.inFlightFor(stalledAfter, now) {
			continue
		}
		share := feed.share()
		for _, q := range feed.queues {
			if q.fetching || now.Before(q.retryAt) {
				continue
			}
			lead := topics.leaderOf(q.Partition)
			if lead.node < 0 {
				q.fail(kerr.LeaderNotAvailable, now)
				f.catalog.stale.send()
			} else if l := (lane{node: lead.node, tail: !q.behind()}); !f.busy[l] {
				if o, ok := f.orderFor(q, lead, share); ok {
					plans[l] = append(plans[l], o)
				}
			}
		}
	}
	for l, orders := range plans {
		plans[l], f.busy[l] = choose(orders, l), true
	}
	return plans
}

// orderFor sizes a partition's fetch, or reports that it has no room.
func (f *fetcher) orderFor(q *queue, lead leader, share int) (order, bool) {
	b := f.buffer
	o := order{queue: q, ask: ask{Partition: q.Partition, topicID: q.topicID, epoch: lead.epoch, offset: q.next}}
	if q.behind() {
		o.room = min(share-q.size, share/2)
		o.bytes = max(min(int(float64(o.room)/q.expansion), partitionWire), q.batchWire, 1)
		return o, q.feed.window > 0 && q.hasRoom(share)
	}
	o.room, o.bytes = max(b.floor()-q.feed.size, 0)/len(q.feed.queues), tailWire
	limit := b.fair
	if b.tight {
		limit = b.floor()
	}
	return o, q.size == 0 || q.feed.size < limit
}

// choose puts the neediest partitions first, and takes as many as one response can serve.
func choose(orders []order, l lane) []order {
	slices.SortStableFunc(orders, func(a, b order) int {
		return cmp.Or(cmp.Compare(b.queue.misses, a.queue.misses), cmp.Compare(a.queue.size, b.queue.size))
	})
	wire := 0
	for i, o := range orders {
		if !l.tail && wire >= backlogWire {
			return orders[:i]
		}
		wire += min(o.bytes, max(o.queue.batchWire, int(min(o.queue.need(), partitionWire))))
		o.queue.fetching = true
	}
	return orders
}

// serve makes one fetch and queues what it brings.
func (f *fetcher) serve(ctx context.Context, l lane, orders []order) {
	asks := make([]ask, len(orders))
	for i, o := range orders {
		asks[i] = o.ask
	}
	client, wire, wait := f.backlog, backlogWire+partitionWire, time.Duration(0)
	if l.tail {
		client, wire, wait = f.tail, tailWire, tailWait
	}
	answers, err := fetch(ctx, client, l.node, asks, wire, wait)
	empty := !slices.ContainsFunc(answers, func(a *kmsg.FetchResponseTopicPartition) bool {
		return a != nil && len(a.RecordBatches) > 0
	})
	for i, o := range orders {
		switch {
		case err != nil:
			f.failed(o, err)
		case answers[i] == nil:
			f.failed(o, errNoAnswer)
		case answers[i].ErrorCode != 0:
			f.failed(o, kerr.ErrorForCode(answers[i].ErrorCode))
		default:
			f.accept(l, o, answers[i], empty || i == 0)
		}
	}
	f.wake(orders)
	if l.tail {
		retry.Sleep(ctx, time.Duration(len(orders))*tailPace)
	}
	f.buffer.mu.Lock()
	defer f.buffer.mu.Unlock()
	delete(f.busy, l)
	f.buffer.changed.send()
}

// wake comes after the whole response is queued, so that a batch has all of it.
func (f *fetcher) wake(orders []order) {
	f.buffer.mu.Lock()
	defer f.buffer.mu.Unlock()
	for _, o := range orders {
		if q := o.queue; q.next > q.committed || q.hollowTo >= q.end && q.feed.size > 0 {
			q.feed.changed.send()
		}
	}
	f.buffer.changed.send()
}

func (f *fetcher) failed(o order, err error) {
	f.buffer.mu.Lock()
	defer f.buffer.mu.Unlock()
	o.queue.fetching = false
	o.queue.fail(err, time.Now())
	if errors.Is(err, kerr.OffsetOutOfRange) {
		o.queue.feed.restart(partitionError(o.Partition, err))
	}
	f.catalog.stale.send()
}

// accept decodes an answer, outside the lock, and queues it.
func (f *fetcher) accept(l lane, o order, answer *kmsg.FetchResponseTopicPartition, conclusive bool) {
	d, err := &decoder{chunk: chunk{next: o.offset}}, error(nil)
	if len(answer.RecordBatches) > 0 {
		d, err = decode(answer, o.offset, f.allowanceFor(l, o))
		d.metrics.NumRecords = len(d.records)
		for _, hook := range f.hooks {
			hook.OnFetchBatchRead(kgo.BrokerMetadata{NodeID: l.node}, o.Topic, o.Number, d.metrics)
		}
	}
	f.buffer.mu.Lock()
	defer f.buffer.mu.Unlock()
	q, now := o.queue, time.Now()
	q.fetching = false
	if q.feed.closed || q.next != o.offset { // It was rewound meanwhile.
		return
	}
	switch {
	case d.next > o.offset:
		q.learn(d, answer)
		q.push(d.chunk)
		if q.feed.arrived.IsZero() {
			q.feed.arrived = now
		}
	case err != nil:
		q.fail(err, now)
		return
	case q.behind() && !l.tail:
		q.miss(conclusive, now)
	}
	q.err = nil
	q.observe(answer.LogStartOffset, answer.LastStableOffset)
}

func (f *fetcher) allowanceFor(l lane, o order) allowance {
	f.buffer.mu.Lock()
	defer f.buffer.mu.Unlock()
	limit := allowance{soft: o.room, hard: max(o.room/4*5, f.buffer.slack()), recordSize: o.queue.recordSize}
	if l.tail {
		limit.soft = limit.hard
	}
	return limit
}

// learn updates the guesses that size the next fetch.
func (q *queue) learn(d *decoder, answer *kmsg.FetchResponseTopicPartition) {
	q.misses, q.emptySince = 0, time.Time{}
	q.batchWire = min(batchLength(answer.RecordBatches)/8*9, partitionWire)
	if len(d.records) > 0 {
		q.recordSize = d.size / len(d.records)
		q.expansion = max(float64(d.size)/float64(max(d.wire, 1)), 1)
	}
}
