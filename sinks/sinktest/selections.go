package sinktest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

func (f *fixture) selector() sinks.RowSelector {
	selector, ok := f.sink.(sinks.RowSelector)
	if !ok {
		f.Skip("the sink is no sinks.RowSelector")
	}
	return selector
}

func (f *fixture) hasRows(rows sinks.Selection) bool {
	f.Helper()
	found, err := f.selector().HasRows(f.Context(), f.name, rows)
	require.NoError(f, err)
	return found
}

func (f *fixture) copyOf(to string, t schemas.Type, from string) sinks.Assignment {
	return sinks.Assignment{Column: f.column(to, t), From: f.dialect.Identifier(from)}
}

func updateRows(rows sinks.Selection, set ...sinks.Assignment) sinks.Step {
	return sinks.Step{Kind: sinks.UpdateRows, Rows: rows, Set: set}
}

func removeRows(rows sinks.Selection) sinks.Step {
	return sinks.Step{Kind: sinks.RemoveRows, Rows: rows}
}

// createPairs makes a table of id, a, b and DeletedColumn. The second of its rows is deleted.
func (f *fixture) createPairs() {
	f.Helper()
	f.create(1, f.column("id", integer), f.column("a", text), f.column("b", text), f.column(sinks.DeletedColumn, boolean))
	f.write(1, insert("1", "a1", "b1", "false"), insert("2", "a2", "b2", "true"), insert("3", null, "b3", null))
}

func (f *fixture) swapPairs() sinks.Step {
	return updateRows(sinks.Selection{Live: true}, f.copyOf("a", text, "b"), f.copyOf("b", text, "a"))
}

// testSelections checks that HasRows, UpdateRows and RemoveRows agree on each selection's rows.
func testSelections(f *fixture) {
	require.False(f, f.hasRows(sinks.Selection{}), "a table that does not exist")
	stored := [][]string{
		{"1", `\x007f`, "it's", null, "false"},
		{"2", `\x0080`, "it's", "body", "true"},
		{"3", `\x008000`, "b", "body", "false"},
		{"4", null, null, null, null},
	}
	for i, c := range []struct {
		name string
		rows sinks.Selection
		ids  string
	}{
		{"all", sinks.Selection{}, "1234"},
		{"before", sinks.Selection{Before: []byte{0, 0x80}}, "14"},
		{"before all", sinks.Selection{Before: []byte{}}, "4"},
		{"source", sinks.Selection{Source: "it's"}, "12"},
		{"unavailable", sinks.Selection{Unavailable: true}, "23"},
		{"live", sinks.Selection{Live: true}, "134"},
		{"together", sinks.Selection{Before: []byte{0xff}, Source: "b", Unavailable: true, Live: true}, "3"},
		{"none", sinks.Selection{Source: "it's", Unavailable: true, Live: true}, ""},
	} {
		f.each(i, c.name, func(f *fixture) {
			f.create(1, f.column("id", integer), f.column(sinks.PositionColumn, binary), f.column(sinks.SourceColumn, text),
				f.column(sinks.UnavailableColumn, text), f.column(sinks.DeletedColumn, boolean), f.column("mark", text))
			var rows []row
			var marked, others []string
			for _, cells := range stored {
				rows = append(rows, insert(cells...))
				if strings.Contains(c.ids, cells[0]) {
					marked = append(marked, strings.Join(cells, "|")+`|it's \`)
				} else {
					others = append(others, strings.Join(cells, "|")+"|"+null)
				}
			}
			f.write(1, rows...)
			require.Equal(f, c.ids != "", f.hasRows(c.rows))
			f.alter(updateRows(c.rows, sinks.Assignment{Column: f.column("mark", text), Value: `it's \`}))
			f.expect(slices.Concat(marked, others)...)
			f.alter(removeRows(c.rows))
			f.expect(others...)
			require.False(f, f.hasRows(c.rows))
		})
	}
}

func testUpdateRows(f *fixture) {
	f.selector()
	f.createPairs()
	swap := f.swapPairs()
	f.alter(swap, updateRows(sinks.Selection{}))
	f.expect("1|b1|a1|false", "2|a2|b2|true", "3|b3|<null>|<null>")

	// The selection, too, is of the rows as they were.
	swap.Set = slices.Insert(swap.Set, 0, sinks.Assignment{Column: f.column(sinks.DeletedColumn, boolean), Value: "true"})
	f.alter(swap)
	f.expect("1|a1|b1|true", "2|a2|b2|true", "3|<null>|b3|true")

	for _, step := range []sinks.Step{swap, removeRows(swap.Rows)} {
		step.Table = f.name
		statements := f.dialect.Statements([]sinks.Step{step})
		require.Len(f, statements, 1)
		require.Contains(f, statements[0], f.name.Table)
		require.NotContains(f, statements[0], "--")
	}
}

// testCopiedValues copies into wider types, some of which a warehouse stores as another kind.
func testCopiedValues(f *fixture) {
	f.selector()
	for i, c := range []struct {
		from, to schemas.Type
		cell     string
	}{
		{integer, bigint, "-7"},
		{integer, decimal(12, 0), "-7"},
		{decimal(10, 2), decimal(65, 2), "1.25"},
		{varchar(3), text, "abc"},
		{schemas.Type{Kind: schemas.UUID}, varchar(36), "f47ac10b-58cc-4372-a567-0e02b2c3d479"},
		{jsonDoc, text, `"a"`},
		{timed(schemas.TimestampTZ, 6), timed(schemas.TimestampTZ, 9), "2024-02-29T10:00:00.25Z"},
	} {
		f.each(i, fmt.Sprintf("%s to %s", c.from, c.to), func(f *fixture) {
			f.create(1, f.column("id", integer), f.column("old", c.from), f.column("v", c.to), f.column("given", c.to))
			f.write(1, insert("1", c.cell), insert("2", null, c.cell))
			f.alter(updateRows(sinks.Selection{}, f.copyOf("v", c.to, "old"), sinks.Assignment{Column: f.column("given", c.to), Value: c.cell}))
			f.expect("1"+strings.Repeat("|"+c.cell, 3), "2|<null>|<null>|"+c.cell)
		})
	}
}

// testRowsAmongDDL checks that each step sees what the earlier ones of its Alter did.
func testRowsAmongDDL(f *fixture) {
	f.selector()
	f.createPairs()
	swap := f.swapPairs()
	swap.Set = slices.Insert(swap.Set, 0, sinks.Assignment{Column: f.column(sinks.DeletedColumn, boolean), Value: "true"})
	f.alter(
		sinks.Step{Kind: sinks.AddColumn, Column: f.column("c", text)},
		swap,
		updateRows(sinks.Selection{}, f.copyOf("c", text, "b")),
		sinks.Step{Kind: sinks.DropColumn, Column: f.column("b", text)})
	f.expect("1|b1|true|a1", "2|a2|true|b2", "3|b3|true|<null>")

	f.write(1, upsert("1", "1", "false"), upsert("2", "two", "false"), upsert("3", "3", "true"))
	retype := sinks.Step{Kind: sinks.RetypeColumn, Column: f.column("a", integer), From: text}
	spoil := updateRows(sinks.Selection{}, f.copyOf("a", text, "c"))
	require.True(f, f.blocked(removeRows(sinks.Selection{Live: true}), updateRows(sinks.Selection{},
		sinks.Assignment{Column: f.column("c", text), Value: "many"}), spoil, retype).Lossy)
	f.expect("1|1|false|a1", "2|two|false|b2", "3|3|true|<null>")

	f.alter(removeRows(sinks.Selection{Live: true}), retype)
	f.expect("3|3|true|<null>")
}

func testRefusedRowSteps(f *fixture) {
	f.selector()
	_ = f.blocked(removeRows(sinks.Selection{}))
	f.createItems(insert("1", "a"))
	f.alter(sinks.Step{Kind: sinks.AddColumn, Column: f.column("n", integer)})
	name := sinks.Assignment{Column: f.column("name", text), Value: "b"}
	for _, step := range []sinks.Step{
		updateRows(sinks.Selection{}, name, sinks.Assignment{Column: f.column("n", integer), Value: "many"}),
		updateRows(sinks.Selection{}, name, name),
		updateRows(sinks.Selection{}, f.copyOf("name", text, "missing")),
		updateRows(sinks.Selection{}, f.copyOf("missing", text, "name")),
		updateRows(sinks.Selection{Live: true}, name),
		removeRows(sinks.Selection{Before: []byte{1}}),
	} {
		require.False(f, f.blocked(step).Lossy)
	}
	f.expect("1|a|" + null)
	_, err := f.selector().HasRows(f.Context(), f.name, sinks.Selection{Live: true})
	require.ErrorIs(f, err, sinks.ErrStale)
}

func testUpdateBreaksConstraint(f *fixture) {
	f.selector()
	f.needsSQL()
	f.needs(f.config.Constraints)
	model := f.sibling(f.T, "model")
	model.createItems()
	columns := model.describe().Columns
	f.byHand("CREATE TABLE %s (%s %s, %s %s NOT NULL, %s %[5]s)",
		f.table(), f.quote("id"), columns[0].Native, f.quote("name"), columns[1].Native, f.quote("extra"))
	f.write(0, add("1", "secret", null))
	update := updateRows(sinks.Selection{}, f.copyOf("name", text, "extra"), f.copyOf("extra", text, "name"))
	addColumn := sinks.Step{Kind: sinks.AddColumn, Column: f.column("more", text)}
	for _, steps := range [][]sinks.Step{{update}, {addColumn, update}, {update, addColumn}} {
		blocked := f.blocked(steps...)
		require.False(f, blocked.Lossy)
		require.NotContains(f, blocked.Reason, "secret")
		f.claim()
		f.expect("1|secret|" + null)
	}
}

// testKilledUpdate kills an Alter after each of its changes in turn. A swap that ran twice would undo itself.
func testKilledUpdate(f *fixture) {
	f.selector()
	f.needs(f.config.OpenDying != nil)
	for n, killed := 1, true; killed; n++ {
		f := f.sibling(f.T, fmt.Sprint("t", n))
		f.createPairs()
		steps := []sinks.Step{
			f.swapPairs(),
			{Kind: sinks.AddColumn, Column: f.column(sinks.PositionColumn, binary)},
			updateRows(sinks.Selection{Live: true}, sinks.Assignment{Column: f.column(sinks.PositionColumn, binary), Value: `\x01`}),
			removeRows(sinks.Selection{Before: []byte{}}),
			updateRows(sinks.Selection{}, f.copyOf("a", text, "b"), f.copyOf("b", text, "a")),
			f.swapPairs(),
		}
		for i := range steps {
			steps[i].Table = f.name
		}
		dying := f.config.OpenDying(f.T, n)
		next := sinks.Checkpoint{Lease: f.lease, Destination: f.name, State: []byte(`{"next":1}`), Progress: []byte(`{"p":1}`)}
		killed = dying.Alter(f.Context(), next, steps) != nil
		require.NoError(f, dying.Close())
		require.True(f, killed || n > len(steps), "too few changes were interrupted")
		require.Less(f, n, 40, "the Alter fails even when it is not killed")

		claimed := f.claim()
		next.Lease = claimed.Lease
		require.Equal(f, next, claimed, "killed after change %d", n)
		f.expect(`1|b1|a1|false|\x01`, `3|b3|<null>|<null>|\x01`)
	}
}
