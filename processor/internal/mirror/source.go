package mirror

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/driftgate/driftgate/processor/internal/assemble"
	"github.com/driftgate/driftgate/processor/internal/mask"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sources/database"
)

// A page is one statement. It begins small, to learn the rows' size.
const (
	firstPage    = 500
	mostPageRows = 20_000
	pageBytes    = 16 << 20
)

// keptBytes bounds the rows that one look-up keeps for mending.
const keptBytes = 24 << 20

// Pace is called before the source is asked for some rows, and returns when that may be done.
type Pace func(ctx context.Context, rows int) error

// digestSource gives a row's key and sum, and fills r's cells if there is one. It fails if the destination cannot hold the key.
func (p *Plan) digestSource(s *stream, row []schemas.Value, key []byte, arena *schemas.Arena, r *Row) (_ []byte, sum uint64, err error) {
	for i, f := range s.key {
		v, err := f.stored(row, arena)
		if err != nil {
			return key, 0, err
		}
		key = appendKey(key, p.key[i].Type, v)
	}
	sum = presence
	for i, f := range s.cells {
		digest := nullDigest
		if f != nil {
			digest = p.main.cells[i].digestOf(f.stored(row, arena))
		}
		if sum += cellPart(i, digest); r != nil {
			r.Cells[i] = digest
		}
	}
	for i, feeds := range s.children {
		digest := p.digestElements(i, feeds, row, arena)
		if sum += digest; r != nil {
			r.Cells[len(s.cells)+i] = digest
		}
	}
	return key, sum, nil
}

func (p *Plan) digestElements(child int, feeds []*feed, row []schemas.Value, arena *schemas.Arena) (digest uint64) {
	for index, element := range elements(feeds, row) {
		for i, f := range feeds {
			var v schemas.Value
			var err error
			if f != nil {
				if v, err = f.partOf(element, arena); err == nil {
					v, err = convert(f.store, v, arena)
				}
			}
			digest += elementPart(child, int64(index), i, p.children[child].cells[i].digestOf(v, err))
		}
	}
	return digest
}

// Scanned sums up a scan of the source.
type Scanned struct {
	Rows, Bytes int64
	// Unkeyed counts the rows whose keys the destination cannot hold, and Cause is why for one of them.
	Unkeyed int64
	Cause   error
}

// ScanSource shows the key and the sum of each of the source's rows in a segment. The key lasts until visit returns.
func (p *Plan) ScanSource(ctx context.Context, segment Segment, pace Pace, visit func(key []byte, sum uint64) error) (scanned Scanned, err error) {
	var arena schemas.Arena
	var key []byte
	for _, s := range p.streams {
		err := p.pages(ctx, s, segment, pace, func(row []schemas.Value) (err error) {
			arena.Reset()
			scanned.Rows++
			scanned.Bytes += int64(sizeOf(row))
			var sum uint64
			if key, sum, err = p.digestSource(s, row, key[:0], &arena, nil); err != nil {
				scanned.Unkeyed++
				scanned.Cause = err
				return nil //nolint:nilerr // The other rows can still be compared.
			}
			return visit(key, sum)
		})
		if err != nil {
			return scanned, err
		}
	}
	return scanned, nil
}

func (p *Plan) pages(ctx context.Context, s *stream, segment Segment, pace Pace, visit func([]schemas.Value) error) error {
	kind := p.leading().Type.Kind
	q := s.query()
	q.From, q.To = s.bound(kind, segment.From), s.bound(kind, segment.To)
	for q.Limit = firstPage; ; {
		if err := pace(ctx, q.Limit); err != nil {
			return err
		}
		rows, size := 0, 1
		var last []schemas.Value
		err := p.source.Read(ctx, q, func(row []schemas.Value) error {
			size += sizeOf(row)
			if rows++; rows == q.Limit {
				last = copyOf(row[:q.Keys])
			}
			return visit(row)
		})
		switch {
		case err != nil || last == nil:
			return err
		case slices.EqualFunc(last, q.After, func(a, b schemas.Value) bool { return a.Int() == b.Int() && bytes.Equal(a.Bytes(), b.Bytes()) }):
			return Refusef("the keys of %s do not read back as the source sorts them", s.table)
		}
		q.After = last
		q.Limit = max(min(4*rows, mostPageRows, pageBytes/(size/rows+1)), 1)
	}
}

func (s *stream) query() database.Query {
	return database.Query{Table: s.table, Columns: s.read, Keys: len(s.indexed)}
}

// bound keeps within what the stream's own column holds, which may be narrower than another shard's.
func (s *stream) bound(kind schemas.Kind, place uint64) schemas.Value {
	v := boundAt(kind, place)
	if size := s.read[0].Type.Size; kind == schemas.Int && place != 0 {
		return schemas.IntValue(max(min(v.Int(), 1<<(size-1)-1), -1<<(size-1)))
	}
	return v
}

// copyOf returns values that last. An interval's bytes, if it has any, are its own already.
func copyOf(row []schemas.Value) []schemas.Value {
	row = slices.Clone(row)
	for i, v := range row {
		if len(v.Bytes()) > 0 && v.Months() == 0 && v.Days() == 0 {
			row[i] = schemas.BytesValue(bytes.Clone(v.Bytes()))
		}
	}
	return row
}

// Segments cuts the table into about that many spans of equal width, from a place on. It gives one where the key does not begin with a number or a UUID.
func (p *Plan) Segments(ctx context.Context, from uint64, count int) ([]Segment, error) {
	kind := p.leading().Type.Kind
	if kind != schemas.Int && kind != schemas.UUID || slices.ContainsFunc(p.streams, func(s *stream) bool { return s.indexed[0] != 0 || s.read[0].Type.Kind != kind }) {
		return []Segment{{}}, nil
	}
	var ends []uint64
	for _, s := range p.streams {
		for _, descending := range []bool{false, true} {
			q := database.Query{Table: s.table, Columns: s.read[:len(s.indexed)], Keys: len(s.indexed), Limit: 1, Descending: descending}
			if err := p.source.Read(ctx, q, func(row []schemas.Value) error { ends = append(ends, placeOf(kind, row[0])); return nil }); err != nil {
				return nil, err
			}
		}
	}
	segments := []Segment{{From: from}}
	for i := 1; i < count && len(ends) > 0; i++ {
		low, last := slices.Min(ends), &segments[len(segments)-1]
		if cut := low + (slices.Max(ends)-low)/uint64(count)*uint64(i); cut > max(last.From, low) {
			last.To = cut
			segments = append(segments, Segment{From: cut})
		}
	}
	return segments, nil
}

// Detail is how much a look-up keeps of each row beside its digests.
type Detail int

// The details.
const (
	DigestsOnly Detail = iota
	// ForMending keeps the source's values, of as many rows as fit.
	ForMending
	// ForPeople sets Row.Texts.
	ForPeople
)

// LookUpSource returns the source's rows with some keys.
func (p *Plan) LookUpSource(ctx context.Context, keys []Key, pace Pace, detail Detail) (map[Key]*Row, error) {
	found, kept := map[Key]*Row{}, 0
	var arena, keyArena schemas.Arena
	for _, s := range p.streams {
		q := s.query()
		for _, key := range keys {
			if values := p.valuesOf(key); values != nil {
				if sought := s.sought(values, &keyArena); sought != nil {
					q.Among = append(q.Among, sought)
				}
			}
		}
		if q.Among == nil {
			continue
		}
		if err := pace(ctx, len(q.Among)); err != nil {
			return nil, err
		}
		seen := map[Key]bool{} // A collation may take several of the keys for one.
		err := p.source.Read(ctx, q, func(row []schemas.Value) error {
			arena.Reset()
			r := &Row{Cells: make([]uint64, len(p.Cells)), Copies: 1, stream: s}
			key, sum, unkeyed := p.digestSource(s, row, nil, &arena, r)
			if unkeyed == nil && !seen[Key(key)] {
				seen[Key(key)] = true
				r.Sum = sum
				if kept += sizeOf(row); detail == ForMending && (kept <= keptBytes || len(found) == 0) {
					r.values = copyOf(row)
				} else if detail == ForPeople {
					r.Texts = p.sourceTexts(s, row)
				}
				found[Key(key)] = r.beside(found[Key(key)])
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}

// beside takes in that another source table may have had the key.
func (r *Row) beside(other *Row) *Row {
	if other != nil {
		r.Sum += other.Sum
		r.Copies += other.Copies
	}
	return r
}

func (p *Plan) sourceTexts(s *stream, row []schemas.Value) (texts []*string) {
	for _, f := range s.cells {
		var text *string
		if f != nil && f.mask != nil {
			v, _ := f.send(row, new(schemas.Arena)) // One that cannot be sent shows as NULL.
			text = textOf(mask.Type, v)
		} else if f != nil && f.from >= 0 {
			text = textOf(s.read[f.from].Type, row[f.from])
		}
		texts = append(texts, text)
	}
	for _, feeds := range s.children {
		texts = append(texts, countOf(len(elements(feeds, row))))
	}
	return texts
}

// ErrNotKept means that a row must be looked up again, since there was no room for its values.
var ErrNotKept = errors.New("the row's values were not kept")

// Mends returns what gives a key the source's row, which was looked up ForMending, in the place of the stored one.
func (p *Plan) Mends(key Key, source, stored *Row) ([]assemble.Mend, error) {
	removal := assemble.Mend{Key: key.Texts()}
	switch {
	case p.valuesOf(key) == nil:
		return nil, errors.New("its key holds NULL, or a value that the destination cannot look up")
	case source == nil:
		return []assemble.Mend{removal}, nil
	case source.Copies > 1:
		return nil, errors.New("several source tables have its key")
	case source.values == nil:
		return nil, ErrNotKept
	}
	op := schemas.OpUpdate
	if stored == nil {
		op = schemas.OpInsert
	}
	event, err := source.stream.event(source.values, op)
	write := assemble.Mend{Key: removal.Key, Stream: source.stream.id, Event: event}
	if stored != nil && stored.Copies > 1 {
		return []assemble.Mend{removal, write}, err
	}
	return []assemble.Mend{write}, err
}

// HasRows reports whether a table has any.
func HasRows(ctx context.Context, source database.Database, t *database.Table) (has bool, err error) {
	if len(t.Unique) == 0 {
		return t.Rows > 0, nil
	}
	q := database.Query{Table: t, Keys: len(t.Unique[0]), Limit: 1}
	for _, name := range t.Unique[0] {
		q.Columns = append(q.Columns, t.Columns[slices.IndexFunc(t.Columns, func(c database.Column) bool { return c.Name == name })])
	}
	err = source.Read(ctx, q, func([]schemas.Value) error { has = true; return nil })
	return has, err
}
