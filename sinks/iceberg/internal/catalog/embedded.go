package catalog

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"
	_ "modernc.org/sqlite" // It needs no cgo.

	"github.com/driftgate/driftgate/sinks"
)

// EmbeddedName is the catalog's name in its database. Another engine must give the same.
const EmbeddedName = "driftgate"

// These are the tables of Iceberg's JDBC catalog, which PyIceberg's SQL catalog shares.
const embeddedTables = `
CREATE TABLE IF NOT EXISTS iceberg_tables (
	catalog_name VARCHAR(255) NOT NULL, table_namespace VARCHAR(255) NOT NULL, table_name VARCHAR(255) NOT NULL,
	metadata_location VARCHAR(1000), previous_metadata_location VARCHAR(1000), iceberg_type VARCHAR(5),
	PRIMARY KEY (catalog_name, table_namespace, table_name));
CREATE TABLE IF NOT EXISTS iceberg_namespace_properties (
	catalog_name VARCHAR(255) NOT NULL, namespace VARCHAR(255) NOT NULL, property_key VARCHAR(255) NOT NULL, property_value VARCHAR(1000),
	PRIMARY KEY (catalog_name, namespace, property_key))`

const byName = ` WHERE catalog_name = '` + EmbeddedName + `' AND table_namespace = ? AND table_name = ?`

// embedded keeps the catalog in SQLite, beside the tables' files. The library's SQL catalog
// does not sync a metadata file before it points to it, and commits to one table at a time.
type embedded struct {
	folder string
	db     *sql.DB

	mu     sync.Mutex
	ready  bool
	loaded map[sinks.Name]*Table
}

// Embedded returns the catalog in a folder. The first table that is created makes both.
func Embedded(folder string) (Catalog, error) {
	folder, err := filepath.Abs(folder)
	if err != nil {
		return nil, err
	}
	c := &embedded{folder: folder, loaded: map[sinks.Name]*Table{}}
	dsn := url.URL{Scheme: "file", Path: c.file(), RawQuery: "_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_txlock=immediate"}
	if c.db, err = sql.Open("sqlite", dsn.String()); err != nil {
		return nil, err
	}
	c.db.SetMaxOpenConns(1) // Callers then queue here, where SQLite would have them sleep and try again.
	return c, nil
}

func (c *embedded) file() string { return filepath.Join(c.folder, "catalog.db") }

func (c *embedded) Close() error { return c.db.Close() }

func (c *embedded) failed(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", c.file(), err)
}

// exists reports whether the database is there, so that a mere look makes none.
func (c *embedded) exists(ctx context.Context) (bool, error) {
	if _, err := os.Stat(c.file()); errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, fmt.Errorf("the sink's path must be a folder that can be read: %w", err)
	}
	return true, c.prepare(ctx)
}

func (c *embedded) prepare(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ready {
		return nil
	}
	_, err := c.db.ExecContext(ctx, embeddedTables)
	c.ready = err == nil
	return c.failed(err)
}

func (c *embedded) Load(ctx context.Context, name sinks.Name) (*Table, error) {
	if exists, err := c.exists(ctx); !exists || err != nil {
		return nil, err
	}
	var file string
	err := c.db.QueryRowContext(ctx, "SELECT metadata_location FROM iceberg_tables"+byName, name.Schema, name.Table).Scan(&file)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	} else if err != nil {
		return nil, c.failed(err)
	}
	c.mu.Lock()
	known := c.loaded[name]
	c.mu.Unlock()
	if known != nil && known.MetadataFile == file {
		return known, nil
	}
	if err := c.checkPlace(file); err != nil {
		return nil, err
	}
	stored, err := localFiles{}.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("table %s: %w", name, err)
	}
	metadata, err := table.ParseMetadataBytes(stored)
	if err != nil {
		return nil, fmt.Errorf("table %s: %s: %w", name, file, err)
	}
	t := localTable(name, metadata, file)
	c.remember(t)
	return t, nil
}

// ownMetadata matches the metadata file of a table that Create made, and gives the catalog's folder at that time.
var ownMetadata = regexp.MustCompile(`^(/.*)/[^/]+/[^/]+-[0-9a-f]{8}/metadata/[^/]+$`)

// checkPlace refuses a folder that was copied or moved. A copy's catalog names the original's files,
// so its owner would write there, and sweep away all that the original has committed since.
func (c *embedded) checkPlace(file string) error {
	match := ownMetadata.FindStringSubmatch(file)
	if match == nil {
		return nil
	}
	here, _ := os.Stat(c.folder)
	if there, _ := os.Stat(match[1]); !os.SameFile(here, there) {
		return fmt.Errorf("%s is a copy of %s, or was moved from there; Iceberg stores whole paths, so it works only in that place", c.folder, match[1])
	}
	return nil
}

func localTable(name sinks.Name, metadata table.Metadata, file string) *Table {
	return &Table{Metadata: metadata, Name: name, MetadataFile: file, Files: func(context.Context) (Files, error) { return localFiles{}, nil }}
}

func (c *embedded) remember(t *Table) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.loaded[t.Name] = t
}

func (c *embedded) List(ctx context.Context, namespace string) (names []sinks.Name, err error) {
	if exists, err := c.exists(ctx); !exists || err != nil {
		return nil, err
	}
	rows, err := c.db.QueryContext(ctx, "SELECT table_name FROM iceberg_tables WHERE catalog_name = ? AND table_namespace = ?", EmbeddedName, namespace)
	if err != nil {
		return nil, c.failed(err)
	}
	defer rows.Close()
	for rows.Next() {
		name := sinks.Name{Schema: namespace}
		if err := rows.Scan(&name.Table); err != nil {
			return nil, c.failed(err)
		}
		names = append(names, name)
	}
	return names, c.failed(rows.Err())
}

func (c *embedded) Create(ctx context.Context, name sinks.Name, schema *iceberg.Schema, properties iceberg.Properties) error {
	// A table keeps its folder when it is renamed, so the name alone would not be its own.
	id := uuid.New()
	location := filepath.Join(c.folder, name.Schema, name.Table+folderEnding(id))
	metadata, err := table.NewMetadataWithUUID(schema, iceberg.UnpartitionedSpec, table.UnsortedSortOrder, location, properties, id)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrRefused, err)
	}
	t := localTable(name, metadata, "")
	if err := errors.Join(makeFolder(t.DataFolder()), makeFolder(t.MetadataFolder())); err != nil {
		return err
	}
	if err := errors.Join(c.prepare(ctx), writeMetadata(t, 0)); err != nil {
		return err
	}
	err = c.transact(ctx, func(tx *sql.Tx) error {
		if _, err := tx.Exec("INSERT OR IGNORE INTO iceberg_namespace_properties VALUES (?, ?, 'exists', 'true')", EmbeddedName, name.Schema); err != nil {
			return err
		}
		return changeOne(tx, "INSERT OR IGNORE INTO iceberg_tables (catalog_name, table_namespace, table_name, metadata_location) VALUES (?, ?, ?, ?)",
			EmbeddedName, name.Schema, name.Table, t.MetadataFile)
	})
	if errors.Is(err, ErrConflict) {
		return errors.Join(err, os.RemoveAll(location))
	}
	return err
}

// writeMetadata stores a version of a table, and sets its MetadataFile.
func writeMetadata(t *Table, version int) error {
	encoded, err := json.Marshal(t.Metadata)
	if err != nil {
		return err
	}
	t.MetadataFile = fmt.Sprintf("%s/%05d-%s.metadata.json", t.MetadataFolder(), version, uuid.New())
	return localFiles{}.WriteFile(t.MetadataFile, encoded)
}

// MetadataVersion returns the number that a metadata file's name starts with, or 0.
func MetadataVersion(file string) (version int) {
	_, _ = fmt.Sscanf(filepath.Base(file), "%d-", &version)
	return version
}

func (c *embedded) Commit(ctx context.Context, changes ...Change) error {
	var next []*Table
	for _, change := range changes {
		metadata, err := table.UpdateTableMetadata(change.Table.Metadata, change.Updates, change.Table.MetadataFile)
		if err != nil {
			return fmt.Errorf("table %s: %w", change.Table.Name, err)
		}
		t := localTable(change.Table.Name, metadata, "")
		if err := writeMetadata(t, MetadataVersion(change.Table.MetadataFile)+1); err != nil {
			return err
		}
		next = append(next, t)
	}
	err := c.transact(ctx, func(tx *sql.Tx) error {
		for i, t := range next {
			if err := changeOne(tx, "UPDATE iceberg_tables SET previous_metadata_location = metadata_location, metadata_location = ?"+byName+" AND metadata_location = ?",
				t.MetadataFile, t.Name.Schema, t.Name.Table, changes[i].Table.MetadataFile); err != nil {
				return err
			}
		}
		return nil
	})
	for i, t := range next {
		if errors.Is(err, ErrConflict) {
			_ = localFiles{}.Remove(t.MetadataFile) // A sweep finds what is left.
		} else if err == nil {
			c.remember(t)
			removeOldMetadata(changes[i].Table, t)
		}
	}
	return err
}

// removeOldMetadata does what a catalog server does for a table that asks for it.
func removeOldMetadata(before, after *Table) {
	if !after.Properties().GetBool(table.MetadataDeleteAfterCommitEnabledKey, false) {
		return
	}
	kept := slices.Collect(after.PreviousFiles())
	for old := range before.PreviousFiles() {
		if slices.Contains(kept, old) {
			return
		}
		_ = localFiles{}.Remove(old.MetadataFile) // A sweep finds what is left.
	}
}

func (c *embedded) Rename(ctx context.Context, from, to sinks.Name) error {
	return c.transact(ctx, func(tx *sql.Tx) error {
		return changeOne(tx, "UPDATE OR IGNORE iceberg_tables SET table_namespace = ?, table_name = ?"+byName, to.Schema, to.Table, from.Schema, from.Table)
	})
}

func folderEnding(id uuid.UUID) string { return fmt.Sprintf("-%x", id[:4]) }

// Drop leaves the files of a table that another engine made, as its folder may hold others.
func (c *embedded) Drop(ctx context.Context, t *Table) error {
	err := c.transact(ctx, func(tx *sql.Tx) error {
		_, err := tx.Exec("DELETE FROM iceberg_tables"+byName, t.Name.Schema, t.Name.Table)
		return err
	})
	if err != nil || !strings.HasSuffix(t.Location(), folderEnding(t.TableUUID())) || !t.Collects() {
		return err
	}
	return os.RemoveAll(t.Location())
}

// transact touches no file but the database, so that its lock is held for a moment only.
func (c *embedded) transact(ctx context.Context, work func(*sql.Tx) error) error {
	tx, err := c.db.BeginTx(ctx, nil)
	if err != nil {
		return c.failed(err)
	}
	if err := work(tx); err != nil {
		return c.failed(errors.Join(err, tx.Rollback()))
	}
	return c.failed(tx.Commit())
}

// changeOne fails with ErrConflict if the statement changes no row.
func changeOne(tx *sql.Tx, statement string, texts ...string) error {
	args := make([]any, len(texts))
	for i, text := range texts {
		args[i] = text
	}
	result, err := tx.Exec(statement, args...)
	if err != nil {
		return err
	}
	if changed, err := result.RowsAffected(); err != nil || changed > 0 {
		return err
	}
	return ErrConflict
}
