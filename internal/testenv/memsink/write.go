package memsink

import (
	"fmt"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

// writer applies one batch to a copy of its table.
type writer struct {
	*batch
	target *table
	// places has the table's place for each column of the batch.
	places []int
	// stored lists by key the rows that were there before the batch.
	stored      map[string][]int
	seen        map[string]bool
	unavailable int
}

func (b *batch) apply(s *state) (unavailable int, err error) {
	t := s.tables[b.table]
	if t == nil || t.version != b.version {
		return 0, fmt.Errorf("%s: %w", b.table, sinks.ErrStale)
	}
	if len(b.rows) == 0 {
		return 0, nil
	}
	w, err := newWriter(b, t.clone())
	if err != nil {
		return 0, err
	}
	for _, r := range b.rows {
		if err := w.write(r); err != nil {
			return 0, err
		}
	}
	w.target.rows = slices.DeleteFunc(w.target.rows, func(r row) bool { return r == nil })
	s.tables[b.table] = w.target
	return w.unavailable, nil
}

func newWriter(b *batch, target *table) (*writer, error) {
	w := &writer{batch: b, target: target, stored: map[string][]int{}, seen: map[string]bool{}}
	for _, c := range b.columns {
		place := target.find(c.Name)
		if place < 0 || target.columns[place].Type != c.Type {
			return nil, fmt.Errorf("%w: %s has no column %q of type %s", errContract, b.table, c.Name, c.Type)
		}
		w.places = append(w.places, place)
	}
	for i, r := range target.rows {
		if key, ok := target.keyOf(r, w.places[:b.keys]); ok {
			w.stored[key] = append(w.stored[key], i)
		}
	}
	return w, nil
}

// write leaves nil in the place of a deleted row, so that the others keep their numbers.
func (w *writer) write(r batchRow) error {
	fresh := make(row, len(w.target.columns))
	if r.op == sinks.Append {
		return w.add(w.merge(fresh, r))
	}
	for c, place := range w.places[:w.keys] {
		fresh[place] = r.cells[c]
	}
	key, _ := w.target.keyOf(fresh, w.places[:w.keys])
	if w.seen[key] && w.merges {
		return fmt.Errorf("%w: it has a key twice", errContract)
	}
	w.seen[key] = true
	if r.op == sinks.Delete {
		for _, i := range w.stored[key] {
			w.target.rows[i] = nil
		}
		return nil
	}
	if len(w.stored[key]) == 0 {
		return w.add(w.merge(fresh, r))
	}
	for _, i := range w.stored[key] {
		w.target.rows[i] = w.merge(slices.Clone(w.target.rows[i]), r)
		if err := w.judge(w.target.rows[i]); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) add(r row) error {
	w.target.rows = append(w.target.rows, r)
	return w.judge(r)
}

func (w *writer) judge(r row) error {
	if w.constraint == nil {
		return nil
	}
	if refused := w.constraint(w.target.byName(r)); refused != nil {
		return refused
	}
	return nil
}

// merge writes the given values into a row, and counts and lists the Unchanged ones that it lacks.
func (w *writer) merge(into row, r batchRow) row {
	var missing []string
	for c, place := range w.places {
		switch state := r.states[c]; {
		case state == schemas.Present, state == schemas.Null:
			into[place] = r.cells[c]
		case state == schemas.Unchanged && !into[place].present:
			missing = append(missing, w.columns[c].Name)
		}
	}
	w.unavailable += len(missing)
	if place := w.target.find(sinks.UnavailableColumn); place >= 0 {
		for _, name := range missing {
			into[place] = extendList(into[place].text, name)
		}
	}
	return into
}

func extendList(list, name string) cell {
	switch {
	case list == "":
		return textCell(name)
	case strings.Contains(","+list+",", ","+name+","):
		return textCell(list)
	}
	return textCell(list + "," + name)
}
