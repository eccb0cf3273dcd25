package edit

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/iceberg-go"
	"golang.org/x/sync/errgroup"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/iceberg/internal/index"
	"github.com/driftgate/driftgate/sinks/iceberg/internal/snapshot"
)

// write is one batch on its way into a draft. Each stored row with one of its keys is
// deleted, and each of its rows is appended, with the values that it keeps of the old one.
type write struct {
	Editor
	rows *sinks.Rows
	// places has the schema's place for each column of the batch.
	places []int
	// marks is the place of sinks.UnavailableColumn, or -1.
	marks int
	// partial says for each row whether it leaves some stored value as it is, and kept the same for each place in the schema.
	partial, kept []bool
	// appended has the rows in the order of the new files.
	appended    []int32
	unavailable int

	// The rest is set by deleteStored. A batch that only appends needs no index.
	index   *index.Index
	digests []index.Digest
	// heirs has the partial rows that replace one, by its file and position.
	heirs    map[*snapshot.File]map[uint32]int
	inherits []bool
}

// Write is sinks.Tx's. It returns how many Unchanged values it found stored nowhere.
func (e Editor) Write(ctx context.Context, rows *sinks.Rows) (unavailable int, err error) {
	fields, places, err := e.fields(rows.Columns)
	if err != nil || len(rows.Ops) == 0 {
		return 0, err
	}
	w := &write{
		Editor: e, rows: rows, places: places, marks: e.place(sinks.UnavailableColumn), appended: make([]int32, 0, len(rows.Ops)),
		heirs: map[*snapshot.File]map[uint32]int{}, inherits: make([]bool, len(rows.Ops)),
	}
	w.findPartial()
	added, err := e.Append(func(add func([]schemas.Value) error) error {
		// Whole rows need nothing of the stored ones, so they are encoded while those are found.
		var finding errgroup.Group
		if rows.Keys > 0 && slices.ContainsFunc(rows.Ops, func(op sinks.Op) bool { return op != sinks.Append }) {
			finding.Go(func() error { return e.Keys.use(ctx, e.Draft, fields[:rows.Keys], w.deleteStored) })
		}
		err := w.addNew(add, func(i int) bool { return !w.partial[i] })
		if err = cmp.Or(err, finding.Wait()); err == nil {
			err = w.addNew(add, func(i int) bool { return w.partial[i] && !w.inherits[i] })
		}
		if err != nil {
			return err
		}
		return w.addHeirs(ctx, add)
	})
	if err != nil || w.index == nil {
		return w.unavailable, err
	}
	return w.unavailable, w.indexFiles(added)
}

func isGiven(v schemas.Value) bool { return v.State() == schemas.Present || v.State() == schemas.Null }

func (w *write) findPartial() {
	w.kept = slices.Repeat([]bool{true}, w.Schema().NumFields())
	for _, place := range w.places {
		w.kept[place] = false
	}
	w.partial = make([]bool, len(w.rows.Ops))
	for i, op := range w.rows.Ops {
		if op != sinks.Upsert && op != sinks.Insert {
			continue
		}
		w.partial[i] = len(w.places) < len(w.kept)
		for c, v := range w.rows.Row(i) {
			if !isGiven(v) {
				w.kept[w.places[c]], w.partial[i] = true, true
			}
		}
	}
}

func (w *write) deleteStored(x *index.Index) error {
	w.index, w.digests = x, make([]index.Digest, len(w.rows.Ops))
	for i := range w.rows.Ops {
		w.digests[i] = x.Sum(w.rows.Row(i))
	}
	for i, op := range w.rows.Ops {
		if op == sinks.Append {
			continue
		}
		err := x.Find(w.digests[i], func(f *snapshot.File, position uint32) {
			if !w.holds(f) || !w.Delete(f, position) || !w.partial[i] || w.inherits[i] {
				return
			}
			if w.heirs[f] == nil {
				w.heirs[f] = map[uint32]int{}
			}
			w.heirs[f][position], w.inherits[i] = i, true
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// addNew adds the picked rows, which take nothing from a stored one.
func (w *write) addNew(add func([]schemas.Value) error, picks func(row int) bool) error {
	merged := make([]schemas.Value, len(w.kept))
	for i, op := range w.rows.Ops {
		if op == sinks.Delete || !picks(i) {
			continue
		}
		clear(merged)
		if err := add(w.merge(merged, i)); err != nil {
			return err
		}
	}
	return nil
}

func (w *write) addHeirs(ctx context.Context, add func([]schemas.Value) error) error {
	var fields []iceberg.NestedField
	var places []int
	for place, f := range w.Schema().Fields() {
		if w.kept[place] {
			fields, places = append(fields, f), append(places, place)
		}
	}
	merged := make([]schemas.Value, len(w.kept))
	for f, heirs := range w.heirs {
		err := w.Read(ctx, f, fields, roaring.BitmapOf(slices.Sorted(maps.Keys(heirs))...), func(position uint32, stored []schemas.Value) error {
			for i, place := range places {
				merged[place] = stored[i]
			}
			return add(w.merge(merged, heirs[position]))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// indexFiles spares the index a read of the files that were just written.
func (w *write) indexFiles(added []*snapshot.File) error {
	w.Keys.mu.Lock()
	defer w.Keys.mu.Unlock()
	rows := w.appended
	for _, f := range added {
		if err := w.index.Add(f, func(position uint32) index.Digest { return w.digests[rows[position]] }); err != nil {
			return err
		}
		rows = rows[f.Rows:]
	}
	return nil
}

// merge puts a row's given values over the stored ones, and counts and lists the Unchanged ones that it lacks.
func (w *write) merge(into []schemas.Value, i int) []schemas.Value {
	w.appended = append(w.appended, int32(i))
	row := w.rows.Row(i)
	var missing []string
	for c, place := range w.places {
		if isGiven(row[c]) {
			into[place] = row[c]
		} else if row[c].State() == schemas.Unchanged && into[place].State() != schemas.Present {
			missing = append(missing, w.rows.Columns[c].Name)
		}
	}
	if w.unavailable += len(missing); len(missing) == 0 || w.marks < 0 {
		return into
	}
	listed := strings.FieldsFunc(string(into[w.marks].Bytes()), func(r rune) bool { return r == ',' })
	for _, name := range missing {
		if !slices.Contains(listed, name) {
			listed = append(listed, name)
		}
	}
	into[w.marks] = schemas.BytesValue([]byte(strings.Join(listed, ",")))
	return into
}
