package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/sqlgen"
)

var errEnded = errors.New("postgres: the transaction has ended")

// tx sends BEGIN and the fence with its first statements. From then on it holds
// the lock of its bookkeeping row, so no Claim can pass it.
type tx struct {
	sink   *Sink
	lease  sinks.Lease
	origin sqlgen.Origin
	*session
	// fence is the index of the fence's result while that is still to come, else -1.
	fence       int
	unavailable int
	// err is why the transaction ended.
	err error
}

// Begin implements sinks.Sink.
func (s *Sink) Begin(ctx context.Context, lease sinks.Lease) (sinks.Tx, error) {
	return s.begin(ctx, lease, sqlgen.Origin{})
}

// BeginFrom implements sinks.ProgressComparer.
func (s *Sink) BeginFrom(ctx context.Context, lease sinks.Lease, from []byte) (sinks.Tx, error) {
	return s.begin(ctx, lease, sqlgen.OriginAt(from))
}

func (s *Sink) begin(ctx context.Context, lease sinks.Lease, origin sqlgen.Origin) (sinks.Tx, error) {
	c, err := s.session(ctx)
	if err != nil {
		return nil, err
	}
	c.begin(writeLockWait)
	fence := c.queue(build.StartingAt(build.Fence(lease), origin))
	return &tx{sink: s, lease: lease, origin: origin, session: c, fence: fence}, nil
}

// send makes a round trip, and checks the fence if that was part of it.
func (t *tx) send(ctx context.Context) ([]*pgconn.Result, error) {
	results, err := t.flush(ctx)
	fence := t.fence
	t.fence = -1
	if fence >= 0 && fence < len(results) && results[fence].Err == nil && results[fence].CommandTag.RowsAffected() == 0 {
		return nil, sinks.ErrFenced
	}
	return results, err
}

// do runs one call, and ends the transaction if it fails.
func (t *tx) do(call func() error) error {
	if t.err != nil {
		return t.err
	}
	err := call()
	if err != nil {
		t.end(err)
	}
	return err
}

func (t *tx) end(reason error) {
	if t.err == nil {
		t.err = reason
		t.release()
	}
}

func (t *tx) Write(ctx context.Context, rows *sinks.Rows) error {
	return t.do(func() error {
		l, err := t.lock(ctx, rows.Table)
		if err == nil && len(rows.Ops) > 0 {
			err = newWriter(t, l, rows).write(ctx)
		}
		return writeError(err, rows.Table.Name)
	})
}

// lock holds off DDL on the table until the transaction ends, and returns its
// layout if it is as described.
func (t *tx) lock(ctx context.Context, table *sinks.Table) (*layout, error) {
	t.queueSQL("LOCK TABLE " + build.Table(table.Name) + " IN ROW EXCLUSIVE MODE")
	at := t.queueSQL(versionSQL, build.Table(table.Name))
	results, err := t.send(ctx)
	if err != nil {
		return nil, err
	}
	if found := results[at].Rows; len(found) == 0 || string(found[0][0]) != table.Version {
		return nil, sinks.ErrStale
	}
	t.sink.mu.Lock()
	l := t.sink.layouts[table.Name]
	t.sink.mu.Unlock()
	if l != nil && l.table.Version == table.Version {
		return l, nil
	}
	if l, err = t.layout(ctx, table.Name); err != nil {
		return nil, err
	}
	if l == nil || l.table.Version != table.Version {
		return nil, sinks.ErrStale
	}
	t.sink.mu.Lock()
	t.sink.layouts[table.Name] = l
	t.sink.mu.Unlock()
	return l, nil
}

func (t *tx) Truncate(ctx context.Context, truncation sinks.Truncation) error {
	return t.do(func() error {
		if _, err := t.send(ctx); err != nil { // a fenced owner should not scan the table first
			return writeError(err, truncation.Table)
		}
		t.plan(false)
		_, err := t.Exec(ctx, build.Truncate(truncation))
		return writeError(err, truncation.Table)
	})
}

// plan makes the next statements look each row up in an index, or frees them
// from that. The planner would rather scan the table for a large batch, at a
// cost that grows with the table.
func (t *tx) plan(seek bool) {
	others := "on"
	if seek {
		others = "off"
	}
	t.queueSQL(`SELECT set_config('enable_hashjoin', $1, true), set_config('enable_mergejoin', $1, true),
		set_config('enable_seqscan', $1, true), set_config('enable_bitmapscan', $1, true),
		set_config('enable_material', $1, true), set_config('enable_memoize', $1, true)`, others)
}

func (t *tx) Note(ctx context.Context, cleared []string, added []sinks.Note) error {
	return t.do(func() error {
		for _, s := range build.ChangeNotes(t.lease.TableID, cleared, added) {
			t.queue(s)
		}
		if _, err := t.send(ctx); err != nil {
			return fmt.Errorf("store the notes of table %q: %w", t.lease.Table, err)
		}
		return nil
	})
}

func (t *tx) Commit(ctx context.Context, progress []byte) (int, error) {
	err := t.do(func() error {
		// With the fence still unchecked, nothing else was written. A COMMIT in the same
		// round trip is then safe, as long as this statement has all of the fence's conditions.
		t.queue(build.StartingAt(build.SaveProgress(t.lease, progress), t.origin))
		t.queueSQL("COMMIT")
		_, err := t.send(ctx)
		switch {
		case refusedValue(err): // a deferred constraint
			return dataError(serverError(err))
		case err != nil:
			return fmt.Errorf("commit table %q: %w", t.lease.Table, err)
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	t.end(errEnded)
	return t.unavailable, nil
}

func (t *tx) Rollback() { t.end(errEnded) }
