package catalog

import (
	"fmt"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/internal/ddl"
	"github.com/driftgate/driftgate/processor/internal/mask"
	"github.com/driftgate/driftgate/processor/internal/order"
	"github.com/driftgate/driftgate/processor/internal/wire"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sources/database"
)

// Alignment is how a stream's last shape stands to its table at the source.
type Alignment struct {
	// Origins has, for each of the shape's columns, the source's that it holds, or nil.
	Origins []*database.Column
	// Unseen words the changes that the source has made and no record has shown, and Foreseen is the shape that has them.
	Unseen   []string
	Foreseen schemas.Shape
	// Predicted names those of its columns whose types are predictions.
	Predicted []string
	// Unsent names the source's columns that the connector leaves out, and Unexplained those that it either leaves out or has yet to send.
	Unsent, Unexplained []string
}

// Aligning is all that an Alignment depends on.
type Aligning struct {
	State    *State
	Stream   string
	Observed *Observed
	Table    *database.Table
	Latest   order.Mark
	Policy   policy.Table
	Settings wire.Settings
	// Alterations are as in Case, and Assume takes the unexplained columns as added.
	Alterations []Alteration
	Assume      bool
}

type aligner struct {
	Aligning
	Alignment
	shape schemas.Shape
	// names are the source's, and taken marks those that the shape accounts for.
	names []string
	taken []bool
}

// Align compares the two. A record from after a change was seen has the last word on it.
func Align(in Aligning) Alignment {
	a := &aligner{Aligning: in, shape: mask.ClearShape(in.State.Last(in.Stream).Shape), taken: make([]bool, len(in.Table.Columns))}
	for _, c := range in.Table.Columns {
		a.names = append(a.names, c.Name)
	}
	a.Origins = make([]*database.Column, len(a.shape.Columns))
	for i, c := range a.shape.Columns {
		if at := wire.Find(a.names, wire.OriginOf(c, in.State.Expanded).Column); at >= 0 {
			a.Origins[i] = &in.Table.Columns[at]
			a.taken[at] = true
			a.Settings.Learn(*a.Origins[i], c)
		}
	}
	a.Foreseen = schemas.Shape{Key: slices.Clone(a.shape.Key), Excluded: a.shape.Excluded}
	for i, c := range a.shape.Columns {
		if next, kept := a.follow(i, c); kept {
			a.Foreseen.Columns = append(a.Foreseen.Columns, next)
		}
	}
	for at, c := range in.Table.Columns {
		if !a.taken[at] {
			a.meet(at, c)
		}
	}
	if len(a.Unseen) > 0 {
		a.sortForeseen()
	}
	return a.Alignment
}

func (a *aligner) isUnseen(c *ObservedColumn) bool { return c != nil && a.Latest.Time < c.Changed }

// observed finds the column that has a name now, or else the last that had it.
func (a *aligner) observed(name string) *ObservedColumn {
	for _, had := range []func(ObservedColumn) bool{
		func(c ObservedColumn) bool { return !c.Gone && c.Name() == name },
		func(c ObservedColumn) bool { return wire.Find(c.Names, name) >= 0 },
	} {
		if at := slices.IndexFunc(a.Observed.Columns, had); at >= 0 {
			return &a.Observed.Columns[at]
		}
	}
	return nil
}

// follow gives one of the shape's columns as the source has it now. It reports false for one that is dropped.
func (a *aligner) follow(i int, c schemas.Column) (next schemas.Column, kept bool) {
	origin := wire.OriginOf(c, a.State.Expanded)
	seen := a.observed(origin.Column)
	if !a.isUnseen(seen) {
		return c, true
	}
	if a.Origins[i] == nil {
		at := slices.Index(a.names, a.renamed(seen))
		if at < 0 || a.taken[at] || origin.Column != c.Name {
			a.Unseen = append(a.Unseen, fmt.Sprintf("column '%s' is dropped", c.Name))
			return c, false
		}
		a.Unseen = append(a.Unseen, fmt.Sprintf("column '%s' is renamed to '%s'", c.Name, a.names[at]))
		if k := slices.Index(a.Foreseen.Key, c.Name); k >= 0 {
			a.Foreseen.Key[k] = a.names[at]
		}
		a.Origins[i] = &a.Table.Columns[at]
		a.taken[at] = true
		c.Name = a.names[at]
		c.Field = ""
	}
	predicted := a.State.laidOut(a.Policy, a.Settings.Predict(*a.Origins[i]))
	eitherBool := c.MaybeBool && predicted.MaybeBool
	if seen.Retyped && origin.Field == "" && c.Child == "" && predicted.Type.Kind != "" && !predicted.Type.Same(c.Type) && !eitherBool {
		a.Unseen = append(a.Unseen, fmt.Sprintf("column '%s' is now %s", c.Name, predicted.Type))
		a.Predicted = append(a.Predicted, c.Name)
		c.Type, c.Bare, c.MaybeBool, c.Element, c.Default = predicted.Type, predicted.Bare, predicted.MaybeBool, predicted.Element, nil
	}
	return c, true
}

// renamed returns the name that a column goes on under, or is empty.
func (a *aligner) renamed(c *ObservedColumn) string {
	if !c.Gone {
		return c.Name()
	}
	now, _ := a.lineage().Became(c.Name())
	if at := slices.IndexFunc(a.names, func(name string) bool { return strings.EqualFold(name, now) }); at >= 0 {
		return a.names[at]
	}
	return ""
}

func (a *aligner) lineage() ddl.Lineage {
	from := a.State.Last(a.Stream).From
	if from.Before(&a.Latest) {
		from = a.Latest
	}
	return Case{Alterations: a.Alterations}.lineage(from, order.Never)
}

// meet deals with a column of the source that the shape lacks.
func (a *aligner) meet(at int, c database.Column) {
	seen := a.observed(c.Name)
	excluded := func(name string) bool {
		return a.State.Excludes(a.Policy, name) || slices.Contains(a.shape.Excluded, name)
	}
	// PostgreSQL adds a column after all others.
	amongOlder := c.ID != 0 && slices.Contains(a.taken[at:], true)
	sinceAltered := !a.Table.Altered.IsZero() && a.Table.Altered.UnixMicro() <= a.Latest.Time
	switch added := seen != nil && seen.Added || a.lineage().Added(c.Name) != 0; {
	case excluded(c.Name):
	case c.Unsent || c.Type.Kind == "" || !a.isUnseen(seen) || slices.ContainsFunc(seen.Names, excluded) || a.replacesExcluded(),
		!added && (c.Original || amongOlder || sinceAltered):
		a.Unsent = append(a.Unsent, c.Name)
	case !added && !a.Assume, a.isNested(c):
		a.Unexplained = append(a.Unexplained, c.Name)
	default:
		a.Unseen = append(a.Unseen, fmt.Sprintf("column '%s' is added", c.Name))
		a.Predicted = append(a.Predicted, c.Name)
		a.Foreseen.Columns = append(a.Foreseen.Columns, a.Settings.Predict(c))
	}
}

// replacesExcluded reports whether a new column may be an excluded one under another name. Its first record asks a person.
func (a *aligner) replacesExcluded() bool {
	return slices.ContainsFunc(a.shape.Excluded, func(name string) bool { return wire.Find(a.names, name) < 0 && a.Observed.ID == "" })
}

// isNested reports whether the policy gives a column another form than one value. Only a record tells that form.
func (a *aligner) isNested(c database.Column) bool {
	return (c.Element != nil || c.Native == "point") && a.Policy.Expands(c.Name, c.Element != nil)
}

// sortForeseen puts the columns in the source's order, as a record will have them. Those that a transform adds stay last.
func (a *aligner) sortForeseen() {
	place := func(c schemas.Column) int {
		if at := wire.Find(a.names, wire.OriginOf(c, a.State.Expanded).Column); at >= 0 {
			return at
		}
		return len(a.names)
	}
	slices.SortStableFunc(a.Foreseen.Columns, func(x, y schemas.Column) int { return place(x) - place(y) })
}
