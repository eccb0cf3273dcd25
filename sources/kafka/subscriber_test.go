package kafka

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ThreeDotsLabs/watermill"
	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/driftgate/driftgate/sources"
)

func TestRouterGetsEveryRecordOfMatchingTopics(t *testing.T) {
	t.Parallel()
	b, l := newBroker(t), newLedger()
	b.create(2, "orders.1", "orders.2", "unmatched", "excluded", "__internal")
	for _, topic := range []string{"orders.1", "orders.2", "unmatched", "excluded", "__internal"} {
		b.write(topic, 1, topic)
	}
	s, err := NewSubscriber(SubscriberConfig{Client: b.opts, Group: "g", Ledger: l, Match: func(topic string) bool { return topic != "unmatched" }})
	require.NoError(t, err)
	router, err := message.NewRouter(message.RouterConfig{}, watermill.NopLogger{})
	require.NoError(t, err)
	router.AddConsumerHandler("sink", "label", s, func(msg *message.Message) error {
		l.finish(msg)
		return nil
	})
	stopped := make(chan error)
	go func() { stopped <- router.Run(t.Context()) }()

	l.await(t, "orders", "orders.1", "orders.2")
	b.write("orders.2", 0, "live")
	l.await(t, "orders", "orders.1", "orders.2", "live")
	require.Len(t, s.Tables(), 1)
	require.Len(t, l.acquisitions("orders"), 1)
	assert.Len(t, l.acquisitions("orders")[0], 4)

	require.NoError(t, router.Close())
	require.NoError(t, <-stopped)
	require.NoError(t, s.Close())
	assert.EqualValues(t, 1, b.committed("orders.2"), "Close commits")
	assert.EqualValues(t, 0, b.committed("orders.1"), "granted offsets are committed too")
	_, err = s.Subscribe(t.Context(), "label")
	assert.ErrorIs(t, err, errClosed)
}

func TestWhatIsNotDoneIsSentAgain(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	b.create(1, "orders")
	b.write("orders", 0, "a", "b", "c", "d")
	m := b.join(newLedger())

	msg, batch := m.receive()
	require.Equal(t, []string{"a", "b", "c", "d"}, valuesOf(batch.Runs[0].Records))
	batch.Runs[0].Done = 1
	msg.Ack()

	msg, batch = m.receive()
	require.Equal(t, []string{"b", "c", "d"}, valuesOf(batch.Runs[0].Records))
	b.write("orders", 0, "e")
	eventually(t, func() bool { return m.Tables()[0].Lag() == 4 })
	batch.Runs[0].Done = 2
	msg.Nack()

	msg, batch = m.receive()
	require.Equal(t, []string{"d", "e"}, valuesOf(batch.Runs[0].Records))
	assert.EqualValues(t, 5, batch.Runs[0].Next)
	assert.Equal(t, batch.Runs[0].Records[0].Timestamp, m.Tables()[0].Oldest)
	assert.False(t, m.idle())
	go hold(msg)
	require.NoError(t, m.Close())
	assert.EqualValues(t, 3, b.committed("orders"))
}

func TestBatchWaitsForEveryPartitionThatIsBehind(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	b.create(1, "orders.fast", "orders.slow", "orders.empty")
	b.write("orders.fast", 0, "f")
	b.write("orders.slow", 0, "s")
	b.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Topic: "orders.slow", Err: kerr.NotLeaderForPartition, Count: 3})

	msg, batch := b.join(newLedger()).receive()
	defer msg.Nack()
	require.Len(t, batch.Runs, 2)
	assert.Equal(t, []string{"s"}, valuesOf(batch.Runs[1].Records))
}

func TestUnsettledListsTheEndsAgain(t *testing.T) {
	t.Parallel()
	b, l := newBroker(t), newLedger()
	b.create(1, "orders.1", "orders.2")
	b.write("orders.1", 0, "a", "b")
	m := b.join(l)
	msg, batch := m.receive()
	require.False(t, batch.Settled)

	// No fetch can tell of the new record.
	fault := b.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Topic: "orders.2", Err: kerr.NotLeaderForPartition, Count: -1})
	require.NoError(t, fault.Wait(t.Context(), 1))
	b.write("orders.2", 0, "earlier")
	batch.Unsettled = true
	msg.Ack()
	// A batch that did not wait for the new record would be taken while these fetches fail.
	require.NoError(t, fault.Wait(t.Context(), fault.Hits()+2))
	fault.Remove()

	msg, batch = m.receive()
	assert.True(t, batch.Settled)
	require.Len(t, batch.Runs, 2)
	msg.Nack()
	msg, batch = m.receive()
	assert.True(t, batch.Settled, "until there is progress")
	batch.Runs[0].Done = 1
	msg.Ack()
	msg, batch = m.receive()
	assert.False(t, batch.Settled)
	msg.Nack()
}

func TestTailOfHolesDoesNotHoldUpTheTable(t *testing.T) {
	t.Parallel()
	b, l := newBroker(t), newLedger()
	b.create(1, "orders.1", "orders.2")
	b.write("orders.1", 0, "a")
	m := b.join(l).handle(l.finish)
	l.await(t, "orders", "a")

	// As if the broker had named an end with no batch before it.
	require.NoError(t, m.views()[0].feed.UpdateBounds(func(p sources.Partition) (start, end int64, err error) {
		return 0, map[string]int64{"orders.1": 1, "orders.2": 7}[p.Topic], nil
	}))
	b.write("orders.1", 0, "b")

	l.await(t, "orders", "a", "b")
	eventually(t, m.idle)
	b.write("orders.2", 0, "c")
	l.await(t, "orders", "a", "b", "c") // No offset was skipped on a guess.
}

func TestOnlyCommittedTransactionsAreRead(t *testing.T) {
	t.Parallel()
	checkTransactions(t, newBroker(t))
}

func checkTransactions(t *testing.T, b *broker) {
	l := newLedger()
	b.create(1, "orders")
	m := b.join(l).handle(l.finish)
	producer := b.producer(kgo.TransactionalID("tx"))
	transact := func(value string, end kgo.TransactionEndTry) {
		require.NoError(t, producer.BeginTransaction())
		b.writeWith(producer, "orders", 0, value)
		eventually(t, m.idle) // An open transaction is no backlog.
		require.NoError(t, producer.EndTransaction(t.Context(), end))
	}
	transact("first", kgo.TryCommit)
	transact("aborted", kgo.TryAbort)
	transact("second", kgo.TryCommit)
	transact("aborted last", kgo.TryAbort)

	eventually(t, func() bool { return b.committed("orders") == 8 })
	assert.Equal(t, []string{"first", "second"}, l.done("orders"))
}

func TestFlushIntervalJoinsWritesIntoOneBatch(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	b.create(1, "orders")
	m := b.join(newLedger(), func(c *SubscriberConfig) { c.FlushInterval, c.BatchBytes = time.Hour, 4000 })
	values := numbered("v", 60)
	// Each of these comes in a fetch of its own, and so could be sent too early.
	for i, value := range values[:21] {
		b.write("orders", 0, value)
		eventually(t, func() bool {
			tables := m.Tables()
			return len(tables) == 1 && !tables[0].Oldest.IsZero() && tables[0].Lag() == int64(i+1)
		})
	}
	b.write("orders", 0, values[21:]...)
	msg, batch := m.receive()
	defer msg.Nack()
	assert.Greater(t, len(batch.Runs[0].Records), 20, "sent when full, and not before")

	b.create(1, "slow")
	l := newLedger()
	b.join(l, func(c *SubscriberConfig) { c.Group, c.FlushInterval = "other", 200*time.Millisecond }).handle(l.finish)
	b.write("slow", 0, "alone")
	l.await(t, "slow", "alone")
}

func TestStartFrom(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	require.NoError(t, b.CreateTopic("orders", 2, map[string]string{"cleanup.policy": "compact,delete", "delete.retention.ms": "60000", "retention.ms": "7200000"}))
	base := time.Now().Truncate(time.Second).Add(-time.Hour)
	for i := range 3 {
		record := &kgo.Record{Topic: "orders", Key: []byte{byte(i)}, Timestamp: base.Add(time.Duration(i) * time.Minute)}
		require.NoError(t, b.client.ProduceSync(t.Context(), record).FirstErr())
	}
	first := func(group string, from StartFrom) sources.Log {
		l := newLedger()
		m := b.join(l, func(c *SubscriberConfig) { c.Group, c.StartFrom = group, from }).handle(l.finish)
		defer m.Close()
		eventually(t, m.idle)
		log := l.acquisitions("orders")[0][0]
		at, err := log.TimeAt(t.Context(), 1)
		require.NoError(t, err)
		assert.True(t, at.Equal(base.Add(time.Minute)))
		at, err = log.TimeAt(t.Context(), 3)
		require.NoError(t, err)
		assert.Zero(t, at)
		assert.Equal(t, 2*time.Hour, m.Tables()[0].Retention)
		return log
	}
	log := first("g", StartFrom{})
	assert.Equal(t, []int64{0, 3, 0, -1}, []int64{log.Start, log.End, log.Initial, log.Committed})
	assert.Equal(t, time.Minute, log.TombstoneLife)
	assert.NotEmpty(t, log.TopicID)
	assert.EqualValues(t, 3, first("g", StartFrom{}).Committed)
	assert.EqualValues(t, 2, first("time", StartFrom{Time: base.Add(90 * time.Second)}).Initial)
	assert.EqualValues(t, 3, first("future", StartFrom{Time: base.Add(time.Hour)}).Initial)
	assert.EqualValues(t, 3, first("heir", StartFrom{Group: "g"}).Initial)
	log = first("g", StartFrom{Group: "g"})
	assert.Equal(t, []int64{3, -1}, []int64{log.Initial, log.Committed})
}

func TestChangesToTopicsRestartTheTable(t *testing.T) {
	t.Parallel()
	checkChangesToTopics(t, newBroker(t))
}

func checkChangesToTopics(t *testing.T, b *broker) {
	l := newLedger()
	m := b.join(l).handle(l.finish)
	require.True(t, m.idle(), "settled with no topics")
	latest := func() []sources.Log { all := l.acquisitions("orders"); return all[len(all)-1] }

	b.create(1, "orders")
	b.write("orders", 0, "new topic")
	l.await(t, "orders", "new topic")

	_, err := b.admin.UpdatePartitions(t.Context(), 2, "orders")
	require.NoError(t, err)
	b.writeWith(b.producer(), "orders", 1, "new partition")
	l.await(t, "orders", "new topic", "new partition")
	oldID := latest()[0].TopicID

	b.remove("orders")
	b.create(1, "orders")
	b.writeWith(b.producer(), "orders", 0, "x", "y")
	l.await(t, "orders", "new topic", "new partition", "x", "y")
	assert.NotEqual(t, oldID, latest()[0].TopicID)

	b.remove("orders")
	eventually(t, func() bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		return slices.Contains(l.removed, "orders") && l.holds["orders"].Err() != nil
	})
	assert.Empty(t, m.Tables())

	b.create(1, "orders")
	b.writeWith(b.producer(), "orders", 0, "back")
	l.await(t, "orders", "new topic", "new partition", "x", "y", "back")
}

func TestDeletedRecordsGoToTheLedgerEvenInAPause(t *testing.T) {
	t.Parallel()
	b, l := newBroker(t), newLedger()
	b.create(1, "orders")
	b.write("orders", 0, numbered("v", 500)...)
	m := b.join(l, func(c *SubscriberConfig) { c.BatchBytes = 2000 })
	msg, _ := m.receive()

	require.NoError(t, b.DeleteRecords("orders", 0, 499))
	hold(msg)
	m.handle(l.finish)
	l.await(t, "orders", "v499")
	assert.EqualValues(t, 499, l.acquisitions("orders")[1][0].Start)
}

func TestOffsetPastTheEndIsNeverReset(t *testing.T) {
	t.Parallel()
	b, l := newBroker(t), newLedger()
	b.create(1, "orders")
	b.write("orders", 0, "a")
	p := sources.Partition{Topic: "orders"}
	l.ids[p], l.offsets[p] = topic{id: b.TopicInfo("orders").TopicID}.idText(), 9
	b.join(l).handle(l.finish)
	eventually(t, func() bool { return len(l.acquisitions("orders")) > 2 })
	assert.Empty(t, l.done("orders"))
}

func TestStatusStaysFreshWhileAcquireBlocks(t *testing.T) {
	t.Parallel()
	b, l := newBroker(t), newLedger()
	b.create(1, "orders")
	var calls atomic.Int32
	resume := make(chan struct{})
	l.before = func(ctx context.Context, _ string) error {
		if calls.Add(1) == 1 {
			return errors.New("the warehouse is away")
		}
		select {
		case <-resume:
		case <-ctx.Done():
		}
		return ctx.Err()
	}
	m := b.join(l).handle(l.finish)
	eventually(t, func() bool { return calls.Load() == 2 })
	b.write("orders", 0, "a", "b")
	eventually(t, func() bool { return m.Tables()[0].Lag() == 2 })
	assert.True(t, m.Tables()[0].Acquiring)
	caughtUp, settled, err := m.Idle(t.Context())
	require.NoError(t, err)
	assert.True(t, settled)
	assert.Equal(t, map[string]bool{"orders": false}, caughtUp)
	assert.EqualValues(t, -1, b.committed("orders"))

	close(resume)
	l.await(t, "orders", "a", "b")
	eventually(t, m.idle)
}

func TestConfigIsChecked(t *testing.T) {
	all := func(string) bool { return true }
	for want, cfg := range map[string]SubscriberConfig{
		"Group":      {Match: all, Ledger: newLedger()},
		"Match":      {Group: "g", Ledger: newLedger()},
		"Ledger":     {Group: "g", Match: all},
		"choose one": {Group: "g", Match: all, Ledger: newLedger(), StartFrom: StartFrom{Group: "g", Time: time.Now()}},
		"negative":   {Group: "g", Match: all, Ledger: newLedger(), BatchBytes: -1},
		"options":    {Group: "g", Match: all, Ledger: newLedger(), SessionTimeout: time.Millisecond},
	} {
		_, err := NewSubscriber(cfg)
		assert.ErrorContains(t, err, want)
	}
}
