package catalog

import (
	"slices"

	"github.com/driftgate/driftgate/processor/internal/mask"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
)

// A late shape lies between two accepted ones, or before the first. The
// destination has moved on and is never taken back: what is judged is the change
// from this shape to the next, which went unseen, and the outcome only says where
// this shape's values go.

const addedAgain = "it was added again later"

// neighbours returns the entries around a late shape that goes in at an index. The first may be nil.
func (j *judge) neighbours(at int) (before, after *Entry) {
	history := j.State.Histories[j.stream]
	if at > 0 {
		before = &history[at-1]
	}
	return before, &history[min(at, len(history)-1)]
}

func (j *judge) findLate(at int) {
	before, after := j.neighbours(at)
	var known []schemas.Change
	if before != nil {
		known = schemas.Diff(before.Shape, after.Shape)
	}
	unseen := func(c schemas.Change) bool {
		return c.Kind != schemas.DescriptionChanged && !slices.ContainsFunc(known, func(k schemas.Change) bool {
			return k.Column() == c.Column() && (k.Kind == c.Kind || isTypeChange(k.Kind) && isTypeChange(c.Kind))
		})
	}
	j.known = j.lineage(j.Seen.At, after.From)
	j.known.Apply(j.Approvals.between(j.shape, after.Shape, j.known))
	for _, c := range j.diff(j.findRenames(j.shape, after.Shape), after.Shape) {
		// A column that came later is in the destination already, or was judged and left out.
		if !unseen(c.Change) || c.Kind == schemas.ColumnAdded {
			continue
		}
		if c.Kind == schemas.ColumnDropped {
			c.Replaces = secretBehind(j.shape, before, after)
		}
		j.findings = append(j.findings, c)
	}
	j.markGenerated(j.Seen.Snapshot && !after.Snapshot)
	if before == nil {
		return
	}
	for _, c := range schemas.Diff(before.Shape, j.shape) {
		if c.Kind == schemas.ColumnDropped && unseen(c) {
			c.Detail = addedAgain
			j.find(c)
		}
		if isTypeChange(c.Kind) && after.Shape.Index(*c.New) < 0 && j.outgrown(before, c) {
			j.find(c)
		}
	}
}

// outgrown reports whether a column that was dropped since is still stored with the type that it had before a change.
func (j *judge) outgrown(before *Entry, c schemas.Change) bool {
	id, _ := before.SlotOf(*c.Old)
	if id == 0 || j.State.Slot(id).Gone {
		return false
	}
	live := j.column(c.Old.Child, j.State.Slot(id).Name)
	return live != nil && live.Type.Same(j.Dialect.Store(c.Old.Type)) && !live.Type.Holds(j.Dialect.Store(c.New.Type))
}

// secretBehind names an excluded or masked column that a neighbour has and the shape lacks.
func secretBehind(shape schemas.Shape, neighbours ...*Entry) string {
	for _, e := range neighbours {
		if e == nil {
			continue
		}
		for _, name := range slices.Concat(e.Shape.Excluded, mask.Names(e.Shape)) {
			if !slices.Contains(shape.Excluded, name) && shape.Find(name) < 0 {
				return name
			}
		}
	}
	return ""
}

func (j *judge) migrateLate(at int) {
	before, after := j.neighbours(at)
	entry := Entry{From: j.Seen.At, Record: j.Seen.Record, Shape: j.shape, Snapshot: j.Seen.Snapshot, Fills: map[SlotID]string{}}
	for _, c := range j.shape.Columns {
		entry.Slots = append(entry.Slots, j.placeLate(c, before, after))
	}
	inherited := after.Fills
	if before != nil {
		inherited, entry.Nulls = before.Fills, before.Nulls
	}
	for id, value := range inherited {
		if !slices.Contains(entry.Slots, id) {
			entry.Fills[id] = value
		}
	}
	j.fillLate(&entry, after)
	history := slices.Insert(j.next.Histories[j.stream], at, entry)
	if at == len(history)-1 {
		resumed := *after
		resumed.From = j.Latest
		history = append(history, resumed)
	}
	j.next.Histories[j.stream] = history
	for _, f := range j.findings {
		if f.Detail != addedAgain {
			continue
		}
		if id, _ := before.SlotOf(*f.Old); id != 0 && slices.Contains(after.Slots, id) && !slices.Contains(entry.Slots, id) && !slices.Contains(j.next.Key, id) {
			j.disown(history[:at], id, f.Action != policy.Apply)
		}
	}
	if before != nil {
		j.next.narrowDoubts(j.stream, history[at-1:at+2])
		j.suspect(&history[at-1], &history[at])
	}
	j.suspect(&history[at], &history[at+1])
	j.finish()
}

// fillLate gives a late shape's rows the certain defaults of the columns that the next shape adds.
func (j *judge) fillLate(entry, after *Entry) {
	changes := schemas.Diff(entry.Shape, after.Shape)
	vanished := slices.ContainsFunc(changes, func(c schemas.Change) bool { return c.Kind == schemas.ColumnDropped || c.Replaces != "" })
	for _, c := range changes {
		if c.Kind == schemas.ColumnAdded && c.New.Child == "" && j.holdsDefault(*c.New, vanished) {
			if id, _ := after.SlotOf(*c.New); id != 0 {
				entry.Fills[id] = *c.New.Default
			}
		}
	}
}

func (j *judge) placeLate(c schemas.Column, before, after *Entry) SlotID {
	switch dropped := j.findingOf(schemas.ColumnDropped, c.Name); {
	case dropped.Renamed:
		return after.Slots[after.Shape.Find(dropped.RenamedTo)]
	case dropped.Action == policy.Keep || dropped.Action == policy.Empty:
		name := j.columnName(c, 0)
		if j.slotNamed(c.Child, name) != 0 {
			return j.newAside(c, name)
		}
		return j.newSlot(c, name)
	case dropped.Action == policy.Apply && j.mayNeed(*dropped):
		id := j.newSlot(c, j.freeName(c.Child, withheldPrefix, j.columnName(c, 0)))
		j.next.Slot(id).Aside = true
		j.next.Slot(id).Withheld = true
		return id
	case dropped.Action != "":
		return 0
	}
	switch j.findingOf(schemas.TypeChanged, c.Name).Action {
	case policy.Ignore:
		return 0
	case policy.Split:
		return j.split(c)
	case policy.Apply:
		if f := j.findingOf(schemas.TypeChanged, c.Name); before != nil && after.Shape.Index(c) < 0 && j.outgrown(before, f.Change) {
			id, _ := before.SlotOf(*f.Old)
			j.retype(id, c.Type)
		}
	}
	// Of two neighbours that have the column, the one with its type has its slot.
	var fallback SlotID
	for _, e := range []*Entry{before, after} {
		if e == nil || e.Shape.Index(c) < 0 {
			continue
		}
		at := e.Shape.Index(c)
		if fallback = e.Slots[at]; e.Shape.Columns[at].Type.Same(c.Type) {
			break
		}
	}
	return fallback
}
