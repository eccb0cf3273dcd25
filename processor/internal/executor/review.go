package executor

import (
	"context"
	"time"

	"github.com/driftgate/driftgate/processor/internal/catalog"
	"github.com/driftgate/driftgate/processor/internal/decide"
)

// A review may scan the table. One that is not quick is followed by a rest, so that reviews take little of the warehouse's time.
const (
	quickReview = 250 * time.Millisecond
	reviewRest  = 20
	meteredRest = time.Minute
)

// reviews is when the table's doubts were last compared with its rows.
type reviews struct {
	// current is set until more rows are written.
	current bool
	next    time.Time
}

// ReviewDue reports whether rows were written that may have ended a doubt, and from when to look.
func (t *Table) ReviewDue() (at time.Time, due bool) {
	return t.reviews.next, !t.reviews.current && len(t.store.Snapshot().State.Gaps) > 0 && decide.AwaitsReview(t.Facts())
}

// Review closes the doubts of which no row is left.
func (t *Table) Review(ctx context.Context) error {
	began := time.Now()
	_, err := t.decideAndDo(ctx, inquiry{ask: decide.Review})
	t.reviews = reviews{current: err == nil}
	rest := reviewRest * (time.Since(began) - quickReview)
	if t.pipeline.Warehouse.Metered() {
		rest = max(rest, meteredRest)
	}
	t.reviews.next = time.Now().Add(rest)
	return err
}

// doubtUnavailable follows a commit in which rows got no value for a large column. Only the sink can tell that.
func (t *Table) doubtUnavailable(ctx context.Context) error {
	f := t.Facts()
	if !decide.Mirrors(f) || f.State.IsOpen(catalog.LacksLargeValues.Text) {
		return nil
	}
	_, err := t.do(ctx, decide.Raise(f, catalog.LacksLargeValues))
	return err
}
