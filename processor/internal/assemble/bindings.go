package assemble

import (
	"errors"
	"slices"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/internal/catalog"
	"github.com/driftgate/driftgate/processor/internal/decode"
	"github.com/driftgate/driftgate/processor/internal/fold"
	"github.com/driftgate/driftgate/processor/internal/order"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
)

// Fate is what becomes of the records of one schema. At most one of the first three fields is set.
// With none they are written, as the table's history places them.
type Fate struct {
	Skip bool
	// Reject is the reason for sending them to the dead-letter topic.
	Reject string
	Fault  *Fault
	// OfSnapshot limits the fate to the rows of a snapshot.
	OfSnapshot bool
}

// binding is the fate of a plan's records within one stretch of the history.
type binding struct {
	Fate
	// rows is set where they are written.
	rows *fold.Binding
	// oldKey is set, beside a fault, for the records of a key that the table no longer has.
	oldKey bool

	// from and to bound the stretch; nil is no bound.
	from, to *order.Mark
	// only, if set, limits the binding to one record, where its position alone does not place it.
	only *control.Origin
}

// bindings are the fates that hold under one layout.
type bindings struct {
	layout *fold.Layout
	byPlan map[bindingKey][]*binding
}

// bindingKey tells apart the source tables that share a plan.
type bindingKey struct {
	plan   *decode.Plan
	source catalog.Source
}

// use drops the bindings of any other layout, whose values would land in the wrong columns.
func (s *bindings) use(layout *fold.Layout) {
	if s.layout != layout {
		*s = bindings{layout: layout}
	}
}

func (s *bindings) add(plan bindingKey, b *binding) {
	if s.byPlan == nil || len(s.byPlan) > decode.MaxPlans {
		s.byPlan = map[bindingKey][]*binding{}
	}
	lasting := slices.DeleteFunc(s.byPlan[plan], func(b *binding) bool { return b.only != nil })
	s.byPlan[plan] = append(lasting, b)
}

// newBinding binds the stretch of history that a blocker is in.
func newBinding(basis Basis, blocker *Blocker, fate Fate) *binding {
	b := &binding{Fate: fate}
	stream := blocker.Seen.StreamID()
	history := basis.State.Histories[stream]
	era := basis.State.Era(stream, blocker.Seen.At)
	if era >= 0 {
		b.from = new(history[era].From)
	}
	if era+1 < len(history) {
		b.to = new(history[era+1].From)
	}
	switch {
	case fate != Fate{}:
	case len(history) == 0 || blocker.Op == schemas.OpTruncate: // the table is ignored, or has no rows yet
		b.Skip = true
	case blocker.Op == schemas.OpTombstone:
		b.toEntry(basis, blocker.Seen, lastWithKey(history, blocker.Seen.Shape.Key))
	default:
		entry, _ := basis.State.Locate(blocker.Seen, basis.Progress.Track(stream).Latest)
		if entry != max(era, 0) {
			b.only = &blocker.Seen.Record
		}
		b.toEntry(basis, blocker.Seen, entry)
	}
	return b
}

// lastWithKey finds the last entry whose key has these columns, or returns -1.
func lastWithKey(history []catalog.Entry, key []string) int {
	key = slices.Sorted(slices.Values(key))
	for i, entry := range slices.Backward(history) {
		if slices.Equal(slices.Sorted(slices.Values(entry.Shape.Key)), key) {
			return i
		}
	}
	return -1
}

// toEntry sends a shape's values where an entry of its topic's history says.
func (b *binding) toEntry(basis Basis, seen catalog.Sighting, entry int) {
	const otherKey = "its key is not the table's"
	state := basis.State
	history := state.Histories[seen.StreamID()]
	switch {
	case state.Rebuild != nil && state.Rebuild.Held && state.KeyRecoded(seen):
		b.Skip = true // The snapshot has its row, under the new key.
	case entry < 0 || entry >= len(history) || basis.Layout == nil:
		b.Fault = &Fault{Cause: otherKey, Text: "its key has other columns than any that the table has had"}
	case state.Mode() != policy.Append && !catalog.SameSlots(history[entry].KeySlots(), state.Key):
		b.Fault = &Fault{Cause: otherKey, Text: "it has the key that the table had before it was rekeyed"}
		b.oldKey = true
	default:
		var err error
		if b.rows, err = basis.Layout.Bind(seen.StreamID(), seen.Shape, &history[entry]); err != nil {
			b.Fault = unfoldable(err)
		}
	}
}

func unfoldable(err error) *Fault {
	if value, ok := errors.AsType[*fold.ValueError](err); ok {
		return unstorable(value.Column, err.Error())
	}
	return unstorable("", err.Error())
}
