// Package executor does a table's work, one call at a time: it gathers the facts,
// asks package decide, and carries the decision out through the store and the
// control topic. It starts nothing by itself and retries nothing. For a table
// that flows, package runner says what to call when; load and check call it directly.
package executor

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/internal/assemble"
	"github.com/driftgate/driftgate/processor/internal/catalog"
	"github.com/driftgate/driftgate/processor/internal/decide"
	"github.com/driftgate/driftgate/processor/internal/decode"
	"github.com/driftgate/driftgate/processor/internal/notes"
	"github.com/driftgate/driftgate/processor/internal/order"
	"github.com/driftgate/driftgate/processor/internal/report"
	"github.com/driftgate/driftgate/processor/internal/store"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sources"
)

// Table does the work of one table. But for Status and Committed, it is for one goroutine at a
// time. After an error from its work, Claim or Recover must come before any more.
type Table struct {
	// OnHang is told of a write that takes very long. It is called on another goroutine, and has returned before that write does.
	OnHang func(error)

	pipeline  *Pipeline
	setup     *decide.Setup
	store     *store.Table
	decoder   *decode.Decoder
	assembler *assemble.Assembler

	logs   []sources.Log
	logsAt time.Time
	// logsWantedBy is the last command that needed fresh logs, and logsFollow the last that has got them.
	logsWantedBy, logsFollow *int64

	orders decide.Orders
	// policy has the rules under the allowances of the orders.
	policy  policy.Table
	ahead   decodedAhead
	pace    pace
	reviews reviews
	window  window
	// verdict is the last applied change, until a handler has seen it.
	verdict *control.Message

	status atomic.Pointer[Status]
}

// Status is a table as of its last change. Nothing in it is ever changed.
type Status struct {
	State    *catalog.State
	Progress *order.Progress
	Report   report.Table
	// Health is the table_status message that is true of it, since At.
	Health control.Message
	At     time.Time
}

// Status returns nil until the table was first claimed. Any goroutine may call it.
func (t *Table) Status() *Status { return t.status.Load() }

// ReadOrders reads what the control topic says of the table, which the calls that
// follow obey. Its other results are those of control.Follower.View.
func (t *Table) ReadOrders() (orders decide.Orders, changed <-chan struct{}, ready bool) {
	follower := t.pipeline.Publisher.Control
	changed, ready = follower.View(func(s *control.State) { orders = t.setup.OrdersIn(s, time.Now()) })
	orders.Identity = follower.Identity()
	sameID := func(a, b control.Message) bool { return a.ID == b.ID }
	if !slices.EqualFunc(orders.Allowances, t.orders.Allowances, sameID) {
		t.policy = t.setup.PolicyUnder(orders.Allowances)
		t.assembler.ForgetFates()
	}
	t.orders = orders
	return orders, changed, ready
}

// Claim makes this member the table's writer, with its logs as they are now.
func (t *Table) Claim(ctx context.Context, logs []sources.Log) error {
	t.logs = logs
	t.logsAt = time.Now()
	t.logsFollow = t.logsWantedBy
	if t.pipeline.Publisher.Control.Sync(ctx) != nil {
		return report.Blame(report.Broker, errors.New("the control topic cannot be read"))
	}
	return t.reload(ctx, t.store.Claim)
}

// Recover finds out what is stored after a failure. With sinks.ErrFenced, the table must be claimed anew.
func (t *Table) Recover(ctx context.Context) error { return t.reload(ctx, t.store.Renew) }

func (t *Table) reload(ctx context.Context, read func(context.Context) error) error {
	t.forget()
	t.reviews.current = false
	if err := read(ctx); err != nil {
		return err
	}
	if t.store.Unstamped() {
		if err := t.commitBookkeeping(ctx, t.store.Snapshot().Progress.Successor(), t.store.Notes().Edit()); err != nil {
			return err
		}
	}
	if err := t.readStatements(ctx); err != nil {
		return err
	}
	return t.announce(ctx, t.store.Snapshot().State.Outbox)
}

// forget drops all that was worked out from the table's state.
func (t *Table) forget() {
	t.ahead.drop()
	t.decoder.ForgetPlans()
	t.assembler.ForgetFates()
}

// DropAhead frees the rows that were decoded ahead, for when the flow is interrupted.
func (t *Table) DropAhead() { t.ahead.drop() }

// Inspect reports whether the table may be read, and stops it if not.
func (t *Table) Inspect(ctx context.Context) (fit bool, err error) {
	for _, ask := range []func(decide.Facts) decide.Decision{decide.StartFilling, decide.EndSnapshot} {
		if _, err := t.decideAndDo(ctx, inquiry{ask: ask}); err != nil {
			return false, err
		}
	}
	d, err := t.decideAndDo(ctx, inquiry{ask: decide.Inspect})
	if d.Kind != decide.Stop && err == nil {
		d, err = t.decideAndDo(ctx, inquiry{ask: decide.Conform})
	}
	return d.Kind != decide.Stop, err
}

// Swap finishes a rebuild whose swap is due.
func (t *Table) Swap(ctx context.Context) error {
	_, err := t.decideAndDo(ctx, inquiry{ask: decide.Swap})
	return err
}

// Grant says where to read each of the logs, once the table has been found fit. It has no Void.
func (t *Table) Grant() (grant sources.Grant) {
	for _, log := range t.logs {
		cursor := t.store.Snapshot().Progress.Peek(log.Partition.Topic).Cursors[log.Partition.Number]
		grant.Offsets = append(grant.Offsets, cursor.Next)
		grant.LeaderEpochs = append(grant.LeaderEpochs, *cmp.Or(cursor.LeaderEpoch, new(int32(-1))))
	}
	return grant
}

// Facts returns the table as it is committed, under the last orders. It does no I/O.
func (t *Table) Facts() decide.Facts {
	s := t.store.Snapshot()
	facts := t.factsOf(s)
	facts.Orders = t.orders
	facts.DeadLetters = t.store.Notes().Total()
	facts.Logs = t.logs
	facts.LogsAt = t.logsAt
	if s.State.Rebuild != nil && s.State.Rebuild.FromSnapshot {
		facts.Scans = t.pipeline.SideTopics.Scans(t.setup.Route.Table)
	}
	return facts
}

func (t *Table) factsOf(s store.Snapshot) decide.Facts {
	return decide.Facts{
		Setup: t.setup, State: s.State, Progress: s.Progress, Live: s.Live, Emptied: s.Emptied, Now: time.Now(), Logged: t.pipeline.logged,
		Tables: t.pipeline.tables, Statements: t.pipeline.SideTopics.Statements, ReadsStatements: t.pipeline.SideTopics.Reads,
	}
}

// Committed is Facts for any goroutine, with no logs and no count of dead letters. Its State is nil until the table was claimed or read.
func (t *Table) Committed() decide.Facts {
	facts := t.factsOf(t.store.Published())
	t.pipeline.Publisher.Control.View(func(s *control.State) { facts.Orders = t.setup.OrdersIn(s, facts.Now) })
	return facts
}

// Read brings a table that is not claimed up to date with the warehouse.
func (t *Table) Read(ctx context.Context) error {
	if err := t.store.Read(ctx); err != nil {
		return err
	}
	return t.readStatements(ctx)
}

// basis returns what the next transaction is assembled on.
func (t *Table) basis() assemble.Basis {
	s := t.store.Snapshot()
	return assemble.Basis{
		Report: t.setup.Report(s.State), State: s.State, Layout: s.Layout, Progress: s.Progress, Notes: t.store.Notes(),
		Policy: t.policy, CanReject: t.setup.CanReject,
		Compacted: slices.ContainsFunc(t.logs, func(log sources.Log) bool { return log.TombstoneLife > 0 }),
	}
}

// do carries a decision out, and returns the one that was: another, if the warehouse refused the DDL.
func (t *Table) do(ctx context.Context, d decide.Decision) (decide.Decision, error) {
	if d.State == nil {
		return d, t.pipeline.Publisher.Publish(ctx, d.Messages...)
	}
	if d.ClearNotes {
		if err := t.clearNotes(ctx); err != nil {
			return d, err
		}
	}
	// The verdict is kept even if the outcome is unknown, since a change that failed is decided again.
	unseen := t.verdict
	if d.Verdict != nil {
		t.verdict = d.Verdict
	}
	err := t.store.Alter(ctx, store.Change{State: d.State, Progress: d.Progress, Steps: d.Steps, Outbox: t.pipeline.stamped(d.Messages), KeepsLayout: d.KeepsLayout})
	if blocked, ok := errors.AsType[*sinks.BlockedError](err); ok && d.IfBlocked != nil {
		t.verdict = unseen
		return t.do(ctx, d.IfBlocked(blocked))
	}
	if err != nil {
		return d, err
	}
	t.reviews.current = false
	if !d.KeepsLayout {
		t.forget()
	}
	return d, t.announce(ctx, d.Messages)
}

func (t *Table) clearNotes(ctx context.Context) error {
	changes := t.store.Notes().Edit()
	changes.ClearAll()
	if changes.Empty() {
		return nil
	}
	return t.commitBookkeeping(ctx, t.store.Snapshot().Progress.Successor(), changes)
}

// commitBookkeeping commits a transaction with no rows.
func (t *Table) commitBookkeeping(ctx context.Context, to *order.Progress, changes *notes.Changes) error {
	_, err := t.store.Commit(ctx, store.Transaction{From: t.store.Snapshot().Progress, To: to, Chunks: store.Chunks(), Notes: changes})
	return err
}

// announce brings the Status up to date, and publishes the messages after the
// table's health, if more of that has changed than a count.
func (t *Table) announce(ctx context.Context, messages []control.Message) error {
	s := t.store.Snapshot()
	status := &Status{State: s.State, Progress: s.Progress, Report: t.setup.Report(s.State), At: time.Now()}
	status.Health = status.Report.Status(s.State, s.Progress, t.store.Notes().Total())
	exists := s.State.Exists()
	t.pipeline.Publisher.Control.View(func(s *control.State) {
		logged := report.LoggedStatus(s.Pipeline(t.setup.Pipeline), t.setup.Route.ID)
		if exists {
			status.Health.Health.Topics = report.WithLogs(logged.Health.Topics, t.logs)
		}
		if !report.SameButCount(*logged.Health, *status.Health.Health) {
			messages = slices.Concat([]control.Message{status.Health}, messages)
		}
	})
	t.status.Store(status)
	return t.pipeline.Publisher.Publish(ctx, messages...)
}
