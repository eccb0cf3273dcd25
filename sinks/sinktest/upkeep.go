package sinktest

import (
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/sinks"
)

func testForget(f *fixture) {
	forgetter, ok := f.sink.(sinks.Forgetter)
	if !ok {
		f.Skip("the sink is no sinks.Forgetter, so its tables cannot be retired")
	}
	f.createItems(insert("1", "a"))
	other := f.sibling(f.T, "other")
	_, err := f.transact("{}", func(tx sinks.Tx) error { return tx.Note(f.Context(), nil, []sinks.Note{{Key: "k", Topic: "t"}}) })
	require.NoError(f, err)

	for range 2 {
		require.NoError(f, forgetter.Forget(f.Context(), f.lease.TableID))
	}
	_, err = f.tryWrite(f.batch(1, insert("2", "b")))
	require.ErrorIs(f, err, sinks.ErrFenced)
	f.expect("1|a")
	left, err := f.sink.Checkpoints(f.Context(), f.lease.Pipeline)
	require.NoError(f, err)
	require.Len(f, left, 1)
	require.Equal(f, other.lease, left[0].Lease)
	notes, err := f.sink.Notes(f.Context(), f.lease.TableID)
	require.NoError(f, err)
	require.Empty(f, notes)

	other.name = f.name
	other.alter() // The destination is free.
}

func testSize(f *fixture) {
	sizer, ok := f.sink.(sinks.Sizer)
	if !ok {
		f.Skip("the sink is no sinks.Sizer")
	}
	f.createItems(insert("1", "a"), insert("2", null))
	for column, want := range map[string]int64{"": 2, f.dialect.Identifier("name"): 1} {
		size, err := sizer.Size(f.Context(), f.name, column)
		require.NoError(f, err)
		require.Equal(f, want, size.Rows)
	}
}

func testSoftTruncateSets(f *fixture) {
	f.create(1, f.column("id", integer), f.column("name", text), f.column(sinks.DeletedColumn, boolean))
	f.write(1, insert("1", "a", "false"), insert("2", "b", "true"))
	_, err := f.transact("{}", func(tx sinks.Tx) error {
		return tx.Truncate(f.Context(), sinks.Truncation{Table: f.name, Soft: true, Set: []sinks.Assignment{{Column: f.column("name", text), Value: "it's gone"}}})
	})
	require.NoError(f, err)
	f.expect("1|it's gone|true", "2|b|true")
}
