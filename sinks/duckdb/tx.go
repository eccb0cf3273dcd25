//go:build cgo

package duckdb

import (
	"context"
	"errors"
	"fmt"
	"sync"

	driver "github.com/duckdb/duckdb-go/v2"

	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/sqlgen"
)

var errEnded = errors.New("duckdb: the transaction has ended")

// tx starts at its first call, with the fence. A Claim that comes later ends it.
type tx struct {
	file   *file
	lease  sinks.Lease
	origin sqlgen.Origin

	// mu is held for each call, so that a Claim ends the transaction between two.
	mu sync.Mutex
	*session
	unavailable int
	// foundEmpty has each table that was touched, and whether it was seen to be empty before that.
	foundEmpty map[sinks.Name]bool
	// err is why the transaction ended.
	err error
}

// Begin implements sinks.Sink.
func (s *Sink) Begin(_ context.Context, lease sinks.Lease) (sinks.Tx, error) {
	return &tx{file: s.file, lease: lease}, nil
}

// BeginFrom implements sinks.ProgressComparer.
func (s *Sink) BeginFrom(_ context.Context, lease sinks.Lease, from []byte) (sinks.Tx, error) {
	return &tx{file: s.file, lease: lease, origin: sqlgen.OriginAt(from)}, nil
}

func (t *tx) start(ctx context.Context) (err error) {
	if err := t.file.work.Acquire(ctx, 1); err != nil {
		return err
	}
	if t.session, err = t.file.session(ctx); err != nil {
		t.file.work.Release(1)
		return err
	}
	t.foundEmpty = map[sinks.Name]bool{}
	if err := t.begin(ctx); err != nil {
		return err
	}
	err = t.ledger().Fenced(ctx, build.StartingAt(build.Fence(t.lease), t.origin))
	if hasType(err, driver.ErrorTypeTransaction) {
		return fmt.Errorf("table %q is being claimed or written by another owner: %w", t.lease.Table, err)
	}
	if err == nil {
		t.file.running.Store(t.lease.TableID, t)
	}
	return err
}

// do runs one call, and ends the transaction if it fails.
func (t *tx) do(ctx context.Context, call func() error) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	err := t.err
	if err == nil && t.session == nil {
		err = t.start(ctx)
	}
	if err == nil {
		err = call()
	}
	if err != nil {
		t.end(err)
	}
	return err
}

func (t *tx) abort(reason error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.end(reason)
}

func (t *tx) end(reason error) {
	if t.err != nil {
		return
	}
	t.err = reason
	if t.session != nil {
		t.release()
		t.file.running.CompareAndDelete(t.lease.TableID, t)
		t.file.work.Release(1)
	}
}

func (t *tx) Write(ctx context.Context, rows *sinks.Rows) error {
	return t.do(ctx, func() error {
		now, err := t.layout(ctx, rows.Table.Name)
		switch {
		case err != nil:
			return err
		case now.table == nil || now.table.Version != rows.Table.Version:
			return fmt.Errorf("%s: %w", rows.Table.Name, sinks.ErrStale)
		}
		if err := t.touch(ctx, rows.Table.Name, rows.Occupied); err != nil {
			return err
		}
		if rows.Occupied && t.foundEmpty[rows.Table.Name] {
			return fmt.Errorf("%s is empty: %w", rows.Table.Name, sinks.ErrStale)
		}
		return writeError(t.write(ctx, rows, now), rows.Table.Name)
	})
}

func (t *tx) Truncate(ctx context.Context, truncation sinks.Truncation) error {
	return t.do(ctx, func() error {
		err := t.touch(ctx, truncation.Table, true)
		if err == nil {
			_, err = t.Exec(ctx, build.Truncate(truncation))
		}
		if hasType(err, driver.ErrorTypeBinder) { // a bookkeeping column has gone
			return fmt.Errorf("%s: %w", truncation.Table, sinks.ErrStale)
		}
		return writeError(err, truncation.Table)
	})
}

func (t *tx) Note(ctx context.Context, cleared []string, added []sinks.Note) error {
	return t.do(ctx, func() error {
		for _, s := range build.ChangeNotes(t.lease.TableID, cleared, added) {
			if _, err := t.Exec(ctx, s); err != nil {
				return fmt.Errorf("store the notes of table %q: %w", t.lease.Table, err)
			}
		}
		return nil
	})
}

func (t *tx) Commit(ctx context.Context, progress []byte) (int, error) {
	err := t.do(ctx, func() error {
		err := t.ledger().Fenced(ctx, build.SaveProgress(t.lease, progress))
		if err == nil {
			err = commitError(t.commit(ctx))
		}
		if err != nil {
			return fmt.Errorf("commit table %q: %w", t.lease.Table, err)
		}
		t.end(errEnded)
		return nil
	})
	if err != nil {
		return 0, err
	}
	return t.unavailable, nil
}

func (t *tx) Rollback() { t.abort(errEnded) }
