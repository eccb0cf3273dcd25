//go:build stack

package bench

import (
	"context"
	"fmt"
	"log/slog"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ThreeDotsLabs/watermill"
	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/hamba/avro/v2"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/processor"
	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/registry"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/postgres"
	"github.com/driftgate/driftgate/sources/kafka"
)

// discarding is the PostgreSQL sink less its data transactions, so that values are folded and checked as for that.
type discarding struct{ sinks.Sink }

func (discarding) Begin(context.Context, sinks.Lease) (sinks.Tx, error) { return discardingTx{}, nil }

func (discarding) Paged(*sinks.Table, []sinks.Column) bool { return true }

type discardingTx struct{ sinks.Tx }

func (discardingTx) Write(context.Context, *sinks.Rows) error    { return nil }
func (discardingTx) Commit(context.Context, []byte) (int, error) { return 0, nil }
func (discardingTx) Rollback()                                   {}

func countOf(c processor.Commit) (events int) {
	for _, count := range c.Events {
		events += count
	}
	return events
}

// stopwatch times from the first events to the last, and counts the whole process's allocations between.
type stopwatch struct {
	total, first int
	seen         atomic.Int64
	began        time.Time
	mallocs      uint64
	done         chan struct{}

	rate, allocations float64
}

func (s *stopwatch) count(events int) {
	seen := int(s.seen.Add(int64(events)))
	if seen != events && seen != s.total || events == 0 {
		return
	}
	var stats runtime.MemStats
	if runtime.ReadMemStats(&stats); seen == events {
		s.first, s.began, s.mallocs = seen, time.Now(), stats.Mallocs
		return
	}
	timed := float64(seen - s.first)
	s.rate, s.allocations = timed/time.Since(s.began).Seconds(), float64(stats.Mallocs-s.mallocs)/timed
	close(s.done)
}

func (s *stopwatch) route(b *testing.B, subscriber message.Subscriber, handler message.NoPublishHandlerFunc, middleware ...message.HandlerMiddleware) {
	router := message.NewDefaultRouter(watermill.NopLogger{})
	router.AddConsumerHandler("bench", "bench", subscriber, handler).AddMiddleware(middleware...)
	go func() { _ = router.Run(b.Context()) }()
	awaitClose(b, s.done)
	require.NoError(b, router.Close())
}

func (s *site) throughGate(b *testing.B, w *workload) *stopwatch {
	db, drop := s.newWarehouse(b)
	defer drop()
	sink, err := postgres.Open(b.Context(), db.dsn)
	require.NoError(b, err)
	defer sink.Close()
	client, err := registry.New(registry.Config{URL: s.registry.URL()})
	require.NoError(b, err)
	watch, quiet := &stopwatch{total: len(w.ids), done: make(chan struct{})}, slog.New(slog.DiscardHandler)
	gate, err := processor.NewGate(processor.Config{
		Pipeline: "bench", Registry: client, Control: control.Follow(b.Context(), &control.MemoryLog{}, nil),
		Sink: discarding{sink}, Logger: quiet, OnCommit: func(c processor.Commit) { watch.count(countOf(c)) },
	})
	require.NoError(b, err)
	defer gate.Close()
	subscriber, err := kafka.NewSubscriber(kafka.SubscriberConfig{
		Client: []kgo.Opt{kgo.SeedBrokers(s.kafka.Brokers()...)}, Group: s.name("group"), Ledger: gate, Logger: quiet, OffersBacklog: true,
		Match: func(topic string) bool { return topic == w.writers[0].Topic },
	})
	require.NoError(b, err)
	watch.route(b, subscriber, gate.Write, gate.Middleware)
	return watch
}

// oneByOne is a Watermill subscriber of the usual sort: a message for each record, each acked before the next.
type oneByOne struct{ client *kgo.Client }

func (o oneByOne) Subscribe(ctx context.Context, _ string) (<-chan *message.Message, error) {
	messages := make(chan *message.Message)
	go func() {
		defer close(messages)
		for fetches := o.client.PollFetches(ctx); fetches.Err() == nil; fetches = o.client.PollFetches(ctx) {
			for record := range fetches.RecordsAll() {
				msg := message.NewMessage("", record.Value)
				messages <- msg
				<-msg.Acked()
			}
		}
	}()
	return messages, nil
}

func (o oneByOne) Close() error {
	o.client.Close()
	return nil
}

func (s *site) generically(b *testing.B, w *workload) *stopwatch {
	client, err := kgo.NewClient(kgo.SeedBrokers(s.kafka.Brokers()...), kgo.ConsumeTopics(w.writers[0].Topic))
	require.NoError(b, err)
	schema := avro.MustParse(w.writers[0].Table.ValueSchema(w.prefix))
	watch := &stopwatch{total: len(w.ids), done: make(chan struct{})}
	watch.route(b, oneByOne{client}, func(msg *message.Message) error {
		var envelope map[string]any
		if err := avro.Unmarshal(schema, msg.Payload[5:], &envelope); err != nil || envelope["after"] == nil {
			b.Errorf("a record does not decode: %v", err)
		}
		watch.count(1)
		return nil
	})
	return watch
}

func BenchmarkGate(b *testing.B) {
	s := open(b)
	w := s.workload(b, base())
	var gate *stopwatch
	rates := sideBySide(func() float64 {
		gate = s.throughGate(b, w)
		return gate.rate
	}, func() float64 { return s.generically(b, w).rate })
	report("Kafka, gate and decoding, against generic", fmt.Sprintf("%.1f times", rates[0]/rates[1]), "%.0f and %.0f events/s", rates[0], rates[1])
	report("Allocations for each record", fmt.Sprintf("%.3f", gate.allocations), "the whole process, fetching included")
}
