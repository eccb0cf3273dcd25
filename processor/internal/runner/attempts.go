package runner

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/driftgate/driftgate/internal/retry"
	"github.com/driftgate/driftgate/processor/internal/executor"
	"github.com/driftgate/driftgate/sinks"
)

// attempts is how one kind of work has fared.
type attempts struct {
	backoff retry.Backoff
	// next is when to try again, and outage is the failure to show until the work succeeds.
	next   time.Time
	outage error
}

// fail counts a failure of work under ctx, and returns the event that it is.
func (r *Runner) fail(ctx context.Context, a *attempts, err error) event {
	first := !a.backoff.Failing()
	delay := a.backoff.Next()
	_, waiting := errors.AsType[*executor.Waiting](err)
	switch {
	case errors.Is(err, sinks.ErrFenced):
		a.next = time.Now().Add(delay)
		a.outage = nil
		r.logger.Warn("the table is not as this member left it, and will be read from what the warehouse has", "cause", err)
		return lost
	case ctx.Err() != nil: // The work was called off.
	case errors.Is(err, sinks.ErrStale) && first: // Someone has altered the destination, which a fresh look settles.
	case waiting && delay < a.backoff.Max/2: // Another table is most often a moment behind.
		a.next = time.Now().Add(delay)
	default:
		a.next = time.Now().Add(delay)
		a.outage = err
	}
	return failed
}

func (a *attempts) succeed() {
	a.backoff.Reset()
	a.next = time.Time{}
	a.outage = nil
}

func (r *Runner) outage() error { return cmp.Or(r.flow.outage, r.chores.outage) }

func (r *Runner) showOutage() {
	if outage := r.outage(); outage != nil || r.shown != nil {
		r.show(outage)
	}
}

func (r *Runner) show(outage error) {
	r.shown = outage
	r.hooks.Outage(outage)
}

// forgetFailures is for a table that is no longer this member's.
func (r *Runner) forgetFailures() {
	r.flow.succeed()
	r.chores.succeed()
}
