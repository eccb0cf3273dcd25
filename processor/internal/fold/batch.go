package fold

import (
	"cmp"
	"math"
	"time"

	"github.com/driftgate/driftgate/processor/internal/catalog"
	"github.com/driftgate/driftgate/processor/internal/order"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

// Batch is the rows of one transaction. They give the same table as the records applied singly.
type Batch struct {
	// Arena holds the bytes of the batch's values; records are decoded into it too.
	Arena schemas.Arena

	layout   *Layout
	main     sinks.Rows
	lastOps  []schemas.Op // of each row's last record
	index    keyIndex
	children []childRows
	// lossy lists the rows that may hold an Unavailable value, and lostArrays
	// the arrays that rows could not be given.
	lossy      []int
	lostArrays map[int][]string
}

// Record is a decoded record and what the gate knows of it.
type Record struct {
	Event     *schemas.Event
	At        order.Mark
	Partition int32
	Offset    int64
	// Buried marks a row that a truncate has removed since, and BuriedAt is the commit time of that.
	Buried   bool
	BuriedAt int64
	// Unsure has a bit, as Binding.Keeps gives them, for each stored large value that may be old, since a record of this key was rejected.
	Unsure uint64
}

// NewBatch returns an empty batch with room for a number of records. The layout
// is nil while the table has no destination.
func NewBatch(layout *Layout, records int) *Batch {
	if layout == nil {
		return new(Batch)
	}
	b := spares.take(records * len(layout.main.columns))
	b.layout, b.children = layout, make([]childRows, len(layout.children))
	b.main.Table, b.main.Columns, b.main.Keys = layout.main.table, layout.main.columns, layout.main.keys
	b.index.reset(records)
	return b
}

// MostRecords bounds a batch that is made from records of that size in all.
// Those that are mostly NULLs take far more room as rows.
func (l *Layout) MostRecords(bytes int) int {
	if l == nil {
		return math.MaxInt
	}
	const bytesPerValue = 8
	return l.RowsOf(max(bytes, 4<<20) / bytesPerValue)
}

// RowsOf returns how many rows have so many values, or 1.
func (l *Layout) RowsOf(values int) int { return max(values/len(l.main.columns), 1) }

// Release implements Rows.
func (b *Batch) Release() {
	clear(b.main.Values) // or they would keep the fetched records alive
	b.Arena.Reset()
	*b = Batch{
		Arena: b.Arena, index: b.index, lastOps: b.lastOps[:0],
		main: sinks.Rows{Ops: b.main.Ops[:0], Values: b.main.Values[:0]},
	}
	spares.put(b)
}

// Len implements Rows.
func (b *Batch) Len() int { return len(b.main.Ops) }

// Add takes in one record. After an error, a *ValueError, the batch is as it was.
func (b *Batch) Add(binding *Binding, r *Record) error {
	start := len(b.main.Values)
	b.main.Values = append(b.main.Values, binding.main.blank...)
	row := b.main.Values[start:]
	partial, err := binding.main.fill(row, r.Event.Values, &b.Arena)
	if err == nil {
		b.stamp(b.layout.main, row, r)
		err = b.buildElements(binding, row, r)
	}
	if err != nil {
		clear(row)
		b.main.Values = b.main.Values[:start]
		return err
	}
	op, at := b.operation(row, r, partial), len(b.main.Ops)
	if op != sinks.Append {
		at = b.findOrAdd(at)
	}
	if at == len(b.main.Ops) {
		b.main.Ops, b.lastOps = append(b.main.Ops, op), append(b.lastOps, r.Event.Op)
	} else {
		b.merge(at, row, op, partial)
		clear(row)
		b.main.Values, b.lastOps[at] = b.main.Values[:start], r.Event.Op
	}
	if partial {
		b.lossy = append(b.lossy, at)
	}
	b.keepElements(binding, at, r)
	return nil
}

// findOrAdd returns the earlier row with the key of row at, or else at.
func (b *Batch) findOrAdd(at int) int {
	key := b.main.Row(at)[:b.main.Keys]
	return b.index.findOrAdd(hashKey(b.main.Columns, key), at, b.hasKey(key))
}

// find returns the row with a key, or -1.
func (b *Batch) find(key []schemas.Value) int {
	return b.index.find(hashKey(b.main.Columns, key), b.hasKey(key))
}

func (b *Batch) hasKey(key []schemas.Value) func(row int) bool {
	return func(row int) bool { return sameKey(b.main.Columns, key, b.main.Row(row)) }
}

func removes(op schemas.Op) bool { return op == schemas.OpDelete || op == schemas.OpTombstone }

// operation picks the sink's operation for a record's row, and settles the values that it can.
func (b *Batch) operation(row []schemas.Value, r *Record, partial bool) sinks.Op {
	t, op := b.layout.main, r.Event.Op
	switch {
	case b.layout.mode == policy.Append:
		if partial {
			standAlone(row)
		}
		return sinks.Append
	case removes(op) && b.layout.mode == policy.Upsert:
		return sinks.Delete
	case removes(op):
		for i := t.keys; i < t.data; i++ {
			row[i] = schemas.EmptyValue(schemas.Absent)
		}
		row[t.unavailable] = schemas.EmptyValue(schemas.Absent)
	case op == schemas.OpInsert:
		if partial {
			standAlone(row)
		}
		return sinks.Insert
	case op == schemas.OpSnapshot && !partial && !r.Event.Incremental:
		return sinks.Insert
	case r.Unsure != 0:
		for id, at := range t.slots {
			if row[at].State() == schemas.Unchanged && isUnsure(r.Unsure, id) {
				row[at] = schemas.EmptyValue(schemas.Unavailable)
			}
		}
	}
	return sinks.Upsert
}

// standAlone settles a row that has no stored one to inherit from.
func standAlone(row []schemas.Value) {
	replace(row, schemas.Absent, schemas.Null)
	replace(row, schemas.Unchanged, schemas.Unavailable)
}

func replace(row []schemas.Value, from, to schemas.State) {
	for i := range row {
		if row[i].State() == from {
			row[i] = schemas.EmptyValue(to)
		}
	}
}

// merge folds a later row of the same key into an earlier one.
func (b *Batch) merge(at int, later []schemas.Value, op sinks.Op, partial bool) {
	if op != sinks.Delete {
		op = b.layout.merge(b.main.Row(at), b.main.Ops[at], later, partial)
		copy(b.main.Row(at), later)
	}
	b.main.Ops[at] = op
}

// merge completes a later row, which is no delete, from an earlier one of its key. It returns the operation of the two.
func (l *Layout) merge(earlier []schemas.Value, op sinks.Op, later []schemas.Value, partial bool) sinks.Op {
	if op == sinks.Delete {
		standAlone(later)
		return sinks.Upsert
	}
	if !partial && l.mode != policy.SoftDelete {
		return op
	}
	for i, v := range later {
		switch was := earlier[i].State(); {
		case v.State() == schemas.Absent, v.State() == schemas.Unchanged && was == schemas.Present:
			later[i] = earlier[i]
		case v.State() == schemas.Unchanged && (was == schemas.Null || was == schemas.Unavailable):
			later[i] = schemas.EmptyValue(schemas.Unavailable)
		}
	}
	return op
}

var opLetters = []byte("cudrt")

// stamp fills a row's bookkeeping columns.
func (b *Batch) stamp(t *tableLayout, row []schemas.Value, r *Record) {
	if r.At.Position.Kind != schemas.NoPosition {
		var stored [40]byte
		row[t.position] = schemas.BytesValue(b.Arena.Copy(r.At.Position.Append(stored[:0])))
	}
	if t.deleted >= 0 {
		row[t.deleted] = schemas.IntValue(0)
		if r.Buried || removes(r.Event.Op) {
			row[t.deleted] = schemas.IntValue(1)
			if t.deletedAt >= 0 {
				row[t.deletedAt] = t.moment(cmp.Or(r.BuriedAt, r.At.Time), &b.Arena)
			}
		}
	}
	if t.offset >= 0 {
		row[t.partition], row[t.offset] = schemas.IntValue(int64(r.Partition)), schemas.IntValue(r.Offset)
	}
	if t.op >= 0 {
		for i, letter := range opLetters {
			if op := schemas.Op(letter); op == r.Event.Op || op == schemas.OpDelete && removes(r.Event.Op) {
				row[t.op] = schemas.BytesValue(opLetters[i : i+1])
			}
		}
		if r.Event.CommitTime != 0 {
			row[t.time] = schemas.IntValue(r.Event.CommitTime)
		}
	}
}

// moment gives the value of DeletedAtColumn for a commit time. Where the source gave none, it is the present.
func (t *tableLayout) moment(micros int64, arena *schemas.Arena) schemas.Value {
	v := schemas.IntValue(cmp.Or(micros, time.Now().UnixMicro()))
	if convert := schemas.Converter(catalog.Moment, t.columns[t.deletedAt].Type); convert != nil {
		v, _ = convert(v, arena) // A column that someone has given another type gets NULL.
	}
	return v
}

// AddTruncate takes in the truncate of a table that is appended to, as a row of its history.
func (b *Batch) AddTruncate(stream string, r *Record) {
	t, start := b.layout.main, len(b.main.Values)
	b.main.Values = append(b.main.Values, make([]schemas.Value, len(t.columns))...)
	row := b.main.Values[start:]
	if b.stamp(t, row, r); t.source >= 0 {
		row[t.source] = schemas.BytesValue([]byte(stream))
	}
	b.main.Ops, b.lastOps = append(b.main.Ops, sinks.Append), append(b.lastOps, schemas.OpTruncate)
}
