package memsink

import (
	"fmt"
	"slices"

	"github.com/driftgate/driftgate/internal/cast"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

// runStep does a step that changes the table's columns, key or rows.
func (t *table) runStep(step sinks.Step) error {
	switch step.Kind {
	case sinks.CreateTable:
		return t.create(step)
	case sinks.AddColumn:
		return t.addColumn(step, step.Column)
	case sinks.SetKey:
		return t.setKey(step)
	case sinks.UpdateRows, sinks.RemoveRows:
		return t.changeRows(step)
	case sinks.FillColumn:
		return t.onColumn(step, t.fillColumn)
	case sinks.DropColumn:
		return t.onColumn(step, t.dropColumn)
	case sinks.RenameColumn:
		return t.onColumn(step, t.renameColumn)
	case sinks.RetypeColumn:
		return t.onColumn(step, t.retypeColumn)
	}
	return refused(step, "this sink knows no such kind of step")
}

func (t *table) onColumn(step sinks.Step, run func(step sinks.Step, place int) error) error {
	place := t.find(step.Column.Name)
	if place < 0 {
		return refused(step, "there is no such column")
	}
	return run(step, place)
}

func storedColumn(c sinks.Column) sinks.Column {
	c.Type = dialect{}.Store(c.Type)
	c.Native = c.Type.String()
	return c
}

func (t *table) create(step sinks.Step) error {
	for _, c := range step.Columns {
		if err := t.addColumn(step, c); err != nil {
			return err
		}
	}
	return t.setKey(step)
}

func (t *table) addColumn(step sinks.Step, c sinks.Column) error {
	if t.find(c.Name) >= 0 {
		return refused(step, fmt.Sprintf("column %q exists", c.Name))
	}
	t.columns = append(t.columns, storedColumn(c))
	for i, r := range t.rows {
		t.rows[i] = slices.Concat(r, row{{}})
	}
	return nil
}

func (t *table) setKey(step sinks.Step) error {
	var places []int
	for _, name := range step.Key {
		place := t.find(name)
		if place < 0 {
			return refused(step, fmt.Sprintf("there is no column %q", name))
		}
		places = append(places, place)
	}
	if len(places) > 0 && !t.unique(places) {
		return lossy(step, "rows collide or hold NULL under the key")
	}
	t.key = slices.Clone(step.Key)
	return nil
}

func (t *table) unique(places []int) bool {
	seen := map[string]bool{}
	for _, r := range t.rows {
		key, ok := t.keyOf(r, places)
		if !ok || seen[key] {
			return false
		}
		seen[key] = true
	}
	return true
}

func (t *table) fillColumn(step sinks.Step, place int) error {
	stored := t.columns[place].Type
	v, err := schemas.Parse(stored, step.Value)
	if err != nil {
		return refused(step, err.Error())
	}
	source := t.find(sinks.SourceColumn)
	if step.Source != "" && source < 0 {
		return refused(step, "the table has no column for the source")
	}
	value := textCell(schemas.Format(stored, v))
	for i, r := range t.rows {
		if step.Source == "" || r[source].text == step.Source {
			t.set(i, place, value)
		}
	}
	return nil
}

// dropColumn takes the whole key away with one of its columns.
func (t *table) dropColumn(step sinks.Step, place int) error {
	if slices.Contains(t.key, step.Column.Name) {
		t.key = nil
	}
	t.columns = slices.Delete(t.columns, place, place+1)
	for i, r := range t.rows {
		t.rows[i] = slices.Concat(r[:place], r[place+1:])
	}
	return nil
}

func (t *table) renameColumn(step sinks.Step, place int) error {
	if t.find(step.NewName) >= 0 {
		return refused(step, "the new name is taken")
	}
	if at := slices.Index(t.key, step.Column.Name); at >= 0 {
		t.key[at] = step.NewName
	}
	t.columns[place].Name = step.NewName
	return nil
}

// retypeColumn goes by the column as it is, which may not be as step.From says.
func (t *table) retypeColumn(step sinks.Step, place int) error {
	next := storedColumn(step.Column)
	for i, r := range t.rows {
		if !r[place].present {
			continue
		}
		text, ok := cast.Exactly(r[place].text, t.columns[place].Type, next.Type)
		if !ok {
			return lossy(step, fmt.Sprintf("%s would change a stored value", step.Column.Type))
		}
		t.set(i, place, textCell(text))
	}
	t.columns[place] = next
	return nil
}
