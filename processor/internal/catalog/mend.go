package catalog

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/driftgate/driftgate/processor/internal/mask"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

// Mending is what an operator knows of rows that are in doubt. Columns go by their names at the source.
type Mending struct {
	// Fill gives a value to the rows from before a column was added.
	Fill map[string]string `json:"fill,omitempty"`
	// Rename carries values over, from old name to new, in the rows from before the new name.
	Rename map[string]string `json:"rename,omitempty"`
	// Prune removes the rows that a later snapshot lacks.
	Prune bool `json:"prune,omitempty"`
}

// IsZero reports whether m changes no row.
func (m Mending) IsZero() bool { return len(m.Fill)+len(m.Rename) == 0 && !m.Prune }

// mender drafts one Mending.
type mender struct{ *draft }

// Accept plans a Mending, and ends the doubts that it answers. One that changes no row ends them all.
// The history changes with the rows, so that a late record, or a rebuild, gives the same.
func Accept(c Case, m Mending) (*State, []sinks.Step, error) {
	d := mender{newDraft(c)}
	var errs []error
	if len(m.Rename) > 0 {
		errs = append(errs, d.carryOver(m.Rename))
	}
	for _, column := range slices.Sorted(maps.Keys(m.Fill)) {
		errs = append(errs, d.fill(column, m.Fill[column]))
	}
	if m.Prune {
		errs = append(errs, d.prune())
	}
	if m.IsZero() {
		d.next.Gaps = nil
		d.next.Doubts = nil
	}
	d.dropUnneeded()
	return d.next, d.steps, errors.Join(errs...)
}

// boundary is the step in a stream's history from the entries before an index to that one.
type boundary struct {
	stream string
	index  int
}

// boundaries finds, in each stream, the last step between two entries that fits.
func (d mender) boundaries(fits func(stream string, before, after *Entry) bool) (found []boundary) {
	for _, stream := range d.next.Streams() {
		history := d.next.Histories[stream]
		for i := len(history) - 1; i > 0; i-- {
			if fits(stream, &history[i-1], &history[i]) {
				found = append(found, boundary{stream, i})
				break
			}
		}
	}
	return found
}

func (d mender) around(b boundary) (earlier []Entry, after *Entry) {
	history := d.next.Histories[b.stream]
	return history[:b.index], &history[b.index]
}

// update assigns to the rows from before a boundary, and ends the doubts about just those columns.
func (d mender) update(b boundary, slots []SlotID, set []sinks.Assignment) {
	_, after := d.around(b)
	rows := d.next.Rows(Doubt{Stream: b.stream, Before: &after.From})
	rows.Live = false
	d.steps = append(d.steps, sinks.Step{Kind: sinks.UpdateRows, Table: d.names[""], Rows: rows, Set: set})
	for _, doubt := range slices.Clone(d.next.Doubts) {
		other := slices.ContainsFunc(doubt.Columns, func(id SlotID) bool { return !slices.Contains(slots, id) })
		if doubt.Columns != nil && doubt.Stream == b.stream && *doubt.Before == after.From && !other {
			d.next.End(doubt.Text)
		}
	}
}

// target returns the destination column that an entry's source column is stored in, if it can be assigned to.
func (d mender) target(e *Entry, name string) (SlotID, sinks.Column, error) {
	id := e.slotNamed(name)
	if id == 0 || d.next.Slot(id).Gone || d.column("", d.next.Slot(id).Name) == nil {
		return 0, sinks.Column{}, fmt.Errorf("the destination does not hold the values of column '%s'", name)
	}
	if slices.Contains(d.next.Key, id) {
		return 0, sinks.Column{}, fmt.Errorf("column '%s' is part of the key", name)
	}
	return id, *d.column("", d.next.Slot(id).Name), nil
}

func (e *Entry) slotNamed(name string) SlotID {
	if at := e.Shape.Find(name); at >= 0 {
		return e.Slots[at]
	}
	return 0
}

var digest = regexp.MustCompile(`^[0-9a-f]{64}$`)

func (e *Entry) masks(name string) bool { return slices.Contains(mask.Names(e.Shape), name) }

func (d mender) fill(name, text string) error {
	added := d.boundaries(func(_ string, before, after *Entry) bool {
		id := after.slotNamed(name)
		return id != 0 && !slices.Contains(before.Slots, id)
	})
	if len(added) == 0 {
		return fmt.Errorf("no column '%s' was added to the table after its first rows", name)
	}
	for _, b := range added {
		earlier, after := d.around(b)
		id, column, err := d.target(after, name)
		if err != nil {
			return err
		}
		if after.masks(name) && !digest.MatchString(text) {
			return fmt.Errorf("column '%s' is masked; give the digest that its rows have for that value", name)
		}
		value, err := schemas.Parse(column.Type, text)
		if check := d.dialect.Check(column); err == nil && check != nil {
			err = check(value)
		}
		if err != nil {
			return fmt.Errorf("column '%s' is %s, and cannot hold that value: %w", name, column.Type, err)
		}
		formatted := schemas.Format(column.Type, value)
		d.update(b, []SlotID{id}, []sinks.Assignment{{Column: column, Value: formatted}})
		fillEntries(earlier, id, formatted)
	}
	return nil
}

func fillEntries(entries []Entry, id SlotID, value string) {
	for i := range entries {
		if entries[i].Fills == nil {
			entries[i].Fills = map[SlotID]string{}
		}
		entries[i].Fills[id] = value
	}
}

// carryOver makes the renames of each boundary at once, so that two columns can swap.
func (d mender) carryOver(renames map[string]string) error {
	var order []boundary
	olds := map[boundary][]string{}
	for _, old := range slices.Sorted(maps.Keys(renames)) {
		name := renames[old]
		found := d.boundaries(func(stream string, before, after *Entry) bool {
			replaced := before.Shape.Find(old) >= 0 && after.Shape.Find(old) < 0 && before.Shape.Find(name) < 0 && after.Shape.Find(name) >= 0
			return replaced || renames[name] != "" && slices.ContainsFunc(d.next.Doubts, func(doubt Doubt) bool {
				return doubt.Guess.Rename[old] == name && doubt.Stream == stream && *doubt.Before == after.From
			})
		})
		found = slices.DeleteFunc(found, func(b boundary) bool {
			earlier, after := d.around(b)
			return earlier[len(earlier)-1].slotNamed(old) == after.slotNamed(name)
		})
		if len(found) == 0 {
			return fmt.Errorf("the table has no rows from before a column '%s' gave way to '%s'", old, name)
		}
		for _, b := range found {
			if olds[b] == nil {
				order = append(order, b)
			}
			olds[b] = append(olds[b], old)
		}
	}
	slices.SortStableFunc(order, func(a, b boundary) int { return a.index - b.index })
	for _, b := range order {
		if err := d.carryOverAt(b, olds[b], renames); err != nil {
			return err
		}
	}
	return nil
}

func (d mender) carryOverAt(b boundary, olds []string, renames map[string]string) error {
	earlier, after := d.around(b)
	moves := map[SlotID]SlotID{}
	var set []sinks.Assignment
	for _, old := range olds {
		from, source, fromErr := d.target(&earlier[len(earlier)-1], old)
		to, column, toErr := d.target(after, renames[old])
		if err := errors.Join(fromErr, toErr); err != nil {
			return err
		}
		if earlier[len(earlier)-1].masks(old) != after.masks(renames[old]) {
			return fmt.Errorf("only one of '%s' and '%s' is masked; rebuild the table from a snapshot", old, renames[old])
		}
		if !column.Type.Holds(source.Type) {
			return fmt.Errorf("column '%s' is %s, which does not hold every %s of '%s'", renames[old], column.Type, source.Type, old)
		}
		moves[from] = to
		set = append(set, sinks.Assignment{Column: column, From: source.Name})
	}
	d.update(b, slices.Collect(maps.Values(moves)), set)
	for i := range earlier {
		earlier[i].move(moves)
	}
	for _, from := range slices.Sorted(maps.Keys(moves)) {
		if !d.next.isFed(from) {
			d.drop(from)
		}
	}
	return nil
}

// move sends an entry's values to other slots.
func (e *Entry) move(to map[SlotID]SlotID) {
	moved := func(id SlotID) SlotID {
		if other, ok := to[id]; ok {
			return other
		}
		return id
	}
	for i, id := range e.Slots {
		e.Slots[i] = moved(id)
	}
	fills := map[SlotID]string{}
	for id, value := range e.Fills {
		fills[moved(id)] = value
	}
	e.Fills = fills
}

// isFed reports whether any accepted shape has a column that goes to a slot.
func (s *State) isFed(id SlotID) bool {
	for stream, history := range s.Histories {
		if stream != FileStream && slices.ContainsFunc(history, func(e Entry) bool { return slices.Contains(e.Slots, id) }) {
			return true
		}
	}
	return false
}

func (d mender) drop(id SlotID) {
	slot := d.next.Slot(id)
	slot.Gone = true
	d.dropColumn(slot.Child, slot.Name)
}

func (d mender) prune() error {
	pruned := false
	for _, doubt := range d.next.OpenDoubts() {
		if !doubt.Guess.Prune {
			continue
		}
		pruned = true
		rows := d.next.Rows(doubt)
		if d.next.Mode() == policy.SoftDelete {
			mark := sinks.Assignment{Column: *d.column("", d.dialect.Identifier(sinks.DeletedColumn)), Value: "true"}
			set := []sinks.Assignment{mark}
			if at := d.column("", d.dialect.Identifier(DeletedAtColumn)); at != nil && doubt.Before != nil {
				set = append(set, sinks.Assignment{Column: *at, Value: time.UnixMicro(doubt.Before.Time).UTC().Format(time.RFC3339Nano)})
			}
			d.steps = append(d.steps, sinks.Step{Kind: sinks.UpdateRows, Table: d.names[""], Rows: rows, Set: set})
		} else {
			for _, child := range slices.Sorted(maps.Keys(d.columns)) {
				d.steps = append(d.steps, sinks.Step{Kind: sinks.RemoveRows, Table: d.names[child], Rows: rows})
			}
		}
		d.next.Rest(doubt)
	}
	if !pruned {
		return errors.New("no snapshot has left rows to remove")
	}
	return nil
}

// mostResting bounds the doubts that are kept only in case a late record brings a row for them.
const mostResting = 16

// forgetOldDoubts keeps a long history from piling up resting doubts, and the columns that are withheld for them.
func (d mender) forgetOldDoubts() {
	resting := slices.DeleteFunc(slices.Clone(d.next.Doubts), func(doubt Doubt) bool { return doubt.Columns == nil || d.next.IsOpen(doubt.Text) })
	if len(resting) <= mostResting {
		return
	}
	for _, doubt := range resting[:len(resting)-mostResting] {
		d.next.End(doubt.Text)
	}
	d.dropUnneeded()
}

// dropUnneeded drops the columns that were kept only for a doubt which has ended.
func (d mender) dropUnneeded() {
	for i, slot := range d.next.Slots {
		needs := func(doubt Doubt) bool { return doubt.Guess.Rename[slot.Source] != "" }
		if slot.Withheld && !slot.Gone && !slices.ContainsFunc(d.next.Doubts, needs) {
			d.drop(SlotID(i + 1))
		}
	}
}
