// Package processor is driftgate's Watermill middleware. A Gate resolves each
// record's schema, judges every change of it under a drift policy, and lets
// through only what the policy allows:
//
//	gate, err := processor.NewGate(processor.Config{...})
//	router.AddMiddleware(gate.Middleware)
//
// A handler reads the decoded records with Changes, or is Gate.Write.
package processor

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/internal/executor"
	"github.com/driftgate/driftgate/processor/internal/member"
	"github.com/driftgate/driftgate/processor/internal/steward"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sources"
)

// Gate checks the records of one pipeline. It is safe for concurrent use.
type Gate struct {
	cfg      Config
	pipeline *executor.Pipeline
	member   *member.Member
	// steward is nil where there is no Source.
	steward *steward.Steward
}

var (
	_ sources.Ledger       = (*Gate)(nil)
	_ sources.TopicTracker = (*Gate)(nil)
)

// NewGate checks the configuration and returns a gate. It does no I/O.
func NewGate(cfg Config) (*Gate, error) {
	if err := cfg.validate(); err != nil {
		return nil, err
	}
	cfg.setDefaults()
	g := &Gate{cfg: cfg, pipeline: cfg.pipeline()}
	if cfg.Source != nil {
		g.steward = cfg.Source.steward(g.pipeline)
	}
	g.member = member.New(g.pipeline, cfg.Topics, g.steward)
	return g, nil
}

// Close ends the background work. Close the router first.
func (g *Gate) Close() { g.member.Close() }

// TableOf implements sources.Ledger.
func (g *Gate) TableOf(topic string) (table string, ok bool) { return g.member.TableOf(topic) }

// Acquire implements sources.Ledger.
func (g *Gate) Acquire(ctx context.Context, table string, logs []sources.Log) (grant sources.Grant, err error) {
	return g.member.Acquire(ctx, table, logs)
}

// TopicRemoved implements sources.Ledger.
func (g *Gate) TopicRemoved(ctx context.Context, topic string) { g.member.TopicRemoved(ctx, topic) }

// TrackedTopics implements sources.TopicTracker.
func (g *Gate) TrackedTopics() map[string]string { return g.member.TrackedTopics() }

// TopicGone implements sources.TopicTracker.
func (g *Gate) TopicGone(ctx context.Context, topic, id string, unread int64) error {
	return g.member.TopicGone(ctx, topic, id, unread)
}

// ReportOutage shows in the pipeline's status that a component, such as
// "broker", is out of reach or, with a nil error, that it is back.
func (g *Gate) ReportOutage(component string, err error) {
	g.member.Outages().SetComponent(component, err)
}

// Outages returns the cause of each present outage, by component.
func (g *Gate) Outages() map[string]string { return g.member.Outages().Present() }

// Revision is one accepted shape of a table.
type Revision struct {
	// Record is the earliest known record of the shape, and Time its commit time at the source.
	Record control.Origin `json:"record"`
	Time   time.Time      `json:"time"`
	Shape  schemas.Shape  `json:"shape"`
}

// Histories returns the schema history of each table that this member holds, oldest first.
func (g *Gate) Histories() map[string][]Revision {
	histories := map[string][]Revision{}
	for id, status := range g.member.Statuses() {
		for _, stream := range slices.Sorted(maps.Keys(status.State.Histories)) {
			for _, e := range status.State.Histories[stream] {
				histories[id] = append(histories[id], Revision{Record: e.Record, Time: time.UnixMicro(e.From.Time).UTC(), Shape: e.Shape})
			}
		}
	}
	return histories
}
