package catalog_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/internal/catalog"
	"github.com/driftgate/driftgate/processor/internal/order"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

const topic = "shop.public.t"

var (
	smallint = schemas.Type{Kind: schemas.Int, Size: 16}
	integer  = schemas.Type{Kind: schemas.Int, Size: 32}
	bigint   = schemas.Type{Kind: schemas.Int, Size: 64}
	text     = schemas.Type{Kind: schemas.Text}

	id = column("id", integer)
	v  = column("v", integer)
	w  = column("w", integer)
)

func decimal(size, scale int) schemas.Type {
	return schemas.Type{Kind: schemas.Decimal, Size: size, Scale: scale}
}

func column(name string, t schemas.Type) schemas.Column {
	return schemas.Column{Name: name, Type: t, Nullable: true}
}

// element is a column of the normalized array items.
func element(name string) schemas.Column {
	return schemas.Column{Name: "items." + name, Child: "items", Type: integer, Nullable: true}
}

func withDefault(c schemas.Column, value string) schemas.Column {
	c.Default = &value
	c.Nullable = false
	return c
}

// shape has the key id, and then the columns.
func shape(columns ...schemas.Column) schemas.Shape {
	return schemas.Shape{Columns: append([]schemas.Column{id}, columns...), Key: []string{"id"}}
}

func keyedBy(s schemas.Shape, key ...string) schemas.Shape {
	s.Key = key
	return s
}

func inMode(mode policy.Mode) policy.Policy {
	return policy.Policy{Settings: policy.Settings{Mode: mode}}
}

func overridden(o policy.Override) policy.Policy {
	return policy.Policy{Tables: map[string]policy.Override{"public.t": o}}
}

// mark is a place in a log whose commit times rise with its positions.
func mark(lsn int64) order.Mark {
	return order.Mark{Position: schemas.Position{Kind: schemas.PostgresPosition, Words: [3]uint64{uint64(lsn)}}, Time: lsn}
}

func sighting(stream string, lsn int64, s schemas.Shape) catalog.Sighting {
	return catalog.Sighting{
		Record: control.Origin{Topic: stream, Offset: lsn},
		At:     mark(lsn),
		Shape:  s,
		Name:   catalog.SourceName{Topic: stream},
	}
}

// dialect keeps every name and type, and takes names that differ only in case for one.
type dialect struct{}

func (dialect) Identifier(name string) string                { return name }
func (dialect) SameName(a, b string) bool                    { return strings.EqualFold(a, b) }
func (dialect) Store(t schemas.Type) schemas.Type            { return t }
func (dialect) Check(sinks.Column) func(schemas.Value) error { return nil }

func (dialect) Statements(steps []sinks.Step) []string {
	var statements []string
	for _, s := range steps {
		statements = append(statements, s.Table.Table+": "+statement(s))
	}
	return statements
}

func statement(s sinks.Step) string {
	switch s.Kind {
	case sinks.CreateTable:
		return fmt.Sprintf("create (%s) key %v", strings.Join(sourceColumns(s.Columns), ", "), s.Key)
	case sinks.RenameTable:
		return "rename to " + s.NewName
	case sinks.AddColumn:
		return fmt.Sprintf("add %s %s", s.Column.Name, s.Column.Type)
	case sinks.FillColumn:
		return strings.TrimSpace(fmt.Sprintf("fill %s with %s %s", s.Column.Name, s.Value, s.Source))
	case sinks.DropColumn:
		return "drop " + s.Column.Name
	case sinks.RenameColumn:
		return fmt.Sprintf("rename %s to %s", s.Column.Name, s.NewName)
	case sinks.RetypeColumn:
		return fmt.Sprintf("retype %s from %s to %s", s.Column.Name, s.From, s.Column.Type)
	case sinks.SetKey:
		return fmt.Sprintf("key %v", s.Key)
	}
	return string(s.Kind)
}

// sourceColumns describes the columns that hold the source's values.
func sourceColumns(columns []sinks.Column) []string {
	var described []string
	for _, c := range columns {
		if !strings.HasPrefix(c.Name, "_dg_") || strings.HasPrefix(c.Name, "_dg_old_") {
			described = append(described, c.Name+" "+c.Type.String())
		}
	}
	return described
}

func ddl(steps []sinks.Step) []string { return dialect{}.Statements(steps) }

// findings describes each finding as its kind, its column if it has one, and its action.
func findings(verdict catalog.Verdict) []string {
	var described []string
	for _, f := range verdict.Findings {
		described = append(described, strings.Join(strings.Fields(fmt.Sprint(f.Kind, " ", f.Column(), " ", f.Action)), " "))
	}
	return described
}

// table stands in for the gate and the warehouse around the catalog of public.t.
type table struct {
	*testing.T
	policy    policy.Table
	state     *catalog.State
	warehouse map[sinks.Name][]sinks.Column
	// latest has each stream's latest written record.
	latest map[string]order.Mark
}

var destination = sinks.Name{Schema: "public", Table: "t"}

// newTable returns a table that has accepted the shapes, at positions 100, 200 and so on.
func newTable(t *testing.T, p policy.Policy, shapes ...schemas.Shape) *table {
	t.Helper()
	require.NoError(t, p.Validate())
	state, err := catalog.Decode(nil)
	require.NoError(t, err)
	tb := &table{
		T:         t,
		policy:    p.For("public.t"),
		state:     state,
		warehouse: map[sinks.Name][]sinks.Column{},
		latest:    map[string]order.Mark{},
	}
	for _, s := range shapes {
		tb.accept(tb.next(topic, s))
	}
	return tb
}

// next is the case of a shape that comes after all that its stream has written.
func (tb *table) next(stream string, s schemas.Shape) catalog.Case {
	return tb.caseOf(sighting(stream, tb.latest[stream].Time+100, s))
}

// straggler is the case of a shape that a slower partition shows at a position.
func (tb *table) straggler(lsn int64, s schemas.Shape) catalog.Case {
	seen := sighting(topic, lsn, s)
	seen.Record.Partition = 1
	return tb.caseOf(seen)
}

func (tb *table) caseOf(seen catalog.Sighting) catalog.Case {
	c := catalog.Case{
		State:   tb.state,
		Seen:    seen,
		Latest:  tb.latest[seen.Record.Topic],
		Live:    map[string]*sinks.Table{},
		Dialect: dialect{},
		Policy:  tb.policy,
	}
	for child, name := range c.Names() {
		if columns, exists := tb.warehouse[name]; exists {
			c.Live[child] = &sinks.Table{Name: name, Columns: slices.Clone(columns)}
		}
	}
	return c
}

func resumed(c catalog.Case, r control.Resolution) catalog.Case {
	c.Resolution = &r
	return c
}

// judge also checks what holds for every verdict: the state is left alone, and one that blocks or refuses applies nothing.
func (tb *table) judge(c catalog.Case) catalog.Verdict {
	tb.Helper()
	before := string(c.State.Encode())
	verdict := catalog.Judge(c)
	require.Equal(tb, before, string(c.State.Encode()), "Judge changed the state that it was given")
	if verdict.Action.Blocks() || verdict.Refusal != "" {
		require.Nil(tb, verdict.Next)
		require.Empty(tb, verdict.Steps)
	} else {
		require.NotNil(tb, verdict.Next)
	}
	return verdict
}

// accept judges a case that must pass, and stores the outcome.
func (tb *table) accept(c catalog.Case) catalog.Verdict {
	tb.Helper()
	verdict := tb.judge(c)
	require.NotNil(tb, verdict.Next, "%v %s", findings(verdict), verdict.Refusal)
	tb.store(verdict.Next, verdict.Steps)
	if c.Latest.Before(&c.Seen.At) {
		tb.latest[c.Seen.Record.Topic] = c.Seen.At
	}
	return verdict
}

func (tb *table) store(next *catalog.State, steps []sinks.Step) {
	tb.Helper()
	tb.alter(steps...)
	stored, err := catalog.Decode(next.Encode())
	require.NoError(tb, err)
	tb.state = stored
}

// alter runs DDL, and fails on any that a warehouse would refuse.
func (tb *table) alter(steps ...sinks.Step) {
	tb.Helper()
	for _, s := range steps {
		columns, exists := tb.warehouse[s.Table]
		require.Equal(tb, s.Kind != sinks.CreateTable, exists, statement(s))
		switch s.Kind {
		case sinks.CreateTable:
			tb.warehouse[s.Table] = slices.Clone(s.Columns)
		case sinks.DropTable:
			delete(tb.warehouse, s.Table)
		case sinks.RenameTable:
			name := sinks.Name{Schema: s.Table.Schema, Table: s.NewName}
			require.NotContains(tb, tb.warehouse, name)
			tb.warehouse[name] = columns
			delete(tb.warehouse, s.Table)
		case sinks.SetKey:
		default:
			tb.warehouse[s.Table] = tb.alterColumn(columns, s)
		}
	}
}

func (tb *table) alterColumn(columns []sinks.Column, s sinks.Step) []sinks.Column {
	tb.Helper()
	find := func(name string) int {
		return slices.IndexFunc(columns, func(c sinks.Column) bool { return dialect{}.SameName(c.Name, name) })
	}
	at := find(s.Column.Name)
	require.Equal(tb, s.Kind != sinks.AddColumn, at >= 0, statement(s))
	switch s.Kind {
	case sinks.AddColumn:
		return append(columns, s.Column)
	case sinks.DropColumn:
		return slices.Delete(columns, at, at+1)
	case sinks.RenameColumn:
		require.Negative(tb, find(s.NewName), statement(s))
		columns[at].Name = s.NewName
	case sinks.RetypeColumn:
		columns[at].Type = s.Column.Type
	}
	return columns
}

// byHand is a step that a person runs on a column of the destination.
func byHand(kind sinks.StepKind, name string, t schemas.Type) sinks.Step {
	return sinks.Step{Kind: kind, Table: destination, Column: sinks.Column{Name: name, Type: t}}
}

func renamedByHand(from, to string) sinks.Step {
	return sinks.Step{Kind: sinks.RenameColumn, Table: destination, Column: sinks.Column{Name: from}, NewName: to}
}

// writes says what a record of an entry's shape writes outside the key id: "town=city" for
// the source's city in the destination's town, and "v=NULL" for a column that it empties.
func writes(state *catalog.State, e *catalog.Entry) []string {
	var described []string
	for i, slot := range e.Slots {
		if name := e.Shape.Columns[i].Name; slot != 0 && !state.Slot(slot).Gone && name != "id" {
			described = append(described, state.Slot(slot).Name+"="+name)
		}
	}
	for _, slot := range e.Nulls {
		if !state.Slot(slot).Gone {
			described = append(described, state.Slot(slot).Name+"=NULL")
		}
	}
	return described
}

// writesAt is writes for the topic's record at a position.
func (tb *table) writesAt(lsn int64) []string {
	return writes(tb.state, &tb.state.Histories[topic][tb.state.Era(topic, mark(lsn))])
}

// outcome is what a test expects of a verdict. Its ddl and writes are empty for one that blocks.
type outcome struct {
	action policy.Action
	ddl    []string
	writes []string
}

func list(items ...string) []string { return items }

// outcomeOf judges a case, and stores the outcome if it passes.
func (tb *table) outcomeOf(c catalog.Case) outcome {
	tb.Helper()
	verdict := tb.judge(c)
	require.Empty(tb, verdict.Refusal)
	if verdict.Next == nil {
		return outcome{action: verdict.Action}
	}
	tb.accept(c)
	return outcome{verdict.Action, ddl(verdict.Steps), writes(tb.state, tb.state.Last(c.Seen.Record.Topic))}
}
