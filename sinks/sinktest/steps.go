package sinktest

import (
	"fmt"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

func testSteps(f *fixture) {
	f.alter(sinks.Step{Kind: sinks.DropTable}) // not even its schema exists
	f.createItems(insert("1", "a"))
	id := f.dialect.Identifier
	steps := []sinks.Step{
		{Kind: sinks.RenameColumn, Column: f.column("name", text), NewName: id("old_name")},
		{Kind: sinks.AddColumn, Column: f.column("name", integer)},
		{Kind: sinks.FillColumn, Column: f.column("name", integer), Value: "5"},
		{Kind: sinks.AddColumn, Column: f.column("gone", text)},
		{Kind: sinks.RetypeColumn, Column: f.column("name", decimal(20, 1)), From: integer},
		{Kind: sinks.DropColumn, Column: f.column("gone", text)},
	}
	f.alter(steps...)
	require.Equal(f, []string{id("id"), id("old_name"), id("name")}, names(f.describe().Columns))
	f.expect("1|a|" + f.canonical(f.dialect.Store(decimal(20, 1)), "5.0"))
	require.Contains(f, strings.Join(f.dialect.Statements(steps), ";"), id("old_name"))

	rebuilt := sinks.Name{Schema: f.name.Schema, Table: id("rebuilt")}
	for range 2 { // the second swap meets whatever the first left behind
		f.alter(sinks.Step{Kind: sinks.CreateTable, Table: rebuilt, Columns: []sinks.Column{f.column("k", text)}, Key: []string{id("k")}})
		copied := *f
		copied.name = rebuilt
		copied.write(1, insert("new"))
		f.alter(sinks.Step{Kind: sinks.DropTable}, sinks.Step{Kind: sinks.RenameTable, Table: rebuilt, NewName: f.name.Table})
		require.Nil(f, copied.describe())
		f.write(1, upsert("new"), insert("later"))
		f.expect("new", "later")
	}
	f.alter(sinks.Step{Kind: sinks.DropTable}, sinks.Step{Kind: sinks.DropTable})
	require.Nil(f, f.describe())
}

func testFill(f *fixture) {
	f.create(1, f.column("id", integer), f.column(sinks.SourceColumn, text))
	f.write(1, insert("1", "it's"), insert("2", "b"))
	all, some := f.column("everywhere", integer), f.column("somewhere", text)
	f.alter(
		sinks.Step{Kind: sinks.AddColumn, Column: all},
		sinks.Step{Kind: sinks.AddColumn, Column: some},
		sinks.Step{Kind: sinks.FillColumn, Column: some, Value: "x", Source: "it's"},
		sinks.Step{Kind: sinks.FillColumn, Column: all, Value: "5"})
	last, other := f.column("last", integer), f.column("other", integer)
	f.alter(
		sinks.Step{Kind: sinks.AddColumn, Column: other},
		sinks.Step{Kind: sinks.FillColumn, Column: other, Value: "6", Source: "b"},
		sinks.Step{Kind: sinks.AddColumn, Column: last},
		sinks.Step{Kind: sinks.FillColumn, Column: last, Value: "7"})
	f.write(1, insert("3", "b"))
	f.expect("1|it's|5|x|<null>|7", "2|b|5|<null>|6|7", "3|b|<null>|<null>|<null>|<null>")
}

func testRetype(f *fixture) {
	const lossy = "<lossy>"
	stamp := timed(schemas.Timestamp, 6)
	for i, c := range []struct {
		from, to     schemas.Type
		stored, want string
	}{
		{integer, bigint, "-7", "-7"},
		{bigint, integer, "7", "7"},
		{bigint, integer, "5000000000", lossy},
		{bigint, double, "2", "2"},
		{bigint, double, "9007199254740993", lossy},
		{double, decimal(30, 20), "0.5", "0.50000000000000000000"},
		{double, bigint, "1.5", lossy},
		{decimal(10, 2), decimal(12, 4), "1.25", "1.2500"},
		{decimal(10, 2), decimal(10, 1), "1.20", "1.2"},
		{decimal(10, 2), decimal(10, 1), "1.25", lossy},
		{decimal(10, 2), decimal(0, 0), "1.25", "1.25"},
		{decimal(0, 0), decimal(10, 4), "7.25", "7.2500"},
		{decimal(0, 0), integer, "7.25", lossy},
		{boolean, bigint, "true", "1"},
		{bigint, boolean, "0", "false"},
		{integer, boolean, "2", lossy},
		{boolean, text, "true", "true"},
		{integer, text, "42", "42"},
		{text, integer, "42", "42"},
		{text, integer, "042", lossy},
		{text, integer, "many", lossy},
		{varchar(2), decimal(5, 2), "12", lossy},
		{varchar(3), varchar(9), "abc", "abc"},
		{text, varchar(3), "abcdef", lossy},
		{text, jsonDoc, "[1]", "[1]"},
		{text, jsonDoc, "{", lossy},
		{jsonDoc, text, `"a"`, `"a"`},
		{binary, text, `\x00ff`, `\x00ff`},
		{date, stamp, "2024-02-29", "2024-02-29T00:00:00"},
		{stamp, date, "2024-02-29T10:00:00", lossy},
		{stamp, timed(schemas.TimestampTZ, 6), "2024-02-29T10:00:00", "2024-02-29T10:00:00Z"},
		{stamp, timed(schemas.Timestamp, 3), "2024-02-29T10:00:00.0001", lossy},
		{stamp, timed(schemas.Timestamp, 9), "2024-02-29T10:00:00.25", "2024-02-29T10:00:00.25"},
		{timed(schemas.TimestampTZ, 6), text, "2024-02-29T10:00:00Z", "2024-02-29T10:00:00Z"},
		{date, boolean, "2024-02-29", lossy},
	} {
		f.each(i, fmt.Sprintf("%s to %s of %s", c.from, c.to, c.stored), func(f *fixture) {
			f.create(1, f.column("id", integer), f.column("v", c.from))
			f.write(1, insert("1", c.stored), insert("2", null))
			step, now := sinks.Step{Kind: sinks.RetypeColumn, Column: f.column("v", c.to), From: c.from}, f.dialect.Store(c.to)
			switch {
			case c.want != lossy:
				f.alter(step)
			case now == f.dialect.Store(c.from): // the warehouse has one type for both
				f.alter(step)
				c.want = c.stored
			default:
				blocked := f.blocked(step)
				require.True(f, blocked.Lossy, blocked.Reason)
				require.Equal(f, step.Column.Name, blocked.Column)
				if len(c.stored) > 2 { // a shorter one may be part of a type or a code
					require.NotContains(f, strings.ReplaceAll(blocked.Reason, f.name.String(), ""), c.stored)
				}
				c.want, now = c.stored, f.dialect.Store(c.from)
			}
			require.Equal(f, now, f.describe().Columns[1].Type)
			f.expect("1|"+f.canonical(now, c.want), "2|"+null)
		})
	}
}

func testRetypeKey(f *fixture) {
	f.createItems(insert("1", "a"))
	f.alter(sinks.Step{Kind: sinks.RetypeColumn, Column: f.column("id", bigint), From: integer})
	f.write(1, upsert("1", "b"), insert("5000000000", "c"))
	f.alter(sinks.Step{Kind: sinks.RetypeColumn, Column: f.column("id", text), From: bigint})
	f.write(1, upsert("1", "d"))
	f.expect("1|d", "5000000000|c")
}

func testSetKey(f *fixture) {
	f.create(2, f.column("id", integer), f.column("part", integer), f.column("name", text), f.column("note", text))
	f.write(2, insert("1", "1", "a", null), insert("1", "2", "b", "x"))
	all := names(f.describe().Columns)
	needsKey := func(key ...string) bool { needs := f.describe().NeedsKey; return needs != nil && needs(key) }
	require.False(f, needsKey(all[1], all[0]))
	require.True(f, f.blocked(sinks.Step{Kind: sinks.SetKey, Key: all[:1]}).Lossy, "rows collide")
	require.True(f, f.blocked(sinks.Step{Kind: sinks.SetKey, Key: all[3:]}).Lossy, "a row holds NULL")

	f.alter(sinks.Step{Kind: sinks.SetKey, Key: all[2:3]})
	require.False(f, needsKey(all[2]))
	f.write(0, add("1", "1", "same old key"), add(null, null, "no old key"))
	f.expect("1|1|a|<null>", "1|2|b|x", "1|1|same old key|<null>", "<null>|<null>|no old key|<null>")

	dropped := f.sibling(f.T, "dropped")
	dropped.create(2, f.column("id", integer), f.column("part", integer), f.column("name", text))
	dropped.alter(sinks.Step{Kind: sinks.DropColumn, Column: f.column("part", integer)}, sinks.Step{Kind: sinks.SetKey, Key: all[2:3]})
	dropped.write(0, add(null, "a"))
	dropped.expect("<null>|a")
}

func testAlterIsAtomic(f *fixture) {
	f.createItems(insert("1", "a"))
	err := f.sink.Alter(f.Context(), sinks.Checkpoint{Lease: f.lease, State: []byte(`{"next":1}`)}, []sinks.Step{
		{Kind: sinks.AddColumn, Table: f.name, Column: f.column("extra", text)},
		{Kind: sinks.RetypeColumn, Table: f.name, Column: f.column("name", integer), From: text},
	})
	var blocked *sinks.BlockedError
	require.ErrorAs(f, err, &blocked)
	claimed := f.claim()
	require.Empty(f, claimed.State)
	require.Equal(f, f.name, claimed.Destination)
	f.expect("1|a")
}

// testKilledAlter kills an Alter after each of its changes in turn. Its steps reuse
// a name and retype the key, so that any of them that ran twice would show.
func testKilledAlter(f *fixture) {
	f.needs(f.config.OpenDying != nil)
	for n, killed := 1, true; killed; n++ {
		f := f.sibling(f.T, fmt.Sprint("t", n))
		f.createItems(insert("1", "a"))
		id, dying := f.dialect.Identifier, f.config.OpenDying(f.T, n)
		next := sinks.Checkpoint{Lease: f.lease, Destination: f.name, State: []byte(`{"next":1}`), Progress: []byte(`{"p":1}`)}
		killed = dying.Alter(f.Context(), next, []sinks.Step{
			{Kind: sinks.RenameColumn, Table: f.name, Column: f.column("name", text), NewName: id("old_name")},
			{Kind: sinks.AddColumn, Table: f.name, Column: f.column("name", text)},
			{Kind: sinks.RetypeColumn, Table: f.name, Column: f.column("id", text), From: integer},
		}) != nil
		require.NoError(f, dying.Close())
		require.True(f, killed || n > 5, "too few changes were interrupted")
		require.Less(f, n, 40, "the Alter fails even when it is not killed")

		claimed := f.claim()
		next.Lease = claimed.Lease
		require.Equal(f, next, claimed, "killed after change %d", n)
		f.places[id("id")] = 0
		columns := f.describe().Columns
		require.Equal(f, []string{id("id"), id("old_name"), id("name")}, names(columns), "killed after change %d", n)
		require.Equal(f, text, columns[0].Type)
		f.expect("1|a|" + null)
	}
}

func testDependentView(f *fixture) {
	f.needsSQL()
	f.needs(f.config.ViewsBlockDDL)
	f.createItems(insert("1", "a"))
	view := f.quoteAsIs(f.name.Schema) + "." + f.quote("daily_report")
	f.byHand("CREATE VIEW %s AS SELECT * FROM %s", view, f.table())
	for _, step := range []sinks.Step{{Kind: sinks.DropColumn, Column: f.column("name", text)}, {Kind: sinks.DropTable}} {
		blocked := f.blocked(step)
		require.Contains(f, blocked.Reason, f.dialect.Identifier("daily_report"))
		require.False(f, blocked.Lossy)
	}
	f.byHand("DROP VIEW %s", view)
	f.alter(sinks.Step{Kind: sinks.DropColumn, Column: f.column("name", text)})
	f.expect("1")
}
