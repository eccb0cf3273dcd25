package staged

import (
	"context"
	"hash/maphash"
	"maps"
	"slices"
	"sync"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/sqlgen"
)

// A row whose key is new needs no MERGE, and an INSERT scans nothing. But sinks.Insert only says that a key is
// probably new, since a connector repeats itself. What is here makes sure, at the least cost.

// mostKeys are remembered over all of a sink's tables. They take about 70 MB.
const mostKeys = 4 << 20

type keySet map[uint64]struct{}

func (s keySet) has(key uint64) bool {
	_, found := s[key]
	return found
}

// storedKeys has, for each table that was empty at some time under its present lease, every key that was sent to it since.
type storedKeys struct {
	mu     sync.Mutex
	tables map[sinks.Name]leasedKeys
}

type leasedKeys struct {
	lease sinks.Lease
	keys  keySet
}

// take adds a batch's keys, and says of each whether the table cannot have it. It returns nil if nobody can tell.
// A table with more rows than keys has been written by someone else.
func (s *storedKeys) take(lease sinks.Lease, table sinks.Name, rowCount int64, keys []uint64) (absent []bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	known, total := s.tables[table], len(keys)
	if known.lease != lease && rowCount == 0 {
		known = leasedKeys{lease, keySet{}}
	}
	for _, other := range s.tables {
		total += len(other.keys)
	}
	if delete(s.tables, table); known.lease != lease || rowCount > int64(len(known.keys)) || total > mostKeys {
		return nil
	}
	for _, key := range keys {
		absent = append(absent, !known.keys.has(key))
	}
	for _, key := range keys {
		known.keys[key] = struct{}{}
	}
	s.tables[table] = known
	return absent
}

// forget is for a change that may give the rows other keys, or a name other rows.
func (s *storedKeys) forget(id sinks.TableID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.tables, func(_ sinks.Name, known leasedKeys) bool { return known.lease.TableID == id })
}

var keySeed = maphash.MakeSeed()

func keysOf(rows *sinks.Rows) []uint64 {
	keys := make([]uint64, len(rows.Ops))
	var text []byte
	for i := range keys {
		text = text[:0]
		for c, v := range rows.Row(i)[:rows.Keys] {
			// Equal floats and documents may differ in their text, so those do not tell keys apart.
			if t := rows.Columns[c].Type; v.State() == schemas.Present && t.Kind != schemas.Float && t.Kind != schemas.JSON {
				text = append(schemas.AppendFormat(text, t, v), 0)
			}
		}
		keys[i] = maphash.Bytes(keySeed, text)
	}
	return keys
}

// insertNew plans the writing of the rows whose keys are new, and returns the others. A delete of such a key needs no statement.
func (t *tx) insertNew(ctx context.Context, rows *sinks.Rows, table *Table) (rest []int32, err error) {
	name, keys := rows.Table.Name, keysOf(rows)
	rowCount, err := t.countRows(ctx, name)
	if err != nil {
		return nil, err
	}
	pending := t.pending[name]
	absent := t.sink.stored.take(t.lease, name, max(rowCount, int64(len(pending))), keys)
	var fresh []int32
	for i, op := range rows.Ops {
		switch sure := absent != nil && absent[i]; {
		case sure && op == sinks.Delete:
		case sure && op == sinks.Upsert && !slices.ContainsFunc(rows.Row(i), isKept),
			op == sinks.Insert && (sure || absent == nil && !pending.has(keys[i])):
			fresh = append(fresh, int32(i))
		default:
			rest = append(rest, int32(i))
		}
	}
	if pending == nil {
		pending = keySet{}
		t.pending[name] = pending
	}
	for _, key := range keys {
		pending[key] = struct{}{}
	}
	if len(fresh) == 0 {
		return rest, nil
	}
	load, err := t.load(ctx, rows, fresh, table)
	if err != nil {
		return nil, err
	}
	statement := t.sql.Insert(load)
	if absent == nil { // This reads the key's columns alone, and only within the bounds.
		stored, err := t.Select(ctx, sqlgen.Statement{SQL: t.sql.CountStored(load)})
		if err != nil {
			return nil, tooSlow(err)
		} else if !slices.Equal(slices.Concat(stored...), []string{"0"}) {
			statement = t.sql.Merge(load)
		}
	}
	t.statements = append(t.statements, change(statement))
	return rest, nil
}

// hasCollatedKey reports whether the warehouse may take keys of different bytes for one.
func hasCollatedKey(rows *sinks.Rows, table *Table) bool {
	return slices.ContainsFunc(rows.Columns[:rows.Keys], func(c sinks.Column) bool { return slices.Contains(table.Collated, c.Name) })
}

// isKept reports whether a value leaves the stored one.
func isKept(v schemas.Value) bool {
	return v.State() == schemas.Absent || v.State() == schemas.Unchanged
}
