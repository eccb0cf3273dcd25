package sinktest

import (
	"errors"
	"fmt"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/sinks"
)

func testClaim(f *fixture) {
	first := f.lease
	require.Positive(f, first.Epoch)
	second, err := f.sink.Claim(f.Context(), first.TableID, first.Epoch)
	require.NoError(f, err)
	require.Greater(f, second.Epoch, first.Epoch)
	require.Equal(f, sinks.Checkpoint{Lease: sinks.Lease{TableID: first.TableID, Epoch: second.Epoch}}, second)

	_, err = f.sink.Claim(f.Context(), first.TableID, first.Epoch)
	require.ErrorIs(f, err, sinks.ErrFenced)
	_, err = f.sink.Claim(f.Context(), sinks.TableID{Pipeline: first.Pipeline, Table: "unclaimed"}, 1)
	require.ErrorIs(f, err, sinks.ErrFenced)

	all, err := f.sink.Checkpoints(f.Context(), first.Pipeline)
	require.NoError(f, err)
	require.Equal(f, []sinks.Checkpoint{second}, all, "a refused Claim changes nothing")
}

func testCheckpoint(f *fixture) {
	want := sinks.Checkpoint{Lease: f.lease, Destination: f.name, State: []byte(`{"z": "it's \u0000 é\\", "a":1}`), Progress: []byte(`{"p":1}`)}
	require.NoError(f, f.sink.Alter(f.Context(), want, nil))
	other := f.sibling(f.T, "other")
	all, err := f.sink.Checkpoints(f.Context(), f.lease.Pipeline)
	require.NoError(f, err)
	require.ElementsMatch(f, []sinks.Checkpoint{want, {Lease: other.lease}}, all)

	_, err = f.transact(`{"p":2}`, func(sinks.Tx) error { return nil })
	require.NoError(f, err)
	got := f.claim()
	want.Lease, want.Progress = got.Lease, []byte(`{"p":2}`)
	require.Equal(f, want, got)

	all, err = f.sink.Checkpoints(f.Context(), f.lease.Pipeline+"_none")
	require.NoError(f, err)
	require.Empty(f, all)
	require.Nil(f, f.describe())
}

func testDestination(f *fixture) {
	f.alter()
	other := f.sibling(f.T, "other")
	other.name = f.name
	require.Contains(f, other.blocked().Reason, f.lease.Table)
	require.NoError(f, f.sink.Alter(f.Context(), sinks.Checkpoint{Lease: f.lease}, nil))
	other.alter()
}

func testFencing(f *fixture) {
	f.createItems(insert("1", "a"))
	old := *f
	f.claim()
	for name, work := range map[string]func(sinks.Tx) error{
		"progress": func(sinks.Tx) error { return nil },
		"write":    func(tx sinks.Tx) error { return tx.Write(f.Context(), f.batch(1, upsert("1", "b"))) },
		"truncate": func(tx sinks.Tx) error { return tx.Truncate(f.Context(), sinks.Truncation{Table: f.name}) },
		"note":     func(tx sinks.Tx) error { return tx.Note(f.Context(), nil, []sinks.Note{{Key: "k", Topic: "t"}}) },
	} {
		_, err := old.transact(`{"old":1}`, work)
		require.ErrorIs(f, err, sinks.ErrFenced, name)
	}
	require.ErrorIs(f, old.tryAlter(sinks.Step{Kind: sinks.DropTable}), sinks.ErrFenced)
	f.expect("1|a")
	require.Empty(f, f.notes())
	require.Equal(f, "{}", string(f.claim().Progress))
}

func testFrozenOwner(f *fixture) {
	f.createItems(insert("1", "a"))
	frozen, err := f.sink.Begin(f.Context(), f.lease)
	require.NoError(f, err)
	defer frozen.Rollback()
	require.NoError(f, frozen.Write(f.Context(), f.batch(1, upsert("1", "frozen"), insert("2", "frozen"))))

	f.claim()
	f.write(1, upsert("1", "new"))
	_, err = frozen.Commit(f.Context(), []byte(`{"frozen":1}`))
	require.Error(f, err)
	f.expect("1|new")
	require.Equal(f, "{}", string(f.claim().Progress))
}

func testNewerFormat(f *fixture) {
	f.setFormat(99)
	_, err := f.sink.Claim(f.Context(), f.lease.TableID, 0)
	require.ErrorContains(f, err, "format 99")
	_, err = f.sink.Checkpoints(f.Context(), f.lease.Pipeline)
	require.ErrorContains(f, err, "upgrade")
}

func (f *fixture) notes() []sinks.Note {
	notes, err := f.sink.Notes(f.Context(), f.lease.TableID)
	require.NoError(f, err)
	return notes
}

func (f *fixture) note(cleared []string, added ...sinks.Note) {
	_, err := f.transact("{}", func(tx sinks.Tx) error { return tx.Note(f.Context(), cleared, added) })
	require.NoError(f, err)
}

func testNotes(f *fixture) {
	a := sinks.Note{Key: "a", Topic: "shop.items", Partition: 3, Offset: 1 << 60, Reason: `it's "bad" \`}
	again, b := sinks.Note{Key: "a", Topic: "t", Offset: 1}, sinks.Note{Key: "b", Topic: "t", Offset: 2}
	other := f.sibling(f.T, "other")
	other.note(nil, a)
	f.note(nil, a, again, b)
	require.ElementsMatch(f, []sinks.Note{a, again, b}, f.notes())
	f.note([]string{"a", "unknown"}, again)
	require.ElementsMatch(f, []sinks.Note{again, b}, f.notes())
	require.Equal(f, []sinks.Note{a}, other.notes())

	var keys []string
	var many []sinks.Note
	for i := range 600 {
		keys = append(keys, strconv.Itoa(i))
		many = append(many, sinks.Note{Key: keys[i], Topic: "t", Offset: int64(i)})
	}
	f.note([]string{"a", "b"}, many...)
	require.ElementsMatch(f, many, f.notes())
	f.note(keys)
	require.Empty(f, f.notes())
}

func testRollback(f *fixture) {
	f.createItems(insert("1", "a"))
	tx, err := f.sink.Begin(f.Context(), f.lease)
	require.NoError(f, err)
	defer tx.Rollback()
	require.NoError(f, tx.Truncate(f.Context(), sinks.Truncation{Table: f.name}))
	require.NoError(f, tx.Write(f.Context(), f.batch(1, insert("2", "b"))))
	require.NoError(f, tx.Note(f.Context(), nil, []sinks.Note{{Key: "k", Topic: "t"}}))
	f.expect("1|a")
	tx.Rollback()
	f.expect("1|a")
	require.Empty(f, f.notes())
	f.write(1, insert("3", "c"))
	f.expect("1|a", "3|c")
}

// testConcurrentTables has each table race to make their one schema, and alter while others write.
func testConcurrentTables(f *fixture) {
	const tables, rounds = 6, 3
	failures := make(chan error, tables)
	var all []*fixture
	for i := range tables {
		all = append(all, f.sibling(f.T, "t"+strconv.Itoa(i)))
	}
	for _, table := range all {
		go func() {
			var err error
			if !f.Run(table.lease.Table, func(t *testing.T) {
				table.T = t
				table.createItems()
				for round := range rounds {
					table.write(1, insert(strconv.Itoa(round), "a"), upsert("9", strconv.Itoa(round)))
					table.note([]string{"k"}, sinks.Note{Key: "k", Topic: "t"})
					table.alter(sinks.Step{Kind: sinks.AddColumn, Column: f.column(fmt.Sprint("c", round), text)})
					table.alter(sinks.Step{Kind: sinks.DropColumn, Column: f.column(fmt.Sprint("c", round), text)})
					table.claim()
				}
				table.expect("0|a", "1|a", "2|a", "9|2")
			}) {
				err = errors.New(table.lease.Table + " failed")
			}
			failures <- err
		}()
	}
	for range tables {
		if err := <-failures; err != nil {
			f.Error(err)
		}
	}
}

func testQuery(f *fixture) {
	f.needsSQL()
	f.createItems(insert("1", ""), insert("2", null))
	result, err := f.query("SELECT * FROM "+f.table()+" ORDER BY 1 DESC", false)
	require.NoError(f, err)
	require.Equal(f, &sinks.Result{Columns: names(f.describe().Columns), Rows: [][]*string{{new("2"), nil}, {new("1"), new("")}}}, result)

	erase := "DELETE FROM " + f.table() + " WHERE TRUE"
	for _, sql := range []string{erase, "DROP TABLE " + f.table(), "COMMIT; " + erase, erase + "; SELECT 1", "EXPLAIN ANALYZE " + erase, "SELEC"} {
		_, err = f.query(sql, false)
		require.Error(f, err, sql)
	}
	f.expect("1|", "2|"+null)
	f.byHand("%s", erase)
	f.expect()
}
