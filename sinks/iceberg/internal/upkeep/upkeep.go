// Package upkeep keeps a table quick to read: it compacts files, and removes those that nothing needs.
//
// The work runs beside the table's transactions. Each transaction first visits the table's
// keeper, which commits what has been finished and starts what is due. So nothing is locked.
package upkeep

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/iceberg/internal/catalog"
	"github.com/driftgate/driftgate/sinks/iceberg/internal/ledger"
	"github.com/driftgate/driftgate/sinks/iceberg/internal/snapshot"
)

const (
	// grace is the time between sweeps, and so the least that a file outlives its last snapshot.
	grace = 30 * time.Minute
	// A table at rest is tidied after so many commits, or after that long.
	restAfterCommits = 64
	restAfter        = time.Hour
	// backlogRows is the size of a commit that shows a backlog.
	backlogRows = 10_000
	// pause follows a failure.
	pause = time.Minute
)

// Crew does the work of all a sink's tables, two jobs at a time.
type Crew struct {
	ledger *ledger.Ledger
	log    *slog.Logger
	ctx    context.Context
	cancel context.CancelFunc
	turns  *semaphore.Weighted
	jobs   sync.WaitGroup
}

// NewCrew returns one that works until it is closed.
func NewCrew(l *ledger.Ledger, log *slog.Logger) *Crew {
	ctx, cancel := context.WithCancel(context.Background())
	return &Crew{ledger: l, log: log, ctx: ctx, cancel: cancel, turns: semaphore.NewWeighted(2)}
}

// Close ends the jobs, and waits for them. The next owner's sweep removes what they leave.
func (c *Crew) Close() {
	c.cancel()
	c.Wait()
}

// Wait returns once no job is running.
func (c *Crew) Wait() { c.jobs.Wait() }

// Keeper is one table's. It has one job at a time, so that a sweep never meets a compaction's files.
type Keeper struct {
	crew  *Crew
	cache *snapshot.Cache

	// mu is held by a visit or by the job that it started.
	mu sync.Mutex
	// copied awaits its commit, under the lease that it was made under.
	copied      *compaction
	copiedUnder sinks.Lease
	failedAt    time.Time
	// head is the snapshot that the last visit left.
	head int64
	// tidy is when the table was last found fit to rest.
	tidy moment

	sweeper sweeper
	swept   moment
	// sweptEpoch is the last one that had committed when it swept.
	sweptEpoch int64
}

// moment is a time in a table's life.
type moment struct {
	at       time.Time
	sequence int64
}

func now(t *catalog.Table) moment { return moment{time.Now(), t.LastSequenceNumber()} }

// Keeper returns a new one for the table that a cache is of.
func (c *Crew) Keeper(cache *snapshot.Cache) *Keeper { return &Keeper{crew: c, cache: cache} }

// Visit reports whether it may have committed to the table, which must then be loaded again.
// Upkeep that fails is logged and tried again later, and holds up no row.
func (k *Keeper) Visit(ctx context.Context, lease sinks.Lease, t *catalog.Table) (committed bool) {
	if !k.mu.TryLock() {
		return false
	}
	var job func() error
	var err error
	options := k.crew.ledger.Options(t.Name, lease.Epoch)
	atRest := t.Head() == k.head
	switch k.head = t.Head(); {
	case k.copied != nil:
		committed, err = true, k.commitCopy(ctx, lease, t, options)
	case time.Since(k.failedAt) < pause:
	case k.sweepIsDue(lease, t):
		job = k.sweepJob(lease, t)
	case atRest && len(snapshot.Expiry(t, options)) > 0:
		committed, err = true, k.crew.ledger.Catalog.Commit(ctx, catalog.Change{Table: t, Updates: snapshot.Expiry(t, options)})
	case options.Maintain:
		job, err = k.compactJob(lease, t, options, atRest)
	}
	if k.note(t, err); job == nil {
		k.mu.Unlock()
		return committed
	}
	k.crew.jobs.Go(func() {
		defer k.mu.Unlock()
		if k.crew.turns.Acquire(k.crew.ctx, 1) == nil {
			defer k.crew.turns.Release(1)
			k.note(t, job())
		}
	})
	return false
}

func (k *Keeper) note(t *catalog.Table, err error) {
	if err == nil || k.crew.ctx.Err() != nil || errors.Is(err, sinks.ErrFenced) || errors.Is(err, sinks.ErrStale) || errors.Is(err, catalog.ErrConflict) {
		return
	}
	k.failedAt = time.Now()
	k.crew.log.Warn("the upkeep of an Iceberg table failed, and will be tried again", "destination", t.Name.String(), "error", err)
}

func (k *Keeper) sweepIsDue(lease sinks.Lease, t *catalog.Table) bool {
	changed := k.swept.sequence != t.LastSequenceNumber() || len(k.sweeper.doomed) > 0
	return t.Collects() && snapshot.HeadEpoch(t) != 0 &&
		(snapshot.HeadEpoch(t) == lease.Epoch && k.sweptEpoch != lease.Epoch || changed && time.Since(k.swept.at) >= grace)
}

func (k *Keeper) sweepJob(lease sinks.Lease, t *catalog.Table) func() error {
	return func() error {
		err := k.sweeper.sweep(k.crew.ctx, k.crew.ledger, lease, t, time.Since(k.swept.at) >= grace)
		// One that fails waits its usual time too, or it would keep the compactions from their turn.
		if k.swept, k.sweptEpoch = now(t), snapshot.HeadEpoch(t); err != nil {
			k.swept.sequence = 0
		}
		return err
	}
}

// compactJob returns nil if no file needs it.
func (k *Keeper) compactJob(lease sinks.Lease, t *catalog.Table, options snapshot.Options, atRest bool) (func() error, error) {
	draft, err := snapshot.NewDraft(k.crew.ctx, t, k.cache, options)
	if err != nil || snapshot.CheckFit(t, draft.Base) != nil || snapshot.CheckCurrent(t) != nil {
		return nil, err
	}
	by := flowing
	if atRest && (t.LastSequenceNumber()-k.tidy.sequence >= restAfterCommits || time.Since(k.tidy.at) >= restAfter) {
		by = resting
	} else if !atRest && snapshot.AddedRows(t) >= backlogRows {
		by = catchingUp
	}
	c := &compaction{draft: draft, sources: by.choose(draft.Base.Files, snapshot.TargetSize(t))}
	if len(c.sources) == 0 {
		if by == resting {
			k.tidy = now(t)
		}
		return nil, nil
	}
	return func() error {
		if err := c.copyRows(k.crew.ctx); err != nil {
			draft.Discard()
			return err
		}
		k.copied, k.copiedUnder = c, lease
		return nil
	}, nil
}

func (k *Keeper) commitCopy(ctx context.Context, lease sinks.Lease, t *catalog.Table, options snapshot.Options) error {
	c := k.copied
	k.copied = nil
	draft, err := snapshot.NewDraft(ctx, t, k.cache, options)
	// Under another lease, an owner in between may have swept the copies away.
	if err != nil || lease != k.copiedUnder || snapshot.CheckFit(t, draft.Base) != nil || snapshot.CheckCurrent(t) != nil || !c.rebase(draft) {
		c.draft.Discard()
		return err
	}
	staged, err := draft.StageRewrite(ctx)
	if err != nil {
		draft.Discard()
		return err
	}
	if err = k.crew.ledger.Tidy(ctx, lease, staged); ledger.Uncommitted(err) {
		draft.Discard()
	}
	k.head = staged.Snapshot.SnapshotID
	return err
}
