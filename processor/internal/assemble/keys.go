package assemble

import (
	"errors"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/processor/internal/catalog"
	"github.com/driftgate/driftgate/processor/internal/fold"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

// Most records are applied by their key alone. What is here finds those that cannot be, and looks at the row that they meet.

var errUncommitted = errors.New("the row cannot be read yet")

// Uncommitted is the Basis.Stored for while an earlier transaction is being written. A record that needs it ends its own.
func Uncommitted(sinks.Name, []sinks.Column, []schemas.Value) ([]schemas.Value, error) {
	return nil, errUncommitted
}

// The doubts that keys raise.
var (
	dummyKey = catalog.Doubt{
		Text:   "a delete did not carry its row's key, as when the replica identity is another index, so that row is still there",
		Advice: "set REPLICA IDENTITY to DEFAULT or FULL at the source, or set `key` to that index's columns",
	}
	keylessTombstone = catalog.Doubt{
		Text:   "a delete came as a tombstone alone, which lacks the columns of the table's `key`, so its row is still there",
		Advice: "have the connector send its deletes with their old rows",
	}
	sharedKey  = catalog.Doubt{Text: "two rows had one deferrable key for a while, and the one that kept it may be lost"}
	lateRecord = catalog.Doubt{Text: "a record came after later ones, by another partition, and may have brought back a deleted row"}
	unknownKey = catalog.Doubt{Text: "it began with no snapshot, and the source has changed a row that it never sent, as after a table is renamed, so rows are missing"}
)

// finding is what a look at a record's row has shown. The zero finding is that the record applies as it is.
type finding struct {
	// skip is set for a record that must not be applied.
	skip  bool
	doubt *catalog.Doubt
	// rival is the stream whose row the record would overwrite.
	rival string
}

// keyCheck is the look at one record's row. It changes nothing until the record is sure to be taken.
type keyCheck struct {
	*builder
	h    *head
	rows *fold.Binding
	// row is the record's own, once it was needed.
	row *fold.Row
	// err is the first failure. After it, rows seem to be missing.
	err error
	// then is what is left to do once the record is applied, or skipped.
	then []func()
}

// needsKeyCheck is the quick test that nearly every record passes.
func (b *builder) needsKeyCheck(h *head) bool {
	if b.unkeyed || h.Plan == nil {
		return false
	}
	switch h.Event.Op {
	case schemas.OpDelete:
		return true
	case schemas.OpInsert:
		return b.scatters(h) || h.hasHeader(oldKeyHeader) || b.mayCollide(h)
	case schemas.OpSnapshot:
		return b.scatters(h) || b.mayCollide(h)
	case schemas.OpUpdate:
		return b.scatters(h) || h.sampled && h.track.Samples(&h.at)
	}
	return b.scatters(h)
}

// scatters reports whether the records of one key may be in several partitions.
func (b *builder) scatters(h *head) bool {
	return h.Plan.OwnKey || h.track.Scattered || h.stream.Repartitioned != nil || len(b.State.Continues) > 0
}

// mayCollide reports whether a record is one of a sample, in a table whose source tables nothing keeps apart.
func (b *builder) mayCollide(h *head) bool {
	return b.State.Sharing == catalog.Tagged && !h.from.InKey && h.track.Samples(&h.at)
}

// collides finds that a new row has the key of another source table's.
func (c *keyCheck) collides() finding {
	h := c.h
	if h.Event.Op != schemas.OpInsert && h.Event.Op != schemas.OpSnapshot || !c.mayCollide(h) || c.Stored == nil || !c.isNew() {
		return finding{}
	}
	c.then = append(c.then, func() { h.track.Sampled(&h.at) })
	row := c.current(c.own())
	if row == nil || row.Source() == h.source {
		return finding{}
	}
	if other, known := c.State.Sources[row.Source()]; known && !other.IsParentOf(h.from) && !h.from.IsParentOf(other) {
		if _, different := row.Compare(c.own()); different > 0 || h.Event.Op == schemas.OpInsert {
			return finding{rival: row.Source()}
		}
	}
	return finding{}
}

var keyChecks = [...]func(*keyCheck) finding{
	(*keyCheck).late, (*keyCheck).collides, (*keyCheck).dummy, (*keyCheck).unknown,
	(*keyCheck).outlived, (*keyCheck).joins, (*keyCheck).rekeyed, (*keyCheck).moves,
}

func (c *keyCheck) find() finding {
	for _, check := range &keyChecks {
		if f := check(c); f.doubt != nil && c.unlessOpen(*f.doubt) != nil || f.skip || f.rival != "" || c.err != nil {
			return f
		}
	}
	return finding{}
}

func (c *keyCheck) own() fold.Row {
	if c.row == nil {
		row, err := c.batch.RowOf(c.rows, &c.h.Event)
		c.row = &row
		c.fail(err)
	}
	return *c.row
}

func (c *keyCheck) fail(err error) {
	if c.err == nil {
		c.err = err
	}
}

// current returns the row that has another's key, or nil.
func (c *keyCheck) current(like fold.Row) *fold.Row {
	if c.err != nil {
		return nil
	}
	row, err := c.batch.Current(like, c.Stored)
	c.fail(err)
	return row
}

// oldRow returns what the source sent of the row as it was, or nil. With no filler, it leaves out the values that may be that.
func (c *keyCheck) oldRow(filler bool) *fold.Row {
	h := c.h
	e := h.reader.OldRow(&h.Record, &c.batch.Arena)
	if e == nil {
		return nil
	}
	shape, telling := h.Plan.Shape(), filler
	for i, column := range shape.Columns {
		switch {
		case filler || slices.Contains(shape.Key, column.Name):
		case isFiller(column, e.Values[i]):
			e.Values[i] = schemas.EmptyValue(schemas.Absent)
		default:
			telling = true
		}
	}
	if row, err := c.batch.RowOf(c.rows, e); telling && err == nil {
		return &row
	}
	return nil
}

// isFiller reports whether a value is what Debezium puts into the old row for a column that PostgreSQL did not send.
func isFiller(c schemas.Column, v schemas.Value) bool {
	if v.State() != schemas.Present || v.Int() == 0 && strings.Trim(string(v.Bytes()), "\x000.-[]{}") == "" {
		return true
	}
	return c.Default != nil && !c.StandIn && schemas.Format(c.Type, v) == *c.Default
}

func (c *keyCheck) isNew() bool { return !c.h.at.Before(&c.h.cursor.High) }

// late skips a record whose key has had a later one, in another partition.
func (c *keyCheck) late() finding {
	h := c.h
	if !c.scatters(h) {
		return finding{}
	}
	deletes := &c.txn.To.Deletes
	if h.Event.Op == schemas.OpDelete || h.Event.Op == schemas.OpTombstone {
		key := c.own().Digest()
		c.then = append(c.then, func() { deletes.Add(key, h.at.Position) })
	}
	h.track.Scattered = h.track.Scattered || h.Plan.OwnKey
	suspect := h.track.Scattered || h.stream.Overtaken(h.cursor, &h.at) || len(c.State.Continues) > 0
	if latest := c.txn.To.Latest(); !suspect || !h.at.Before(&latest) {
		return finding{}
	}
	if c.Stored == nil {
		return finding{doubt: &lateRecord}
	}
	if row := c.current(c.own()); row != nil {
		return finding{skip: !row.Before(h.at)}
	}
	deleted, known := deletes.Since(c.own().Digest(), h.at.Position)
	// A repeat has had its effect, and a delete of no row has none.
	if !known && c.isNew() && h.Event.Op != schemas.OpDelete {
		return finding{doubt: &lateRecord}
	}
	return finding{skip: deleted || !known}
}

// dummy skips a delete whose key is filler, and whose other values are not those of the row with that key.
func (c *keyCheck) dummy() finding {
	h, shape := c.h, c.h.Plan.Shape()
	if h.Event.Op != schemas.OpDelete || h.at.Position.Kind == schemas.BinlogPosition ||
		!slices.ContainsFunc(shape.Key, func(name string) bool {
			return isFiller(shape.Columns[shape.Find(name)], h.Event.Values[shape.Find(name)])
		}) {
		return finding{}
	}
	old := c.oldRow(false)
	if old == nil || c.Stored == nil {
		return finding{}
	}
	row := c.current(*old)
	if row != nil {
		if same, different := row.Compare(*old); same > 0 || different == 0 {
			return finding{}
		}
	} else if !c.isNew() {
		return finding{}
	}
	return finding{skip: true, doubt: &dummyKey}
}

// followsHole reports whether compaction has removed a record of the partition, which may have been a row's insert.
func (b *builder) followsHole(h *head) bool {
	return h.cursor.Thinned || b.Compacted && h.raw.Offset > h.cursor.Next
}

// unknown doubts a table that began with no snapshot, if a record changes a row that it has never had. It looks at a sample.
func (c *keyCheck) unknown() finding {
	h := c.h
	changes := h.Event.Op == schemas.OpDelete || h.Event.Op == schemas.OpUpdate && h.Plan.StatesOps()
	if !changes || !h.sampled || !h.track.Samples(&h.at) || c.Stored == nil || c.scatters(h) || c.followsHole(h) ||
		!h.cursor.High.Before(&h.at) || h.at.Before(&h.track.Truncated) || c.input.missed(c.builder, h) != 0 {
		return finding{}
	}
	if c.batch.Has(c.own()) {
		c.then = append(c.then, func() { h.track.Sampled(&h.at) })
		return finding{}
	}
	row := c.current(c.own())
	if errors.Is(c.err, errUncommitted) { // No sample is worth the wait.
		c.err = nil
		return finding{}
	}
	if row == nil && !c.State.IsOpen(unknownKey.Text) {
		return finding{doubt: &unknownKey}
	}
	c.then = append(c.then, func() { h.track.Sampled(&h.at) })
	return finding{}
}
