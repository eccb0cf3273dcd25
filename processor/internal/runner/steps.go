package runner

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/internal/decide"
	"github.com/driftgate/driftgate/processor/internal/executor"
	"github.com/driftgate/driftgate/sinks"
)

// reacquiredWithin exceeds a source's backoff. A table that moves between two attempts goes with no word to the gate.
const reacquiredWithin = 15 * time.Second

// probeEvery is how long a table is idle before its warehouse is looked at.
const probeEvery = 10 * time.Second

// step does the next piece of work that the state calls for.
func (r *Runner) step(orders decide.Orders) event {
	switch r.state {
	case claiming:
		return r.claim()
	case inspecting:
		return r.inspect()
	case halted:
		return r.whileHalted(orders)
	case flowing:
		return r.whileFlowing(orders)
	case stopped:
		return r.whileStopped(orders)
	case drainAsked:
		return r.sendBack(orders)
	case draining:
		return r.whileDraining(orders)
	case drained:
		return r.whileDrained(orders)
	case recovering:
		return r.recover()
	}
	return r.whileUnowned()
}

// first returns the event of the first of the steps that finds something to do.
func first(steps ...func() event) event {
	for _, step := range steps {
		if e := step(); e != idle {
			return e
		}
	}
	return idle
}

// whileUnowned takes the table by itself where no source will: for a single record, or when it is adopted.
func (r *Runner) whileUnowned() event {
	if r.delivery == nil && len(r.adoptions) == 0 {
		if r.outage() != nil && !r.notYet(r.lastFailure().Add(reacquiredWithin)) {
			r.forgetFailures()
		}
		return idle
	}
	if r.notYet(r.flow.next) {
		return idle
	}
	select {
	case <-r.adoptions:
	default:
	}
	r.tenure = newTenure(r.life, r.life, nil)
	return acquired
}

func (r *Runner) lastFailure() time.Time {
	if r.flow.next.After(r.chores.next) {
		return r.flow.next
	}
	return r.chores.next
}

// workContext is that of the message that the work is for, if there is one, so that the message can be given back at once.
func (r *Runner) workContext() context.Context {
	if r.delivery != nil {
		return r.delivery.ctx
	}
	return r.tenure.ctx
}

func (r *Runner) claim() event {
	ctx := r.workContext()
	if err := r.table.Claim(ctx, r.tenure.logs); err != nil {
		return r.fail(ctx, &r.flow, err)
	}
	return claimed
}

func (r *Runner) inspect() event {
	ctx := r.workContext()
	readable, err := r.table.Inspect(ctx)
	if err != nil {
		return r.fail(ctx, &r.flow, err)
	}
	r.flow.succeed()
	if !readable {
		return unfit
	}
	return fit
}

// inspectAgain leads to another inspection. Only the source can fetch the logs for that.
func (r *Runner) inspectAgain() event {
	if len(r.tenure.logs) == 0 {
		return doubted
	}
	return lost
}

func (r *Runner) recover() event {
	if r.notYet(r.flow.next) {
		return idle
	}
	ctx := r.workContext()
	if err := r.table.Recover(ctx); err != nil {
		return r.fail(ctx, &r.flow, err)
	}
	// With a message in hand, only its commit shows that the outage is over. Of a table that took no writes, only a probe does.
	if _, blocked := errors.AsType[*sinks.BlockedError](r.flow.outage); !blocked && (r.delivery == nil || r.delivery.over) {
		r.flow.succeed()
	}
	return claimed
}

func (r *Runner) whileHalted(orders decide.Orders) event {
	if !orders.Halted() || decide.AwaitsInspection(r.table.Facts()) {
		return r.inspectAgain()
	}
	return r.doChores(orders)
}

func (r *Runner) whileFlowing(orders decide.Orders) event {
	switch {
	case orders.Held:
		r.flow.succeed() // nothing is being tried any more
		return held
	case !decide.FitToWrite(r.table.Facts()):
		return r.inspectAgain()
	}
	return first(r.review, r.swap, r.obey, r.runErrand, r.answerSource, func() event { return r.doChores(orders) }, r.write, r.probe)
}

func (r *Runner) whileStopped(orders decide.Orders) event {
	switch {
	case !orders.Held:
		return released
	case decide.AwaitsInspection(r.table.Facts()):
		return r.inspectAgain()
	}
	return first(r.swap, r.runErrand, r.answerSource, func() event { return r.doChores(orders) })
}

// answerSource gives the source what it waits for. A swap that is due goes first, so that a table is not shown as caught up before it.
func (r *Runner) answerSource() event {
	switch {
	case r.tenure.awaitsGrant():
		r.tenure.give(r.table.Grant())
	case r.delivery != nil && r.delivery.over:
		r.giveBack()
	default:
		return idle
	}
	return worked
}

func (r *Runner) write() event {
	_, e := r.stepJob()
	return e
}

// stepJob takes one step of the delivery in hand, if there is one.
func (r *Runner) stepJob() (executor.Outcome, event) {
	d := r.delivery
	if d == nil {
		return executor.Prepared, idle
	}
	outcome, err := d.job.Step(d.ctx)
	if failure, ok := errors.AsType[*executor.HandlerError](err); ok {
		d.over = true
		d.err = failure.Err
		return outcome, worked
	}
	if err != nil {
		return outcome, r.fail(d.ctx, &r.flow, err)
	}
	// Only a step that gets somewhere ends an outage. Each failure is followed by some that merely prepare the next.
	if outcome != executor.Prepared && outcome != executor.Abandoned {
		r.flow.succeed()
	}
	d.over = outcome.Over()
	if outcome == executor.Unsettled {
		d.batch.Unsettled = true
	}
	return outcome, worked
}

// probe looks at the warehouse of a table that has had nothing to write for a while.
func (r *Runner) probe() event {
	if !r.table.CanProbe() || r.notYet(r.busyAt.Add(probeEvery)) {
		return idle
	}
	if err := r.table.Probe(r.tenure.ctx); err != nil {
		return r.fail(r.tenure.ctx, &r.flow, err)
	}
	r.flow.succeed()
	return worked
}

// obey carries out, between two messages, a statement of the source that no record has met.
func (r *Runner) obey() event {
	if r.delivery != nil && !r.delivery.over {
		return idle
	}
	switch obeyed, need, err := r.table.Obey(r.tenure.ctx); {
	case err != nil:
		return r.fail(r.tenure.ctx, &r.flow, err)
	case need == decide.NeedFreshLogs:
		return r.inspectAgain()
	case obeyed:
		return worked
	}
	return idle
}

// review looks at the table's doubts between two messages. Within one, a doubt may be open for a row that is yet to be written.
func (r *Runner) review() event {
	at, due := r.table.ReviewDue()
	if !due || r.delivery != nil && !r.delivery.over || r.notYet(at) || r.notYet(r.chores.next) {
		return idle
	}
	if err := r.table.Review(r.tenure.ctx); err != nil {
		return r.fail(r.tenure.ctx, &r.chores, err)
	}
	return worked
}

func (r *Runner) swapIsDue() bool {
	return r.state != halted && r.table.Facts().RebuildPhase() == decide.RebuildSwapDue
}

func (r *Runner) swap() event {
	if !r.swapIsDue() || r.notYet(r.chores.next) {
		return idle
	}
	if err := r.table.Swap(r.tenure.ctx); err != nil {
		return r.fail(r.tenure.ctx, &r.chores, err)
	}
	return worked
}

// doChores carries out the first of the table's commands that need not wait.
func (r *Runner) doChores(orders decide.Orders) event {
	if _, reviewDue := r.table.ReviewDue(); !slices.ContainsFunc(orders.Tasks, isChore) && !r.swapIsDue() && (!reviewDue || r.state != flowing) {
		r.chores.succeed()
	}
	if r.notYet(r.chores.next) {
		return idle
	}
	var job *executor.Job
	if r.delivery != nil {
		job = r.delivery.job
	}
	for _, task := range orders.Tasks {
		need, err := r.table.Perform(r.tenure.ctx, task, job, r.state == drained)
		switch {
		case err != nil:
			return r.fail(r.tenure.ctx, &r.chores, err)
		case need == 0:
			return worked
		case need == decide.NeedDrain && r.state == stopped:
			return needsDrain
		case need == decide.NeedFreshLogs:
			return r.inspectAgain()
		}
	}
	return idle
}

// isChore is false for a task that the member's steward carries out.
func isChore(task control.Task) bool {
	return task.Command.Type != control.Verify || task.Command.Verification != nil
}

// sendBack makes the source list the partitions' ends, as the batch in hand may have been made before the resume.
func (r *Runner) sendBack(orders decide.Orders) event {
	switch {
	case !orders.Held:
		return released
	case r.delivery == nil || r.delivery.batch == nil:
		return idle
	}
	r.delivery.batch.Unsettled = true
	r.delivery.over = true
	r.giveBack()
	return sentBack
}

func (r *Runner) whileDraining(orders decide.Orders) event {
	switch {
	case !orders.Held:
		return released
	case !decide.FitToWrite(r.table.Facts()):
		return r.inspectAgain()
	case r.answerSource() != idle:
		return worked
	}
	outcome, e := r.stepJob()
	if outcome == executor.Stopped || outcome == executor.Finished {
		return reachedStop
	}
	return e
}

func (r *Runner) whileDrained(orders decide.Orders) event {
	if r.notYet(r.chores.next) {
		return idle
	}
	if e := r.doChores(orders); e == failed || e == lost {
		return e
	}
	return answered
}
