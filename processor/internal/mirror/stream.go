package mirror

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/driftgate/driftgate/processor/internal/catalog"
	"github.com/driftgate/driftgate/processor/internal/decide"
	"github.com/driftgate/driftgate/processor/internal/mask"
	"github.com/driftgate/driftgate/processor/internal/wire"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sources/database"
)

// stream is one source table, and the way of its rows into the destination.
type stream struct {
	id    string
	entry *catalog.Entry
	table *database.Table
	// read has the columns to read. It begins with those of the index, whose places in the destination's key are in indexed.
	read    []database.Column
	indexed []int
	feeds   map[catalog.SlotID]*feed
	// key and cells have the feed of each of the plan's. One is nil where the stream has none, and leaves NULL.
	key      []*feed
	cells    []*feed
	children [][]*feed
}

// feed takes a value from the source to one column of the shape, and on to the destination's.
type feed struct {
	// from is its place among the columns that are read, or -1 for a constant.
	from     int
	constant schemas.Value
	// meaning describes the value at the source, and sent is its type on the wire.
	meaning database.Column
	sent    schemas.Type
	// part marks a field or an element of a JSON value.
	part    bool
	field   string
	adapter wire.Adapter
	// mask is set for a masked column, whose values then go on as digests.
	mask *mask.Key
	// store converts to the destination's type, and unstore back from it.
	store, unstore wire.Converter
}

func (p *Plan) newStream(id string, look catalog.Look) (*stream, error) {
	state, aligned := p.facts.State, decide.Align(p.facts, id, look, false)
	s := &stream{id: id, entry: state.Last(id), table: look.Table, feeds: map[catalog.SlotID]*feed{}}
	switch {
	case s.table.Filtered:
		return nil, Refusef("a publication sends only some rows of %s", s.table)
	case s.entry.Partial:
		return nil, Refusef("only tombstones have come for %s, so its columns are not known", s.table)
	case !catalog.SameSlots(s.entry.KeySlots(), state.Key):
		return nil, Refusef("%s has sent no record under the table's present key", s.table)
	}
	p.Unseen = append(p.Unseen, aligned.Unseen...)
	p.LeftOut = append(p.LeftOut, aligned.Unsent...)
	for _, name := range aligned.Unexplained {
		p.Unreadable = append(p.Unreadable, fmt.Sprintf("no record has brought the source's column '%s'; change a row there, or exclude the column", name))
	}
	for i, c := range s.entry.Shape.Columns {
		slot := s.entry.Slots[i]
		if slot == 0 || state.Excludes(p.facts.Policy, c.Name) && !slices.Contains(state.Key, slot) {
			continue
		}
		if f := p.newFeed(s, i, aligned); f != nil {
			s.feeds[slot] = f
		}
	}
	return s, s.pickIndex(p)
}

// newFeed returns nil for a column that is not compared, and says why in the plan.
func (p *Plan) newFeed(s *stream, at int, aligned catalog.Alignment) *feed {
	state, c, origin := p.facts.State, mask.Clear(s.entry.Shape.Columns[at]), aligned.Origins[at]
	f := &feed{from: -1, sent: c.Type, meaning: database.Column{Type: c.Type}, field: wire.OriginOf(c, state.Expanded).Field}
	if s.entry.Shape.Columns[at].Clear != nil {
		f.mask = p.facts.MaskKey
	}
	f.part = f.field != "" || c.Child != ""
	switch {
	case c.Name == wire.TableInKey && state.Sources[s.id].InKey:
		f.constant = schemas.BytesValue([]byte(state.Sources[s.id].Name))
		return f
	case origin == nil && aligned.Foreseen.Find(c.Name) < 0, slices.Contains(aligned.Predicted, c.Name): // It is among the unseen changes.
		return nil
	case origin == nil:
		p.Strangers = append(p.Strangers, Stranger{s.table, c.Name})
		fallthrough
	case c.Masked, f.mask != nil && slices.Contains(variouslySpelt, c.Type.Kind):
		p.LeftOut = append(p.LeftOut, c.Name)
		return nil
	case f.part && origin.Type.Kind == schemas.JSON:
		f.meaning.Name = origin.Name
		return f
	}
	var known bool
	if f.adapter, known = wire.Adapt(origin.Type, c.Type, p.facts.Binary); known && !f.part {
		f.meaning = *origin
		return f
	}
	why := fmt.Sprintf("column '%s' is %s at the source and comes as %s, which driftgate cannot compare; exclude it", c.Name, origin.Native, c.Type)
	if origin.Type.Kind == schemas.Bytes {
		why = fmt.Sprintf("column '%s' comes as encoded text; set debezium.binary_handling_mode as the connector has it", c.Name)
	}
	p.Unreadable = append(p.Unreadable, why)
	return nil
}

// variouslySpelt are the kinds whose text, and so whose digest, may differ between a connector and a query.
var variouslySpelt = []schemas.Kind{schemas.JSON, schemas.Bits, schemas.Interval}

// pickIndex finds a unique one within the key, and orders the columns to read.
func (s *stream) pickIndex(p *Plan) error {
	var names []string
	for i, slot := range p.keySlots {
		f := s.feeds[slot]
		if f != nil && f.mask != nil {
			return Refusef("the key's column '%s' is masked, so its rows cannot be looked up at the source", p.key[i].Name)
		}
		if f == nil || f.part || f.adapter.Lossy {
			return Refusef("the key's column '%s' does not come as %s has it", p.key[i].Name, s.table)
		}
		names = append(names, f.meaning.Name)
	}
	at := slices.IndexFunc(s.table.Unique, func(index []string) bool {
		return !slices.ContainsFunc(index, func(name string) bool { return !slices.Contains(names, name) })
	})
	if at < 0 {
		return Refusef("%s has no unique index on the table's key, so reading it in parts would scan it again and again; add one", s.table)
	}
	for _, name := range s.table.Unique[at] {
		s.indexed = append(s.indexed, slices.Index(names, name))
		s.place(name)
	}
	for i := range s.entry.Shape.Columns {
		if f := s.feeds[s.entry.Slots[i]]; f != nil && f.constant.State() != schemas.Present {
			f.from = s.place(f.meaning.Name)
		}
	}
	return nil
}

// place returns that of a column among those to read, to which it adds one that is new.
func (s *stream) place(name string) int {
	named := func(c database.Column) bool { return c.Name == name }
	if !slices.ContainsFunc(s.read, named) {
		s.read = append(s.read, s.table.Columns[slices.IndexFunc(s.table.Columns, named)])
	}
	return slices.IndexFunc(s.read, named)
}

func (s *stream) everFed(state *catalog.State, id catalog.SlotID) bool {
	return slices.ContainsFunc(state.Histories[s.id], func(e catalog.Entry) bool { return slices.Contains(e.Slots, id) })
}

// bind leads the feeds to the plan's columns.
func (s *stream) bind(p *Plan) {
	to := func(slot catalog.SlotID, stored schemas.Type) *feed {
		f := s.feeds[slot]
		if f != nil && f.mask != nil {
			f.store = schemas.Converter(mask.Type, stored)
		} else if f != nil {
			f.store = schemas.Converter(f.sent, stored)
			f.unstore = schemas.Converter(stored, f.sent)
		}
		return f
	}
	feedsOf := func(d *destination) (feeds []*feed) {
		for _, c := range d.cells {
			feeds = append(feeds, to(c.slot, c.column.Type))
		}
		return feeds
	}
	for i, slot := range p.keySlots {
		s.key = append(s.key, to(slot, p.key[i].Type))
	}
	if len(p.key) > len(p.keySlots) {
		s.key = append(s.key, &feed{from: -1, constant: schemas.BytesValue([]byte(s.id))})
	}
	s.cells = feedsOf(p.main)
	for _, child := range p.children {
		s.children = append(s.children, feedsOf(child))
	}
}

// send returns the feed's value for a row, as a record would bring it.
func (f *feed) send(row []schemas.Value, arena *schemas.Arena) (schemas.Value, error) {
	if f.from < 0 {
		return f.constant, nil
	}
	switch v := row[f.from]; {
	case v.State() != schemas.Present:
		return v, nil
	case f.part:
		return f.partOf(parseJSON(v), arena)
	default:
		v, err := convert(f.adapter.Send, v, arena)
		return f.masked(v, arena), err
	}
}

// partOf is send for the part of a JSON value.
func (f *feed) partOf(whole gjson.Result, arena *schemas.Arena) (schemas.Value, error) {
	v, err := wire.Part(whole, f.field, f.sent, arena)
	return f.masked(v, arena), err
}

func (f *feed) masked(v schemas.Value, arena *schemas.Arena) schemas.Value {
	if f.mask == nil {
		return v
	}
	return f.mask.Value(f.sent, v, arena)
}

// means describes the values that the feed gives.
func (f *feed) means() database.Column {
	if f.mask != nil {
		return database.Column{Type: mask.Type}
	}
	return f.meaning
}

// stored returns the feed's value for a row, as the destination would hold it.
func (f *feed) stored(row []schemas.Value, arena *schemas.Arena) (schemas.Value, error) {
	v, err := f.send(row, arena)
	if err != nil {
		return v, err
	}
	return convert(f.store, v, arena)
}

func convert(by wire.Converter, v schemas.Value, arena *schemas.Arena) (schemas.Value, error) {
	if by == nil || v.State() != schemas.Present {
		return v, nil
	}
	return by(v, arena)
}

// elements returns those of the array that some feeds are of.
func elements(feeds []*feed, row []schemas.Value) []gjson.Result {
	for _, f := range feeds {
		if f != nil && row[f.from].State() == schemas.Present {
			return parseJSON(row[f.from]).Array()
		}
	}
	return nil
}

// sought returns the values of the index that a key of the destination has, or nil if it can be no row's of this stream.
func (s *stream) sought(key []schemas.Value, arena *schemas.Arena) (values []schemas.Value) {
	for i, f := range s.key {
		if f.from < 0 && string(f.constant.Bytes()) != string(key[i].Bytes()) {
			return nil
		}
	}
	for i, at := range s.indexed {
		v, unstoreErr := convert(s.key[at].unstore, key[at], arena)
		v, undoErr := convert(s.key[at].adapter.Undo, v, arena)
		if labels := s.read[i].Labels; errors.Join(unstoreErr, undoErr) != nil || labels != nil && !slices.Contains(labels, string(v.Bytes())) {
			return nil
		}
		values = append(values, v)
	}
	return values
}

// event returns a row as a record of the stream's last shape would bring it. What is not compared is left as it is.
func (s *stream) event(row []schemas.Value, op schemas.Op) (*schemas.Event, error) {
	shape, arena := s.entry.Shape, new(schemas.Arena)
	e := &schemas.Event{Op: op, Values: slices.Repeat([]schemas.Value{schemas.EmptyValue(schemas.Absent)}, len(shape.Columns))}
	byChild := map[string][]*feed{}
	for i, c := range shape.Columns {
		var err error
		if f := s.feeds[s.entry.Slots[i]]; c.Child != "" {
			byChild[c.Child] = append(byChild[c.Child], f)
		} else if f != nil {
			e.Values[i], err = f.send(row, arena)
		}
		if err != nil {
			return nil, fmt.Errorf("column '%s': %w", c.Name, err)
		}
	}
	for _, child := range shape.Children() {
		items, err := sendElements(byChild[child], row, arena)
		if err != nil {
			return nil, fmt.Errorf("column '%s': %w", child, err)
		}
		e.Children = append(e.Children, items)
	}
	return e, nil
}

func sendElements(feeds []*feed, row []schemas.Value, arena *schemas.Arena) (items schemas.Elements, err error) {
	if items.State = schemas.Unchanged; slices.ContainsFunc(feeds, func(f *feed) bool { return f != nil }) {
		items.State = schemas.Present
	}
	for _, element := range elements(feeds, row) {
		for _, f := range feeds {
			var v schemas.Value
			if f != nil {
				if v, err = f.partOf(element, arena); err != nil {
					return items, err
				}
			}
			items.Values = append(items.Values, v)
		}
	}
	return items, nil
}
