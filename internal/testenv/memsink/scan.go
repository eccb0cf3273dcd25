package memsink

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

var _ sinks.RowScanner = (*Sink)(nil)

// ScanRows implements sinks.RowScanner.
func (s *Sink) ScanRows(ctx context.Context, scan sinks.Scan, visit func([]schemas.Value) error) error {
	rows, err := answer(ctx, s, ScanRows, func() ([][]schemas.Value, error) {
		if t := s.committed.Load().tables[scan.Table]; t != nil {
			return t.scan(scan)
		}
		return nil, nil
	})
	for i := 0; err == nil && i < len(rows); i++ {
		err = visit(rows[i])
	}
	return err
}

func (t *table) scan(scan sinks.Scan) (picked [][]schemas.Value, err error) {
	places, found := t.placesOf(scan.Columns)
	if !found {
		return nil, fmt.Errorf("%s: %w", scan.Table, sinks.ErrStale)
	}
	rows := slices.Clone(t.rows)
	if scan.Newest > 0 {
		at := t.find(sinks.PositionColumn)
		rows = slices.DeleteFunc(rows, func(r row) bool { return !r[at].present })
		slices.SortFunc(rows, func(a, b row) int { return cmp.Compare(b[at].text, a[at].text) })
		rows = rows[:min(len(rows), scan.Newest)]
	}
	among := map[string]bool{}
	for _, key := range scan.Among {
		sought, _ := t.keyOf(t.rowWith(places, key), places[:len(key)])
		among[sought] = true
	}
	for _, r := range rows {
		if scan.Among != nil {
			if key, _ := t.keyOf(r, places[:len(scan.Among[0])]); !among[key] {
				continue
			}
		}
		values, err := t.values(r, places)
		if err != nil {
			return nil, err
		}
		if !isBelow(values[0], scan.From) && (scan.To.State() != schemas.Present || isBelow(values[0], scan.To)) {
			picked = append(picked, values)
		}
	}
	return picked, nil
}

func isBelow(v, bound schemas.Value) bool {
	return bound.State() == schemas.Present && cmp.Or(cmp.Compare(v.Int(), bound.Int()), bytes.Compare(v.Bytes(), bound.Bytes())) < 0
}
