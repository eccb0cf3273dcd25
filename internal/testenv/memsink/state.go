package memsink

import (
	"maps"

	"github.com/driftgate/driftgate/sinks"
)

// state is the whole warehouse at one moment. States share their tables, notes and
// bytes, so a change replaces those and never writes to them.
type state struct {
	entries map[sinks.TableID]entry
	notes   map[sinks.TableID][]sinks.Note
	tables  map[sinks.Name]*table
	// restores counts the calls of Restore, by which a transaction notices one.
	restores int
}

func newState() *state {
	return &state{
		entries: map[sinks.TableID]entry{},
		notes:   map[sinks.TableID][]sinks.Note{},
		tables:  map[sinks.Name]*table{},
	}
}

func (s *state) clone() *state {
	return &state{
		entries:  maps.Clone(s.entries),
		notes:    maps.Clone(s.notes),
		tables:   maps.Clone(s.tables),
		restores: s.restores,
	}
}

func (s *state) countRows(name sinks.Name) int64 {
	t := s.tables[name]
	if t == nil {
		return 0
	}
	return int64(len(t.rows))
}
