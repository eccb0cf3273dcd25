package statuspage

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/processor"
	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
)

// maxRevisions is how much of a table's history is shown.
const maxRevisions = 20

// renameRules begin the rules under which a column keeps its data under a new name. Only
// the rule tells that from a drop and an add, which also have RenamedTo where they look like a rename.
var renameRules = []string{"resume --rename", "renames.", "the destination has the new name already"}

// outcomes say what an action did to the destination.
var outcomes = map[policy.Action]string{
	policy.Apply:  "applied",
	policy.Keep:   "kept",
	policy.Empty:  "kept, NULL from here on",
	policy.Ignore: "ignored",
	policy.Split:  "split",
}

type revisionView struct {
	processor.Revision
	Number  int
	Changes []changeView
}

// changeView is a change at the source and, where that is known, what the destination made of it and why.
type changeView struct{ Text, Outcome, Rule string }

// historyOf says what each revision changed, newest first. Each of a table's topics has a run of its own.
func historyOf(revisions []processor.Revision, verdicts []verdict) (history []revisionView) {
	for i := len(revisions) - 1; i >= max(len(revisions)-maxRevisions, 0); i-- {
		v := revisionView{Revision: revisions[i], Number: i + 1}
		if i == 0 || revisions[i-1].Record.Topic != v.Record.Topic {
			v.Changes = []changeView{{Text: fmt.Sprintf("first seen, with %d columns", len(v.Shape.Columns))}}
		} else {
			diff := changesBetween(revisions[i-1].Shape, v.Shape)
			v.Changes = changeViews(judged(diff, v.Record, verdicts))
		}
		history = append(history, v)
	}
	return history
}

func changesBetween(before, after schemas.Shape) (changes []control.Change) {
	for _, c := range schemas.Diff(before, after) {
		change := control.Change{Kind: c.Kind, Column: c.Column(), Detail: c.Detail}
		if c.Old != nil {
			change.From = c.Old.Type.String()
		}
		if c.New != nil {
			change.To = c.New.Type.String()
		}
		changes = append(changes, change)
	}
	return changes
}

// judged returns a revision's changes as they were judged, or the bare diff if no verdict is sure to be theirs.
func judged(diff []control.Change, record control.Origin, verdicts []verdict) []control.Change {
	var alike [][]control.Change
	for _, v := range slices.Backward(verdicts) {
		if !v.covers(diff) {
			continue
		}
		if v.record != nil && *v.record == record {
			return v.changes
		}
		if v.record == nil || v.record.Topic == record.Topic {
			alike = append(alike, v.changes)
		}
	}
	// A revision's record moves when a slower partition shows an earlier one, so the changes must identify it.
	differs := func(changes []control.Change) bool { return !slices.Equal(changes, alike[0]) }
	if len(alike) == 0 || slices.ContainsFunc(alike, differs) || !within(alike[0], diff) {
		return diff
	}
	return alike[0]
}

func (v verdict) covers(diff []control.Change) bool {
	return len(diff) > 0 && within(diff, v.changes)
}

// within reports whether others has each of the changes. It allows for what a
// rename does: the diff shows it as a new key too, and only the verdict as a new type.
func within(changes, others []control.Change) bool {
	renames := slices.ContainsFunc(slices.Concat(changes, others), isRename)
	for _, c := range changes {
		if renames && c.Kind != schemas.ColumnAdded && c.Kind != schemas.ColumnDropped {
			continue
		}
		same := func(other control.Change) bool {
			return other.Kind == c.Kind && other.Column == c.Column && other.From == c.From && other.To == c.To
		}
		if !slices.ContainsFunc(others, same) {
			return false
		}
	}
	return true
}

func isRename(c control.Change) bool {
	byRule := slices.ContainsFunc(renameRules, func(rule string) bool { return strings.HasPrefix(c.Rule, rule) })
	return byRule && c.Kind == schemas.ColumnDropped
}

// changeViews shows the two halves of a rename as one change.
func changeViews(changes []control.Change) (views []changeView) {
	for _, c := range changes {
		renamedToThis := func(other control.Change) bool { return isRename(other) && other.RenamedTo == c.Column }
		if c.Kind == schemas.ColumnAdded && slices.ContainsFunc(changes, renamedToThis) {
			continue
		}
		views = append(views, changeView{Text: describe(c), Outcome: outcomeOf(c), Rule: c.Rule})
	}
	return views
}

func describe(c control.Change) string {
	switch {
	case isRename(c):
		return fmt.Sprintf("%s → %s %s", c.Column, c.RenamedTo, c.From)
	case c.Kind == schemas.ColumnAdded:
		return fmt.Sprintf("+ %s %s", c.Column, c.To)
	case c.Kind == schemas.ColumnDropped:
		return fmt.Sprintf("− %s %s", c.Column, c.From)
	case c.From != c.To:
		return fmt.Sprintf("~ %s %s → %s", c.Column, c.From, c.To)
	}
	return strings.Join(strings.Fields(fmt.Sprintf("~ %s %s: %s", c.Column, c.Kind, c.Detail)), " ")
}

func outcomeOf(c control.Change) string {
	switch {
	case c.Action == policy.Log:
		return ""
	case isRename(c):
		return "renamed"
	case c.Action == policy.Apply && c.Kind == schemas.ColumnAdded:
		return "added"
	case c.Action == policy.Apply && c.Kind == schemas.ColumnDropped:
		return "dropped"
	}
	return cmp.Or(outcomes[c.Action], string(c.Action))
}
