package fold

import (
	"errors"
	"fmt"
	"slices"

	"github.com/driftgate/driftgate/processor/internal/catalog"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
)

// Binding is the compiled way from one shape's values to a Layout's rows.
type Binding struct {
	main     rowBinding
	children []childBinding
}

type rowBinding struct {
	// blank is the row before any of the record's values is in it.
	blank []schemas.Value
	// sparse is set when blank has Absent values.
	sparse bool
	moves  []move
}

type childBinding struct {
	rowBinding
	// from is the array's place in Event.Children, or -1, and width its columns.
	from, width int
	// emptied is set when the shape lacks the array and the policy empties it.
	emptied bool
}

// move takes one value to its column.
type move struct {
	from, to int
	slot     catalog.SlotID
	key      bool
	convert  func(schemas.Value, *schemas.Arena) (schemas.Value, error)
	check    func(schemas.Value) error
	column   string
}

// ValueError is a value that its destination column cannot hold.
type ValueError struct {
	Column string
	Err    error
}

func (e *ValueError) Error() string { return fmt.Sprintf("column '%s': %v", e.Column, e.Err) }

var (
	errNullKey   = errors.New("it is part of the key, and has no value")
	errOtherMask = errors.New("mask_columns has changed for it since such records were written; put that back, or rebuild the table")
)

// Bind compiles the records of a stream that have a shape, as an entry of its history places them.
func (l *Layout) Bind(stream string, shape schemas.Shape, entry *catalog.Entry) (*Binding, error) {
	main, err := l.bindTable(l.main, stream, shape, entry)
	if err != nil {
		return nil, err
	}
	b := &Binding{main: main}
	for _, t := range l.children {
		child := childBinding{from: slices.Index(shape.Children(), t.child)}
		if child.rowBinding, err = l.bindTable(t, stream, shape, entry); err != nil {
			return nil, err
		}
		for _, c := range shape.Columns {
			if c.Child == t.child {
				child.width++
			}
		}
		nulled := slices.ContainsFunc(entry.Nulls, func(id catalog.SlotID) bool { return t.slots[id] >= t.keys })
		if len(child.moves) == 0 && !nulled {
			child.from = -1 // an earlier array of the same name
		}
		child.emptied = child.from < 0 && nulled
		b.children = append(b.children, child)
	}
	return b, nil
}

func (l *Layout) bindTable(t *tableLayout, stream string, shape schemas.Shape, entry *catalog.Entry) (rowBinding, error) {
	b := rowBinding{blank: make([]schemas.Value, len(t.columns))}
	fed := make([]bool, t.data)
	for i, c := range slices.DeleteFunc(slices.Clone(shape.Columns), func(c schemas.Column) bool { return c.Child != t.child }) {
		id, _ := entry.SlotOf(c)
		to, stored := t.slots[id]
		if !stored {
			continue
		}
		if (c.Clear == nil) != (entry.Shape.Columns[entry.Shape.Index(c)].Clear == nil) {
			return b, &ValueError{c.Name, errOtherMask}
		}
		if t == l.main {
			i = shape.Find(c.Name)
		}
		fed[to] = true
		b.moves = append(b.moves, move{
			from: i, to: to, slot: id, key: to < t.keys && l.mode != policy.Append, column: c.Name,
			convert: schemas.Converter(c.Type, t.columns[to].Type), check: l.dialect.Check(t.columns[to]),
		})
	}
	for id, at := range t.slots {
		fill, filled := entry.Fills[id]
		switch {
		case fed[at] || t != l.main:
		case at < t.keys && l.mode != policy.Append:
			return b, &ValueError{t.columns[at].Name, errNullKey}
		case filled:
			value, err := schemas.Parse(t.columns[at].Type, fill)
			if err != nil {
				return b, &ValueError{t.columns[at].Name, fmt.Errorf("its default: %w", err)}
			}
			b.blank[at] = value
		case !slices.Contains(entry.Nulls, id):
			b.blank[at], b.sparse = schemas.EmptyValue(schemas.Absent), true
		}
	}
	if t.source >= 0 {
		b.blank[t.source] = schemas.BytesValue([]byte(stream))
	}
	return b, nil
}

// Keeps returns a bit for each slot whose value a record leaves as it is. Slots past the 63rd have none.
func (b *Binding) Keeps(e *schemas.Event) (slots uint64) {
	for _, m := range b.main.moves {
		if e.Values[m.from].State() == schemas.Unchanged {
			slots |= 1 << m.slot
		}
	}
	return slots
}

func isUnsure(slots uint64, id catalog.SlotID) bool { return ^slots&(1<<id) == 0 }

// Inherits reports whether an update leaves a stored value as it is that is unsure.
func (b *Binding) Inherits(e *schemas.Event, unsure uint64) bool {
	if e.Op == schemas.OpInsert || removes(e.Op) {
		return false
	}
	return slices.ContainsFunc(b.main.moves, func(m move) bool { return e.Values[m.from].State() == schemas.Unchanged && isUnsure(unsure, m.slot) }) ||
		slices.ContainsFunc(b.children, func(c childBinding) bool { return c.from >= 0 && e.Children[c.from].State == schemas.Unchanged })
}

// fill moves a record's values into a row. It reports whether any is neither Present nor Null.
func (b *rowBinding) fill(row, values []schemas.Value, arena *schemas.Arena) (partial bool, err error) {
	for i := range b.moves {
		m := &b.moves[i]
		v := &row[m.to]
		*v = values[m.from]
		if state := v.State(); state != schemas.Present {
			if m.key {
				return false, &ValueError{m.column, errNullKey}
			}
			partial = partial || state != schemas.Null
			continue
		}
		if m.convert != nil {
			*v, err = m.convert(*v, arena)
		}
		if err == nil && m.check != nil {
			err = m.check(*v)
		}
		if err != nil {
			return false, &ValueError{m.column, err}
		}
	}
	return partial || b.sparse, nil
}
