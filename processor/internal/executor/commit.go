package executor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/internal/assemble"
	"github.com/driftgate/driftgate/processor/internal/fold"
	"github.com/driftgate/driftgate/processor/internal/report"
	"github.com/driftgate/driftgate/processor/internal/store"
)

// commitGrace is how long a transaction may go on after its context has ended.
const commitGrace = 4 * time.Second

// Handler is shown a transaction that changes rows. It may commit it. If it does
// not, and returns nil, the transaction is committed after it.
type Handler func(context.Context, *Handover) error

// HandlerError is a failure of the Handler's own. It does not unwrap, so that it never passes for the sink's.
type HandlerError struct{ Err error }

func (e *HandlerError) Error() string { return e.Err.Error() }

var errCommitAbandoned = errors.New("a commit was abandoned midway")

// Handover is a transaction as a Handler gets it. It lasts until the handler returns.
type Handover struct {
	Table     string
	Rows      fold.Rows
	Truncates bool
	// Verdict, if set, reports the change that the table went through just before.
	Verdict *control.Message

	store *store.Table
	txn   *assemble.Txn
	watch func() (end func())
	// tried is set once Commit was called, and the rest is its result.
	tried       bool
	err         error
	unavailable int
	took        time.Duration
}

// Commit writes the transaction. It tries once, however often it is called:
// after a failure only the stored offsets can tell what is left to write.
func (h *Handover) Commit(ctx context.Context) error {
	if h.tried {
		return h.err
	}
	h.tried = true
	h.err = errCommitAbandoned // stays so if the sink panics
	began := time.Now()
	defer h.watch()()
	var found int
	found, h.err = h.store.Commit(ctx, toStore(h.txn, &h.unavailable))
	h.unavailable += found
	h.took = time.Since(began)
	return h.err
}

// commit publishes a transaction's events and dead letters, hands it on and writes
// it. It reports whether its records are done, which they may be despite an error.
func commit(ctx context.Context, t *Table, txn *assemble.Txn, handler Handler, wasAhead bool) (done bool, err error) {
	if !txn.Moves {
		return true, nil
	}
	t.window.pass(t.store.Snapshot().Layout, txn)
	ctx, cancel := withGrace(ctx)
	defer cancel()
	if err := t.pipeline.Publisher.Publish(ctx, txn.Messages...); err != nil {
		return false, err
	}
	if len(txn.Letters) > 0 {
		if err := t.pipeline.DeadLetters.Publish(ctx, txn.Letters); err != nil {
			return false, report.Blame(report.Broker, err)
		}
	}
	h := &Handover{Table: t.setup.Route.Table, Rows: txn.Rows, Truncates: txn.Truncations != nil, Verdict: t.verdict, store: t.store, txn: txn, watch: t.watchWrite}
	var handlerErr error
	if handler != nil && (txn.Rows.Len() > 0 || h.Truncates) {
		if err := handler(ctx, h); err != nil {
			handlerErr = &HandlerError{err}
		} else {
			t.verdict = nil
		}
	}
	if handlerErr != nil && !h.tried {
		return false, handlerErr
	}
	if err := h.Commit(ctx); err != nil {
		return false, err
	}
	t.pipeline.OnCommit(Commit{
		Table: h.Table, Stats: txn.Stats, Rejected: len(txn.Letters), Unavailable: h.unavailable, Writing: h.took, DecodedAhead: wasAhead, Packed: txn.Packed,
	})
	t.reviews.current = false
	t.ahead.waitsForWrites = h.took > txn.Stats.Decoding
	if h.unavailable > 0 {
		if err := t.doubtUnavailable(ctx); err != nil {
			return true, err
		}
	}
	if txn.ChangesHealth() {
		if err := t.announce(ctx, nil); err != nil {
			return true, err
		}
	}
	return true, handlerErr
}

// A write that takes longer than this shows as an outage. It is not called off.
const (
	writePatience        = 30 * time.Second
	meteredWritePatience = 10 * time.Minute
)

// watchWrite calls OnHang if a write does not end in time.
func (t *Table) watchWrite() (end func()) {
	patience := writePatience
	if t.pipeline.Warehouse.Metered() {
		patience = meteredWritePatience
	}
	told := make(chan struct{})
	timer := time.AfterFunc(patience, func() {
		defer close(told)
		t.OnHang(fmt.Errorf("a write of %s has had no answer for over %s; look for a lock, a slow trigger or a missing synchronous standby", t.setup.Route.Table, patience))
	})
	return func() {
		if !timer.Stop() {
			<-told
		}
	}
}

// withGrace returns a context that ends commitGrace after ctx does.
func withGrace(ctx context.Context) (context.Context, context.CancelFunc) {
	inner, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(commitGrace, cancel) })
	return inner, func() {
		stop()
		cancel()
	}
}
