package kafka

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/sources"
	"github.com/driftgate/driftgate/sources/kafka/internal/partition"
	"github.com/driftgate/driftgate/sources/kafka/internal/wake"
)

// listing is the topics that are to be read, at one moment. It is never changed once made.
type listing struct {
	topics map[string]topic
	tables map[string][]topic // sorted by name
}

// catalog keeps the latest listing.
type catalog struct {
	client  *kgo.Client
	match   func(topic string) bool
	tableOf func(topic string) (string, bool)
	// stale asks for a refresh ahead of time.
	stale   wake.Signal
	current atomic.Pointer[listing]
	missing map[string]bool // topics that the last refresh did not find
}

func newCatalog(client *kgo.Client, cfg SubscriberConfig) *catalog {
	c := &catalog{client: client, match: cfg.Match, tableOf: cfg.Ledger.TableOf, stale: wake.NewSignal()}
	c.current.Store(&listing{})
	return c
}

func (c *catalog) snapshot() *listing { return c.current.Load() }

// Leader implements fetcher.Metadata.
func (c *catalog) Leader(p sources.Partition) partition.Leader {
	if leaders := c.snapshot().topics[p.Topic].leaders; int(p.Number) < len(leaders) {
		return leaders[p.Number]
	}
	return partition.Leader{Node: -1}
}

// RefreshSoon implements fetcher.Metadata.
func (c *catalog) RefreshSoon() { c.stale.Send() }

// refresh lists the topics anew. Calls must not overlap.
func (c *catalog) refresh(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	listed, err := listTopics(ctx, c.client)
	if err != nil {
		return err
	}
	before := c.snapshot()
	hidden, err := c.hidden(ctx, before, listed)
	if err != nil {
		return err
	}
	next := &listing{topics: map[string]topic{}, tables: map[string][]topic{}}
	for _, t := range listed {
		if t.err == nil && c.wants(t.name) {
			next.topics[t.name] = t
		}
	}
	// A broker that has just started may not know a topic yet, so once is not proof of deletion.
	missing := map[string]bool{}
	for name, t := range before.topics {
		if _, found := next.topics[name]; found || !c.wants(name) {
			continue
		}
		_, troubled := searchTopics(listed, name)
		troubled = troubled || hidden[name]
		if troubled || !c.missing[name] {
			next.topics[name], missing[name] = t, !troubled
		}
	}
	for _, t := range sortedTopics(next.topics) {
		table, _ := c.tableOf(t.name)
		next.tables[table] = append(next.tables[table], t)
	}
	c.missing = missing
	c.current.Store(next)
	return nil
}

// hidden finds the known topics that a list lacks only because this client may no longer
// describe them. The brokers tell that from a deletion only when they are asked by name.
func (c *catalog) hidden(ctx context.Context, known *listing, listed []topic) (map[string]bool, error) {
	var unlisted []string
	for name := range known.topics {
		if _, found := searchTopics(listed, name); !found {
			unlisted = append(unlisted, name)
		}
	}
	if len(unlisted) == 0 {
		return nil, nil
	}
	answers, err := listTopics(ctx, c.client, unlisted...)
	hidden := map[string]bool{}
	for _, t := range answers {
		hidden[t.name] = errors.Is(t.err, kerr.TopicAuthorizationFailed)
	}
	return hidden, err
}

func (c *catalog) wants(name string) bool {
	if !c.match(name) {
		return false
	}
	_, ok := c.tableOf(name)
	return ok
}

// confirmTopics fails unless the topics are as a fresh, sorted list has them.
func confirmTopics(topics, fresh []topic) error {
	for _, t := range topics {
		if now, _ := searchTopics(fresh, t.name); !t.sameLogs(now) {
			return fmt.Errorf("topic %q: %w", t.name, errTopicsChanged)
		}
	}
	return nil
}
