package staged

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/sqlgen"
)

// CountRows implements sinks.RowCounter. It scans no rows.
func (s *Sink) CountRows(ctx context.Context, name sinks.Name, most int64) (int64, error) {
	c, err := s.connect(ctx)
	if err != nil {
		return 0, err
	}
	defer c.Release()
	table, err := c.Describe(ctx, name)
	if table == nil || err != nil {
		return 0, err
	}
	count, err := c.countRows(ctx, name)
	if most > 0 {
		count = min(count, most)
	}
	return count, err
}

// countRows goes by the metadata, from which no row access policy hides rows. Since
// that may lag behind a commit, a query confirms it before a table is called empty.
func (c conn) countRows(ctx context.Context, name sinks.Name) (int64, error) {
	listed, err := c.ListedRows(ctx, name)
	if err != nil {
		return 0, fmt.Errorf("count the rows of %s: %w", name, err)
	}
	if listed > 0 {
		return listed, nil
	}
	return c.visibleRows(ctx, name)
}

func (c conn) visibleRows(ctx context.Context, name sinks.Name) (int64, error) {
	rows, err := c.Select(ctx, sqlgen.Statement{SQL: c.sql.CountRows(name, 0)})
	if err != nil {
		return 0, fmt.Errorf("count the rows of %s: %w", name, err)
	}
	return strconv.ParseInt(strings.Join(slices.Concat(rows...), " "), 10, 64)
}

// checkOccupied sees the table as it was when the transaction began, since no statement runs before Commit.
func (t *tx) checkOccupied(ctx context.Context, rows *sinks.Rows) error {
	if !rows.Occupied {
		return nil
	}
	count, err := t.countRows(ctx, rows.Table.Name)
	if err == nil && count == 0 {
		return fmt.Errorf("%s is empty: %w", rows.Table.Name, sinks.ErrStale)
	}
	return err
}
