// Package catalog reaches Iceberg tables by name, in an embedded catalog or over REST.
//
// It never tries a commit again. Iceberg's own retries would replay a stale
// writer's change on top of the snapshot that was meant to fence it.
package catalog

import (
	"cmp"
	"context"
	"errors"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"github.com/driftgate/driftgate/sinks"
)

// ErrConflict means that the catalog answered no, because a table or a name is not as the request expected.
var ErrConflict = errors.New("the table changed meanwhile")

// ErrRefused means that the catalog will not take a request as it stands.
var ErrRefused = errors.New("the catalog refuses it")

// Catalog is safe for concurrent use. After an error that this package does not name, the outcome is unknown.
type Catalog interface {
	// Load returns a table as it is now, or nil if there is none.
	Load(ctx context.Context, name sinks.Name) (*Table, error)

	// List returns the tables of a namespace, which need not exist.
	List(ctx context.Context, namespace string) ([]sinks.Name, error)

	// Create makes an empty table, and its namespace if need be. It fails with ErrConflict if the name is taken.
	Create(ctx context.Context, name sinks.Name, schema *iceberg.Schema, properties iceberg.Properties) error

	// Commit applies changes to different tables: together where the catalog can, and otherwise
	// in order, up to the first that fails. A table that is no longer as it was loaded gives ErrConflict.
	Commit(ctx context.Context, changes ...Change) error

	// Rename fails with ErrConflict if the table is gone or the new name is taken.
	Rename(ctx context.Context, from, to sinks.Name) error

	// Drop removes a table with its files.
	Drop(ctx context.Context, t *Table) error

	Close() error
}

// Table is one version of a table's metadata. It never changes.
type Table struct {
	table.Metadata
	Name sinks.Name
	// MetadataFile is where this version is stored.
	MetadataFile string
	// Files gives access to the table's files, for as long as ctx lasts.
	Files func(ctx context.Context) (Files, error)
}

// Change is a commit to one table.
type Change struct {
	Table   *Table
	Updates []table.Update
}

// Head returns the id of the current snapshot, or 0 if there is none.
func (t *Table) Head() int64 {
	if current := t.CurrentSnapshot(); current != nil {
		return current.SnapshotID
	}
	return 0
}

// Ancestry returns the current snapshot and its forebears, newest first, as far as they have not expired.
func (t *Table) Ancestry(yield func(*table.Snapshot) bool) {
	for s := t.CurrentSnapshot(); s != nil && yield(s) && s.ParentSnapshotID != nil; {
		s = t.SnapshotByID(*s.ParentSnapshotID)
	}
}

// Collects reports whether a table lets its files be removed, which one that shares them with another does not.
func (t *Table) Collects() bool { return t.Properties().GetBool(table.GCEnabledKey, true) }

// DataFolder is where new data and delete files go.
func (t *Table) DataFolder() string {
	return cmp.Or(t.Properties()[table.WriteDataPathKey], t.Location()+"/data")
}

// MetadataFolder is where new manifests go.
func (t *Table) MetadataFolder() string {
	return cmp.Or(t.Properties()[table.WriteMetadataPathKey], t.Location()+"/metadata")
}
