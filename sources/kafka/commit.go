package kafka

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/driftgate/driftgate/internal/retry"
	"github.com/driftgate/driftgate/sources"
	"github.com/driftgate/driftgate/sources/kafka/internal/buffer"
)

const (
	commitInterval = time.Second
	// rateLife is how long the rate in a commit counts as current.
	rateLife    = 10 * time.Second
	noteVersion = 1
)

// commitNote is the metadata of a commit.
type commitNote struct {
	Version int     `json:"v"`
	Rate    float64 `json:"rate"` // events a second
	At      int64   `json:"at"`   // Unix milliseconds
	// Throttled says that a quota holds the member back.
	Throttled bool `json:"throttled,omitempty"`
}

// noteIn reads a commit's metadata. It is zero if that is stale or someone else's.
func noteIn(metadata string, now time.Time) commitNote {
	var note commitNote
	if json.Unmarshal([]byte(metadata), &note) != nil || note.Version != noteVersion || now.Sub(time.UnixMilli(note.At)) > rateLife {
		return commitNote{}
	}
	return note
}

// feedPartition is a partition under one grant. Each new feed counts its records from zero.
type feedPartition struct {
	sources.Partition
	topicID [16]byte
	feed    *buffer.Feed
}

// progress is how far one partition had got at one moment.
type progress struct {
	offset, done int64
	epoch        int32
	rate         float64
	throttled    bool
}

// commitLoop copies offsets to Kafka. They are for lag tools only, so a failure just waits for the next try.
func (s *Subscriber) commitLoop(ctx context.Context) {
	var seen, stored map[feedPartition]progress
	for last := time.Now(); retry.Sleep(ctx, commitInterval); {
		s.committing.Lock()
		s.mu.Lock()
		tables := slices.Collect(maps.Values(s.tables))
		s.mu.Unlock()
		current, now := s.progressOf(tables), time.Now()
		changed := map[feedPartition]progress{}
		for key, p := range current {
			p.rate = math.Round(float64(p.done-seen[key].done)/now.Sub(last).Seconds()*10) / 10
			p.throttled = s.throttle.current(now)
			current[key] = p
			if old, ok := stored[key]; !ok || old != p || p.throttled {
				changed[key] = p
			}
		}
		seen, stored, last = current, current, now
		if err := s.commit(ctx, changed); err != nil {
			stored = nil
			s.cfg.Logger.Debug("offsets for lag tools were not committed", "error", err)
		}
		s.committing.Unlock()
	}
}

// commitFinal commits the offsets of tables whose sessions have ended.
func (s *Subscriber) commitFinal(ctx context.Context, tables []*table) {
	if len(tables) == 0 {
		return
	}
	s.committing.Lock()
	defer s.committing.Unlock()
	if err := s.commit(ctx, s.progressOf(tables)); err != nil {
		s.cfg.Logger.Warn("the last offsets for lag tools were not committed; no data is affected", "error", err)
	}
}

func (s *Subscriber) progressOf(tables []*table) map[feedPartition]progress {
	s.mu.Lock()
	defer s.mu.Unlock()
	topics := s.catalog.snapshot().topics
	all := map[feedPartition]progress{}
	for _, t := range tables {
		if t.feed == nil {
			continue
		}
		for _, p := range t.feed.Progress() {
			if now, found := topics[p.Partition.Topic]; found && now.id == p.TopicID {
				key := feedPartition{Partition: p.Partition, topicID: p.TopicID, feed: t.feed}
				all[key] = progress{offset: p.Committed, done: p.Records, epoch: p.Epoch}
			}
		}
	}
	return all
}

func (s *Subscriber) commit(ctx context.Context, offsets map[feedPartition]progress) error {
	if len(offsets) == 0 {
		return nil
	}
	req := kmsg.NewPtrOffsetCommitRequest()
	req.Group, req.InstanceID = s.cfg.Group, s.instanceID()
	req.MemberID, req.Generation = s.member.GroupMetadata()
	keys := slices.SortedFunc(maps.Keys(offsets), func(a, b feedPartition) int { return comparePartitions(a.Partition, b.Partition) })
	for _, key := range keys {
		if n := len(req.Topics); n == 0 || req.Topics[n-1].Topic != key.Topic {
			req.Topics = append(req.Topics, kmsg.OffsetCommitRequestTopic{Topic: key.Topic, TopicID: key.topicID})
		}
		note, err := json.Marshal(commitNote{Version: noteVersion, Rate: offsets[key].rate, Throttled: offsets[key].throttled, At: time.Now().UnixMilli()})
		if err != nil {
			return err
		}
		rp := kmsg.NewOffsetCommitRequestTopicPartition()
		rp.Partition, rp.Offset, rp.Metadata = key.Number, offsets[key].offset, new(string(note))
		rp.LeaderEpoch = offsets[key].epoch
		rt := &req.Topics[len(req.Topics)-1]
		rt.Partitions = append(rt.Partitions, rp)
	}
	ctx, cancel := context.WithTimeout(ctx, releaseTimeout)
	defer cancel()
	resp, err := req.RequestWith(ctx, s.admin)
	if err != nil {
		return err
	}
	for _, rt := range resp.Topics {
		for _, rp := range rt.Partitions {
			err = cmp.Or(err, kerr.ErrorForCode(rp.ErrorCode))
		}
	}
	return err
}
