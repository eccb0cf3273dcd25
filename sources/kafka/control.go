package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/internal/retry"
	"github.com/driftgate/driftgate/sources"
	"github.com/driftgate/driftgate/sources/kafka/internal/fetch"
	"github.com/driftgate/driftgate/sources/kafka/internal/partition"
)

const (
	// noTopic stands for the id of a topic that is missing. An old broker gives every topic the empty one.
	noTopic = "no topic"
	// maxMillis is the longest retention that a time.Duration holds.
	maxMillis = math.MaxInt64 / int64(time.Millisecond)
)

var (
	errReplaced = errors.New("it was deleted, recreated or cut while being read")
	errAppeared = errors.New("it was created after it had been taken for empty")
)

// ControlLog keeps control messages in a topic of one partition. It implements
// control.Log, and is safe for concurrent use.
type ControlLog struct {
	journal  *journal
	options  []kgo.Opt
	readOnly bool
	// wasMissing says that End has given the identity of no topic since the last Read began.
	wasMissing atomic.Bool
}

// ControlLogOption changes how a ControlLog behaves.
type ControlLogOption func(*ControlLog)

// ReadOnly makes a log for commands that only report: it never creates the
// topic, takes a missing one for an empty log, and refuses Append.
func ReadOnly() ControlLogOption { return func(l *ControlLog) { l.readOnly = true } }

// NewControlLog returns the log in a topic, which Append and End create if it is missing.
func NewControlLog(client []kgo.Opt, topic string, options ...ControlLogOption) (*ControlLog, error) {
	j, err := newJournal(client, topic)
	if err != nil {
		return nil, fmt.Errorf("control log: %w", err)
	}
	l := &ControlLog{journal: j, options: slices.Clone(client)}
	for _, option := range options {
		option(l)
	}
	return l, nil
}

// Close ends any calls in progress.
func (l *ControlLog) Close() error {
	l.journal.shutDown()
	return nil
}

func (l *ControlLog) wrap(doing string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s control topic %q: %w", doing, l.journal.name, err)
}

func checkOnePartition(t topic, err error) (topic, error) {
	if err == nil && len(t.leaders) != 1 {
		err = permanent{fmt.Errorf("it has %d partitions and must have one, to keep one order: recreate it, or name another topic", len(t.leaders))}
	}
	return t, err
}

func (l *ControlLog) ensure(ctx context.Context) (topic, error) {
	if l.readOnly {
		return checkOnePartition(findTopic(ctx, l.journal.client, l.journal.name))
	}
	return checkOnePartition(l.journal.ensure(ctx, func(ctx context.Context) error { return l.journal.create(ctx, 0) }))
}

// Append returns once the messages are durable. After an error some may have been written.
func (l *ControlLog) Append(ctx context.Context, messages ...[]byte) error {
	if l.readOnly {
		return l.wrap("append to", errors.New("it was opened read-only"))
	}
	var t topic
	err := l.journal.persist(ctx, func(ctx context.Context) (err error) {
		t, err = l.ensure(ctx)
		return err
	})
	if err != nil {
		return l.wrap("append to", err)
	}
	records := make([]*kgo.Record, len(messages))
	for i, data := range messages {
		records[i] = &kgo.Record{Topic: t.name, Value: data}
	}
	return l.wrap("append to", l.journal.write(ctx, t, records))
}

// End returns the offset that the next message will get, and an identity made
// of the topic's id and the start of its log. It tries until ctx ends, unless the
// brokers refuse. For a read-only log with no topic, it returns 0 and "".
func (l *ControlLog) End(ctx context.Context) (offset int64, identity string, err error) {
	id, start, end, err := l.Span(ctx)
	if err != nil {
		return 0, "", err
	}
	if id == noTopic {
		l.wasMissing.Store(true)
		return 0, "", nil
	}
	return end, fmt.Sprintf("%s@%d", id, start), nil
}

// Span is End with the topic's id and the offset of its oldest message apart.
func (l *ControlLog) Span(ctx context.Context) (id string, start, end int64, err error) {
	err = l.journal.persist(ctx, func(ctx context.Context) error {
		t, err := l.ensure(ctx)
		if l.readOnly && errors.Is(err, kerr.UnknownTopicOrPartition) {
			id, start, end = noTopic, 0, 0
			return nil
		} else if err != nil {
			return err
		}
		id = t.idText()
		if start, err = offsetOf(ctx, l.journal.client, t, logStart); err != nil {
			return err
		}
		end, err = offsetOf(ctx, l.journal.client, t, highWatermark)
		return err
	})
	return id, start, end, l.wrap("find the end of", err)
}

// Retention returns the topic's retention.ms, which is negative for no limit.
func (l *ControlLog) Retention(ctx context.Context) (time.Duration, error) {
	described, err := kadm.NewClient(l.journal.client).DescribeTopicConfigs(ctx, l.journal.name)
	for _, topic := range described {
		err = cmp.Or(err, topic.Err)
		for _, setting := range topic.Configs {
			if setting.Key == "retention.ms" {
				millis, err := strconv.ParseInt(setting.MaybeValue(), 10, 64)
				return time.Duration(min(millis, maxMillis)) * time.Millisecond, l.wrap("read the retention of", err)
			}
		}
	}
	return 0, l.wrap("read the retention of", cmp.Or(err, errors.New("the brokers name none")))
}

func offsetOf(ctx context.Context, client *kgo.Client, t topic, at position) (int64, error) {
	return listOffsets(ctx, client, []topic{t}, at).of(sources.Partition{Topic: t.name})
}

// Scan calls visit with each message from one offset up to another, oldest first. It does not ride out an outage.
func (l *ControlLog) Scan(ctx context.Context, from, to int64, visit func(offset int64, at time.Time, data []byte)) error {
	ctx, cancel := l.journal.bind(ctx)
	defer cancel()
	t, err := checkOnePartition(findTopic(ctx, l.journal.client, l.journal.name))
	if err != nil {
		return l.wrap("read", err)
	}
	return l.wrap("read", t.reader(l.journal.client, 0).Scan(ctx, from, to, func(record sources.Record) bool {
		visit(record.Offset, record.Timestamp, record.Value)
		return true
	}))
}

// Read calls visit with every message, oldest first, and then with each new one.
// With nil data, visit only learns that all up to and including offset is read.
// It waits for a topic that is missing and rides out outages. It returns when
// ctx ends, the log is replaced or cut, or the brokers refuse access. A topic
// that appears after End found none has replaced an empty log.
func (l *ControlLog) Read(ctx context.Context, visit func(offset int64, at time.Time, data []byte)) error {
	return l.read(ctx, &controlReader{visit: visit, awaited: l.wasMissing.Swap(false)})
}

// ReadFrom is Read from an offset, of the topic with an id that Span gave. A cut ends it only
// if it takes a message that is unread, or is not before the offset that needs returns.
func (l *ControlLog) ReadFrom(ctx context.Context, id string, from int64, visit func(offset int64, at time.Time, data []byte), needs func() int64) error {
	return l.read(ctx, &controlReader{visit: visit, awaited: id == noTopic, begun: id != noTopic, id: id, next: from, needs: needs})
}

func (l *ControlLog) read(ctx context.Context, r *controlReader) error {
	// A client of its own, because a long poll occupies the connection.
	client, err := newClient(l.options)
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := l.journal.bind(ctx)
	defer cancel()
	r.client = client
	r.name = l.journal.name
	r.epoch = partition.NoEpoch
	for {
		if err := r.follow(ctx); isPermanent(err) {
			return l.wrap("read", err)
		}
		if !retry.Sleep(ctx, retryDelay) {
			return ctx.Err()
		}
	}
}

// controlReader is one Read's place in the log.
type controlReader struct {
	client *kgo.Client
	name   string
	visit  func(offset int64, at time.Time, data []byte)
	// awaited says that the caller knows the log as one with no topic.
	awaited bool

	// begun says that id, next and needs are set.
	begun bool
	id    string
	next  int64
	// epoch is the leader epoch of the offset before next, once one has been read.
	epoch int32
	// needs returns the first offset that the log must still have.
	needs   func() int64
	missing int // times in a row that the topic was not found
}

// follow reads until something fails.
func (r *controlReader) follow(ctx context.Context) error {
	t, err := r.locate(ctx)
	if err != nil {
		return err
	}
	for wait := time.Second; ; {
		page, err := t.reader(r.client, 0).Read(ctx, r.next, wait)
		if errors.Is(err, kerr.OffsetOutOfRange) {
			return permanent{errReplaced}
		} else if err != nil {
			return err
		}
		if wait = time.Second; page.More {
			wait = fetch.StoredWait
		}
		if page.Next > r.next {
			r.epoch = page.Epoch
		}
		for _, record := range page.Records {
			r.visit(record.Offset, record.Timestamp, record.Value)
			r.next = record.Offset + 1
		}
		r.skipTo(page.Next)
		if page.LogStart > r.needs() {
			return permanent{errReplaced}
		}
	}
}

func (r *controlReader) skipTo(next int64) {
	if next > r.next {
		r.next = next
		r.visit(next-1, time.Time{}, nil)
	}
}

// locate finds the topic's leader, and checks that it is the log that was being read.
func (r *controlReader) locate(ctx context.Context) (topic, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	t, err := checkOnePartition(findTopic(ctx, r.client, r.name))
	if r.begun && errors.Is(err, kerr.UnknownTopicOrPartition) {
		// A broker that has just started may not know the topic yet.
		if r.missing++; r.missing > 3 {
			return t, permanent{errReplaced}
		}
	}
	if err != nil {
		return t, err
	}
	if r.awaited {
		return t, permanent{errAppeared}
	}
	r.missing = 0
	if !r.begun {
		start, err := offsetOf(ctx, r.client, t, logStart)
		if err != nil {
			return t, err
		}
		r.begun = true
		r.id = t.idText()
		r.needs = func() int64 { return start }
		r.skipTo(start)
	}
	if t.idText() != r.id {
		return t, permanent{errReplaced}
	}
	return t, r.confirmTail(ctx, t)
}

// confirmTail fails if a new leader lacks messages that were read. Others may have taken their offsets.
func (r *controlReader) confirmTail(ctx context.Context, t topic) error {
	leader := t.leaders[0]
	if r.epoch < 0 || leader.Epoch < 0 || leader.Epoch == r.epoch {
		return nil
	}
	if !leader.Elected() {
		return kerr.LeaderNotAvailable
	}
	query := fetch.EpochQuery{Partition: sources.Partition{Topic: t.name}, Leader: leader, Epoch: r.epoch}
	end := fetch.EpochEnds(ctx, r.client, []fetch.EpochQuery{query})[0]
	if end.Err == nil && end.Offset != fetch.UnknownEnd && end.Offset < r.next {
		return permanent{errReplaced}
	}
	return end.Err
}
