package edit

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/iceberg-go"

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
	// digests has each row's, and appended the same in the order of the new files. A table that is only appended to has none.
	digests, appended []index.Digest
	// heirs has the rows that keep a value, by the file and position of the row that they replace.
	heirs map[*snapshot.File]map[uint32]int
	// kept says for each place in the schema whether some heir keeps it, and inherits for each row whether it is an heir.
	kept, inherits []bool
	unavailable    int
}

// Write is sinks.Tx's. It returns how many Unchanged values it found stored nowhere.
func (e Editor) Write(ctx context.Context, rows *sinks.Rows) (unavailable int, err error) {
	fields, places, err := e.fields(rows.Columns)
	if err != nil || len(rows.Ops) == 0 {
		return 0, err
	}
	w := &write{
		Editor: e, rows: rows, places: places, marks: e.place(sinks.UnavailableColumn), heirs: map[*snapshot.File]map[uint32]int{},
		kept: slices.Repeat([]bool{true}, e.Schema().NumFields()), inherits: make([]bool, len(rows.Ops)),
	}
	for _, place := range places {
		w.kept[place] = false
	}
	key := fields[:rows.Keys]
	var hashedBy *index.Index
	if len(key) > 0 && slices.ContainsFunc(rows.Ops, func(op sinks.Op) bool { return op != sinks.Append }) {
		if err := e.Keys.use(ctx, e.Draft, key, func(x *index.Index) error { hashedBy = x; return w.deleteStored(x) }); err != nil {
			return 0, err
		}
	}
	added, err := e.Append(func(add func([]schemas.Value) error) error { return w.produce(ctx, add) })
	if err != nil || hashedBy == nil {
		return w.unavailable, err
	}
	return w.unavailable, e.Keys.add(hashedBy, added, w.appended)
}

// add spares the index a read of the files that were just written.
func (k *Keys) add(to *index.Index, files []*snapshot.File, digests []index.Digest) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, f := range files {
		if err := to.Add(f, digests[:f.Rows]); err != nil {
			return err
		}
		digests = digests[f.Rows:]
	}
	return nil
}

func (w *write) deleteStored(x *index.Index) error {
	w.digests, w.appended = make([]index.Digest, len(w.rows.Ops)), make([]index.Digest, 0, len(w.rows.Ops))
	for i := range w.rows.Ops {
		w.digests[i] = x.Sum(w.rows.Row(i))
	}
	narrow := len(w.places) < len(w.kept)
	for i, op := range w.rows.Ops {
		if op == sinks.Append {
			continue
		}
		err := x.Find(w.digests[i], func(f *snapshot.File, position uint32) {
			if !w.holds(f) || !w.Delete(f, position) || op == sinks.Delete || w.inherits[i] {
				return
			}
			if w.inherits[i] = w.noteKept(w.rows.Row(i)) || narrow; w.inherits[i] {
				if w.heirs[f] == nil {
					w.heirs[f] = map[uint32]int{}
				}
				w.heirs[f][position] = i
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func isGiven(v schemas.Value) bool { return v.State() == schemas.Present || v.State() == schemas.Null }

// noteKept reports whether a row leaves some stored value as it is.
func (w *write) noteKept(row []schemas.Value) (keeps bool) {
	for c := range row {
		if !isGiven(row[c]) {
			w.kept[w.places[c]], keeps = true, true
		}
	}
	return keeps
}

func (w *write) produce(ctx context.Context, add func([]schemas.Value) error) error {
	merged := make([]schemas.Value, len(w.kept))
	emit := func(i int) error {
		if w.digests != nil {
			w.appended = append(w.appended, w.digests[i])
		}
		w.merge(merged, w.rows.Row(i))
		return add(merged)
	}
	for i, op := range w.rows.Ops {
		if op == sinks.Delete || w.inherits[i] {
			continue
		}
		clear(merged)
		if err := emit(i); err != nil {
			return err
		}
	}
	var fields []iceberg.NestedField
	var places []int
	for place, f := range w.Schema().Fields() {
		if w.kept[place] {
			fields, places = append(fields, f), append(places, place)
		}
	}
	for f, heirs := range w.heirs {
		err := w.Read(ctx, f, fields, roaring.BitmapOf(slices.Sorted(maps.Keys(heirs))...), func(position uint32, stored []schemas.Value) error {
			for i, place := range places {
				merged[place] = stored[i]
			}
			return emit(heirs[position])
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// merge puts a row's given values over the stored ones, and counts and lists the Unchanged ones that it lacks.
func (w *write) merge(into, row []schemas.Value) {
	var missing []string
	for c, place := range w.places {
		if isGiven(row[c]) {
			into[place] = row[c]
		} else if row[c].State() == schemas.Unchanged && into[place].State() != schemas.Present {
			missing = append(missing, w.rows.Columns[c].Name)
		}
	}
	if w.unavailable += len(missing); len(missing) == 0 || w.marks < 0 {
		return
	}
	listed := strings.FieldsFunc(string(into[w.marks].Bytes()), func(r rune) bool { return r == ',' })
	for _, name := range missing {
		if !slices.Contains(listed, name) {
			listed = append(listed, name)
		}
	}
	into[w.marks] = schemas.BytesValue([]byte(strings.Join(listed, ",")))
}
