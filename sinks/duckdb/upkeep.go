//go:build cgo

package duckdb

import (
	"context"

	driver "github.com/duckdb/duckdb-go/v2"

	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/sqlgen"
)

var (
	_ sinks.Forgetter = (*Sink)(nil)
	_ sinks.Sizer     = (*Sink)(nil)
)

// ensureFreshness makes the view once. No table waits for that: what fails is tried again at the next claim.
func (s *Sink) ensureFreshness(ctx context.Context) {
	if !s.hasFreshness.Load() {
		// A view that named the catalog would not work where a person opens the file.
		create := sqlgen.Builder{Dialect: withoutCatalog{}}.CreateFreshnessOnce()
		s.hasFreshness.Store(nil == s.file.administer(ctx, func(c *session) error { return c.run(ctx, "USE "+catalog, create) }))
	}
}

// Forget implements sinks.Forgetter.
func (s *Sink) Forget(ctx context.Context, id sinks.TableID) error {
	s.file.evict(id, 0)
	err := s.file.administer(ctx, func(c *session) error { return c.ledger().Forget(ctx, id) })
	if hasType(err, driver.ErrorTypeCatalog) {
		return nil
	}
	return err
}

// Size implements sinks.Sizer.
func (s *Sink) Size(ctx context.Context, table sinks.Name, column string) (sinks.Size, error) {
	c, err := s.file.session(ctx)
	if err != nil {
		return sinks.Size{}, err
	}
	defer c.release()
	return sqlgen.SizeIn(c.selectSQL(ctx, build.Count(table, column)))
}
