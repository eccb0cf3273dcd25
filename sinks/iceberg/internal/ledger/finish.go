package ledger

import (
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

// finish does what is left of the last commit. Each step can be repeated, also by a writer that has lost its lease.
func (l *Ledger) finish(ctx context.Context, e *Entry) error {
	plan, stamped := e.pending, e.stamped(e.serial, e.Progress, Plan{})
	for _, s := range plan.Snapshots {
		if err := untilNoConflict(func() error { return l.publish(ctx, e, s, stamped) }); err != nil {
			return err
		}
	}
	if len(plan.Moves)+len(plan.Creations) == 0 {
		return nil
	}
	for _, m := range plan.Moves {
		if err := l.move(ctx, m); err != nil {
			return err
		}
	}
	for _, c := range plan.Creations {
		properties := maps.Clone(c.Properties)
		maps.Copy(properties, stamped)
		if err := l.Catalog.Create(ctx, c.Name, c.Schema, properties); err != nil && !errors.Is(err, catalog.ErrConflict) {
			return fmt.Errorf("create %s: %w", c.Name, err)
		}
	}
	// Otherwise each claim would make again a table that someone has dropped.
	return untilNoConflict(func() error {
		now, err := l.Open(ctx, Origin{Lease: e.Lease})
		if err != nil {
			return err
		}
		now.record.Pending = Plan{}
		return l.fence(ctx, now.Book, e.Epoch, iceberg.Properties{recordKey: encode(now.record)})
	})
}

func (l *Ledger) publish(ctx context.Context, e *Entry, s *snapshot.Staged, stamped iceberg.Properties) error {
	t, err := l.Catalog.Load(ctx, s.Name)
	if t == nil || err != nil || t.TableUUID() != s.UUID {
		return err
	}
	if last := stampOf(t); last.Book == e.Book.TableUUID() && last.Serial >= e.serial {
		return nil
	}
	if _, err := l.Open(ctx, Origin{Lease: e.Lease}); err != nil {
		return err
	}
	change, err := s.Resume(ctx, t, l.Options(t.Name, e.Epoch), stamped)
	if err != nil {
		return err
	}
	return l.Catalog.Commit(ctx, change)
}

// move renames or drops a table. No catalog does either on a condition, so a writer that was frozen may hit a later
// table of the same name. A drop therefore starts with a rename, and the rename of a wrong table is undone.
func (l *Ledger) move(ctx context.Context, m Move) error {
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
