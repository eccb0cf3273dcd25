package catalog

import (
	"bytes"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/internal/ddl"
	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/internal/mask"
	"github.com/driftgate/driftgate/processor/internal/wire"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
)

// Approvals are the changes that a migration was seen to make, and that an operator has let through ahead of it.
type Approvals []control.Approved

// find returns the approval of just this change, or nil. The type that a column has until then is the table's to know.
func (all Approvals) find(c control.Change) *control.Approved {
	at := slices.IndexFunc(all, func(a control.Approved) bool {
		return a.Kind == c.Kind && a.Column == c.Column && a.To == c.To && a.RenamedTo == c.RenamedTo
	})
	if at < 0 {
		return nil
	}
	return &all[at]
}

// Over returns a change's approved action in the place of a rule that would block it.
func (all Approvals) Over(rule policy.Rule, c control.Change) policy.Rule {
	if a := all.find(c); a != nil && rule.Action.Blocks() {
		return policy.Rule{Action: a.Action, Source: a.Rule}
	}
	return rule
}

// Approvable words a change to a shape as its approval does, with no action.
func Approvable(c schemas.Change, to schemas.Shape) control.Change {
	worded := control.Change{Kind: c.Kind, Column: c.Column()}
	if c.Old != nil {
		worded.From = c.Old.Type.String()
	}
	if c.New != nil {
		worded.To = c.New.Type.String()
	}
	if c.Kind == schemas.KeyChanged {
		worded.To = strings.Join(slices.Sorted(slices.Values(to.Key)), ", ")
	}
	return worded
}

func (all Approvals) rename(from, to string) *control.Approved {
	return all.find(control.Change{Kind: schemas.ColumnRenamed, Column: from, RenamedTo: to})
}

// between is Observed.between. It leaves out the columns of which the source itself has told.
func (all Approvals) between(from, to schemas.Shape, known ddl.Lineage) (changes []ddl.ColumnChange) {
	comes := func(name string) bool { return from.Find(name) < 0 && to.Find(name) >= 0 && known.Added(name) == 0 }
	for _, a := range all {
		name := strings.ToLower(a.Column)
		_, told := known.Became(name)
		goes := from.Find(a.Column) >= 0 && to.Find(a.Column) < 0 && !told
		var change ddl.ColumnChange
		switch {
		case a.Kind == schemas.ColumnRenamed && goes && comes(a.RenamedTo):
			change = ddl.ColumnChange{Old: name, New: strings.ToLower(a.RenamedTo)}
		case a.Kind == schemas.ColumnDropped && goes:
			change.Old = name
		case a.Kind == schemas.ColumnAdded && comes(a.Column) && fillOf(a, to.Columns[to.Find(a.Column)]) != 0:
			change = ddl.ColumnChange{New: name, Fill: fillOf(a, to.Columns[to.Find(a.Column)])}
		default:
			continue
		}
		rival := func(c ddl.ColumnChange) bool {
			return c.Old != "" && c.Old == change.Old || c.New != "" && c.New == change.New
		}
		if !slices.ContainsFunc(changes, rival) {
			changes = append(changes, change)
		}
	}
	return changes
}

// fillOf goes by an approval only if the column has come with the default that it foresaw.
func fillOf(a control.Approved, sent schemas.Column) ddl.Fill {
	switch {
	case a.To != sent.Type.String() || sent.Masked:
	case a.Unfilled && sent.Nullable && (sent.Default == nil || a.Fill != nil):
		return ddl.FilledWithNull
	case !a.Unfilled && a.Fill != nil && sent.Default != nil && SameValue(mask.Clear(sent).Type, *a.Fill, *mask.Clear(sent).Default):
		return ddl.FilledWithDefault
	}
	return 0
}

// SameValue compares two as schemas.Format writes them, where a default's 0 is the 0.00 that its rows get.
func SameValue(t schemas.Type, a, b string) bool {
	return a == b || t.Kind == schemas.Decimal && bytes.Equal(wire.Unpadded([]byte(a)), wire.Unpadded([]byte(b)))
}

// Chained adds what follows from approvals, the latest first, where a table has had no record between two releases.
func (all Approvals) Chained() Approvals {
	for i := 0; i < len(all); i++ {
		for _, earlier := range all[i+1:] {
			a := all[i]
			if earlier.Kind != schemas.ColumnRenamed || earlier.RenamedTo != a.Column || earlier.Rule == a.Rule || a.Kind != schemas.ColumnRenamed && a.Kind != schemas.ColumnDropped {
				continue
			}
			if a.Column = earlier.Column; a.Column != a.RenamedTo && all.find(a.Change) == nil {
				all = slices.Insert(slices.Clone(all), i+1, a)
			}
		}
	}
	return all
}
