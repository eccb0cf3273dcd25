package processor_test

import (
	"context"
	"testing"
	"time"

	"github.com/ThreeDotsLabs/watermill"
	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/processor"
	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/sources"
	"github.com/driftgate/driftgate/sources/kafka"
)

func TestKafkaWithNoSinkGoesOnFromTheGroupsOffsets(t *testing.T) {
	g := newGuard(t, policy.ModePause)
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(2, people.Topic("shop")))
	require.NoError(t, err)
	defer broker.Close()
	seeds := kgo.SeedBrokers(broker.ListenAddrs()...)
	producer, err := kgo.NewClient(seeds)
	require.NoError(t, err)
	defer producer.Close()

	for id := range int64(2) {
		require.NoError(t, producer.ProduceSync(t.Context(), g.writer(people).Insert(debeziumsim.Row{id, "Lyon"})).FirstErr())
		gate, err := processor.NewGate(g.config)
		require.NoError(t, err)
		subscriber, err := kafka.NewSubscriber(kafka.SubscriberConfig{
			Client: []kgo.Opt{seeds}, Group: "p", Ledger: gate, Match: func(string) bool { return true }, Logger: g.config.Logger,
		})
		require.NoError(t, err)
		router, seen := message.NewDefaultRouter(watermill.NopLogger{}), make(chan int64, 2)
		router.AddConsumerHandler("own", "", subscriber, func(msg *message.Message) error {
			for change := range processor.Changes(msg) {
				seen <- change.Values[0].Int()
			}
			return nil
		}).AddMiddleware(gate.Middleware)
		go func() { assert.NoError(t, router.Run(t.Context())) }()
		assert.Equal(t, id, <-seen)
		require.NoError(t, router.Close())
		require.NoError(t, subscriber.Close())
		gate.Close()
		assert.Empty(t, seen)
	}
}

type letters struct {
	sources.DeadLetters
	kept []sources.DeadLetter
}

func (l *letters) Publish(_ context.Context, more []sources.DeadLetter) error {
	l.kept = append(l.kept, more...)
	return nil
}

func TestRejectingOneSingleRecordSparesTheNext(t *testing.T) {
	g, dead := newGuard(t, policy.ModePause), &letters{}
	g.config.DeadLetters = dead
	g.restart()
	bad := g.writer(people).Insert(debeziumsim.Row{1, "Lyon"})
	bad.Value = bad.Value[:9]
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	resume := func(r control.Resolution) control.Outcome {
		require.NoError(t, g.config.Control.Wait(ctx, func(s *control.State) bool { return len(s.Pipeline("p").Stops) > 0 }))
		command, err := g.config.Control.Submit(ctx, control.Message{Type: control.Resume, Pipeline: "p", Resolution: r})
		require.NoError(t, err)
		answers, err := g.config.Control.Await(ctx, "p", command)
		require.NoError(t, err)
		return answers[0].Outcome
	}
	passed := make(chan struct{})
	go func() {
		defer close(passed)
		g.pass(bad, bad)
	}()
	for range 2 {
		assert.Equal(t, control.Refused, resume(control.Resolution{}))
		assert.Equal(t, control.Done, resume(control.Resolution{Reject: true}))
	}
	<-passed
	assert.Len(t, dead.kept, 2)
	assert.Empty(t, g.seen)
}
