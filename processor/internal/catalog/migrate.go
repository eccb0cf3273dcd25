package catalog

import (
	"fmt"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/internal/ddl"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

// migrateForward drafts the outcome of findings that do not block.
func (j *judge) migrateForward(fit Fit) {
	entry := Entry{
		From: j.Seen.At, Record: j.Seen.Record, Shape: j.shape, Partial: j.Seen.Partial, Snapshot: j.Seen.Snapshot,
		Slots: make([]SlotID, len(j.shape.Columns)), Nulls: slices.Clone(j.base.Nulls), Prediction: j.Seen.Prediction,
	}
	for i, c := range j.shape.Columns {
		entry.Slots[i], _ = j.base.SlotOf(c)
	}
	if j.findingOf(schemas.TableAdded, "").Action == policy.Ignore {
		return
	}
	j.moveArraysAside()
	var afterRekey []Slot
	for _, f := range j.findings {
		if f.Old != nil && f.New == nil && !f.Renamed {
			afterRekey = append(afterRekey, j.retire(f, &entry)...)
		}
	}
	// Child tables come last, since they repeat the key.
	for _, inChild := range []bool{false, true} {
		for i, c := range j.shape.Columns {
			if (c.Child != "") == inChild {
				entry.Slots[i] = j.place(c, entry.Slots[i], &entry)
			}
		}
		if !inChild {
			j.setKey(&entry)
		}
	}
	j.dropEmptyChildren()
	j.finish()
	if j.findingOf(schemas.KeyChanged, "").Action == policy.Apply && j.next.Mode() != policy.Append {
		j.steps = append(j.steps, sinks.Step{Kind: sinks.SetKey, Table: j.names[""], Key: j.keyNames()})
	}
	for _, slot := range afterRekey {
		j.dropColumn(slot.Child, slot.Name)
	}
	entry.Nulls = slices.DeleteFunc(entry.Nulls, func(id SlotID) bool { return slices.Contains(entry.Slots, id) || j.next.Slot(id).Gone })
	j.record(entry, fit)
	if history := j.next.Histories[j.stream]; fit == New && len(history) > 1 {
		j.suspect(&history[len(history)-2], &history[len(history)-1])
		mender{j.draft}.forgetOldDoubts()
	}
}

// findingOf returns a column's finding of one kind, or the zero Finding.
func (j *judge) findingOf(kind schemas.ChangeKind, column string) *Finding {
	for i, f := range j.findings {
		if f.Column() == column && (f.Kind == kind || isTypeChange(kind) && isTypeChange(f.Kind)) {
			return &j.findings[i]
		}
	}
	return &Finding{}
}

// retire deals with a column that the shape no longer has. It returns the slot
// if that must be dropped only once it is out of the key.
func (j *judge) retire(f Finding, entry *Entry) []Slot {
	id, known := j.base.SlotOf(*f.Old)
	switch {
	case !known && f.Action == policy.Apply:
		j.dropColumn("", f.Old.Name)
	case !known:
		j.newSlot(*f.Old, f.Old.Name) // so that the stranger is judged once
	case id == 0 || f.Action == policy.Keep:
	case f.Action != policy.Apply || len(j.sharers(id)) > 0:
		entry.Nulls = append(entry.Nulls, id)
	case j.mayNeed(f) && !slices.Contains(j.next.Key, id):
		j.withhold(id)
		entry.Nulls = append(entry.Nulls, id)
	default:
		slot := j.next.Slot(id)
		if slot.Gone = true; slices.Contains(j.next.Key, id) {
			return []Slot{*slot}
		}
		j.dropColumn(slot.Child, slot.Name)
	}
	return nil
}

// isNamesake reports whether a slot holds a column that this stream has dropped,
// so that one of the same name is a new column.
func (j *judge) isNamesake(id SlotID, c schemas.Column) bool {
	return j.hasDropped(id, c) && len(j.sharers(id)) == 0
}

func (j *judge) hasDropped(id SlotID, c schemas.Column) bool {
	return j.everFed(id) && !j.first && j.stream != FileStream && !slices.Contains(j.base.Shape.Excluded, c.Name)
}

// liveColumn finds the destination column that a source column's values would go to, or returns nil.
func (j *judge) liveColumn(c schemas.Column) *sinks.Column {
	id, known := j.base.SlotOf(c)
	if known && id != 0 {
		if live := j.column(c.Child, j.next.Slot(id).Name); live != nil || !j.findingOf(schemas.ColumnAdded, c.Name).Renamed {
			return live
		}
	}
	if shared := j.renamedElsewhere(c); shared != 0 && !known {
		return j.column(c.Child, j.next.Slot(shared).Name)
	}
	name := j.columnName(c, id)
	if holder := j.slotNamed(c.Child, name); holder != 0 && !known && j.isNamesake(holder, c) {
		return nil
	}
	return j.column(c.Child, name)
}

// place finds or makes the slot of one of the shape's columns, given the one that it had.
func (j *judge) place(c schemas.Column, id SlotID, entry *Entry) SlotID {
	_, known := j.base.SlotOf(c)
	switch added := j.findingOf(schemas.ColumnAdded, c.Name); {
	case added.Renamed && id != 0:
		j.rename(id, c)
	case added.Action == policy.Ignore:
		if added.Replaces != "" {
			j.next.Hidden = append(j.next.Hidden, c.Name)
		}
		return 0
	case !known:
		id = j.add(c, added)
	}
	if id == 0 || j.next.Slot(id).Gone {
		return 0
	}
	if slot := j.next.Slot(id); j.column(slot.Child, slot.Name) == nil {
		j.addColumn(slot.Child, sinks.Column{Name: slot.Name, Type: c.Type})
		j.next.AddGap(fmt.Sprintf("column '%s' was removed from the destination by hand, with its values", c.Name))
	}
	return j.fitType(c, id, entry)
}

// add makes the slot of a column that is new to this stream.
func (j *judge) add(c schemas.Column, f *Finding) SlotID {
	name := j.columnName(c, 0)
	id := j.slotNamed(c.Child, name)
	if slices.Contains(j.base.Shape.Excluded, c.Name) {
		j.next.AddGap(fmt.Sprintf("column '%s' was left out of earlier rows", c.Name))
	}
	switch {
	case id == 0:
		id = j.renamedElsewhere(c)
	case j.isNamesake(id, c):
		j.moveAside(c.Child, name)
		j.moveSiblingsAside(c)
		id = 0
	case j.hasDropped(id, c) && !slices.Contains(j.base.Slots, id):
		j.disown(j.next.Histories[j.stream], id, true)
	}
	shared, prepared := id != 0, j.column(c.Child, name) != nil
	if !shared {
		id = j.newSlot(c, name)
	}
	if value := j.observedValue(c); value != nil { // The default may have changed since.
		c.Default = value
		c.StandIn = false
	}
	if (c.Default != nil || !c.Nullable) && f.Kind != "" && !f.InDestination && c.Child == "" && j.stream != FileStream {
		// A shard that comes second finds the column there, and its own rows empty.
		j.fill(c, id, f, !prepared || shared && j.next.HasSource() && !j.everFed(id))
	}
	return id
}

func (j *judge) everFed(id SlotID) bool {
	return slices.ContainsFunc(j.State.Histories[j.stream], func(e Entry) bool { return slices.Contains(e.Slots, id) })
}

// fill gives the stored rows the default that the source gave its own without
// an event, where that is certain. Otherwise it tells how to.
func (j *judge) fill(c schemas.Column, id SlotID, f *Finding, empty bool) {
	vanished := slices.ContainsFunc(j.findings, func(f Finding) bool { return f.Kind == schemas.ColumnDropped && !f.Renamed })
	wasThere := f.Replaces != "" || slices.Contains(j.base.Shape.Excluded, c.Name)
	column := sinks.Column{Name: j.next.Slot(id).Name, Type: c.Type}
	if j.known.Added(c.Name) == ddl.FilledWithNull {
		return
	}
	if !empty || wasThere || !j.holdsDefault(c, vanished) {
		f.Detail = "earlier rows hold NULL; if the source filled them, use `table accept --fill`" + j.updateThatFills(c, column.Name)
		return
	}
	step := sinks.Step{Kind: sinks.FillColumn, Table: j.names[""], Column: column, Value: *c.Default}
	if j.next.HasSource() {
		step.Source = j.stream
	}
	j.steps, f.Detail = append(j.steps, step), "earlier rows get its default"
	fillEntries(j.next.Histories[j.stream], id, *c.Default)
}

// updateThatFills words the same by hand. There is none for a masked column, which must not get a value in the clear.
func (j *judge) updateThatFills(c schemas.Column, name string) string {
	if c.Clear != nil {
		return ""
	}
	quote := func(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }
	value := "<their value at the source>" // A migration may drop the default as soon as it has filled the rows.
	if c.Default != nil && !c.StandIn {
		value = "'" + strings.ReplaceAll(*c.Default, "'", "''") + "'"
	}
	if j.next.SyncedAt {
		value += ", " + SyncedAtColumn + " = CURRENT_TIMESTAMP"
	}
	return fmt.Sprintf(", or run: UPDATE %s.%s SET %s = %s WHERE %[3]s IS NULL", quote(j.names[""].Schema), quote(j.names[""].Table), quote(name), value)
}

// holdsDefault reports whether the source's earlier rows are sure to hold an added column's
// default. If another column has vanished, and no statement tells, they may hold that one's values.
func (j *judge) holdsDefault(c schemas.Column, vanished bool) bool {
	if said := j.known.Added(c.Name); said != 0 {
		return said == ddl.FilledWithDefault && c.Default != nil
	}
	return c.Default != nil && !c.StandIn && !c.Nullable && !vanished
}

// fitType carries out the verdict on a column's type, and returns the slot that then takes its values.
func (j *judge) fitType(c schemas.Column, id SlotID, entry *Entry) SlotID {
	f := j.findingOf(schemas.TypeChanged, c.Name)
	live := j.column(c.Child, j.next.Slot(id).Name)
	stored := j.storedIn(live, c.Type)
	switch f.Action {
	case policy.Ignore:
		entry.Nulls = append(entry.Nulls, id)
		return 0
	case policy.Split:
		return j.split(c)
	case policy.Apply:
		// Only a column that is exactly what the old type needed is narrowed with it.
		ours := live.Type.Same(j.Dialect.Store(f.Old.Type)) && len(j.sharers(id)) == 0
		if !live.Type.Same(stored) && (!live.Type.Holds(stored) || ours && !isWidening(f.Kind)) {
			j.retype(id, c.Type)
		}
	case "":
		// A new description may admit more, as when lengths stop being propagated.
		described := j.findingOf(schemas.DescriptionChanged, c.Name)
		if described.Old != nil && !c.MaybeBool && live.Type.Same(j.Dialect.Store(described.Old.Type)) && !live.Type.Holds(stored) && stored.Holds(live.Type) {
			j.retype(id, c.Type)
		}
	}
	return id
}

// split returns the slot for a column's values of a new type: one that it had for that type before, or a sibling.
func (j *judge) split(c schemas.Column) SlotID {
	sibling := siblingOf(c)
	for i, slot := range j.next.Slots {
		live := j.column(slot.Child, slot.Name)
		if slot.Gone || slot.Aside || live == nil {
			continue
		}
		if slot.Source == sibling.Name || slot.Source == c.Name && live.Type.Same(j.Dialect.Store(c.Type)) {
			return SlotID(i + 1)
		}
	}
	return j.newSlot(sibling, j.columnName(sibling, 0))
}

func (j *judge) setKey(entry *Entry) {
	if len(j.State.Key) == 0 && j.first || j.findingOf(schemas.KeyChanged, "").Action == policy.Apply {
		j.next.Key = entry.KeySlots()
	}
}

// record puts the entry into the history: after the last one for a change of
// the source, and in its place for anything else.
func (j *judge) record(entry Entry, fit Fit) {
	history := j.next.Histories[j.stream]
	switch {
	case j.first || j.stream == FileStream:
		history = []Entry{entry}
	case len(history) == 0: // It continues another topic.
		history = []Entry{j.base, entry}
	case fit == New:
		history = append(history, entry)
	default:
		last := &history[len(history)-1]
		last.Shape, last.Slots, last.Nulls = entry.Shape, entry.Slots, entry.Nulls
		if !j.Seen.At.Before(&last.From) {
			last.Prediction = Prediction{}
		}
	}
	j.next.Histories[j.stream] = history
}
