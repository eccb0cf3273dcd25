package sinktest

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/sinks"
)

func testOps(f *fixture) {
	f.createItems(insert("1", "a"), insert("2", "b"), insert("3", "c"), insert("4", "d"))
	f.write(1, upsert("1", null), insert("2", "not new"), remove("3"), upsert("5", "e"), insert("6", "f"), remove("7"))
	f.expect("1|"+null, "2|not new", "4|d", "5|e", "6|f")
	f.write(1, remove("1", absent), remove("2", unchanged))
	f.expect("4|d", "5|e", "6|f")
}

// testLargeBatches compares the table with a map, after batches that are large
// enough for a bulk path. Only the later ones give stored keys as Insert rows.
func testLargeBatches(f *fixture) {
	const keys = 3000
	f.create(2, f.column("shard", text), f.column("id", bigint), f.column("name", text))
	random, model := rand.New(rand.NewPCG(1, 2)), map[string]string{}
	for round := range 5 {
		var rows []row
		for _, n := range random.Perm(keys)[:keys*3/4] {
			shard, id, name := strconv.Itoa(n%3), strconv.Itoa(n/3), fmt.Sprint("name ", random.Int())
			key := shard + "|" + id
			_, stored := model[key]
			switch choice := random.IntN(4); {
			case choice == 0:
				rows = append(rows, remove(shard, id))
				delete(model, key)
			case choice == 1 && stored && round%2 == 0:
				rows = append(rows, upsert(shard, id, absent))
			case choice == 2 || stored && round < 2:
				rows, model[key] = append(rows, upsert(shard, id, name)), key+"|"+name
			default:
				rows, model[key] = append(rows, insert(shard, id, name)), key+"|"+name
			}
		}
		f.write(2, rows...)
		f.expect(slices.Collect(maps.Values(model))...)
	}
}

func testKeptValues(f *fixture) {
	large := strings.Repeat("large ", 20_000)
	f.create(1, f.column("id", integer), f.column("n", integer), f.column("body", text), f.column("blob", binary), f.column("doc", jsonDoc))
	f.write(1, insert("1", "1", large, `\x00ff`, "[1]"), insert("2", "2", "b", `\x02`, "[2]"), insert("3", "3", "c", `\x03`, "[3]"))
	require.Zero(f, f.write(1,
		upsert("1", "10", unchanged, unchanged, unchanged),
		upsert("2", absent, "new", null, absent),
		upsert("4", absent, "d", absent, absent)))
	f.write(1, insert("3", "30"), insert("5", "50"))
	f.expect("1|10|"+large+`|\x00ff|[1]`, "2|2|new|<null>|[2]", `3|30|c|\x03|[3]`, "4|<null>|d|<null>|<null>", "5|50|<null>|<null>|<null>")

	require.Equal(f, 1, f.write(1, upsert("5", "5", unchanged)), "a table with no column for marks still counts")
}

func testUnavailable(f *fixture) {
	f.create(1, f.column("id", integer), f.column("a", text), f.column("b", text), f.column(sinks.UnavailableColumn, text))
	a, b := f.dialect.Identifier("a"), f.dialect.Identifier("b")
	f.write(1, insert("1", "x", "y", null), insert("2", null, "y", null), insert("3", null, "y", "old"), insert("4", null, "y", "old"))
	require.Equal(f, 6, f.write(1,
		upsert("1", unchanged, unchanged, null),
		upsert("2", unchanged, unchanged, null),
		upsert("3", unchanged, absent, absent),
		upsert("4", "found", absent, null),
		upsert("5", unchanged, unchanged, "given"),
		upsert("6", unchanged, unchanged, b),
		remove("7", unchanged, unchanged)))
	want := []string{
		"1|x|y|<null>", "2|<null>|y|" + a, "3|<null>|y|old," + a, "4|found|y|<null>",
		"5|<null>|<null>|given," + a + "," + b, "6|<null>|<null>|" + b + "," + a,
	}
	f.expect(want...)

	require.Equal(f, 2, f.write(1, upsert("2", unchanged), upsert("8", unchanged)), "the marks are not among the batch's columns")
	f.expect(append(want, "8|<null>|<null>|"+a)...)
}

func testAppend(f *fixture) {
	f.create(0, f.column("name", text))
	f.write(0, add("a"), add("a"))
	f.write(0, add("a"), add(null))
	f.expect("a", "a", "a", null)

	child := f.sibling(f.T, "child")
	child.create(2, f.column("parent", integer), f.column("place", integer), f.column("name", text))
	child.write(1, add("1", "0", "a"), add("1", "1", "b"), add("2", "0", "c"), add("3", "0", "d"), add("3", "1", "e"))
	child.write(1, add("1", "0", "new"), remove("1"), remove("9"))
	child.write(1, remove("3"))
	child.expect("1|0|new", "2|0|c")

	rows, want := []row{remove("1")}, []string{"2|0|c"}
	for i := range 500 {
		rows, want = append(rows, add("1", strconv.Itoa(i), "x")), append(want, fmt.Sprintf("1|%d|x", i))
	}
	child.write(1, rows...)
	child.expect(want...)
}

func testKeysOnly(f *fixture) {
	f.create(2, f.column("a", integer), f.column("b", text))
	f.write(2, insert("1", "x"), insert("1", "y"))
	f.write(2, upsert("1", "x"), remove("1", "y"), upsert("2", ""))
	f.expect("1|x", "2|")

	wider := f.sibling(f.T, "wider")
	wider.createItems(insert("1", "a"))
	wider.write(1, upsert("1"), upsert("2"))
	wider.expect("1|a", "2|"+null)
}

// testCallOrder also spoils each batch after its Write, which must be done with it.
func testCallOrder(f *fixture) {
	f.createItems(insert("1", "a"))
	other := f.sibling(f.T, "other")
	other.createItems()
	first, second := f.batch(1, insert("2", "b")), f.batch(1, insert("3", "c"), insert("4", "d"))
	third, elsewhere := f.batch(1, upsert("3", unchanged), remove("4"), upsert("1", unchanged)), other.batch(1, insert("1", "z"))
	unavailable, err := f.transact("{}", func(tx sinks.Tx) error {
		write := func(rows *sinks.Rows) error {
			defer clear(rows.Values)
			return tx.Write(f.Context(), rows)
		}
		return errors.Join(write(first), tx.Truncate(f.Context(), sinks.Truncation{Table: f.name}), write(second), write(third), write(elsewhere))
	})
	require.NoError(f, err)
	require.Equal(f, 1, unavailable)
	f.expect("1|"+null, "3|c")
	other.expect("1|z")
}

func testTruncate(f *fixture) {
	f.create(1, f.column("id", integer), f.column(sinks.PositionColumn, binary), f.column(sinks.SourceColumn, text), f.column(sinks.DeletedColumn, boolean))
	f.write(1,
		insert("1", `\x007f`, "a", "false"), insert("2", `\x0080`, "a", "false"), insert("3", `\x008000`, "a", "false"),
		insert("4", `\x00`, "b", "false"), insert("5", null, "a", null), insert("6", `\xff`, "b", "false"))
	truncate := func(t sinks.Truncation) {
		t.Table = f.name
		_, err := f.transact("{}", func(tx sinks.Tx) error { return tx.Truncate(f.Context(), t) })
		require.NoError(f, err)
	}
	truncate(sinks.Truncation{Before: []byte{0, 0x80}, Source: "a", Soft: true})
	f.expect(`1|\x007f|a|true`, `2|\x0080|a|false`, `3|\x008000|a|false`, `4|\x00|b|false`, "5|<null>|a|true", `6|\xff|b|false`)
	truncate(sinks.Truncation{Before: []byte{0, 0x80}})
	f.expect(`2|\x0080|a|false`, `3|\x008000|a|false`, `6|\xff|b|false`)
	truncate(sinks.Truncation{Source: "a"})
	f.expect(`6|\xff|b|false`)
	truncate(sinks.Truncation{})
	f.expect()
}

func testAdopted(f *fixture) {
	f.needsSQL()
	f.needs(f.config.Constraints)
	model := f.sibling(f.T, "model")
	model.createItems()
	columns := model.describe().Columns
	f.byHand("CREATE TABLE %s (%s %s, %s %s NOT NULL, %s %[5]s DEFAULT 'usual')",
		f.table(), f.quote("id"), columns[0].Native, f.quote("name"), columns[1].Native, f.quote("extra"))
	if key, needsKey := names(columns[:1]), f.describe().NeedsKey; needsKey != nil && needsKey(key) {
		f.alter(sinks.Step{Kind: sinks.SetKey, Key: key})
	}
	f.write(1, insert("1", "first"), insert("8", "b"), insert("9", "c"))
	require.Equal(f, 1, f.write(1, upsert("1", "a", unchanged), upsert("7", "d", unchanged), remove("8")))
	f.write(1, remove("7"), remove("9"))
	f.expect("1|a|usual")

	_, err := f.tryWrite(f.batch(1, insert("2", "b", "c"), insert("3", null, "secret")))
	var refused *sinks.DataError
	require.ErrorAs(f, err, &refused)
	require.Equal(f, columns[1].Name, refused.Column)
	require.NotContains(f, err.Error(), "secret")
	f.expect("1|a|usual")
}

func testStale(f *fixture) {
	f.create(1, f.column("id", integer), f.column("n", integer))
	stale := func(change func()) {
		f.Helper()
		f.write(1, upsert("1", "1"))
		before, empty := f.batch(1, upsert("1", "2")), f.batch(1)
		change()
		for _, batch := range []*sinks.Rows{before, empty} {
			_, err := f.transact(`{"stale":1}`, func(tx sinks.Tx) error { return tx.Write(f.Context(), batch) })
			require.ErrorIs(f, err, sinks.ErrStale)
		}
		require.NotContains(f, string(f.claim().Progress), "stale")
	}
	stale(func() { f.alter(sinks.Step{Kind: sinks.AddColumn, Column: f.column("model", double)}) })
	stale(func() {
		rename := sinks.Step{Kind: sinks.RenameColumn, Column: f.column("n", integer), NewName: f.dialect.Identifier("m")}
		f.alterByHand(rename, "ALTER TABLE %s RENAME COLUMN %s TO %s", f.table(), f.quote("n"), f.quote("m"))
	})
	native := f.describe().Columns[2].Native
	stale(func() { // a double is as long as a bigint, so stale binary types would pass unseen
		f.alterByHand(sinks.Step{Kind: sinks.DropColumn, Column: f.column("m", integer)}, "ALTER TABLE %s DROP COLUMN %s", f.table(), f.quote("m"))
		f.alterByHand(sinks.Step{Kind: sinks.DropColumn, Column: f.column("model", double)}, "ALTER TABLE %s DROP COLUMN %s", f.table(), f.quote("model"))
		f.alterByHand(sinks.Step{Kind: sinks.AddColumn, Column: f.column("m", double)}, "ALTER TABLE %s ADD COLUMN %s %s", f.table(), f.quote("m"), native)
	})
	f.write(1, upsert("1", "2.5"), insert("2", "2"))
	f.expect("1|2.5", "2|2")
	stale(func() { f.alter(sinks.Step{Kind: sinks.RetypeColumn, Column: f.column("id", text), From: integer}) })
	stale(func() { f.alterByHand(sinks.Step{Kind: sinks.DropTable}, "DROP TABLE %s", f.table()) })
}

func testOddNames(f *fixture) {
	long := strings.Repeat("é", 69)
	f = f.sibling(f.T, `Odd "table". it's `+long)
	f.name.Schema = f.dialect.Identifier(f.name.Schema + ` "it's".`)
	defer f.dropSchema()
	columns := []sinks.Column{f.column("order", text)}
	for _, name := range []string{long + "a", long + "b", "Code", "code", `a"b`, "it's", "É", "é", "a b", "a.b", "$1", "?", `a\`, "1st", "s", "t", "c0", "xmin", "rowid", "nul\x00", ""} {
		column := f.column(name, text)
		require.Equal(f, column, f.column(name, text))
		taken := slices.ContainsFunc(columns, func(c sinks.Column) bool { return f.dialect.SameName(c.Name, column.Name) })
		if taken {
			require.Contains(f, []string{"code", "é"}, name, "only case may make two names one")
			continue
		}
		columns = append(columns, column)
	}
	f.create(1, columns...)
	require.Equal(f, names(columns), names(f.describe().Columns))

	cells := make([]string, len(columns))
	for i := range cells {
		cells[i] = strconv.Itoa(i)
	}
	f.write(1, insert(cells...))
	f.alter(sinks.Step{Kind: sinks.AddColumn, Column: f.column(sinks.UnavailableColumn, text)})
	kept := append([]string{"0"}, slices.Repeat([]string{unchanged}, len(cells)-1)...)
	require.Zero(f, f.write(1, upsert(kept...)))
	f.expect(strings.Join(cells, "|") + "|" + null)
}
