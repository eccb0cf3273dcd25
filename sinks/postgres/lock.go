package postgres

import (
	"context"

	"github.com/driftgate/driftgate/sinks"
)

// held is what a transaction found when it locked a table.
type held struct {
	version string
	// maySkip is set if the table may have a trigger, a rule or a policy, itself or in a child.
	maySkip     bool
	hasChildren bool
	// empty is set if the table was searched before the transaction's first change to it, and had no row.
	empty bool
}

// lock holds off DDL on a table until the transaction ends. It also searches
// the table for a row, if asked to, in the same round trip.
func (t *tx) lock(ctx context.Context, name sinks.Name, search bool) (held, error) {
	found, again := t.tables[name]
	if again {
		return found, nil
	}
	known := t.sink.knownLayout(name)
	locking := t.queueSQL("LOCK TABLE " + build.Table(name) + " IN ROW EXCLUSIVE MODE")
	version := t.queueSQL(versionSQL, build.Table(name))
	var row int
	if search {
		row = t.queueRowSearch(name, known)
	}
	results, err := t.send(ctx)
	if len(results) == locking && hasCode(err, undefinedTable, undefinedSchema) {
		return held{}, sinks.ErrStale
	}
	if err != nil {
		return held{}, err
	}
	if len(results[version].Rows) == 0 {
		return held{}, sinks.ErrStale
	}
	head := textRows(results[version])[0]
	found.version = head[0]
	found.hasChildren = head[2] == "t"
	found.maySkip = head[1] == "t" || head[3] == "t"
	if search {
		place := textRows(results[row])[0][0]
		found.empty = place == ""
		if known != nil && !found.empty {
			known.rowPlace.Store(&place)
		}
	}
	t.tables[name] = found
	return found, nil
}

// layoutAt returns the layout of a locked table that has this version.
func (t *tx) layoutAt(ctx context.Context, name sinks.Name, version string) (*layout, error) {
	l, err := t.layoutFor(ctx, name, version)
	if err == nil && (l == nil || l.table.Version != version) {
		return nil, sinks.ErrStale
	}
	return l, err
}

// knownLayout returns the layout that a table had when it was last read, or nil.
func (s *Sink) knownLayout(name sinks.Name) *layout {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.layouts[name]
}
