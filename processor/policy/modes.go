// Package policy decides what to do about each change to a source table. It is
// pure: changes and rules go in, and a verdict comes out.
package policy

import (
	"slices"

	"github.com/driftgate/driftgate/schemas"
)

// Action is what driftgate does about one change.
type Action string

// The actions.
const (
	// Apply makes the same change in the destination.
	Apply Action = "apply"
	// Keep leaves the destination alone. Stored rows keep a dropped column's value.
	Keep Action = "keep"
	// Empty keeps a dropped column, and writes NULL to it from now on.
	Empty Action = "empty"
	// Ignore keeps the table, the truncate or the column's new values from the destination.
	Ignore Action = "ignore"
	// Split sends values of the new type to a sibling column.
	Split Action = "split"
	// Separate takes a renamed column for a dropped one and an added one, each under its own rule.
	Separate Action = "separate"
	// Reject sends the records of the new schema to the dead-letter topic.
	Reject Action = "reject"
	// Pause stops before the first such record, until an operator resumes.
	Pause Action = "pause"
	// Fail stops until the configuration changes or an operator forces a resume.
	Fail Action = "fail"
	// Log is the action of the changes that no rule governs.
	Log Action = "log"
)

// Blocks reports whether a keeps records from the destination table.
func (a Action) Blocks() bool { return a.strength() > 1 }

func (a Action) strength() int {
	switch a {
	case Fail:
		return 4
	case Pause:
		return 3
	case Reject:
		return 2
	case Log, "":
		return 0
	}
	return 1
}

// Stronger returns the action that decides a schema with both: fail, pause,
// reject, and then the first of the rest.
func Stronger(a, b Action) Action {
	if b.strength() > a.strength() {
		return b
	}
	return a
}

// Mode names a ready-made set of rules.
type Mode string

// The modes.
const (
	ModePause      Mode = "pause"
	ModeIgnore     Mode = "ignore"
	ModeFail       Mode = "fail"
	ModeAutomate   Mode = "automate"
	ModeMerge      Mode = "merge"
	ModeReplace    Mode = "replace"
	ModePermissive Mode = "permissive"
	ModeStrict     Mode = "strict"
)

// Modes lists the modes, the default first.
func Modes() []Mode {
	return []Mode{ModePause, ModeIgnore, ModeFail, ModeAutomate, ModeMerge, ModeReplace, ModePermissive, ModeStrict}
}

// row is one kind of change: its action under each of Modes, and the actions
// that a rule may give it besides pause and fail.
type row struct {
	kind    schemas.ChangeKind
	byMode  [8]Action
	allowed []Action
}

var forTypes = []Action{Apply, Keep, Ignore, Split, Reject}

var matrix = []row{
	{schemas.TableAdded, [8]Action{Apply, Apply, Apply, Apply, Apply, Apply, Apply, Apply}, []Action{Apply, Ignore, Reject}},
	{schemas.ColumnAdded, [8]Action{Apply, Ignore, Apply, Apply, Apply, Apply, Ignore, Reject}, []Action{Apply, Ignore, Reject}},
	{schemas.ColumnDropped, [8]Action{Pause, Keep, Fail, Keep, Empty, Apply, Empty, Reject}, []Action{Apply, Keep, Empty, Reject}},
	{schemas.TypeWidened, [8]Action{Apply, Apply, Apply, Apply, Reject, Apply, Reject, Reject}, forTypes},
	{schemas.PrecisionRaised, [8]Action{Pause, Apply, Fail, Apply, Reject, Apply, Reject, Reject}, forTypes},
	{schemas.TypeNarrowed, [8]Action{Pause, Keep, Fail, Keep, Reject, Apply, Reject, Reject}, forTypes},
	{schemas.TypeChanged, [8]Action{Pause, Ignore, Fail, Split, Reject, Apply, Reject, Reject}, forTypes},
	{schemas.KeyChanged, [8]Action{Pause, Pause, Fail, Pause, Pause, Pause, Pause, Reject}, []Action{Reject}},
	{schemas.TableTruncated, [8]Action{Apply, Apply, Apply, Apply, Apply, Apply, Apply, Apply}, []Action{Apply, Ignore, Reject}},
	{schemas.TableRenamed, [8]Action{Pause, Apply, Fail, Apply, Apply, Apply, Apply, Pause}, []Action{Apply, Ignore}},
	{schemas.TableReplaced, [8]Action{Pause, Apply, Fail, Apply, Apply, Apply, Apply, Pause}, []Action{Apply, Ignore}},
	{schemas.ColumnRenamed, [8]Action{Separate, Separate, Separate, Separate, Separate, Separate, Separate, Separate}, []Action{Apply, Separate, Reject}},
}

// Kinds lists the kinds of change that rules govern.
func Kinds() []schemas.ChangeKind {
	kinds := make([]schemas.ChangeKind, len(matrix))
	for i, r := range matrix {
		kinds[i] = r.kind
	}
	return kinds
}

// Actions lists the actions that make sense for a kind of change, or none if no rule governs it.
func Actions(kind schemas.ChangeKind) []Action {
	r, ok := rowOf(kind)
	if !ok {
		return nil
	}
	return append(slices.Clone(r.allowed), Pause, Fail)
}

func (m Mode) action(kind schemas.ChangeKind) Action {
	r, _ := rowOf(kind)
	return r.byMode[slices.Index(Modes(), m)]
}

func rowOf(kind schemas.ChangeKind) (row, bool) {
	i := slices.IndexFunc(matrix, func(r row) bool { return r.kind == kind })
	if i < 0 {
		return row{}, false
	}
	return matrix[i], true
}
