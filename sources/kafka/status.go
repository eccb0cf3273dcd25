package kafka

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/driftgate/driftgate/sources"
	"github.com/driftgate/driftgate/sources/kafka/internal/buffer"
)

// TableStatus describes a table that this member holds.
type TableStatus struct {
	Table string
	// Acquiring is set until the ledger has granted the table, and again once that grant is void.
	Acquiring bool
	// Retention is the shortest of its topics', or 0 if they have no limit in time or it is not known.
	Retention time.Duration
	// Oldest is the timestamp of the oldest record that is not done, or zero if none has been fetched.
	Oldest     time.Time
	Partitions []PartitionStatus
}

// PartitionStatus describes one partition of a held table.
type PartitionStatus struct {
	Partition sources.Partition
	// Next is the offset up to which all is done. While the table is being
	// acquired it is the group's offset, or else where a first start would be.
	Next int64
	// Start and End are the bounds of the log, about two seconds old at most.
	Start, End int64
}

// Lag is how many offsets are left to do.
func (p PartitionStatus) Lag() int64 { return max(p.End-max(p.Next, p.Start), 0) }

// Lag is how many offsets are left to do, over all partitions.
func (t TableStatus) Lag() (lag int64) {
	for _, p := range t.Partitions {
		lag += p.Lag()
	}
	return lag
}

// view is a table's session at one moment.
type view struct {
	table  *table
	topics []topic
	feed   *buffer.Feed
	status TableStatus
}

// views returns the held tables in order of name, but for those whose topics are all gone.
func (s *Subscriber) views() []view {
	s.mu.Lock()
	defer s.mu.Unlock()
	listed := s.catalog.snapshot()
	var views []view
	for name, t := range s.tables {
		if len(listed.tables[name]) > 0 {
			status := TableStatus{Table: name, Acquiring: t.feed == nil || isClosed(t.void), Retention: t.retention, Partitions: slices.Clone(t.waiting)}
			views = append(views, view{table: t, topics: t.topics, feed: t.feed, status: status})
		}
	}
	slices.SortFunc(views, func(a, b view) int { return cmp.Compare(a.table.name, b.table.name) })
	return views
}

func (v view) observe(listed bounds) error {
	if v.feed != nil {
		return v.feed.UpdateBounds(listed.of)
	}
	v.table.s.mu.Lock()
	defer v.table.s.mu.Unlock()
	for i := range v.table.waiting {
		p := &v.table.waiting[i]
		if start, end, err := listed.of(p.Partition); err == nil {
			p.Start, p.End = start, end
		}
	}
	return nil
}

// Tables describes the tables that this member holds, in order of name. It does no I/O.
func (s *Subscriber) Tables() []TableStatus {
	var all []TableStatus
	for _, v := range s.views() {
		if v.feed != nil {
			v.status.Partitions = partitionStatuses(v.feed)
			v.status.Oldest = v.feed.Oldest()
		}
		all = append(all, v.status)
	}
	return all
}

func partitionStatuses(f *buffer.Feed) []PartitionStatus {
	var all []PartitionStatus
	for _, p := range f.Progress() {
		all = append(all, PartitionStatus{Partition: p.Partition, Next: p.Committed, Start: p.Start, End: p.End})
	}
	return all
}

// Idle asks the brokers afresh, and reports for each held table whether all its
// committed records are done. settled is true once the group has assigned every
// matching topic, or there is none; until then more tables may be on their way.
func (s *Subscriber) Idle(ctx context.Context) (caughtUp map[string]bool, settled bool, err error) {
	s.mu.Lock()
	running := s.ctx
	s.mu.Unlock()
	if running == nil {
		return nil, false, nil
	}
	if running.Err() != nil {
		return nil, false, errClosed
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(running, cancel)()

	if err := s.discover(ctx); err != nil {
		return nil, false, err
	}
	listed := s.catalog.snapshot()
	if settled = len(listed.topics) == 0; !settled {
		group, err := describeMembers(ctx, s.admin, s.cfg.Group)
		if err != nil {
			return nil, false, err
		}
		settled = group.State == stateStable && s.allAssigned(group, listed)
	}
	views := s.views()
	ends, err := s.bounds.ask(ctx, topicsOf(views))
	if err != nil {
		return nil, false, err
	}
	caughtUp = map[string]bool{}
	for _, v := range views {
		err := v.observe(ends)
		if err != nil && !isGone(err) {
			return nil, false, err
		}
		current := slices.EqualFunc(v.topics, listed.tables[v.table.name], topic.sameLogs)
		caughtUp[v.table.name] = err == nil && current && v.feed != nil && v.feed.CaughtUp()
	}
	return caughtUp, settled, nil
}

func topicsOf(views []view) (topics []topic) {
	for _, v := range views {
		topics = append(topics, v.topics...)
	}
	return topics
}

// allAssigned reports whether each topic has an owner, and this member has taken up its own.
func (s *Subscriber) allAssigned(group GroupStatus, listed *listing) bool {
	owners := map[string]string{}
	for _, m := range group.Members {
		for _, name := range m.Topics {
			owners[name] = m.ID
		}
	}
	self, _ := s.member.GroupMetadata()
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, topics := range listed.tables {
		for _, t := range topics {
			if owner := owners[t.name]; owner == "" || owner == self && s.tables[name] == nil {
				return false
			}
		}
	}
	return true
}
