// Package memsink is a warehouse in memory, for tests. It keeps the whole contract
// of package sinks, and can fail any call before or after that takes effect. It
// starts no goroutine and reads no clock, so it suits a testing/synctest bubble.
package memsink

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/driftgate/driftgate/sinks"
)

// Sink is the warehouse and every connection to it, so members may share one.
// It is safe for concurrent use, and copies all that it keeps or returns.
type Sink struct {
	// committed is replaced and never changed, so no lock is held while a test's function runs.
	committed atomic.Pointer[state]

	mu         sync.Mutex
	intercept  func(Call) Fault
	constraint constraint
}

var (
	_ sinks.Sink             = (*Sink)(nil)
	_ sinks.ProgressComparer = (*Sink)(nil)
	_ sinks.RowCounter       = (*Sink)(nil)
)

// New returns an empty warehouse.
func New() *Sink {
	s := &Sink{}
	s.committed.Store(newState())
	return s
}

// Dialect implements sinks.Sink. The warehouse keeps every name and value as it is given.
func (s *Sink) Dialect() sinks.Dialect { return dialect{} }

// Close does nothing, so that a member which starts again finds what it left.
func (s *Sink) Close() error { return nil }

// Describe implements sinks.Sink.
func (s *Sink) Describe(ctx context.Context, name sinks.Name) (*sinks.Table, error) {
	return answer(ctx, s, Describe, func() (*sinks.Table, error) {
		return s.committed.Load().tables[name].describe(name), nil
	})
}

// CountRows implements sinks.RowCounter.
func (s *Sink) CountRows(ctx context.Context, name sinks.Name, most int64) (int64, error) {
	return answer(ctx, s, CountRows, func() (int64, error) {
		count := s.committed.Load().countRows(name)
		if most > 0 {
			count = min(count, most)
		}
		return count, nil
	})
}

// Rows returns a table's committed rows, oldest first, or nil if it has none. Each
// has its values by column name as schemas.Format prints them, with NULLs left out.
// It is never intercepted.
func (s *Sink) Rows(name sinks.Name) []map[string]string {
	t := s.committed.Load().tables[name]
	if t == nil {
		return nil
	}
	var all []map[string]string
	for _, r := range t.rows {
		all = append(all, t.byName(r))
	}
	return all
}

// update commits what change does to a copy of the state, unless it fails.
func (s *Sink) update(change func(*state) error) error {
	for {
		base := s.committed.Load()
		draft := base.clone()
		if err := change(draft); err != nil {
			return err
		}
		if s.committed.CompareAndSwap(base, draft) {
			return nil
		}
	}
}
