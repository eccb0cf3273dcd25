package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ThreeDotsLabs/watermill"
	"github.com/ThreeDotsLabs/watermill/message"

	"github.com/driftgate/driftgate/sources"
	"github.com/driftgate/driftgate/sources/kafka/internal/buffer"
	"github.com/driftgate/driftgate/sources/kafka/internal/partition"
)

var errVoid = errors.New("its grant is void")

// table is a table that the group gave to this member. Its goroutine runs one
// session after another, each from Acquire until the offsets no longer hold.
type table struct {
	s    *Subscriber
	name string

	cancel    context.CancelFunc // the table is lost
	abandon   context.CancelFunc // stop waiting for its message too
	abandoned <-chan struct{}
	done      chan struct{}

	// The subscriber's lock guards the rest.
	assigned  map[sources.Partition]bool
	restart   context.CancelCauseFunc
	topics    []topic
	retention time.Duration
	// feed is nil until the session has a grant. Till then, waiting describes the logs.
	feed    *buffer.Feed
	void    <-chan struct{} // of the feed's grant
	waiting []PartitionStatus
	// ended is closed when the session is over.
	ended chan struct{}
	// listedAt is when the brokers last gave the ends of all the logs.
	listedAt time.Time

	lostAt time.Time
	// cutOff is set while the table is lost with the member's place in the group, and may have no other owner.
	cutOff bool
}

// partitions says how far the table has got, as last seen. The caller holds the lock.
func (t *table) partitions() []PartitionStatus {
	if t.feed != nil {
		return partitionStatuses(t.feed)
	}
	return slices.Clone(t.waiting)
}

// startTable is called with the lock held.
func (s *Subscriber) startTable(name string) *table {
	ctx, cancel := context.WithCancel(s.ctx)
	patience, abandon := context.WithCancel(context.Background())
	t := &table{
		s: s, name: name, assigned: map[sources.Partition]bool{},
		cancel: cancel, abandon: abandon, abandoned: patience.Done(), done: make(chan struct{}),
	}
	if earlier := s.lost[name]; earlier != nil {
		t.waiting = earlier.partitions()
	}
	go t.run(ctx)
	return t
}

func (t *table) run(ctx context.Context) {
	defer close(t.done)
	defer t.s.outages.set(causeTable(t.name), nil)
	delay := newBackoff()
	for {
		began := time.Now()
		err := t.session(ctx)
		if ctx.Err() != nil {
			return
		}
		t.s.cfg.Logger.Info("acquiring the table again", "table", t.name, "cause", err)
		if time.Since(began) > requestTimeout {
			delay.Reset()
		}
		for delay.Wait(ctx) && t.s.confirmMembership(ctx) != nil {
			continue
		}
		if ctx.Err() != nil {
			return
		}
		// If the table now halts, its lag is counted from the group's offsets.
		t.s.commitFinal(ctx, []*table{t})
	}
}

// session returns why it ended.
func (t *table) session(parent context.Context) error {
	ctx, restart := context.WithCancelCause(parent)
	defer restart(nil)
	ended := make(chan struct{})
	defer close(ended)
	topics := t.begin(restart, ended)
	if len(topics) == 0 { // They were deleted, and the group has yet to notice.
		<-ctx.Done()
		return context.Cause(ctx)
	}
	logs, err := t.describe(ctx, topics)
	if err != nil {
		return err
	}
	grant, err := t.s.cfg.Ledger.Acquire(ctx, t.name, slices.Clone(logs))
	if err != nil {
		return err
	}
	if len(grant.Offsets) != len(logs) || slices.Min(grant.Offsets) < 0 {
		err := fmt.Errorf("the ledger granted offsets %v for the %d partitions of table %q", grant.Offsets, len(logs), t.name)
		t.s.outages.set(causeTable(t.name), err)
		return err
	}
	go func() {
		select {
		case <-grant.Void:
			restart(errVoid)
		case <-ctx.Done():
		}
	}()
	f := t.s.buffer.Open(t.name, grantedPositions(topics, logs, grant), restart)
	defer f.Close()
	t.s.mu.Lock()
	t.feed, t.void = f, grant.Void
	t.s.mu.Unlock()
	t.deliver(ctx, f, topics, grant.Void)
	restart(errVoid)
	return context.Cause(ctx)
}

// grantedPositions says where the grant has each log read from.
func grantedPositions(topics []topic, logs []sources.Log, grant sources.Grant) []buffer.Position {
	positions := make([]buffer.Position, len(logs))
	for i, log := range logs {
		t, _ := searchTopics(topics, log.Partition.Topic)
		positions[i] = buffer.Position{Partition: log.Partition, TopicID: t.id, Committed: grant.Offsets[i], Epoch: partition.NoEpoch, Start: log.Start, End: log.End}
		if i < len(grant.LeaderEpochs) {
			positions[i].Epoch = grant.LeaderEpochs[i]
		}
	}
	return positions
}

func (t *table) begin(restart context.CancelCauseFunc, ended chan struct{}) []topic {
	t.s.mu.Lock()
	defer t.s.mu.Unlock()
	t.waiting = t.partitions()
	t.feed = nil
	t.ended = ended
	t.restart, t.topics = restart, t.s.catalog.snapshot().tables[t.name]
	return t.topics
}

// describe looks at the table's logs, and keeps what the status needs.
func (t *table) describe(ctx context.Context, topics []topic) ([]sources.Log, error) {
	v, err := t.s.surveys.ask(ctx, topics)
	if err != nil {
		return nil, err
	}
	logs, err := t.s.logsOf(v, topics)
	if isGone(err) {
		t.s.catalog.RefreshSoon()
		return nil, err
	}
	if t.s.outages.set(causeTable(t.name), err); err != nil {
		return nil, err
	}
	t.s.mu.Lock()
	defer t.s.mu.Unlock()
	t.waiting, t.retention = nil, 0
	t.listedAt = time.Now()
	for _, log := range logs {
		status := PartitionStatus{Partition: log.Partition, Next: log.Committed, Start: log.Start, End: log.End}
		if status.Next < 0 {
			status.Next = log.Initial
		}
		t.waiting = append(t.waiting, status)
		if r := v.settings[log.Partition.Topic].retention; r > 0 && (t.retention == 0 || r < t.retention) {
			t.retention = r
		}
	}
	return logs, nil
}

// deliver sends one batch at a time until ctx ends or the grant is void.
func (t *table) deliver(ctx context.Context, f *buffer.Feed, topics []topic, void <-chan struct{}) {
	delay := newBackoff()
	settled := false
	for {
		batch := f.Next(ctx, t.s.cfg.FlushInterval)
		if batch == nil || isClosed(void) {
			return
		}
		batch.Settled = settled
		if !t.s.cfg.OffersBacklog {
			batch.Backlog = nil
		}
		acked, answered := t.send(ctx, batch)
		if !answered {
			return
		}
		moved := f.Finish(batch, acked)
		if moved {
			delay.Reset()
		}
		// Asking to settle is progress too, the first time.
		if !acked || !moved && (settled || !batch.Unsettled) {
			delay.Wait(ctx)
		}
		if settled = settled && !moved; batch.Unsettled {
			settled = t.listEnds(ctx, f, topics)
		}
	}
}

// send hands a batch to the router and waits for its answer. Once ctx ends it
// still waits, until it is abandoned, so that a table never has two messages in flight.
func (t *table) send(ctx context.Context, batch *sources.Batch) (acked, answered bool) {
	msgCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	msg := message.NewMessage(watermill.NewUUID(), nil)
	msg.SetContext(sources.WithBatch(msgCtx, batch))
	if !t.s.emit(ctx, msg) {
		return false, false
	}
	select {
	case <-msg.Acked():
		return true, true
	case <-msg.Nacked():
		return false, true
	case <-t.abandoned:
		return false, false
	}
}

// listEnds asks for the end of every partition, until it has them all or ctx ends.
func (t *table) listEnds(ctx context.Context, f *buffer.Feed, topics []topic) bool {
	delay := newBackoff()
	for {
		if listed, err := t.s.bounds.ask(ctx, topics); err == nil && f.UpdateBounds(listed.of) == nil {
			return true
		}
		if !delay.Wait(ctx) {
			return false
		}
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
