package fold

import (
	"slices"
	"strings"

	"github.com/driftgate/driftgate/processor/internal/order"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

// Finish ends the adding, and returns a write for each table, the destination's
// first. It also counts the values that it knows to be unavailable.
func (b *Batch) Finish() (writes []*sinks.Rows, unavailable int) {
	if b.layout == nil {
		return nil, 0
	}
	slices.Sort(b.lossy)
	for _, at := range slices.Compact(b.lossy) {
		if b.main.Ops[at] != sinks.Delete {
			unavailable += b.markUnavailable(at)
		}
	}
	writes = append(writes, &b.main)
	for i := range b.children {
		writes = append(writes, b.childTable(i))
	}
	return writes, unavailable
}

func (b *Batch) markUnavailable(at int) int {
	t, row, names := b.layout.main, b.main.Row(at), b.lostArrays[at]
	for i := range row[:t.data] {
		if row[i].State() == schemas.Unavailable {
			row[i], names = schemas.Value{}, append(names, t.columns[i].Name)
		}
	}
	if len(names) > 0 {
		row[t.unavailable] = schemas.BytesValue([]byte(strings.Join(names, ",")))
	}
	return len(names)
}

// LeavesRows reports whether the destination is sure to have rows after the batch, given whether it was before.
func (b *Batch) LeavesRows(hadRows bool) bool {
	return hadRows && b.Len() == 0 || slices.ContainsFunc(b.main.Ops, func(op sinks.Op) bool { return op != sinks.Delete })
}

// Truncations returns what removes a stream's rows from before a truncate, or all of them for nil.
func (l *Layout) Truncations(stream string, at *order.Mark) []sinks.Truncation {
	t := sinks.Truncation{Table: l.main.table.Name, Soft: l.mode == policy.SoftDelete && at != nil}
	if at != nil {
		t.Before = at.Position.Append(nil)
	}
	if t.Soft && l.main.deletedAt >= 0 {
		column := l.main.columns[l.main.deletedAt]
		t.Set = []sinks.Assignment{{Column: column, Value: schemas.Format(column.Type, l.main.moment(at.Time, new(schemas.Arena)))}}
	}
	if l.main.source >= 0 {
		t.Source = stream
	}
	all := []sinks.Truncation{t}
	for _, child := range l.children {
		if t.Table = child.table.Name; !t.Soft {
			all = append(all, t)
		}
	}
	return all
}

// Visit implements Rows.
func (b *Batch) Visit(visit Visitor) {
	for at, op := range b.lastOps {
		t := b.layout.main
		if !visit("", op, t.columns[:t.data], b.main.Row(at)[:t.data]) {
			return
		}
		for i, t := range b.layout.children {
			span := b.children[i].current[at]
			for row := range slices.Chunk(b.children[i].values[span[0]:span[1]], len(t.columns)) {
				if !visit(t.child, op, t.columns[:t.data], row[:t.data]) {
					return
				}
			}
		}
	}
}
