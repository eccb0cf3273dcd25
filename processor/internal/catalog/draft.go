package catalog

import (
	"maps"
	"slices"

	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

// draft is the next state and the DDL that leads to it. It keeps a picture of
// the destination as each step leaves it.
type draft struct {
	next    *State
	dialect sinks.Dialect
	names   map[string]sinks.Name
	columns map[string][]sinks.Column // of the tables that exist, by child
	created map[string]int            // the CreateTable step of each new table
	steps   []sinks.Step
}

func newDraft(c Case) *draft {
	d := &draft{
		next: c.State.Clone(), dialect: c.Dialect, names: c.Names(),
		columns: map[string][]sinks.Column{}, created: map[string]int{},
	}
	if !c.State.Exists() {
		d.next.Setup = SetupOf(c.Policy, c.Seen.Name)
		d.next.SyncedAt = c.Policy.SyncedAt == nil || *c.Policy.SyncedAt
	}
	for child, table := range c.Live {
		d.columns[child] = slices.Clone(table.Columns)
	}
	return d
}

// column finds a destination column, or returns nil.
func (d *draft) column(child, name string) *sinks.Column {
	for i := range d.columns[child] {
		if c := &d.columns[child][i]; d.dialect.SameName(c.Name, name) {
			return c
		}
	}
	return nil
}

// slotNamed finds the slot that has a destination name, or returns 0.
func (d *draft) slotNamed(child, name string) SlotID {
	return SlotID(1 + slices.IndexFunc(d.next.Slots, func(s Slot) bool {
		return !s.Gone && s.Child == child && d.dialect.SameName(s.Name, name)
	}))
}

// withSource adds to a key what tells the rows of shards apart.
func (d *draft) withSource(key []string) []string {
	if d.next.KeyedBySource() {
		return append(slices.Clip(key), d.dialect.Identifier(sinks.SourceColumn))
	}
	return key
}

func (d *draft) keyNames() []string {
	var names []string
	for _, id := range d.next.Key {
		names = append(names, d.next.Slot(id).Name)
	}
	return d.withSource(names)
}

// keyOf returns the key of the destination, or of a child table.
func (d *draft) keyOf(child string) []string {
	if child == "" {
		return d.keyNames()
	}
	return append(d.keyNames(), d.dialect.Identifier(IndexColumn))
}

// addColumn adds a column, and makes its table first if need be.
func (d *draft) addColumn(child string, c sinks.Column) {
	if _, exists := d.columns[child]; !exists {
		d.columns[child], d.created[child] = nil, len(d.steps)
		d.steps = append(d.steps, sinks.Step{Kind: sinks.CreateTable, Table: d.names[child]})
		if child != "" {
			for _, id := range d.next.Key {
				d.addColumn(child, sinks.Column{Name: d.next.Slot(id).Name, Type: d.next.Slot(id).Stored})
			}
		}
	}
	d.columns[child] = append(d.columns[child], sinks.Column{Name: c.Name, Type: d.dialect.Store(c.Type)})
	if at, isNew := d.created[child]; isNew {
		d.steps[at].Columns = append(d.steps[at].Columns, c)
		return
	}
	d.steps = append(d.steps, sinks.Step{Kind: sinks.AddColumn, Table: d.names[child], Column: c})
}

// newSlot makes a slot for a source column, on the destination's column of that name if there is one.
func (d *draft) newSlot(c schemas.Column, name string) SlotID {
	if d.column(c.Child, name) == nil {
		d.addColumn(c.Child, sinks.Column{Name: name, Type: c.Type})
	}
	live := d.column(c.Child, name)
	d.next.Slots = append(d.next.Slots, Slot{Name: live.Name, Source: c.Name, Child: c.Child, Stored: live.Type})
	return SlotID(len(d.next.Slots))
}

// holders lists the tables that have a slot's column: the child tables repeat the key.
func (d *draft) holders(id SlotID) []string {
	slot := d.next.Slot(id)
	children := []string{slot.Child}
	if slices.Contains(d.next.Key, id) {
		children = slices.Sorted(maps.Keys(d.columns))
	}
	return slices.DeleteFunc(children, func(child string) bool { return d.column(child, slot.Name) == nil })
}

func (d *draft) renameColumn(child, from, to string) {
	live := d.column(child, from)
	d.steps = append(d.steps, sinks.Step{Kind: sinks.RenameColumn, Table: d.names[child], Column: *live, NewName: to})
	live.Name = to
}

// rename gives a slot the name of a source column.
func (d *draft) rename(id SlotID, c schemas.Column) {
	target, slot := d.columnName(c, id), d.next.Slot(id)
	if slot.Name != target {
		holder := d.slotNamed(c.Child, target)
		stranger := holder == 0 && d.column(c.Child, slot.Name) != nil
		if stranger || holder != 0 && holder != id {
			d.moveAside(c.Child, target)
		}
		for _, child := range d.holders(id) {
			d.renameColumn(child, slot.Name, target)
		}
	}
	slot.Name, slot.Source = target, c.Name
}

func (d *draft) retype(id SlotID, to schemas.Type) {
	name := d.next.Slot(id).Name
	for _, child := range d.holders(id) {
		live := d.column(child, name)
		d.steps = append(d.steps, sinks.Step{
			Kind: sinks.RetypeColumn, Table: d.names[child], Column: sinks.Column{Name: live.Name, Type: to}, From: live.Type,
		})
		live.Type = d.dialect.Store(to)
	}
}

func (d *draft) dropColumn(child, name string) {
	if live := d.column(child, name); live != nil {
		dropped := *live
		d.steps = append(d.steps, sinks.Step{Kind: sinks.DropColumn, Table: d.names[child], Column: dropped})
		d.columns[child] = slices.DeleteFunc(d.columns[child], func(c sinks.Column) bool { return c.Name == dropped.Name })
	}
}

// finish adds the bookkeeping columns that are missing, keys the new tables,
// and records the destination as it will be.
func (d *draft) finish() {
	if _, exists := d.columns[""]; !exists && len(d.columns) > 0 {
		d.addColumn("", d.bookkeeping("")[0]) // a row of nothing but arrays
	}
	for _, child := range slices.Sorted(maps.Keys(d.columns)) {
		d.next.Tables[child] = d.names[child]
		for _, c := range d.bookkeeping(child) {
			if d.column(child, c.Name) == nil {
				d.addColumn(child, c)
			}
		}
		if at, isNew := d.created[child]; isNew && d.next.Mode() != policy.Append {
			d.steps[at].Key = d.keyOf(child)
		}
	}
	for i := range d.next.Slots {
		slot := &d.next.Slots[i]
		if live := d.column(slot.Child, slot.Name); live != nil && !slot.Gone {
			slot.Stored = live.Type
		}
	}
}

func (d *draft) bookkeeping(child string) []sinks.Column {
	columns := d.next.Bookkeeping(child)
	for i := range columns {
		columns[i].Name = d.dialect.Identifier(columns[i].Name)
	}
	return columns
}
