package fetch

import (
	"context"
	"errors"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/driftgate/driftgate/sources"
	"github.com/driftgate/driftgate/sources/kafka/internal/partition"
)

// UnknownEnd is the end of an epoch of which the broker cannot tell.
const UnknownEnd int64 = -1

// EpochQuery asks a partition's leader where an epoch ends.
type EpochQuery struct {
	Partition sources.Partition
	Leader    partition.Leader
	Epoch     int32
}

// EpochEnd answers an EpochQuery. Unless Err is set, Offset is as sources.Log.EpochEnd describes it.
type EpochEnd struct {
	Offset int64
	Err    error
}

// EpochEnds sends one request for different partitions that have the same leader. It answers each query, in order.
func EpochEnds(ctx context.Context, client *kgo.Client, queries []EpochQuery) []EpochEnd {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	response, err := encodeQueries(queries).RequestWith(ctx, client.Broker(int(queries[0].Leader.Node)))
	answers := map[sources.Partition]kmsg.OffsetForLeaderEpochResponseTopicPartition{}
	if err == nil {
		for _, rt := range response.Topics {
			for _, rp := range rt.Partitions {
				answers[sources.Partition{Topic: rt.Topic, Number: rp.Partition}] = rp
			}
		}
		err = partition.ErrNoAnswer
	}
	ends := make([]EpochEnd, len(queries))
	for i, query := range queries {
		ends[i].Err = err
		if answer, found := answers[query.Partition]; found {
			ends[i] = EpochEnd{Offset: query.endIn(answer), Err: kerr.ErrorForCode(answer.ErrorCode)}
		}
		if isUnsupported(ends[i].Err) {
			ends[i] = EpochEnd{Offset: UnknownEnd}
		}
	}
	return ends
}

func encodeQueries(queries []EpochQuery) *kmsg.OffsetForLeaderEpochRequest {
	req := kmsg.NewPtrOffsetForLeaderEpochRequest()
	req.ReplicaID = -1
	topicIndex := map[string]int{}
	for _, query := range queries {
		i, ok := topicIndex[query.Partition.Topic]
		if !ok {
			i = len(req.Topics)
			topicIndex[query.Partition.Topic] = i
			req.Topics = append(req.Topics, kmsg.OffsetForLeaderEpochRequestTopic{Topic: query.Partition.Topic})
		}
		rp := kmsg.NewOffsetForLeaderEpochRequestTopicPartition()
		rp.Partition = query.Partition.Number
		rp.CurrentLeaderEpoch = query.Leader.Epoch
		rp.LeaderEpoch = query.Epoch
		req.Topics[i].Partitions = append(req.Topics[i].Partitions, rp)
	}
	return req
}

// endIn returns 0 if the log has never had the epoch, since all that was read in it is then lost.
func (q EpochQuery) endIn(answer kmsg.OffsetForLeaderEpochResponseTopicPartition) int64 {
	skipped := answer.LeaderEpoch >= 0 && answer.LeaderEpoch < q.Epoch
	notReached := q.Leader.Epoch >= 0 && q.Leader.Epoch < q.Epoch
	if skipped || notReached {
		return 0
	}
	return max(answer.EndOffset, UnknownEnd)
}

// isUnsupported reports a broker that lacks the request or, as before Kafka 2.3, keeps it for other brokers.
func isUnsupported(err error) bool {
	if err == nil {
		return false
	}
	tooOld := strings.Contains(err.Error(), "broker is too old") // franz-go does not export this error.
	return tooOld || errors.Is(err, kerr.UnsupportedVersion) || errors.Is(err, kerr.ClusterAuthorizationFailed)
}
