// Package steward looks after a member's tables by their source, beside the flow. It watches the
// catalog, and compares a table when that is asked for, in doubt, or due. Whatever it changes goes
// through the table's owner. A source that is out of reach delays its work, and nothing else.
package steward

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/driftgate/driftgate/internal/retry"
	"github.com/driftgate/driftgate/processor/internal/decide"
	"github.com/driftgate/driftgate/processor/internal/executor"
	"github.com/driftgate/driftgate/processor/internal/runner"
	"github.com/driftgate/driftgate/processor/internal/verify"
)

// Owner is a table's. runner.Runner is one.
type Owner interface {
	Committed() decide.Facts
	Do(ctx context.Context, work func(context.Context, *executor.Table) error) error
}

// Config sets up a Steward. Every and Repair are those of processor.Source.
type Config struct {
	Pipeline *executor.Pipeline
	Verifier *verify.Verifier
	Every    time.Duration
	Repair   bool
	// LookEvery is the time between two looks at the catalog.
	LookEvery time.Duration
}

// Steward is safe for concurrent use.
type Steward struct {
	Config
	logger *slog.Logger
}

// New returns one that does nothing until Run.
func New(c Config) *Steward { return &Steward{c, c.Pipeline.Publisher.Logger} }

// planEvery is how often the tables are asked what is due, which costs no I/O.
const planEvery = 250 * time.Millisecond

// Run works until ctx ends. owned gives the member's tables by their ids.
func (s *Steward) Run(ctx context.Context, owned func() map[string]Owner) {
	var work sync.WaitGroup
	defer work.Wait()
	w := &watch{Steward: s, jobs: newJobs(ctx, &work), held: map[string]bool{}}
	work.Go(func() {
		for retry.Sleep(ctx, s.LookEvery) {
			w.look(ctx, owned())
		}
	})
	a := &agenda{Steward: s, jobs: newJobs(ctx, &work), tried: map[string]*attempt{}}
	for retry.Sleep(ctx, planEvery) {
		a.plan(owned())
	}
}

// do is Owner.Do, which waits while a table is being claimed again.
func do(ctx context.Context, owner Owner, work func(context.Context, *executor.Table) error) error {
	for {
		if err := owner.Do(ctx, work); !errors.Is(err, runner.ErrNotOwned) {
			return err
		}
		if !retry.Sleep(ctx, 100*time.Millisecond) {
			return ctx.Err()
		}
	}
}

func decideOn(ctx context.Context, owner Owner, ask func(decide.Facts) decide.Decision) error {
	return do(ctx, owner, func(ctx context.Context, t *executor.Table) error { return t.Decide(ctx, ask) })
}

func tableOf(owner Owner) func(context.Context) (decide.Facts, error) {
	return func(ctx context.Context) (decide.Facts, error) { return owner.Committed(), ctx.Err() }
}

// lostAfter is how long a table may be away, as in a rebalance, before its job is ended.
const lostAfter = 5 * time.Second

// jobs runs at most one for each table. It is safe for concurrent use.
type jobs struct {
	life context.Context
	work *sync.WaitGroup

	mu      sync.Mutex
	running map[string]*job
}

type job struct {
	lane    string
	cancel  context.CancelFunc
	ownedAt time.Time
}

func newJobs(life context.Context, work *sync.WaitGroup) *jobs {
	return &jobs{life: life, work: work, running: map[string]*job{}}
}

// start begins a table's job, unless it has one or the lane has as many as it takes.
func (j *jobs) start(table, lane string, width int, work func(context.Context)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	others := slices.DeleteFunc(slices.Collect(maps.Values(j.running)), func(other *job) bool { return other.lane != lane })
	if j.running[table] != nil || len(others) >= width {
		return
	}
	ctx, cancel := context.WithCancel(j.life)
	j.running[table] = &job{lane, cancel, time.Now()}
	j.work.Go(func() {
		defer cancel()
		work(ctx)
		j.mu.Lock()
		defer j.mu.Unlock()
		delete(j.running, table)
	})
}

// laneOf returns that of a table's job, or is empty.
func (j *jobs) laneOf(table string) string {
	j.mu.Lock()
	defer j.mu.Unlock()
	if job := j.running[table]; job != nil {
		return job.lane
	}
	return ""
}

// end asks a table's job to.
func (j *jobs) end(table string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if job := j.running[table]; job != nil {
		job.cancel()
	}
}

// keepTo ends the jobs of the tables that have left.
func (j *jobs) keepTo(owned map[string]Owner) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for table, job := range j.running {
		if owned[table] != nil {
			job.ownedAt = time.Now()
		} else if time.Since(job.ownedAt) > lostAfter {
			job.cancel()
		}
	}
}
