//go:build cgo

package duckdb

import (
	"context"
	"encoding/hex"
	"fmt"
	"strconv"

	driver "github.com/duckdb/duckdb-go/v2"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/sqlgen"
)

// Alter implements sinks.Sink, in one transaction.
func (s *Sink) Alter(ctx context.Context, next sinks.Checkpoint, steps []sinks.Step) error {
	return s.alter(ctx, sqlgen.Origin{}, next, steps)
}

// AlterFrom implements sinks.ProgressComparer.
func (s *Sink) AlterFrom(ctx context.Context, from []byte, next sinks.Checkpoint, steps []sinks.Step) error {
	return s.alter(ctx, sqlgen.OriginAt(from), next, steps)
}

func (s *Sink) alter(ctx context.Context, origin sqlgen.Origin, next sinks.Checkpoint, steps []sinks.Step) error {
	return s.file.administer(ctx, func(c *session) error {
		if err := c.ledger().Save(ctx, origin, next); err != nil {
			return fmt.Errorf("store the checkpoint of table %q: %w", next.Table, err)
		}
		return c.runSteps(ctx, steps)
	})
}

func (c *session) runSteps(ctx context.Context, steps []sinks.Step) error {
	built := &dependents{session: c}
	for i, step := range steps {
		if err := built.detach(ctx, steps, i); err != nil {
			return stepError(err, step)
		}
	}
	for i, step := range steps {
		if onlyChangeRows(steps[i:]) { // No index can be made after an UPDATE.
			if err := built.reattach(ctx); err != nil {
				return err
			}
		}
		if err := c.runStep(ctx, steps, i); err != nil {
			return stepError(err, step)
		}
		built.follow(step)
	}
	return built.reattach(ctx)
}

func (c *session) runStep(ctx context.Context, steps []sinks.Step, i int) error {
	switch step := steps[i]; {
	case step.Kind == sinks.RetypeColumn:
		return c.retype(ctx, step)
	case step.Kind == sinks.UpdateRows, step.Kind == sinks.RemoveRows:
		return c.changeRows(ctx, step, steps[i+1:])
	case step.Kind == sinks.DropTable && sqlgen.IsOld(step.Table.Table), step.Kind == sinks.DropColumn && sqlgen.IsOld(step.Column.Name):
		if err := c.requireUnread(ctx, step); err != nil {
			return err
		}
	case step.Kind == sinks.SetKey && len(step.Key) > 0:
		bad, err := c.selectSQL(ctx, build.FindBadKey(step))
		if len(bad) > 0 {
			return sqlgen.KeyError(step)
		}
		return err
	}
	statements, err := planner{build}.plan(steps, i)
	if err != nil {
		return err
	}
	if err := c.run(ctx, statements...); err != nil {
		return err
	}
	if _, replaced := build.Successor(steps, i); steps[i].Kind == sinks.RenameColumn && !replaced {
		return c.keepOldName(ctx, steps[i])
	}
	return nil
}

// retype goes by the column as it is, which may not be as step.From says.
func (c *session) retype(ctx context.Context, step sinks.Step) error {
	table, err := c.describe(ctx, step.Table)
	if err != nil {
		return err
	}
	stored, err := build.StoredColumn(step, table)
	if err != nil || stored.Native == build.Native(step.Column.Type) {
		return err
	}
	if query := build.FindLoss(step, stored); query != "" {
		lost, err := c.selectSQL(ctx, query)
		if err != nil {
			return err
		}
		if len(lost) > 0 {
			return sqlgen.LossError(step)
		}
	}
	return c.run(ctx, build.Retype(step, stored.Type))
}

type planner struct{ sqlgen.Builder }

// plan returns the statements of step i. Tables get no primary key: its index
// slows writes and bars changes of type.
func (p planner) plan(steps []sinks.Step, i int) ([]string, error) {
	switch step := steps[i]; step.Kind {
	case sinks.CreateTable:
		return []string{p.CreateSchema(step.Table.Schema), p.CreateTable(step.Table, step.Columns, nil)}, nil
	case sinks.SetKey:
		return nil, nil
	case sinks.RetypeColumn:
		if from := p.Store(step.From); from != p.Store(step.Column.Type) {
			return []string{p.Retype(step, from)}, nil
		}
		return nil, nil
	case sinks.UpdateRows, sinks.RemoveRows:
		return p.planRows(step, nil)
	case sinks.FillColumn:
		return p.fill(step, steps[i+1:])
	}
	sql, err := p.Plain(steps[i])
	return []string{sql}, err
}

// fill is DDL too if any follows, since DuckDB cannot commit DDL after an UPDATE
// of the same table. Else it is an UPDATE, which no index bars.
func (p planner) fill(step sinks.Step, later []sinks.Step) ([]string, error) {
	value, err := p.fillValue(step)
	if err != nil {
		return nil, err
	}
	if onlyChangeRows(later) {
		return []string{p.Fill(step, value)}, nil
	}
	return []string{p.Rewrite(step, fmt.Sprintf("CASE WHEN %s THEN %s ELSE %s END", p.FilledRows(step), value, p.Quote(step.Column.Name)))}, nil
}

// fillValue returns a FillColumn step's value as an expression.
func (p planner) fillValue(step sinks.Step) (string, error) {
	stored := p.Store(step.Column.Type)
	v, err := sqlgen.FillValue(step, stored, dialect{})
	if err != nil {
		return "", err
	}
	return fromStaged(stagedLiteral(stored, v), stored, p.TypeName(stored)), nil
}

// stagedLiteral writes v as scan would stage it.
func stagedLiteral(t schemas.Type, v schemas.Value) string {
	switch {
	case stagedType(t.Kind) == driver.TYPE_BIGINT:
		return strconv.FormatInt(stagedInt(t, v), 10)
	case t.Of != "":
		return build.Text(string(stagedArray(t, v)))
	case t.Kind == schemas.Bytes:
		return build.Unhex(build.Text(hex.EncodeToString(v.Bytes())))
	case t.Kind == schemas.Interval:
		return fmt.Sprintf("to_months(%d) + to_days(%d) + to_microseconds(%d)", v.Months(), v.Days(), v.Int())
	case t.Kind == schemas.TimeTZ:
		return build.Text(string(appendClock(nil, v)))
	}
	return build.Text(schemas.Format(t, v))
}
