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
	lease  sinks.Lease
	origin sqlgen.Origin
	*session
	// fence is the index of the fence's result while that is still to come, else -1.
	fence       int
	unavailable int
	tables      map[sinks.Name]held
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
	c.begin()
	c.limitWaits(writeLockWait)
	fence, err := books{c}.queue(ctx, build.StartingAt(build.Fence(lease), origin))
	if err != nil {
		c.release()
		return nil, err
	}
	return &tx{lease: lease, origin: origin, session: c, fence: fence, tables: map[sinks.Name]held{}}, nil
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
	return t.do(func() error { return writeError(t.write(ctx, rows), rows.Table.Name) })
}

func (t *tx) write(ctx context.Context, rows *sinks.Rows) error {
	found, err := t.lock(ctx, rows.Table.Name, rows.Occupied)
	switch {
	case err != nil:
		return err
	case found.version != rows.Table.Version:
		return sinks.ErrStale
	case rows.Occupied && found.empty:
		return fmt.Errorf("it is empty: %w", sinks.ErrStale)
	}
	l, err := t.layoutAt(ctx, rows.Table.Name, found.version)
	if err != nil || len(rows.Ops) == 0 {
		return err
	}
	return newWriter(t, found, l, rows).write(ctx)
}

func (t *tx) Truncate(ctx context.Context, truncation sinks.Truncation) error {
	return t.do(func() error { return writeError(t.truncate(ctx, truncation), truncation.Table) })
}

func (t *tx) truncate(ctx context.Context, truncation sinks.Truncation) error {
	// A later Write may ask whether the table had rows before this.
	found, err := t.lock(ctx, truncation.Table, true)
	if err != nil {
		return err
	}
	t.plan(false)
	t.liftTimeLimits() // A smaller batch would not make it faster.
	_, err = t.Exec(ctx, build.Truncate(truncation))
	switch {
	case hasCode(err, undefinedColumn) && serverError(err).Position > 0:
		// Only an error in the statement's own text has a position. A bookkeeping column has gone.
		return sinks.ErrStale
	case err != nil || !found.maySkip:
		return err
	}
	return t.confirmNoneSkipped(ctx, truncation.Table, t.queue(build.CountUntruncated(truncation)))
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
		set_config('enable_material', $1, true), set_config('enable_memoize', $1, true),
		set_config('enable_tidscan', 'on', true)`, others)
}

func (t *tx) Note(ctx context.Context, cleared []string, added []sinks.Note) error {
	return t.do(func() error {
		for _, s := range build.ChangeNotes(t.lease.TableID, cleared, added) {
			if _, err := (books{t.session}).queue(ctx, s); err != nil {
				return err
			}
		}
		if _, err := t.send(ctx); err != nil {
			return fmt.Errorf("store the notes of table %q: %w", t.lease.Table, failure(err))
		}
		return nil
	})
}

func (t *tx) Commit(ctx context.Context, progress []byte) (int, error) {
	err := t.do(func() error {
		// With the fence still unchecked, nothing else was written. A COMMIT in the same
		// round trip is then safe, as long as this statement has all of the fence's conditions.
		save := build.StartingAt(build.SaveProgress(t.lease, progress), t.origin)
		if _, err := (books{t.session}).queue(ctx, save); err != nil {
			return err
		}
		t.queueSQL("COMMIT")
		_, err := t.send(ctx)
		switch {
		case refusedValue(err): // a deferred constraint
			return dataError(serverError(err))
		case err != nil:
			return fmt.Errorf("commit table %q: %w", t.lease.Table, failure(err))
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
