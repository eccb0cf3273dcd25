// Package store holds a table's lease and what is committed under it: its state,
// progress, notes and outbox. It is the only caller of the sink.
//
// What it holds never runs ahead of the warehouse. Each write names the progress
// that it starts from, and memory changes only once the sink has confirmed it.
package store

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/internal/catalog"
	"github.com/driftgate/driftgate/processor/internal/fold"
	"github.com/driftgate/driftgate/processor/internal/notes"
	"github.com/driftgate/driftgate/processor/internal/order"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

// ErrRewound means that the warehouse has lost commits, as in a restore. It is
// a sinks.ErrFenced: the table must be claimed anew, and read from what is stored.
var ErrRewound error = rewound{}

type rewound struct{}

func (rewound) Error() string { return "the warehouse no longer has the offsets that were committed" }
func (rewound) Unwrap() error { return sinks.ErrFenced }

// Snapshot is a table as the warehouse last confirmed it. Nothing in it is ever changed.
type Snapshot struct {
	State    *catalog.State
	Progress *order.Progress
	// Live has those of the state's tables that exist, by child.
	Live map[string]*sinks.Table
	// Layout is nil until the destination is fit to write.
	Layout *fold.Layout
	// Emptied is set if the destination has no rows, although the progress says that it had some.
	Emptied bool
}

// Table is one table's bookkeeping, for one goroutine at a time.
//
// A *sinks.BlockedError or *sinks.DataError from a write means that nothing
// changed. After any other error the outcome is unknown, until Renew or Claim.
type Table struct {
	warehouse *Warehouse
	lease     sinks.Lease
	snapshot  Snapshot
	notes     *notes.Set
	encoder   catalog.Encoder
	// published is the snapshot, for other goroutines.
	published atomic.Pointer[Snapshot]
	// confirmed is the stored progress as the sink has it, and attempted that of the last write, whatever became of it.
	confirmed, attempted []byte
	// stamped is no earlier than the time of any write.
	stamped time.Time
}

// Table returns a table that is neither claimed nor read yet.
func (w *Warehouse) Table(id sinks.TableID) *Table {
	return &Table{warehouse: w, lease: sinks.Lease{TableID: id}, notes: notes.NewSet(nil)}
}

// Snapshot returns what is committed.
func (t *Table) Snapshot() Snapshot { return t.snapshot }

// Published is Snapshot for any goroutine. It may be one write behind.
func (t *Table) Published() Snapshot { return *cmp.Or(t.published.Load(), &Snapshot{}) }

func (t *Table) publish() { t.published.Store(new(t.snapshot)) }

// Notes counts the committed notes. Only a Commit with changes to them writes to the set.
func (t *Table) Notes() *notes.Set { return t.notes }

// ReadNotes reads the notes themselves.
func (t *Table) ReadNotes(ctx context.Context) ([]sinks.Note, error) {
	return t.warehouse.sink.Notes(ctx, t.lease.TableID)
}

// Read reads the state and the progress, and takes no lease.
func (t *Table) Read(ctx context.Context) error {
	all, err := t.warehouse.sink.Checkpoints(ctx, t.lease.Pipeline)
	if err != nil {
		return err
	}
	return t.decode(ctx, findCheckpoint(all, t.lease.TableID))
}

// Peers is Warehouse.Peers.
func (t *Table) Peers(ctx context.Context) (map[string]Snapshot, error) {
	return t.warehouse.Peers(ctx, t.lease.TableID)
}

// Superseded reports whether another is known to have claimed the table since.
func (t *Table) Superseded(ctx context.Context) bool {
	all, err := t.warehouse.sink.Checkpoints(ctx, t.lease.Pipeline)
	return err == nil && findCheckpoint(all, t.lease.TableID).Epoch > t.lease.Epoch
}

// Claim takes the table from whoever has it, and reads all that is stored.
func (t *Table) Claim(ctx context.Context) error {
	stored, err := t.warehouse.sink.Claim(ctx, t.lease.TableID, 0)
	if err != nil {
		return err
	}
	return t.load(ctx, stored)
}

// Renew settles a write whose outcome is unknown, by claiming the table again under
// its lease. It fails with sinks.ErrFenced if another has the table, or with ErrRewound.
func (t *Table) Renew(ctx context.Context) error {
	stored, err := t.warehouse.sink.Claim(ctx, t.lease.TableID, t.lease.Epoch)
	if err != nil {
		return err
	}
	if !bytes.Equal(stored.Progress, t.confirmed) && !bytes.Equal(stored.Progress, t.attempted) {
		return ErrRewound
	}
	return t.load(ctx, stored)
}

func (t *Table) load(ctx context.Context, stored sinks.Checkpoint) error {
	t.lease = stored.Lease
	t.confirmed = stored.Progress
	t.attempted = stored.Progress
	if err := t.decode(ctx, stored); err != nil {
		return err
	}
	live, err := t.ReadNotes(ctx)
	t.notes = notes.NewSet(live)
	return err
}

func (t *Table) decode(ctx context.Context, stored sinks.Checkpoint) error {
	state, stateErr := catalog.Decode(stored.State)
	progress, progressErr := order.Decode(stored.Progress)
	if err := errors.Join(stateErr, progressErr); err != nil {
		return fmt.Errorf("table %s: %w", t.lease.Table, err)
	}
	if f := progress.Freshness; f != nil && f.CommittedAt.After(t.stamped) {
		t.stamped = f.CommittedAt
	}
	return t.adopt(ctx, state, progress)
}

// adopt makes a snapshot of what is stored, and of its destination.
func (t *Table) adopt(ctx context.Context, state *catalog.State, progress *order.Progress) error {
	live, err := t.warehouse.describe(ctx, state, state.Tables)
	if err != nil {
		return err
	}
	t.snapshot = Snapshot{State: state, Progress: progress}
	t.layOut(live)
	return t.checkOccupied(ctx)
}

func (t *Table) checkOccupied(ctx context.Context) error {
	s := &t.snapshot
	s.Emptied = false
	if !s.Progress.Occupied || s.Live[""] == nil {
		return nil
	}
	rows, err := t.CountRows(ctx, s.Live[""].Name, 1)
	s.Emptied = rows == 0 && err == nil
	return err
}

// CountRows is sinks.RowCounter's, or -1 where the sink cannot count.
func (t *Table) CountRows(ctx context.Context, name sinks.Name, most int64) (int64, error) {
	return t.warehouse.countRows(ctx, name, most)
}

// HasRows tells for each selection whether the destination has such rows, or may have. The sink must select rows.
func (t *Table) HasRows(ctx context.Context, selections []sinks.Selection) ([]bool, error) {
	found := make([]bool, len(selections))
	for i, rows := range selections {
		has, err := t.warehouse.sink.(sinks.RowSelector).HasRows(ctx, t.snapshot.State.Tables[""], rows)
		if err != nil && !errors.Is(err, sinks.ErrTooSlow) {
			return nil, err
		}
		found[i] = has || err != nil
	}
	return found, nil
}

// Reader returns what reads committed rows under ctx, or nil where the sink cannot.
func (t *Table) Reader(ctx context.Context) fold.Reader {
	reader, ok := t.warehouse.sink.(sinks.RowReader)
	if !ok {
		return nil
	}
	return func(table sinks.Name, columns []sinks.Column, key []schemas.Value) ([]schemas.Value, error) {
		return reader.ReadRow(ctx, table, columns, key)
	}
}

func (t *Table) layOut(live map[string]*sinks.Table) {
	t.snapshot.Live = live
	t.snapshot.Layout = nil
	if layout, whole := fold.NewLayout(t.snapshot.State, live, t.warehouse.Dialect()); whole {
		t.snapshot.Layout = layout
	}
	t.publish()
}

// Describe returns those of the named tables that exist, by child. Where the
// names cover the table's own, it brings the snapshot up to date with them.
func (t *Table) Describe(ctx context.Context, names map[string]sinks.Name) (map[string]*sinks.Table, error) {
	found, err := t.warehouse.describe(ctx, t.snapshot.State, names)
	if err != nil {
		return nil, err
	}
	own := map[string]*sinks.Table{}
	for child, name := range t.snapshot.State.Tables {
		if names[child] != name {
			return found, nil
		}
		if found[child] != nil {
			own[child] = found[child]
		}
	}
	same := func(a, b *sinks.Table) bool { return a.Version == b.Version && slices.Equal(a.Columns, b.Columns) }
	if !maps.EqualFunc(own, t.snapshot.Live, same) {
		t.layOut(own)
	}
	return found, t.checkOccupied(ctx)
}

// Change is a next state with all that must stand or fall with it.
type Change struct {
	State    *catalog.State
	Progress *order.Progress
	Steps    []sinks.Step
	// Outbox tells of the change. Whoever next holds the state publishes it.
	Outbox []control.Message
	// KeepsLayout promises that every value still goes to the column that it went to.
	KeepsLayout bool
}

// Alter stores a change.
func (t *Table) Alter(ctx context.Context, c Change) error {
	state := *c.State
	state.Outbox = c.Outbox
	stamp := t.nextStamp()
	state.NoteAsides(c.Steps, stamp.at)
	next := sinks.Checkpoint{Lease: t.lease, Destination: state.Tables[""], State: t.encoder.Encode(&state), Progress: t.encode(stamp, &state, c.Progress)}
	if state.Rebuild != nil {
		next.Destination = state.Rebuild.Final
	}
	t.attempted = next.Progress
	if err := t.warehouse.writer.AlterFrom(ctx, t.confirmed, next, stamp.steps(&state, c.Steps)); err != nil {
		return err
	}
	t.confirmed = next.Progress
	if !c.KeepsLayout {
		return t.adopt(ctx, &state, c.Progress)
	}
	t.snapshot.State = &state
	t.snapshot.Progress = c.Progress
	t.publish()
	return nil
}

// Transaction is rows with the offsets that they lead to.
type Transaction struct {
	// From must be the snapshot's Progress.
	From, To *order.Progress
	// Chunks are written in turn, and each is done with when the next is asked for.
	Chunks iter.Seq2[Chunk, error]
	Notes  *notes.Changes
}

// Chunk is a part of a transaction. Its truncations follow its writes.
type Chunk struct {
	Writes      []*sinks.Rows
	Truncations []sinks.Truncation
}

// Chunks is a sequence of chunks that are at hand.
func Chunks(chunks ...Chunk) iter.Seq2[Chunk, error] {
	return func(yield func(Chunk, error) bool) {
		for _, chunk := range chunks {
			if !yield(chunk, nil) {
				return
			}
		}
	}
}

// Commit writes a transaction. It returns how many unchanged values it found stored nowhere.
func (t *Table) Commit(ctx context.Context, txn Transaction) (unavailable int, err error) {
	stamp := t.nextStamp()
	err = t.write(ctx, txn, stamp, func(tx sinks.Tx) (err error) {
		t.attempted = t.encode(stamp, t.snapshot.State, txn.To)
		unavailable, err = tx.Commit(ctx, t.attempted)
		return err
	})
	if err != nil {
		return 0, err
	}
	t.confirmed = t.attempted
	t.snapshot.Progress = txn.To
	t.publish()
	t.notes.Apply(txn.Notes)
	return unavailable, nil
}

// Try writes a transaction and rolls it back, to learn whether the warehouse would take it.
func (t *Table) Try(ctx context.Context, txn Transaction) error {
	return t.write(ctx, txn, t.nextStamp(), func(sinks.Tx) error { return nil })
}

func (t *Table) write(ctx context.Context, txn Transaction, stamp stamp, end func(sinks.Tx) error) error {
	if txn.From != t.snapshot.Progress {
		return fmt.Errorf("table %s: a transaction does not start from the last commit", t.lease.Table)
	}
	tx, err := t.warehouse.writer.BeginFrom(ctx, t.lease, t.confirmed)
	if err != nil {
		return err
	}
	defer tx.Rollback()
	for chunk, err := range txn.Chunks {
		if err == nil {
			err = stamp.chunk(t.snapshot.State, chunk)
		}
		if err == nil {
			err = writeChunk(ctx, tx, chunk)
		}
		if err != nil {
			return err
		}
	}
	if !txn.Notes.Empty() {
		cleared, added := txn.Notes.Stored()
		if err := tx.Note(ctx, cleared, added); err != nil {
			return err
		}
	}
	return end(tx)
}

func writeChunk(ctx context.Context, tx sinks.Tx, chunk Chunk) error {
	for _, rows := range chunk.Writes {
		if err := tx.Write(ctx, rows); err != nil {
			return err
		}
	}
	for _, truncation := range chunk.Truncations {
		if err := tx.Truncate(ctx, truncation); err != nil {
			return err
		}
	}
	return nil
}
