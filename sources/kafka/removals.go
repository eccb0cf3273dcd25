package kafka

import (
	"maps"
	"slices"
	"time"

	"github.com/driftgate/driftgate/sources"
)

// noticeWithin is how long a running member may take to notice and report a deleted topic.
const noticeWithin = 5 * refreshInterval

// removals is what the subscriber knows of deleted topics. The subscriber's lock guards it.
type removals struct {
	// blindAt is when the topics last could not be listed.
	blindAt time.Time
	// absentSince has the tracked topics that are gone, and that another member may yet report.
	absentSince map[string]time.Time
	// reporting has the topics that the ledger is being told of.
	reporting map[string]bool
}

func (r *removals) pending() bool { return len(r.absentSince) > 0 || len(r.reporting) > 0 }

// reportWatched reports the topics that were deleted while this member was watching their ends.
// The caller holds the lock, and ends the sessions that read them.
func (s *Subscriber) reportWatched(before, after *listing) {
	for name, topics := range before.tables {
		t := s.tables[name]
		if t == nil {
			t = s.lost[name] // The group may act on a deletion before this member sees it.
		}
		for _, gone := range topics {
			if _, found := after.topics[gone.name]; !found && t != nil && s.catalog.wants(gone.name) {
				s.report(gone.name, gone.idText(), t.unreadOf(gone.name))
			}
		}
	}
}

// unreadOf returns a function that waits for the present session to end, and then
// counts what it has left of a topic. The caller holds the lock.
func (t *table) unreadOf(topic string) func() int64 {
	partitions, feed, ended := t.partitions(), t.feed, t.ended
	inTopic := func(p PartitionStatus) bool { return p.Partition.Topic == topic }
	watched := t.listedAt.After(t.s.removals.blindAt) && time.Since(t.listedAt) < noticeWithin
	if !slices.ContainsFunc(partitions, inTopic) {
		return unknownUnread
	}
	return func() (unread int64) {
		if feed != nil {
			<-ended // The batch in flight may still be committed.
			partitions = partitionStatuses(feed)
		}
		for _, p := range partitions {
			if inTopic(p) {
				unread += max(p.End-p.Next, 0)
			}
		}
		if unread == 0 && !watched {
			return sources.UnknownUnread
		}
		return unread
	}
}

func unknownUnread() int64 { return sources.UnknownUnread }

// reportUnwatched reports the topics that the ledger has read, that are gone, and
// that no member has reported in time. The caller holds the lock.
func (s *Subscriber) reportUnwatched(tracked map[string]string, listed *listing) {
	absentSince := map[string]time.Time{}
	for name, id := range tracked {
		if _, found := listed.topics[name]; found || !s.catalog.wants(name) {
			continue
		}
		since, known := s.removals.absentSince[name]
		if !known {
			since = time.Now()
		}
		absentSince[name] = since
		if time.Since(since) > noticeWithin {
			s.report(name, id, unknownUnread)
		}
	}
	s.removals.absentSince = absentSince
}

// trackedTopics is empty for a ledger that is no sources.TopicTracker.
func (s *Subscriber) trackedTopics() map[string]string {
	if tracker, ok := s.cfg.Ledger.(sources.TopicTracker); ok {
		return tracker.TrackedTopics()
	}
	return nil
}

// report tells the ledger of a deleted topic, in the background. The caller holds the lock.
func (s *Subscriber) report(topic, id string, unread func() int64) {
	if s.removals.reporting[topic] || s.ctx.Err() != nil {
		return
	}
	s.removals.reporting[topic] = true
	s.workers.Go(func() {
		s.tellLedger(topic, id, unread())
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.removals.reporting, topic)
	})
}

func (s *Subscriber) tellLedger(topic, id string, unread int64) {
	tracker, ok := s.cfg.Ledger.(sources.TopicTracker)
	if !ok {
		s.cfg.Ledger.TopicRemoved(s.ctx, topic)
		return
	}
	for delay := newBackoff(); ; {
		err := tracker.TopicGone(s.ctx, topic, id, unread)
		if err == nil || !delay.Wait(s.ctx) {
			return
		}
		s.cfg.Logger.Warn("a topic was deleted, and that could not be reported; trying again", "topic", topic, "error", err)
	}
}

// forgetMoved forgets the lost tables whose topics have outlived the loss, so
// that another member answers for them. The caller holds the lock.
func (s *Subscriber) forgetMoved() {
	maps.DeleteFunc(s.lost, func(_ string, t *table) bool {
		inDoubt := slices.ContainsFunc(t.topics, func(held topic) bool { return s.catalog.missing[held.name] })
		return !t.cutOff && !inDoubt && time.Since(t.lostAt) > refreshInterval
	})
}
