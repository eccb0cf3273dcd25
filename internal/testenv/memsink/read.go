package memsink

import (
	"context"
	"fmt"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

var _ sinks.RowReader = (*Sink)(nil)

// ReadRow implements sinks.RowReader.
func (s *Sink) ReadRow(ctx context.Context, name sinks.Name, columns []sinks.Column, key []schemas.Value) ([]schemas.Value, error) {
	return answer(ctx, s, ReadRow, func() ([]schemas.Value, error) {
		if len(key) == 0 || len(key) > len(columns) {
			return nil, fmt.Errorf("a key of %d values does not suit %d columns", len(key), len(columns))
		}
		t := s.committed.Load().tables[name]
		if t == nil {
			return nil, nil
		}
		places, found := t.placesOf(columns)
		if !found {
			return nil, fmt.Errorf("%s: %w", name, sinks.ErrStale)
		}
		return t.values(t.lookUp(places[:len(key)], key), places)
	})
}

// placesOf reports false if the table lacks one of the columns, or has it with another type.
func (t *table) placesOf(columns []sinks.Column) (places []int, found bool) {
	for _, c := range columns {
		at := t.find(c.Name)
		if at < 0 || t.columns[at].Type != c.Type {
			return nil, false
		}
		places = append(places, at)
	}
	return places, true
}

// rowWith returns a row that has only these values, at the first of the places.
func (t *table) rowWith(places []int, values []schemas.Value) row {
	r := make(row, len(t.columns))
	for i, v := range values {
		if v.State() == schemas.Present {
			r[places[i]] = textCell(schemas.Format(t.columns[places[i]].Type, v))
		}
	}
	return r
}

// lookUp returns the row that has the key at these places, or nil.
func (t *table) lookUp(places []int, key []schemas.Value) row {
	want, whole := t.keyOf(t.rowWith(places, key), places)
	if !whole {
		return nil
	}
	for _, r := range t.rows {
		if got, ok := t.keyOf(r, places); ok && got == want {
			return r
		}
	}
	return nil
}

// values parses the cells at these places. It returns nil for a nil row.
func (t *table) values(r row, places []int) ([]schemas.Value, error) {
	if r == nil {
		return nil, nil
	}
	values := make([]schemas.Value, len(places))
	for i, place := range places {
		if !r[place].present {
			continue
		}
		v, err := schemas.Parse(t.columns[place].Type, r[place].text)
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", t.columns[place].Name, err)
		}
		values[i] = v
	}
	return values, nil
}
