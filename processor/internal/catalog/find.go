package catalog

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

// findForward lists how the shape differs from the newest accepted one, and from the destination.
func (j *judge) findForward(entry int, fit Fit) {
	accepted := j.accepted()
	if accepted != nil && j.stream != FileStream && fit != New {
		if fit == Early {
			j.next.beginEarlier(j.stream, entry, j.Seen)
		}
		// A straggler says nothing of the table as it is now.
		if entry < len(j.State.Histories[j.stream])-1 || j.Seen.At.Before(&j.Latest) {
			j.shape = accepted.Shape
		}
	}
	if j.first = accepted == nil; !j.first {
		j.base = j.withoutReplaced(*accepted)
		if j.stream == FileStream {
			j.base.Shape = j.underFormerNames(j.base)
		}
		j.trace(accepted)
		j.followMasks()
		j.base.Shape = j.findRenames(j.base.Shape, j.shape)
		j.findings = append(j.findings, j.diff(j.base.Shape, j.shape)...)
		j.findMovedSecrets()
		j.markGenerated(j.InSnapshot && !j.Seen.Snapshot)
		if j.State.LostKey(j.Seen) != nil {
			j.findingOf(schemas.KeyChanged, "").Detail += ": the key was dropped, or the table was renamed or dropped before a lagging connector read this record"
		}
	} else if !j.State.Exists() {
		j.find(schemas.Change{Kind: schemas.TableAdded})
	}
	if j.Live[""] == nil {
		return
	}
	for i := range j.shape.Columns {
		j.checkColumn(&j.shape.Columns[i])
	}
	j.checkKey()
	if j.Policy.Mode == policy.ModeStrict && !j.Seen.Partial {
		j.findStrangers()
	}
}

// accepted returns the entry that a new shape is a change from. A file is
// compared with what a topic last gave the table, if one has.
func (j *judge) accepted() *Entry {
	if j.stream == FileStream {
		for _, stream := range slices.Sorted(maps.Keys(j.State.Histories)) {
			if last := j.State.Last(stream); stream != FileStream && !last.Partial {
				return last
			}
		}
	}
	if last := j.State.Last(j.stream); last != nil && (!last.Partial || j.Seen.Partial) {
		return last
	}
	if earlier, continues := j.State.Continues[j.stream]; continues && j.State.Last(j.stream) == nil && !j.Seen.Partial {
		return j.State.Last(earlier)
	}
	return nil
}

// markGenerated marks the columns that vanish between a snapshot and the stream, with no word of a drop.
func (j *judge) markGenerated(fromSnapshotToStream bool) {
	for i, f := range j.findings {
		if _, told := j.known.Became(f.Column()); !told && fromSnapshotToStream && j.Seen.keepsColumnsInPlace() && f.Kind == schemas.ColumnDropped && f.RenamedTo == "" && f.Old.Child == "" {
			j.findings[i].Generated = true
			j.findings[i].Detail = "only a snapshot has had it, so it may be a generated column, which PostgreSQL does not stream"
		}
	}
}

// withoutReplaced leaves out the columns that an operator renames a vanished one onto. The
// source dropped those in the same migration, which no comparison of the shapes can show.
func (j *judge) withoutReplaced(e Entry) Entry {
	renames := map[string]string{}
	for _, a := range slices.Backward(j.Approvals) {
		if a.Kind == schemas.ColumnRenamed && j.Approvals.find(control.Change{Kind: schemas.ColumnDropped, Column: a.RenamedTo}) != nil {
			renames[a.Column] = a.RenamedTo
		}
	}
	if j.Resolution != nil {
		maps.Copy(renames, j.Resolution.Rename)
	}
	for old, name := range renames {
		at := e.Shape.Find(name)
		if at >= 0 && e.Shape.Find(old) >= 0 && j.shape.Find(old) < 0 && j.shape.Find(name) >= 0 && !slices.Contains(e.Shape.Key, name) {
			e.Shape.Columns, e.Slots = slices.Delete(slices.Clone(e.Shape.Columns), at, at+1), slices.Delete(slices.Clone(e.Slots), at, at+1)
		}
	}
	return e
}

// underFormerNames returns an entry's shape with the names that a file from before a rename has for its columns.
func (j *judge) underFormerNames(e Entry) schemas.Shape {
	shape, history := e.Shape, j.othersEntries()
	shape.Columns = slices.Clone(shape.Columns)
	for i, c := range e.Shape.Columns {
		if j.shape.Index(c) >= 0 || e.Slots[i] == 0 || slices.Contains(shape.Key, c.Name) {
			continue
		}
		for _, former := range j.shape.Columns {
			shared := slices.ContainsFunc(history, func(earlier *Entry) bool {
				id, _ := earlier.SlotOf(former)
				return id == e.Slots[i]
			})
			if shape.Index(former) < 0 && former.Child == c.Child && (shared || j.Policy.Renames[former.Name] == c.Name) {
				shape.Columns[i].Name, shape.Columns[i].Field = former.Name, former.Field
				break
			}
		}
	}
	return shape
}

// findRenames returns the earlier shape with the names that the later one has
// for its columns, as far as the policy, the operator or the destination tell.
func (j *judge) findRenames(from, to schemas.Shape) schemas.Shape {
	renamed := schemas.Shape{Columns: slices.Clone(from.Columns), Key: slices.Clone(from.Key), Excluded: from.Excluded}
	for _, change := range j.diff(from, to) {
		if change.Kind != schemas.ColumnDropped {
			continue
		}
		name, source := j.newName(change)
		at := to.Find(name)
		if at < 0 || renamed.Find(name) >= 0 || to.Columns[at].Child != change.Old.Child || (to.Columns[at].Clear == nil) != (change.Old.Clear == nil) {
			continue
		}
		asRename := change.Proven && j.Policy.Rules[schemas.ColumnRenamed].Action != policy.Separate
		column, rule := &to.Columns[at], policy.Rule{Action: policy.Apply, Source: source}
		j.findings = append(j.findings,
			Finding{Change: schemas.Change{Kind: schemas.ColumnDropped, Old: change.Old, RenamedTo: name}, Rule: rule, Renamed: true, AsRename: asRename},
			Finding{Change: schemas.Change{Kind: schemas.ColumnAdded, New: column}, Rule: rule, Renamed: true, AsRename: asRename})
		old := &renamed.Columns[from.Find(change.Old.Name)]
		if k := slices.Index(renamed.Key, old.Name); k >= 0 {
			renamed.Key[k] = name
		}
		old.Name, old.Field = name, column.Field
	}
	return renamed
}

func (j *judge) newName(dropped Finding) (name, source string) {
	old := *dropped.Old
	if j.Resolution != nil && j.Resolution.Rename[old.Name] != "" {
		return j.Resolution.Rename[old.Name], "resume --rename"
	}
	if name, ok := j.Policy.Renames[old.Name]; ok {
		return name, fmt.Sprintf("renames.%s: %s", old.Name, name)
	}
	if a := j.Approvals.rename(old.Name, dropped.RenamedTo); dropped.Proven && a != nil {
		return a.RenamedTo, a.Rule
	}
	if rule := j.Policy.Rules[schemas.ColumnRenamed]; dropped.Proven && rule.Action == policy.Apply {
		return dropped.RenamedTo, rule.Source
	}
	id, _ := j.base.SlotOf(old)
	if id == 0 || dropped.RenamedTo == "" || j.Policy.Mode == policy.ModeStrict {
		return "", ""
	}
	// A person, or another shard, may have renamed the destination's column already.
	slot := j.State.Slot(id)
	target := j.columnName(schemas.Column{Name: dropped.RenamedTo, Child: old.Child}, id)
	if j.column(slot.Child, target) != nil && (slot.Name == target || j.column(slot.Child, slot.Name) == nil) {
		return dropped.RenamedTo, "the destination has the new name already"
	}
	return "", ""
}

// checkColumn compares one source column with the destination's.
func (j *judge) checkColumn(c *schemas.Column) {
	id, known := j.base.SlotOf(*c)
	if known && (id == 0 || j.State.Slot(id).Gone) {
		return
	}
	live := j.liveColumn(*c)
	switch {
	case live == nil && (known || j.first):
		j.findings = slices.DeleteFunc(j.findings, func(f Finding) bool { return isTypeChange(f.Kind) && f.Column() == c.Name })
		added := schemas.Change{Kind: schemas.ColumnAdded, New: c, Detail: "the destination lacks it"}
		if j.first {
			added.Replaces = secretBehind(j.shape, j.othersEntries()...)
		}
		j.findInDestination(added)
		return
	case live == nil, j.hasTypeFinding(c.Name):
		return
	case known && live.Type.Same(j.State.Slot(id).Stored):
		return // whatever difference there is was decided on
	}
	stored := j.storedIn(live, c.Type)
	tooWide := j.Policy.Mode == policy.ModeStrict && !live.Type.Same(stored)
	eitherBool := c.MaybeBool && (live.Type.Kind == schemas.Bool || live.Type.Kind == schemas.Int && c.Type.Kind == schemas.Bool)
	if (tooWide || !live.Type.Holds(stored)) && !eitherBool {
		old := &schemas.Column{Name: c.Name, Child: c.Child, Type: live.Type}
		j.findInDestination(schemas.Change{
			Kind: schemas.TypeChange(live.Type, stored), Old: old, New: c, Detail: "the destination has " + live.Type.String(),
		})
	}
}

// storedIn returns the type that a column needs. One that was made by hand may be of the source's own kind, where the sink would have chosen text.
func (j *judge) storedIn(live *sinks.Column, t schemas.Type) schemas.Type {
	stored := j.Dialect.Store(t)
	if live != nil && stored.Kind == schemas.Text && t.Kind != schemas.Text && !t.NaN && live.Type.Kind == t.Kind && live.Type.Holds(t) {
		return live.Type
	}
	return stored
}

func (j *judge) hasTypeFinding(column string) bool {
	return slices.ContainsFunc(j.findings, func(f Finding) bool { return isTypeChange(f.Kind) && f.Column() == column })
}

// checkKey compares the shape's key with the one that the destination merges by.
func (j *judge) checkKey() {
	if j.Policy.WriteMode == policy.Append || slices.ContainsFunc(j.findings, func(f Finding) bool { return f.Kind == schemas.KeyChanged }) {
		return
	}
	var names, stored []string
	for _, name := range j.shape.Key {
		if live := j.liveColumn(j.shape.Columns[j.shape.Find(name)]); live != nil {
			names = append(names, live.Name)
		}
	}
	for _, id := range j.State.Key {
		stored = append(stored, j.State.Slot(id).Name)
	}
	detail := fmt.Sprintf("the destination is not keyed by (%s)", strings.Join(j.shape.Key, ", "))
	needsKey := j.Live[""].NeedsKey
	switch {
	case j.first && len(j.State.Slots) > 0 && !slices.Equal(slices.Sorted(slices.Values(names)), slices.Sorted(slices.Values(stored))):
	case len(names) < len(j.shape.Key):
	case len(names) > 0 && needsKey != nil && !slices.ContainsFunc(j.findings, func(f Finding) bool { return f.Renamed }) && needsKey(j.withSource(names)):
	default:
		return
	}
	j.findInDestination(schemas.Change{Kind: schemas.KeyChanged, Detail: detail})
}

// findStrangers lists the destination's columns that the source never had.
func (j *judge) findStrangers() {
	for _, live := range j.Live[""].Columns {
		wanted := slices.ContainsFunc(j.shape.Columns, func(c schemas.Column) bool {
			return c.Child == "" && j.Dialect.SameName(j.columnName(c, 0), live.Name)
		})
		if !wanted && !isReserved(live.Name) && j.slotNamed("", live.Name) == 0 {
			old := &schemas.Column{Name: live.Name, Type: live.Type}
			j.findInDestination(schemas.Change{Kind: schemas.ColumnDropped, Old: old, Detail: "only the destination has it"})
		}
	}
}
