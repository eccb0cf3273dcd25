// Package runner is the life of one table in one member: a goroutine with a
// mailbox, a timer and the named states of states.go. It says what happens when.
// The work itself is package executor's.
package runner

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/driftgate/driftgate/internal/retry"
	"github.com/driftgate/driftgate/processor/internal/decide"
	"github.com/driftgate/driftgate/processor/internal/executor"
	"github.com/driftgate/driftgate/sources"
)

// Hooks are how a runner tells its member of a change. They must not block.
type Hooks struct {
	// Outage gets what keeps the table from working, or nil when nothing does any more.
	Outage func(error)
	// Owned is called when the table begins to take commands.
	Owned func()
}

// Runner runs one table. Its exported methods are safe for concurrent use.
type Runner struct {
	table  *executor.Table
	hooks  Hooks
	logger *slog.Logger
	life   context.Context

	// The mailbox.
	acquisitions chan *tenure
	deliveries   chan *delivery
	wakes        chan struct{}
	adoptions    chan struct{}
	errands      chan *errand

	owned atomic.Bool

	// The rest is the goroutine's own.
	state state
	// tenure is nil in the state unowned, and delivery while no message is in hand.
	tenure   *tenure
	delivery *delivery
	errand   *errand
	// flow counts the failures of claims and writes, and chores those of commands and swaps.
	// A chore that keeps failing is thus tried again on a timer, and holds up no record.
	flow, chores attempts
	// shown is what Hooks.Outage was last given.
	shown error
	// alarm is when the last step wants to be repeated, or zero.
	alarm time.Time
	// busyAt is when a step last found something to do.
	busyAt time.Time
}

// New returns a runner that does nothing until Run, and ends with life.
func New(life context.Context, table *executor.Table, hooks Hooks, logger *slog.Logger) *Runner {
	r := &Runner{
		table: table, hooks: hooks, logger: logger, life: life, state: unowned,
		acquisitions: make(chan *tenure), deliveries: make(chan *delivery),
		wakes: make(chan struct{}, 1), adoptions: make(chan struct{}, 1), errands: make(chan *errand),
		flow:   attempts{backoff: retry.Backoff{First: 50 * time.Millisecond, Max: 5 * time.Second}},
		chores: attempts{backoff: retry.Backoff{First: time.Second, Max: 5 * time.Second}},
	}
	table.OnHang = r.show
	return r
}

// Status is executor.Table.Status.
func (r *Runner) Status() *executor.Status { return r.table.Status() }

// Committed is executor.Table.Committed.
func (r *Runner) Committed() decide.Facts { return r.table.Committed() }

// Owned reports whether this member is the one to carry out the table's commands.
func (r *Runner) Owned() bool { return r.owned.Load() }

// Wake makes the runner look for commands.
func (r *Runner) Wake() { signal(r.wakes) }

// Adopt is Wake for a table that no source shares out. The runner then claims it by itself.
func (r *Runner) Adopt() {
	signal(r.adoptions)
	r.Wake()
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Acquire is sources.Ledger.Acquire.
func (r *Runner) Acquire(ctx context.Context, logs []sources.Log) (sources.Grant, error) {
	t := newTenure(r.life, ctx, logs)
	select {
	case r.acquisitions <- t:
		<-t.answered
		return t.grant, t.err
	case <-t.ctx.Done():
		t.end(t.ctx.Err())
		return sources.Grant{}, t.err
	}
}

// Run is the table's goroutine.
func (r *Runner) Run() {
	for r.life.Err() == nil {
		r.letGoOfWhatEnded()
		r.alarm = time.Time{}
		orders, changed, ready := r.table.ReadOrders()
		e := idle
		if ready {
			e = r.step(orders)
		}
		if e != idle {
			r.busyAt = time.Now()
		}
		r.fire(e)
		r.showOutage()
		r.declineErrand()
		// Most tables wait for their next message, and need not wake at each control message.
		if ready && r.delivery == nil && r.errand == nil && (r.state == flowing || r.state == unowned) {
			changed = nil
		}
		r.receive(e != idle, changed)
	}
	r.lose(r.life.Err())
	r.giveBack()
	r.declineErrand()
}

// fire moves to the state that an event leads to.
func (r *Runner) fire(e event) {
	if e == idle || e == worked {
		return
	}
	next, ok := transitions[r.state][e]
	if !ok {
		panic(fmt.Sprintf("runner: no transition from %q on %q", r.state, e))
	}
	r.logger.Debug("the table changes its state", "from", r.state, "on", e, "to", next)
	r.state = next
	r.table.DropAhead()
	switch next {
	case unowned:
		r.endTenure(e)
	case halted, flowing:
		if !r.owned.Swap(true) {
			r.hooks.Owned()
		}
	}
}

// endTenure is what entering the state unowned does.
func (r *Runner) endTenure(e event) {
	r.owned.Store(false)
	cause := errAcquireAgain
	if e == failed && r.outage() != nil {
		cause = r.outage()
	}
	r.tenure.end(cause)
	r.tenure = nil
	if r.delivery != nil && r.delivery.batch != nil {
		r.giveBack()
	}
}

var errAcquireAgain = errors.New("the table must be acquired again, with a fresh look at its topics")

// lose ends the tenure, if there is one, for a cause outside the state's step.
func (r *Runner) lose(cause error) {
	if r.state != unowned {
		r.tenure.end(cause)
		r.fire(lost)
	}
}

func (r *Runner) letGoOfWhatEnded() {
	if r.tenure != nil && r.tenure.ctx.Err() != nil {
		r.lose(r.tenure.ctx.Err())
		r.forgetFailures()
	}
	if r.delivery != nil && r.delivery.ctx.Err() != nil {
		r.giveBack()
	}
}

// giveBack answers the delivery in hand, if there is one: with a nack, unless its job is over.
func (r *Runner) giveBack() {
	if r.delivery != nil {
		r.delivery.answer()
		r.delivery = nil
	}
}

// always is a channel that is ready at once.
var always = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

// receive takes one thing out of the mailbox. Unless the runner is busy, it waits for one.
func (r *Runner) receive(busy bool, ordersChanged <-chan struct{}) {
	var atOnce, tenureEnded, deliveryEnded <-chan struct{}
	var alarm <-chan time.Time
	deliveries, errands := r.deliveries, r.errands
	if r.errand != nil {
		errands = nil
	}
	if busy {
		atOnce = always
	} else if !r.alarm.IsZero() {
		alarm = time.After(time.Until(r.alarm))
	}
	if r.tenure != nil {
		tenureEnded = r.tenure.ctx.Done()
	}
	if r.delivery != nil {
		deliveries = nil
		deliveryEnded = r.delivery.ctx.Done()
	}
	select {
	case t := <-r.acquisitions:
		r.lose(errAcquireAgain)
		r.tenure = t
		r.fire(acquired)
	case r.delivery = <-deliveries:
		if r.delivery.batch != nil && (r.tenure == nil || !r.tenure.granted()) {
			r.giveBack()
		}
	case r.errand = <-errands:
	case <-r.wakes:
	case <-ordersChanged:
	case <-tenureEnded:
	case <-deliveryEnded:
	case <-alarm:
	case <-atOnce:
	case <-r.life.Done():
	}
}

// notYet reports whether a time is still to come, and then sets the alarm for it.
func (r *Runner) notYet(at time.Time) bool {
	if !time.Now().Before(at) {
		return false
	}
	if r.alarm.IsZero() || at.Before(r.alarm) {
		r.alarm = at
	}
	return true
}
