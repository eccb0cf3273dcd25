package fold

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/internal/catalog"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

type plainDialect struct{}

func (plainDialect) Identifier(name string) string                { return name }
func (plainDialect) SameName(a, b string) bool                    { return a == b }
func (plainDialect) Store(t schemas.Type) schemas.Type            { return t }
func (plainDialect) Check(sinks.Column) func(schemas.Value) error { return nil }
func (plainDialect) Statements([]sinks.Step) []string             { return nil }

// warehouse keeps rows as package sinks specifies: by table, then key, then in order of writing.
type warehouse map[string]map[int64][]map[string]string

func (w warehouse) write(rows *sinks.Rows) {
	name := rows.Table.Name.Table
	if w[name] == nil {
		w[name] = map[int64][]map[string]string{}
	}
	for i, op := range rows.Ops {
		key, stored := rows.Row(i)[0].Int(), map[string]string{}
		if op == sinks.Delete {
			delete(w[name], key)
			continue
		}
		if op != sinks.Append && w[name][key] != nil {
			stored, w[name][key] = w[name][key][0], nil
		}
		var lost []string
		for c, v := range rows.Row(i) {
			switch column := rows.Columns[c]; v.State() {
			case schemas.Present:
				stored[column.Name] = schemas.Format(column.Type, v)
			case schemas.Null:
				delete(stored, column.Name)
			case schemas.Unchanged:
				if stored[column.Name] == "" {
					lost = append(lost, column.Name)
				}
			}
		}
		lost = append(lost, strings.FieldsFunc(stored[sinks.UnavailableColumn], func(r rune) bool { return r == ',' })...)
		// Only a warehouse's columns are marked by it, so a lost array is compared by its rows alone.
		lost = slices.DeleteFunc(lost, func(name string) bool { return name == "tags" })
		stored[sinks.UnavailableColumn] = strings.Join(slices.Sorted(slices.Values(lost)), ",")
		w[name][key] = append(w[name][key], stored)
	}
}

// twoShapes lays out a table whose second shape has dropped a column, and binds both.
func twoShapes(t *testing.T, mode policy.WriteMode, dropped policy.Action) (*Layout, []schemas.Shape, []*Binding) {
	column := func(name, child string) schemas.Column {
		return schemas.Column{Name: name, Child: child, Type: schemas.Type{Kind: schemas.Int, Size: 64}}
	}
	id, large, tags := column("id", ""), column("large", ""), column("tags.value", "tags")
	shapes := []schemas.Shape{
		{Key: []string{"id"}, Columns: []schemas.Column{id, large, column("old", ""), tags}},
		{Key: []string{"id"}, Columns: []schemas.Column{id, large, tags}},
	}
	rules := policy.Policy{Settings: policy.Settings{WriteMode: mode, Rules: policy.Rules{schemas.ColumnDropped: dropped}}}.For("public.t")
	state, err := catalog.Decode(nil)
	require.NoError(t, err)
	for i, shape := range shapes {
		seen := catalog.Sighting{Record: control.Origin{Topic: "t", Offset: int64(i)}, Shape: shape}
		state = catalog.Judge(catalog.Case{State: state, Seen: seen, Live: state.Imagine(plainDialect{}), Dialect: plainDialect{}, Policy: rules}).Next
	}
	layout, whole := NewLayout(state, state.Imagine(plainDialect{}), plainDialect{})
	require.True(t, whole)
	var bindings []*Binding
	for i, shape := range shapes {
		binding, err := layout.Bind("t", shape, &state.Histories["t"][i])
		require.NoError(t, err)
		bindings = append(bindings, binding)
	}
	return layout, shapes, bindings
}

func randomEvent(random *rand.Rand, shape schemas.Shape) *schemas.Event {
	ops := []schemas.Op{schemas.OpInsert, schemas.OpSnapshot, schemas.OpUpdate, schemas.OpUpdate, schemas.OpDelete}
	e := &schemas.Event{Op: ops[random.IntN(len(ops))], Values: make([]schemas.Value, len(shape.Columns)), Children: make([]schemas.Elements, 1)}
	if e.Values[0] = schemas.IntValue(random.Int64N(3)); e.Op == schemas.OpDelete {
		return e
	}
	for i := 1; i < len(e.Values); i++ {
		e.Values[i] = []schemas.Value{{}, schemas.IntValue(random.Int64N(1000)), schemas.IntValue(7)}[random.IntN(3)]
	}
	if random.IntN(2) == 0 {
		e.Values[1] = schemas.EmptyValue(schemas.Unchanged)
	}
	if e.Children[0].State = schemas.Unchanged; random.IntN(3) > 0 {
		e.Children[0].State = schemas.Present
		for range random.IntN(3) {
			e.Children[0].Values = append(e.Children[0].Values, schemas.IntValue(random.Int64N(1000)))
		}
	}
	return e
}

func TestBatchEqualsItsRecordsAppliedSingly(t *testing.T) {
	for _, mode := range []policy.WriteMode{policy.Upsert, policy.SoftDelete, policy.Append} {
		for _, dropped := range []policy.Action{policy.Keep, policy.Empty} {
			layout, shapes, bindings := twoShapes(t, mode, dropped)
			commit := func(b *Batch, w warehouse) *Batch {
				writes, _ := b.Finish()
				for _, rows := range writes {
					w.write(rows)
				}
				b.Release()
				return NewBatch(layout, 0)
			}
			for seed := range uint64(300) {
				random, singly, batched := rand.New(rand.NewPCG(seed, 0)), warehouse{}, warehouse{}
				one, many := NewBatch(layout, 0), NewBatch(layout, 0)
				for offset := range int64(20) {
					version := random.IntN(2)
					r := &Record{Event: randomEvent(random, shapes[version]), Offset: offset, Unsure: -uint64(random.IntN(10) / 9)}
					r.At.Time = offset + 1
					require.NoError(t, one.Add(bindings[version], r))
					require.NoError(t, many.Add(bindings[version], r))
					if one = commit(one, singly); random.IntN(8) == 0 {
						many = commit(many, batched)
					}
				}
				commit(many, batched)
				require.Equal(t, singly, batched, fmt.Sprint(mode, " ", dropped, " seed ", seed))
			}
		}
	}
}
