// Package member is one process's part in a pipeline. It joins the pipeline on the
// control topic, keeps a runner for each table that it meets, hands commands to
// the runners, and keeps its outages and its tables' health current there.
package member

import (
	"context"
	"errors"
	"maps"
	"sync"
	"sync/atomic"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/internal/executor"
	"github.com/driftgate/driftgate/processor/internal/report"
	"github.com/driftgate/driftgate/processor/internal/runner"
	"github.com/driftgate/driftgate/processor/internal/steward"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/sources"
)

// Member is safe for concurrent use.
type Member struct {
	pipeline *executor.Pipeline
	control  *control.Follower
	// topics is processor.Config.Topics.
	topics  func(context.Context) ([]string, error)
	steward *steward.Steward
	outages *report.Outages
	routes  sync.Map // of topic to routing

	// life ends with Close, and bounds all the work.
	life    context.Context
	end     context.CancelFunc
	started sync.Once
	workers sync.WaitGroup
	wakes   chan struct{}
	joined  atomic.Bool
	// solo is set once a single record has come. No group then shares out the tables.
	solo atomic.Bool

	mu      sync.Mutex
	runners map[string]*runner.Runner // by table id
}

type routing struct {
	route policy.Route
	read  bool
}

var _ sources.Ledger = (*Member)(nil)

// New returns a member that does nothing until Start. topics and the steward may be nil.
func New(pipeline *executor.Pipeline, topics func(context.Context) ([]string, error), steward *steward.Steward) *Member {
	m := &Member{
		pipeline: pipeline, control: pipeline.Publisher.Control, topics: topics, steward: steward,
		wakes: make(chan struct{}, 1), runners: map[string]*runner.Runner{},
	}
	m.outages = report.NewOutages(pipeline.Publisher.Logger, m.wake)
	m.life, m.end = context.WithCancel(context.Background())
	return m
}

// Start begins to obey the control topic. Only the first call counts.
func (m *Member) Start() {
	m.started.Do(func() {
		m.workers.Go(func() { _ = m.control.Obey(m.life, m.pipeline.Group, func(bool) {}) })
		m.workers.Go(m.attend)
		m.workers.Go(func() { m.pipeline.SideTopics.Run(m.life, m.wakeRunners) })
		m.workers.Go(m.keepSnapshots)
		if m.steward != nil {
			m.workers.Go(func() { m.steward.Run(m.life, m.owned) })
		}
	})
}

func (m *Member) keepSnapshots() {
	m.control.KeepSnapshots(m.life, func(err error) {
		m.pipeline.Publisher.Logger.Warn("the control topic's state was not saved; trying again", "error", err)
	})
}

// Close gives back the messages in hand, and waits for the work to end.
func (m *Member) Close() {
	m.mu.Lock()
	m.end()
	m.mu.Unlock()
	m.workers.Wait()
	m.leave()
}

// Outages returns what the member cannot reach.
func (m *Member) Outages() *report.Outages { return m.outages }

// Route finds the table that a topic feeds. It reports false for one that is not read.
func (m *Member) Route(topic string) (policy.Route, bool) {
	if known, ok := m.routes.Load(topic); ok {
		return known.(routing).route, known.(routing).read
	}
	route, read := m.pipeline.Policy.Route(topic)
	m.routes.Store(topic, routing{route, read})
	return route, read
}

// TableOf implements sources.Ledger.
func (m *Member) TableOf(topic string) (table string, ok bool) {
	route, read := m.Route(topic)
	return route.ID, read
}

// Acquire implements sources.Ledger.
func (m *Member) Acquire(ctx context.Context, _ string, logs []sources.Log) (sources.Grant, error) {
	if len(logs) == 0 {
		return sources.Grant{}, errors.New("processor: Acquire needs the table's logs")
	}
	m.Start()
	if err := m.control.Wait(ctx, m.hasJoined); err != nil {
		return sources.Grant{}, err
	}
	route, _ := m.Route(logs[0].Partition.Topic)
	return m.runner(route).Acquire(ctx, logs)
}

// TopicRemoved implements sources.Ledger.
func (m *Member) TopicRemoved(ctx context.Context, topic string) {
	route, _ := m.Route(topic)
	status := m.runner(route).Status()
	if status == nil || status.State.Last(topic) == nil {
		return
	}
	err := m.pipeline.Publisher.Publish(ctx, status.Report.TopicDeleted(topic, status.Progress.Peek(topic).TopicID))
	if err != nil && ctx.Err() == nil {
		m.pipeline.Publisher.Logger.Warn("a topic was deleted, and that could not be logged on the control topic", "topic", topic, "error", err)
	}
}

// DeliverBatch is runner.Runner.DeliverBatch, on the batch's table. It skips one that is not read.
func (m *Member) DeliverBatch(ctx context.Context, batch *sources.Batch, handler executor.Handler) error {
	if len(batch.Runs) == 0 {
		return nil
	}
	route, read := m.Route(batch.Runs[0].Partition.Topic)
	if !read {
		return nil
	}
	return m.runner(route).DeliverBatch(ctx, batch, handler)
}

// DeliverRecord is DeliverBatch for a record that comes alone.
func (m *Member) DeliverRecord(ctx context.Context, partition sources.Partition, record sources.Record, handler executor.Handler) error {
	if !m.solo.Swap(true) {
		m.wake()
	}
	route, read := m.Route(partition.Topic)
	if !read {
		return nil
	}
	if m.control.Wait(ctx, m.hasJoined) != nil {
		return runner.ErrGivenBack
	}
	return m.runner(route).DeliverRecord(ctx, partition, record, handler)
}

// Statuses returns the status of each table that this member holds, by its id.
func (m *Member) Statuses() map[string]*executor.Status {
	statuses := map[string]*executor.Status{}
	for id, r := range m.allRunners() {
		if status := r.Status(); status != nil && r.Owned() {
			statuses[id] = status
		}
	}
	return statuses
}

func (m *Member) owned() map[string]steward.Owner {
	owned := map[string]steward.Owner{}
	for id, r := range m.allRunners() {
		if r.Owned() {
			owned[id] = r
		}
	}
	return owned
}

func (m *Member) allRunners() map[string]*runner.Runner {
	m.mu.Lock()
	defer m.mu.Unlock()
	return maps.Clone(m.runners)
}

func (m *Member) wakeRunners() {
	for _, r := range m.allRunners() {
		r.Wake()
	}
}

// runner returns a table's runner, which it starts if the table is new.
func (m *Member) runner(route policy.Route) *runner.Runner {
	m.mu.Lock()
	defer m.mu.Unlock()
	if r := m.runners[route.ID]; r != nil {
		return r
	}
	hooks := runner.Hooks{Outage: func(err error) { m.outages.SetTable(route.ID, err) }, Owned: m.wake}
	r := runner.New(m.life, m.pipeline.Table(route), hooks, m.pipeline.Publisher.Logger.With("table", route.ID))
	m.runners[route.ID] = r
	if m.life.Err() == nil {
		m.workers.Go(r.Run)
	}
	return r
}

// wake makes attend look again.
func (m *Member) wake() {
	select {
	case m.wakes <- struct{}{}:
	default:
	}
}
