// Package database is the contract between the gate and the database that a connector reads.
// The gate uses it to compare a table with its source, and to see the changes that send no record.
package database

import (
	"context"
	"errors"
	"time"

	"github.com/driftgate/driftgate/schemas"
)

// Database only reads. Each call is one short transaction, which waits for locks only briefly.
// It is safe for concurrent use. Its errors hold no secret and no row's value.
type Database interface {
	// Server says where the server stands now.
	Server(ctx context.Context) (Server, error)

	// Tables describes the tables that have one of the names, each as schema.table, or one of the ids.
	Tables(ctx context.Context, names, ids []string) ([]Table, error)

	// Read shows rows to visit, and stops at its first error. Each value is Null, or Present with its
	// column's Type, and lasts until visit returns. It fails if the role would see only some of the rows.
	Read(ctx context.Context, query Query, visit func(row []schemas.Value) error) error

	// Close frees the connections.
	Close() error
}

// ErrUnavailable means that the call may succeed later: the server is out of reach, or the table is locked or has just changed.
var ErrUnavailable = errors.New("the source cannot be read now")

// Server is a database server at one moment.
type Server struct {
	// Identity differs between two servers, but may be the same for a replica and its primary.
	Identity string
	// Database is the one that the connection is to. MySQL's may be empty.
	Database string
	Now      time.Time
	// Position is the end of its log, of the kind that a connector's records have.
	Position schemas.Position
	// Replica is nil for a primary.
	Replica *Replica
	// Slots are the database's logical replication slots, on a PostgreSQL primary.
	Slots []Slot
}

// Replica is how far a replica has followed its primary.
type Replica struct {
	// Applied is a place in the primary's log.
	Applied schemas.Position
	// Committed is when the primary committed the last transaction that was applied, if that is known.
	Committed time.Time
	// CaughtUp is set if it knows of nothing that it has yet to apply.
	CaughtUp bool
}

// Slot is a connector's hold on the log.
type Slot struct {
	Name   string
	Active bool
	// Confirmed is what its reader has stored for good. Sent is what that was given, or zero if the role may not see it.
	Confirmed, Sent schemas.Position
}

// Table is a table as the catalog has it.
type Table struct {
	Schema, Name string
	// ID outlives a rename, and not a drop. It is empty where the server has none.
	ID string
	// Storage has a part for the table, or for each partition, that changes when its rows are replaced at once.
	Storage []Part
	// Altered is no earlier than the last change of its columns, or is zero.
	Altered time.Time
	// Fills is set if a column that is added with no rewrite has a Missing value, or else is NULL in the earlier rows.
	Fills bool
	// Filtered is set if a publication sends only some of its rows.
	Filtered bool
	// Rows is an estimate, and may be 0.
	Rows    int64
	Columns []Column
	// Unique lists the columns of each unique index. If the table is Keyed, the primary key's come first.
	Unique [][]string
	Keyed  bool
	// Identity has the columns that the log gives of a deleted row, or is nil for all of them.
	Identity []string
	// Published lists the operations that any publication sends of it. Only a migration's tables have it.
	Published []string
	// ThroughRoot is set if a publication sends the changes of partitions under their parent's name.
	ThroughRoot bool
}

// String returns schema.table.
func (t Table) String() string { return t.Schema + "." + t.Name }

// Part is one piece of a table's storage.
type Part struct {
	ID string
	// BornEmpty marks a partition that was made as one, and so brought no rows along.
	BornEmpty bool
}

// Column is a column as the catalog has it.
type Column struct {
	Name string
	// ID outlives a rename, and not a drop. It is 0 where the server has none.
	ID int
	// Native is the server's name for the type.
	Native string
	// Type is that of the values that Read gives, or zero if it gives none. An array, a map
	// or a geometry is JSON, as the gate makes it of Debezium's value.
	Type schemas.Type
	// Element is the type of an array's elements.
	Element  *schemas.Type
	Nullable bool
	// Labels are an enum's.
	Labels []string
	// Unsent marks a column that the log never carries, such as a generated one in PostgreSQL.
	Unsent bool
	// Original is set if it is known to be as old as its table.
	Original bool
	// Missing is its value, as schemas.Format writes it, in the rows from before it was added, if the catalog has that.
	Missing *string
	// Default is its default, written likewise, if that is a constant. Computed is set if the server works its default or its value out.
	Default  *string
	Computed bool
	// Version changes when a statement alters it. It is empty where the server has none.
	Version string
}

// Query is the rows to read, which an index finds.
type Query struct {
	Table *Table
	// Columns are some of the table's. The first Keys of them are those of one of its unique indexes.
	Columns []Column
	Keys    int

	// Among, if set, has the keys to look up, and the fields below are not used.
	Among [][]schemas.Value

	// The rows come in the index's order, at most Limit of them. After is the key that they follow, if any.
	After      []schemas.Value
	Limit      int
	Descending bool
	// From and To are as in sinks.Scan.
	From, To schemas.Value
}
