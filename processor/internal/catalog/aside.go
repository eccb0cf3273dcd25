package catalog

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

// A column or an array that is dropped and added again is a new one. What is
// here keeps the old values from passing for its own.

// The names of the columns that are moved aside, and of those that are withheld, begin with these.
const (
	asidePrefix    = reservedPrefix + "old_"
	withheldPrefix = reservedPrefix + "was_"
)

// freeName returns a name for a column's old values.
func (d *draft) freeName(child, prefix, name string) string {
	for n := 1; ; n++ {
		if aside := d.dialect.Identifier(fmt.Sprintf("%s%s_%d", prefix, name, n)); d.column(child, aside) == nil {
			return aside
		}
	}
}

// moveAside frees a column's name, and keeps its values.
func (d *draft) moveAside(child, name string) {
	id := d.slotNamed(child, name)
	if d.column(child, name) == nil {
		if id != 0 {
			d.next.Slot(id).Gone = true
		}
		return
	}
	aside := d.freeName(child, asidePrefix, name)
	d.renameColumn(child, name, aside)
	if id != 0 {
		d.next.Slot(id).Name, d.next.Slot(id).Aside = aside, true
	}
}

// mayNeed reports whether an operator may yet want a dropped column's values, to carry them over to its new name.
func (j *judge) mayNeed(dropped Finding) bool {
	return dropped.mayBeRename() && j.raisesDoubts() && j.findingOf(schemas.ColumnAdded, dropped.RenamedTo).Action != policy.Ignore
}

// withhold takes a column out of sight, as a drop would, and keeps its values.
func (d *draft) withhold(id SlotID) {
	slot := d.next.Slot(id)
	if d.column(slot.Child, slot.Name) == nil {
		slot.Gone = true
		return
	}
	name := d.freeName(slot.Child, withheldPrefix, slot.Name)
	d.renameColumn(slot.Child, slot.Name, name)
	slot.Name = name
	slot.Aside = true
	slot.Withheld = true
}

// newAside makes a slot for the old values of a column whose name a later one has.
func (d *draft) newAside(c schemas.Column, name string) SlotID {
	id := d.newSlot(c, d.freeName(c.Child, asidePrefix, name))
	d.next.Slot(id).Aside = true
	return id
}

// moveSiblingsAside frees the names of the columns that were split off a dropped one.
func (j *judge) moveSiblingsAside(c schemas.Column) {
	for _, e := range j.State.Histories[j.stream] {
		if id, _ := e.SlotOf(c); id != 0 && len(j.sharers(id)) == 0 {
			if slot := j.next.Slot(id); !slot.Gone && !slot.Aside && isSiblingOf(slot, c) {
				j.moveAside(slot.Child, slot.Name)
			}
		}
	}
}

func isSiblingOf(slot *Slot, c schemas.Column) bool {
	return strings.HasPrefix(slot.Source, c.Name+"__")
}

// disown takes a slot from the entries that came before its column was dropped,
// where the column cannot move aside since newer values are in it. Their stored
// values stay mixed with those until the table is rebuilt.
func (j *judge) disown(earlier []Entry, id SlotID, keep bool) {
	slot, aside := *j.next.Slot(id), SlotID(0)
	if keep {
		aside = j.newAside(schemas.Column{Name: slot.Source, Child: slot.Child, Type: slot.Stored}, slot.Name)
	}
	for i := range earlier {
		e := &earlier[i]
		if at := slices.Index(e.Slots, id); at >= 0 {
			e.Slots[at] = aside
		}
		delete(e.Fills, id)
	}
	j.next.AddGap(fmt.Sprintf("column '%s' was dropped and added again, and earlier rows of %s may still hold its old values", slot.Source, j.stream))
}

// moveArraysAside renames the child tables of the arrays that have come back.
func (j *judge) moveArraysAside() {
	for _, child := range j.shape.Children() {
		if !j.isChildNamesake(child) {
			continue
		}
		name := j.names[child]
		aside := j.dialect.Identifier(fmt.Sprintf("%sold_%s_v%d", reservedPrefix, name.Table, j.State.Revision))
		j.steps = append(j.steps, sinks.Step{Kind: sinks.RenameTable, Table: name, NewName: aside})
		j.forgetChild(child)
	}
}

func (j *judge) isChildNamesake(child string) bool {
	if _, exists := j.columns[child]; !exists || slices.Contains(j.base.Shape.Children(), child) || slices.Contains(j.base.Shape.Excluded, child) {
		return false
	}
	held := false
	for i, slot := range j.next.Slots {
		if id := SlotID(i + 1); slot.Child == child && !slot.Gone {
			if held = true; !j.isNamesake(id, schemas.Column{Name: slot.Source}) {
				return false
			}
		}
	}
	return held
}

// dropEmptyChildren drops the child tables whose last column has just been dropped.
func (j *judge) dropEmptyChildren() {
	for _, child := range slices.Sorted(maps.Keys(j.columns)) {
		name := j.names[child]
		drops := func(s sinks.Step) bool { return s.Kind == sinks.DropColumn && s.Table == name }
		used := slices.ContainsFunc(j.next.Slots, func(s Slot) bool { return s.Child == child && !s.Gone })
		if child != "" && !used && slices.ContainsFunc(j.steps, drops) {
			j.steps = append(slices.DeleteFunc(j.steps, drops), sinks.Step{Kind: sinks.DropTable, Table: name})
			j.forgetChild(child)
		}
	}
}

func (d *draft) forgetChild(child string) {
	delete(d.columns, child)
	delete(d.next.Tables, child)
	for i := range d.next.Slots {
		if d.next.Slots[i].Child == child {
			d.next.Slots[i].Gone = true
		}
	}
}
