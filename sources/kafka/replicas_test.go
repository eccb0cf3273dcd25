package kafka

import (
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestRecordsComeFromTheRacksReplicaUntilThatFails(t *testing.T) {
	b, l := newBroker(t), newLedger()
	b.create(1, "orders")
	leader := b.LeaderFor("orders", 0)
	b.SetFollowers("orders", 0, []int32{1 - leader})
	var followerFails atomic.Bool
	var servedByLeader atomic.Int32
	b.ControlKey(int16(kmsg.Fetch), func(request kmsg.Request) (kmsg.Response, error, bool) {
		fetch, answer := request.(*kmsg.FetchRequest), kmsg.NewFetchResponseTopicPartition()
		switch onLeader := b.CurrentNode() == leader; {
		case onLeader && fetch.Rack == "near":
			answer.PreferredReadReplica = 1 - leader
		case !onLeader && followerFails.Load():
			answer.ErrorCode = kerr.OffsetOutOfRange.Code
		case onLeader:
			servedByLeader.Add(1)
			fallthrough
		default:
			return nil, nil, false
		}
		b.KeepControl()
		response := fetch.ResponseKind().(*kmsg.FetchResponse)
		response.Topics = []kmsg.FetchResponseTopic{{Topic: "orders", TopicID: fetch.Topics[0].TopicID, Partitions: []kmsg.FetchResponseTopicPartition{answer}}}
		return response, nil, true
	})
	b.write("orders", 0, "near")
	b.join(l, func(c *SubscriberConfig) { c.Client = append(c.Client, kgo.Rack("near")) }).handle(l.finish)
	l.await(t, "orders", "near")
	assert.Zero(t, servedByLeader.Load())

	followerFails.Store(true)
	eventually(t, func() bool { return servedByLeader.Load() > 0 })
	b.write("orders", 0, "far")
	l.await(t, "orders", "near", "far")
	assert.Len(t, l.acquisitions("orders"), 1, "a follower's word does not show a lost log")
}
