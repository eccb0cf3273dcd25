package kafka

import (
	"context"
	"sync"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/sources"
	"github.com/driftgate/driftgate/sources/kafka/internal/fetch"
	"github.com/driftgate/driftgate/sources/kafka/internal/partition"
)

// term is one leader epoch of one partition.
type term struct {
	partition sources.Partition
	epoch     int32
}

// listTermEnds asks each broker once where the past epochs of a group's commits end.
// Those are nearly always the ones that the ledger asks about. Failures are left out.
func listTermEnds(ctx context.Context, client *kgo.Client, topics []topic, commits kadm.OffsetResponses) map[term]int64 {
	byNode := map[int32][]fetch.EpochQuery{}
	for _, t := range topics {
		for _, p := range partitionsOf(t) {
			leader := t.leaders[p.Number]
			commit, found := commits.Lookup(p.Topic, p.Number)
			if found && leader.Elected() && commit.LeaderEpoch >= 0 && commit.LeaderEpoch != leader.Epoch {
				byNode[leader.Node] = append(byNode[leader.Node], fetch.EpochQuery{Partition: p, Leader: leader, Epoch: commit.LeaderEpoch})
			}
		}
	}
	ends := map[term]int64{}
	var mu sync.Mutex
	var requests sync.WaitGroup
	for _, queries := range byNode {
		requests.Go(func() {
			answers := fetch.EpochEnds(ctx, client, queries)
			mu.Lock()
			defer mu.Unlock()
			for i, answer := range answers {
				if answer.Err == nil {
					ends[term{queries[i].Partition, queries[i].Epoch}] = answer.Offset
				}
			}
		})
	}
	requests.Wait()
	return ends
}

// epochEnd returns a log's EpochEnd, which asks the broker only what the survey does not tell.
func (s *Subscriber) epochEnd(log sources.Log, v survey) func(context.Context, int32) (int64, error) {
	fresh, _ := searchTopics(v.fresh, log.Partition.Topic)
	current := fresh.leaders[log.Partition.Number].Epoch
	surveyed := v.termEnds
	return func(ctx context.Context, epoch int32) (int64, error) {
		end, found := surveyed[term{log.Partition, epoch}]
		switch {
		case epoch < 0:
			return fetch.UnknownEnd, nil
		case epoch == current:
			return log.End, nil
		case found:
			return end, nil
		}
		return s.askEpochEnd(ctx, log.Partition, epoch)
	}
}

func (s *Subscriber) askEpochEnd(ctx context.Context, p sources.Partition, epoch int32) (int64, error) {
	answer := fetch.EpochEnd{Err: kerr.LeaderNotAvailable}
	if leader := s.catalog.Leader(p); leader.Elected() {
		answer = fetch.EpochEnds(ctx, s.admin, []fetch.EpochQuery{{Partition: p, Leader: leader, Epoch: epoch}})[0]
	}
	if answer.Err != nil {
		s.catalog.RefreshSoon()
		return 0, partition.Error(p, answer.Err)
	}
	return answer.Offset, nil
}
