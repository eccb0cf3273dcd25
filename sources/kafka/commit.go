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
}

// rateOf returns the rate in a commit's metadata, or 0 if that is stale or someone else's.
func rateOf(metadata string, now time.Time) float64 {
	var note commitNote
	if json.Unmarshal([]byte(metadata), &note) != nil || note.Version != noteVersion || now.Sub(time.UnixMilli(note.At)) > rateLife {
		return 0
	}
	return max(note.Rate, 0)
}

// progress is how far one partition had got at one moment.
type progress struct {
	offset, done int64
	rate         float64
}

// commitLoop copies offsets to Kafka. They are for lag tools only, so a failure just waits for the next try.
func (s *Subscriber) commitLoop(ctx context.Context) {
	var seen, stored map[*queue]progress
	for last := time.Now(); retry.Sleep(ctx, commitInterval); {
		s.committing.Lock()
		s.mu.Lock()
		tables := slices.Collect(maps.Values(s.tables))
		s.mu.Unlock()
		current, now := s.progressOf(tables), time.Now()
		changed := map[*queue]progress{}
		for q, p := range current {
			p.rate = math.Round(float64(p.done-seen[q].done)/now.Sub(last).Seconds()*10) / 10
			current[q] = p
			if old, ok := stored[q]; !ok || old != p {
				changed[q] = p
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

// commitFinal commits the offsets of tables that have been released.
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

func (s *Subscriber) progressOf(tables []*table) map[*queue]progress {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.buffer.mu.Lock()
	defer s.buffer.mu.Unlock()
	topics := s.catalog.snapshot().topics
	all := map[*queue]progress{}
	for _, t := range tables {
		if t.feed == nil {
			continue
		}
		for _, q := range t.feed.queues {
			if now, found := topics[q.Topic]; found && now.id == q.topicID {
				all[q] = progress{offset: q.committed, done: q.done}
			}
		}
	}
	return all
}

func (s *Subscriber) commit(ctx context.Context, offsets map[*queue]progress) error {
	if len(offsets) == 0 {
		return nil
	}
	req := kmsg.NewPtrOffsetCommitRequest()
	req.Group, req.InstanceID = s.cfg.Group, s.instanceID()
	req.MemberID, req.Generation = s.member.GroupMetadata()
	queues := slices.SortedFunc(maps.Keys(offsets), func(a, b *queue) int { return comparePartitions(a.Partition, b.Partition) })
	for _, q := range queues {
		if n := len(req.Topics); n == 0 || req.Topics[n-1].Topic != q.Topic {
			req.Topics = append(req.Topics, kmsg.OffsetCommitRequestTopic{Topic: q.Topic, TopicID: q.topicID})
		}
		note, err := json.Marshal(commitNote{Version: noteVersion, Rate: offsets[q].rate, At: time.Now().UnixMilli()})
		if err != nil {
			return err
		}
		rp := kmsg.NewOffsetCommitRequestTopicPartition()
		rp.Partition, rp.Offset, rp.Metadata = q.Number, offsets[q].offset, new(string(note))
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
