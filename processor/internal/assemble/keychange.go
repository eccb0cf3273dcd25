package assemble

import (
	"github.com/driftgate/driftgate/processor/internal/fold"
	"github.com/driftgate/driftgate/schemas"
)

// Debezium sends a change of key as a delete and an insert, which may be in two partitions. These checks keep the two together.

// The headers of the two halves of a change of key.
const (
	newKeyHeader = "__debezium.newkey"
	oldKeyHeader = "__debezium.oldkey"
)

// joins notes that a change of key has given a row the key of another, which a deferrable key allows for a while.
func (c *keyCheck) joins() finding {
	h := c.h
	if h.Event.Op != schemas.OpInsert || h.at.Position.Kind == schemas.BinlogPosition || !h.hasHeader(oldKeyHeader) || c.Stored == nil {
		return finding{}
	}
	row := c.current(c.own())
	if row == nil {
		return finding{}
	}
	_, different := row.Compare(c.own())
	inserts := &h.cursor.Inserts
	inserts.Add(&h.at)
	inserts.Repeated = inserts.Repeated || !row.Before(h.at)
	if !inserts.Share(c.own().Digest(), different == 0 || !c.isNew()) {
		return finding{doubt: &sharedKey}
	}
	return finding{}
}

// outlived skips the delete of a row whose key another has taken in the same transaction.
func (c *keyCheck) outlived() finding {
	h, inserts := c.h, &c.h.cursor.Inserts
	if h.Event.Op != schemas.OpDelete || !inserts.Within(&h.at) || c.Stored == nil {
		return finding{}
	}
	key := c.own().Digest()
	alike, shared := inserts.Shared[key]
	c.then = append(c.then, func() { delete(inserts.Shared, key) })
	if shared && inserts.Repeated && h.cursor.High.Before(&h.at) {
		return finding{doubt: &sharedKey}
	}
	old := c.oldRow(false)
	begunEarlier := c.txn.From.Peek(h.run.Partition.Topic).Inserts(h.run.Partition.Number).Within(&h.at)
	if old == nil || alike || !begunEarlier && !c.batch.Has(*old) {
		return finding{skip: shared}
	}
	row := c.current(*old)
	if row == nil || row.Before(inserts.First) {
		return finding{}
	}
	if whole := c.oldRow(true); shared && whole != nil {
		old = whole
	}
	if _, different := row.Compare(*old); different > 0 {
		return finding{skip: true}
	}
	if shared {
		return finding{doubt: &sharedKey}
	}
	return finding{}
}

// rekeyed removes the old row of an update that changes a key which Debezium does not know of.
func (c *keyCheck) rekeyed() finding {
	h := c.h
	if h.Event.Op != schemas.OpUpdate || !h.Plan.OwnKey {
		return finding{}
	}
	if old := c.oldRow(true); old != nil && c.err == nil && old.Digest() != c.own().Digest() {
		if c.Stored != nil {
			if row := c.current(*old); row != nil && !row.Before(h.at) {
				return finding{}
			}
		}
		c.then = append(c.then, func() {
			c.txn.To.Deletes.Add(old.Digest(), h.at.Position)
			c.batch.Remove(*old, h.at)
		})
	}
	return finding{}
}

// moves passes a row's large values from the delete of its old key to the insert of its new one.
func (c *keyCheck) moves() finding {
	h, moves := c.h, &c.txn.To.Moves
	if h.at.Position.Kind != schemas.PostgresPosition || c.Stored == nil {
		return finding{}
	}
	switch {
	case h.Event.Op == schemas.OpInsert && h.hasHeader(oldKeyHeader):
		own := c.own()
		var had map[string]string // A repeat finds its own row, and its delete finds none.
		if row := c.current(own); row != nil && !row.Before(h.at) {
			had = row.LargeValues()
		}
		c.then = append(c.then, func() {
			c.supply(c.current(own), moves.Arrive(h.at.Position, own.Key()))
			c.supply(c.current(own), had)
		})
	case h.Event.Op == schemas.OpDelete && h.hasHeader(newKeyHeader):
		var values map[string]string
		if row := c.current(c.own()); row != nil {
			values = row.LargeValues()
		}
		var heir *fold.Row
		if like, ok := c.Layout.RowWithKey(moves.Heir(h.at.Position)); ok && len(values) > 0 {
			heir = c.current(like)
		}
		c.then = append(c.then, func() {
			moves.Leave(h.at.Position, c.own().Key(), values)
			c.supply(heir, values)
		})
	}
	return finding{}
}

func (c *keyCheck) supply(row *fold.Row, values map[string]string) {
	if row != nil && row.Supply(values) {
		c.batch.Put(*row)
	}
}
