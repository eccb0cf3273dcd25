package clients

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/sources"
)

// peekBytes keeps a look at many partitions small. A broker sends a larger batch all the same.
const peekBytes = 64 << 10

// peekBatchBytes is the largest decompressed batch that is worth a look.
const peekBatchBytes = 32 << 20

// Peek reads partitions from these offsets, outside any group, each until visit returns
// true or the partition ends. Transaction markers are visited too. It gives up when ctx ends.
func Peek(ctx context.Context, options []kgo.Opt, from map[sources.Partition]int64, visit func(sources.Partition, *kgo.Record) (enough bool)) error {
	offsets, open := map[string]map[int32]kgo.Offset{}, map[sources.Partition]bool{}
	for p, offset := range from {
		if offsets[p.Topic] == nil {
			offsets[p.Topic] = map[int32]kgo.Offset{}
		}
		offsets[p.Topic][p.Number], open[p] = kgo.NewOffset().At(offset), true
	}
	if len(open) == 0 {
		return nil
	}
	client, err := kgo.NewClient(append(slices.Clip(options), kgo.ConsumePartitions(offsets), kgo.KeepControlRecords(),
		kgo.FetchMaxPartitionBytes(peekBytes), kgo.MaxDecompressBatchBytes(peekBatchBytes), kgo.FetchMaxWait(100*time.Millisecond))...)
	if err != nil {
		return err
	}
	defer client.Close()
	for len(open) > 0 && ctx.Err() == nil {
		client.PollFetches(ctx).EachPartition(func(fetched kgo.FetchTopicPartition) {
			p := sources.Partition{Topic: fetched.Topic, Number: fetched.Partition}
			if errors.Is(fetched.Err, kgo.ErrMaxDecompress) {
				delete(open, p)
			}
			for _, r := range fetched.Records {
				if open[p] && (visit(p, r) || r.Offset+1 >= fetched.HighWatermark) {
					delete(open, p)
					client.PauseFetchPartitions(map[string][]int32{p.Topic: {p.Number}})
				}
			}
		})
	}
	return ctx.Err()
}
