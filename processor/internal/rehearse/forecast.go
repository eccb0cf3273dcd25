package rehearse

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/policy"
)

// forecast sums up each table that has an event, a doubt or a warning.
func (w *world) forecast() (tables []Table) {
	for _, id := range slices.Sorted(maps.Keys(w.tables)) {
		t := w.tables[id]
		if f := (Table{t.verdict(), w.doubts(t), slices.Compact(t.warnings)}); f.Verdict.Summary != "" || len(f.Doubts)+len(f.Warnings) > 0 {
			tables = append(tables, f)
		}
	}
	return tables
}

// verdict joins the table's events. Its choices are those of the first stop.
func (t *table) verdict() control.Message {
	route := t.setup.Route
	verdict := control.Message{V: control.Version, Type: control.SchemaDrift, Pipeline: t.setup.Pipeline, Table: route.Table}
	if route.ID != route.Table {
		verdict.TableID = route.ID
	}
	var summaries []string
	for _, m := range t.events {
		if m.Type == control.Stop && verdict.Choices == nil {
			verdict.Choices = m.Choices
		}
		if m.Type == control.SchemaDrift {
			verdict.Action = policy.Stronger(cmp.Or(verdict.Action, m.Action), m.Action)
			verdict.Reason = cmp.Or(verdict.Reason, m.Reason)
			verdict.Changes = append(verdict.Changes, m.Changes...)
			verdict.DDL = append(verdict.DDL, m.DDL...)
			summaries = append(summaries, m.Summary)
		}
	}
	verdict.Summary = strings.Join(slices.Compact(summaries), "; ")
	return verdict
}

// doubts lists the new ones. With a source, a comparison settles all but those whose cause goes on.
func (w *world) doubts(t *table) (doubts []control.Doubt) {
	state := t.state.Clone()
	state.Gaps = slices.DeleteFunc(state.Gaps, func(text string) bool {
		return slices.Contains(t.gapsBefore, text) || w.HasSource && !t.state.Doubt(text).Standing
	})
	state.Rebuild = nil
	return t.setup.Report(state).Status(state, t.progress, 0).Health.Doubts
}
