package memsink

import (
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/driftgate/driftgate/sinks"
)

func (s *state) truncate(cut sinks.Truncation) error {
	stale := fmt.Errorf("%s: %w", cut.Table, sinks.ErrStale)
	if s.tables[cut.Table] == nil {
		return stale
	}
	t := s.tables[cut.Table].clone()
	position := t.find(sinks.PositionColumn)
	source := t.find(sinks.SourceColumn)
	deleted := t.find(sinks.DeletedColumn)
	if cut.Before != nil && position < 0 || cut.Source != "" && source < 0 || cut.Soft && deleted < 0 {
		return stale
	}
	// Hexadecimal text sorts as its bytes do, and the empty text of a NULL comes before it all.
	before := `\x` + hex.EncodeToString(cut.Before)
	earlier := func(r row) bool {
		if cut.Before != nil && r[position].text >= before {
			return false
		}
		return cut.Source == "" || r[source].text == cut.Source
	}
	if cut.Soft {
		for i, r := range t.rows {
			if earlier(r) {
				t.set(i, deleted, textCell("true"))
			}
		}
	} else {
		t.rows = slices.DeleteFunc(t.rows, earlier)
	}
	s.tables[cut.Table] = t
	return nil
}
