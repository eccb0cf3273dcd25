package catalog

import (
	"fmt"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/internal/ddl"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
)

// A migration can change stored rows and send no record of them. What is here finds, in
// the step from one accepted shape to the next, the signs that it has.

// suspect raises the doubts about the rows from before an entry.
func (j *judge) suspect(before, after *Entry) {
	if !j.raisesDoubts() || before.Partial || after.Partial {
		return
	}
	raise := func(d Doubt) {
		if j.next.HasSource() {
			d.Text = "in " + j.stream + ", " + d.Text
		}
		d.Stream = j.stream
		d.Lasting = true
		d.Before = new(after.From)
		j.next.Raise(d)
	}
	for i, c := range after.Shape.Columns {
		if d := j.suspectColumn(before, after, i); d.Text != "" && c.Child == "" && after.Slots[i] != 0 {
			d.Columns = []SlotID{after.Slots[i]}
			raise(d)
		}
	}
	for _, f := range j.findings {
		if f.Generated && f.Action == policy.Keep {
			j.next.Raise(Doubt{
				Text:     fmt.Sprintf("column '%s' may be a generated one, whose new values PostgreSQL does not send, so those that are kept go stale", f.Column()),
				Advice:   "put it under exclude_columns, and drop it from the destination",
				Standing: true,
			})
		}
	}
	for _, name := range before.Prediction.Columns {
		if j.hasTypeFinding(name) {
			raise(Doubt{Text: fmt.Sprintf("column '%s' has come with another type than the source's catalog led to expect", name)})
		}
	}
	if moved := movedColumns(j.withoutReplaced(*before).Shape, after.Shape); len(moved) > 0 && j.Seen.keepsColumnsInPlace() {
		raise(suspectMoves(before, after, moved))
	}
}

// raisesDoubts is false for a log, whose rows are right as they were sent.
func (j *judge) raisesDoubts() bool {
	return j.stream != FileStream && j.Policy.WriteMode != policy.Append
}

func (j *judge) suspectColumn(before, after *Entry, at int) Doubt {
	c, id := after.Shape.Columns[at], after.Slots[at]
	if earlier := before.Shape.Index(c); earlier >= 0 {
		if digestsDiffer(before.Shape.Columns[earlier], c) {
			return Doubt{Text: fmt.Sprintf("the masked column '%s' is now %s at the source, and earlier rows have digests of its old text", c.Name, c.Clear.Type)}
		}
		if label := renamedLabel(before.Shape.Columns[earlier], c); label != "" && j.Seen.keepsColumnsInPlace() {
			return Doubt{Text: fmt.Sprintf("column '%s' has lost the label '%s' and gained another, and earlier rows may still hold it", c.Name, label)}
		}
		return Doubt{}
	}
	if _, filled := before.Fills[id]; filled || slices.Contains(before.Slots, id) || slices.Contains(before.Shape.Excluded, c.Name) {
		return Doubt{}
	}
	amongOlder := slices.ContainsFunc(after.Shape.Columns[at+1:], func(later schemas.Column) bool { return before.Shape.Index(later) >= 0 })
	switch old := j.renamedUnseen(c.Name); {
	case old != "":
		return Doubt{
			Text:  fmt.Sprintf("column '%s' may be '%s' under a new name, and earlier rows have no value in it", c.Name, old),
			Guess: Mending{Rename: map[string]string{old: c.Name}},
		}
	case j.known.Added(c.Name) == ddl.FilledWithNull:
		return Doubt{}
	case j.known.Added(c.Name) == ddl.FilledOtherwise && c.Default == nil && c.Nullable:
		return Doubt{Text: fmt.Sprintf("column '%s' was added with values that the source has worked out, and never sent for its earlier rows", c.Name)}
	case amongOlder && j.Seen.At.Position.Kind == schemas.PostgresPosition && !j.Seen.isNested(c):
		return Doubt{Text: fmt.Sprintf("column '%s' stands among older ones, so the source had it already, and earlier rows have no value in it", c.Name)}
	case c.Default != nil && (!c.StandIn || c.Nullable):
		return Doubt{
			Text:  fmt.Sprintf("column '%s' was added with a default, which the source may have given to its earlier rows", c.Name),
			Guess: Mending{Fill: map[string]string{c.Name: *c.Default}},
		}
	case !c.Nullable && !j.Seen.Plain && !j.Seen.isNested(c):
		return Doubt{
			Text:  fmt.Sprintf("column '%s' was added as NOT NULL, so the source's earlier rows hold a value that was never sent", c.Name),
			Guess: Mending{Fill: map[string]string{c.Name: "VALUE"}},
		}
	}
	return Doubt{}
}

// renamedUnseen names the dropped column that an added one seems to be, unless a person has judged that.
func (j *judge) renamedUnseen(added string) string {
	for _, f := range j.findings {
		if f.RenamedTo == added && f.mayBeRename() {
			return f.Old.Name
		}
	}
	return ""
}

func (f Finding) mayBeRename() bool {
	return f.Kind == schemas.ColumnDropped && f.RenamedTo != "" && f.Old.Child == "" && !f.Renamed && (!f.Chosen || f.Proven)
}

// suspectMoves guesses that each column has kept its place, and taken another's name.
func suspectMoves(before, after *Entry, moved map[string]string) Doubt {
	d := Doubt{Guess: Mending{Rename: moved}, Columns: []SlotID{}}
	var names []string
	for i, c := range after.Shape.Columns {
		if name, ok := moved[c.Name]; ok {
			names = append(names, "'"+c.Name+"'")
			d.Columns = append(d.Columns, after.Slots[i])
			if !before.Shape.Columns[before.Shape.Find(c.Name)].Type.Same(after.Shape.Columns[after.Shape.Find(name)].Type) {
				d.Guess = Mending{}
			}
		}
	}
	d.Text = fmt.Sprintf("the columns %s have changed places, so they have swapped names or been added again, and earlier rows may be wrong", strings.Join(names, ", "))
	return d
}

// movedColumns maps the name of each column that two shapes have in another order to the name that now has its place.
func movedColumns(from, to schemas.Shape) map[string]string {
	shared := func(s, other schemas.Shape) (names []string) {
		for _, c := range s.Columns {
			if c.Child == "" && other.Find(c.Name) >= 0 {
				names = append(names, c.Name)
			}
		}
		return names
	}
	was, now, moved := shared(from, to), shared(to, from), map[string]string{}
	for i := range min(len(was), len(now)) {
		if was[i] != now[i] {
			moved[was[i]] = now[i]
		}
	}
	return moved
}

// renamedLabel returns a label that an enum has lost while it gained another. Fewer labels alone are those of an older record.
func renamedLabel(from, to schemas.Column) string {
	if from.Labels == to.Labels || from.Labels == "" || to.Labels == "" {
		return ""
	}
	lacking := func(labels, others string) string {
		for label := range strings.SplitSeq(labels, ",") {
			if !slices.Contains(strings.Split(others, ","), label) {
				return label
			}
		}
		return ""
	}
	if lacking(to.Labels, from.Labels) == "" {
		return ""
	}
	return lacking(from.Labels, to.Labels)
}

// hidesChange reports whether a mere change of description from one shape to another is a sign that rows have changed.
func hidesChange(from, to schemas.Shape) bool {
	return len(movedColumns(from, to)) > 0 || slices.ContainsFunc(to.Columns, func(c schemas.Column) bool {
		at := from.Index(c)
		return at >= 0 && renamedLabel(from.Columns[at], c) != ""
	})
}

// keepsColumnsInPlace reports whether the source may be one that can neither move a column nor drop a label that is in use. MySQL can do the first.
func (s Sighting) keepsColumnsInPlace() bool {
	return !s.Plain && s.At.Position.Kind != schemas.BinlogPosition && s.At.Position.Kind != schemas.NoPosition
}

// isNested reports whether a column is a field of a flattened record.
func (s Sighting) isNested(c schemas.Column) bool {
	for path, expanded := range s.Expanded {
		if expanded && strings.HasPrefix(c.Name, path+"_") {
			return true
		}
	}
	return false
}
