package memsink

import (
	"context"
	"fmt"

	"github.com/driftgate/driftgate/sinks"
)

// Alter implements sinks.Sink.
func (s *Sink) Alter(ctx context.Context, next sinks.Checkpoint, steps []sinks.Step) error {
	return s.alter(ctx, fence{lease: next.Lease}, next, steps)
}

// AlterFrom implements sinks.ProgressComparer.
func (s *Sink) AlterFrom(ctx context.Context, from []byte, next sinks.Checkpoint, steps []sinks.Step) error {
	return s.alter(ctx, fence{lease: next.Lease, compare: true, from: from}, next, steps)
}

func (s *Sink) alter(ctx context.Context, f fence, next sinks.Checkpoint, steps []sinks.Step) error {
	change := func(draft *state) error {
		if err := f.check(draft); err != nil {
			return err
		}
		if err := draft.save(next); err != nil {
			return err
		}
		for _, step := range steps {
			if err := draft.runStep(step); err != nil {
				return err
			}
		}
		return nil
	}
	return s.call(ctx, Alter, func() error { return s.update(change) })
}

func (s *state) runStep(step sinks.Step) error {
	stored := s.tables[step.Table]
	switch {
	case step.Kind == sinks.DropTable:
		delete(s.tables, step.Table)
		return nil
	case step.Kind == sinks.CreateTable && stored != nil:
		return refused(step, "the table exists")
	case step.Kind == sinks.CreateTable:
		stored = &table{}
	case stored == nil:
		return refused(step, "there is no such table")
	case step.Kind == sinks.RenameTable:
		return s.renameTable(step)
	}
	changed := stored.clone()
	if err := changed.runStep(step); err != nil {
		return err
	}
	changed.stamp()
	s.tables[step.Table] = changed
	return nil
}

func (s *state) renameTable(step sinks.Step) error {
	name := sinks.Name{Schema: step.Table.Schema, Table: step.NewName}
	if s.tables[name] != nil {
		return refused(step, "the new name is taken")
	}
	s.tables[name] = s.tables[step.Table]
	delete(s.tables, step.Table)
	return nil
}

// refused blocks a step that does not suit the table.
func refused(step sinks.Step, reason string) error {
	return &sinks.BlockedError{Column: step.Column.Name, Reason: fmt.Sprintf("%s: %s", describeStep(step), reason)}
}

// lossy blocks a step because of the stored rows.
func lossy(step sinks.Step, reason string) error {
	return &sinks.BlockedError{Column: step.Column.Name, Reason: fmt.Sprintf("%s: %s", describeStep(step), reason), Lossy: true}
}
