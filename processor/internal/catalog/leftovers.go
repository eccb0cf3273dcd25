package catalog

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/driftgate/driftgate/sinks"
)

// Aside is an old copy of a table or, by its name alone, a column with old values.
type Aside struct {
	Table  sinks.Name `json:"table,omitzero"`
	Column string     `json:"column,omitempty"`
	// At is when it was set aside. It is zero for one from before times were kept.
	At time.Time `json:"at,omitzero"`
}

// String names one of Leftovers.
func (a Aside) String() string { return strings.TrimSuffix(a.Table.String()+"."+a.Column, ".") }

func isAside(name string) bool { return strings.HasPrefix(strings.ToLower(name), asidePrefix) }

// NoteAsides takes in what some steps set aside or drop. It changes no slice in place.
func (s *State) NoteAsides(steps []sinks.Step, at time.Time) {
	for _, step := range steps {
		var a Aside
		switch step.Kind {
		case sinks.RenameTable, sinks.DropTable:
			a.Table = sinks.Name{Schema: step.Table.Schema, Table: cmp.Or(step.NewName, step.Table.Table)}
		case sinks.RenameColumn, sinks.AddColumn, sinks.DropColumn:
			a.Column = cmp.Or(step.NewName, step.Column.Name)
		}
		if !isAside(a.Table.Table + a.Column) {
			continue
		}
		s.Asides = slices.DeleteFunc(slices.Clone(s.Asides), func(other Aside) bool { return other.Table == a.Table && other.Column == a.Column })
		if a.At = at; step.Kind != sinks.DropTable && step.Kind != sinks.DropColumn {
			s.Asides = append(s.Asides, a)
		}
	}
}

// Leftovers lists the old columns of the live tables, and the old copies that there may be. The first release kept no list of those, so its names are tried too.
func (s *State) Leftovers(live map[string]*sinks.Table, dialect sinks.Dialect) (all []Aside) {
	add := func(a Aside) {
		if !slices.ContainsFunc(all, func(other Aside) bool { return other.Table == a.Table && other.Column == a.Column }) {
			all = append(all, a)
		}
	}
	times := map[string]time.Time{}
	for _, a := range s.Asides {
		if times[a.Column] = a.At; a.Column == "" {
			add(a)
		}
	}
	for _, child := range slices.Sorted(maps.Keys(s.Tables)) {
		name := s.Visible()
		if child != "" {
			name = childName(name, child, dialect)
		}
		for n := 1; n <= s.Generation+foreignCopies; n++ {
			add(Aside{Table: oldCopy(name, n, dialect)})
		}
		for n := 0; child != "" && n <= s.Revision; n++ {
			add(Aside{Table: sinks.Name{Schema: name.Schema, Table: dialect.Identifier(fmt.Sprint(asidePrefix, name.Table, "_v", n))}})
		}
		for _, c := range cmp.Or(live[child], &sinks.Table{}).Columns {
			if isAside(c.Name) {
				add(Aside{s.Tables[child], c.Name, times[c.Name]})
			}
		}
	}
	return all
}

// Prune plans the dropping of those of the Leftovers that have some names.
func Prune(c Case, names []string) (*State, []sinks.Step) {
	d := newDraft(c)
	for _, a := range c.State.Leftovers(c.Live, c.Dialect) {
		if !slices.Contains(names, a.String()) {
			continue
		}
		if a.Column == "" {
			d.steps = append(d.steps, sinks.Step{Kind: sinks.DropTable, Table: a.Table})
		}
		for child, name := range d.names {
			if a.Column != "" && name == a.Table {
				if id := d.slotNamed(child, a.Column); id != 0 {
					d.next.Slot(id).Gone = true
				}
				d.dropColumn(child, a.Column)
			}
		}
	}
	return d.next, d.steps
}
