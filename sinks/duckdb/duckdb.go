//go:build cgo

package duckdb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	driver "github.com/duckdb/duckdb-go/v2"
	"golang.org/x/sync/semaphore"

	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/sqlgen"
)

// catalog is the file's name in SQL. DuckDB would name it after the file, and
// then could not tell it from a schema of that name.
const catalog = "_dg_file"

const (
	settings = "?autoinstall_known_extensions=false&allow_community_extensions=false"
	// idleConnections are kept for reuse; any number may be open.
	idleConnections = 8
)

var build = sqlgen.Builder{Dialect: dialect{}}

// Sink is a DuckDB file. It is a sinks.Sink, a sinks.ProgressComparer, a sinks.RowCounter,
// a sinks.RowSelector, a sinks.RowReader and a sinks.Querier.
type Sink struct {
	file  *file
	close func() error

	hasFreshness atomic.Bool
}

var (
	_ sinks.Sink             = (*Sink)(nil)
	_ sinks.ProgressComparer = (*Sink)(nil)
	_ sinks.RowCounter       = (*Sink)(nil)
	_ sinks.Querier          = (*Sink)(nil)
)

// file is an open database, shared by the process's sinks for it: the file lock
// keeps out only other processes.
type file struct {
	path string
	info os.FileInfo
	// db is replaced once it is invalid. Each session holds a share of inUse, and reopen all.
	db      *sql.DB
	invalid atomic.Bool
	inUse   *semaphore.Weighted
	// replacing keeps reopen and the last Close apart, and guards closed.
	replacing sync.Mutex
	closed    bool
	// users is guarded by openFiles.
	users int

	// admin admits one Claim or Alter at a time, as they would conflict in the catalog.
	admin *semaphore.Weighted
	// work has a share held by each transaction, and all held by an operator's write.
	work *semaphore.Weighted
	// running maps a sinks.TableID to its open *tx.
	running sync.Map
	stages  stages
}

var openFiles struct {
	sync.Mutex
	list []*file
}

// Open opens a DuckDB file, and creates it if there is none. It fails with
// ErrLocked if another process has it open. Sinks of one process may share a file.
func Open(ctx context.Context, path string) (*Sink, error) {
	openFiles.Lock()
	defer openFiles.Unlock()
	f := findOpen(path)
	if f == nil {
		var err error
		if f, err = openFile(ctx, path); err != nil {
			return nil, fmt.Errorf("open DuckDB file %q: %w", path, err)
		}
		openFiles.list = append(openFiles.list, f)
	}
	f.users++
	return &Sink{file: f, close: sync.OnceValue(f.release)}, nil
}

func findOpen(path string) *file {
	if info, err := os.Stat(path); err == nil {
		for _, f := range openFiles.list {
			if os.SameFile(f.info, info) {
				return f
			}
		}
	}
	return nil
}

func openFile(ctx context.Context, path string) (*file, error) {
	if path == "" || path == ":memory:" {
		return nil, errors.New("the sink needs the path of a file")
	}
	// An absolute path cannot be taken for a URL or an extension's prefix.
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	f := &file{path: path, admin: semaphore.NewWeighted(1), work: semaphore.NewWeighted(allShares), inUse: semaphore.NewWeighted(allShares)}
	if err := f.start(ctx); err != nil {
		return nil, err
	}
	if f.info, err = os.Stat(path); err != nil {
		return nil, errors.Join(err, f.db.Close())
	}
	return f, nil
}

// start makes an instance of DuckDB that has the file attached.
func (f *file) start(ctx context.Context) error {
	connector, err := driver.NewConnector(settings, nil)
	if err != nil {
		return err
	}
	f.db = sql.OpenDB(connector)
	f.db.SetMaxIdleConns(idleConnections)
	if err := f.attach(ctx); err != nil {
		return errors.Join(err, f.db.Close())
	}
	return nil
}

func (f *file) attach(ctx context.Context) error {
	conn, err := f.db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	c := &session{file: f, conn: conn}
	err = c.run(ctx,
		"SET GLOBAL TimeZone = 'UTC'",
		"SET GLOBAL Calendar = 'gregorian'",
		"SET checkpoint_threshold = '64MiB'", // each checkpoint rewrites the last row group, and those with many deletes
		"SET temp_directory = "+build.Text(f.path+".tmp"),
		"ATTACH "+build.Text(f.path)+" AS "+catalog+" (TYPE duckdb)")
	if err != nil {
		if hasType(err, driver.ErrorTypeIO) && (strings.Contains(err.Error(), "Could not set lock") || strings.Contains(err.Error(), "already open in")) {
			return fmt.Errorf("%w: %w", ErrLocked, err)
		}
		return err
	}
	return f.stages.register(c.conn)
}

func (f *file) release() error {
	openFiles.Lock()
	defer openFiles.Unlock()
	if f.users--; f.users > 0 {
		return nil
	}
	openFiles.list = slices.DeleteFunc(openFiles.list, func(other *file) bool { return other == f })
	for _, t := range f.running.Range {
		t.(*tx).Rollback()
	}
	f.replacing.Lock()
	defer f.replacing.Unlock()
	f.closed = true
	return f.db.Close()
}

// Dialect tells what DuckDB can hold.
func (s *Sink) Dialect() sinks.Dialect { return dialect{} }

// Close closes the file, unless another sink of this process has it open.
func (s *Sink) Close() error { return s.close() }
