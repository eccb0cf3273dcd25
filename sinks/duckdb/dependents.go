//go:build cgo

package duckdb

import (
	"context"
	"fmt"
	"slices"

	driver "github.com/duckdb/duckdb-go/v2"

	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/sqlgen"
)

// dependents keeps a table's indexes and comments through one Alter. DuckDB refuses most
// DDL on a table that has an index, so the indexes are taken off first, and made again after.
type dependents struct {
	session  *session
	detached []detached
}

// detached is what waits to be put back on the table of a step.
type detached struct {
	step     sinks.Step
	indexes  []index
	comments []comment
}

type index struct {
	// name is quoted.
	name string
	// head and expressions make up its CREATE INDEX.
	head, expressions string
	comment           string
}

func (c *session) indexes(ctx context.Context, table sinks.Name) ([]index, error) {
	rows, err := c.aboutTable(ctx, "SELECT index_name, sql, comment, if(is_unique, 'UNIQUE INDEX', 'INDEX') FROM duckdb_indexes() WHERE"+named, table)
	indexes := make([]index, len(rows))
	for i, row := range rows {
		head := fmt.Sprintf("CREATE %s %s ON %s (", row[3], build.Quote(row[0]), build.Table(table))
		_, expressions := cutUnquoted(row[1], "(")
		name := build.Table(sinks.Name{Schema: table.Schema, Table: row[0]})
		indexes[i] = index{name: name, head: head, expressions: expressions, comment: row[2]}
	}
	return indexes, err
}

// detach clears the way for step i. It must come before any step has run.
func (d *dependents) detach(ctx context.Context, steps []sinks.Step, i int) error {
	step := steps[i]
	_, replaced := build.Successor(steps, i)
	replaced = replaced && step.Kind == sinks.RenameTable
	if !replaced && !barredByIndex(steps, i) {
		return nil
	}
	indexes, err := d.session.indexes(ctx, step.Table)
	if err != nil || len(indexes) == 0 && !replaced {
		return err
	}
	comments, err := d.session.comments(ctx, step.Table)
	if err != nil {
		return err
	}
	if !replaced {
		d.detached = append(d.detached, detached{step: step, indexes: indexes})
		return d.session.remake(ctx, step.Table, comments, "FROM "+build.Table(step.Table))
	}
	d.detached = append(d.detached, detached{step: step, indexes: indexes, comments: comments})
	for _, x := range indexes {
		if err := d.session.run(ctx, "DROP INDEX "+x.name); err != nil {
			return err
		}
	}
	return nil
}

func barredByIndex(steps []sinks.Step, i int) bool {
	step := steps[i]
	switch step.Kind {
	case sinks.RetypeColumn:
		return build.Store(step.From) != build.Store(step.Column.Type)
	case sinks.FillColumn, sinks.UpdateRows, sinks.RemoveRows:
		return !onlyChangeRows(steps[i:])
	}
	return step.Kind == sinks.RenameColumn || step.Kind == sinks.DropColumn
}

// remake replaces a table with a copy that has no index. DROP INDEX will not do: the index bars a change
// of type until the commit, and DuckDB 1.5 crashes on one that was dropped and made around an ALTER, once it has replayed its log.
// The copy has what the query rows selects.
func (c *session) remake(ctx context.Context, name sinks.Name, comments []comment, rows string) error {
	definition, err := c.aboutTable(ctx, "SELECT sql FROM duckdb_tables() WHERE"+named, name)
	if err != nil {
		return err
	}
	_, columns := cutUnquoted(definition[0][0], "(")
	table := build.Table(name)
	spare := build.Table(sinks.Name{Schema: name.Schema, Table: "_dg_spare_" + name.Table})
	if err := c.run(ctx, "CREATE TABLE "+spare+" AS "+rows, "DROP TABLE "+table, "CREATE TABLE "+table+" ("+columns); err != nil {
		return err
	}
	if err := c.restoreComments(ctx, name, comments); err != nil {
		return err
	}
	return c.run(ctx, "INSERT INTO "+table+" FROM "+spare, "DROP TABLE "+spare)
}

// follow takes in a step that has run.
func (d *dependents) follow(step sinks.Step) {
	for i := range d.detached {
		waiting := &d.detached[i]
		if waiting.step.Table != step.Table {
			continue
		}
		switch step.Kind {
		case sinks.DropColumn:
			waiting.indexes = slices.DeleteFunc(waiting.indexes, func(x index) bool { return mentions(x.expressions, step.Column.Name) })
		case sinks.RenameColumn:
			for j, x := range waiting.indexes {
				waiting.indexes[j].expressions = renameIn(x.expressions, step.Column.Name, step.NewName)
			}
		}
	}
}

// reattach puts back all that was detached.
func (d *dependents) reattach(ctx context.Context) error {
	for _, waiting := range d.detached {
		if err := d.session.restoreComments(ctx, waiting.step.Table, waiting.comments); err != nil {
			return stepError(err, waiting.step)
		}
		for _, x := range waiting.indexes {
			if err := d.createIndex(ctx, waiting.step, x); err != nil {
				return err
			}
		}
	}
	d.detached = nil
	return nil
}

func (d *dependents) createIndex(ctx context.Context, step sinks.Step, x index) error {
	err := d.session.run(ctx, x.head+x.expressions)
	if step.Kind == sinks.RenameTable && hasType(err, driver.ErrorTypeBinder) {
		return nil // The new table lacks its column.
	}
	if err == nil && x.comment != "" {
		err = d.session.run(ctx, fmt.Sprintf("COMMENT ON INDEX %s IS %s", x.name, build.Text(x.comment)))
	}
	if err != nil {
		return sqlgen.CannotFollow(stepError(err, step), "index "+x.name)
	}
	return nil
}
