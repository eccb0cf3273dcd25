package ledger

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"golang.org/x/sync/errgroup"

	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/iceberg/internal/catalog"
	"github.com/driftgate/driftgate/sinks/iceberg/internal/snapshot"
	sqlledger "github.com/driftgate/driftgate/sinks/internal/ledger"
	"github.com/driftgate/driftgate/sinks/internal/sqlgen"
)

// Ledger is the books of one catalog. It holds no state, and is safe for concurrent use.
type Ledger struct {
	Catalog catalog.Catalog
	// Namespace is where the books are.
	Namespace string
	// Upkeep is how the destinations are kept. Its epoch is not used.
	Upkeep snapshot.Options
}

// Options says how a table is written under an epoch. A book is always kept small.
func (l *Ledger) Options(name sinks.Name, epoch int64) snapshot.Options {
	if name.Schema == l.Namespace {
		return snapshot.Options{Epoch: epoch, Maintain: true, KeepSnapshots: 16}
	}
	options := l.Upkeep
	options.Epoch = epoch
	return options
}

var notPlain = regexp.MustCompile(`[^a-z0-9]+`)

// plain gives a name that every catalog takes.
func plain(name string) string {
	return sqlgen.WithDigest(notPlain.ReplaceAllString(strings.ToLower(name), "_"), name, 80)
}

// Book returns the name of a table's book.
func (l *Ledger) Book(id sinks.TableID) sinks.Name {
	return sinks.Name{Schema: l.Namespace, Table: plain(id.Pipeline) + "_" + plain(id.Table)}
}

// Origin is what a change starts from. If Compare is set, the stored progress must be From.
type Origin struct {
	Lease   sinks.Lease
	Compare bool
	From    []byte
}

// Open returns what is stored, or sinks.ErrFenced if a change cannot start from there.
func (l *Ledger) Open(ctx context.Context, o Origin) (*Entry, error) {
	e, err := l.read(ctx, l.Book(o.Lease.TableID))
	if err == nil && (e == nil || e.Epoch != o.Lease.Epoch || o.Compare && !bytes.Equal(e.Progress, o.From)) {
		return nil, sinks.ErrFenced
	}
	return e, err
}

// Checkpoints is sinks.Sink's.
func (l *Ledger) Checkpoints(ctx context.Context, pipeline string) ([]sinks.Checkpoint, error) {
	return l.checkpoints(ctx, plain(pipeline)+"_")
}

func (l *Ledger) checkpoints(ctx context.Context, prefix string) ([]sinks.Checkpoint, error) {
	names, err := l.Catalog.List(ctx, l.Namespace)
	if err != nil {
		return nil, err
	}
	all := make([]sinks.Checkpoint, len(names))
	var group errgroup.Group
	group.SetLimit(8)
	for i, name := range names {
		if !strings.HasPrefix(name.Table, prefix) || strings.HasPrefix(name.Table, droppedPrefix) {
			continue
		}
		group.Go(func() error {
			e, err := l.read(ctx, name)
			if e != nil {
				all[i] = e.Checkpoint
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, fmt.Errorf("read the bookkeeping: %w", err)
	}
	all = slices.DeleteFunc(all, func(c sinks.Checkpoint) bool { return c.Epoch == 0 })
	slices.SortFunc(all, func(a, b sinks.Checkpoint) int { return strings.Compare(a.Table, b.Table) })
	return all, nil
}

// untilNoConflict repeats work that reads what it changes. Each conflict is another's commit, so a few tries are plenty.
func untilNoConflict(work func() error) (err error) {
	for range 20 {
		if err = work(); !errors.Is(err, catalog.ErrConflict) {
			break
		}
	}
	return err
}

// Claim is sinks.Sink's.
func (l *Ledger) Claim(ctx context.Context, id sinks.TableID, epoch int64) (sinks.Checkpoint, error) {
	e, err := l.take(ctx, id, epoch)
	if err == nil {
		err = l.finish(ctx, e)
	}
	if err != nil && !errors.As(err, new(unmade)) { // The gate finds that table missing, and asks for it again.
		return sinks.Checkpoint{}, err
	}
	return e.Checkpoint, nil
}

// take raises the epoch and fences the home. No earlier lease can decide a commit after that.
func (l *Ledger) take(ctx context.Context, id sinks.TableID, epoch int64) (e *Entry, err error) {
	var lease sinks.Lease
	err = untilNoConflict(func() error {
		switch e, err := l.read(ctx, l.Book(id)); {
		case err != nil:
			return err
		case epoch != 0 && (e == nil || e.Epoch != epoch):
			return sinks.ErrFenced
		case e == nil:
			return cmp.Or(l.createBook(ctx, id), catalog.ErrConflict) // It is read on the next try.
		default:
			e.record.Epoch++
			e.Epoch = e.record.Epoch
			lease = e.Lease
			return l.fence(ctx, e, e.Book, iceberg.Properties{recordKey: encode(e.record)})
		}
	})
	if err != nil {
		return nil, err
	}
	err = untilNoConflict(func() error {
		if e, err = l.Open(ctx, Origin{Lease: lease}); err != nil || e.Home == nil {
			return err
		}
		return l.fence(ctx, e, e.Home, nil)
	})
	return e, err
}

func (l *Ledger) fence(ctx context.Context, e *Entry, t *catalog.Table, properties iceberg.Properties) error {
	options := l.Options(t.Name, e.Epoch)
	if pending, _ := split(e.pending.Snapshots, t); pending != nil && pending.IsDue(t) {
		options.Maintain = false // The pending snapshot needs its parent.
	}
	staged, err := snapshot.Fence(ctx, t, options)
	if err != nil {
		return err
	}
	return l.Catalog.Commit(ctx, staged.Change(properties))
}

func (l *Ledger) createBook(ctx context.Context, id sinks.TableID) error {
	return l.Catalog.Create(ctx, l.Book(id), notesSchema(), iceberg.Properties{
		recordKey: encode(record{Format: format, Pipeline: id.Pipeline, Table: id.Table}), table.PropertyFormatVersion: "2",
		table.MetadataDeleteAfterCommitEnabledKey: "true", table.MetadataPreviousVersionsMaxKey: "16",
	})
}

// Forget is sinks.Forgetter's.
func (l *Ledger) Forget(ctx context.Context, id sinks.TableID) error {
	book, err := l.Catalog.Load(ctx, l.Book(id))
	if book == nil || err != nil {
		return err
	}
	last, err := l.Claim(ctx, id, 0)
	if err != nil {
		return err
	}
	return l.move(ctx, last.Lease, Move{UUID: book.TableUUID(), From: book.Name})
}

// CheckDestination blocks a checkpoint whose destination is another table's. A destination tells who wrote it
// last. One that tells nothing, and that no step will stamp, takes a read of every book.
func (l *Ledger) CheckDestination(ctx context.Context, next sinks.Checkpoint, planned bool) error {
	t, err := l.Catalog.Load(ctx, next.Destination)
	var others []sinks.Checkpoint
	switch s := stampOf(t); {
	case err != nil:
	case s.Pipeline != "":
		others, err = l.checkpoints(ctx, l.Book(sinks.TableID{Pipeline: s.Pipeline, Table: s.Table}).Table)
	case !planned:
		others, err = l.checkpoints(ctx, "")
	}
	for _, other := range others {
		if other.TableID != next.TableID && other.Destination == next.Destination {
			return sqlledger.Taken(next, other.TableID)
		}
	}
	return err
}
