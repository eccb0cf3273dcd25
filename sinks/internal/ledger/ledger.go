// Package ledger reads and changes the bookkeeping tables in the same way for
// every SQL sink. The sink opens and ends the transaction around each call.
package ledger

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/sqlgen"
)

// Selector runs queries.
type Selector interface {
	// Select returns rows as text, with NULL as the empty string.
	Select(ctx context.Context, s sqlgen.Statement) ([][]string, error)
}

// Session runs statements on one connection.
type Session interface {
	Selector
	// Exec returns the number of rows changed.
	Exec(ctx context.Context, s sqlgen.Statement) (int64, error)
}

// Reader is the part of a Ledger that changes nothing.
type Reader struct {
	SQL     sqlgen.Builder
	Session Selector
}

// Ledger is the bookkeeping as one session sees it.
type Ledger struct {
	SQL     sqlgen.Builder
	Session Session
}

// Claim is Sink.Claim, once the bookkeeping tables exist. After an error the
// caller must roll back.
func (l Ledger) Claim(ctx context.Context, id sinks.TableID, epoch int64) (sinks.Checkpoint, error) {
	raised, err := l.Session.Exec(ctx, l.SQL.RaiseEpoch(sinks.Lease{TableID: id, Epoch: epoch}))
	if err == nil && raised == 0 {
		if epoch != 0 {
			return sinks.Checkpoint{}, sinks.ErrFenced
		}
		_, err = l.Session.Exec(ctx, l.SQL.Register(id))
	}
	if err != nil {
		return sinks.Checkpoint{}, err
	}
	found, err := l.Reader().Entry(ctx, l.SQL.Checkpoint(id))
	if err == nil && found.Epoch == 0 {
		err = fmt.Errorf("%s lost the row of table %q of pipeline %q", sqlgen.TablesTable, id.Table, id.Pipeline)
	}
	return found.Checkpoint, err
}

// Reader returns the part that changes nothing.
func (l Ledger) Reader() Reader { return Reader{l.SQL, l.Session} }

// Entry is a table's row.
type Entry struct {
	sinks.Checkpoint
	// Intent is empty unless the query selected it and an Alter is under way.
	Intent string
}

// Entry returns the one row that a query selects, or the zero Entry if there is none.
func (l Reader) Entry(ctx context.Context, query sqlgen.Statement) (Entry, error) {
	rows, err := l.Session.Select(ctx, query)
	if err != nil || len(rows) == 0 {
		return Entry{}, err
	}
	if len(rows) > 1 {
		return Entry{}, fmt.Errorf("%s has %d rows for table %q of pipeline %q; keep only the latest",
			sqlgen.TablesTable, len(rows), rows[0][1], rows[0][0])
	}
	return parseEntry(rows[0])
}

// checkpoints returns a pipeline's checkpoints, ordered by table.
func (l Reader) checkpoints(ctx context.Context, pipeline string) ([]sinks.Checkpoint, error) {
	rows, err := l.Session.Select(ctx, l.SQL.Checkpoints(pipeline))
	if err != nil {
		return nil, err
	}
	var all []sinks.Checkpoint
	for _, row := range rows {
		entry, err := parseEntry(row)
		if err != nil {
			return nil, err
		}
		all = append(all, entry.Checkpoint)
	}
	return all, nil
}

// NewerFormat refuses bookkeeping that a later release wrote.
func NewerFormat(id sinks.TableID, stored string, known int) error {
	return fmt.Errorf("the bookkeeping of table %q of pipeline %q has format %s, and this driftgate knows only %d: upgrade driftgate", id.Table, id.Pipeline, stored, known)
}

func parseEntry(row []string) (Entry, error) {
	id := sinks.TableID{Pipeline: row[0], Table: row[1]}
	if row[2] != strconv.Itoa(sqlgen.Format) {
		return Entry{}, NewerFormat(id, row[2], sqlgen.Format)
	}
	epoch, err := strconv.ParseInt(row[3], 10, 64)
	if err != nil {
		return Entry{}, fmt.Errorf("read the epoch of table %q: %w", id.Table, err)
	}
	entry := Entry{Checkpoint: sinks.Checkpoint{
		Lease:       sinks.Lease{TableID: id, Epoch: epoch},
		Destination: sinks.Name{Schema: row[4], Table: row[5]},
		State:       bytesOrNil(row[6]),
		Progress:    bytesOrNil(row[7]),
	}}
	if len(row) > 8 {
		entry.Intent = row[8]
	}
	return entry, nil
}

// notes returns a table's notes, ordered by topic, partition and offset.
func (l Reader) notes(ctx context.Context, id sinks.TableID) ([]sinks.Note, error) {
	rows, err := l.Session.Select(ctx, l.SQL.Notes(id))
	if err != nil {
		return nil, err
	}
	var notes []sinks.Note
	for _, row := range rows {
		partition, partitionErr := strconv.ParseInt(row[2], 10, 32)
		offset, offsetErr := strconv.ParseInt(row[3], 10, 64)
		if err := errors.Join(partitionErr, offsetErr); err != nil {
			return nil, fmt.Errorf("read a note of table %q: %w", id.Table, err)
		}
		notes = append(notes, sinks.Note{Key: row[0], Topic: row[1], Partition: int32(partition), Offset: offset, Reason: row[4]})
	}
	return notes, nil
}

// Save stores a checkpoint, if its lease is current, the origin admits the stored
// progress, and its destination is no other table's.
func (l Ledger) Save(ctx context.Context, origin sqlgen.Origin, next sinks.Checkpoint) error {
	if err := l.Fenced(ctx, l.SQL.StartingAt(l.SQL.Fence(next.Lease), origin)); err != nil {
		return err
	}
	if next.Destination != (sinks.Name{}) {
		if err := l.Reader().CheckDestination(ctx, next); err != nil {
			return err
		}
	}
	return l.Fenced(ctx, l.SQL.SaveCheckpoint(next))
}

// Forget is sinks.Forgetter's.
func (l Ledger) Forget(ctx context.Context, id sinks.TableID) error {
	for _, s := range l.SQL.Forget(id) {
		if _, err := l.Session.Exec(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

// Fenced runs a statement that changes no row unless its lease is current.
func (l Ledger) Fenced(ctx context.Context, s sqlgen.Statement) error {
	changed, err := l.Session.Exec(ctx, s)
	if err == nil && changed == 0 {
		return sinks.ErrFenced
	}
	return err
}

// CheckDestination blocks a checkpoint whose destination is another table's.
func (l Reader) CheckDestination(ctx context.Context, next sinks.Checkpoint) error {
	writers, err := l.Session.Select(ctx, l.SQL.Writers(next.Destination))
	if err != nil {
		return err
	}
	for _, w := range writers {
		other := sinks.TableID{Pipeline: w[0], Table: w[1]}
		if other != next.TableID && l.SQL.SameName(w[2], next.Destination.Schema) && l.SQL.SameName(w[3], next.Destination.Table) {
			return Taken(next, other)
		}
	}
	return nil
}

// Taken blocks a checkpoint whose destination another table has.
func Taken(next sinks.Checkpoint, other sinks.TableID) error {
	return &sinks.BlockedError{Reason: fmt.Sprintf(
		"%s is already the destination of table %q of pipeline %q; give one of them another destination or, if that one is retired, run: %s",
		next.Destination, other.Table, other.Pipeline, removal(next.TableID, other))}
}

func removal(own, other sinks.TableID) string {
	if own.Pipeline == other.Pipeline {
		return "driftgate table remove " + other.Pipeline + " " + other.Table
	}
	return "driftgate pipeline remove " + other.Pipeline
}

func bytesOrNil(s string) []byte {
	if s == "" {
		return nil
	}
	return []byte(s)
}
