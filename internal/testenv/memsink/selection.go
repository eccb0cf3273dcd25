package memsink

import (
	"context"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/driftgate/driftgate/internal/cast"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

var _ sinks.RowSelector = (*Sink)(nil)

// HasRows implements sinks.RowSelector.
func (s *Sink) HasRows(ctx context.Context, name sinks.Name, rows sinks.Selection) (bool, error) {
	return answer(ctx, s, HasRows, func() (bool, error) {
		t := s.committed.Load().tables[name]
		if t == nil {
			return false, nil
		}
		selected := t.selector(rows)
		if selected == nil {
			return false, fmt.Errorf("%s: %w", name, sinks.ErrStale)
		}
		return slices.ContainsFunc(t.rows, selected), nil
	})
}

// selector returns a test for the selected rows, or nil if the table lacks a column that it needs.
func (t *table) selector(rows sinks.Selection) func(row) bool {
	position := t.find(sinks.PositionColumn)
	source := t.find(sinks.SourceColumn)
	unavailable := t.find(sinks.UnavailableColumn)
	deleted := t.find(sinks.DeletedColumn)
	if rows.Before != nil && position < 0 || rows.Source != "" && source < 0 || rows.Unavailable && unavailable < 0 || rows.Live && deleted < 0 {
		return nil
	}
	// Hexadecimal text sorts as its bytes do, and the empty text of a NULL comes before it all.
	before := `\x` + hex.EncodeToString(rows.Before)
	return func(r row) bool {
		return (rows.Before == nil || r[position].text < before) &&
			(rows.Source == "" || r[source].text == rows.Source) &&
			(!rows.Unavailable || r[unavailable].present) &&
			(!rows.Live || r[deleted].text != "true")
	}
}

// changeRows does an UpdateRows or RemoveRows step.
func (t *table) changeRows(step sinks.Step) error {
	selected := t.selector(step.Rows)
	if selected == nil {
		return refused(step, "the table lacks a column that selects the rows")
	}
	if step.Kind == sinks.RemoveRows {
		t.rows = slices.DeleteFunc(t.rows, selected)
		return nil
	}
	before := slices.Clone(t.rows)
	assigned := map[string]bool{}
	for _, a := range step.Set {
		step.Column = a.Column
		if assigned[a.Column.Name] || slices.Contains(t.key, a.Column.Name) {
			return refused(step, "it is assigned twice, or is in the key")
		}
		assigned[a.Column.Name] = true
		if err := t.assign(a, before, selected); err != nil {
			return refused(step, err.Error())
		}
	}
	return nil
}

// assign makes one assignment, and reads only the rows as they were before the step.
func (t *table) assign(a sinks.Assignment, before []row, selected func(row) bool) error {
	place := t.find(a.Column.Name)
	if place < 0 {
		return fmt.Errorf("there is no column %q", a.Column.Name)
	}
	value, err := t.valueOf(a, t.columns[place].Type)
	if err != nil {
		return err
	}
	for i, r := range before {
		if !selected(r) {
			continue
		}
		c, err := value(r)
		if err != nil {
			return err
		}
		t.set(i, place, c)
	}
	return nil
}

// valueOf returns what an assignment gives a row, in the stored type.
func (t *table) valueOf(a sinks.Assignment, stored schemas.Type) (func(row) (cell, error), error) {
	if a.From == "" {
		text, err := cast.Respell(a.Value, stored)
		return func(row) (cell, error) { return textCell(text), nil }, err
	}
	from := t.find(a.From)
	if from < 0 {
		return nil, fmt.Errorf("there is no column %q", a.From)
	}
	return func(r row) (cell, error) {
		if !r[from].present {
			return cell{}, nil
		}
		text, err := cast.Convert(r[from].text, t.columns[from].Type, stored)
		return textCell(text), err
	}, nil
}
