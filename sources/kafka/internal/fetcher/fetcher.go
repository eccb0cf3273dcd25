// Package fetcher keeps a buffer filled from the brokers. The buffer decides
// what there is room for, and the fetcher which request on which connection
// brings it. It knows nothing of tables or of the consumer group.
package fetcher

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/driftgate/driftgate/internal/retry"
	"github.com/driftgate/driftgate/sources"
	"github.com/driftgate/driftgate/sources/kafka/internal/buffer"
	"github.com/driftgate/driftgate/sources/kafka/internal/fetch"
	"github.com/driftgate/driftgate/sources/kafka/internal/partition"
	"github.com/driftgate/driftgate/sources/kafka/internal/recordbatch"
)

const (
	// A backlog request takes partitions until it expects backlogTargetBytes.
	// Its limit leaves room for the last of them.
	backlogTargetBytes = 4 << 20
	backlogMaxBytes    = 5 << 20
	tailMaxBytes       = 1 << 20

	// A broker holds a fetch that has nothing to return, and a partition can be that late in joining
	// the next one. But it reads every partition for each fetch, so one that names many is held longer.
	minTailWait      = 100 * time.Millisecond
	maxTailWait      = 500 * time.Millisecond
	partitionsInWait = 200
	// tailPace spaces out tail fetches, for each partition that they name.
	tailPace = 20 * time.Microsecond

	// tick is how often the fetcher looks for retries that are due, and for new leaders.
	tick        = 100 * time.Millisecond
	slowPlan    = 250 * time.Microsecond
	longestRest = 5 * time.Millisecond
)

// Metadata says which broker leads each partition. Its methods are called
// concurrently and under the buffer's lock, so they must not block.
type Metadata interface {
	// Leader returns the last known leader, which is not Elected if there is none.
	Leader(sources.Partition) partition.Leader
	// RefreshSoon is called after a failure, which a change of leader may have caused.
	RefreshSoon()
}

// Config is what Run works with. Every field is required.
type Config struct {
	Buffer   *buffer.Buffer
	Metadata Metadata
	// Backlog fetches records that are known to exist, and Tail waits for new
	// ones. They are two clients so that a backlog never waits behind a long
	// poll. Backlog's kgo.HookFetchBatchRead hooks hear of the fetches of both.
	Backlog, Tail *kgo.Client
}

// Run fills the buffer until ctx ends, and returns once its requests have
// ended. It retries every failure, and the buffer's Err reports those that
// last. A buffer may have only one Run at a time.
func Run(ctx context.Context, cfg Config) {
	f := &fetcher{Config: cfg, hooks: batchHooks(cfg.Backlog), busy: map[connection]bool{}, inquiring: map[int32]bool{}}
	f.replicas.rack, _ = cfg.Backlog.OptValue(kgo.Rack).(string)
	f.replicas.named = map[sources.Partition]replica{}
	var running sync.WaitGroup
	defer running.Wait()
	var inquiredAt time.Time
	for f.Buffer.Wait(ctx, tick) {
		began := time.Now()
		if began.Sub(inquiredAt) >= tick {
			inquiredAt = began
			for node, in := range f.planInquiries(began) {
				running.Go(func() { f.inquire(ctx, node, in) })
			}
		}
		for conn, r := range f.plan(time.Now()) {
			running.Go(func() { f.serve(ctx, conn, r) })
		}
		// Each plan looks at every partition, and each table wakes the loop. With many tables one plan serves several wakes.
		if took := time.Since(began); took > slowPlan {
			retry.Sleep(ctx, min(8*took, longestRest))
		}
	}
}

type fetcher struct {
	Config
	hooks    []kgo.HookFetchBatchRead
	replicas replicas

	mu   sync.Mutex // taken before the buffer's
	busy map[connection]bool
	// inquiring has the brokers that an inquiry is waiting for.
	inquiring map[int32]bool
}

// connection is one client's connection to one broker. It has at most one request on it.
type connection struct {
	node    int32
	backlog bool
}

// request is a planned fetch. It has a part and a leader for each demand, in the same order.
type request struct {
	demands       []buffer.Demand
	parts         []fetch.Part
	leaders       []partition.Leader
	expectedBytes int
}

func (r *request) add(d buffer.Demand, leader partition.Leader) {
	r.demands, r.leaders = append(r.demands, d), append(r.leaders, leader)
	r.parts = append(r.parts, fetch.Part{
		Partition: d.Partition, TopicID: d.TopicID, LeaderEpoch: leader.Epoch, Offset: d.Offset, LastEpoch: d.Epoch, MaxBytes: d.MaxBytes,
	})
	r.expectedBytes += d.ExpectedBytes
}

func batchHooks(client *kgo.Client) (found []kgo.HookFetchBatchRead) {
	hooks, _ := client.OptValue(kgo.WithHooks).([]kgo.Hook)
	for _, hook := range hooks {
		if h, ok := hook.(kgo.HookFetchBatchRead); ok {
			found = append(found, h)
		}
	}
	return found
}

// plan gives each idle connection the most urgent demands that one response can serve.
func (f *fetcher) plan(now time.Time) map[connection]*request {
	f.mu.Lock()
	defer f.mu.Unlock()
	requests := map[connection]*request{}
	canFetch := func(p sources.Partition, backlog bool) (bool, error) { return f.canFetch(p, backlog, now) }
	for _, d := range f.Buffer.Demands(now, canFetch) {
		leader := f.Metadata.Leader(d.Partition)
		conn := connection{node: f.replicas.nodeFor(d.Partition, leader, now), backlog: d.Backlog}
		if !leader.Elected() || f.busy[conn] {
			continue // The leader has changed since canFetch looked.
		}
		if !d.HoldsUnder(leader) {
			continue // An inquiry comes first.
		}
		r := requests[conn]
		if r == nil {
			r = &request{}
			requests[conn] = r
		}
		if !conn.backlog || r.expectedBytes < backlogTargetBytes {
			r.add(d, leader)
		}
	}
	for conn, r := range requests {
		f.Buffer.Begin(r.demands)
		f.busy[conn] = true
	}
	return requests
}

// canFetch reports whether the partition's connection is idle. The caller holds the lock.
func (f *fetcher) canFetch(p sources.Partition, backlog bool, now time.Time) (bool, error) {
	leader := f.Metadata.Leader(p)
	if !leader.Elected() {
		f.Metadata.RefreshSoon()
		return false, kerr.LeaderNotAvailable
	}
	return !f.busy[connection{node: f.replicas.nodeFor(p, leader, now), backlog: backlog}], nil
}

// serve sends one request, gives the buffer what it brings, and frees the connection.
func (f *fetcher) serve(ctx context.Context, conn connection, r *request) {
	responses, err := f.send(ctx, conn, r.parts)
	bytes := bytesOf(responses)
	allEmpty := bytes == 0
	for i, d := range r.demands {
		switch {
		case errors.Is(err, fetch.ErrThrottled):
			f.Buffer.Defer(d)
		case conn.node != r.leaders[i].Node && (err != nil || !serves(responses[i]) || d.Backlog && allEmpty):
			f.replicas.leave(d.Partition, time.Now())
			f.Buffer.Defer(d)
		case err != nil:
			f.fail(d, err)
		case responses[i] == nil:
			f.fail(d, partition.ErrNoAnswer)
		case responses[i].ErrorCode != 0:
			f.fail(d, kerr.ErrorForCode(responses[i].ErrorCode))
		case responses[i].DivergingEpoch.EndOffset >= 0:
			f.fail(d, partition.ErrDiverged)
		case responses[i].PreferredReadReplica >= 0 && !hasBatches(responses[i]):
			f.replicas.follow(d.Partition, r.leaders[i], responses[i].PreferredReadReplica, time.Now())
			f.Buffer.Defer(d)
		default:
			result := f.decode(conn.node, d, responses[i], bytes)
			result.LeaderEpoch = r.parts[i].LeaderEpoch
			// A broker passes its size limits only for the first partition that has records.
			result.Conclusive = (allEmpty || i == 0) && conn.node == r.leaders[i].Node
			f.Buffer.Fill(d, result)
		}
	}
	f.Buffer.Announce(r.demands)
	if !conn.backlog {
		retry.Sleep(ctx, time.Duration(len(r.demands))*tailPace)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.busy, conn)
	f.Buffer.Wake()
}

func (f *fetcher) send(ctx context.Context, conn connection, parts []fetch.Part) ([]*kmsg.FetchResponseTopicPartition, error) {
	rack := f.replicas.rackToName(time.Now())
	if conn.backlog {
		return fetch.Send(ctx, f.Backlog, fetch.Request{Node: conn.node, Rack: rack, Parts: parts, MaxBytes: backlogMaxBytes, MaxWait: fetch.StoredWait})
	}
	wait := min(minTailWait*time.Duration(1+len(parts)/partitionsInWait), maxTailWait)
	return fetch.Send(ctx, f.Tail, fetch.Request{Node: conn.node, Rack: rack, Parts: parts, MaxBytes: tailMaxBytes, MaxWait: wait})
}

func serves(response *kmsg.FetchResponseTopicPartition) bool {
	return response != nil && response.ErrorCode == 0 && response.DivergingEpoch.EndOffset < 0
}

func (f *fetcher) fail(d buffer.Demand, err error) {
	f.Buffer.Fail(d, err)
	f.Metadata.RefreshSoon()
}

// decode takes one partition's part of a whole response of so many bytes.
func (f *fetcher) decode(node int32, d buffer.Demand, response *kmsg.FetchResponseTopicPartition, whole int) buffer.Result {
	result := buffer.Result{Chunk: recordbatch.Chunk{Next: d.Offset}, Start: response.LogStartOffset, End: response.LastStableOffset}
	if !hasBatches(response) {
		return result
	}
	result.Limit = f.Buffer.DecodeLimit(d, float64(len(response.RecordBatches))/float64(whole))
	result.Chunk, result.DecodeErr = recordbatch.Decode(response, d.Offset, result.Limit)
	for _, hook := range f.hooks {
		hook.OnFetchBatchRead(kgo.BrokerMetadata{NodeID: node}, d.Partition.Topic, d.Partition.Number, result.Chunk.Metrics)
	}
	return result
}

func hasBatches(response *kmsg.FetchResponseTopicPartition) bool {
	return response != nil && len(response.RecordBatches) > 0
}

func bytesOf(responses []*kmsg.FetchResponseTopicPartition) (bytes int) {
	for _, response := range responses {
		if response != nil {
			bytes += len(response.RecordBatches)
		}
	}
	return bytes
}
