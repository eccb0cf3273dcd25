package kafka

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// maxRecordBytes is the largest record that is written. Brokers refuse requests over 100 MiB by default.
const maxRecordBytes = 64 << 20

// groupBytes bounds a batch of several records. The client would batch up to maxRecordBytes, which a topic made by hand may not take.
const groupBytes = 512 << 10

// journal is a topic of driftgate's own: one partition, kept for as long as the brokers allow.
type journal struct {
	name   string
	client *kgo.Client
	// open ends at Close.
	open  context.Context
	close context.CancelFunc

	mu sync.Mutex
	id [16]byte // of the topic that was last written to
}

func newJournal(client []kgo.Opt, name string) (*journal, error) {
	if name == "" {
		return nil, errors.New("the topic has no name")
	}
	gzip, err := kgo.DefaultCompressor(kgo.GzipCompression())
	if err != nil {
		return nil, err
	}
	cl, err := newClient(client, kgo.WithCompressor(largeOnly{gzip}), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0),
		kgo.RequiredAcks(kgo.AllISRAcks()), kgo.ProducerBatchMaxBytes(maxRecordBytes))
	if err != nil {
		return nil, err
	}
	j := &journal{name: name, client: cl}
	j.open, j.close = context.WithCancel(context.Background())
	return j, nil
}

func (j *journal) shutDown() {
	j.close()
	j.client.Close()
}

// bind returns a context that also ends at Close.
func (j *journal) bind(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(j.open, cancel)
	return ctx, func() { stop(); cancel() }
}

// permanent marks an error that another attempt would not mend.
type permanent struct{ error }

func (p permanent) Unwrap() error { return p.error }

func isPermanent(err error) bool {
	if refusal, ok := errors.AsType[*kerr.Error](err); ok && !refusal.Retriable {
		return true
	}
	_, ok := errors.AsType[permanent](err)
	return ok
}

// persist repeats an attempt until it works, is refused, or ctx ends. Then the
// error has the last trouble too, since "deadline exceeded" helps nobody.
func (j *journal) persist(ctx context.Context, attempt func(context.Context) error) error {
	ctx, cancel := j.bind(ctx)
	defer cancel()
	delay := newBackoff()
	trouble := fmt.Errorf("no answer from brokers %v", j.client.OptValue(kgo.SeedBrokers))
	for {
		timed, cancel := context.WithTimeout(ctx, requestTimeout)
		err := attempt(timed)
		cutShort := timed.Err() != nil
		cancel()
		if err == nil || isPermanent(err) {
			return err
		}
		if !cutShort || !errors.Is(err, timed.Err()) {
			trouble = err
		}
		if !delay.Wait(ctx) {
			return fmt.Errorf("%w, after: %w", ctx.Err(), trouble)
		}
	}
}

// ensure finds the topic, and calls create if it is missing.
func (j *journal) ensure(ctx context.Context, create func(context.Context) error) (topic, error) {
	t, err := findTopic(ctx, j.client, j.name)
	if !errors.Is(err, kerr.UnknownTopicOrPartition) {
		return t, err
	}
	if err := create(ctx); err != nil {
		return topic{}, fmt.Errorf("it is missing and could not be created (create it with one partition, cleanup.policy=delete and retention.ms=-1): %w", err)
	}
	return findTopic(ctx, j.client, j.name)
}

// retentions are tried in turn. Azure Event Hubs keeps 90 days at most, or in its standard tier 7.
var retentions = []time.Duration{-time.Millisecond, 90 * 24 * time.Hour, 7 * 24 * time.Hour}

// create makes the topic with the longest retention, and then the first of some limits on a record's size, that the brokers take. 0 is their own limit.
func (j *journal) create(ctx context.Context, sizeLimits ...int64) (err error) {
	for _, retention := range retentions {
		for _, limit := range sizeLimits {
			configs := map[string]*string{"cleanup.policy": new("delete"), "retention.ms": new(fmt.Sprint(retention.Milliseconds()))}
			if retention < 0 {
				configs["retention.bytes"] = new("-1")
			}
			if limit > 0 {
				configs["max.message.bytes"] = new(fmt.Sprint(limit))
			}
			switch _, err = kadm.NewClient(j.client).CreateTopic(ctx, 1, -1, configs, j.name); {
			case errors.Is(err, kerr.TopicAlreadyExists):
				return nil
			case !errors.Is(err, kerr.PolicyViolation) && !errors.Is(err, kerr.InvalidConfig):
				return err
			}
		}
	}
	return err
}

// largeOnly compresses only a batch that might not fit otherwise, since Event Hubs takes gzip alone, and that only in its higher tiers.
type largeOnly struct{ gzip kgo.Compressor }

func (c largeOnly) Compress(into *bytes.Buffer, batch []byte, flags ...kgo.CompressFlag) ([]byte, kgo.CompressionCodecType) {
	if len(batch) < 3*groupBytes/2 {
		return batch, kgo.CodecNone
	}
	return c.gzip.Compress(into, batch, flags...)
}

// write returns once the records are durable, in order.
func (j *journal) write(ctx context.Context, t topic, records []*kgo.Record) error {
	j.mu.Lock()
	if j.id != t.id && j.id != [16]byte{} {
		j.client.PurgeTopicsFromClient(j.name) // franz-go will not write to a topic that was recreated.
	}
	j.id = t.id
	j.mu.Unlock()
	ctx, cancel := j.bind(ctx)
	defer cancel()
	for len(records) > 0 {
		n, size := 1, sizeOf(records[0])
		for ; n < len(records) && size+sizeOf(records[n]) <= groupBytes; n++ {
			size += sizeOf(records[n])
		}
		if err := produce(ctx, j.client, records[:n]); err != nil {
			return err
		}
		records = records[n:]
	}
	return nil
}

func sizeOf(r *kgo.Record) int {
	const framing = 16
	size := framing + len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		size += framing + len(h.Key) + len(h.Value)
	}
	return size
}

// produce differs from ProduceSync in that it returns when ctx ends even if
// the records are on the wire. They may then still be written.
func produce(ctx context.Context, client *kgo.Client, records []*kgo.Record) error {
	results := make(chan error, len(records))
	for _, r := range records {
		client.Produce(ctx, r, func(_ *kgo.Record, err error) { results <- err })
	}
	for range records {
		select {
		case err := <-results:
			if err != nil {
				return err
			}
		case <-ctx.Done():
			return fmt.Errorf("the brokers did not confirm the write: %w", ctx.Err())
		}
	}
	return nil
}
