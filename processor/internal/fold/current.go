package fold

import (
	"bytes"
	"hash/fnv"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/processor/internal/order"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

// Reader is sinks.RowReader.ReadRow.
type Reader func(table sinks.Name, columns []sinks.Column, key []schemas.Value) ([]schemas.Value, error)

// Row is one whole row of the destination, apart from any batch.
type Row struct {
	layout *tableLayout
	values []schemas.Value
}

// RowOf returns a record's values as the destination would hold them.
func (b *Batch) RowOf(binding *Binding, e *schemas.Event) (Row, error) {
	values := slices.Clone(binding.main.blank)
	_, err := binding.main.fill(values, e.Values, &b.Arena)
	return Row{b.layout.main, values}, err
}

// RowWithKey returns a row that has only a key, as Row.Key gave it. It reports false if the table's key has changed since.
func (l *Layout) RowWithKey(key []string) (Row, bool) {
	t := l.main
	row := Row{t, make([]schemas.Value, len(t.columns))}
	if len(key) != t.keys {
		return row, false
	}
	for i, text := range key {
		var err error
		if row.values[i], err = schemas.Parse(t.columns[i].Type, text); err != nil {
			return row, false
		}
	}
	return row, true
}

// Has implements Rows.
func (b *Batch) Has(like Row) bool { return b.find(like.values[:b.main.Keys]) >= 0 }

// Current returns the row with another's key as it will be after the batch, or nil if there will be none.
func (b *Batch) Current(like Row, read Reader) (*Row, error) {
	t := b.layout.main
	key := like.values[:t.keys]
	var values []schemas.Value
	if at := b.find(key); at >= 0 {
		if b.main.Ops[at] == sinks.Delete {
			return nil, nil
		}
		values = slices.Clone(b.main.Row(at))
	}
	if values == nil || slices.ContainsFunc(values, inherits) {
		stored, err := read(t.table.Name, t.columns, key)
		if err != nil {
			return nil, err
		}
		values = t.over(values, stored)
	}
	if values == nil || t.deleted >= 0 && values[t.deleted].Int() != 0 {
		return nil, nil
	}
	return &Row{t, values}, nil
}

func inherits(v schemas.Value) bool {
	return v.State() == schemas.Absent || v.State() == schemas.Unchanged
}

// over settles the values of a row by the stored one. Either may be nil.
func (t *tableLayout) over(values, stored []schemas.Value) []schemas.Value {
	if stored == nil {
		standAlone(values)
		return values
	}
	for name := range strings.SplitSeq(string(stored[t.unavailable].Bytes()), ",") {
		if at := t.find(name); at >= 0 {
			stored[at] = schemas.EmptyValue(schemas.Unavailable)
			stored[t.unavailable] = schemas.Value{}
		}
	}
	for i, v := range values {
		if !inherits(v) {
			stored[i] = v
		}
	}
	return stored
}

func (t *tableLayout) find(name string) int {
	return slices.IndexFunc(t.columns[:t.data], func(c sinks.Column) bool { return c.Name == name })
}

// Put writes a row that Current gave.
func (b *Batch) Put(row Row) {
	last := len(b.main.Ops)
	b.main.Values = append(b.main.Values, row.values...)
	at := b.findOrAdd(last)
	if at == last {
		b.main.Ops = append(b.main.Ops, sinks.Upsert)
		b.lastOps = append(b.lastOps, schemas.OpUpdate)
	} else {
		clear(b.main.Row(last))
		b.main.Values = b.main.Values[:last*len(row.values)]
		copy(b.main.Row(at), row.values)
	}
	b.lossy = append(b.lossy, at)
}

// Remove deletes the row with another's key, as a tombstone at a mark would.
func (b *Batch) Remove(like Row, at order.Mark) {
	tombstone := &Binding{main: rowBinding{blank: like.values}, children: make([]childBinding, len(b.children))}
	for i := range tombstone.children {
		tombstone.children[i].from = -1
	}
	_ = b.Add(tombstone, &Record{Event: &schemas.Event{Op: schemas.OpTombstone}, At: at}) // It has no value to be refused.
}

// Key returns the row's key as text.
func (r Row) Key() []string {
	key := make([]string, r.layout.keys)
	for i := range key {
		key[i] = schemas.Format(r.layout.columns[i].Type, r.values[i])
	}
	return key
}

// Digest is one of the row's key. It is the same in every release.
func (r Row) Digest() uint64 {
	sum := fnv.New64a()
	sum.Write([]byte(strings.Join(r.Key(), "\x00")))
	return sum.Sum64()
}

// Source returns the row's stream, if the table names it.
func (r Row) Source() string {
	if r.layout.source < 0 {
		return ""
	}
	return string(r.values[r.layout.source].Bytes())
}

// Before reports whether the row was last written from before a mark.
func (r Row) Before(m order.Mark) bool {
	return bytes.Compare(r.values[r.layout.position].Bytes(), m.Position.Append(nil)) < 0
}

// Compare counts the columns outside the key in which two rows are known to be the same, and to differ.
func (r Row) Compare(other Row) (same, different int) {
	t := r.layout
	for i := t.keys; i < t.data; i++ {
		a, b := r.values[i], other.values[i]
		switch {
		case !isKnown(a) || !isKnown(b) || t.columns[i].Type.Kind == schemas.JSON: // A warehouse may respell JSON.
		case a.State() == b.State() && sameKey(t.columns[i:], r.values[i:i+1], other.values[i:]):
			same++
		default:
			different++
		}
	}
	return same, different
}

func isKnown(v schemas.Value) bool { return v.State() == schemas.Present || v.State() == schemas.Null }

// LargeValues returns, as text and by column, those of the row's values that PostgreSQL may store apart from it.
func (r Row) LargeValues() map[string]string {
	const least = 24
	large := map[string]string{}
	for i := r.layout.keys; i < r.layout.data; i++ {
		if c := r.layout.columns[i]; len(r.values[i].Bytes()) > least {
			large[c.Name] = schemas.Format(c.Type, r.values[i])
		}
	}
	return large
}

// Supply gives the row those of some LargeValues that it lacks, and reports whether there were any.
func (r Row) Supply(large map[string]string) (supplied bool) {
	for name, text := range large {
		at := r.layout.find(name)
		if at < 0 || r.values[at].State() != schemas.Unavailable {
			continue
		}
		if value, err := schemas.Parse(r.layout.columns[at].Type, text); err == nil {
			r.values[at] = value
			supplied = true
		}
	}
	return supplied
}
