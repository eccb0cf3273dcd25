package catalog

import (
	"cmp"
	"maps"
	"slices"

	"github.com/driftgate/driftgate/internal/ddl"
	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/internal/mask"
	"github.com/driftgate/driftgate/processor/internal/order"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

// Case is a shape to judge, and all that the verdict depends on.
type Case struct {
	State *State
	Seen  Sighting
	// Latest is the latest written record of the sighting's stream.
	Latest order.Mark
	// InSnapshot is set if that was a row of a snapshot.
	InSnapshot bool
	// Alterations are what the source is known to have done to the stream's columns.
	Alterations []Alteration
	Approvals   Approvals
	// Live has the tables of Names that exist, as they are now.
	Live    map[string]*sinks.Table
	Dialect sinks.Dialect
	Policy  policy.Table
	Named   Named
	// MaskKey is nil where no row is handled.
	MaskKey *mask.Key
	// Resolution is set when an operator resumes.
	Resolution *control.Resolution
}

// Finding is one change and the verdict on it.
type Finding struct {
	schemas.Change
	policy.Rule
	// InDestination marks a difference between the source and the destination
	// that no change of the source explains.
	InDestination bool
	// Renamed marks the two halves of a rename that is being applied.
	Renamed bool
	// Chosen marks a verdict that a person has given on just this column, by a flag or in the destination.
	Chosen bool
	// Proven marks a dropped column whose RenamedTo is no guess, and AsRename one that the rule for renames has judged.
	Proven, AsRename bool
	// Generated marks a dropped column that only snapshots have had, which is how PostgreSQL's generated ones show.
	Generated bool
	// MayCome marks an Unguarded setting that may be right, and of a column that is yet to come.
	MayCome bool
}

// Verdict is the outcome of a Case.
type Verdict struct {
	// Action is the strongest of the findings', or empty if there are none.
	Action   policy.Action
	Findings []Finding
	// Late is set for a change that only a slower partition revealed.
	Late bool
	// Refusal says why the Resolution does not suit the findings.
	Refusal string
	// Next and Steps are set unless the verdict blocks or refuses.
	Next  *State
	Steps []sinks.Step
}

// judge is the work on one Case: first the findings, then a draft of their outcome.
type judge struct {
	Case
	*draft
	stream string
	shape  schemas.Shape
	// base is the accepted entry that the shape is compared with, with the renames
	// made. It is empty for a stream's first shape.
	base  Entry
	first bool
	// known is what the source's statements say of the columns, from the one shape to the other.
	known    ddl.Lineage
	findings []Finding
	refusal  string
}

// Judge decides what a shape means for a table. A shape that the history knows
// is still checked against the destination.
func Judge(c Case) Verdict {
	j := &judge{Case: c, draft: newDraft(c), stream: c.Seen.StreamID()}
	j.shape = withoutExcluded(c.Seen.Shape, func(name string) bool { return c.State.Excludes(c.Policy, name) })
	j.shape = c.State.Shaped(c.Policy, c.MaskKey, j.shape, c.Seen.Expanded)
	j.Seen.Shape = j.shape
	entry, fit := c.State.Locate(j.Seen, c.Latest)
	late := j.stream != FileStream && (fit == Late || fit == Displaced)
	if late {
		j.findLate(entry)
	} else {
		j.findForward(entry, fit)
	}
	v := j.decide()
	if v.Late = late; v.Action.Blocks() || v.Refusal != "" {
		return v
	}
	if late {
		j.migrateLate(entry)
	} else {
		j.migrateForward(fit)
	}
	maps.Copy(j.next.Expanded, c.Seen.Expanded)
	if mask.Names(j.shape) != nil {
		j.next.MaskKey = cmp.Or(j.next.MaskKey, c.MaskKey.ID())
	}
	v.Findings, v.Next, v.Steps = j.findings, j.next, j.steps
	return v
}

// Excludes reports whether a column is kept from the destination, by the policy or an operator.
func (s *State) Excludes(p policy.Table, column string) bool {
	return p.Excludes(column) || slices.Contains(s.Hidden, column)
}

// withoutExcluded applies today's exclusions to a shape that may have been stored under others.
func withoutExcluded(shape schemas.Shape, excluded func(string) bool) schemas.Shape {
	kept := schemas.Shape{Key: shape.Key, Excluded: slices.Clone(shape.Excluded)}
	for _, c := range shape.Columns {
		if excluded(c.Name) && !slices.Contains(shape.Key, c.Name) {
			kept.Excluded = append(kept.Excluded, c.Name)
		} else {
			kept.Columns = append(kept.Columns, c)
		}
	}
	return kept
}

func isTypeChange(kind schemas.ChangeKind) bool {
	return isWidening(kind) || kind == schemas.TypeNarrowed || kind == schemas.TypeChanged
}

func isWidening(kind schemas.ChangeKind) bool {
	return kind == schemas.TypeWidened || kind == schemas.PrecisionRaised
}

func (j *judge) find(c schemas.Change) { j.findings = append(j.findings, Finding{Change: c}) }

func (j *judge) findInDestination(c schemas.Change) {
	j.findings = append(j.findings, Finding{Change: c, InDestination: true})
}
