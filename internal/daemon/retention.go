package daemon

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/internal/alerts"
	"github.com/driftgate/driftgate/internal/clients"
	"github.com/driftgate/driftgate/internal/retry"
	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/sources"
	"github.com/driftgate/driftgate/sources/kafka"
)

const (
	retentionInterval = time.Second
	// peekInterval is the time between two looks at records that the subscriber has not fetched.
	peekInterval = 30 * time.Second
	peekTimeout  = 5 * time.Second
)

// unfetched dates a table's oldest unwritten record, for as long as the table stands where it stood.
type unfetched struct {
	oldest     time.Time
	partitions []kafka.PartitionStatus
}

func (u unfetched) fits(table kafka.TableStatus) bool {
	return slices.EqualFunc(u.partitions, table.Partitions, func(a, b kafka.PartitionStatus) bool {
		return a.Partition == b.Partition && max(a.Next, a.Start) == max(b.Next, b.Start)
	})
}

// tables describes the tables that this member holds. It does no I/O.
func (p *pipeline) tables() []kafka.TableStatus {
	f := p.flow.Load()
	if f == nil {
		return nil
	}
	tables, waiting := f.subscriber.Tables(), p.waiting.Load()
	for i, table := range tables {
		if waiting != nil && table.Oldest.IsZero() && (*waiting)[table.Table].fits(table) {
			tables[i].Oldest = (*waiting)[table.Table].oldest
		}
	}
	return tables
}

// watchRetention warns of stops that are about to outlast their records, until ctx ends.
func (p *pipeline) watchRetention(ctx context.Context) {
	var peeked time.Time
	var undatedBefore bool
	for retry.Sleep(ctx, retentionInterval) {
		// A table that flows is without a fetched record only for a moment.
		undated := slices.ContainsFunc(p.tables(), isUndated)
		if undated && undatedBefore && time.Since(peeked) > peekInterval {
			p.dateUnfetched(ctx)
			peeked = time.Now()
		}
		undatedBefore = undated
		p.warnOfRetention(ctx)
	}
}

func isUndated(table kafka.TableStatus) bool { return table.Oldest.IsZero() && table.Lag() > 0 }

// dateUnfetched covers the tables that are not read, as under a CONFIG_CONFLICT or while the warehouse is down at a start.
func (p *pipeline) dateUnfetched(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, peekTimeout)
	defer cancel()
	tables := slices.DeleteFunc(p.tables(), func(t kafka.TableStatus) bool { return !isUndated(t) })
	from := map[sources.Partition]int64{}
	for _, table := range tables {
		for _, partition := range table.Partitions {
			if partition.Lag() > 0 {
				from[partition.Partition] = max(partition.Next, partition.Start)
			}
		}
	}
	times := map[sources.Partition]time.Time{}
	// One producer's batch at a time, since the client inflates all that a response has.
	options := append(p.daemon.cluster.Options(), kgo.FetchMaxBytes(1), kgo.MaxConcurrentFetches(1))
	err := clients.Peek(ctx, options, from, func(partition sources.Partition, r *kgo.Record) bool {
		if !r.Attrs.IsControl() {
			times[partition] = r.Timestamp
		}
		return !r.Attrs.IsControl()
	})
	waiting := map[string]unfetched{}
	if earlier := p.waiting.Load(); earlier != nil {
		maps.Copy(waiting, *earlier)
	}
	missed := func(partition kafka.PartitionStatus) bool {
		return partition.Lag() > 0 && times[partition.Partition].IsZero()
	}
	for _, table := range tables {
		if err != nil && slices.ContainsFunc(table.Partitions, missed) {
			continue // the next look begins with what this one had no time for
		}
		u := unfetched{partitions: table.Partitions}
		for _, partition := range table.Partitions {
			if at, found := times[partition.Partition]; found && (u.oldest.IsZero() || at.Before(u.oldest)) {
				u.oldest = at
			}
		}
		waiting[table.Table] = u
	}
	p.waiting.Store(&waiting)
}

func (p *pipeline) warnOfRetention(ctx context.Context) {
	var notices []control.Message
	held := p.tables()
	p.daemon.Control().View(func(s *control.State) { notices = alerts.RetentionNotices(p.config, s, held, time.Now()) })
	for i := range notices {
		notices[i].By = p.daemon.options.Member
	}
	if len(notices) == 0 || p.daemon.Control().Publish(ctx, notices...) != nil {
		return // the next look finds them again
	}
	for _, notice := range notices {
		p.log.Warn(notice.Summary, "event", notice.Type, "table", notice.Table, "reason", notice.Reason)
	}
}
