// Package mirror says what a destination must hold for each row of its source, under the
// table's policy and history. It reads rows on either side as digests that can be compared.
package mirror

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/processor/internal/catalog"
	"github.com/driftgate/driftgate/processor/internal/decide"
	"github.com/driftgate/driftgate/processor/internal/order"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sources/database"
)

// Refusal says why a table cannot be compared or mended, and what would help. Waiting does not.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Refusef returns a Refusal.
func Refusef(format string, args ...any) error { return Refusal(fmt.Sprintf(format, args...)) }

// Plan compares one table, as it was when the plan was made.
type Plan struct {
	// Cells names what is compared of each row: its columns outside the key, and then its child tables.
	Cells []string
	// Unseen words the source's changes that no record has shown, and Unreadable the columns that cannot be compared.
	Unseen, Unreadable []string
	// LeftOut names the columns that the connector does not send as the source has them.
	LeftOut []string
	// Strangers are those of them that the records have and the source's catalog lacks.
	Strangers []Stranger
	// Rows is an estimate of the source's.
	Rows int64

	facts     decide.Facts
	source    database.Database
	warehouse sinks.RowScanner

	// key has the destination's key columns, as fold lays them out, and keySlots the slots of all but a last that names the stream.
	key      []sinks.Column
	keySlots []catalog.SlotID
	main     *destination
	children []*destination
	streams  []*stream
	// owned has the streams whose rows the source tables account for.
	owned       map[string]bool
	fingerprint string
}

// Stranger is a column of a table that the catalog does not show.
type Stranger struct {
	Table  *database.Table
	Column string
}

// destination is the compared columns of one table in the warehouse.
type destination struct {
	child string
	name  sinks.Name
	cells []cell
}

// cell is one of those.
type cell struct {
	slot   catalog.SlotID
	column sinks.Column
	digest digester
}

// Obstacle says why a table cannot be compared whatever its source holds, or is nil.
func Obstacle(f decide.Facts) error {
	switch {
	case f.State.Rebuild != nil:
		return Refusal("it is being rebuilt")
	case f.State.Exists() && f.Live[""] == nil:
		return Refusef("its destination %s is gone; `driftgate pipeline show` has the way out", f.State.Tables[""])
	case f.Conflict() != "":
		return Refusal(f.Conflict())
	case !decide.Mirrors(f):
		return Refusal("it has write_mode: append, so it is a log of its source and no copy")
	case f.State.Exists() && len(f.State.Key) == 0:
		return Refusal("it has no key to find its rows by; give it a `key`, and rebuild it")
	case f.State.Exists() && len(f.State.LiveStreams()) == 0:
		return Refusal("it has only rows from files")
	}
	return nil
}

// New plans the comparison of a table that has no Obstacle. looks has one for each of its live streams.
// With force, one of several source tables that is not there counts as empty.
func New(f decide.Facts, looks map[string]catalog.Look, source database.Database, warehouse sinks.RowScanner, force bool) (*Plan, error) {
	p := &Plan{facts: f, source: source, warehouse: warehouse, owned: map[string]bool{}, fingerprint: fingerprint(f)}
	if err := p.layOutKey(); err != nil {
		return nil, err
	}
	compared, err := p.pickStreams(looks, force)
	if err != nil {
		return nil, err
	}
	for _, id := range compared {
		s, err := p.newStream(id, looks[id])
		if err != nil {
			return nil, err
		}
		p.streams = append(p.streams, s)
		p.Rows += s.table.Rows
	}
	p.layOutCells()
	for _, s := range p.streams {
		s.bind(p)
	}
	for _, names := range []*[]string{&p.Unseen, &p.Unreadable, &p.LeftOut} {
		*names = slices.Compact(slices.Sorted(slices.Values(*names)))
	}
	return p, nil
}

// Holds reports whether the table's values still go where they went when the plan was made.
func (p *Plan) Holds(f decide.Facts) bool { return fingerprint(f) == p.fingerprint }

func fingerprint(f decide.Facts) string {
	parts := []string{fmt.Sprint(f.State.Generation, f.State.Tables, f.State.Key, f.State.Sharing)}
	for _, child := range slices.Sorted(maps.Keys(f.Live)) {
		columns, _ := json.Marshal(f.Live[child].Columns) // They always encode.
		parts = append(parts, string(columns))
	}
	for _, stream := range f.State.LiveStreams() {
		last := f.State.Last(stream)
		for i, c := range last.Shape.Columns {
			parts = append(parts, fmt.Sprint(stream, c.Name, c.Type, c.Masked, last.Slots[i]))
		}
	}
	return strings.Join(parts, "\x00")
}

// column finds one of a destination's by its name there.
func (p *Plan) column(child, name string) (sinks.Column, bool) {
	if live := p.facts.Live[child]; live != nil {
		if at := slices.IndexFunc(live.Columns, func(c sinks.Column) bool { return p.facts.Dialect.SameName(c.Name, name) }); at >= 0 {
			return live.Columns[at], true
		}
	}
	return sinks.Column{}, false
}

func (p *Plan) own(child, name string) (sinks.Column, bool) {
	return p.column(child, p.facts.Dialect.Identifier(name))
}

func (p *Plan) layOutKey() error {
	state := p.facts.State
	p.keySlots = state.Key
	var names []string
	for _, id := range state.Key {
		names = append(names, state.Slot(id).Name)
	}
	if state.KeyedBySource() {
		names = append(names, p.facts.Dialect.Identifier(sinks.SourceColumn))
	}
	for _, name := range names {
		c, found := p.column("", name)
		if !found {
			return Refusef("its destination lacks the key's column '%s'", name)
		}
		p.key = append(p.key, c)
	}
	return nil
}

// pickStreams lists those whose tables are to be read, each row once.
func (p *Plan) pickStreams(looks map[string]catalog.Look, force bool) (compared []string, err error) {
	state, live := p.facts.State, p.facts.State.LiveStreams()
	readers := map[string]string{}
	for _, id := range live {
		look, name := looks[id], state.SourceTable(id, p.facts.Route.Table)
		if other := live[0]; Connector(state, id) != Connector(state, other) {
			return nil, Refusef("%s and %s come from different connectors, and the pipeline has one source", other, id)
		}
		p.owned[id] = true
		switch observed := state.Observed[id]; {
		case look.Table == nil && len(live) > 1 && (force || observed != nil && observed.Server == look.Server.Identity):
		case look.Table == nil:
			return nil, &MissingTable{name}
		case readers[look.Table.String()] != "" && state.KeyedBySource():
			return nil, Refusef("%s and %s both stand for the source's %s", readers[look.Table.String()], id, look.Table)
		case readers[look.Table.String()] != "" || !state.KeyedBySource() && isPartition(id, looks):
		default:
			readers[look.Table.String()] = id
			compared = append(compared, id)
		}
	}
	if len(compared) == 0 {
		return nil, &MissingTable{state.SourceTable(live[0], p.facts.Route.Table)}
	}
	for _, id := range state.Streams() { // A topic that has taken another's place goes on with its rows.
		p.owned[id] = true
	}
	return compared, nil
}

// MissingTable means that the source's catalog does not show a table.
type MissingTable struct{ Name string }

func (e *MissingTable) Error() string { return "the source has no table " + e.Name }

// isPartition reports whether another stream's table has all of one's rows.
func isPartition(stream string, looks map[string]catalog.Look) bool {
	own := looks[stream].Table
	for other, look := range looks {
		if other != stream && own.ID != "" && look.Table != nil && look.Table.ID != own.ID && len(own.Storage) > 0 &&
			slices.ContainsFunc(look.Table.Storage, func(part database.Part) bool { return part.ID == own.Storage[0].ID }) {
			return true
		}
	}
	return false
}

// Connector names the one that a stream comes from: by the records, or else by its topic's prefix.
func Connector(state *catalog.State, stream string) string {
	if server := state.Sources[stream].Server; server != "" {
		return server
	}
	parts := strings.Split(order.TopicOf(stream), ".")
	return strings.Join(parts[:max(len(parts)-2, 0)], ".")
}

// layOutCells picks the columns that hold just what the source has: those that some stream feeds, and that none has left stale.
func (p *Plan) layOutCells() {
	state := p.facts.State
	byChild := map[string]*destination{}
	for _, child := range slices.Sorted(maps.Keys(state.Tables)) {
		byChild[child] = &destination{child: child, name: state.Tables[child]}
	}
	for i, slot := range state.Slots {
		id := catalog.SlotID(i + 1)
		fed := slices.IndexFunc(p.streams, func(s *stream) bool { return s.feeds[id] != nil })
		stale := slices.ContainsFunc(p.streams, func(s *stream) bool { return s.feeds[id] == nil && s.everFed(state, id) })
		if fed < 0 || stale || slot.Gone || slices.Contains(p.keySlots, id) {
			continue
		}
		column, found := p.column(slot.Child, slot.Name)
		if !found {
			p.Unreadable = append(p.Unreadable, fmt.Sprintf("the destination lacks column '%s'; add it there, and a repair fills it", slot.Name))
			continue
		}
		byChild[slot.Child].cells = append(byChild[slot.Child].cells, cell{id, column, digesterOf(column, p.streams[fed].feeds[id].means())})
	}
	p.main = byChild[""]
	for _, c := range p.main.cells {
		p.Cells = append(p.Cells, c.column.Name)
	}
	for _, child := range slices.Sorted(maps.Keys(byChild)) {
		if d := byChild[child]; child != "" && len(d.cells) > 0 {
			p.children = append(p.children, d)
			p.Cells = append(p.Cells, child)
		}
	}
}

// keepsExtras reports whether the policy keeps rows that the source has removed at once.
func (p *Plan) keepsExtras() bool {
	rules := p.facts.Policy.Rules
	return rules[schemas.TableTruncated].Action == policy.Ignore || rules[schemas.TableReplaced].Action == policy.Ignore
}
