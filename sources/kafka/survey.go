package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/driftgate/driftgate/sources"
	"github.com/driftgate/driftgate/sources/kafka/internal/fetch"
	"github.com/driftgate/driftgate/sources/kafka/internal/partition"
	"github.com/driftgate/driftgate/sources/kafka/internal/wake"
)

// rounds lets many tables share one set of requests. Whoever asks while a round
// is under way joins the next, so an answer is never older than its question.
type rounds[T any] struct {
	look   func(context.Context, []topic) T
	wanted wake.Signal

	mu   sync.Mutex
	next *round[T]
}

type round[T any] struct {
	topics map[string]topic
	done   chan struct{}
	answer T
}

func newRounds[T any](look func(context.Context, []topic) T) *rounds[T] {
	return &rounds[T]{look: look, wanted: wake.NewSignal()}
}

func (r *rounds[T]) ask(ctx context.Context, topics []topic) (answer T, err error) {
	r.mu.Lock()
	if r.next == nil {
		r.next = &round[T]{topics: map[string]topic{}, done: make(chan struct{})}
	}
	joined := r.next
	for _, t := range topics {
		joined.topics[t.name] = t
	}
	r.mu.Unlock()
	r.wanted.Send()
	select {
	case <-joined.done:
		return joined.answer, nil
	case <-ctx.Done():
		return answer, ctx.Err()
	}
}

func (r *rounds[T]) run(ctx context.Context) {
	for r.wanted.Wait(ctx, time.Hour) {
		r.mu.Lock()
		current := r.next
		r.next = nil
		r.mu.Unlock()
		if current != nil {
			timed, cancel := context.WithTimeout(ctx, requestTimeout)
			current.answer = r.look(timed, sortedTopics(current.topics))
			cancel()
			close(current.done)
		}
	}
}

// survey is all that the brokers say of topics before their tables are acquired.
type survey struct {
	bounds
	byTime     offsets
	own, other kadm.OffsetResponses
	settings   map[string]settings
	// fresh was listed last, and shows whether the rest is of the logs that were meant.
	fresh []topic
	// termEnds has the ends of the epochs in the own group's commits.
	termEnds map[term]int64
	err      error
}

func (s *Subscriber) survey(ctx context.Context, topics []topic) survey {
	var v survey
	var errs [4]error
	var requests sync.WaitGroup
	requests.Go(func() { v.settings, errs[0] = listSettings(ctx, s.admin, namesOf(topics)) })
	requests.Go(func() { v.own, errs[1] = groupOffsets(ctx, s.admin, s.cfg.Group) })
	if from := s.cfg.StartFrom; from.Group != "" {
		requests.Go(func() { v.other, errs[2] = groupOffsets(ctx, s.admin, from.Group) })
	}
	v.bounds = listBounds(ctx, s.admin, topics)
	// After the ends: if no record is late enough now, none was before those ends.
	if at := s.cfg.StartFrom.Time; !at.IsZero() {
		v.byTime = listOffsets(ctx, s.admin, topics, position{timestamp: max(at.UnixMilli(), 0), isolation: fetch.ReadCommitted})
	}
	requests.Wait()
	v.fresh, errs[3] = listTopics(ctx, s.admin, namesOf(topics)...)
	v.termEnds = listTermEnds(ctx, s.admin, v.fresh, v.own)
	v.err = cmp.Or(errs[:]...)
	return v
}

// logsOf describes a table's partitions to the ledger.
func (s *Subscriber) logsOf(v survey, topics []topic) ([]sources.Log, error) {
	if err := cmp.Or(v.err, confirmTopics(topics, v.fresh)); err != nil {
		return nil, err
	}
	var logs []sources.Log
	for _, t := range topics {
		if err := v.settings[t.name].err; errors.Is(err, kerr.TopicAuthorizationFailed) || errors.Is(err, kerr.UnsupportedVersion) {
			s.cfg.Logger.Warn("cannot tell how long the topic keeps records and tombstones: allow DescribeConfigs on it", "topic", t.name)
		} else if err != nil {
			return nil, fmt.Errorf("describe the settings of topic %q: %w", t.name, err)
		}
		for _, p := range partitionsOf(t) {
			log := sources.Log{Partition: p, TopicID: t.idText(), TombstoneLife: v.settings[t.name].tombstoneLife, TimeAt: s.timeAt(p)}
			if err := s.setOffsets(&log, v); err != nil {
				return nil, err
			}
			log.EpochEnd = s.epochEnd(log, v)
			logs = append(logs, log)
		}
	}
	return logs, nil
}

func (s *Subscriber) setOffsets(log *sources.Log, v survey) (err error) {
	if log.Start, log.End, err = v.of(log.Partition); err != nil {
		return err
	}
	own, err := commitOf(v.own, log.Partition)
	if err != nil {
		return err
	}
	log.Initial, log.Committed = log.Start, own.At
	switch from := s.cfg.StartFrom; {
	case from.Group != "":
		other, err := commitOf(v.other, log.Partition)
		if err != nil {
			return err
		}
		if other.At >= 0 {
			log.Initial = other.At
		}
		if from.Group == s.cfg.Group {
			log.Committed = -1
		}
	case !from.Time.IsZero():
		if log.Initial, err = v.byTime.of(log.Partition); log.Initial < 0 {
			log.Initial = log.End
		}
	}
	return err
}

func (s *Subscriber) timeAt(p sources.Partition) func(context.Context, int64) (time.Time, error) {
	return func(ctx context.Context, offset int64) (at time.Time, err error) {
		t, ok := s.catalog.snapshot().topics[p.Topic]
		if !ok || int(p.Number) >= len(t.leaders) {
			return at, partition.Error(p, kerr.UnknownTopicOrPartition)
		}
		listed, err := s.bounds.ask(ctx, []topic{t})
		if err != nil {
			return at, err
		}
		start, end, err := listed.of(p)
		if err != nil {
			return at, err
		}
		// The reads share a connection anyway; taking turns bounds the pages in memory.
		s.peeking.Lock()
		defer s.peeking.Unlock()
		err = t.reader(s.admin, p.Number).Scan(ctx, max(offset, start), end, func(r sources.Record) bool {
			at = r.Timestamp
			return false
		})
		if errors.Is(err, fetch.ErrEmptyTail) {
			return at, nil
		}
		return at, err
	}
}
