// Package alter turns the steps of an Alter into a plan. It rewrites rows where a step needs that, and commits nothing.
package alter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/iceberg-go"

	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/iceberg/internal/catalog"
	"github.com/driftgate/driftgate/sinks/iceberg/internal/edit"
	"github.com/driftgate/driftgate/sinks/iceberg/internal/ledger"
)

// Planner is for one Alter.
type Planner struct {
	Catalog catalog.Catalog
	// Edit starts a draft. It fails with a *sinks.BlockedError for a table that cannot be written.
	Edit func(context.Context, *catalog.Table) (edit.Editor, error)
	// Properties are those of a new table.
	Properties iceberg.Properties
	// SkipRows makes a dry run, which reads and writes no rows.
	SkipRows bool

	// named has what each name that a step has used stands for by now. Nil is no table.
	named   map[sinks.Name]*subject
	editors []edit.Editor
	moves   []ledger.Move
}

// subject is a table as the steps so far have left it.
type subject struct {
	// stored is nil for one that a step has created, and editor until a step changes a stored one.
	stored *catalog.Table
	editor *edit.Editor
	schema *iceberg.Schema
}

// Plan fails with a *sinks.BlockedError if a step does not suit the tables.
func (p *Planner) Plan(ctx context.Context, steps []sinks.Step) (plan ledger.Plan, err error) {
	p.named = map[sinks.Name]*subject{}
	for _, step := range steps {
		var refusal *sinks.DataError
		switch err := p.run(ctx, step); {
		case errors.Is(err, sinks.ErrStale):
			return plan, blocked(step, "it lacks a column that the step needs")
		case errors.As(err, &refusal):
			return plan, blocked(step, refusal.Reason)
		case err != nil:
			return plan, err
		}
	}
	for _, e := range p.editors {
		if p.SkipRows || !e.Changed() {
			continue
		}
		staged, err := e.Stage(ctx)
		if err != nil {
			return plan, err
		}
		plan.Snapshots = append(plan.Snapshots, staged)
	}
	plan.Moves = p.moves
	for name, s := range p.named {
		if s != nil && s.stored == nil {
			plan.Creations = append(plan.Creations, ledger.Creation{Name: name, Schema: s.schema, Properties: p.Properties})
		}
	}
	// A parent's name begins its children's, so it comes first.
	slices.SortFunc(plan.Creations, func(a, b ledger.Creation) int { return cmp.Compare(a.Name.Table, b.Name.Table) })
	return plan, nil
}

// Discard removes the files of a plan that was not committed.
func (p *Planner) Discard() {
	for _, e := range p.editors {
		e.Discard()
	}
}

func blocked(step sinks.Step, reason string) error {
	return &sinks.BlockedError{Column: step.Column.Name, Reason: fmt.Sprintf("%s of %s: %s", step.Kind, step.Table, reason)}
}

func (p *Planner) find(ctx context.Context, name sinks.Name) (*subject, error) {
	if s, known := p.named[name]; known {
		return s, nil
	}
	t, err := p.Catalog.Load(ctx, name)
	if t != nil {
		p.named[name] = &subject{stored: t, schema: t.CurrentSchema()}
	}
	return p.named[name], err
}

func (p *Planner) run(ctx context.Context, step sinks.Step) error {
	s, err := p.find(ctx, step.Table)
	switch {
	case err != nil:
		return err
	case step.Kind == sinks.CreateTable && s != nil:
		return blocked(step, "it exists already")
	case step.Kind == sinks.CreateTable:
		p.named[step.Table] = &subject{schema: newSchema(step.Columns, step.Key)}
		return nil
	case step.Kind == sinks.DropTable:
		p.move(s, step.Table, sinks.Name{})
		return nil
	case s == nil:
		return blocked(step, "there is no such table")
	case step.Kind == sinks.RenameTable:
		to := sinks.Name{Schema: step.Table.Schema, Table: step.NewName}
		if taken, err := p.find(ctx, to); taken != nil || err != nil {
			return cmp.Or(err, blocked(step, "another table has the name "+to.String()))
		}
		p.move(s, step.Table, to)
		p.named[to] = s
		return nil
	}
	if s.stored != nil && s.editor == nil {
		e, err := p.Edit(ctx, s.stored)
		if err != nil {
			return err
		}
		s.editor, p.editors = &e, append(p.editors, e)
	}
	return change{subject: s, step: step, hasRows: s.stored != nil && !p.SkipRows}.run(ctx)
}

func (p *Planner) move(s *subject, from, to sinks.Name) {
	if p.named[from] = nil; s != nil && s.stored != nil {
		p.moves = append(p.moves, ledger.Move{UUID: s.stored.TableUUID(), From: from, To: to})
	}
}
