package staged

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/sqlgen"
)

// Alter implements sinks.Sink. It tests all that can block before it changes
// anything. Once the intent is stored, this call or a later Claim carries it out.
func (s *Sink) Alter(ctx context.Context, next sinks.Checkpoint, steps []sinks.Step) error {
	return s.alter(ctx, sqlgen.Origin{}, next, steps)
}

// AlterFrom implements sinks.ProgressComparer. The statement that stores the
// intent compares the progress, since from then on the change is bound to happen.
func (s *Sink) AlterFrom(ctx context.Context, from []byte, next sinks.Checkpoint, steps []sinks.Step) error {
	return s.alter(ctx, sqlgen.OriginAt(from), next, steps)
}

func (s *Sink) alter(ctx context.Context, origin sqlgen.Origin, next sinks.Checkpoint, steps []sinks.Step) (err error) {
	defer func() { s.rests.note(next.TableID, err) }()
	if s.stored != nil && slices.ContainsFunc(steps, func(step sinks.Step) bool { return step.Kind != sinks.AddColumn }) {
		s.stored.forget(next.TableID)
	}
	c, err := s.connect(ctx)
	if err != nil {
		return err
	}
	defer c.Release()
	if len(steps) == 0 {
		return c.reserve(ctx, s.sql.SaveCheckpoint(next), origin, next)
	}
	stored, err := c.entry(ctx, next.TableID)
	switch {
	case err != nil:
		return err
	case !mayChange(stored.Checkpoint, origin, next):
		return sinks.ErrFenced
	case stored.Intent != "":
		return fmt.Errorf("table %q has unfinished DDL, which its next claim finishes", next.Table)
	}
	actions, err := c.plan(ctx, steps)
	if _, blocked := errors.AsType[*sinks.BlockedError](err); blocked && stored.Destination != next.Destination {
		return cmp.Or(c.ledger().CheckDestination(ctx, next), err) // the better reason, if it holds
	} else if err != nil {
		return err
	}
	if len(actions) == 0 {
		return c.reserve(ctx, s.sql.SaveCheckpoint(next), origin, next)
	}
	open := intent{
		Format: intentFormat, Actions: actions, Previous: stored.Destination,
		Destination: next.Destination, State: next.State, Progress: next.Progress,
	}
	if err := c.reserve(ctx, s.sql.SaveIntent(next.Lease, next.Destination, open.encode()), origin, next); err != nil {
		return err
	}
	return c.carryOut(ctx, next.Lease, open, false)
}

// mayChange tells what the fence would decide, without running it.
func mayChange(stored sinks.Checkpoint, origin sqlgen.Origin, next sinks.Checkpoint) bool {
	return stored.Epoch == next.Epoch && origin.Admits(stored.Progress)
}

// reserve runs a fence that stores next's destination, unless another table has
// that or the origin does not admit the stored progress.
func (c conn) reserve(ctx context.Context, fence sqlgen.Statement, origin sqlgen.Origin, next sinks.Checkpoint) error {
	err := c.fenced(ctx, c.sql.UnlessTaken(c.sql.StartingAt(fence, origin), next))
	if errors.Is(err, sinks.ErrFenced) {
		return c.explainRefusal(ctx, origin, next)
	}
	return err
}

// explainRefusal finds out why reserve changed no row. A taken destination
// counts only for a writer who is not fenced as well.
func (c conn) explainRefusal(ctx context.Context, origin sqlgen.Origin, next sinks.Checkpoint) error {
	stored, err := c.entry(ctx, next.TableID)
	if err != nil {
		return err
	}
	if !mayChange(stored.Checkpoint, origin, next) {
		return sinks.ErrFenced
	}
	return cmp.Or(c.ledger().CheckDestination(ctx, next), sinks.ErrFenced)
}

// carryOut runs the actions that are left. Recording one as done is also the fence for the next.
func (c conn) carryOut(ctx context.Context, lease sinks.Lease, open intent, resumed bool) error {
	for ; open.Done < len(open.Actions); open.Done, resumed = open.Done+1, false {
		after, a := open, open.Actions[open.Done]
		after.Done++
		left := after.encode()
		record := c.sql.SaveIntent(lease, open.Destination, left)
		if after.Done == len(open.Actions) {
			record, left = c.sql.SaveCheckpoint(open.checkpoint(lease)), ""
		}
		sql, err := c.sql.statement(a)
		if err != nil {
			return c.failed(ctx, lease, open, &Refusal{Reason: err.Error()})
		}
		if a.isDML() {
			_, err = c.Transact(ctx, []Statement{change(sql), {record, Fence}, {c.sql.Holds(lease, "intent", left), Confirm}})
		} else if err = c.defineOnce(ctx, a[0], sql, resumed); err == nil {
			if err := c.fenced(ctx, record); err != nil {
				return err
			}
		}
		if err != nil {
			return c.failed(ctx, lease, open, err)
		}
	}
	return nil
}

// isDML reports whether an action commits together with the record of it, and so takes effect exactly once.
func (a action) isDML() bool {
	return slices.Contains([]sinks.StepKind{sinks.FillColumn, copyColumn, sinks.UpdateRows, sinks.RemoveRows}, a[0].Kind)
}

// failed withdraws an intent whose first action is refused. Any other stays open.
func (c conn) failed(ctx context.Context, lease sinks.Lease, open intent, err error) error {
	step := open.Actions[open.Done][0]
	refusal, refused := errors.AsType[*Refusal](err)
	if bad, ok := errors.AsType[*sinks.DataError](err); ok {
		refusal, refused = &Refusal{Reason: bad.Reason}, true
	}
	switch {
	case errors.Is(err, sinks.ErrFenced):
		return err
	case !refused || open.Done > 0:
		// Not wrapped: whatever the cause, the gate must take this for an outage and claim again.
		return fmt.Errorf("%s on %s, statement %d of %d, will be tried again: %s", step.Kind, step.Table, open.Done+1, len(open.Actions), err.Error())
	}
	if err := c.fenced(ctx, c.sql.SaveIntent(lease, open.Previous, "")); err != nil {
		return err
	}
	return sqlgen.Refused(step, refusal.Reason, false)
}

// defineOnce runs DDL that an earlier owner may have run, or may be running still.
func (c conn) defineOnce(ctx context.Context, s sinks.Step, sql string, resumed bool) error {
	if resumed {
		if done, err := c.isDone(ctx, s); done || err != nil {
			return err
		}
	}
	err := c.define(ctx, s, sql)
	if _, refused := errors.AsType[*Refusal](err); refused {
		if done, lookErr := c.isDone(ctx, s); done || lookErr != nil {
			return lookErr
		}
	}
	return err
}

func (c conn) define(ctx context.Context, s sinks.Step, sql string) error {
	switch s.Kind {
	case clusterBy:
		session, ok := c.Session.(ClusteringSession)
		if !ok {
			return &Refusal{Reason: "this warehouse has no clustering"}
		}
		return session.Cluster(ctx, s.Table, s.Key)
	case sinks.CreateTable:
		c.sink.creating.Lock()
		defer c.sink.creating.Unlock()
		return c.create(ctx, s.Table.Schema, sql)
	}
	return c.Define(ctx, sql)
}

// isDone tells from the table whether a step has run. The plan made sure that it was not so before.
func (c conn) isDone(ctx context.Context, s sinks.Step) (bool, error) {
	if s.Kind == sinks.RenameTable {
		s.Table.Table = s.NewName
	}
	table, err := c.Describe(ctx, s.Table)
	if table == nil || err != nil {
		return err == nil && s.Kind == sinks.DropTable, err
	}
	at := c.sql.index(table.Columns, s.Column.Name)
	switch s.Kind {
	case sinks.CreateTable, sinks.RenameTable:
		return true, nil
	case sinks.AddColumn:
		return at >= 0, nil
	case sinks.DropColumn, sinks.RenameColumn:
		return at < 0, nil
	case sinks.RetypeColumn:
		return at >= 0 && table.Columns[at].Type == c.sql.Store(s.Column.Type), nil
	}
	return s.Kind == clusterBy && slices.Equal(table.Clustering, s.Key), nil
}
