package catalog

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/processor/internal/mask"
	"github.com/driftgate/driftgate/processor/internal/order"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
)

// A masked column must hold digests under one key, and nothing else. What is here keeps that so.

// Masks reports whether a column is to land as digests: by the policy, or since it is such a one under a new name.
func (s *State) Masks(p policy.Table, c schemas.Column, expanded map[string]bool) bool {
	return slices.Contains(s.Masked, c.Name) || slices.ContainsFunc(p.Masked, func(pattern string) bool { return means(pattern, c, expanded) })
}

// means reports whether a name under mask_columns is that of a column, or of a nested field that the column is part of.
func means(pattern string, c schemas.Column, expanded map[string]bool) bool {
	matches := policy.Table{Excluded: []string{flat(pattern)}}.Excludes
	for path, expands := range expanded {
		if expands && strings.HasPrefix(flat(c.Name), flat(path)+"_") && matches(flat(path)) {
			return true
		}
	}
	return matches(flat(c.Name)) || c.Field != "" && matches(flat(c.Field))
}

// Mask has columns land as digests, whatever the policy says.
func (s *State) Mask(columns ...string) {
	s.Masked = slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.Masked, columns))))
}

// Private lists those of a shape's columns that another table's policy excludes, and those that it masks, and that this one does not.
func Private(p policy.Table, seen Sighting) (excluded, masked []string) {
	for _, c := range seen.Shape.Columns {
		if p.Excludes(c.Name) && !slices.Contains(seen.Shape.Key, c.Name) {
			excluded = append(excluded, c.Name)
		} else if c.Clear == nil && new(State).Masks(p, c, seen.Expanded) {
			masked = append(masked, c.Name)
		}
	}
	return excluded, masked
}

// followMasks masks the new name of a masked column that is being renamed.
func (j *judge) followMasks() {
	for _, f := range j.diff(j.base.Shape, j.shape) {
		if f.Kind != schemas.ColumnDropped || f.Old.Clear == nil {
			continue
		}
		if name, _ := j.newName(f); j.base.Shape.Find(name) < 0 && j.shape.Find(name) >= 0 && j.shape.Columns[j.shape.Find(name)].Clear == nil {
			j.next.Mask(f.Old.Name, name)
			j.shape = j.next.Shaped(j.Policy, j.MaskKey, j.shape, j.Seen.Expanded)
		}
	}
}

// findMovedSecrets finds the columns that the source or an approval proves to be excluded or masked ones under
// other names. No comparison of shapes shows that where another column has, or had, one of the two names.
func (j *judge) findMovedSecrets() {
	for _, secret := range slices.Concat(j.base.Shape.Excluded, mask.Names(j.base.Shape)) {
		now, _ := j.known.Became(secret)
		for i := range j.shape.Columns {
			c := &j.shape.Columns[i]
			approved := j.Approvals.rename(secret, c.Name) != nil && j.isNewsOf(secret, c.Name)
			if c.Clear != nil || !approved && !strings.EqualFold(now, c.Name) && !j.State.Observed[j.stream].wasNamed(c.Name, secret, j.base.From) {
				continue
			}
			if j.findingOf(schemas.ColumnAdded, c.Name).Kind == "" {
				j.find(schemas.Change{Kind: schemas.ColumnAdded, New: c})
			}
			j.findingOf(schemas.ColumnAdded, c.Name).Replaces = secret
		}
	}
}

// isNewsOf reports whether the shape may be the first since a rename: the new name has come, or the old one has gone.
func (j *judge) isNewsOf(old, name string) bool {
	return j.base.Shape.Find(name) < 0 || j.shape.Find(old) < 0 && !slices.Contains(j.shape.Excluded, old)
}

// wasNamed reports whether the column that has a name now was seen to get it, since a mark, in the place of another.
func (o *Observed) wasNamed(name, former string, since order.Mark) bool {
	return o != nil && name != former && slices.ContainsFunc(o.Columns, func(c ObservedColumn) bool {
		return !c.Gone && c.Name() == name && c.Changed > since.Time && slices.Contains(c.Names, former)
	})
}

// feeders gives, for each slot, the columns that have gone to it, each stream's oldest first.
func (s *State) feeders() map[SlotID][]schemas.Column {
	all := map[SlotID][]schemas.Column{}
	for _, stream := range slices.Sorted(maps.Keys(s.Histories)) {
		for _, e := range s.Histories[stream] {
			for i, id := range e.Slots {
				all[id] = append(all[id], e.Shape.Columns[i])
			}
		}
	}
	delete(all, 0)
	return all
}

// maskConflict says how a policy's masks contradict the stored values, or is empty. It runs for each batch, so it goes by the last shapes.
func (s *State) maskConflict(p policy.Table) string {
	if len(p.Masked) == 0 && s.MaskKey == "" {
		return ""
	}
	for _, stream := range slices.Sorted(maps.Keys(s.Histories)) {
		last := s.Last(stream)
		for i, c := range last.Shape.Columns {
			switch stored := last.Slots[i] != 0 && !s.Slot(last.Slots[i]).Gone && !s.Excludes(p, c.Name); {
			case !stored || s.Masks(p, c, s.Expanded) == (c.Clear != nil):
			case c.Clear == nil:
				return fmt.Sprintf("column '%s' is now masked, and its stored values are not", c.Name)
			default:
				return fmt.Sprintf("column '%s' is no longer masked, and its stored values are", c.Name)
			}
		}
	}
	for i, slot := range s.Slots { // A column that the source has dropped is in no last shape.
		if slot.Gone || slot.Aside || !slices.ContainsFunc(p.Masked, func(pattern string) bool { return means(pattern, schemas.Column{Name: slot.Source}, nil) }) {
			continue
		}
		if fed := s.lastFeeder(SlotID(i + 1)); fed != nil && fed.Clear == nil && !s.Excludes(p, fed.Name) {
			return fmt.Sprintf("column '%s' is now masked, and its stored values are not", slot.Source)
		}
	}
	return ""
}

// lastFeeder returns a column that has last gone to a slot, or nil.
func (s *State) lastFeeder(id SlotID) *schemas.Column {
	for _, history := range s.Histories {
		for _, e := range slices.Backward(history) {
			if at := slices.Index(e.Slots, id); at >= 0 {
				return &e.Shape.Columns[at]
			}
		}
	}
	return nil
}

// KeyConflict says why a table's rows cannot be handled with a mask key, or is empty.
func (s *State) KeyConflict(p policy.Table, id string) string {
	switch {
	case id == "" && len(p.Masked)+len(s.Masked) > 0:
		return "it has masked columns, and the pipeline has no mask_key"
	case s.MaskKey != "" && s.MaskKey != id:
		return "its masked columns were written with another mask_key, and digests of the two would not join"
	}
	return ""
}

// remask gives the history of a table that is filled afresh today's masks and key. A column is
// masked under all the names that it has had. It returns the defaults that it could not carry over.
func (s *State) remask(c Case) (lost []string) {
	if c.MaskKey == nil {
		s.Masked = nil
	}
	feeders, masked := s.feeders(), map[SlotID]bool{}
	for id, columns := range feeders {
		masked[id] = slices.ContainsFunc(columns, func(column schemas.Column) bool { return s.Masks(c.Policy, column, s.Expanded) })
	}
	rekeyed := s.MaskKey != c.MaskKey.ID()
	s.MaskKey = ""
	for _, id := range slices.Sorted(maps.Keys(feeders)) {
		last := feeders[id][len(feeders[id])-1]
		for _, column := range feeders[id] {
			if masked[id] && !s.Masks(c.Policy, column, s.Expanded) {
				s.Mask(column.Name)
			}
		}
		if masked[id] {
			s.MaskKey = c.MaskKey.ID()
		}
		if wasMasked := last.Clear != nil; masked[id] != wasMasked || wasMasked && rekeyed {
			lost = append(lost, s.remaskSlot(c, id, feeders[id], masked[id])...)
		}
	}
	return lost
}

func (s *State) remaskSlot(c Case, id SlotID, feeders []schemas.Column, masked bool) (lost []string) {
	redo := func(column schemas.Column) schemas.Column {
		if masked {
			return c.MaskKey.Column(column)
		}
		return mask.Clear(column)
	}
	last := feeders[len(feeders)-1]
	s.Slot(id).Stored = c.Dialect.Store(redo(last).Type)
	for _, history := range s.Histories {
		for i := range history {
			e := &history[i]
			if at := slices.Index(e.Slots, id); at >= 0 {
				e.Shape.Columns = slices.Clone(e.Shape.Columns)
				e.Shape.Columns[at] = redo(e.Shape.Columns[at])
			}
			fill, filled := e.Fills[id]
			switch at := slices.IndexFunc(feeders, func(f schemas.Column) bool { return f.Default != nil && *f.Default == fill }); {
			case !filled:
			case last.Clear == nil:
				e.Fills[id] = c.MaskKey.Text(fill)
			case at >= 0:
				e.Fills[id] = *redo(feeders[at]).Default
			default:
				delete(e.Fills, id)
				lost = []string{fmt.Sprintf("the value that column '%s' has in the rows from before it was added", last.Name)}
			}
		}
	}
	return lost
}

// digestsDiffer reports whether a masked column has got a type whose values have another text.
func digestsDiffer(from, to schemas.Column) bool {
	if from.Clear == nil || to.Clear == nil || from.Clear.Type.Same(to.Clear.Type) || PrintsAlike(schemas.Change{Old: from.Clear, New: to.Clear}) {
		return false
	}
	was, now := from.Clear.Type, to.Clear.Type
	return was.Kind != now.Kind || now.Kind == schemas.Float || now.Kind == schemas.Decimal && was.Scale != now.Scale
}
