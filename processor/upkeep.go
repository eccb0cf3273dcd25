package processor

import (
	"context"
	"slices"
	"time"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/sinks"
)

// Leftover is an old copy of a table, or a column with old values. Nothing is written to either any more.
type Leftover struct {
	// Table is the one that it is of, as commands name it, and Name is what a control.Prune takes.
	Table string `json:"table"`
	Name  string `json:"name"`
	// Kind is table or column.
	Kind string `json:"kind"`
	// Since is zero for one that the first release has set aside.
	Since time.Time `json:"since,omitzero"`
	// Size is zero unless the sink is a sinks.Sizer.
	sinks.Size
}

// Leftovers lists those of a table, given by its name or its topic. It changes nothing.
func (g *Gate) Leftovers(ctx context.Context, table string) (found []Leftover, err error) {
	t, err := g.detached(table)
	if err == nil {
		err = t.Read(ctx)
	}
	if err != nil {
		return nil, err
	}
	f := t.Committed()
	for _, a := range f.State.Leftovers(f.Live, f.Dialect) {
		l := Leftover{Table: f.Route.ID, Name: a.String(), Kind: "column", Since: a.At}
		if a.Column == "" {
			l.Kind = "table"
			if live, err := g.pipeline.Warehouse.Describe(ctx, a.Table); err != nil {
				return nil, err
			} else if live == nil {
				continue
			}
		}
		if l.Size, err = g.pipeline.Warehouse.Size(ctx, a.Table, a.Column); err != nil {
			return nil, err
		}
		found = append(found, l)
	}
	return found, nil
}

// Perform claims the tables of the control.Prune or control.Remove at an offset, and carries that out. It is for when no member runs.
func (g *Gate) Perform(ctx context.Context, command int64) error {
	var tasks []control.Task
	g.cfg.Control.View(func(s *control.State) { tasks = slices.Clone(s.Pipeline(g.cfg.Pipeline).Tasks) })
	for _, task := range tasks {
		if task.Command.Offset != command || task.Outcome != "" {
			continue
		}
		t := g.pipeline.Table(policy.Route{Table: task.Table, ID: task.TableKey()})
		if err := t.Claim(ctx, nil); err != nil {
			return err
		}
		t.ReadOrders()
		if _, err := t.Perform(ctx, task, nil, false); err != nil {
			return err
		}
	}
	return nil
}
