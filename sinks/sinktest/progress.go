package sinktest

import (
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/sinks"
)

// storedProgress has what a collation or a careless cast would change: case, an accent, a quote and a backslash.
const storedProgress = `{"it's é\\x41":1}`

// lookalikes are other bytes than storedProgress, which some collation takes for the same.
var lookalikes = []string{`{"IT'S é\\x41":1}`, `{"it's e\\x41":1}`, storedProgress + " "}

func (f *fixture) comparer() sinks.ProgressComparer {
	comparer, ok := f.sink.(sinks.ProgressComparer)
	if !ok {
		f.Skip("the sink is no sinks.ProgressComparer, so only the epoch guards its writes")
	}
	return comparer
}

// changeFrom is one kind of change, which goes from one progress to the next.
type changeFrom struct {
	name string
	run  func(from, next string) error
}

// changesFrom has each kind of change to the usual table.
func (f *fixture) changesFrom() []changeFrom {
	added := sinks.Step{Kind: sinks.AddColumn, Table: f.name, Column: f.column("extra", text)}
	return []changeFrom{
		{"an empty commit", f.transactFrom(func(sinks.Tx) error { return nil })},
		{"a truncate", f.transactFrom(func(tx sinks.Tx) error { return tx.Truncate(f.Context(), sinks.Truncation{Table: f.name}) })},
		{"rows", f.transactFrom(func(tx sinks.Tx) error { return tx.Write(f.Context(), f.batch(1, insert("2", "b"))) })},
		{"notes", f.transactFrom(func(tx sinks.Tx) error { return tx.Note(f.Context(), nil, []sinks.Note{{Key: "k", Topic: "t"}}) })},
		{"a checkpoint", f.alterFrom()},
		{"a step with no statement", f.alterFrom(sinks.Step{Kind: sinks.RetypeColumn, Table: f.name, Column: f.column("name", text), From: text})},
		{"DDL", f.alterFrom(added)},
	}
}

func (f *fixture) transactFrom(work func(sinks.Tx) error) func(from, next string) error {
	return func(from, next string) error {
		tx, err := f.comparer().BeginFrom(f.Context(), f.lease, []byte(from))
		if err != nil {
			return err
		}
		defer tx.Rollback()
		if err := work(tx); err != nil {
			return err
		}
		_, err = tx.Commit(f.Context(), []byte(next))
		return err
	}
}

func (f *fixture) alterFrom(steps ...sinks.Step) func(from, next string) error {
	return func(from, next string) error {
		checkpoint := sinks.Checkpoint{Lease: f.lease, Destination: f.name, State: []byte(`{"next":1}`), Progress: []byte(next)}
		return f.comparer().AlterFrom(f.Context(), []byte(from), checkpoint, steps)
	}
}

// storeProgress returns the checkpoint that is then stored.
func (f *fixture) storeProgress(progress string) sinks.Checkpoint {
	f.Helper()
	_, err := f.transact(progress, func(sinks.Tx) error { return nil })
	require.NoError(f, err)
	return f.claim()
}

// expectUntouched claims the table, which would finish any DDL that a refused change had left open.
func (f *fixture) expectUntouched(want sinks.Checkpoint) {
	f.Helper()
	got := f.claim()
	want.Lease = got.Lease
	require.Equal(f, want, got)
	require.Empty(f, f.notes())
	f.expect("1|a")
}

func testWrongProgress(f *fixture) {
	f.comparer()
	f.createItems(insert("1", "a"))
	stored := f.storeProgress(storedProgress)
	for _, change := range f.changesFrom() {
		for _, from := range []string{"", "{}"} {
			require.ErrorIs(f, change.run(from, `{"wrong":1}`), sinks.ErrFenced, "%s from %q", change.name, from)
		}
	}
	commit := f.transactFrom(func(sinks.Tx) error { return nil })
	for _, from := range lookalikes {
		require.ErrorIs(f, commit(from, `{"wrong":1}`), sinks.ErrFenced, "from %q", from)
	}
	f.expectUntouched(stored)
}

// testWrongProgressComesFirst has changes that would be blocked too. The gate
// must not stop a table for a change that it planned from the wrong place.
func testWrongProgressComesFirst(f *fixture) {
	f.comparer()
	f.createItems(insert("1", "a"))
	lossy := sinks.Step{Kind: sinks.RetypeColumn, Table: f.name, Column: f.column("name", integer), From: text}
	require.ErrorIs(f, f.alterFrom(lossy)(storedProgress, "{}"), sinks.ErrFenced)

	other := f.sibling(f.T, "other")
	other.name = f.name
	require.ErrorIs(f, other.alterFrom()(storedProgress, "{}"), sinks.ErrFenced)
	var blocked *sinks.BlockedError
	require.ErrorAs(f, other.alterFrom()("", "{}"), &blocked)
}

func testNoProgress(f *fixture) {
	comparer := f.comparer()
	require.ErrorIs(f, f.alterFrom()("{}", "{}"), sinks.ErrFenced, "a table that was only claimed")
	require.NoError(f, comparer.AlterFrom(f.Context(), nil, sinks.Checkpoint{Lease: f.lease}, nil))

	f.createItems(insert("1", "a"))
	stored := f.storeProgress("")
	for _, change := range f.changesFrom() {
		require.ErrorIs(f, change.run("{}", `{"wrong":1}`), sinks.ErrFenced, change.name)
	}
	f.expectUntouched(stored)

	for _, change := range f.changesFrom() {
		f.storeProgress("")
		require.NoError(f, change.run("", storedProgress), change.name)
		require.Equal(f, storedProgress, string(f.claim().Progress), change.name)
	}
	f.expect("2|b|" + null)
}

func testRightProgress(f *fixture) {
	f.comparer()
	f.createItems(insert("1", "a"))
	stored := f.storeProgress(storedProgress)
	old := *f
	f.claim()
	for _, change := range old.changesFrom() {
		require.ErrorIs(f, change.run(storedProgress, `{"old":1}`), sinks.ErrFenced, "%s under an ended lease", change.name)
	}
	f.expectUntouched(stored)

	from := storedProgress
	for _, change := range f.changesFrom() {
		next := `{"after":"` + change.name + `"}`
		require.NoError(f, change.run(from, next), change.name)
		from = next
	}
	claimed := f.claim()
	require.Equal(f, from, string(claimed.Progress))
	require.Equal(f, `{"next":1}`, string(claimed.State))
	require.Len(f, f.notes(), 1)
	f.expect("2|b|" + null)
}
