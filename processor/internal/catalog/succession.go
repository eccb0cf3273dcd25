package catalog

import (
	"fmt"
	"maps"
	"slices"

	"github.com/driftgate/driftgate/processor/internal/mask"
	"github.com/driftgate/driftgate/processor/internal/order"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

// A table that is renamed goes on in another topic, which may be another member's. So its
// destination passes in two stored steps: the old name bequeaths it, and the new one inherits it.

// maxBequests bounds those that a name remembers, since it never learns that one was inherited.
const maxBequests = 8

// Bequest is a destination, with what its heir must know of it.
type Bequest struct {
	// To is the table's new name at the source, and At the position of the rename, with no epoch.
	To string           `json:"to"`
	At schemas.Position `json:"at"`
	// State has one stream, which Track and Epochs are of.
	State  *State        `json:"state"`
	Track  order.Track   `json:"track"`
	Epochs []order.Epoch `json:"epochs,omitempty"`
}

// Vacate plans the end of a table's life under its name. Its destination takes
// another name, which must be free, or else is moved aside. It returns the state
// that begins again, and the one that has ended.
func Vacate(c Case, as *sinks.Name) (next, ended *State, steps []sinks.Step) {
	ended = c.State.Clone()
	ended.Bequests = nil
	ended.Pending = nil
	ended.Outbox = nil
	main := c.State.Tables[""]
	if as == nil {
		as = &sinks.Name{Schema: main.Schema, Table: c.Dialect.Identifier(fmt.Sprintf("%s%s_%d", asidePrefix, main.Table, c.State.Generation+1))}
	}
	steps = ended.renameTables(*as, c.Dialect)

	next = c.State.Restarted()
	next.Unlogged = nil
	// With these, a table that takes the name can be taken over before it has a record.
	next.Sources = maps.Clone(c.State.Sources)
	next.Setup.Origin = c.State.Setup.Origin
	return next, ended, steps
}

func (s *State) renameTables(main sinks.Name, dialect sinks.Dialect) (steps []sinks.Step) {
	names := s.namesUnder(main, dialect)
	for _, child := range slices.Sorted(maps.Keys(names)) {
		if names[child] != s.Tables[child] {
			steps = append(steps, sinks.Step{Kind: sinks.RenameTable, Table: s.Tables[child], NewName: names[child].Table})
		}
	}
	s.Tables = names
	return steps
}

// Renew plans an empty table in the place of one that was replaced by another with
// the same columns. That is a rebuild's swap, so views and grants stay with the name.
func Renew(c Case) (*State, []sinks.Step, error) {
	c.Seen = Sighting{}
	filling, create, err := StartRebuild(c, true)
	if err != nil {
		return nil, nil, err
	}
	next, swap := filling.FinishRebuild(c.Live, c.Dialect)
	next.Doubts = nil
	for stream, history := range next.Histories {
		next.Histories[stream] = history[len(history)-1:]
	}
	return next, append(create, swap...), nil
}

// Bequeath leaves a destination for its heir.
func (s *State) Bequeath(b Bequest) {
	for stream, history := range b.State.Histories {
		if stream == FileStream {
			b.State.Unlogged = b.State.UnloggedRows()
			delete(b.State.Histories, stream)
		} else if len(b.State.Doubts) == 0 {
			b.State.Histories[stream] = history[len(history)-1:]
		}
	}
	s.Bequests = append(s.Bequests[max(len(s.Bequests)+1-maxBequests, 0):], b)
}

// Inherit plans that a table with no destination takes over a bequest, for the stream of the Case's record.
func Inherit(c Case, b Bequest) (*State, []sinks.Step) {
	next, stream := b.State.Clone(), c.Seen.StreamID()
	earlier := next.Streams()[0]
	next.AddUnlogged("the rows that it had as " + next.Sources[earlier].String())
	next.Hide(slices.Concat(c.State.Hidden, next.Last(earlier).Shape.Excluded))
	next.Mask(slices.Concat(c.State.Masked, mask.Names(next.Last(earlier).Shape))...)
	next.Histories = map[string][]Entry{stream: next.Histories[earlier]}
	next.Sources = map[string]Source{stream: c.Seen.Source}
	next.Streamed = map[string]bool{stream: next.Streamed[earlier]}
	clear(next.Mixed)
	for i := range next.Doubts {
		next.Doubts[i].Stream = stream
	}
	next.Generation = max(next.Generation, c.State.Generation) + 1
	next.Bequests = c.State.Bequests
	next.Observed = maps.Clone(c.State.Observed)
	next.Audit = Audit{Trusted: next.Audit.Trusted}
	next.Setup.Origin = c.Seen.Name
	next.Setup.Template = c.Policy.Destination
	next.Setup.Lock = SetupOf(c.Policy, c.Seen.Name).Lock
	return next, next.renameTables(Destination(c.Policy, c.Seen.Name, c.Dialect), c.Dialect)
}
