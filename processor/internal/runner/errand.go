package runner

import (
	"context"
	"errors"

	"github.com/driftgate/driftgate/processor/internal/executor"
)

// ErrNotOwned means that an errand was not begun, since the table is not this member's at present.
var ErrNotOwned = errors.New("the table is not this member's")

// errand is work for another goroutine, which only the table's own may do.
type errand struct {
	work func(context.Context, *executor.Table) error
	done chan error
}

// Do has the table's goroutine do some work between two messages, and returns its
// error, which must be one of the table's own. Once taken on, the work does not end with ctx.
func (r *Runner) Do(ctx context.Context, work func(context.Context, *executor.Table) error) error {
	e := &errand{work, make(chan error, 1)}
	select {
	case r.errands <- e:
		return <-e.done
	case <-ctx.Done():
		return ctx.Err()
	}
}

// runErrand does the one in hand, unless a message is being written.
func (r *Runner) runErrand() event {
	e := r.errand
	if e == nil || r.state == flowing && r.delivery != nil && !r.delivery.over {
		return idle
	}
	r.errand = nil
	err := e.work(r.tenure.ctx, r.table)
	e.done <- err
	if err != nil {
		return r.fail(r.tenure.ctx, &r.flow, err)
	}
	return worked
}

// declineErrand gives back one that the state has no step for.
func (r *Runner) declineErrand() {
	if r.errand != nil && r.state != flowing && r.state != stopped {
		r.errand.done <- ErrNotOwned
		r.errand = nil
	}
}
