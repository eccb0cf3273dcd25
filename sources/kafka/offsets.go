package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/driftgate/driftgate/sources"
	"github.com/driftgate/driftgate/sources/kafka/internal/fetch"
	"github.com/driftgate/driftgate/sources/kafka/internal/partition"
)

// position is a place in a log, as a ListOffsets request asks for it.
type position struct {
	timestamp int64
	isolation int8
}

var (
	logStart      = position{timestamp: -2}
	committedEnd  = position{timestamp: -1, isolation: fetch.ReadCommitted}
	highWatermark = position{timestamp: -1}
)

// offsets answers for each partition by itself, so that one without a leader holds up no other.
type offsets struct {
	found  map[sources.Partition]int64
	failed map[sources.Partition]error
	err    error // why a partition is in neither map
}

func (o offsets) of(p sources.Partition) (int64, error) {
	if offset, ok := o.found[p]; ok {
		return offset, nil
	}
	return 0, partition.Error(p, cmp.Or(o.failed[p], o.err, partition.ErrNoAnswer))
}

func listOffsets(ctx context.Context, client *kgo.Client, topics []topic, at position) offsets {
	req := kmsg.NewPtrListOffsetsRequest()
	req.IsolationLevel = at.isolation
	for _, t := range topics {
		rt := kmsg.ListOffsetsRequestTopic{Topic: t.name}
		for number := range t.leaders {
			rp := kmsg.NewListOffsetsRequestTopicPartition()
			rp.Partition, rp.Timestamp = int32(number), at.timestamp
			rt.Partitions = append(rt.Partitions, rp)
		}
		req.Topics = append(req.Topics, rt)
	}
	result := offsets{found: map[sources.Partition]int64{}, failed: map[sources.Partition]error{}}
	if len(topics) == 0 {
		return result
	}
	for _, shard := range client.RequestSharded(ctx, req) {
		resp, ok := shard.Resp.(*kmsg.ListOffsetsResponse)
		if shard.Err != nil || !ok {
			result.err = shard.Err
			continue
		}
		for _, rt := range resp.Topics {
			for _, rp := range rt.Partitions {
				p := sources.Partition{Topic: rt.Topic, Number: rp.Partition}
				if err := kerr.ErrorForCode(rp.ErrorCode); err != nil {
					result.failed[p] = err
				} else {
					result.found[p] = rp.Offset
				}
			}
		}
	}
	return result
}

// bounds has the start and the committed end of logs.
type bounds struct{ starts, ends offsets }

func listBounds(ctx context.Context, client *kgo.Client, topics []topic) bounds {
	starts := make(chan offsets)
	go func() { starts <- listOffsets(ctx, client, topics, logStart) }()
	ends := listOffsets(ctx, client, topics, committedEnd)
	return bounds{starts: <-starts, ends: ends}
}

func (b bounds) of(p sources.Partition) (start, end int64, err error) {
	if start, err = b.starts.of(p); err != nil {
		return 0, 0, err
	}
	end, err = b.ends.of(p)
	return start, max(start, end), err
}

// groupOffsets returns a group's commits. A group that does not exist has none.
func groupOffsets(ctx context.Context, client *kgo.Client, group string) (kadm.OffsetResponses, error) {
	commits, err := kadm.NewClient(client).FetchOffsets(ctx, group)
	if errors.Is(err, kerr.GroupIDNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("fetch the offsets of group %q: %w", group, err)
	}
	return commits, nil
}

// commitOf returns a partition's commit, at offset -1 if it has none.
func commitOf(commits kadm.OffsetResponses, p sources.Partition) (kadm.Offset, error) {
	commit, ok := commits.Lookup(p.Topic, p.Number)
	if !ok {
		return kadm.Offset{At: -1}, nil
	}
	if commit.Err != nil {
		return kadm.Offset{}, partition.Error(p, commit.Err)
	}
	return commit.Offset, nil
}
