package catalog

import (
	"slices"

	"github.com/driftgate/driftgate/processor/internal/order"
	"github.com/driftgate/driftgate/schemas"
)

// Fit is how a record's shape stands to the history around its position.
type Fit int

// The fits.
const (
	// Known is the shape of the entry.
	Known Fit = iota
	// Early is the entry's shape, seen before the entry was thought to begin.
	Early
	// New is a change after all that is known.
	New
	// Late is a change before records that are already written, and before the
	// entry, which is one past the last if those records have the last one's shape.
	Late
	// Displaced would be Late, but was committed after what it seems to precede.
	// DDL is a barrier in commit order, so the source's positions have started again.
	Displaced
)

// Locate finds a sighting's place in its stream's history. latest is the stream's latest written record.
func (s *State) Locate(seen Sighting, latest order.Mark) (entry int, fit Fit) {
	history := s.Histories[seen.StreamID()]
	if len(history) == 0 || history[0].Partial && !seen.Partial {
		return len(history), New
	}
	i := s.Era(seen.StreamID(), seen.At)
	switch {
	case i >= 0 && history[i].Matches(seen):
		return i, Known
	case i < 0 && history[0].Matches(seen):
		return 0, Early
	}
	// Where positions tie, only the order within one partition tells before from after.
	for j := i; j > 0 && !history[j].From.Before(&seen.At); j-- {
		if from := history[j].Record; from.Partition == seen.Record.Partition && from.Offset <= seen.Record.Offset {
			break
		}
		if history[j-1].Matches(seen) {
			return j - 1, Known
		}
	}
	next := latest
	if i+1 < len(history) {
		next = history[i+1].From
		if history[i+1].Matches(seen) {
			return i + 1, Early
		}
	} else if !seen.At.Before(&latest) || seen.At.Position.Kind == schemas.ClockPosition {
		// Clocks are too loose to show that a change came and went unseen.
		return i + 1, New
	}
	if seen.At.Contradicts(&next) {
		return i + 1, Displaced
	}
	return i + 1, Late
}

// Matches reports whether a shape differs from the entry's at most in a description, which says nothing of its rows.
func (e *Entry) Matches(seen Sighting) bool {
	changes := schemas.Diff(e.Shape, seen.Shape)
	if slices.ContainsFunc(changes, func(c schemas.Change) bool {
		return c.Kind != schemas.DescriptionChanged || c.Old != nil && c.New != nil && digestsDiffer(*c.Old, *c.New)
	}) {
		return false
	}
	return len(changes) == 0 || !seen.keepsColumnsInPlace() || !hidesChange(e.Shape, seen.Shape)
}

// Era returns the last entry of a stream that begins at or before a mark, or -1.
func (s *State) Era(stream string, at order.Mark) int {
	history := s.Histories[stream]
	i := len(history) - 1
	for i >= 0 && at.Before(&history[i].From) {
		i--
	}
	return i
}

// KeyRecoded reports whether a shape that was accepted after a sighting gives one key
// other bytes, so that a later change of the sighting's row cannot be recognized.
func (s *State) KeyRecoded(seen Sighting) bool {
	history, era := s.Histories[seen.StreamID()], s.Era(seen.StreamID(), seen.At)
	if seen.Partial && era >= 0 {
		seen.Shape = history[era].Shape
	}
	return slices.ContainsFunc(history[era+1:], func(later Entry) bool { return !sameKeyBytes(seen.Shape, later.Shape) })
}

// KeyRenamed reports whether a shape that was accepted after a sighting has other names for the key's columns.
func (s *State) KeyRenamed(seen Sighting) bool {
	later := s.Histories[seen.StreamID()][s.Era(seen.StreamID(), seen.At)+1:]
	return slices.ContainsFunc(later, func(e Entry) bool { return !slices.Equal(seen.Shape.Key, e.Shape.Key) })
}

func sameKeyBytes(a, b schemas.Shape) bool {
	if len(a.Key) != len(b.Key) {
		return false
	}
	for i, name := range a.Key {
		from, to := a.Columns[a.Find(name)].Type, b.Columns[b.Find(b.Key[i])].Type
		moved := name != b.Key[i] && slices.Contains(b.Key, name)
		// The width of an integer, a text or a decimal does not show on the wire.
		if moved || from.Kind != to.Kind || from.Scale != to.Scale {
			return false
		}
	}
	return true
}

// Knows reports whether a sighting has the shape that was accepted for its place.
func (s *State) Knows(seen Sighting) bool {
	history := s.Histories[seen.StreamID()]
	return len(history) > 0 && history[max(s.Era(seen.StreamID(), seen.At), 0)].Matches(seen)
}
