package steward

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/internal/catalog"
	"github.com/driftgate/driftgate/processor/internal/decide"
	"github.com/driftgate/driftgate/processor/internal/mirror"
	"github.com/driftgate/driftgate/processor/internal/order"
	"github.com/driftgate/driftgate/processor/internal/verify"
)

// Each lane takes one job at a time, so that a long comparison that is merely due holds up none that is wanted now.
const (
	urgent  = "urgent"
	routine = "routine"
)

// After a job that has settled nothing a table rests, twice as long each time. The rest is also a multiple of the job's own time.
const (
	firstRest   = 5 * time.Second
	longestRest = 24 * time.Hour
	// outageRest bounds the rest after a failure that may pass.
	outageRest  = time.Minute
	restPerWork = 10
)

// agenda starts the comparisons of a member's tables.
type agenda struct {
	*Steward
	jobs *jobs

	mu    sync.Mutex
	tried map[string]*attempt
}

// attempt is a table's last job.
type attempt struct {
	// cause is what it was for. The same one waits until next.
	cause cause
	rest  time.Duration
	next  time.Time
}

// cause is why a table needs a job. The zero cause is none.
type cause struct {
	lane string
	// command is the offset of the one that asks, plus 1. basis is that of the doubts to settle.
	command int64
	basis   string
	// vouch asks only whether the source is the connector's.
	vouch bool
}

func (a *agenda) plan(owned map[string]Owner) {
	a.jobs.keepTo(owned)
	facts, trusting := map[string]decide.Facts{}, map[string]bool{}
	for id, owner := range owned {
		f := owner.Committed()
		if facts[id] = f; f.State.Audit.Trusted != "" {
			trusting[connectorOf(f)] = true
		}
	}
	// Whoever has waited longest goes first.
	for _, id := range slices.SortedFunc(maps.Keys(facts), func(x, y string) int { return verifiedAt(facts[x]).Compare(verifiedAt(facts[y])) }) {
		why, task := a.causeOf(facts[id], trusting[connectorOf(facts[id])])
		if task != nil && a.jobs.laneOf(id) == routine {
			a.jobs.end(id)
		}
		if why != (cause{}) && a.hasRested(id, why) {
			a.jobs.start(id, why.lane, 1, func(ctx context.Context) { a.carryOut(ctx, id, owned[id], why, task) })
		}
	}
}

func connectorOf(f decide.Facts) string {
	if streams := f.State.LiveStreams(); len(streams) > 0 {
		return mirror.Connector(f.State, streams[0])
	}
	return ""
}

func verifiedAt(f decide.Facts) time.Time {
	return cmp.Or(f.State.Audit.Last, &control.Verification{}).At
}

func (a *agenda) causeOf(f decide.Facts, trusting bool) (cause, *control.Task) {
	state, last := f.State, f.State.Audit.Last
	asked := slices.IndexFunc(f.Orders.Tasks, func(t control.Task) bool { return t.Command.Type == control.Verify && t.Command.Verification == nil })
	switch {
	case f.Orders.Held:
		return cause{}, nil
	case asked >= 0:
		return cause{lane: urgent, command: f.Orders.Tasks[asked].Command.Offset + 1}, &f.Orders.Tasks[asked]
	case mirror.Obstacle(f) != nil, !state.Exists() && (!a.Repair || len(state.Sources) > 0):
		return cause{}, nil
	case len(state.Unverified()) > 0 || len(state.Streamed) > 0 && last == nil: // Without a snapshot, nothing says that it has all its rows.
		return cause{lane: urgent, basis: decide.Basis(state, &order.Progress{}) + doubtsOf(state)}, nil
	case !trusting && f.Progress.Occupied && len(state.Observed) > 0 && !a.isSpent(f):
		return cause{lane: routine, vouch: true}, nil
	case !state.Exists() || state.Audit.UnderWay != nil || a.Every > 0 && time.Since(verifiedAt(f)) >= a.Every:
		return cause{lane: routine, basis: verifiedAt(f).String()}, nil
	}
	return cause{}, nil
}

// doubtsOf tells a table that is newly known to differ from one that was only in doubt.
func doubtsOf(state *catalog.State) string {
	if state.IsOpen(catalog.Diverged.Text) {
		return " diverged"
	}
	return ""
}

// isSpent reports whether a table is resting from an attempt to vouch, which then gives way to other causes.
func (a *agenda) isSpent(f decide.Facts) bool {
	return !a.hasRested(f.Route.ID, cause{lane: routine, vouch: true})
}

func (a *agenda) hasRested(id string, why cause) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	last := a.tried[keyOf(id, why)]
	return last == nil || last.cause != why || !time.Now().Before(last.next)
}

func keyOf(id string, why cause) string {
	if why.vouch {
		return id + "\x00vouch"
	}
	return id
}

func (a *agenda) carryOut(ctx context.Context, id string, owner Owner, why cause, task *control.Task) {
	began := time.Now()
	var err error
	if why.vouch {
		err = a.vouch(ctx, owner)
	} else {
		job := verify.Job{}
		if task != nil {
			job.Force = task.Command.Force
		}
		_, err = a.Verify(ctx, owner, job, task != nil && task.Command.Repair || task == nil && a.Repair, task)
	}
	if ctx.Err() != nil {
		return
	}
	_, refused := errors.AsType[mirror.Refusal](err)
	if err != nil && !why.vouch {
		a.logger.Info("a comparison with the source has to wait", "table", id, "cause", err)
	}
	// What the job itself has found is no new cause.
	if now, _ := a.causeOf(owner.Committed(), true); err == nil && task == nil && now.lane == urgent && why.basis+" diverged" == now.basis {
		why = now
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	rest := firstRest
	if last := a.tried[keyOf(id, why)]; last != nil && last.cause == why {
		rest = 2 * last.rest
	}
	if rest = min(max(rest, restPerWork*time.Since(began)), longestRest); err != nil && !refused {
		rest = min(rest, outageRest)
	}
	a.tried[keyOf(id, why)] = &attempt{why, rest, time.Now().Add(rest)}
}

func (a *agenda) vouch(ctx context.Context, owner Owner) error {
	identity, err := a.Verifier.Vouch(ctx, tableOf(owner))
	if err != nil || identity == "" {
		return err
	}
	return audit(ctx, owner, func(stored *catalog.Audit) { stored.Trusted = identity })
}
