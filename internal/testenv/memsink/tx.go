package memsink

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/driftgate/driftgate/sinks"
)

var errEnded = errors.New("memsink: the transaction has ended")

// change is one call of a transaction. It returns how many Unchanged values it found stored nowhere.
type change func(*state) (unavailable int, err error)

// tx makes its changes to a draft. If anything else commits meanwhile, it checks
// its fence again and makes them anew on what is then stored.
type tx struct {
	sink  *Sink
	fence fence

	mu      sync.Mutex
	changes []change
	// draft is base after the first applied changes.
	base, draft *state
	applied     int
	unavailable int
	// err is why the transaction ended.
	err error
}

// Begin implements sinks.Sink.
func (s *Sink) Begin(ctx context.Context, lease sinks.Lease) (sinks.Tx, error) {
	return s.begin(ctx, fence{lease: lease})
}

// BeginFrom implements sinks.ProgressComparer.
func (s *Sink) BeginFrom(ctx context.Context, lease sinks.Lease, from []byte) (sinks.Tx, error) {
	return s.begin(ctx, fence{lease: lease, compare: true, from: copyBytes(from)})
}

func (s *Sink) begin(ctx context.Context, f fence) (sinks.Tx, error) {
	return answer(ctx, s, Begin, func() (sinks.Tx, error) {
		base := s.committed.Load()
		return &tx{sink: s, fence: f, base: base, draft: base.clone()}, f.check(base)
	})
}

func (t *tx) Write(ctx context.Context, rows *sinks.Rows) error {
	return t.do(ctx, Write, func() error {
		b, err := newBatch(rows, t.sink.currentConstraint())
		if err != nil {
			return err
		}
		occupied := rows.Occupied
		return t.add(func(draft *state) (int, error) {
			if occupied && t.base.countRows(b.table) == 0 {
				return 0, fmt.Errorf("%s is empty: %w", b.table, sinks.ErrStale)
			}
			return b.apply(draft)
		})
	})
}

func (t *tx) Truncate(ctx context.Context, truncation sinks.Truncation) error {
	truncation.Before = slices.Clone(truncation.Before)
	return t.do(ctx, Truncate, func() error {
		return t.add(func(draft *state) (int, error) { return 0, draft.truncate(truncation) })
	})
}

func (t *tx) Note(ctx context.Context, cleared []string, added []sinks.Note) error {
	cleared = slices.Clone(cleared)
	added = slices.Clone(added)
	return t.do(ctx, Note, func() error {
		return t.add(func(draft *state) (int, error) {
			draft.note(t.fence.lease.TableID, cleared, added)
			return 0, nil
		})
	})
}

func (t *tx) Commit(ctx context.Context, progress []byte) (int, error) {
	if err := t.do(ctx, Commit, func() error { return t.commit(progress) }); err != nil {
		return 0, err
	}
	return t.unavailable, nil
}

func (t *tx) commit(progress []byte) error {
	for {
		if err := t.catchUp(); err != nil {
			return err
		}
		t.draft.saveProgress(t.fence.lease.TableID, progress)
		if t.sink.committed.CompareAndSwap(t.base, t.draft) {
			t.err = errEnded
			return nil
		}
	}
}

func (t *tx) Rollback() { t.end(errEnded) }

// do runs one call, and ends the transaction if it fails.
func (t *tx) do(ctx context.Context, c Call, work func() error) error {
	err := t.sink.call(ctx, c, func() error {
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.err != nil {
			return t.err
		}
		return work()
	})
	if err != nil {
		t.end(err)
	}
	return err
}

func (t *tx) end(reason error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.err == nil {
		t.err = reason
	}
}

func (t *tx) add(c change) error {
	t.changes = append(t.changes, c)
	return t.catchUp()
}

// catchUp makes the draft what is committed now, with all of the changes.
func (t *tx) catchUp() error {
	if now := t.sink.committed.Load(); now != t.base {
		if err := t.rebase(now); err != nil {
			return err
		}
	}
	for ; t.applied < len(t.changes); t.applied++ {
		unavailable, err := t.changes[t.applied](t.draft)
		if err != nil {
			return err
		}
		t.unavailable += unavailable
	}
	return nil
}

func (t *tx) rebase(now *state) error {
	if now.restores != t.base.restores {
		return errRestored
	}
	t.base = now
	t.draft = now.clone()
	t.applied = 0
	t.unavailable = 0
	return t.fence.check(now)
}
