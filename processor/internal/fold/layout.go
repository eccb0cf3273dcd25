// Package fold turns decoded records into rows of the destination: it converts
// and checks each value, and folds the records of one key into one row.
package fold

import (
	"maps"
	"slices"

	"github.com/driftgate/driftgate/processor/internal/catalog"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/sinks"
)

// Layout is the columns that are written, of a destination and its child tables.
type Layout struct {
	mode     policy.WriteMode
	dialect  sinks.Dialect
	main     *tableLayout
	children []*tableLayout
}

// tableLayout orders one table's columns: the key, the other slots, the bookkeeping.
type tableLayout struct {
	child   string
	table   *sinks.Table
	columns []sinks.Column
	slots   map[catalog.SlotID]int
	// keys counts the key's columns, and data those and the other slots.
	keys, data int
	// The places of the bookkeeping columns, or -1.
	source, index, deleted, op, time, partition, offset, position, unavailable, deletedAt int
}

// NewLayout lays out the state's slots on the live tables. It reports false if
// the destination lacks a key or bookkeeping column, until that has been judged.
func NewLayout(state *catalog.State, live map[string]*sinks.Table, dialect sinks.Dialect) (*Layout, bool) {
	l := &Layout{mode: state.Mode(), dialect: dialect}
	for _, child := range slices.Sorted(maps.Keys(state.Tables)) {
		if live[child] == nil {
			continue
		}
		t, whole := layOut(state, child, live[child], dialect)
		if !whole {
			return nil, false
		}
		if child == "" {
			l.main = t
		} else {
			l.children = append(l.children, t)
		}
	}
	return l, l.main != nil
}

func layOut(state *catalog.State, child string, table *sinks.Table, dialect sinks.Dialect) (t *tableLayout, whole bool) {
	t, whole = &tableLayout{child: child, table: table, slots: map[catalog.SlotID]int{}}, true
	take := func(name string) int {
		at := slices.IndexFunc(table.Columns, func(c sinks.Column) bool { return dialect.SameName(c.Name, name) })
		if at < 0 {
			return -1
		}
		t.columns = append(t.columns, table.Columns[at])
		return len(t.columns) - 1
	}
	wanted := state.Bookkeeping(child)
	bookkeeping := func(name string) int {
		if !slices.ContainsFunc(wanted, func(c sinks.Column) bool { return c.Name == name }) {
			return -1
		}
		at := take(dialect.Identifier(name))
		whole = whole && at >= 0
		return at
	}
	for _, id := range state.Key {
		t.slots[id] = take(state.Slot(id).Name)
		whole = whole && t.slots[id] >= 0
	}
	if state.KeyedBySource() {
		t.source = bookkeeping(sinks.SourceColumn)
	}
	t.keys = len(t.columns)
	for i, slot := range state.Slots {
		if id := catalog.SlotID(i + 1); slot.Child == child && !slot.Gone && !slices.Contains(state.Key, id) {
			if at := take(slot.Name); at >= 0 {
				t.slots[id] = at
			}
		}
	}
	t.data = len(t.columns)
	if !state.KeyedBySource() {
		t.source = bookkeeping(sinks.SourceColumn)
	}
	t.index, t.deleted = bookkeeping(catalog.IndexColumn), bookkeeping(sinks.DeletedColumn)
	t.op, t.time = bookkeeping(catalog.OpColumn), bookkeeping(catalog.SourceTimeColumn)
	t.partition, t.offset = bookkeeping(catalog.PartitionColumn), bookkeeping(catalog.OffsetColumn)
	t.position, t.unavailable = bookkeeping(sinks.PositionColumn), bookkeeping(sinks.UnavailableColumn)
	t.deletedAt = bookkeeping(catalog.DeletedAtColumn)
	bookkeeping(catalog.SyncedAtColumn) // The store fills it, and finds it last.
	return t, whole
}
