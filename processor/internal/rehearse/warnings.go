package rehearse

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/internal/ddl"
	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/internal/catalog"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sources/database"
)

// Warning is something that a migration does, and that its records do not show for what it is. processor.Warning documents the fields.
type Warning struct {
	Kind, Column, Summary, Warehouse, Advice string
}

// scrutiny looks at one version for those. steps are what the gate will do at its record.
type scrutiny struct {
	*world
	t     *table
	p     place
	v     *version
	steps []sinks.Step
}

func (s scrutiny) warnings() (all []Warning) {
	if all = s.ofTable(); s.v.earlier == nil || s.v.first() == nil || s.lostItsRows() {
		return all
	}
	for _, c := range s.v.Columns {
		if origin := s.v.origin(c); origin != nil && origin.Name != c.Name && s.masks(*origin) && has(s.v.Table, origin.Name) {
			all = append(all, s.ofHidden(*origin, c))
		} else if origin == nil {
			all = slices.Concat(all, s.ofAdded(c), s.ofPrivacy(c))
		} else if s.reaches(c) {
			all = slices.Concat(all, s.ofRenamed(*origin, c), s.ofValues(*origin, c))
		} else if origin.Name != c.Name && s.connector.Sends(s.v.Table, c) && !s.t.setup.Policy.Excludes(c.Name) {
			all = append(all, s.ofHidden(*origin, c))
		}
	}
	return all
}

// reaches reports whether a column's values go to the warehouse.
func (s scrutiny) reaches(c database.Column) bool {
	origin := s.v.origin(c)
	return s.connector.Sends(s.v.Table, c) && !s.t.state.Excludes(s.t.setup.Policy, c.Name) && (origin == nil || !s.t.setup.Policy.Excludes(origin.Name))
}

// mend says how the table gets the source's rows again.
func (w *world) mend(t *table) string {
	route := t.setup.Route
	if w.HasSource {
		return fmt.Sprintf("once it has shipped, run: driftgate verify %s --repair --table %s", control.Quote(w.Pipeline.Name), control.Quote(route.ID))
	}
	return "once it has shipped, " + t.setup.Report(t.state).Mending(t.state)
}

func (s scrutiny) did(kind sinks.StepKind, column string) bool {
	return slices.ContainsFunc(s.steps, func(step sinks.Step) bool {
		return step.Kind == kind && s.t.setup.Dialect.SameName(step.Column.Name, s.t.setup.Dialect.Identifier(column))
	})
}

func (s scrutiny) blocked() bool {
	return slices.ContainsFunc(s.t.events, func(m control.Message) bool { return m.Action.Blocks() })
}

// lostItsRows reports whether the table has a new name, and its destination does not follow.
func (s scrutiny) lostItsRows() bool {
	old, read := s.placeOf(s.v.earlier.String())
	return s.v.earlier.String() != s.v.String() && (!read || old.route.ID != s.p.route.ID && !s.connector.MySQL && !s.HasSource)
}

func (s scrutiny) ofTable() (all []Warning) {
	v, mend := s.v, s.mend(s.t)
	key := s.connector.Key(v.Table)
	if own := s.t.setup.Policy.Key; len(own) > 0 {
		key = own
	}
	switch mirrors := s.t.setup.Policy.WriteMode != policy.Append; {
	case !mirrors:
	case len(key) == 0 && (v.earlier == nil || len(s.connector.Key(v.earlier.Table)) > 0):
		all = append(all, Warning{"key_changed", "", "it has no key", "each update and delete as one more row", "give it a primary key, or set `key` or `write_mode: append` for it"})
	case v.Identity != nil && len(key) > 0 && (v.earlier == nil || !reflect.DeepEqual(v.Identity, v.earlier.Identity) || !slices.Equal(key, s.connector.Key(v.earlier.Table))) &&
		slices.ContainsFunc(key, func(name string) bool { return !slices.Contains(v.Identity, name) }):
		all = append(all, Warning{
			"replica_identity_changed", "", fmt.Sprintf("its replica identity is (%s), which lacks its key (%s)", strings.Join(v.Identity, ", "), strings.Join(key, ", ")),
			"the rows that the source deletes, since a delete would not carry its key; with no identity the source refuses updates and deletes",
			"use REPLICA IDENTITY DEFAULT or FULL, or set `key` to the identity's columns",
		})
	case v.earlier != nil && v.earlier.Identity == nil && v.Identity != nil:
		all = append(all, Warning{
			"replica_identity_changed", "", "its replica identity is no longer FULL", "NULL for a large array or numeric that an update leaves unchanged; other types keep their value",
			"keep REPLICA IDENTITY FULL if the table has such values",
		})
	}
	if s.story.cascading[v.String()] && v.stage == len(s.story.stages)-1 {
		all = append(all, Warning{
			"cascade_added", "", "a foreign key's cascade changes its rows, and MySQL logs none of those changes", "the rows that the cascade deletes, and the old values of those that it updates",
			"have the application make the changes, or give the pipeline a `source` with verify: {every: 1h, repair: true}",
		})
	}
	if v.earlier == nil {
		return all
	}
	all = slices.Concat(all, s.ofConnectorsSettings(), s.ofPublication())
	if s.lostItsRows() {
		return append(all, s.ofNewName())
	}
	if s.truncated(v) && !s.connector.Truncates {
		all = append(all, Warning{"table_truncated", "", "it is truncated, and the connector sends no truncates", "all of its old rows", "use DELETE, or set the connector's skipped.operations=none; or else, " + mend})
	}
	if s.truncated(v) && s.connector.Truncates && s.facts(s.t, nil).PolicyUnder(s.facts(s.t, nil).Orders.Allowances).Rules[schemas.TableTruncated].Action == policy.Ignore {
		all = append(all, Warning{"table_truncated", "", "it is truncated, and the policy or the approval ignores that", "all of its old rows", "to have them go, set rules: {table_truncated: apply} for it"})
	}
	if v.repartitioned() {
		all = append(all, Warning{"partition_changed", "", "rows come or go with a partition, which sends no record", "the rows that have gone, and none of those that have come", mend})
	}
	if v.opaque && v.rewritten() && !slices.ContainsFunc(v.Columns, func(c database.Column) bool { return v.origin(c) == nil || v.origin(c).Version != c.Version }) {
		all = append(all, Warning{
			"table_rewritten", "", "it is truncated, or rewritten as by VACUUM FULL", "the right rows, if the connector sends truncates", "to have a truncate judged, check plain SQL with --migration",
		})
	}
	return all
}

// ofConnectorsSettings is for the columns that the connector masks or leaves out under their old names, or their table's.
func (s scrutiny) ofConnectorsSettings() (all []Warning) {
	for _, c := range s.v.Columns {
		if old := s.v.origin(c); old != nil && s.withheldIn(s.v.earlier.Table, *old) && !s.withholds(c) && s.reaches(c) && !s.masks(c) {
			all = append(all, Warning{
				"column_beside_private", old.Name, fmt.Sprintf("the connector masks or leaves out %s.%s, which becomes %s.%s", s.v.earlier, old.Name, s.v, c.Name),
				"its values as they are, since the connector's setting has the old name", "add the new name to that setting before it ships",
			})
		}
	}
	return all
}

func (s scrutiny) ofPublication() []Warning {
	lost := slices.DeleteFunc(slices.Clone(s.v.earlier.Published), func(action string) bool { return slices.Contains(s.v.Published, action) })
	if s.v.Filtered && !s.v.earlier.Filtered {
		lost = append(lost, "some rows")
	}
	if len(lost) == 0 {
		return nil
	}
	return []Warning{{
		"publication_changed", "", "its publication no longer sends: " + strings.Join(lost, ", "), "its rows without those changes", "leave the connector's publication as it is",
	}}
}

func (s scrutiny) ofNewName() Warning {
	w := Warning{
		Kind: "table_renamed", Summary: fmt.Sprintf("%s is renamed to %s, and its records begin in a new topic", s.v.earlier, s.v),
		Warehouse: "a new table with only the rows that change from then on, while the old one stands still",
		Advice:    "give the pipeline a `source` first, and the destination is renamed with its rows; or else, " + s.mend(s.t),
	}
	if _, read := s.placeOf(s.v.earlier.String()); !read {
		w.Warehouse, w.Advice = "only the rows that change from then on", s.mend(s.t)
	}
	former := s.Pipeline.Policy.For(s.v.earlier.String())
	if !slices.Equal(slices.Concat(former.Excluded, former.Masked), slices.Concat(s.t.setup.Policy.Excluded, s.t.setup.Policy.Masked)) && len(former.Excluded)+len(former.Masked) > 0 {
		w.Advice = "repeat its exclude_columns and mask_columns under the new name before it ships; " + w.Advice
	}
	return w
}

func (s scrutiny) ofAdded(c database.Column) []Warning {
	w := Warning{Kind: "column_filled", Column: c.Name, Warehouse: "NULL in the earlier rows", Advice: s.mend(s.t)}
	switch fill := s.v.fill(c); {
	case c.Unsent || c.Type.Kind == "" && !s.connector.Sends(s.v.Table, c):
		w.Kind, w.Summary, w.Warehouse = "column_unsent", fmt.Sprintf("column '%s' is generated, is outside the publication, or has a type that Debezium may not know", c.Name), "no such column"
		w.Advice = "work it out in a view of the warehouse; for a type, set the connector's include.unknown.datatypes"
	case !s.reaches(c):
		return nil
	case has(s.v.earlier.Table, c.Name):
		w.Kind, w.Summary = "name_reused", fmt.Sprintf("a new column takes the name '%s', which no record shows", c.Name)
		w.Warehouse, w.Advice = "the old column's values in the earlier rows", "drop it in one release and add it in a later one; or else, "+w.Advice
	case fill == ddl.FilledWithNull || s.t.stuck:
		return nil
	case s.did(sinks.FillColumn, c.Name):
		w.Summary, w.Warehouse, w.Advice = fmt.Sprintf("the earlier rows get the default of '%s' with no record", c.Name), "the same value, since driftgate fills them too", ""
	case fill == ddl.FilledWithDefault && c.Default != nil:
		w.Summary = fmt.Sprintf("the earlier rows get the default of '%s' with no record", c.Name)
		w.Advice = "approve it with --approve, and driftgate fills them too"
	default:
		w.Summary = fmt.Sprintf("the earlier rows get a value for '%s' that no record has", c.Name)
		w.Advice = "add it with no default and fill it with an UPDATE; or else, " + w.Advice
	}
	return []Warning{w}
}

// ofPrivacy is for a column that may be as private as its neighbours.
func (s scrutiny) ofPrivacy(c database.Column) []Warning {
	var private []string
	for _, other := range slices.Concat(s.v.earlier.Columns, s.v.Columns) {
		if !slices.Contains(private, other.Name) && (s.t.state.Excludes(s.t.setup.Policy, other.Name) || s.withholds(other) || s.masks(other)) {
			private = append(private, other.Name)
		}
	}
	if len(private) == 0 || slices.Contains(private, c.Name) || !s.reaches(c) {
		return nil
	}
	return []Warning{{
		"column_beside_private", c.Name, fmt.Sprintf("column '%s' is added beside '%s', which is excluded or masked", c.Name, strings.Join(private, "', '")),
		"its values as they are", "if it is private too, put it under exclude_columns or mask_columns before it ships",
	}}
}

func (s scrutiny) masks(c database.Column) bool {
	return s.t.state.Masks(s.t.setup.Policy, schemas.Column{Name: c.Name}, nil)
}

// withholds reports whether the connector's own settings mask a column or leave it out.
func (s scrutiny) withholds(c database.Column) bool { return s.withheldIn(s.v.Table, c) }

func (s scrutiny) withheldIn(t *database.Table, c database.Column) bool {
	return s.connector.Masks(t, c) || !c.Unsent && c.Type.Kind != "" && !s.connector.Sends(t, c)
}

func (s scrutiny) ofHidden(old, c database.Column) Warning {
	w := Warning{
		"column_renamed", old.Name, fmt.Sprintf("the excluded or masked column '%s' is renamed to '%s'", old.Name, c.Name),
		"none of its values", fmt.Sprintf("give '%s' the same setting before it ships, or approve it with --approve, which leaves it out", c.Name),
	}
	if !s.blocked() && !s.t.state.Excludes(s.t.setup.Policy, c.Name) && !s.masks(c) {
		w.Kind, w.Warehouse = "column_beside_private", "its values as they are, since no record shows the rename"
	}
	return w
}

func (s scrutiny) ofRenamed(old, c database.Column) []Warning {
	w := Warning{Kind: "column_renamed", Column: old.Name, Summary: fmt.Sprintf("column '%s' is renamed to '%s'", old.Name, c.Name)}
	switch renamed := s.did(sinks.RenameColumn, old.Name); {
	case old.Name == c.Name, s.withholds(old) && !s.withholds(c):
		return nil
	case renamed && !s.blocked():
		return nil
	case renamed:
		w.Warehouse, w.Advice = "its values under the new name, if the stop is resolved as a rename", "approve it with --approve, or add to the table's policy: renames: {"+old.Name+": "+c.Name+"}"
	case has(s.v.Table, old.Name) || has(s.v.earlier.Table, c.Name):
		w.Kind, w.Summary = "name_reused", w.Summary+", while one of the two names passes to another column"
		w.Warehouse, w.Advice = "another column's values in the earlier rows", "rename one column in each release; or else, "+s.mend(s.t)
	default:
		w.Summary += ", which its records show as a drop and an add"
		w.Warehouse, w.Advice = fmt.Sprintf("NULL in '%s' for the earlier rows", c.Name), "approve it with --approve, and the column keeps its values"
		if c.Element != nil && s.t.state.Expanded[old.Name] {
			w.Advice = s.mend(s.t)
		}
	}
	return []Warning{w}
}

func (s scrutiny) ofValues(old, c database.Column) []Warning {
	v := s.v
	w := Warning{Kind: "values_rewritten", Column: c.Name, Warehouse: "the old values, in each row until that changes again", Advice: s.mend(s.t)}
	altered := v.rewritten() && old.Version != c.Version
	lost := c.Labels != nil && !slices.Equal(old.Labels, c.Labels[:min(len(old.Labels), len(c.Labels))]) // PostgreSQL's are in the order of their making.
	switch {
	case lost && v.ID != "" && old.Version == c.Version:
		w.Summary = fmt.Sprintf("a label of column '%s' is renamed, which changes its rows with no record", c.Name)
	case altered && computes(v.statements, old.Name, c.Name):
		w.Summary = fmt.Sprintf("USING rewrites the values of column '%s' with no record", c.Name)
		w.Advice = "change the values with an UPDATE; or else, " + w.Advice
	case old.Native != c.Native && mayChange(old.Type, c.Type):
		w.Summary = fmt.Sprintf("the source converts column '%s' from %s to %s, which rewrites its values with no record", c.Name, old.Native, c.Native)
		if old.Type.Kind != c.Type.Kind && !s.did(sinks.RetypeColumn, c.Name) {
			w.Warehouse = "the old values in the old column, and NULL for those rows in a sibling of the new type"
		}
	case altered && v.opaque && (old.Native != c.Native || old.Missing == nil && old.Nullable == c.Nullable):
		w.Summary = fmt.Sprintf("column '%s' is rewritten; if that has a USING which changes its values, no record shows it", c.Name)
		w.Advice = "--migration tells from plain SQL; if values change, then " + w.Advice
	default:
		return nil
	}
	return []Warning{w}
}

// mayChange reports whether a cast may give a value another. One that does not fit an integer or a text fails instead.
func mayChange(from, to schemas.Type) bool {
	fails := from.Kind == to.Kind && (from.Kind == schemas.Int || from.Kind == schemas.Text || from.Kind == schemas.Decimal && to.Scale >= from.Scale && from.Size > 0)
	return from.Verbatim && to.Kind == schemas.JSON && !to.Verbatim || !fails && !to.Holds(from) && !catalog.PrintsAlike(schemas.Change{Old: &schemas.Column{Type: from}, New: &schemas.Column{Type: to}})
}

// warnOfGone is for a table from before the migration that is no more.
func (w *world) warnOfGone(v *version) {
	p, read := w.placeOf(v.String())
	if !read || !w.story.sendsRecords(v) {
		return
	}
	t := w.table(p.route)
	warning := Warning{"table_dropped", "", v.String() + " is dropped, or is no longer logged", "all of its rows, which no longer change", "drop the destination once nothing reads it"}
	if w.isTaken(v.String(), len(w.story.stages)-1) {
		if w.connector.MySQL { // Its verdict says it all.
			return
		}
		warning = Warning{"table_replaced", "", "another table takes its name, which no record shows", "the old table's rows among those of the new", w.mend(t)}
	}
	t.warnings = append(slices.Clip(t.warnings), warning)
}

// warnOfUnread is for a table whose new name the pipeline does not read.
func (w *world) warnOfUnread(v *version) {
	if v.earlier == nil {
		return
	}
	if p, read := w.placeOf(v.earlier.String()); read && !w.isTaken(v.earlier.String(), v.stage) {
		t := w.table(p.route)
		t.warnings = append(slices.Clip(t.warnings), Warning{
			"table_renamed", "", fmt.Sprintf("%s is renamed to %s, which the connector or the pipeline does not read", v.earlier, v),
			"its rows as they were, and no later change", "add the new name to the connector's tables and the pipeline's topics before it ships",
		})
	}
}
