package postgres

import (
	"context"
	"fmt"

	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/sqlgen"
)

var _ sinks.RowSelector = (*Sink)(nil)

// HasRows implements sinks.RowSelector. It goes by the rows that the sink's role can see.
func (s *Sink) HasRows(ctx context.Context, table sinks.Name, rows sinks.Selection) (bool, error) {
	var found [][]string
	err := s.transact(ctx, func(c *session) (err error) {
		found, err = c.Select(ctx, build.FindRow(table, rows))
		return err
	})
	if err != nil {
		return false, readError(err, table)
	}
	return len(found) > 0, nil
}

// changeRows runs an UpdateRows or RemoveRows step. It goes by the columns as they are.
func (c *session) changeRows(ctx context.Context, step sinks.Step) error {
	table, err := c.describe(ctx, step.Table)
	if err != nil {
		return err
	}
	if table == nil {
		return sqlgen.Refused(step, "there is no such table", false)
	}
	statements, err := planRows(step, table.Columns)
	if err != nil {
		return err
	}
	// A deferred check would fail only at COMMIT, and bar DDL on the table until then.
	return c.run(ctx, append(statements, "SET CONSTRAINTS ALL IMMEDIATE")...)
}

// planRows returns the statements of an UpdateRows or RemoveRows step. The table's columns may be nil.
func planRows(step sinks.Step, columns []sinks.Column) ([]string, error) {
	if step.Kind == sinks.RemoveRows {
		return []string{build.Remove(step)}, nil
	}
	changes, err := build.Changes(step, columns, fillValue)
	if len(changes) == 0 {
		return nil, err
	}
	return []string{build.Update(build.Table(step.Table), step, changes)}, nil
}

// readError puts an error of a read into the contract's terms. It is nil for a table that does not exist.
func readError(err error, table sinks.Name) error {
	switch {
	case hasCode(err, undefinedTable, undefinedSchema):
		return nil
	case hasCode(err, undefinedColumn):
		return fmt.Errorf("%s: %w", table, sinks.ErrStale)
	case hasCode(err, lockTimeout):
		return lockedError(err, table)
	case refusedValue(err): // The server's message may quote a value.
		return fmt.Errorf("read %s: %s", table, dataError(serverError(err)).Error())
	}
	return fmt.Errorf("read %s: %w", table, err)
}
