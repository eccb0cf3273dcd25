package steward

import (
	"context"
	"errors"
	"time"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/internal/assemble"
	"github.com/driftgate/driftgate/processor/internal/catalog"
	"github.com/driftgate/driftgate/processor/internal/catchup"
	"github.com/driftgate/driftgate/processor/internal/decide"
	"github.com/driftgate/driftgate/processor/internal/executor"
	"github.com/driftgate/driftgate/processor/internal/mirror"
	"github.com/driftgate/driftgate/processor/internal/verify"
	"github.com/driftgate/driftgate/sinks"
)

// A comparison stores how far it has got at most every saveEvery. A later one goes on from there, unless that is older than cursorLife.
const (
	saveEvery  = 2 * time.Second
	cursorLife = 24 * time.Hour
)

// Verify compares a table that its owner has claimed, stores the result, and answers the task if there is one.
// It sets the job's Table, Mender, From and OnSegment. It fails only for a cause that may pass.
func (s *Steward) Verify(ctx context.Context, owner Owner, job verify.Job, repair bool, task *control.Task) (outcome verify.Outcome, err error) {
	var command *int64
	if task != nil {
		command = &task.Command.Offset
	}
	job.Table = tableOf(owner)
	if repair {
		job.Mender = mender{owner}
	}
	if c := owner.Committed().State.Audit.UnderWay; c != nil && c.Repair == repair && time.Since(c.At) < cursorLife && (command == nil || c.Command != nil && *c.Command == *command) {
		job.From = c
	}
	savedAt := time.Now()
	job.OnSegment = func(ctx context.Context, c catalog.Cursor) error {
		if time.Since(savedAt) < saveEvery {
			return nil
		}
		savedAt, c.Command = time.Now(), command
		return audit(ctx, owner, func(a *catalog.Audit) { a.UnderWay, a.Obstacle = &c, "" })
	}
	if err = s.prepare(ctx, owner, job); err == nil {
		if !owner.Committed().State.Exists() && task == nil {
			return outcome, nil
		}
		outcome, err = s.Verifier.Compare(ctx, job)
	}
	if refusal, refused := errors.AsType[mirror.Refusal](err); refused {
		outcome.Verification = control.Verification{Result: control.Unknown, At: time.Now().UTC(), Reason: string(refusal)}
	} else if err != nil {
		return outcome, errors.Join(err, audit(ctx, owner, func(a *catalog.Audit) { a.Obstacle = err.Error() }))
	}
	return outcome, decideOn(ctx, owner, func(f decide.Facts) decide.Decision {
		if outcome.Basis == "" {
			outcome.Basis = decide.Basis(f.State, f.Progress)
		}
		return decide.Verified(f, outcome.Verification, task)
	})
}

// Compare is Verify for a table that is not claimed, of which it changes nothing.
func (s *Steward) Compare(ctx context.Context, job verify.Job) (outcome verify.Outcome, err error) {
	f, err := job.Table(ctx)
	if err == nil && !f.State.Exists() { // Its first record may be waiting.
		if err = s.Verifier.Waiter.Drain(ctx, job.Table); err == nil {
			f, err = job.Table(ctx)
		}
	}
	if err != nil {
		return outcome, err
	} else if f.State.Exists() {
		return s.Verifier.Compare(ctx, job)
	}
	topic, _, empty, err := s.empty(ctx, f)
	if empty {
		reason := "it has no destination, since " + topic + " has no record left, and the source has rows"
		outcome.Verification = control.Verification{Result: control.Differs, At: time.Now().UTC(), Reason: reason, Basis: decide.Basis(f.State, f.Progress)}
	}
	return outcome, err
}

// prepare brings a table up to date with the source's catalog, so that the comparison settles the doubts which that raises too.
func (s *Steward) prepare(ctx context.Context, owner Owner, job verify.Job) error {
	if !owner.Committed().State.Exists() && job.Mender != nil {
		if err := s.found(ctx, owner); err != nil {
			return err
		}
	}
	f := owner.Committed()
	if !f.State.Exists() || mirror.Obstacle(f) != nil {
		return nil //nolint:nilerr // The comparison reports it.
	}
	looks, _, err := s.Verifier.Looks(ctx, f)
	if err != nil {
		return err
	}
	return s.follow(ctx, owner, looks, job.Force)
}

func audit(ctx context.Context, owner Owner, edit func(*catalog.Audit)) error {
	return decideOn(ctx, owner, func(f decide.Facts) decide.Decision { return decide.Audit(f, edit) })
}

// mender is a verify.Mender.
type mender struct{ owner Owner }

func (m mender) OpenWindow(ctx context.Context, plan *mirror.Plan, keys [][]string) error {
	var refusal error
	err := do(ctx, m.owner, func(_ context.Context, t *executor.Table) error {
		switch f := t.Facts(); {
		case f.Orders.Held:
			refusal = catchup.Behind("it is stopped; resume it first")
		case !plan.Holds(f) || !decide.FitToWrite(f) || !t.OpenWindow(keys):
			refusal = sinks.ErrStale
		}
		return nil
	})
	return errors.Join(err, refusal)
}

func (m mender) Mend(ctx context.Context, mends []assemble.Mend) (outcomes []error, err error) {
	err = do(ctx, m.owner, func(ctx context.Context, t *executor.Table) (err error) {
		outcomes, err = t.Mend(ctx, mends)
		return err
	})
	return outcomes, err
}

// Alone is the Owner of a table that the caller has claimed itself, and uses on no other goroutine.
type Alone struct{ *executor.Table }

// Do implements Owner.
func (a Alone) Do(ctx context.Context, work func(context.Context, *executor.Table) error) error {
	a.ReadOrders()
	if err := work(ctx, a.Table); err != nil {
		return err
	}
	_, _, err := a.Obey(ctx)
	return err
}
