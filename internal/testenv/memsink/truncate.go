package memsink

import (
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
	earlier := t.selector(sinks.Selection{Before: cut.Before, Source: cut.Source})
	deleted := t.find(sinks.DeletedColumn)
	if earlier == nil || cut.Soft && deleted < 0 {
		return stale
	}
	if cut.Soft {
		for i, r := range t.rows {
			if !earlier(r) || r[deleted] == textCell("true") {
				continue
			}
			t.set(i, deleted, textCell("true"))
			for _, a := range cut.Set {
				t.set(i, t.find(a.Column.Name), textCell(a.Value))
			}
		}
	} else {
		t.rows = slices.DeleteFunc(t.rows, earlier)
	}
	s.tables[cut.Table] = t
	return nil
}
