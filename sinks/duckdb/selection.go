//go:build cgo

package duckdb

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/sqlgen"
)

var _ sinks.RowSelector = (*Sink)(nil)

// HasRows implements sinks.RowSelector.
func (s *Sink) HasRows(ctx context.Context, table sinks.Name, rows sinks.Selection) (bool, error) {
	c, err := s.file.session(ctx)
	if err != nil {
		return false, err
	}
	defer c.release()
	found, err := c.Select(ctx, build.FindRow(table, rows))
	if err != nil {
		return false, c.readError(ctx, err, table)
	}
	return len(found) > 0, nil
}

// onlyChangeRows reports whether the steps need no DDL, which DuckDB cannot commit after an UPDATE or a DELETE.
func onlyChangeRows(steps []sinks.Step) bool {
	withoutDDL := []sinks.StepKind{sinks.FillColumn, sinks.UpdateRows, sinks.RemoveRows, sinks.SetKey}
	return !slices.ContainsFunc(steps, func(s sinks.Step) bool { return !slices.Contains(withoutDDL, s.Kind) })
}

// changeRows runs an UpdateRows or RemoveRows step. It goes by the columns as they are.
func (c *session) changeRows(ctx context.Context, step sinks.Step, later []sinks.Step) error {
	table, err := c.describe(ctx, step.Table)
	if err != nil {
		return err
	}
	if table == nil {
		return sqlgen.Refused(step, "there is no such table", false)
	}
	if !onlyChangeRows(later) {
		return c.changeByCopy(ctx, step, table.Columns)
	}
	statements, err := planner{build}.planRows(step, table.Columns)
	if err != nil {
		return err
	}
	return c.run(ctx, statements...)
}

// planRows returns the statements of an UpdateRows or RemoveRows step. The table's columns may be nil.
func (p planner) planRows(step sinks.Step, columns []sinks.Column) ([]string, error) {
	if step.Kind == sinks.RemoveRows {
		return []string{p.Remove(step)}, nil
	}
	changes, err := p.Changes(step, columns, p.fillValue)
	if len(changes) == 0 {
		return nil, err
	}
	return []string{p.Update(p.Table(step.Table), step, changes)}, nil
}

// changeByCopy replaces the table with a changed copy, after which DDL can commit.
// Rewriting columns by ALTER, as a fill does, would let NULL into one that is NOT NULL.
func (c *session) changeByCopy(ctx context.Context, step sinks.Step, columns []sinks.Column) error {
	rows, err := planner{build}.rowsAfter(step, columns)
	if err != nil || rows == "" {
		return err
	}
	indexes, err := c.indexes(ctx, step.Table)
	if err != nil {
		return err
	}
	if len(indexes) > 0 { // The table had another name when indexes were detached.
		return sqlgen.CannotFollow(sqlgen.Refused(step, "the table must be copied", false), "index "+indexes[0].name)
	}
	comments, err := c.comments(ctx, step.Table)
	if err != nil {
		return err
	}
	return c.remake(ctx, step.Table, comments, rows)
}

// rowsAfter selects the table's rows as the step leaves them. It is empty if the step does nothing.
func (p planner) rowsAfter(step sinks.Step, columns []sinks.Column) (string, error) {
	table, selected := p.Table(step.Table), p.SelectedRows(step)
	if step.Kind == sinks.RemoveRows {
		return fmt.Sprintf("SELECT * FROM %s WHERE (%s) IS NOT TRUE", table, selected), nil
	}
	changes, err := p.Changes(step, columns, p.fillValue)
	if len(changes) == 0 {
		return "", err
	}
	items := make([]string, len(changes))
	for i, c := range changes {
		value := sqlgen.Cast(c.Value, c.Column.Native)
		items[i] = fmt.Sprintf("CASE WHEN %s THEN %s ELSE %s END AS %[3]s", selected, value, p.Quote(c.Column.Name))
	}
	return fmt.Sprintf("SELECT * REPLACE (%s) FROM %s", strings.Join(items, ", "), table), nil
}
