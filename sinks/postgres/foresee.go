package postgres

import (
	"context"
	"fmt"
	"slices"

	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/sqlgen"
)

// CheckSteps implements sinks.StepChecker. It finds names that the encoding lacks, and views that are in the way.
func (s *Sink) CheckSteps(ctx context.Context, steps []sinks.Step) error {
	return s.transact(ctx, func(c *session) error {
		for i := range steps {
			if err := c.checkStep(ctx, steps, i); err != nil {
				return err
			}
		}
		return nil
	})
}

func (c *session) checkStep(ctx context.Context, steps []sinks.Step, i int) error {
	step := steps[i]
	if err := c.checkNames(ctx, step); err != nil {
		return err
	}
	_, replaced := build.Successor(steps, i)
	retyped := step.Kind == sinks.RetypeColumn && build.Store(step.From) != build.Store(step.Column.Type)
	dropped := step.Kind == sinks.DropColumn || step.Kind == sinks.DropTable
	if !replaced && !retyped && !dropped {
		return nil
	}
	views, err := c.views(ctx, step.Table, presentName(steps, i), "")
	switch {
	case err != nil:
		return fmt.Errorf("find the views of %s: %w", step.Table, err)
	case dropped && len(views) > 0:
		return sqlgen.Refused(step, "view "+views[0].name+" uses it", false)
	}
	return checkAllowed(step, views)
}

// presentName returns the name that step i's column has before any step is run.
func presentName(steps []sinks.Step, i int) string {
	name := steps[i].Column.Name
	for _, earlier := range slices.Backward(steps[:i]) {
		if earlier.Kind == sinks.RenameColumn && earlier.Table == steps[i].Table && earlier.NewName == name {
			name = earlier.Column.Name
		}
	}
	return name
}
