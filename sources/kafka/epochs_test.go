package kafka

import (
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/driftgate/driftgate/sources"
)

// elect begins a new leader epoch in a topic's first partition.
func (b *broker) elect(topic string) {
	require.NoError(b.t, b.MoveTopicPartition(topic, 0, b.LeaderFor(topic, 0)))
}

// endEpochsAt makes the broker say that every epoch that it is asked about ends at an offset. It counts the requests.
func (b *broker) endEpochsAt(offset int64) *atomic.Int32 {
	var requests atomic.Int32
	b.ControlKey(kmsg.OffsetForLeaderEpoch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		b.KeepControl()
		requests.Add(1)
		response := request.ResponseKind().(*kmsg.OffsetForLeaderEpochResponse)
		for _, rt := range request.(*kmsg.OffsetForLeaderEpochRequest).Topics {
			answer := kmsg.OffsetForLeaderEpochResponseTopic{Topic: rt.Topic}
			for _, rp := range rt.Partitions {
				answer.Partitions = append(answer.Partitions, kmsg.OffsetForLeaderEpochResponseTopicPartition{
					Partition: rp.Partition, LeaderEpoch: rp.LeaderEpoch, EndOffset: offset,
				})
			}
			response.Topics = append(response.Topics, answer)
		}
		return response, nil, true
	})
	return &requests
}

func TestRunsAndCommitsCarryLeaderEpochs(t *testing.T) {
	t.Parallel()
	b, l := newBroker(t), newLedger()
	b.create(1, "orders")
	b.write("orders", 0, "a", "b")
	b.elect("orders")
	b.write("orders", 0, "c")
	msg, batch := b.join(l).receive()
	assert.Equal(t, []sources.LeaderEpoch{{Epoch: 0, From: 0}, {Epoch: 1, From: 2}}, batch.Runs[0].LeaderEpochs)

	l.finish(msg)
	eventually(t, func() bool { return b.committed("orders") == 3 })
	commits, err := groupOffsets(t.Context(), b.client, "g")
	require.NoError(t, err)
	assert.EqualValues(t, 1, commits["orders"][0].LeaderEpoch)

	for epoch, want := range map[int32]int64{-1: -1, 0: 2, 1: 3, 2: 0} {
		end, err := l.acquisitions("orders")[0][0].EpochEnd(t.Context(), epoch)
		require.NoError(t, err)
		assert.Equal(t, want, end, "epoch %d", epoch)
	}
}

func TestCleanElectionRestartsNothing(t *testing.T) {
	t.Parallel()
	b, l := newBroker(t), newLedger()
	b.create(1, "orders")
	b.write("orders", 0, "a")
	b.join(l).handle(l.finish)
	l.await(t, "orders", "a")
	b.elect("orders")
	b.write("orders", 0, "b")
	l.await(t, "orders", "a", "b")
	assert.Len(t, l.acquisitions("orders"), 1)
}

func TestCutLogRestartsAnIdleTable(t *testing.T) {
	t.Parallel()
	b, l := newBroker(t), newLedger()
	b.create(1, "orders")
	b.write("orders", 0, "a", "b")
	b.join(l).handle(l.finish)
	l.await(t, "orders", "a", "b")
	b.endEpochsAt(1)
	b.elect("orders")
	eventually(t, func() bool { return len(l.acquisitions("orders")) > 1 })
}

func TestCutLogTakesBackRecordsThatAreNotCommitted(t *testing.T) {
	t.Parallel()
	b, l := newBroker(t), newLedger()
	b.create(1, "orders")
	b.write("orders", 0, "a", "b")
	msg, _ := b.join(l).receive()
	b.endEpochsAt(1)
	b.elect("orders")
	eventually(t, func() bool { return msg.Context().Err() != nil })
	msg.Nack()
}

func TestFetchThatDivergesRestartsTheTable(t *testing.T) {
	t.Parallel()
	b, l := newBroker(t), newLedger()
	b.create(1, "orders")
	b.elect("orders")
	b.write("orders", 0, "a", "b")
	b.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		asked := request.(*kmsg.FetchRequest).Topics[0]
		if p := asked.Partitions[0]; p.LastFetchedEpoch != 1 || p.CurrentLeaderEpoch != 1 {
			return nil, nil, false
		}
		answer := kmsg.NewFetchResponseTopicPartition()
		answer.DivergingEpoch.Epoch = 1
		answer.DivergingEpoch.EndOffset = 1
		response := request.ResponseKind().(*kmsg.FetchResponse)
		response.Topics = []kmsg.FetchResponseTopic{{Topic: asked.Topic, TopicID: asked.TopicID, Partitions: []kmsg.FetchResponseTopicPartition{answer}}}
		return response, nil, true
	})
	b.join(l).handle(l.finish)
	eventually(t, func() bool { return len(l.acquisitions("orders")) > 1 })
}

func TestEpochEndsAtAStartNeedNoRequestForEachTable(t *testing.T) {
	t.Parallel()
	b, l := newBroker(t, kfake.NumBrokers(1)), newLedger()
	tables := numbered("t", 20)
	b.create(1, tables...)
	first := b.join(l).handle(l.finish)
	for _, table := range tables {
		b.write(table, 0, "a")
	}
	for _, table := range tables {
		eventually(t, func() bool { return b.committed(table) == 1 })
	}
	require.NoError(t, first.Close())
	for _, table := range tables {
		b.elect(table)
	}
	requests := b.endEpochsAt(1)
	m := b.join(l).handle(l.finish)
	eventually(t, m.idle)

	surveys := requests.Load()
	for _, table := range tables {
		acquired := l.acquisitions(table)
		end, err := acquired[len(acquired)-1][0].EpochEnd(t.Context(), 0)
		require.NoError(t, err)
		assert.EqualValues(t, 1, end)
	}
	assert.Equal(t, surveys, requests.Load(), "the survey has the answers")
}

func TestControlLogOutlastsACleanElectionButNotALostTail(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	log := openLog(t, b.opts)
	require.NoError(t, log.Append(t.Context(), []byte("a")))
	entries, ended := follow(t.Context(), log)
	<-entries
	b.elect("control")
	require.NoError(t, log.Append(t.Context(), []byte("b"), []byte("c")))
	require.Equal(t, entry{1, "b"}, <-entries)
	require.Equal(t, entry{2, "c"}, <-entries)

	b.endEpochsAt(2)
	b.elect("control")
	eventually(t, func() bool { return len(ended) > 0 })
	assert.ErrorIs(t, <-ended, errReplaced)
}
