package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/sources/kafka/internal/buffer"
	"github.com/driftgate/driftgate/sources/kafka/internal/fetcher"
)

var errClosed = errors.New("the Kafka subscriber is closed")

// overdraft is shared by all subscribers, so that huge records have one budget in a process.
var overdraft = buffer.NewOverdraft(overdraftBytes)

// Subscriber is a Watermill subscriber whose messages each carry a sources.Batch
// of one table. A table has one message in flight, for as long as its handler
// likes: that holds up no other table and no rebalance. The message's context
// ends when the table is lost or restarts, and the handler should then return.
//
// The records of a batch are never reused, but must not be changed.
type Subscriber struct {
	cfg SubscriberConfig
	// member is in the group; tail waits for new records; admin does all else.
	member, tail, admin *kgo.Client
	// disconnect fails whatever the member is still trying, so that closing it cannot hang.
	disconnect context.CancelFunc

	catalog  *catalog
	buffer   *buffer.Buffer
	bounds   *rounds[bounds]
	surveys  *rounds[survey]
	outages  *outages
	throttle throttle

	discovering chan struct{} // a lock that can be waited for with a context
	committing  sync.Mutex    // keeps commits in order
	peeking     sync.Mutex
	workers     sync.WaitGroup
	closeOnce   sync.Once

	sending sync.RWMutex // held to close out
	out     chan *message.Message

	mu         sync.Mutex // taken before the buffer's
	ctx        context.Context
	cancel     context.CancelFunc
	closed     bool
	generation int32
	tables     map[string]*table
	// lost has the tables that this member held until lately.
	lost     map[string]*table
	removals removals
}

var _ message.Subscriber = (*Subscriber)(nil)

// NewSubscriber returns a subscriber that has not yet contacted a broker.
func NewSubscriber(cfg SubscriberConfig) (*Subscriber, error) {
	cfg.setDefaults()
	if err := cfg.validate(); err != nil {
		return nil, fmt.Errorf("kafka subscriber: %w", err)
	}
	s := &Subscriber{
		cfg:         cfg,
		buffer:      buffer.New(cfg.BatchBytes, cfg.BufferBytes, overdraft),
		outages:     &outages{report: cfg.OnOutage, open: map[cause]error{}},
		discovering: make(chan struct{}, 1),
		out:         make(chan *message.Message),
		tables:      map[string]*table{},
		lost:        map[string]*table{},
		removals:    removals{reporting: map[string]bool{}},
	}
	if err := s.makeClients(); err != nil {
		s.closeClients()
		return nil, err
	}
	s.catalog = newCatalog(s.admin, cfg)
	s.surveys = newRounds(s.survey)
	s.bounds = newRounds(func(ctx context.Context, topics []topic) bounds { return listBounds(ctx, s.admin, topics) })
	return s, nil
}

func (s *Subscriber) makeClients() (err error) {
	s.throttle.logger = s.cfg.Logger
	opts := append(slices.Clone(s.cfg.Client), kgo.WithHooks(&s.throttle))
	if s.cfg.ClientID != "" {
		opts = append(opts, kgo.ClientID(s.cfg.ClientID))
	}
	if s.admin, err = newClient(opts); err != nil {
		return err
	}
	if s.tail, err = newClient(opts); err != nil {
		return err
	}
	var connected context.Context
	connected, s.disconnect = context.WithCancel(context.Background())
	s.member, err = newClient(opts, append(s.memberOptions(), kgo.WithContext(connected))...)
	return err
}

func (s *Subscriber) closeClients() {
	for _, client := range []*kgo.Client{s.member, s.tail, s.admin} {
		if client != nil {
			client.Close()
		}
	}
}

// Subscribe starts reading every topic that Match selects; its argument is only a
// label. It may be called once. Brokers that cannot be reached are reported to
// OnOutage and tried again. When ctx ends, the subscriber closes.
func (s *Subscriber) Subscribe(ctx context.Context, _ string) (<-chan *message.Message, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, errClosed
	}
	if s.ctx != nil {
		return nil, errors.New("the Kafka subscriber is already subscribed: make one for each handler")
	}
	// Not ctx's child, so that only Close ends the work, and in its own order.
	s.ctx, s.cancel = context.WithCancel(context.WithoutCancel(ctx))
	for _, loop := range []func(context.Context){s.discoverLoop, s.watchLoop, s.commitLoop, s.claimLoop, s.bounds.run, s.surveys.run, s.fetchLoop} {
		s.workers.Go(func() { loop(s.ctx) })
	}
	stop := context.AfterFunc(ctx, func() { s.closeOnce.Do(s.shutDown) })
	context.AfterFunc(s.ctx, func() { stop() })
	return s.out, nil
}

func (s *Subscriber) fetchLoop(ctx context.Context) {
	fetcher.Run(ctx, fetcher.Config{Buffer: s.buffer, Metadata: s.catalog, Backlog: s.admin, Tail: s.tail})
}

// emit reports whether the message was taken before ctx ended.
func (s *Subscriber) emit(ctx context.Context, msg *message.Message) bool {
	s.sending.RLock()
	defer s.sending.RUnlock()
	if ctx.Err() != nil {
		return false
	}
	select {
	case s.out <- msg:
		return true
	case <-ctx.Done():
		return false
	}
}

// Close cancels the messages in flight, waits a few seconds at most for them,
// commits what is done and leaves the group. A static member keeps its place.
func (s *Subscriber) Close() error {
	s.closeOnce.Do(s.shutDown)
	return nil
}

func (s *Subscriber) shutDown() {
	s.outages.silence()
	s.mu.Lock()
	s.closed = true
	if s.cancel != nil {
		s.cancel()
	}
	tables := slices.Collect(maps.Values(s.tables))
	clear(s.tables)
	s.mu.Unlock()

	release(tables)
	// One deadline for both, since brokers that do not answer the one will not answer the other.
	ctx, cancel := context.WithTimeout(context.Background(), releaseTimeout)
	defer cancel()
	s.commitFinal(ctx, tables)
	if err := s.member.LeaveGroupContext(ctx); err != nil {
		s.cfg.Logger.Debug("could not leave the group, which will wait for the session to time out", "error", err)
	}
	s.disconnect()
	s.closeClients()
	s.workers.Wait()

	s.sending.Lock()
	defer s.sending.Unlock()
	close(s.out)
}
