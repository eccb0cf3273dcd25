package kafka

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/driftgate/driftgate/internal/retry"
)

var errTopicsChanged = errors.New("a topic was created, deleted or given more partitions")

func (s *Subscriber) discoverLoop(ctx context.Context) {
	for {
		s.outages.set(causeDiscovery, s.discover(ctx))
		// The member's errors also queue up for a poll, and have been reported already.
		s.member.PollFetches(nil) //nolint:staticcheck // A nil context is franz-go's way not to wait.
		if !retry.Sleep(ctx, retryDelay) || !s.catalog.stale.Wait(ctx, refreshInterval-retryDelay) {
			return
		}
	}
}

// discover lists the topics and acts on what has changed.
func (s *Subscriber) discover(ctx context.Context) error {
	select {
	case s.discovering <- struct{}{}:
		defer func() { <-s.discovering }()
	case <-ctx.Done():
		return ctx.Err()
	}
	before := s.catalog.snapshot()
	if err := s.catalog.refresh(ctx); err != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.removals.blindAt = time.Now()
		return err
	}
	after := s.catalog.snapshot()
	s.reconcile(before, after)
	s.resubscribe(before, after)
	s.buffer.Wake()
	return nil
}

// reconcile reports deleted topics, and restarts the tables whose logs are no longer the same.
func (s *Subscriber) reconcile(before, after *listing) {
	tracked := s.trackedTopics()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reportWatched(before, after)
	s.reportUnwatched(tracked, after)
	s.forgetMoved()
	for name, t := range s.tables {
		if t.restart != nil && !slices.EqualFunc(t.topics, after.tables[name], topic.sameLogs) {
			t.restart(errTopicsChanged)
		}
	}
}

// resubscribe tells the group which topics this member reads.
func (s *Subscriber) resubscribe(before, after *listing) {
	var gone, added []string
	for name, t := range before.topics {
		if now, found := after.topics[name]; !found || now.id != t.id {
			gone = append(gone, name)
		}
	}
	for name, t := range after.topics {
		if !t.sameLogs(before.topics[name]) {
			added = append(added, name)
		}
	}
	if len(gone) > 0 {
		s.member.PurgeTopicsFromClient(gone...)
	}
	s.member.AddConsumeTopics(added...) // For a known topic, this reloads its partitions.
}

// watchLoop keeps the bounds of all held logs fresh, paused or not.
func (s *Subscriber) watchLoop(ctx context.Context) {
	for retry.Sleep(ctx, refreshInterval) {
		s.outages.set(causeBounds, s.refreshBounds(ctx))
		s.outages.set(causeFetch, s.buffer.Err(time.Now()))
	}
}

func (s *Subscriber) refreshBounds(ctx context.Context) (err error) {
	views := s.views()
	listed, err := s.bounds.ask(ctx, topicsOf(views))
	if err != nil {
		return err
	}
	for _, v := range views {
		if failure := v.observe(listed); failure != nil && !isGone(failure) {
			err = failure
		}
	}
	return err
}
