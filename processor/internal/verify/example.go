package verify

import (
	"context"

	"github.com/driftgate/driftgate/processor/internal/mirror"
)

// Difference is one row that differs. It is for the person who asked, and never for a log.
type Difference struct {
	Kind Kind
	// Key has a value for each of the key's columns, and Columns has those in which the row is Different.
	Key, Columns []Cell
}

// Cell is a column's value on each side, with nil for NULL. Outside a key both are nil unless values were asked for.
type Cell struct {
	Column            string
	Source, Warehouse *string
}

// name adds a convicted row to the examples, while there is room.
func (s *settling) name(ctx context.Context, one *suspect, cells []int) error {
	if len(s.outcome.Examples) >= s.Examples {
		return nil
	}
	d, texts := Difference{Kind: one.found}, one.key.Texts()
	for i, column := range s.plan.KeyColumns() {
		if d.Key = append(d.Key, Cell{Column: column}); texts != nil {
			d.Key[i].Source, d.Key[i].Warehouse = &texts[i], &texts[i]
		}
	}
	var source, stored map[mirror.Key]*mirror.Row
	if keys := []mirror.Key{one.key}; s.Values && len(cells) > 0 {
		var err error
		if stored, err = s.plan.LookUpWarehouse(ctx, keys, mirror.ForPeople); err != nil {
			return err
		}
		if source, err = s.plan.LookUpSource(ctx, keys, s.Pace, mirror.ForPeople); err != nil {
			return err
		}
	}
	for _, at := range cells {
		d.Columns = append(d.Columns, Cell{s.plan.Cells[at], textAt(source[one.key], at), textAt(stored[one.key], at)})
	}
	s.outcome.Examples = append(s.outcome.Examples, d)
	return nil
}

func textAt(r *mirror.Row, cell int) *string {
	if r == nil || r.Texts == nil {
		return nil
	}
	return r.Texts[cell]
}
