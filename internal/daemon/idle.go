package daemon

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/driftgate/driftgate/internal/retry"
	"github.com/driftgate/driftgate/internal/status"
	"github.com/driftgate/driftgate/processor/control"
)

// idleInterval is the time between two looks at whether work is left.
const idleInterval = 100 * time.Millisecond

// Result is how a pipeline stood when it had nothing left to do.
type Result struct {
	Pipeline string `json:"name"`
	// Stops are the open stops that hold it. With none, it has caught up.
	Stops []control.Message `json:"stops"`
}

// RunUntilIdle is Run, until every pipeline has carried out the commands that it can, and
// each of this member's tables is caught up or held by a stop. It fails if ctx ends first.
func (d *Daemon) RunUntilIdle(ctx context.Context) ([]Result, error) {
	for _, p := range d.pipelines { // or the last batch would sit out the whole interval
		p.config.FlushInterval = min(p.config.FlushInterval, time.Second)
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	found := make(chan []Result, 1)
	go func() {
		defer stop()
		found <- d.awaitIdle(ctx)
	}()
	err := d.Run(ctx)
	stop()
	results := <-found
	if err == nil && results == nil {
		err = errors.New("interrupted before the pipelines were idle; the next run goes on from here")
	}
	return results, err
}

// awaitIdle wants two quiet looks with no control message between them, since an
// answer to a command is logged a moment before the work that it starts.
func (d *Daemon) awaitIdle(ctx context.Context) []Result {
	var changed <-chan struct{}
	for ctx.Err() == nil {
		before, _ := d.Control().View(func(*control.State) {})
		results := d.idleResults(ctx)
		after, _ := d.Control().View(func(*control.State) {})
		if results != nil && after == changed {
			for _, p := range d.pipelines { // a short run can end before the watcher's next look
				p.lookAtHeartbeats(ctx)
			}
			return results
		}
		if changed = nil; results != nil {
			changed = before
		}
		retry.Sleep(ctx, idleInterval)
	}
	return nil
}

// idleResults returns nil unless all pipelines are idle. An error is an outage, which they report themselves.
func (d *Daemon) idleResults(ctx context.Context) (results []Result) {
	for _, p := range d.pipelines {
		stops, idle := p.idle(ctx)
		if !idle {
			return nil
		}
		results = append(results, Result{p.config.Name, stops})
	}
	return results
}

func (p *pipeline) idle(ctx context.Context) (stops []control.Message, idle bool) {
	f, k := p.flow.Load(), p.daemon.cluster
	if f == nil {
		return nil, false
	}
	caughtUp, settled, err := f.subscriber.Idle(ctx)
	if err != nil || !settled || k.Control.Sync(ctx) != nil {
		return nil, false
	}
	var tasks []control.Task
	if k.View(ctx, func(state *control.State) {
		stops, tasks = status.Stops(p.config, state), slices.Clone(state.Pipeline(p.config.Name).Tasks)
	}) != nil {
		return nil, false
	}
	held := func(table string) bool {
		return slices.ContainsFunc(stops, func(stop control.Message) bool { return status.Holds(stop, p.config.Name, table) })
	}
	for table, done := range caughtUp {
		if !done && !held(table) {
			return nil, false
		}
	}
	for _, task := range tasks {
		_, owned := caughtUp[task.TableKey()]
		if task.Outcome != "" || owned || p.topicIsGone(ctx, task) {
			return nil, false
		}
	}
	return stops, true
}

// topicIsGone reports whether a task's table can have no owner, so that any member answers for it.
func (p *pipeline) topicIsGone(ctx context.Context, task control.Task) bool {
	topics, err := p.daemon.cluster.Topics(ctx, p.config)
	return err != nil || !slices.ContainsFunc(topics, func(topic string) bool {
		route, _ := p.config.Route(topic)
		return route.ID == task.TableKey()
	})
}
