package control

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/driftgate/driftgate/internal/retry"
)

const (
	// snapshotEvery is how many messages may follow a snapshot of a small state.
	snapshotEvery = 500
	// maxSnapshotAge holds for a log that is kept for ever too, since its retention may be set at any time.
	maxSnapshotAge = 24 * time.Hour
	// blindSnapshotAge holds for a log that does not tell its retention.
	blindSnapshotAge = time.Hour

	lookEvery         = time.Second
	askRetentionEvery = time.Minute
	askTimeout        = 10 * time.Second
	writeTimeout      = time.Minute
)

// keeper is what the callers of KeepSnapshots share, so that a process writes each snapshot once.
type keeper struct {
	mu      sync.Mutex
	maxAge  time.Duration
	askedAt time.Time
}

// KeepSnapshots logs the state whenever the last snapshot is far behind, or old
// enough for retention to threaten it, until ctx ends. It tells failed of each error,
// and tries again. Any number of members may run it. For a log that is never trimmed it does nothing.
func (f *Follower) KeepSnapshots(ctx context.Context, failed func(error)) {
	if _, whole := f.source.(wholeLog); whole {
		return
	}
	for f.Wait(ctx, func(*State) bool { return true }) == nil {
		wait := lookEvery
		if err := f.snapshotIfDue(ctx); err != nil && ctx.Err() == nil {
			failed(fmt.Errorf("write a snapshot to the control topic: %w", err))
			wait = time.Minute // each attempt may leave parts behind
		}
		if !retry.Sleep(ctx, wait) {
			return
		}
	}
}

func (f *Follower) snapshotIfDue(ctx context.Context) error {
	f.keeper.mu.Lock()
	defer f.keeper.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	maxAge := f.keeper.allowedAge(ctx, f.source)
	due := false
	f.View(func(*State) { due = f.isSnapshotDue(maxAge) })
	if !due {
		return nil
	}
	// Another member may just have written one.
	if err := f.Sync(ctx); err != nil {
		return err
	}
	var of basis
	var state []byte
	var err error
	f.View(func(s *State) {
		if f.isSnapshotDue(maxAge) {
			of = basis{Log: f.anchor.Log, Origin: f.anchor.Origin, Next: f.next}
			state, err = s.encode()
		}
	})
	if state == nil {
		return err
	}
	messages, err := split(of, state)
	if err != nil {
		return err
	}
	if err := f.log.Append(ctx, messages...); err != nil {
		return err
	}
	return f.Sync(ctx)
}

// isSnapshotDue needs f.mu.
func (f *Follower) isSnapshotDue(maxAge time.Duration) bool {
	a := f.anchor
	switch {
	case !a.saved && a.Origin > 0:
		return true // the log is being trimmed, and each further trim would be another loss
	case !a.at.IsZero() && time.Since(a.at) >= maxAge:
		return true
	}
	// A larger state is written less often, so that snapshots stay in proportion to the rest of the log.
	return f.next-a.offset > int64(max(snapshotEvery, len(f.state.kept.Recent)))
}

// allowedAge is how old the last snapshot may get. A quarter of the retention leaves the rest for a time with no member.
func (k *keeper) allowedAge(ctx context.Context, log trimmableLog) time.Duration {
	if time.Since(k.askedAt) < askRetentionEvery {
		return k.maxAge
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	retention, err := log.Retention(ctx)
	k.askedAt = time.Now()
	switch {
	case err != nil && (k.maxAge == 0 || k.maxAge > blindSnapshotAge):
		k.maxAge = blindSnapshotAge
	case err != nil:
	case retention < 0:
		k.maxAge = maxSnapshotAge
	default:
		k.maxAge = min(max(retention/4, lookEvery), maxSnapshotAge)
	}
	return k.maxAge
}
