package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/sources"
)

// Reader reads topics outside any consumer group, as the gate does with those that a connector writes beside its tables.
type Reader struct{ client *kgo.Client }

var _ sources.Reader = (*Reader)(nil)

// NewReader returns a reader. The caller closes it.
func NewReader(client []kgo.Opt) (*Reader, error) {
	cl, err := newClient(client)
	if err != nil {
		return nil, err
	}
	return &Reader{cl}, nil
}

// Close ends any calls in progress.
func (r *Reader) Close() error {
	r.client.Close()
	return nil
}

// Read implements sources.Reader. A partition that ends before its offset in next was made anew, and is read from its start.
func (r *Reader) Read(ctx context.Context, name string, next map[int32]int64, visit func(sources.Record) error) error {
	err := r.read(ctx, name, next, visit)
	if errors.Is(err, kerr.UnknownTopicOrPartition) || errors.Is(err, kerr.TopicAuthorizationFailed) {
		err = fmt.Errorf("%w: %w", sources.ErrUnreadable, err)
	}
	if err != nil {
		return fmt.Errorf("read topic %q: %w", name, err)
	}
	return nil
}

func (r *Reader) read(ctx context.Context, name string, next map[int32]int64, visit func(sources.Record) error) error {
	listing, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	t, err := findTopic(listing, r.client, name)
	if err != nil {
		return err
	}
	listed := listBounds(listing, r.client, []topic{t})
	for _, p := range partitionsOf(t) {
		start, end, err := listed.of(p)
		if err != nil {
			return err
		}
		if next[p.Number] <= end {
			start = max(start, next[p.Number])
		}
		var stopped error
		err = t.reader(r.client, p.Number).Scan(ctx, start, end, func(record sources.Record) bool {
			if stopped = visit(record); stopped == nil {
				next[p.Number] = record.Offset + 1
			}
			return stopped == nil
		})
		if err := cmp.Or(stopped, err); err != nil {
			return err
		}
		next[p.Number] = end
	}
	return nil
}
