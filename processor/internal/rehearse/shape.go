package rehearse

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/driftgate/driftgate/processor/internal/catalog"
	"github.com/driftgate/driftgate/processor/internal/mask"
	"github.com/driftgate/driftgate/processor/internal/wire"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sources/database"
)

// predict is wire.Connector.Shape, under what a table's state and policy say.
func (w *world) predict(state *catalog.State, of policy.Table, t *database.Table) (schemas.Shape, map[string]bool) {
	expanded := map[string]bool{}
	shape := w.connector.Shape(t, wire.Reading{
		Exclude: func(column string) bool { return state.Excludes(of, column) },
		Normalize: func(path string) bool {
			expand, seen := state.Expanded[path]
			expanded[path] = expand || !seen && of.Expands(path, true)
			return expanded[path]
		},
	})
	if own := state.OwnKey(of, len(shape.Key) > 0); len(own) > 0 && !slices.ContainsFunc(own, func(name string) bool { return shape.Find(name) < 0 }) {
		shape.Key = own
	}
	return shape, expanded
}

// shape predicts that of a version's records. A prediction may be wrong, so what the migration has left alone is as the last record had it.
func (w *world) shape(state *catalog.State, of policy.Table, p place, v *version) (schemas.Shape, map[string]bool) {
	next, expanded := w.predict(state, of, v.Table)
	last := state.Last(state.StreamOf(p.topic, p.source))
	switch {
	case last == nil || last.Partial || v.earlier == nil:
		return next, expanded
	case last.From == w.story.mark(v.stage, recordTick):
		return last.Shape, expanded
	}
	was, _ := w.predict(state, of, v.earlier.Table)
	formerly, shape := w.formerNames(v), schemas.Shape{Key: next.Key, Excluded: next.Excluded}
	for _, c := range next.Columns {
		name, moved := formerly[c.Name]
		if !moved {
			name = c.Name
		}
		switch predicted, sent := was.Find(name), last.Shape.Find(name); {
		case predicted < 0:
		case sent < 0 && !slices.Contains(next.Key, c.Name): // The connector leaves it out.
			continue
		case sent >= 0:
			c = corrected(c, was.Columns[predicted], mask.Clear(last.Shape.Columns[sent]))
		}
		shape.Columns = append(shape.Columns, c)
	}
	for i, c := range last.Shape.Columns {
		if was.Find(c.Name) < 0 && shape.Find(c.Name) < 0 && !slices.Contains(was.Excluded, c.Name) {
			shape.Columns = slices.Insert(shape.Columns, min(i, len(shape.Columns)), c)
		}
	}
	if slices.Equal(was.Key, next.Key) && !slices.ContainsFunc(last.Shape.Key, func(name string) bool { return shape.Find(name) < 0 }) {
		shape.Key = last.Shape.Key
	}
	return shape, expanded
}

// noteStale tells of columns that a table's last record had, and that the scratch database lacked already, and the reverse.
func (w *world) noteStale(t *table, p place, v *version) {
	last := t.state.Last(t.stream(p))
	if last == nil || v.earlier == nil || v.earlier.stage > 0 {
		return
	}
	was, _ := w.predict(t.state, t.setup.Policy, v.earlier.Table)
	for _, c := range last.Shape.Columns {
		if was.Index(c) < 0 && !slices.Contains(was.Excluded, c.Name) && c.Name != wire.TableInKey {
			w.notes = append(w.notes, fmt.Sprintf("the scratch database's %s lacks '%s', which its last record had; if an earlier migration has dropped that, the next record will show it too", v.earlier, c.Name))
		}
	}
	now, _ := w.predict(t.state, t.setup.Policy, v.Table)
	for _, c := range was.Columns {
		if at := now.Find(c.Name); last.Shape.Index(c) < 0 && (at < 0 || !now.Columns[at].Type.Same(c.Type)) {
			w.notes = append(w.notes, fmt.Sprintf("no record of %s has had '%s' yet, so its change is not judged; if one does before this ships, check again", v.earlier, c.Name))
		}
	}
}

// corrected gives a predicted column what a record has shown of it, where the prediction for that record was the same.
func corrected(c, predicted, sent schemas.Column) schemas.Column {
	if c.Type == predicted.Type {
		c.Type, c.Bare, c.MaybeBool = sent.Type, sent.Bare, sent.MaybeBool
	}
	if reflect.DeepEqual(c.Default, predicted.Default) {
		c.Default, c.StandIn = sent.Default, sent.StandIn
	}
	if reflect.DeepEqual(c.Element, predicted.Element) {
		c.Element = sent.Element
	}
	if c.Labels == predicted.Labels {
		c.Labels = sent.Labels
	}
	if c.Nullable == predicted.Nullable {
		c.Nullable = sent.Nullable
	}
	if c.Name == sent.Name {
		c.Field, c.Masked = sent.Field, sent.Masked
	}
	c.Comment = sent.Comment
	return c
}

// formerNames has, by its name in a shape, the earlier name of each column that was renamed, or "" for one that is new.
func (w *world) formerNames(v *version) map[string]string {
	names := map[string]string{}
	for _, c := range v.Columns {
		if origin := v.origin(c); origin == nil {
			names[w.connector.NameOf(v.Table, c.Name)] = ""
		} else if origin.Name != c.Name {
			names[w.connector.NameOf(v.Table, c.Name)] = w.connector.NameOf(v.earlier.Table, origin.Name)
		}
	}
	return names
}
