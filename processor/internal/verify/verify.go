// Package verify compares a table with its source while both move, and mends it.
//
// It scans both sides, a segment of keys at a time. A key at which the scans differ is only a
// suspect, since they were not at one moment. It is read again once the table has caught up.
package verify

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/driftgate/driftgate/internal/retry"
	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/internal/assemble"
	"github.com/driftgate/driftgate/processor/internal/catalog"
	"github.com/driftgate/driftgate/processor/internal/catchup"
	"github.com/driftgate/driftgate/processor/internal/decide"
	"github.com/driftgate/driftgate/processor/internal/executor"
	"github.com/driftgate/driftgate/processor/internal/mirror"
	"github.com/driftgate/driftgate/processor/internal/tally"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sources/database"
)

// A table is cut into segments of about segmentRows. Their number is bounded, since a warehouse with no index scans its key for each.
const (
	segmentRows  = 200_000
	mostSegments = 64
)

// mostAttempts bounds how often a comparison goes on after the table changed under it, or the source failed.
const mostAttempts = 5

// Verifier compares the tables of one pipeline. It is safe for concurrent use.
type Verifier struct {
	Catalog *executor.Catalog
	Waiter  *catchup.Waiter
	Pace    mirror.Pace
}

// Job is the comparison of one table.
type Job struct {
	Table catchup.Table
	// Mender is nil for one that writes nothing.
	Mender Mender
	// Force lifts the guards against the wrong source, and against removing rows that may be from elsewhere.
	Force bool
	// From, if set, is where an earlier comparison had got to.
	From *catalog.Cursor
	// Examples is how many differences to name, and Values says whether with their values. With Enough it ends when it has that many.
	Examples       int
	Values, Enough bool

	// OnRows, if set, is told now and then how many rows were read, and OnSegment how far the comparison is complete.
	OnRows    func(read, expected int64)
	OnSegment func(context.Context, catalog.Cursor) error
}

// Mender writes a table through its owner, as executor.Table's methods of these names do.
type Mender interface {
	// OpenWindow fails with sinks.ErrStale if the plan no longer holds.
	OpenWindow(ctx context.Context, plan *mirror.Plan, keys [][]string) error
	Mend(ctx context.Context, mends []assemble.Mend) ([]error, error)
}

// Outcome is what a comparison has found.
type Outcome struct {
	control.Verification
	Examples []Difference
	// LeftOut is as in mirror.Plan, and Kept counts the rows that stay on purpose although the source has none.
	LeftOut []string
	Kept    int64
}

// run is a Job under way.
type run struct {
	*Verifier
	Job
	outcome Outcome
	// next is the place from which the table is still to compare.
	next uint64
	// reasons say what was not compared or not mended, and incomplete is set if that may hide a difference.
	reasons    []string
	incomplete bool

	plan   *mirror.Plan
	server database.Server
	// trusted is set once the source has passed the guard, and suspected once it was put to it.
	trusted, suspected bool
}

// Compare carries a job out, on a table that has a destination. It fails only for a cause that may pass: any other is the outcome's Reason.
func (v *Verifier) Compare(ctx context.Context, job Job) (Outcome, error) {
	r := &run{Verifier: v, Job: job}
	if job.From != nil {
		r.outcome.Verification = job.From.SoFar
		r.next = job.From.Next
		r.note(job.From.SoFar.Reason)
		r.incomplete = job.From.SoFar.Result == control.Unknown
	}
	err := r.attempt(ctx)
	for attempts := 1; attempts < mostAttempts && r.plan != nil && (errors.Is(err, sinks.ErrStale) || errors.Is(err, database.ErrUnavailable)); attempts++ {
		if !retry.Sleep(ctx, time.Duration(attempts)*200*time.Millisecond) {
			break
		}
		err = r.attempt(ctx)
	}
	if refusal, refused := errors.AsType[mirror.Refusal](err); refused {
		r.incomplete = true
		r.note(string(refusal))
	} else if err != nil && !errors.Is(err, errEnough) {
		return r.outcome, err
	}
	r.sumUp()
	return r.outcome, nil
}

func (r *run) note(reason string) {
	if reason != "" && !slices.Contains(r.reasons, reason) && len(r.reasons) < 8 {
		r.reasons = append(r.reasons, reason)
	}
}

func (r *run) sumUp() {
	o := &r.outcome
	var unseen []string
	if r.plan != nil {
		unseen = r.plan.Unseen
		o.LeftOut = r.plan.LeftOut
		for _, why := range r.plan.Unreadable {
			r.incomplete = true
			r.note(why)
		}
	}
	if len(unseen) > 0 {
		r.note("no record has shown that " + strings.Join(unseen, ", "))
	}
	switch found := o.Missing + o.Extra + o.Different; {
	case found > o.Mended || len(unseen) > 0:
		o.Result = control.Differs
	case r.incomplete:
		o.Result = control.Unknown
	case found > 0:
		o.Result = control.Mended
	default:
		o.Result = control.Equal
	}
	o.Reason = strings.Join(r.reasons, "; ")
	o.At = time.Now().UTC()
}

// attempt plans the comparison for the table as it is now, and goes on from where the last attempt ended.
func (r *run) attempt(ctx context.Context) error {
	f, err := r.Table(ctx)
	if err == nil {
		err = r.obstacle(f)
	}
	if err == nil { // Each record that the table lacks would be a suspect.
		err = r.Waiter.Drain(ctx, r.Table)
	}
	if err == nil {
		f, err = r.planWhenAligned(ctx)
	}
	if err != nil {
		return err
	}
	if r.outcome.Basis == "" || !decide.SameGeneration(r.outcome.Basis, f.State) {
		r.outcome = Outcome{Verification: control.Verification{Basis: decide.Basis(f.State, f.Progress)}}
		r.next = 0
	}
	count := min(r.plan.Rows/segmentRows+1, mostSegments)
	if r.Waiter.Warehouse.Metered() { // Each query is billed for all that it scans.
		count = 1
	}
	segments, err := r.plan.Segments(ctx, r.next, int(count))
	for i := 0; err == nil && i < len(segments); i++ {
		err = r.compareSegment(ctx, segments[i])
	}
	if err == nil && r.outcome.Rows > 0 && !r.suspected && r.doubtOfServer(f) == "" {
		r.outcome.Server = r.server.Identity
	}
	return err
}

func (r *run) obstacle(f decide.Facts) error {
	switch {
	case r.Waiter.Warehouse.Scanner() == nil:
		return mirror.Refusal("this sink cannot read its rows back")
	case !f.State.Exists():
		return mirror.Refusal("it has no destination")
	}
	return mirror.Obstacle(f)
}

// planWhenAligned gives a change of the source's columns the time to arrive.
func (r *run) planWhenAligned(ctx context.Context) (f decide.Facts, err error) {
	if f, err = r.makePlan(ctx); err != nil || len(r.plan.Unseen) == 0 {
		return f, err
	}
	if err := r.Waiter.Pass(ctx, r.Table, r.server); err != nil {
		return f, err
	}
	err = r.Waiter.Until(ctx, func() (string, bool, error) {
		if f, err = r.makePlan(ctx); err != nil || len(r.plan.Unseen) == 0 || r.Mender != nil || r.Waiter.Stalled(ctx, f) != "" || hasComplaint(f) {
			return "", false, err
		}
		return "unseen changes", false, nil
	})
	if _, behind := errors.AsType[catchup.Behind](err); behind { // They are then a difference.
		return f, nil
	}
	return f, err
}

func hasComplaint(f decide.Facts) bool {
	return slices.ContainsFunc(f.State.LiveStreams(), func(stream string) bool {
		return f.State.Observed[stream] != nil && f.State.Observed[stream].Complaint != ""
	})
}

var errEnough = errors.New("enough differences are named")

func (r *run) compareSegment(ctx context.Context, segment mirror.Segment) error {
	var source, stored tally.Tally
	defer source.Close()
	defer stored.Close()
	before, err := r.Table(ctx)
	if err != nil {
		return err
	}
	var scanned mirror.Scanned
	scans, scanning := errgroup.WithContext(ctx)
	scans.Go(func() error { return r.plan.ScanWarehouse(scanning, segment, stored.Add) })
	scans.Go(func() (err error) {
		scanned, err = r.plan.ScanSource(scanning, segment, r.Pace, r.counting(source.Add))
		return err
	})
	if err := scans.Wait(); err != nil {
		return err
	}
	s := &settling{run: r, latest: before.Progress.Latest(), scanned: scanned, wholeTable: segment == mirror.Segment{}}
	if err = tally.Differences(&source, &stored, func(key string, sum uint64) error { return s.add(ctx, key, sum) }); err == nil {
		err = s.flush(ctx)
	}
	if _, refused := errors.AsType[mirror.Refusal](err); err != nil && !refused && !errors.Is(err, errEnough) {
		return err // The next attempt finds again what was not mended.
	}
	s.unmended.addTo(&r.outcome)
	r.outcome.Rows += scanned.Rows
	if r.outcome.Missing += scanned.Unkeyed; scanned.Unkeyed > 0 {
		r.note(fmt.Sprintf("the destination cannot hold a key: %v", scanned.Cause))
	}
	if r.next = segment.To; err != nil || r.next == 0 || r.OnSegment == nil {
		return err
	}
	soFar := r.outcome.Verification
	if soFar.Reason = strings.Join(r.reasons, "; "); r.incomplete {
		soFar.Result = control.Unknown
	}
	return r.OnSegment(ctx, catalog.Cursor{Next: r.next, SoFar: soFar, Expected: r.plan.Rows, Repair: r.Mender != nil, At: time.Now().UTC()})
}

// counting tells OnRows of the rows that pass.
func (r *run) counting(add func([]byte, uint64) error) func([]byte, uint64) error {
	const every = 1 << 12
	read := r.outcome.Rows
	return func(key []byte, sum uint64) error {
		if read++; read%every == 0 && r.OnRows != nil {
			r.OnRows(read, r.plan.Rows)
		}
		return add(key, sum)
	}
}
