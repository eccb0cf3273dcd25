// Package edit reads and changes the rows of a draft: by key, by their bookkeeping columns, or all at once.
package edit

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/driftgate/driftgate/sinks/iceberg/internal/catalog"

	"github.com/apache/iceberg-go"

	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/iceberg/internal/coltype"
	"github.com/driftgate/driftgate/sinks/iceberg/internal/index"
	"github.com/driftgate/driftgate/sinks/iceberg/internal/snapshot"
)

// Editor is for one goroutine.
type Editor struct {
	*snapshot.Draft
	Keys *Keys
}

// Keys holds a table's index from one draft to the next. It is safe for concurrent use.
type Keys struct {
	mu    sync.Mutex
	by    []int
	index *index.Index
}

// use lends the index by some fields, in step with a draft. One by other fields is dropped.
// A promoted field keeps its id, and its values their digests.
func (k *Keys) use(ctx context.Context, d *snapshot.Draft, fields []iceberg.NestedField, work func(*index.Index) error) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	by := make([]int, len(fields))
	for i, f := range fields {
		by[i] = f.ID
	}
	if !slices.Equal(by, k.by) {
		k.by, k.index = by, index.New(fields)
	}
	if err := k.index.Sync(ctx, d); err != nil {
		return err
	}
	return work(k.index)
}

// Version marks a table's identity and columns, for sinks.Table.
func Version(t *catalog.Table) string { return fmt.Sprint(t.TableUUID(), "/", t.CurrentSchema().ID) }

func (e Editor) stale() error { return fmt.Errorf("%s: %w", e.Table.Name, sinks.ErrStale) }

// place returns where a column is in the schema, or -1.
func (e Editor) place(name string) int {
	return slices.IndexFunc(e.Schema().Fields(), func(f iceberg.NestedField) bool { return f.Name == name })
}

// fields fails with sinks.ErrStale unless the table has each column as it is described.
func (e Editor) fields(columns []sinks.Column) (fields []iceberg.NestedField, places []int, err error) {
	all, byName := e.Schema().Fields(), map[string]int{}
	for place, f := range all {
		byName[f.Name] = place
	}
	for _, c := range columns {
		place, found := byName[c.Name]
		if !found || !coltype.Of(all[place].Type).Same(c.Type) {
			return nil, nil, e.stale()
		}
		fields, places = append(fields, all[place]), append(places, place)
	}
	return fields, places, nil
}

// holds reports whether a file that the index gave is one of the draft's.
func (e Editor) holds(f *snapshot.File) bool {
	return e.Base.File(f.Path) != nil || slices.Contains(e.Added(), f)
}
