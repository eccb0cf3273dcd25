package fold

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"iter"
	"slices"
	"sync"

	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

// rowOverhead is a packedRow with its cells of the index and its place in the order.
const rowOverhead = 64

// Pack folds consecutive batches into the rows of one transaction. A row takes a fifth of
// what it does in a Batch with its record, and keeps no record alive. The more changes a
// transaction has, the more of them fall on one row, or on one page of the warehouse.
type Pack struct {
	layout *Layout
	// batchRows is how many rows are written at a time.
	batchRows int
	*directory
	bytes slabs
	// row and encoded are scratch space.
	row     []schemas.Value
	encoded []byte
}

// directory finds a pack's rows. It passes from pack to pack, as it would otherwise grow anew each time.
type directory struct {
	rows  []packedRow // in the order that their keys first came
	index keyIndex
	// order lists the rows by their keys, once Seal was called.
	order []ranked
}

type packedRow struct {
	span
	op     sinks.Op
	lastOp schemas.Op
	// lossy is set if the row may hold an Unavailable value.
	lossy bool
}

// ranked is a row with the start of its key, which spares most comparisons a look at the row.
type ranked struct {
	prefix int64
	row    int32
}

// CanPack reports whether the table's batches can go into a Pack for a sink.
func (l *Layout) CanPack(sink sinks.Paged) bool {
	return l != nil && l.mode != policy.Append && len(l.children) == 0 && sink.Paged(l.main.table, l.main.columns[:l.main.keys])
}

// NewPack returns an empty pack, which gives its rows in batches of a size.
func NewPack(layout *Layout, batchRows int) *Pack {
	p := &Pack{layout: layout, batchRows: batchRows, directory: stock.open(), row: make([]schemas.Value, len(layout.main.columns))}
	p.index.reset(max(batchRows, len(p.rows)))
	p.rows, p.order = p.rows[:0], p.order[:0]
	return p
}

// Full reports whether the pack has used up its part of the memory.
func (p *Pack) Full() bool { return p.bytes.size+len(p.rows)*rowOverhead >= stock.share() }

// Add folds in the next batch, which must not be finished. All that is left to do with that is to release it.
func (p *Pack) Add(b *Batch) {
	t := p.layout.main
	lossy := make([]bool, b.Len())
	for _, at := range b.lossy {
		lossy[at] = true
	}
	for at, op := range b.main.Ops {
		later := b.main.Row(at)
		key := later[:t.keys]
		found := p.index.findOrAdd(hashKey(t.columns, key), len(p.rows), p.hasKey(key))
		if found == len(p.rows) {
			p.rows, p.order = append(p.rows, packedRow{op: op}), append(p.order, ranked{prefixOf(key[0]), int32(found)})
		} else if earlier := &p.rows[found]; op == sinks.Delete {
			earlier.op = op
		} else {
			earlier.op = p.layout.merge(p.unpack(found, p.row), earlier.op, later, lossy[at])
		}
		row := &p.rows[found]
		p.encoded = appendRow(p.encoded[:0], t.columns, later)
		row.span, row.lastOp, row.lossy = p.bytes.put(row.span, p.encoded), b.lastOps[at], row.lossy || lossy[at]
	}
}

func (p *Pack) hasKey(key []schemas.Value) func(row int) bool {
	return func(row int) bool { return sameKey(p.layout.main.columns, key, p.unpack(row, p.row[:len(key)])) }
}

// unpack fills values with the first of a row's.
func (p *Pack) unpack(row int, values []schemas.Value) []schemas.Value {
	readRow(values, p.bytes.get(p.rows[row].span))
	return values
}

func prefixOf(v schemas.Value) int64 {
	var start [8]byte
	if copy(start[:], v.Bytes()) == 0 {
		return v.Int()
	}
	return int64(binary.BigEndian.Uint64(start[:]) >> 1)
}

// Seal ends the adding. It sorts the rows by their first key column, so that each batch covers a range of its own.
func (p *Pack) Seal() {
	var x, y [1]schemas.Value
	slices.SortFunc(p.order, func(a, b ranked) int {
		if a.prefix != b.prefix {
			return cmp.Compare(a.prefix, b.prefix)
		}
		return bytes.Compare(p.unpack(int(a.row), x[:])[0].Bytes(), p.unpack(int(b.row), y[:])[0].Bytes())
	})
}

// Len implements Rows.
func (p *Pack) Len() int { return len(p.rows) }

// Has implements Rows.
func (p *Pack) Has(like Row) bool {
	key := like.values[:p.layout.main.keys]
	return p.index.find(hashKey(p.layout.main.columns, key), p.hasKey(key)) >= 0
}

// Visit implements Rows.
func (p *Pack) Visit(visit Visitor) {
	t := p.layout.main
	for at, row := range p.rows {
		if !visit("", row.lastOp, t.columns[:t.data], p.unpack(at, make([]schemas.Value, t.data))) {
			return
		}
	}
}

// Batches implements Rows. There is one even with no rows, since a write also checks the table.
// Each is unpacked while the one before is in use, so that the warehouse need not wait.
func (p *Pack) Batches() iter.Seq[*Batch] {
	return func(yield func(*Batch) bool) {
		var unpacking sync.WaitGroup
		defer unpacking.Wait()
		next := p.batchFrom(0)
		for start := p.batchRows; next != nil; start += p.batchRows {
			b := next
			if next = nil; start < len(p.order) {
				unpacking.Go(func() { next = p.batchFrom(start) })
			}
			going := yield(b)
			b.Release()
			if unpacking.Wait(); !going {
				return
			}
		}
	}
}

func (p *Pack) batchFrom(start int) *Batch {
	rows := p.order[start:min(start+p.batchRows, len(p.order))]
	b, width := NewBatch(p.layout, len(rows)), len(p.row)
	b.main.Values, b.main.Continued = b.main.Values[:len(rows)*width], start+len(rows) < len(p.order)
	for at, r := range rows {
		p.unpack(int(r.row), b.main.Row(at))
		b.main.Ops = append(b.main.Ops, p.rows[r.row].op)
		if p.rows[r.row].lossy {
			b.lossy = append(b.lossy, at)
		}
	}
	return b
}

// Release implements Rows.
func (p *Pack) Release() {
	stock.close(p.directory, p.bytes.all)
	*p = Pack{}
}
