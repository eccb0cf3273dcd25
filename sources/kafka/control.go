package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/internal/retry"
	"github.com/driftgate/driftgate/sources"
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
	err = l.journal.persist(ctx, func(ctx context.Context) error {
		t, err := l.ensure(ctx)
		if l.readOnly && errors.Is(err, kerr.UnknownTopicOrPartition) {
			l.wasMissing.Store(true)
			return nil
		} else if err != nil {
			return err
		}
		start, err := offsetOf(ctx, l.journal.client, t, logStart)
		if err != nil {
			return err
		}
		offset, err = offsetOf(ctx, l.journal.client, t, highWatermark)
		identity = fmt.Sprintf("%s@%d", t.idText(), start)
		return err
	})
	if err != nil {
		return 0, "", l.wrap("find the end of", err)
	}
	return offset, identity, nil
}

func offsetOf(ctx context.Context, client *kgo.Client, t topic, at position) (int64, error) {
	return listOffsets(ctx, client, []topic{t}, at).of(sources.Partition{Topic: t.name})
}

// Read calls visit with every message, oldest first, and then with each new one.
// With nil data, visit only learns that all up to and including offset is read.
// It waits for a topic that is missing and rides out outages. It returns when
// ctx ends, the log is replaced or cut, or the brokers refuse access. A topic
// that appears after End found none has replaced an empty log.
func (l *ControlLog) Read(ctx context.Context, visit func(offset int64, at time.Time, data []byte)) error {
	// A client of its own, because a long poll occupies the connection.
	client, err := newClient(l.options)
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := l.journal.bind(ctx)
	defer cancel()
	r := controlReader{client: client, name: l.journal.name, visit: visit, awaited: l.wasMissing.Swap(false)}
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

	begun       bool
	id          [16]byte
	start, next int64
	missing     int // times in a row that the topic was not found
}

// follow reads until something fails.
func (r *controlReader) follow(ctx context.Context) error {
	t, err := r.locate(ctx)
	if err != nil {
		return err
	}
	for {
		page, err := t.reader(r.client, 0).Read(ctx, r.next, time.Second)
		if errors.Is(err, kerr.OffsetOutOfRange) || err == nil && page.LogStart > r.start {
			return permanent{errReplaced}
		} else if err != nil {
			return err
		}
		for _, record := range page.Records {
			r.visit(record.Offset, record.Timestamp, record.Value)
			r.next = record.Offset + 1
		}
		r.skipTo(page.Next)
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
		if r.start, err = offsetOf(ctx, r.client, t, logStart); err != nil {
			return t, err
		}
		r.begun, r.id = true, t.id
		r.skipTo(r.start)
	}
	if t.id != r.id {
		return t, permanent{errReplaced}
	}
	return t, nil
}
