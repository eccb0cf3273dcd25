package fold

import (
	"slices"

	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

// childRows collects the rows of one child table.
type childRows struct {
	// values has the elements of every record, superseded ones too.
	values []schemas.Value
	// kept is where the elements of the last record that was taken in end.
	kept int
	// current has, for each parent row, the elements that replace its stored ones.
	current map[int][2]int
}

// buildElements adds the rows of a record's arrays, as yet for no parent row.
func (b *Batch) buildElements(binding *Binding, parent []schemas.Value, r *Record) error {
	for i := range b.children {
		rows, bound, t := &b.children[i], &binding.children[i], b.layout.children[i]
		rows.values = rows.values[:rows.kept]
		if bound.from < 0 {
			continue
		}
		index := int64(0)
		for element := range slices.Chunk(r.Event.Children[bound.from].Values, bound.width) {
			rows.values = append(rows.values, bound.blank...)
			row := rows.values[len(rows.values)-len(bound.blank):]
			if _, err := bound.fill(row, element, &b.Arena); err != nil {
				return err
			}
			copy(row, parent[:t.keys])
			b.stamp(t, row, r)
			row[t.index] = schemas.IntValue(index)
			index++
		}
	}
	return nil
}

// keepElements gives the rows that buildElements added to their parent.
func (b *Batch) keepElements(binding *Binding, parent int, r *Record) {
	for i := range b.children {
		rows, bound := &b.children[i], &binding.children[i]
		unchanged := bound.from >= 0 && r.Event.Children[bound.from].State == schemas.Unchanged
		switch op := r.Event.Op; {
		case removes(op) && b.layout.mode == policy.SoftDelete:
			continue // the elements stay with their marked parent
		case unchanged && (op == schemas.OpInsert || r.Unsure != 0 || b.layout.mode == policy.Append):
			if b.lostArrays == nil {
				b.lostArrays = map[int][]string{}
			}
			b.lostArrays[parent] = append(b.lostArrays[parent], b.layout.children[i].child)
			b.lossy = append(b.lossy, parent)
		case unchanged, bound.from < 0 && !bound.emptied && !removes(op):
			continue
		default:
			if lost := b.lostArrays[parent]; lost != nil {
				b.lostArrays[parent] = slices.DeleteFunc(lost, func(child string) bool { return child == b.layout.children[i].child })
			}
		}
		if rows.current == nil {
			rows.current = map[int][2]int{}
		}
		rows.current[parent], rows.kept = [2]int{rows.kept, len(rows.values)}, len(rows.values)
	}
}

// childTable returns the writes that replace the elements of the batch's parents.
func (b *Batch) childTable(i int) *sinks.Rows {
	t, rows := b.layout.children[i], &b.children[i]
	out := &sinks.Rows{Table: t.table, Columns: t.columns, Keys: t.keys}
	for parent := range b.main.Ops {
		span, touched := rows.current[parent]
		if !touched {
			continue
		}
		if b.layout.mode != policy.Append {
			out.Ops = append(out.Ops, sinks.Delete)
			out.Values = append(out.Values, b.main.Row(parent)[:t.keys]...)
			out.Values = append(out.Values, make([]schemas.Value, len(t.columns)-t.keys)...)
		}
		out.Ops = append(out.Ops, slices.Repeat([]sinks.Op{sinks.Append}, (span[1]-span[0])/len(t.columns))...)
		out.Values = append(out.Values, rows.values[span[0]:span[1]]...)
	}
	return out
}
