package mirror

import (
	"bytes"
	"context"
	"fmt"
	"hash/maphash"
	"slices"

	"github.com/driftgate/driftgate/processor/internal/catalog"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

// scanOf reads a table's key, then for a child table its index, then its cells, and then those of some bookkeeping columns that it has.
// places has that of each of those, or -1.
func (p *Plan) scanOf(d *destination, bookkeeping ...string) (scan sinks.Scan, places []int) {
	scan.Table = d.name
	for _, c := range p.key {
		own, _ := p.column(d.child, c.Name) // A child table repeats the key. If not, the scan finds it stale.
		scan.Columns = append(scan.Columns, own)
	}
	if d.child != "" {
		index, _ := p.own(d.child, catalog.IndexColumn)
		scan.Columns = append(scan.Columns, index)
	}
	scan.Keys = len(scan.Columns)
	for _, c := range d.cells {
		scan.Columns = append(scan.Columns, c.column)
	}
	for _, name := range bookkeeping {
		c, found := p.own(d.child, name)
		if !found || name == sinks.DeletedColumn && p.facts.State.Mode() != policy.SoftDelete {
			places = append(places, -1)
			continue
		}
		if !slices.Contains(scan.Columns, c) {
			scan.Columns = append(scan.Columns, c)
		}
		places = append(places, slices.Index(scan.Columns, c))
	}
	return scan, places
}

func valueAt(row []schemas.Value, place int) schemas.Value {
	if place < 0 {
		return schemas.Value{}
	}
	return row[place]
}

func (p *Plan) appendStoredKey(key []byte, row []schemas.Value) []byte {
	for i := range p.key {
		key = appendKey(key, p.key[i].Type, row[i])
	}
	return key
}

// digestStored gives the sum of a row of the destination, and fills r's cells if there is one.
func (p *Plan) digestStored(row []schemas.Value, r *Row) uint64 {
	sum := uint64(presence)
	for i := range p.main.cells {
		digest := p.main.cells[i].digestOf(row[len(p.key)+i], nil)
		if sum += cellPart(i, digest); r != nil {
			r.Cells[i] = digest
		}
	}
	return sum
}

func (p *Plan) digestElement(child int, row []schemas.Value) (digest uint64) {
	cells, index := p.children[child].cells, len(p.key)
	for i := range cells {
		digest += elementPart(child, row[index].Int(), i, cells[i].digestOf(row[index+1+i], nil))
	}
	return digest
}

// ScanWarehouse is ScanSource for the destination. A key's sum may come in several parts. A soft-deleted row is none.
func (p *Plan) ScanWarehouse(ctx context.Context, segment Segment, visit func(key []byte, part uint64) error) error {
	var key []byte
	for i, d := range append([]*destination{p.main}, p.children...) {
		scan, places := p.scanOf(d, sinks.DeletedColumn)
		scan.From, scan.To = boundAt(p.leading().Type.Kind, segment.From), boundAt(p.leading().Type.Kind, segment.To)
		err := p.warehouse.ScanRows(ctx, scan, func(row []schemas.Value) error {
			switch key = p.appendStoredKey(key[:0], row); {
			case i > 0:
				return visit(key, p.digestElement(i-1, row))
			case valueAt(row, places[0]).Int() != 0:
				return nil
			}
			return visit(key, p.digestStored(row, nil))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// LookUpWarehouse returns the destination's rows with some keys.
func (p *Plan) LookUpWarehouse(ctx context.Context, keys []Key, detail Detail) (map[Key]*Row, error) {
	var among [][]schemas.Value
	for _, key := range keys {
		if values := p.valuesOf(key); values != nil {
			among = append(among, values)
		}
	}
	if among == nil {
		return nil, nil
	}
	found, deleted, err := p.readMain(ctx, detail, func(scan *sinks.Scan) { scan.Among = among })
	for i := 0; err == nil && i < len(p.children); i++ {
		scan, _ := p.scanOf(p.children[i])
		scan.Among = among
		cell, counts := len(p.main.cells)+i, map[*Row]int{}
		err = p.warehouse.ScanRows(ctx, scan, func(row []schemas.Value) error {
			if key := Key(p.appendStoredKey(nil, row)); !deleted[key] {
				r, part := p.rowIn(found, key), p.digestElement(i, row)
				r.Cells[cell] += part
				r.Sum += part
				counts[r]++
			}
			return nil
		})
		for _, r := range found {
			if r.Texts != nil {
				r.Texts = append(r.Texts, countOf(counts[r]))
			}
		}
	}
	return found, err
}

// Newest returns some of the rows that the stream wrote last, without their child tables.
func (p *Plan) Newest(ctx context.Context, count int) (map[Key]*Row, error) {
	found, _, err := p.readMain(ctx, DigestsOnly, func(scan *sinks.Scan) { scan.Newest = count })
	return found, err
}

// Agree reports whether two rows have the same value in a column that is not NULL, or else have no such column.
func (p *Plan) Agree(source, stored *Row) bool {
	if !source.Exists() {
		return false
	}
	telling := false
	for i, digest := range stored.Cells[:len(p.main.cells)] {
		if digest != nullDigest && digest == source.Cells[i] {
			return true
		}
		telling = telling || digest != nullDigest
	}
	return !telling
}

func (p *Plan) rowIn(rows map[Key]*Row, key Key) *Row {
	if rows[key] == nil {
		rows[key] = &Row{Cells: make([]uint64, len(p.Cells))}
	}
	return rows[key]
}

func (p *Plan) readMain(ctx context.Context, detail Detail, narrow func(*sinks.Scan)) (found map[Key]*Row, deleted map[Key]bool, err error) {
	found, deleted = map[Key]*Row{}, map[Key]bool{}
	scan, places := p.scanOf(p.main, sinks.DeletedColumn, sinks.PositionColumn, sinks.SourceColumn)
	narrow(&scan)
	err = p.warehouse.ScanRows(ctx, scan, func(row []schemas.Value) error {
		key := Key(p.appendStoredKey(nil, row))
		if valueAt(row, places[0]).Int() != 0 {
			deleted[key] = true
			return nil
		}
		r, position := p.rowIn(found, key), valueAt(row, places[1]).Bytes()
		r.Sum += p.digestStored(row, r)
		r.Copies++
		r.Stamp = maphash.Bytes(seed, position)
		r.Kept, r.Foreign = p.standing(position, string(valueAt(row, places[2]).Bytes()))
		if detail == ForPeople {
			r.Texts = []*string{}
			for i, c := range p.main.cells {
				r.Texts = append(r.Texts, textOf(c.column.Type, row[len(p.key)+i]))
			}
		}
		return nil
	})
	return found, deleted, err
}

// standing gives Row.Kept and Row.Foreign, by where a row is from.
func (p *Plan) standing(position []byte, stream string) (kept, foreign bool) {
	state := p.facts.State
	if !state.HasSource() {
		stream = p.streams[0].id
	}
	switch ignored := p.facts.Progress.Track(stream).Kept; {
	case p.keepsExtras(), len(position) == 0 && state.Last(catalog.FileStream) != nil:
		return true, false
	case len(position) == 0:
		return false, slices.Contains(state.Unlogged, catalog.AdoptedRows)
	case bytes.Compare(position, ignored.Position.Append(nil)) < 0:
		return true, false
	}
	// Rows from before a routed topic's tables were told apart may be those of one that has sent nothing since.
	unsorted := !state.HasSource() && state.Mixed[stream] && !state.IsNamedAfter(stream)
	return false, !p.owned[stream] || unsorted
}

func countOf(elements int) *string { return new(fmt.Sprintf("(%d elements)", elements)) }
