package kafka

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/driftgate/driftgate/internal/retry"
	"github.com/driftgate/driftgate/sources"
)

const readCommitted = 1

// ask is one partition's part of a fetch.
type ask struct {
	sources.Partition
	topicID [16]byte
	epoch   int32
	offset  int64
	bytes   int
}

// fetch sends one request to one broker, and returns an answer for each ask,
// which is nil if the broker gave none.
//
// Asking for exact offsets and sizes each time, in place of franz-go's consumer,
// means that nothing is fetched unless there is room for it, and that no offset
// is ever reset behind the caller's back.
func fetch(ctx context.Context, client *kgo.Client, node int32, asks []ask, maxBytes int, wait time.Duration) ([]*kmsg.FetchResponseTopicPartition, error) {
	ctx, cancel := context.WithTimeout(ctx, wait+3*requestTimeout)
	defer cancel()
	resp, err := fetchRequest(asks, maxBytes, wait).RequestWith(ctx, client.Broker(int(node)))
	if err == nil {
		err = kerr.ErrorForCode(resp.ErrorCode)
	}
	if err != nil && strings.Contains(err.Error(), "BrokerMaxReadBytes") { // franz-go does not export this error
		err = fmt.Errorf("a producer's batch is too large; to give it up, delete its records and resume with --accept-gap: %w", err)
	}
	if err != nil {
		return nil, fmt.Errorf("fetch from broker %d: %w", node, err)
	}
	names := map[[16]byte]string{}
	places := make(map[sources.Partition]int, len(asks))
	for i, a := range asks {
		names[a.topicID], places[a.Partition] = a.Topic, i
	}
	answers := make([]*kmsg.FetchResponseTopicPartition, len(asks))
	for _, rt := range resp.Topics {
		if rt.Topic == "" { // Newer brokers answer by id.
			rt.Topic = names[rt.TopicID]
		}
		for j := range rt.Partitions {
			if i, ok := places[sources.Partition{Topic: rt.Topic, Number: rt.Partitions[j].Partition}]; ok {
				answers[i] = &rt.Partitions[j]
			}
		}
	}
	return answers, nil
}

// fetchRequest keeps the first ask first: only that one is sure to get a batch of any size.
func fetchRequest(asks []ask, maxBytes int, wait time.Duration) *kmsg.FetchRequest {
	req := kmsg.NewPtrFetchRequest()
	req.ReplicaID, req.SessionEpoch, req.IsolationLevel = -1, -1, readCommitted
	req.MinBytes, req.MaxBytes, req.MaxWaitMillis = 1, int32(maxBytes), int32(wait.Milliseconds())
	places := map[string]int{}
	for _, a := range asks {
		i, ok := places[a.Topic]
		if !ok {
			i = len(req.Topics)
			places[a.Topic] = i
			req.Topics = append(req.Topics, kmsg.FetchRequestTopic{Topic: a.Topic, TopicID: a.topicID})
		}
		rp := kmsg.NewFetchRequestTopicPartition()
		rp.Partition, rp.CurrentLeaderEpoch = a.Number, a.epoch
		rp.FetchOffset, rp.PartitionMaxBytes = a.offset, int32(a.bytes)
		req.Topics[i].Partitions = append(req.Topics[i].Partitions, rp)
	}
	return req
}

// page is a stretch of one partition.
type page struct {
	chunk
	start int64 // of the log
}

// readPage reads one partition from an offset on, waiting up to `wait` for records.
func readPage(ctx context.Context, client *kgo.Client, t topic, number int32, offset int64, wait time.Duration) (page, error) {
	const pageBytes = 1 << 20
	p, lead := sources.Partition{Topic: t.name, Number: number}, t.leaders[number]
	if lead.node < 0 {
		return page{}, partitionError(p, kerr.LeaderNotAvailable)
	}
	asks := []ask{{Partition: p, topicID: t.id, epoch: lead.epoch, offset: offset, bytes: pageBytes}}
	answers, err := fetch(ctx, client, lead.node, asks, pageBytes, wait)
	if err != nil {
		return page{}, partitionError(p, err)
	}
	if answers[0] == nil { // Throttled.
		return page{chunk: chunk{next: offset}}, nil
	}
	if err := kerr.ErrorForCode(answers[0].ErrorCode); err != nil {
		return page{}, partitionError(p, err)
	}
	d, err := decode(answers[0], offset, allowance{soft: 8 * pageBytes, hard: math.MaxInt32, recordSize: recordOverhead})
	if err != nil && d.next == offset {
		return page{}, partitionError(p, err)
	}
	return page{chunk: d.chunk, start: answers[0].LogStartOffset}, nil
}

var errHollow = errors.New("the broker returns nothing, though the log goes on")

// scan visits a partition's records in [from, end) until visit returns false.
func scan(ctx context.Context, client *kgo.Client, t topic, number int32, from, end int64, visit func(sources.Record) bool) error {
	for progress := time.Now(); from < end; {
		page, err := readPage(ctx, client, t, number, from, 0)
		if err != nil {
			return err
		}
		for _, record := range page.records {
			if record.Offset >= end || !visit(record) {
				return nil
			}
		}
		if page.next > from {
			from, progress = page.next, time.Now()
		} else if time.Since(progress) > hollowAfter {
			return fmt.Errorf("at offset %d: %w", from, errHollow)
		} else if !retry.Sleep(ctx, retryDelay) {
			return ctx.Err()
		}
	}
	return nil
}
