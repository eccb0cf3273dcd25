// Package ledger keeps each table's checkpoint, and makes a commit to several Iceberg tables all or nothing.
//
// A table of a pipeline has a book: an Iceberg table whose properties hold its epoch and state, and
// whose rows are its notes. The book names a home, which is the first table that its rows went to.
//
// Each commit is decided by one table, in one Iceberg commit that also stores the progress: by the
// home if it changes rows there, and otherwise by the book. That commit lists what the other tables
// must still do, and whoever next claims the table sees that done. When the book decides a commit
// of rows, their first table becomes the home, as a rebuild's copy does.
//
// A commit names the snapshot that it follows, and its writer checks the epoch after it has read
// that snapshot. A claim raises the epoch, and then adds a snapshot to the home. So a stale
// writer either sees the new epoch, or follows a snapshot that is no longer current.
package ledger

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/apache/iceberg-go"
	"github.com/google/uuid"

	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/iceberg/internal/catalog"
	"github.com/driftgate/driftgate/sinks/iceberg/internal/snapshot"
	sqlledger "github.com/driftgate/driftgate/sinks/internal/ledger"
)

// format is the version of all that the properties hold.
const format = 1

// The properties. They outlive every snapshot, as a snapshot's summary does not.
const (
	// recordKey and stateKey are a book's.
	recordKey = "driftgate.checkpoint"
	stateKey  = "driftgate.state"
	// stampKey and progressKey are those of each table that a commit has changed.
	stampKey    = "driftgate.commit"
	progressKey = "driftgate.progress"
)

// record is a book's part of a checkpoint.
type record struct {
	Format      int        `json:"format"`
	Pipeline    string     `json:"pipeline"`
	Table       string     `json:"table"`
	Epoch       int64      `json:"epoch"`
	Destination sinks.Name `json:"destination,omitzero"`
	// Serial numbers the last commit that the book decided. Progress and Pending are that one's.
	Serial   int64  `json:"serial"`
	Progress string `json:"progress,omitempty"`
	Pending  Plan   `json:"pending,omitzero"`
	// Home has the progress instead, if it has decided a commit with a serial above Seen. That is the
	// book's serial as of its last commit at which the home was there to be read.
	Home sinks.Name `json:"home,omitzero"`
	Seen int64      `json:"seen"`
}

// stamp tells the last commit that changed a table.
type stamp struct {
	Format   int       `json:"format"`
	Pipeline string    `json:"pipeline"`
	Table    string    `json:"table"`
	Book     uuid.UUID `json:"book"`
	Serial   int64     `json:"serial"`
	// Pending is set in the table that decided the commit, and in no other.
	Pending *Plan `json:"pending,omitempty"`
}

func stampOf(t *catalog.Table) (s stamp) {
	if t != nil {
		_ = json.Unmarshal([]byte(t.Properties()[stampKey]), &s) // A table with none is no book's.
	}
	return s
}

// Plan is a commit's changes to tables, in their order.
type Plan struct {
	Snapshots []*snapshot.Staged `json:"snapshots,omitempty"`
	Moves     []Move             `json:"moves,omitempty"`
	Creations []Creation         `json:"creations,omitempty"`
}

// Move renames the table with an id, or drops it if To is zero.
type Move struct {
	UUID uuid.UUID  `json:"uuid"`
	From sinks.Name `json:"from"`
	To   sinks.Name `json:"to,omitzero"`
}

// Creation makes an empty table.
type Creation struct {
	Name       sinks.Name         `json:"name"`
	Schema     *iceberg.Schema    `json:"schema"`
	Properties iceberg.Properties `json:"properties"`
}

// Entry is what is stored for a table at one moment.
type Entry struct {
	sinks.Checkpoint
	// Book is the table that has the notes. Home is nil unless the book names one that it has written.
	Book, Home *catalog.Table

	record record
	// serial and pending are those of the last commit, whichever table decided it.
	serial  int64
	pending Plan
}

// read returns nil if there is no such book.
func (l *Ledger) read(ctx context.Context, name sinks.Name) (*Entry, error) {
	book, err := l.Catalog.Load(ctx, name)
	if book == nil || err != nil {
		return nil, err
	}
	properties := book.Properties()
	e := &Entry{Book: book}
	err = json.Unmarshal([]byte(properties[recordKey]), &e.record)
	r := e.record
	id := sinks.TableID{Pipeline: r.Pipeline, Table: r.Table}
	if r.Format > format {
		return nil, sqlledger.NewerFormat(id, strconv.Itoa(r.Format), format)
	} else if err != nil {
		return nil, fmt.Errorf("the property %s of %s is damaged: %w", recordKey, name, err)
	}
	e.Checkpoint = sinks.Checkpoint{Lease: sinks.Lease{TableID: id, Epoch: r.Epoch}, Destination: r.Destination, State: bytesOrNil(properties[stateKey]), Progress: bytesOrNil(r.Progress)}
	e.serial, e.pending = r.Serial, r.Pending
	if r.Home == (sinks.Name{}) {
		return e, nil
	}
	home, err := l.Catalog.Load(ctx, r.Home)
	if s := stampOf(home); s.Book == book.TableUUID() {
		if e.Home = home; s.Pending != nil && s.Serial > r.Seen {
			e.serial, e.pending, e.Progress = max(s.Serial, r.Serial), *s.Pending, bytesOrNil(home.Properties()[progressKey])
		}
	}
	return e, err
}

func bytesOrNil(s string) []byte {
	if s == "" {
		return nil
	}
	return []byte(s)
}

func encode[T record | stamp](v T) string {
	encoded, _ := json.Marshal(v) // Each part was read from JSON, or is plain data.
	return string(encoded)
}

// stamped returns the properties of a table that a commit changes.
func (e *Entry) stamped(serial int64, progress []byte, pending *Plan) iceberg.Properties {
	return iceberg.Properties{
		stampKey:    encode(stamp{Format: format, Pipeline: e.Pipeline, Table: e.Table, Book: e.Book.TableUUID(), Serial: serial, Pending: pending}),
		progressKey: string(progress),
	}
}
