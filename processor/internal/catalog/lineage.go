package catalog

import (
	"slices"
	"strings"

	"github.com/driftgate/driftgate/internal/ddl"
	"github.com/driftgate/driftgate/processor/internal/order"
	"github.com/driftgate/driftgate/schemas"
)

// Alteration is what one of the source's statements did to the table's columns.
type Alteration struct {
	At      order.Mark
	Columns []ddl.ColumnChange
}

// lineage tells what became of the columns between two records, as far as the source's statements are known.
func (c Case) lineage(from, to order.Mark) (l ddl.Lineage) {
	for _, a := range c.Alterations {
		if !a.At.Before(&from) && a.At.Before(&to) {
			l.Apply(a.Columns)
		}
	}
	return l
}

// trace finds out what became of the columns from an accepted entry to the shape, by the source's statements, its catalog or an approval.
func (j *judge) trace(accepted *Entry) {
	j.known = j.lineage(accepted.From, j.Seen.At)
	j.known.Apply(j.State.Observed[j.stream].between(accepted.Shape, j.shape, j.Latest))
	j.known.Apply(j.Approvals.between(j.base.Shape, j.shape, j.known))
}

// observedValue returns what the catalog says that an added column holds in the earlier rows, or nil.
func (j *judge) observedValue(c schemas.Column) *string {
	o := j.State.Observed[j.stream]
	if o == nil || o.ID == "" || j.known.Added(c.Name) != ddl.FilledWithDefault || o.only(c.Name) == nil || o.only(c.Name).Fill != ddl.FilledWithDefault || c.Clear != nil && o.only(c.Name).Type.Kind != c.Clear.Type.Kind {
		return nil
	}
	if c.Clear != nil {
		return new(j.MaskKey.Text(o.only(c.Name).Value))
	}
	return &o.only(c.Name).Value
}

// diff is schemas.Diff, with what the statements prove in the place of its guesses at renames.
func (j *judge) diff(from, to schemas.Shape) []Finding {
	var findings []Finding
	for _, change := range schemas.Diff(from, to) {
		f := Finding{Change: change}
		if now, known := j.known.Became(change.Column()); known && change.Kind == schemas.ColumnDropped {
			f.RenamedTo = ""
			at := slices.IndexFunc(to.Columns, func(c schemas.Column) bool { return strings.EqualFold(c.Name, now) })
			if at >= 0 && from.Index(to.Columns[at]) < 0 {
				f.RenamedTo = to.Columns[at].Name
				f.Proven = true
			}
		}
		findings = append(findings, f)
	}
	return findings
}
