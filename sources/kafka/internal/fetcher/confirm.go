package fetcher

import (
	"context"
	"time"

	"github.com/driftgate/driftgate/sources/kafka/internal/buffer"
	"github.com/driftgate/driftgate/sources/kafka/internal/fetch"
	"github.com/driftgate/driftgate/sources/kafka/internal/partition"
)

// inquiry asks one broker whether it has all that was fetched of the partitions
// that it has come to lead. It has a query for each tip, in the same order.
//
// A fetch shows the same, but only from Kafka 2.7 on, and a held table makes none.
type inquiry struct {
	tips    []buffer.Tip
	queries []fetch.EpochQuery
}

// planInquiries gives each broker that has no inquiry under way the tips that it must confirm.
func (f *fetcher) planInquiries(now time.Time) map[int32]*inquiry {
	f.mu.Lock()
	defer f.mu.Unlock()
	inquiries := map[int32]*inquiry{}
	for _, tip := range f.Buffer.Unconfirmed(now, f.Metadata.Leader) {
		leader := f.Metadata.Leader(tip.Partition)
		if !leader.Elected() || f.inquiring[leader.Node] {
			continue
		}
		in := inquiries[leader.Node]
		if in == nil {
			in = &inquiry{}
			inquiries[leader.Node] = in
		}
		in.tips = append(in.tips, tip)
		in.queries = append(in.queries, fetch.EpochQuery{Partition: tip.Partition, Leader: leader, Epoch: tip.Epoch})
	}
	for node := range inquiries {
		f.inquiring[node] = true
	}
	return inquiries
}

// inquire sends one inquiry, and gives the buffer its answers.
func (f *fetcher) inquire(ctx context.Context, node int32, in *inquiry) {
	for i, end := range fetch.EpochEnds(ctx, f.Backlog, in.queries) {
		switch tip := in.tips[i]; {
		case end.Err != nil:
			f.Buffer.Doubt(tip, end.Err)
			f.Metadata.RefreshSoon()
		case end.Offset != fetch.UnknownEnd && end.Offset < tip.Offset:
			f.Buffer.Doubt(tip, partition.ErrDiverged)
		default:
			f.Buffer.Confirm(tip, in.queries[i].Leader)
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.inquiring, node)
	f.Buffer.Wake()
}
