package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/apache/iceberg-go"

	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/iceberg/internal/catalog"
	"github.com/driftgate/driftgate/sinks/iceberg/internal/snapshot"
)

// droppedPrefix starts the name that a table has just before it is dropped.
const droppedPrefix = "_dg_dropped_"

// unmade is the failure to create a table, where trying again would not help. The rest of the plan is given up.
type unmade struct {
	name  sinks.Name
	cause error
}

func (u unmade) Error() string { return fmt.Sprintf("%s cannot be created: %v", u.name, u.cause) }

// finish does what is left of the last commit. Each step can be repeated.
func (l *Ledger) finish(ctx context.Context, e *Entry) error {
	plan, stamped := e.pending, e.stamped(e.serial, e.Progress, nil)
	for _, s := range plan.Snapshots {
		if err := untilNoConflict(func() error { return l.publish(ctx, e.Lease, s, stamped) }); err != nil {
			return err
		}
	}
	if len(plan.Moves)+len(plan.Creations) == 0 {
		return nil
	}
	for _, m := range plan.Moves {
		if err := l.move(ctx, e.Lease, m); err != nil {
			return err
		}
	}
	var failure error
	for i := 0; i < len(plan.Creations) && failure == nil; i++ {
		failure = l.create(ctx, e, plan.Creations[i], stamped)
	}
	if failure != nil && !errors.As(failure, new(unmade)) {
		return failure
	}
	// Otherwise each claim would make again a table that someone has dropped.
	return cmp.Or(untilNoConflict(func() error {
		now, err := l.Open(ctx, Origin{Lease: e.Lease})
		if err != nil {
			return err
		}
		now.record.Pending = Plan{}
		return l.fence(ctx, now, now.Book, iceberg.Properties{recordKey: encode(now.record)})
	}), failure)
}

func (l *Ledger) publish(ctx context.Context, lease sinks.Lease, s *snapshot.Staged, stamped iceberg.Properties) error {
	t, err := l.Catalog.Load(ctx, s.Name)
	if t == nil || err != nil || !s.IsDue(t) {
		return err
	}
	if _, err := l.Open(ctx, Origin{Lease: lease}); err != nil {
		return err
	}
	change, err := s.Resume(ctx, t, l.Options(t.Name, lease.Epoch), stamped)
	if err != nil {
		return err
	}
	return l.Catalog.Commit(ctx, change)
}

// create cannot be fenced. A writer that froze just before it may make an empty table that its successor has dropped.
func (l *Ledger) create(ctx context.Context, e *Entry, c Creation, stamped iceberg.Properties) error {
	if _, err := l.Open(ctx, Origin{Lease: e.Lease}); err != nil {
		return err
	}
	properties := maps.Clone(c.Properties)
	maps.Copy(properties, stamped)
	switch err := l.Catalog.Create(ctx, c.Name, c.Schema, properties); {
	case errors.Is(err, catalog.ErrRefused):
		return unmade{c.Name, err}
	case !errors.Is(err, catalog.ErrConflict):
		return err
	}
	t, err := l.Catalog.Load(ctx, c.Name)
	if err == nil && stampOf(t).Book != e.Book.TableUUID() {
		return unmade{c.Name, errors.New("another writer has just made a table of that name")}
	}
	return err
}

// move renames or drops a table. No catalog does either on a condition, so a writer that froze just before may hit a later
// table of the same name. A drop therefore starts with a rename, and the rename of a wrong table is undone.
func (l *Ledger) move(ctx context.Context, lease sinks.Lease, m Move) error {
	to, drops := m.To, m.To == sinks.Name{}
	if drops {
		to = sinks.Name{Schema: m.From.Schema, Table: fmt.Sprintf("%s%x", droppedPrefix, m.UUID[:])}
	}
	t, err := l.Catalog.Load(ctx, m.From)
	if err != nil {
		return err
	}
	renamed, due := false, t != nil && t.TableUUID() == m.UUID
	if due {
		if _, err := l.Open(ctx, Origin{Lease: lease}); err != nil {
			return err
		}
		if err = l.Catalog.Rename(ctx, m.From, to); err != nil && !errors.Is(err, catalog.ErrConflict) {
			return fmt.Errorf("rename %s: %w", m.From, err)
		}
		renamed = err == nil
	}
	switch t, err = l.Catalog.Load(ctx, to); {
	case t == nil || err != nil:
		return err
	case t.TableUUID() == m.UUID && drops:
		return l.Catalog.Drop(ctx, t)
	case t.TableUUID() != m.UUID && renamed:
		return l.Catalog.Rename(ctx, to, m.From)
	case t.TableUUID() != m.UUID && due:
		return fmt.Errorf("%s cannot become %s, since another table has taken that name; rename or drop that one", m.From, to)
	}
	return nil
}
