package catalog_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/processor/internal/catalog"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

// modes are the columns of the table of modes in docs/policy.md.
var modes = []policy.Mode{"pause", "ignore", "fail", "automate", "merge", "replace", "permissive", "strict"}

func TestEachChangeUnderEachMode(t *testing.T) {
	for _, c := range []struct {
		kind     schemas.ChangeKind
		from, to schemas.Shape
		// actions is the change's row in that table.
		actions string
		// ddl and writes are by action.
		ddl, writes map[policy.Action][]string
	}{
		{
			kind:    schemas.ColumnAdded,
			from:    shape(v),
			to:      shape(v, w),
			actions: "apply ignore apply apply apply apply ignore reject",
			ddl:     map[policy.Action][]string{policy.Apply: {"t: add w int"}},
			writes:  map[policy.Action][]string{policy.Apply: {"v=v", "w=w"}, policy.Ignore: {"v=v"}},
		},
		{
			kind:    schemas.ColumnDropped,
			from:    shape(v),
			to:      shape(),
			actions: "pause keep fail keep empty apply empty reject",
			ddl:     map[policy.Action][]string{policy.Apply: {"t: drop v"}},
			writes:  map[policy.Action][]string{policy.Empty: {"v=NULL"}},
		},
		{
			kind:    schemas.TypeWidened,
			from:    shape(v),
			to:      shape(column("v", bigint)),
			actions: "apply apply apply apply reject apply reject reject",
			ddl:     map[policy.Action][]string{policy.Apply: {"t: retype v from int to bigint"}},
			writes:  map[policy.Action][]string{policy.Apply: {"v=v"}},
		},
		{
			kind:    schemas.PrecisionRaised,
			from:    shape(column("v", decimal(10, 2))),
			to:      shape(column("v", decimal(12, 4))),
			actions: "pause apply fail apply reject apply reject reject",
			ddl:     map[policy.Action][]string{policy.Apply: {"t: retype v from decimal(10,2) to decimal(12,4)"}},
			writes:  map[policy.Action][]string{policy.Apply: {"v=v"}},
		},
		{
			kind:    schemas.TypeNarrowed,
			from:    shape(v),
			to:      shape(column("v", smallint)),
			actions: "pause keep fail keep reject apply reject reject",
			ddl:     map[policy.Action][]string{policy.Apply: {"t: retype v from int to smallint"}},
			writes:  map[policy.Action][]string{policy.Apply: {"v=v"}, policy.Keep: {"v=v"}},
		},
		{
			kind:    schemas.TypeChanged,
			from:    shape(v),
			to:      shape(column("v", text)),
			actions: "pause ignore fail split reject apply reject reject",
			ddl:     map[policy.Action][]string{policy.Apply: {"t: retype v from int to text"}, policy.Split: {"t: add v__text text"}},
			writes:  map[policy.Action][]string{policy.Apply: {"v=v"}, policy.Ignore: {"v=NULL"}, policy.Split: {"v__text=v"}},
		},
		{
			kind:    schemas.KeyChanged,
			from:    shape(v),
			to:      keyedBy(shape(v), "id", "v"),
			actions: "pause pause fail pause pause pause pause reject",
		},
	} {
		for i, mode := range modes {
			t.Run(string(c.kind)+"/"+string(mode), func(t *testing.T) {
				action := policy.Action(strings.Fields(c.actions)[i])
				tb := newTable(t, inMode(mode), c.from)
				change := tb.next(topic, c.to)
				found := tb.judge(change).Findings
				require.Len(t, found, 1)
				assert.Equal(t, c.kind, found[0].Kind)
				assert.Equal(t, outcome{action, c.ddl[action], c.writes[action]}, tb.outcomeOf(change))
				if action.Blocks() {
					return
				}
				assert.Len(t, tb.state.Histories[topic], 2)
				assert.Equal(t, outcome{writes: c.writes[action]}, tb.outcomeOf(tb.next(topic, c.to)), "an accepted change is not judged again")
			})
		}
	}
}

func TestEveryModeCreatesANewTable(t *testing.T) {
	for _, mode := range modes {
		t.Run(string(mode), func(t *testing.T) {
			tb := newTable(t, inMode(mode))
			verdict := tb.accept(tb.next(topic, shape(v)))
			assert.Equal(t, list("table_added apply"), findings(verdict))
			assert.Equal(t, list("t: create (id int, v int) key [id]"), ddl(verdict.Steps))
			assert.Equal(t, map[string]sinks.Name{"": destination}, tb.state.Tables)
			assert.Equal(t, mark(100), tb.state.Last(topic).From)
		})
	}
}

func TestAnIgnoredTableIsNotCreated(t *testing.T) {
	tb := newTable(t, policy.Policy{Settings: policy.Settings{Rules: policy.Rules{schemas.TableAdded: policy.Ignore}}})
	assert.Equal(t, policy.Ignore, tb.accept(tb.next(topic, shape(v))).Action)
	assert.Empty(t, tb.warehouse)
	assert.False(t, tb.state.Exists())
}

func TestTheStrongestActionDecides(t *testing.T) {
	for _, c := range []struct{ dropped, retyped, want policy.Action }{
		{policy.Pause, policy.Fail, policy.Fail},
		{policy.Fail, policy.Reject, policy.Fail},
		{policy.Reject, policy.Pause, policy.Pause},
		{policy.Apply, policy.Reject, policy.Reject},
	} {
		rules := policy.Rules{schemas.ColumnDropped: c.dropped, schemas.TypeChanged: c.retyped}
		tb := newTable(t, policy.Policy{Settings: policy.Settings{Rules: rules}}, shape(v, w))
		change := tb.next(topic, shape(column("w", text), column("added", text)))
		assert.Equal(t, outcome{action: c.want}, tb.outcomeOf(change), "%s and %s", c.dropped, c.retyped)
	}
}

func TestDescriptionsAreLoggedAndNeverBlock(t *testing.T) {
	for name, to := range map[string]schemas.Shape{
		"nullability":  shape(schemas.Column{Name: "v", Type: integer}, w),
		"default":      shape(schemas.Column{Name: "v", Type: integer, Nullable: true, Default: new("1")}, w),
		"enum labels":  shape(schemas.Column{Name: "v", Type: integer, Nullable: true, Labels: "a,b"}, w),
		"comment":      shape(schemas.Column{Name: "v", Type: integer, Nullable: true, Comment: "New."}, w),
		"column order": shape(w, v),
	} {
		for _, mode := range modes {
			t.Run(name+"/"+string(mode), func(t *testing.T) {
				tb := newTable(t, inMode(mode), shape(v, w))
				got := tb.outcomeOf(tb.next(topic, to))
				slices.Sort(got.writes)
				assert.Equal(t, outcome{action: policy.Log, writes: list("v=v", "w=w")}, got)
			})
		}
	}
}

func TestNoModeTurnsTextIntoANumber(t *testing.T) {
	for _, mode := range modes {
		tb := newTable(t, inMode(mode), shape(column("v", text)))
		assert.NotEqual(t, policy.Apply, tb.judge(tb.next(topic, shape(v))).Action, mode)
	}
	mirror := newTable(t, inMode(policy.ModeReplace), shape(column("v", text)))
	assert.Equal(t, policy.Reject, mirror.judge(mirror.next(topic, shape(v))).Action)
}

func TestAKeyColumnIsNeitherIgnoredNorSplit(t *testing.T) {
	for _, mode := range []policy.Mode{policy.ModeIgnore, policy.ModeAutomate} {
		tb := newTable(t, inMode(mode), shape())
		to := schemas.Shape{Columns: []schemas.Column{column("id", text)}, Key: list("id")}
		assert.Equal(t, policy.Pause, tb.judge(tb.next(topic, to)).Action, mode)
	}
}

func TestAnAddedColumnsDefault(t *testing.T) {
	certain := withDefault(w, "5")
	nullable := certain
	nullable.Nullable = true
	standIn := withDefault(w, "0")
	standIn.StandIn = true
	for name, c := range map[string]struct {
		to     schemas.Shape
		filled bool
	}{
		"fills the old rows if it is certain":        {shape(v, certain), true},
		"is not certain in a nullable column":        {shape(v, nullable), false},
		"is not certain if a column vanished":        {shape(certain), false},
		"is not certain if it may stand for nextval": {shape(v, standIn), false},
	} {
		t.Run(name, func(t *testing.T) {
			tb := newTable(t, inMode(policy.ModeAutomate), shape(v))
			verdict := tb.accept(tb.next(topic, c.to))
			stragglerFills := tb.state.Histories[topic][0].Fills
			if c.filled {
				slot, _ := tb.state.Last(topic).SlotOf(w)
				assert.Equal(t, list("t: add w int", "t: fill w with 5"), ddl(verdict.Steps))
				assert.Equal(t, map[catalog.SlotID]string{slot: "5"}, stragglerFills)
				return
			}
			assert.Equal(t, list("t: add w int"), ddl(verdict.Steps))
			assert.Empty(t, stragglerFills)
			assert.Contains(t, verdict.Findings[len(verdict.Findings)-1].Detail, `UPDATE "public"."t" SET "w" =`)
		})
	}
}

func TestChildTables(t *testing.T) {
	sku := element("sku")
	for name, c := range map[string]struct {
		mode    policy.Mode
		history []schemas.Shape
		to      schemas.Shape
		want    []string
	}{
		"an array gets a table with the parent's key and an index": {
			mode:    policy.ModePause,
			history: []schemas.Shape{shape()},
			to:      shape(sku),
			want:    list("t_items: create (id int, sku int) key [id _dg_index]"),
		},
		"dropping one of its columns leaves the table": {
			mode:    policy.ModeReplace,
			history: []schemas.Shape{shape(sku, element("size"))},
			to:      shape(sku),
			want:    list("t_items: drop size"),
		},
		"dropping its last column drops the table": {
			mode:    policy.ModeReplace,
			history: []schemas.Shape{shape(sku)},
			to:      shape(),
			want:    list("t_items: drop_table"),
		},
		"an array that was kept and comes back gets a new table": {
			mode:    policy.ModeAutomate,
			history: []schemas.Shape{shape(sku), shape()},
			to:      shape(sku),
			want:    list("t_items: rename to _dg_old_t_items_v0", "t_items: create (id int, sku int) key [id _dg_index]"),
		},
		"a wider key is widened in the child too": {
			mode:    policy.ModePause,
			history: []schemas.Shape{shape(sku)},
			to:      schemas.Shape{Columns: []schemas.Column{column("id", bigint), sku}, Key: list("id")},
			want:    list("t: retype id from int to bigint", "t_items: retype id from int to bigint"),
		},
	} {
		t.Run(name, func(t *testing.T) {
			tb := newTable(t, inMode(c.mode), c.history...)
			assert.Equal(t, c.want, ddl(tb.accept(tb.next(topic, c.to)).Steps))
		})
	}
}
