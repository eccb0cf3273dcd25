package ledger

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/iceberg-go"

	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/iceberg/internal/catalog"
	"github.com/driftgate/driftgate/sinks/iceberg/internal/snapshot"
)

// Uncommitted reports whether an error of Commit, Alter or Tidy proves that no table has taken the staged files, or will.
func Uncommitted(err error) bool { return errors.As(err, new(uncommitted)) }

type uncommitted struct{ error }

func (u uncommitted) Unwrap() error { return u.error }

var errOvertaken = fmt.Errorf("another engine committed to the table meanwhile: %w", sinks.ErrStale)

// Commit stores a transaction's snapshots and its progress. It fails with sinks.ErrFenced or sinks.ErrStale as sinks.Tx does.
func (l *Ledger) Commit(ctx context.Context, o Origin, snapshots []*snapshot.Staged, progress []byte) error {
	e, err := l.Open(ctx, o)
	if err != nil {
		return uncommitted{err}
	}
	if home, others := split(snapshots, e.Home); home != nil {
		pending := Plan{Snapshots: others}
		return l.decide(ctx, e, home, e.stamped(e.serial+1, progress, &pending), pending, progress)
	}
	next := e.Checkpoint
	next.Progress = progress
	if at := slices.IndexFunc(snapshots, func(s *snapshot.Staged) bool { return s.Name != e.Book.Name }); at >= 0 {
		e.record.Home, e.Home = snapshots[at].Name, snapshots[at].Table
	}
	return l.decideInBook(ctx, e, next, Plan{Snapshots: snapshots})
}

// split takes a table's snapshot out, if it has one.
func split(all []*snapshot.Staged, t *catalog.Table) (own *snapshot.Staged, others []*snapshot.Staged) {
	for _, s := range all {
		if t != nil && s.UUID == t.TableUUID() {
			own = s
		} else {
			others = append(others, s)
		}
	}
	return own, others
}

// Alter stores a checkpoint, and carries out a plan.
func (l *Ledger) Alter(ctx context.Context, o Origin, next sinks.Checkpoint, plan Plan) error {
	e, err := l.Open(ctx, o)
	if err != nil {
		return uncommitted{err}
	}
	err = l.decideInBook(ctx, e, next, plan)
	failure, isUnmade := errors.AsType[unmade](err)
	if !isUnmade || len(plan.Snapshots)+len(plan.Moves) > 0 || failure.name != plan.Creations[0].Name {
		return err
	}
	// Nothing has happened yet, so the checkpoint can be taken back.
	now, err := l.Open(ctx, Origin{Lease: o.Lease})
	if err == nil {
		err = l.decideInBook(ctx, now, e.Checkpoint, Plan{})
	}
	return cmp.Or(err, error(&sinks.BlockedError{Reason: failure.Error() + "; mend that, or give the table another destination"}))
}

func (l *Ledger) decideInBook(ctx context.Context, e *Entry, next sinks.Checkpoint, plan Plan) (err error) {
	var notes *snapshot.Staged
	if notes, plan.Snapshots = split(plan.Snapshots, e.Book); notes == nil {
		if notes, err = snapshot.Fence(ctx, e.Book, l.Options(e.Book.Name, e.Epoch)); err != nil {
			return uncommitted{err}
		}
	}
	r := e.record
	r.Serial, r.Progress, r.Pending, r.Destination = e.serial+1, string(next.Progress), plan, next.Destination
	if e.Home != nil { // One that is away, as when it was renamed by hand, still has the progress if it comes back.
		r.Seen = r.Serial
	}
	properties := iceberg.Properties{recordKey: encode(r), progressKey: r.Progress}
	if !bytes.Equal(next.State, e.State) {
		properties[stateKey] = string(next.State)
	}
	return l.decide(ctx, e, notes, properties, plan, next.Progress)
}

// decide makes the commit that counts, and then those of the plan.
func (l *Ledger) decide(ctx context.Context, e *Entry, deciding *snapshot.Staged, properties iceberg.Properties, plan Plan, progress []byte) error {
	changes := []catalog.Change{deciding.Change(properties)}
	for _, s := range plan.Snapshots {
		// Once the commit is decided, this snapshot would undo what another engine has done since.
		if now, err := l.Catalog.Load(ctx, s.Name); err != nil || now == nil || now.MetadataFile != s.Table.MetadataFile {
			return uncommitted{cmp.Or(err, errOvertaken)}
		}
		changes = append(changes, s.Change(e.stamped(e.serial+1, progress, nil)))
	}
	err := l.Catalog.Commit(ctx, changes...)
	if errors.Is(err, catalog.ErrConflict) {
		err = l.settleConflict(ctx, e.Lease, deciding, err)
	} else if len(plan.Moves)+len(plan.Creations) == 0 {
		return err
	}
	if err == nil {
		e, err = l.Open(ctx, Origin{Lease: e.Lease})
		if err == nil {
			err = l.finish(ctx, e)
		}
		if errors.Is(err, sinks.ErrFenced) { // The commit stands, and the new owner has finished it.
			return nil
		}
	}
	return err
}

// settleConflict returns nil if the snapshot was committed after all: a catalog may apply part of a
// request, and a proxy may repeat one.
func (l *Ledger) settleConflict(ctx context.Context, lease sinks.Lease, s *snapshot.Staged, conflict error) error {
	now, err := l.Catalog.Load(ctx, s.Name)
	if err != nil || now != nil && now.SnapshotByID(s.Snapshot.SnapshotID) != nil {
		return err
	}
	cause := errOvertaken
	if _, err := l.Open(ctx, Origin{Lease: lease}); err != nil {
		cause = err
	}
	if now != nil && s.Missed(now) {
		return uncommitted{cause}
	}
	return errors.Join(cause, conflict)
}

// Tidy commits a snapshot that has the rows of its parent.
func (l *Ledger) Tidy(ctx context.Context, lease sinks.Lease, s *snapshot.Staged) error {
	if _, err := l.Open(ctx, Origin{Lease: lease}); err != nil {
		return uncommitted{err}
	}
	err := l.Catalog.Commit(ctx, s.Change(nil))
	if errors.Is(err, catalog.ErrConflict) {
		return l.settleConflict(ctx, lease, s, err)
	}
	return err
}
