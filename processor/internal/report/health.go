package report

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/internal/catalog"
	"github.com/driftgate/driftgate/processor/internal/order"
)

// Decision is a standing decision and the way to take it back.
type Decision struct {
	control.Decision
	Revoke func(*catalog.State)
}

// Decisions lists the standing decisions that a state holds.
func (t Table) Decisions(state *catalog.State) (all []Decision) {
	add := func(summary string, revoke func(*catalog.State)) {
		id := "decision-" + digest(t.Pipeline, t.Route.ID, summary)[:8]
		all = append(all, Decision{control.Decision{ID: id, Summary: summary}, revoke})
	}
	for _, column := range state.Ignored() {
		add(fmt.Sprintf("column '%s' is ignored", column), func(s *catalog.State) { s.Unignore(column) })
	}
	for _, column := range state.Masked {
		add(fmt.Sprintf("column '%s' is masked, as it is under another name", column), func(s *catalog.State) {
			s.Masked = slices.DeleteFunc(s.Masked, func(other string) bool { return other == column })
		})
	}
	if len(state.KeptKey) > 0 {
		add("a record with no key is applied by ("+strings.Join(state.KeptKey, ", ")+")", func(s *catalog.State) { s.KeptKey = nil })
	}
	for _, cause := range state.RejectAll {
		add("a record is rejected where "+cause, func(s *catalog.State) {
			s.RejectAll = slices.DeleteFunc(s.RejectAll, func(other string) bool { return other == cause })
		})
	}
	return all
}

// Status reports the table's health.
func (t Table) Status(state *catalog.State, progress *order.Progress, deadLetters int) control.Message {
	health := &control.Health{DeadLetters: deadLetters, Rebuilding: state.Rebuild != nil}
	if state.Exists() {
		health.Destination = state.Visible().String()
	}
	for _, d := range state.OpenDoubts() {
		if state.Exists() || len(state.Sources) > 0 {
			worded := t.doubt(state, d)
			health.Doubts = append(health.Doubts, worded)
			health.Incomplete = append(health.Incomplete, line(worded))
		}
	}
	if rebuild := state.Rebuild; rebuild != nil {
		health.Incomplete = append(health.Incomplete, "it stands still while its new copy is filled")
		if rebuild.Snapshot != nil && progress.SnapshotRows != nil {
			health.Snapshot = &control.SnapshotProgress{Rows: *progress.SnapshotRows, OldRows: rebuild.Snapshot.OldRows}
		}
	}
	addAudit(health, state)
	for _, d := range t.Decisions(state) {
		health.Decisions = append(health.Decisions, d.Decision)
	}
	m := t.about(control.TableStatus)
	m.Health = health
	return m
}

// LoggedStatus returns what the control topic last said of a table's health.
func LoggedStatus(p *control.Pipeline, table string) control.Message {
	if logged, ok := p.Tables[table]; ok {
		return logged
	}
	return control.Message{Health: &control.Health{}}
}

// SameButCount reports whether two healths differ in no more than how many dead letters
// or rows of a snapshot there are. Such a change is not logged at once, as it comes with every batch.
func SameButCount(a, b control.Health) bool {
	return reflect.DeepEqual(countedToOne(a), countedToOne(b))
}

func countedToOne(h control.Health) control.Health {
	h.DeadLetters = min(h.DeadLetters, 1)
	if h.Snapshot != nil {
		h.Snapshot = &control.SnapshotProgress{Rows: min(h.Snapshot.Rows, 1), OldRows: h.Snapshot.OldRows}
	}
	return h
}
