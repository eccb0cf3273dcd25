package fetch

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/internal/retry"
	"github.com/driftgate/driftgate/sources"
	"github.com/driftgate/driftgate/sources/kafka/internal/partition"
	"github.com/driftgate/driftgate/sources/kafka/internal/recordbatch"
)

const (
	pageBytes = 1 << 20

	// A scan that gets empty pages asks again after emptyDelay, and gives up after emptyTimeout.
	emptyDelay   = 250 * time.Millisecond
	emptyTimeout = 3 * time.Second
)

// ErrEmptyTail means that a log has no batch between an offset and its end, as after compaction.
var ErrEmptyTail = errors.New("the broker returns nothing, though the log goes on")

// Reader reads one partition a page at a time, outside any memory budget. It
// does not follow a change of leader: after an error, make a new one.
type Reader struct {
	Client    *kgo.Client
	Partition sources.Partition
	TopicID   [16]byte
	Leader    partition.Leader
}

// Page is consecutive committed records.
type Page struct {
	Records []sources.Record
	// Next is the offset of the next page. It can move with no Records.
	Next int64
	// Epoch is the leader epoch of the offset before Next. It is partition.NoEpoch if Next has not moved.
	Epoch int32
	// LogStart is the oldest offset that the log has, or 0 if the broker did not say.
	LogStart int64
	// More is set if the log goes on past Next, and Throttled if a quota is why the page is empty.
	More, Throttled bool
}

// Read returns the page at an offset, waiting up to maxWait for records. The
// records before a damaged batch come with no error, and the next Read fails.
func (r Reader) Read(ctx context.Context, offset int64, maxWait time.Duration) (Page, error) {
	if !r.Leader.Elected() {
		return Page{}, partition.Error(r.Partition, kerr.LeaderNotAvailable)
	}
	part := Part{Partition: r.Partition, TopicID: r.TopicID, LeaderEpoch: r.Leader.Epoch, Offset: offset, LastEpoch: partition.NoEpoch, MaxBytes: pageBytes}
	responses, err := Send(ctx, r.Client, Request{Node: r.Leader.Node, Parts: []Part{part}, MaxBytes: pageBytes, MaxWait: maxWait})
	if errors.Is(err, ErrThrottled) || err == nil && responses[0] == nil {
		return Page{Next: offset, Epoch: partition.NoEpoch, Throttled: err != nil}, nil
	} else if err != nil {
		return Page{}, partition.Error(r.Partition, err)
	}
	response := responses[0]
	if err := kerr.ErrorForCode(response.ErrorCode); err != nil {
		return Page{}, partition.Error(r.Partition, err)
	}
	chunk, err := recordbatch.Decode(response, offset, recordbatch.Limit{Soft: 8 * pageBytes, Hard: math.MaxInt32})
	if err != nil && chunk.Next == offset {
		return Page{}, partition.Error(r.Partition, err)
	}
	epoch := partition.Epochs(chunk.Epochs).Before(chunk.Next)
	return Page{Records: chunk.Records, Next: chunk.Next, Epoch: epoch, LogStart: response.LogStartOffset, More: response.LastStableOffset > chunk.Next}, nil
}

// Scan visits the records in [from, end) until visit returns false. It returns
// ErrEmptyTail if the broker has nothing short of the end for a few seconds.
func (r Reader) Scan(ctx context.Context, from, end int64, visit func(sources.Record) bool) error {
	movedAt := time.Now()
	for from < end {
		page, err := r.Read(ctx, from, StoredWait)
		if err != nil {
			return err
		}
		for _, record := range page.Records {
			if record.Offset >= end || !visit(record) {
				return nil
			}
		}
		if page.Next > from || page.Throttled {
			from = page.Next
			movedAt = time.Now()
			continue
		}
		if time.Since(movedAt) > emptyTimeout {
			return fmt.Errorf("at offset %d: %w", from, ErrEmptyTail)
		}
		if !retry.Sleep(ctx, emptyDelay) {
			return ctx.Err()
		}
	}
	return nil
}
