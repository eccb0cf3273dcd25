//go:build cgo

package duckdb

import (
	"context"
	"fmt"
	"strconv"

	"github.com/driftgate/driftgate/sinks"
)

// CountRows implements sinks.RowCounter.
func (s *Sink) CountRows(ctx context.Context, name sinks.Name, most int64) (int64, error) {
	c, err := s.file.session(ctx)
	if err != nil {
		return 0, err
	}
	defer c.release()
	table, err := c.describe(ctx, name)
	if err != nil || table == nil {
		return 0, err
	}
	return c.countRows(ctx, name, most)
}

func (c *session) countRows(ctx context.Context, name sinks.Name, most int64) (int64, error) {
	rows, err := c.selectSQL(ctx, build.CountRows(name, most))
	if err != nil {
		return 0, fmt.Errorf("count the rows of %s: %w", name, err)
	}
	return strconv.ParseInt(rows[0][0], 10, 64)
}

// touch precedes each change to a table. The first notes, if asked to look, whether the table is empty.
func (t *tx) touch(ctx context.Context, name sinks.Name, look bool) error {
	if _, touched := t.foundEmpty[name]; touched {
		return nil
	}
	t.foundEmpty[name] = false
	if !look {
		return nil
	}
	count, err := t.countRows(ctx, name, 1)
	t.foundEmpty[name] = count == 0
	return err
}
