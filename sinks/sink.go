// Package sinks is the contract between the gate and a warehouse. The gate
// decides what to change and write; a sink does it, atomically, for one owner
// at a time. Package sinktest holds the suite that every sink passes.
package sinks

import (
	"context"

	"github.com/driftgate/driftgate/schemas"
)

// Sink is a warehouse. It is safe for concurrent use, with at most one Alter
// or open Tx for each lease. An error that this package does not name is an
// outage: its outcome may be unknown, and the gate settles it with Claim.
type Sink interface {
	// Dialect tells what the warehouse can hold. It does no I/O.
	Dialect() Dialect

	// Claim makes the caller the table's only writer by raising its epoch, and
	// returns what is stored, creating the bookkeeping if there is none. When it
	// returns, no earlier lease can commit, and no Alter is half done. With an
	// epoch other than 0 it fails with ErrFenced unless that is the current one.
	Claim(ctx context.Context, id TableID, epoch int64) (Checkpoint, error)

	// Checkpoints returns what is stored for each table of a pipeline. It changes nothing.
	Checkpoints(ctx context.Context, pipeline string) ([]Checkpoint, error)

	// Notes returns a table's live dead-letter notes.
	Notes(ctx context.Context, id TableID) ([]Note, error)

	// Describe returns a table as it is now, or nil if there is none.
	Describe(ctx context.Context, name Name) (*Table, error)

	// Alter runs the steps, if any, and stores the checkpoint: all or nothing,
	// as the next Claim sees it. It waits for locks only briefly. It fails with
	// ErrFenced, or with a *BlockedError if trying again cannot help.
	Alter(ctx context.Context, next Checkpoint, steps []Step) error

	// Begin starts a transaction under a lease.
	Begin(ctx context.Context, lease Lease) (Tx, error)

	// Close frees the sink's connections.
	Close() error
}

// Tx is one transaction of rows and offsets. Its calls take effect in order, and
// are done with their arguments when they return. Begin or any call may fail
// with ErrFenced, ErrStale, ErrTooSlow or a *DataError, and then nothing is committed.
// A *BlockedError means that the table takes no writes until a person acts.
type Tx interface {
	// Write applies rows. Even with none, it checks that their table is as described.
	Write(ctx context.Context, rows *Rows) error

	// Truncate removes a table's earlier rows.
	Truncate(ctx context.Context, t Truncation) error

	// Note removes the table's notes with the cleared keys, then adds the given ones.
	Note(ctx context.Context, cleared []string, added []Note) error

	// Commit stores the progress with all that was written. It returns how many
	// Unchanged values it found stored nowhere.
	Commit(ctx context.Context, progress []byte) (unavailable int, err error)

	// Rollback ends the transaction. After Commit it does nothing.
	Rollback()
}

// Dialect is what the gate must know of a warehouse to plan for it.
type Dialect interface {
	// Identifier returns the warehouse's name for a source name: the same one
	// where it can, and always the same for the same name. Long names that differ stay different.
	Identifier(name string) string

	// SameName reports whether the warehouse takes two identifiers for one.
	SameName(a, b string) bool

	// Store returns the type that Describe reports for a column created for t.
	// It is the closest one that loses nothing: at worst, text.
	Store(t schemas.Type) schemas.Type

	// Check returns a test of the values that a column's Type admits and the
	// warehouse does not, or nil if there are none. Its errors name the kind of
	// value, never the value.
	Check(c Column) func(schemas.Value) error

	// Statements returns the SQL that Alter runs for the steps, for people to read.
	Statements(steps []Step) []string
}

// ProgressComparer is a sink that checks where a write starts from, and not only
// who makes it. That keeps a writer from skipping records after the warehouse was
// restored to an earlier moment under the same lease. The gate uses these methods,
// where a sink has them, in place of Begin and Alter.
//
// Each commits only if the stored progress is, byte for byte, from; no bytes stand
// for none stored. Otherwise it fails with ErrFenced, and changes nothing.
type ProgressComparer interface {
	BeginFrom(ctx context.Context, lease Lease, from []byte) (Tx, error)
	AlterFrom(ctx context.Context, from []byte, next Checkpoint, steps []Step) error
}

// RowCounter is a sink that counts a table's rows. With it the gate notices a
// destination that was emptied by hand, and compares a rebuilt copy with the old one.
type RowCounter interface {
	// CountRows stops counting at most, unless that is 0. A table that does not exist has no rows.
	CountRows(ctx context.Context, name Name, most int64) (int64, error)
}

// StepChecker is a sink that can foresee some of what would block an Alter. With it
// a dry run tells of a view that is in the way, and not only of what the policy says.
type StepChecker interface {
	// CheckSteps returns a *BlockedError if it finds an obstacle. It changes nothing, and reads no rows.
	CheckSteps(ctx context.Context, steps []Step) error
}

// Metered is a sink whose warehouse bills for each statement, or for the time that
// it is awake. The gate then spends no transaction merely to go faster.
type Metered interface {
	Metered() bool
}

// Paged is a sink whose warehouse finds each row by an index, and changes it within its page.
// In a backlog the gate gives it very large transactions, as several writes in the order of their keys.
type Paged interface {
	// Paged reports whether that holds for a table that was written. It must be false if the
	// warehouse may take two keys with different bytes for one. It does no I/O.
	Paged(table *Table, key []Column) bool
}

// Biller is a sink whose warehouse bills by the bytes that statements read.
type Biller interface {
	// BytesBilled is the sum since the sink was opened. It does no I/O.
	BytesBilled() int64
}

// Querier is a sink that runs an operator's SQL.
type Querier interface {
	// Query runs one statement. Unless write is set, it changes nothing.
	Query(ctx context.Context, sql string, write bool) (*Result, error)
}

// Result is the answer to a query, as text. A nil cell is NULL.
type Result struct {
	Columns []string    `json:"columns"`
	Rows    [][]*string `json:"rows"`
}

// TableID names one table of one pipeline in the bookkeeping.
type TableID struct{ Pipeline, Table string }

// Lease is the right to write a table, until the next Claim of it.
type Lease struct {
	TableID
	Epoch int64
}

// Checkpoint is a table's bookkeeping. State and Progress are the gate's own
// JSON; they are empty until it stores some.
type Checkpoint struct {
	Lease
	// Destination is the table that this one writes, or zero. Alter refuses,
	// with a *BlockedError, one that another TableID has.
	Destination Name
	// State holds the schema history and resolutions.
	State []byte
	// Progress holds the offsets.
	Progress []byte
}

// Note records that a record is in the dead-letter topic and still matters.
type Note struct {
	// Key is a digest of the record's key.
	Key       string
	Topic     string
	Partition int32
	Offset    int64
	Reason    string
}
