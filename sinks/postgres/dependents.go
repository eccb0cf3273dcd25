package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/sqlgen"
)

// dependents keeps what people have built on a table through one Alter. PostgreSQL ties
// a view to a table and its columns, not to their names. So a view bars a change of
// type, and would go on reading a table or a column that is moved aside.
type dependents struct {
	session *session
	// detached is in the order of the steps.
	detached []detachedViews
	replaced []replacedTable
}

// detachedViews wait to be made again, since they were in a step's way.
type detachedViews struct {
	step  sinks.Step
	views []view
}

// replacedTable is one that a step moved aside for another.
type replacedTable struct {
	step      sinks.Step
	additions []addition
	// indexed is set if the other has its indexes already.
	indexed bool
}

// beforeRename prepares for step i, which renames a table or a column.
func (d *dependents) beforeRename(ctx context.Context, steps []sinks.Step, i int) error {
	step := steps[i]
	successor, replaced := build.Successor(steps, i)
	switch {
	case !replaced && step.Kind == sinks.RenameTable:
		return nil
	case !replaced: // Views follow this by themselves, but the text of a detached one would not.
		return d.reattach(ctx)
	case step.Kind == sinks.RenameColumn:
		return d.detach(ctx, step, "")
	}
	if err := d.session.requireOnlyViews(ctx, step); err != nil {
		return err
	}
	var filledCopy string
	if successor.Kind == sinks.RenameTable {
		// Indexes come first, while readers can still go on.
		filledCopy = build.Table(successor.Table)
		if err := d.session.copyIndexes(ctx, step, step.Table, successor.Table); err != nil {
			return err
		}
	}
	additions, err := d.session.additions(ctx, build.Table(step.Table))
	if err != nil {
		return err
	}
	d.replaced = append(d.replaced, replacedTable{step: step, additions: additions, indexed: filledCopy != ""})
	return d.detach(ctx, step, filledCopy)
}

// boundReadersSQL names what is bound to table $1 as a view is, and is neither one nor the table's own.
const boundReadersSQL = `SELECT DISTINCT pg_describe_object(classid, objid, 0) FROM pg_depend
	WHERE refclassid = 'pg_class'::regclass AND refobjid = to_regclass($1) AND (classid = 'pg_proc'::regclass
		OR classid = 'pg_policy'::regclass AND objid IN (SELECT oid FROM pg_policy WHERE polrelid <> refobjid)
		OR classid = 'pg_rewrite'::regclass AND objid IN (SELECT oid FROM pg_rewrite WHERE rulename <> '_RETURN' AND ev_class <> refobjid))
	ORDER BY 1`

// requireOnlyViews blocks the replacing of a table that a function, or another table's policy or rule, would go on reading.
func (c *session) requireOnlyViews(ctx context.Context, step sinks.Step) error {
	readers, err := c.selectSQL(ctx, boundReadersSQL, build.Table(step.Table))
	if err != nil || len(readers) == 0 {
		return err
	}
	return sqlgen.Refused(step, strings.Join(slices.Concat(readers...), ", ")+" would go on reading the old copy; drop that now, and make it again after the swap", false)
}

// detach takes the views of a step's table or column out of its way. It locks
// them from the top down and before the table, as readers do, so that none deadlocks.
func (d *dependents) detach(ctx context.Context, step sinks.Step, successor string) error {
	views, err := d.session.views(ctx, step.Table, step.Column.Name, successor)
	if err == nil && successor != "" && slices.ContainsFunc(views, func(v view) bool { return !v.allowed }) {
		// Its owner cannot replace it at the right moment, and must drop it with the views on top.
		views, err = d.session.views(ctx, step.Table, step.Column.Name, "")
	}
	if err != nil {
		return err
	}
	if err := checkAllowed(step, views); err != nil {
		return err
	}
	for _, v := range slices.Backward(views) {
		statement := v.replace() // which only locks it, for now
		if v.remade {
			statement = v.drop()
		}
		if err := d.session.run(ctx, statement); err != nil {
			return cannotFollow(err, step, "view "+v.name)
		}
	}
	d.detached = append(d.detached, detachedViews{step, views})
	return nil
}

// finish follows the last step.
func (d *dependents) finish(ctx context.Context) error {
	// Tables come first, since a materialized view is filled with its owner's grants.
	for _, t := range d.replaced {
		if err := d.session.furnish(ctx, t.step.Table, t.additions); err != nil {
			return cannotFollow(err, t.step, "a grant or a row security policy")
		}
		if t.indexed {
			continue
		}
		if err := d.session.copyIndexes(ctx, t.step, sqlgen.Renamed(t.step), t.step.Table); err != nil {
			return err
		}
	}
	if err := d.reattach(ctx); err != nil {
		return err
	}
	for _, t := range d.replaced {
		late, err := d.session.views(ctx, sqlgen.Renamed(t.step), "", "")
		if err != nil {
			return err
		}
		if len(late) > 0 { // The next attempt finds it in time.
			return fmt.Errorf("view %s was made while %s was being replaced", late[0].name, t.step.Table)
		}
	}
	return nil
}

// reattach goes backwards, since a view that was detached earlier may read one that was later.
func (d *dependents) reattach(ctx context.Context) error {
	groups := d.detached
	d.detached = nil
	slices.Reverse(groups)
	// No materialized view is filled until every view reads what it should.
	for _, stage := range []func(context.Context, view) error{d.define, d.fill} {
		for _, group := range groups {
			for _, v := range group.views {
				if err := stage(ctx, v); err != nil {
					return cannotFollow(err, group.step, "view "+v.name)
				}
			}
		}
	}
	return nil
}

func (d *dependents) define(ctx context.Context, v view) error {
	if !v.remade {
		return d.session.run(ctx, v.replace())
	}
	d.session.queueSQL(v.create())
	if err := d.session.revokeAll(ctx, v.name); err != nil {
		return err
	}
	return d.session.run(ctx, v.furnish()...)
}

func (d *dependents) fill(ctx context.Context, v view) error {
	if !v.materialized || !v.populated {
		return nil
	}
	return d.session.run(ctx, v.refresh())
}
