package sinktest

import (
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/sinks"
)

func (f *fixture) counter() sinks.RowCounter {
	counter, ok := f.sink.(sinks.RowCounter)
	if !ok {
		f.Skip("the sink is no sinks.RowCounter, so an emptied table goes unnoticed")
	}
	return counter
}

func (f *fixture) count(most int64) int64 {
	f.Helper()
	count, err := f.counter().CountRows(f.Context(), f.name, most)
	require.NoError(f, err)
	return count
}

// occupied is a batch for a table that should have rows.
func (f *fixture) occupied(rows ...row) *sinks.Rows {
	batch := f.batch(1, rows...)
	batch.Occupied = true
	return batch
}

func testCountRows(f *fixture) {
	require.Zero(f, f.count(0), "a table that does not exist")
	f.createItems()
	require.Zero(f, f.count(0))
	f.write(1, insert("1", "a"), insert("2", "b"), insert("3", "c"))
	require.EqualValues(f, 3, f.count(0))
	require.EqualValues(f, 2, f.count(2))
	require.EqualValues(f, 3, f.count(4))
}

func testEmptied(f *fixture) {
	f.counter()
	f.createItems(insert("1", "a"))
	_, err := f.tryWrite(f.occupied(insert("2", "b")))
	require.NoError(f, err)

	if f.hasSQL() {
		f.byHand("TRUNCATE TABLE %s", f.table())
	} else {
		f.write(1, remove("1"), remove("2"))
	}
	for _, batch := range []*sinks.Rows{f.occupied(insert("3", "c")), f.occupied()} {
		_, err = f.transact(`{"stale":1}`, func(tx sinks.Tx) error { return tx.Write(f.Context(), batch) })
		require.ErrorIs(f, err, sinks.ErrStale)
	}
	require.ErrorIs(f, f.truncateAndWrite(f.occupied(insert("3", "c"))), sinks.ErrStale)
	require.NotContains(f, string(f.claim().Progress), "stale")
	f.expect()

	f.write(1, insert("4", "d"))
	f.expect("4|d")
}

// testEmptiedByItsOwner checks that Occupied speaks of the transaction's start.
func testEmptiedByItsOwner(f *fixture) {
	f.counter()
	f.createItems(insert("1", "a"))
	require.NoError(f, f.truncateAndWrite(f.occupied(insert("2", "b"))))

	first := f.occupied(remove("2"))
	second := f.occupied(insert("3", "c"))
	_, err := f.transact("{}", func(tx sinks.Tx) error {
		if err := tx.Write(f.Context(), first); err != nil {
			return err
		}
		return tx.Write(f.Context(), second)
	})
	require.NoError(f, err)
	f.expect("3|c")
}

func (f *fixture) truncateAndWrite(batch *sinks.Rows) error {
	_, err := f.transact("{}", func(tx sinks.Tx) error {
		if err := tx.Truncate(f.Context(), sinks.Truncation{Table: f.name}); err != nil {
			return err
		}
		return tx.Write(f.Context(), batch)
	})
	return err
}
