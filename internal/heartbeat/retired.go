package heartbeat

import (
	"context"
	"slices"

	"github.com/driftgate/driftgate/internal/config"
)

// isRetired reports whether each table of a silent connector has gone on under another prefix.
func (probe Probe) isRetired(ctx context.Context, p *config.Pipeline, c Connector, read []string) (bool, error) {
	others := map[string][]string{} // by table
	for _, topic := range read {
		if route, _ := p.Route(topic); !has(c.Feeds, topic) {
			others[route.Table] = append(others[route.Table], topic)
		}
	}
	// The answer is the same for each table of one prefix, and a connector can have thousands.
	type question struct {
		prefix string
		shard  bool
	}
	answers := map[question]bool{}
	for _, old := range c.Feeds {
		route, _ := p.Route(old)
		// Shards have the same tables and run side by side, so one that outlives another has not replaced it.
		shard := p.Tables[route.Table].Shards != "" || route.ID != route.Table
		replaced := false
		for _, topic := range others[route.Table] {
			q := question{withoutLast(2, topic), shard}
			if _, asked := answers[q]; !asked {
				answer, err := probe.follows(ctx, c, q.prefix, shard, read)
				if err != nil {
					return false, err
				}
				answers[q] = answer
			}
			replaced = replaced || answers[q]
		}
		if !replaced {
			return false, nil
		}
	}
	return len(c.Feeds) > 0, nil
}

// follows reports whether the connector with a prefix has outlived c or, if they might be shards, began only after it.
func (probe Probe) follows(ctx context.Context, c Connector, prefix string, shard bool, read []string) (bool, error) {
	if shard {
		if c.Last.IsZero() {
			return false, nil
		}
		return probe.beganAfter(ctx, TopicPrefix+prefix, c.Last)
	}
	topics := slices.DeleteFunc(slices.Clone(read), func(topic string) bool { return withoutLast(2, topic) != prefix })
	if written, err := probe.writtenSince(ctx, topics, c.Last); written || err != nil {
		return written, err
	}
	return probe.writtenSince(ctx, []string{TopicPrefix + prefix}, c.Last)
}
