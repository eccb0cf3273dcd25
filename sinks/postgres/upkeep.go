package postgres

import (
	"context"
	"strings"

	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/sqlgen"
)

var (
	_ sinks.Forgetter = (*Sink)(nil)
	_ sinks.Sizer     = (*Sink)(nil)
)

// ensureFreshness makes the view once. No table waits for that: what fails is tried again at the next claim.
func (s *Sink) ensureFreshness(ctx context.Context) {
	if s.hasFreshness.Load() {
		return
	}
	s.hasFreshness.Store(nil == s.transact(ctx, func(c *session) error {
		found, err := c.selectSQL(ctx, "SELECT WHERE to_regclass($1) IS NOT NULL", build.Meta(sqlgen.FreshnessView))
		if err != nil || len(found) > 0 {
			return err
		}
		return c.run(ctx, build.CreateFreshness())
	}))
}

// Forget implements sinks.Forgetter.
func (s *Sink) Forget(ctx context.Context, id sinks.TableID) error {
	err := s.transact(ctx, func(c *session) error { return c.ledger().Forget(ctx, id) })
	if hasCode(err, undefinedTable, undefinedSchema) {
		return nil
	}
	return err
}

// Size implements sinks.Sizer.
func (s *Sink) Size(ctx context.Context, table sinks.Name, column string) (size sinks.Size, err error) {
	bytes := "pg_total_relation_size(" + build.Text(build.Table(table)) + ")"
	if column != "" {
		bytes = "coalesce(sum(pg_column_size(" + build.Quote(column) + ")), 0)"
	}
	err = s.transact(ctx, func(c *session) error {
		size, err = sqlgen.SizeIn(c.selectSQL(ctx, strings.Replace(build.Count(table, column), ") FROM "+build.Table(table), "), "+bytes+" FROM "+build.Table(table), 1)))
		return err
	})
	return size, err
}
