package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/internal/printed"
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
	for attempt := 1; ; attempt++ {
		err := s.transact(ctx, func(c *session) error {
			if err := c.ledger().Save(ctx, origin, next); err != nil {
				return fmt.Errorf("store the checkpoint of table %q: %w", next.Table, err)
			}
			built := &dependents{session: c}
			for i, step := range steps {
				if err := c.runStep(ctx, steps, i, built); err != nil {
					return stepError(err, step)
				}
			}
			return built.finish(ctx)
		})
		// The next attempt sees the schema, or the destination's owner, that came in between.
		raced := lostSchemaRace(err) || serverError(err).ConstraintName == destinationIndex
		if !raced || attempt == attempts {
			return err
		}
	}
}

// runStep does the part of a step that depends on what is stored, and then the rest.
func (c *session) runStep(ctx context.Context, steps []sinks.Step, i int, built *dependents) (err error) {
	step := steps[i]
	if step.Kind == sinks.DropTable {
		if possible, err := c.canName(ctx, step.Table); !possible || err != nil {
			return err
		}
	}
	if err := c.checkNames(ctx, step); err != nil {
		return err
	}
	switch step.Kind {
	case sinks.RetypeColumn:
		return c.retype(ctx, step, built)
	case sinks.RenameTable, sinks.RenameColumn:
		err = built.beforeRename(ctx, steps, i)
	case sinks.UpdateRows, sinks.RemoveRows:
		return c.changeRows(ctx, step)
	case sinks.CreateTable:
		err = c.ensureSchema(ctx, step.Table.Schema)
	case sinks.SetKey, sinks.DropColumn:
		err = c.dropKey(ctx, step)
	}
	if err != nil {
		return err
	}
	statements, err := plan(steps, i)
	if err != nil {
		return err
	}
	return c.run(ctx, statements...)
}

// retype goes by the column as it is, which may not be as step.From says.
func (c *session) retype(ctx context.Context, step sinks.Step, built *dependents) error {
	table, err := c.describe(ctx, step.Table)
	if err != nil {
		return err
	}
	stored, err := build.StoredColumn(step, table)
	if err != nil || stored.Type == build.Store(step.Column.Type) {
		return err
	}
	if query := build.FindLoss(step, stored); query != "" {
		// Readers may go on during the scan; a writer could add a value that it misses.
		c.queueSQL("LOCK TABLE " + build.Table(step.Table) + " IN SHARE ROW EXCLUSIVE MODE")
		lost, err := c.selectSQL(ctx, query)
		if err != nil {
			return err
		}
		if len(lost) > 0 {
			return sqlgen.LossError(step)
		}
	}
	if err := built.detach(ctx, step, ""); err != nil {
		return err
	}
	return c.run(ctx, build.Retype(step, stored.Type))
}

// dropKey removes the primary key and the NOT NULL that it brought: for SetKey,
// and for a DropColumn that would take the key with it.
func (c *session) dropKey(ctx context.Context, step sinks.Step) error {
	key, err := c.selectSQL(ctx, `SELECT conname, attname, attidentity FROM pg_constraint
		JOIN pg_attribute ON attrelid = conrelid AND attnum = ANY (conkey)
		WHERE conrelid = to_regclass($1) AND contype = 'p'`, build.Table(step.Table))
	if err != nil || len(key) == 0 {
		return err
	}
	if step.Kind == sinks.DropColumn && !slices.ContainsFunc(key, func(row []string) bool { return row[1] == step.Column.Name }) {
		return nil
	}
	statements := []string{build.AlterTable(step) + "DROP CONSTRAINT " + build.Quote(key[0][0])}
	for _, row := range key {
		if name, identity := row[1], row[2] != ""; !identity && !slices.Contains(step.Key, name) {
			statements = append(statements, build.AlterTable(step)+"ALTER COLUMN "+build.Quote(name)+" DROP NOT NULL")
		}
	}
	return c.run(ctx, statements...)
}

// readable is plan, with what runStep does before it.
func readable(steps []sinks.Step, i int) ([]string, error) {
	statements, err := plan(steps, i)
	switch step := steps[i]; step.Kind {
	case sinks.CreateTable:
		statements = slices.Insert(statements, 0, build.CreateSchema(step.Table.Schema))
	case sinks.SetKey:
		statements = slices.Insert(statements, 0, "-- drop the present primary key, if any, and the NOT NULL of its columns")
	}
	return statements, err
}

// plan returns the statements of step i.
func plan(steps []sinks.Step, i int) ([]string, error) {
	step := steps[i]
	switch {
	case step.Kind == sinks.CreateTable:
		return []string{build.CreateTable(step.Table, step.Columns, step.Key) + storage(step)}, nil
	case step.Kind == sinks.RetypeColumn:
		return []string{build.Retype(step, build.Store(step.From))}, nil
	case step.Kind == sinks.UpdateRows, step.Kind == sinks.RemoveRows:
		return planRows(step, nil)
	case step.Kind == sinks.SetKey && len(step.Key) == 0:
		return nil, nil
	case step.Kind == sinks.SetKey:
		return []string{build.AlterTable(step) + "ADD PRIMARY KEY (" + build.List(step.Key) + ")"}, nil
	case step.Kind == sinks.FillColumn && fillsByDefault(steps, i-1):
		return []string{build.AlterColumn(step) + "DROP DEFAULT"}, nil
	case step.Kind == sinks.FillColumn:
		value, err := fillValue(step)
		return []string{build.Fill(step, value)}, err
	}
	sql, err := build.Plain(step)
	if err != nil || !fillsByDefault(steps, i) {
		return []string{sql}, err
	}
	value, err := fillValue(steps[i+1])
	return []string{sql + " DEFAULT " + value}, err
}

const wideTable = 100

// storage leaves room in each page of a keyed table, so that most updates touch no index.
func storage(step sinks.Step) string {
	var settings []string
	if len(step.Key) > 0 {
		settings = append(settings, "fillfactor = 80")
	}
	// A wide row passes 2 kB with short values alone, which PostgreSQL would try to compress or move out, one by one.
	if len(step.Columns) >= wideTable {
		settings = append(settings, "toast_tuple_target = 8160")
	}
	if settings == nil {
		return ""
	}
	return " WITH (" + strings.Join(settings, ", ") + ")"
}

// fillsByDefault reports whether step i adds a column that the next one fills
// in all rows. A default does that without touching them.
func fillsByDefault(steps []sinks.Step, i int) bool {
	if i < 0 || i+1 >= len(steps) {
		return false
	}
	add, fill := steps[i], steps[i+1]
	return add.Kind == sinks.AddColumn && fill.Kind == sinks.FillColumn &&
		fill.Source == "" && add.Table == fill.Table && add.Column.Name == fill.Column.Name
}

// fillValue returns a FillColumn step's value as a literal.
func fillValue(step sinks.Step) (string, error) {
	stored := build.Store(step.Column.Type)
	value, err := sqlgen.FillValue(step, stored, dialect{})
	if err != nil {
		return "", err
	}
	return build.Text(printed.ForPostgres(stored, value)), nil
}
