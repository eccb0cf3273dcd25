package rehearse

import (
	"cmp"
	"maps"
	"slices"

	"github.com/driftgate/driftgate/internal/ddl"
	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/internal/catalog"
	"github.com/driftgate/driftgate/processor/internal/mask"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sources/database"
)

// An approval has each change that the records will show, with the choice that loses no data, and with what only the rehearsal knows of it.

func (w *world) add(table string, a control.Approved) {
	a.Table = table
	if !slices.ContainsFunc(w.approval, func(other control.Approved) bool {
		return other.Table == table && other.Kind == a.Kind && other.Column == a.Column && other.To == a.To && other.RenamedTo == a.RenamedTo
	}) {
		w.approval = append(w.approval, a)
	}
}

func approved(kind schemas.ChangeKind, action policy.Action) control.Approved {
	return control.Approved{Change: control.Change{Kind: kind, Action: action}}
}

// approveTable is for what happens to a table as a whole.
func (w *world) approveTable(v *version) {
	if v.earlier != nil && v.earlier.String() != v.String() {
		if old, read := w.placeOf(v.earlier.String()); read {
			renamed := approved(schemas.TableRenamed, policy.Apply)
			renamed.RenamedTo = v.String()
			w.add(old.route.Table, renamed)
		}
	}
	p, read := w.placeOf(v.String())
	arrives := v.earlier == nil || v.earlier.String() != v.String()
	switch {
	case !read:
	case arrives && w.story.byName[v.String()][0] != v:
		w.add(p.route.Table, approved(schemas.TableReplaced, policy.Apply))
	case arrives:
		w.add(p.route.Table, approved(schemas.TableAdded, policy.Apply))
	case w.truncated(v):
		w.add(p.route.Table, approved(schemas.TableTruncated, policy.Ignore))
	}
}

// approveColumns is for the step from a table's last shape to a version's.
func (w *world) approveColumns(p place, v *version) {
	t := w.table(p.route)
	state, from := t.state, p
	if v.earlier != nil && !state.Exists() { // It may yet inherit one.
		from, _ = w.placeOf(v.earlier.String())
		if bequests := w.table(from.route).state.Bequests; len(bequests) > 0 {
			state = bequests[len(bequests)-1].State
		}
	}
	last := state.Last(state.StreamOf(from.topic, from.source))
	if last == nil {
		return
	}
	next, _ := w.shape(state, t.setup.Policy, from, v)
	was := w.approveRenames(p, v, last.Shape, next)
	next = state.Shaped(t.setup.Policy, t.setup.MaskKey, next, state.Expanded)
	for _, name := range mask.Names(was) { // A mask follows a rename.
		if at := next.Find(name); at >= 0 {
			next.Columns[at] = t.setup.MaskKey.Column(next.Columns[at])
		}
	}
	w.approveSecrets(p, v, was, next)
	for _, change := range schemas.Diff(was, next) {
		a := control.Approved{Change: catalog.Approvable(change, next)}
		a.Action = harmless(change, next)
		added := slices.IndexFunc(v.Columns, func(c database.Column) bool {
			return c.Name == change.Column() && v.earlier != nil && v.origin(c) == nil
		})
		if change.Kind == schemas.ColumnAdded && added >= 0 {
			switch c := v.Columns[added]; v.fill(c) {
			case ddl.FilledWithNull:
				if a.Unfilled = true; c.Default != nil || c.Computed {
					a.Fill = cmp.Or(c.Default, new(""))
				}
			case ddl.FilledWithDefault:
				a.Fill = c.Default
			}
		}
		if a.Action != "" {
			w.add(p.route.Table, a)
		}
	}
}

// approveSecrets keeps out the new names of excluded columns, and those of masked ones that are not renamed with their masks.
func (w *world) approveSecrets(p place, v *version, was, next schemas.Shape) {
	formerly := w.formerNames(v)
	for i, c := range next.Columns {
		if old := formerly[c.Name]; c.Clear == nil && slices.Contains(slices.Concat(was.Excluded, mask.Names(was)), old) {
			renamed, ignored := approved(schemas.ColumnRenamed, policy.Apply), approved(schemas.ColumnAdded, policy.Ignore)
			renamed.Column, renamed.RenamedTo = old, c.Name
			ignored.Column, ignored.To = c.Name, next.Columns[i].Type.String()
			w.add(p.route.Table, renamed)
			w.add(p.route.Table, ignored)
		}
	}
}

// approveRenames is for those that a record shows: a name vanishes, and the new one was free or has been dropped. It returns the earlier shape with them made.
func (w *world) approveRenames(p place, v *version, was, next schemas.Shape) schemas.Shape {
	was.Columns, was.Key = slices.Clone(was.Columns), slices.Clone(was.Key)
	formerly := w.formerNames(v)
	for _, c := range next.Columns {
		old, namesake := formerly[c.Name], was.Find(c.Name)
		if was.Find(old) < 0 || next.Find(old) >= 0 || slices.Contains(slices.Collect(maps.Values(formerly)), c.Name) || namesake >= 0 && slices.Contains(was.Key, c.Name) {
			continue
		}
		if namesake >= 0 {
			dropped := control.Approved{Change: catalog.Approvable(schemas.Change{Kind: schemas.ColumnDropped, Old: &was.Columns[namesake]}, next)}
			dropped.Action = policy.Keep
			w.add(p.route.Table, dropped)
			was.Columns = slices.Delete(was.Columns, namesake, namesake+1)
		}
		renamed := approved(schemas.ColumnRenamed, policy.Apply)
		renamed.Column, renamed.RenamedTo = old, c.Name
		w.add(p.route.Table, renamed)
		was.Columns[was.Find(old)].Name = c.Name
		if at := slices.Index(was.Key, old); at >= 0 {
			was.Key[at] = c.Name
		}
	}
	return was
}

// harmless is the choice that loses no data and lets no secret through, or is empty where there is none.
func harmless(c schemas.Change, to schemas.Shape) policy.Action {
	switch {
	case c.Kind == schemas.DescriptionChanged || c.Replaces != "":
		return ""
	case c.Kind == schemas.ColumnDropped || c.Kind == schemas.TypeNarrowed:
		return policy.Keep
	case c.Kind != schemas.TypeChanged || catalog.PrintsAlike(c):
		return policy.Apply
	case slices.Contains(to.Key, c.Column()):
		return ""
	}
	return policy.Split
}
