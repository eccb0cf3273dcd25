package kafka

import (
	"cmp"
	"context"
	"maps"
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
	// Start and End are the bounds of the log, about two seconds old while the brokers answer.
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

// view describes the table now. The caller holds the lock.
func (t *table) view() view {
	status := TableStatus{Table: t.name, Acquiring: t.feed == nil || isClosed(t.void) || t.cutOff, Retention: t.retention, Partitions: t.partitions()}
	return view{table: t, topics: t.topics, feed: t.feed, status: status}
}

// views returns the held tables in order of name, but for those whose topics are all gone.
func (s *Subscriber) views() []view {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.viewsOf(s.tables)
}

func (s *Subscriber) viewsOf(tables map[string]*table) (views []view) {
	listed := s.catalog.snapshot()
	for name, t := range tables {
		if len(listed.tables[name]) > 0 {
			views = append(views, t.view())
		}
	}
	slices.SortFunc(views, func(a, b view) int { return cmp.Compare(a.table.name, b.table.name) })
	return views
}

// observe takes in freshly listed bounds. A partition that has none keeps its last.
func (v view) observe(listed bounds) (err error) {
	t := v.table
	t.s.mu.Lock()
	defer t.s.mu.Unlock()
	var complete bool
	if v.feed != nil {
		err = v.feed.UpdateBounds(listed.of)
		complete = err == nil
	} else {
		complete = updateBounds(t.waiting, listed)
	}
	if complete {
		t.listedAt = time.Now()
	}
	return err
}

// updateBounds reports whether all the partitions were listed.
func updateBounds(partitions []PartitionStatus, listed bounds) bool {
	all := true
	for i := range partitions {
		p := &partitions[i]
		if start, end, err := listed.of(p.Partition); err == nil {
			p.Start, p.End = start, end
		} else {
			all = false
		}
	}
	return all
}

// Tables describes the tables that this member holds, in order of name. It does no I/O.
// A member that has lost touch with its group goes on giving those that it had, as last seen.
func (s *Subscriber) Tables() []TableStatus {
	s.mu.Lock()
	defer s.mu.Unlock()
	tables := maps.Clone(s.tables)
	for name, t := range s.lost {
		if t.cutOff {
			tables[name] = t
		}
	}
	var all []TableStatus
	for _, v := range s.viewsOf(tables) {
		if v.feed != nil {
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
// matching topic, or there is none, and the ledger has been told of deleted ones.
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
	s.mu.Lock()
	defer s.mu.Unlock()
	return caughtUp, settled && !s.removals.pending(), nil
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
