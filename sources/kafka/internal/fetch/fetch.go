// Package fetch sends Kafka fetch requests for exact offsets and sizes.
//
// It takes the place of franz-go's consumer, so that nothing is fetched unless
// the caller has room for it, and no offset is ever reset without the caller
// knowing. It keeps no state and does not retry a failure. Calls may run
// concurrently, but those that share a client wait for each other at each broker.
package fetch

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/driftgate/driftgate/sources"
)

// ReadCommitted is the isolation level of every fetch. An end offset that is
// compared with fetched ones must be listed at this level too.
const ReadCommitted = 1

// timeout bounds a request, beyond the time that the broker may hold it.
const timeout = 30 * time.Second

// StoredWait is the MaxWait of a fetch of records that are known to exist. Kafka 3.6 and 3.7 take it
// as the deadline of a read from tiered storage, so with none they never answer with a record.
const StoredWait = 5 * time.Second

// ErrThrottled is a broker's empty answer to a client that is over its quota. franz-go makes the next request wait.
var ErrThrottled = errors.New("the broker is throttling this client")

// Request is one fetch from one broker.
type Request struct {
	Node int32
	// Parts has one entry for each partition. Only the first is sure to get a
	// producer batch that is larger than its MaxBytes.
	Parts    []Part
	MaxBytes int
	// MaxWait is how long the broker may hold a request that has nothing to return.
	MaxWait time.Duration
	// Rack, if set, lets a leader name a replica in that rack in the place of records.
	Rack string
}

// Part is what a request asks of one partition.
type Part struct {
	Partition   sources.Partition
	TopicID     [16]byte
	LeaderEpoch int32
	Offset      int64
	// LastEpoch is the leader epoch of the offset before, or partition.NoEpoch.
	LastEpoch int32
	MaxBytes  int
}

// Send blocks until the broker answers, the request times out or ctx ends. It
// returns a response for each part, in order, which is nil if the broker gave
// none. The error is the whole request's: each response has its own error code.
func Send(ctx context.Context, client *kgo.Client, request Request) ([]*kmsg.FetchResponseTopicPartition, error) {
	ctx, cancel := context.WithTimeout(ctx, request.MaxWait+timeout)
	defer cancel()
	response, err := request.encode().RequestWith(ctx, client.Broker(int(request.Node)))
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err != nil && strings.Contains(err.Error(), "BrokerMaxReadBytes") { // franz-go does not export this error.
		err = fmt.Errorf("a producer's batch is too large; to give it up, delete its records and resume with --accept-gap: %w", err)
	}
	if err != nil {
		return nil, fmt.Errorf("fetch from broker %d: %w", request.Node, err)
	}
	if response.ThrottleMillis > 0 && len(response.Topics) == 0 {
		return nil, ErrThrottled
	}
	return request.match(response), nil
}

// encode groups the parts by topic, and keeps the first part first.
func (r Request) encode() *kmsg.FetchRequest {
	req := kmsg.NewPtrFetchRequest()
	req.ReplicaID = -1
	req.SessionEpoch = -1
	req.IsolationLevel = ReadCommitted
	req.Rack = r.Rack
	req.MinBytes = 1
	req.MaxBytes = int32(r.MaxBytes)
	req.MaxWaitMillis = int32(r.MaxWait.Milliseconds())
	topicIndex := map[string]int{}
	for _, part := range r.Parts {
		i, ok := topicIndex[part.Partition.Topic]
		if !ok {
			i = len(req.Topics)
			topicIndex[part.Partition.Topic] = i
			req.Topics = append(req.Topics, kmsg.FetchRequestTopic{Topic: part.Partition.Topic, TopicID: part.TopicID})
		}
		rp := kmsg.NewFetchRequestTopicPartition()
		rp.Partition = part.Partition.Number
		rp.CurrentLeaderEpoch = part.LeaderEpoch
		rp.LastFetchedEpoch = part.LastEpoch
		rp.FetchOffset = part.Offset
		rp.PartitionMaxBytes = int32(part.MaxBytes)
		req.Topics[i].Partitions = append(req.Topics[i].Partitions, rp)
	}
	return req
}

// match puts the response's partitions in the order of the request's parts.
func (r Request) match(response *kmsg.FetchResponse) []*kmsg.FetchResponseTopicPartition {
	topicNames := map[[16]byte]string{}
	partIndex := make(map[sources.Partition]int, len(r.Parts))
	for i, part := range r.Parts {
		topicNames[part.TopicID] = part.Partition.Topic
		partIndex[part.Partition] = i
	}
	matched := make([]*kmsg.FetchResponseTopicPartition, len(r.Parts))
	for _, rt := range response.Topics {
		if rt.Topic == "" { // Newer brokers answer by id.
			rt.Topic = topicNames[rt.TopicID]
		}
		for j := range rt.Partitions {
			if i, ok := partIndex[sources.Partition{Topic: rt.Topic, Number: rt.Partitions[j].Partition}]; ok {
				matched[i] = &rt.Partitions[j]
			}
		}
	}
	return matched
}
