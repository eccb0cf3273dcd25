package memsink_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/testenv/memsink"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

var (
	errOutage = errors.New("the connection was lost")
	id        = sinks.TableID{Pipeline: "main", Table: "items"}
	items     = sinks.Name{Schema: "shop", Table: "items"}
	text      = schemas.Type{Kind: schemas.Text}
)

// warehouse is a sink with one claimed table, of the text columns id and name.
type warehouse struct {
	*memsink.Sink
	t     *testing.T
	lease sinks.Lease
	table *sinks.Table
}

func newWarehouse(t *testing.T) *warehouse {
	s := memsink.New()
	next, err := s.Claim(t.Context(), id, 0)
	require.NoError(t, err)
	columns := []sinks.Column{{Name: "id", Type: text}, {Name: "name", Type: text}}
	require.NoError(t, s.Alter(t.Context(), next, []sinks.Step{{Kind: sinks.CreateTable, Table: items, Columns: columns, Key: []string{"id"}}}))
	table, err := s.Describe(t.Context(), items)
	require.NoError(t, err)
	return &warehouse{Sink: s, t: t, lease: next.Lease, table: table}
}

func value(s string) schemas.Value { return schemas.BytesValue([]byte(s)) }

func (w *warehouse) rows(ops []sinks.Op, values ...schemas.Value) *sinks.Rows {
	return &sinks.Rows{Table: w.table, Columns: w.table.Columns, Keys: 1, Ops: ops, Values: values}
}

func (w *warehouse) begin() sinks.Tx {
	tx, err := w.Begin(w.t.Context(), w.lease)
	require.NoError(w.t, err)
	return tx
}

// upsert commits one row, with its key as the progress.
func (w *warehouse) upsert(key string, name schemas.Value) error {
	tx := w.begin()
	defer tx.Rollback()
	if err := tx.Write(w.t.Context(), w.rows([]sinks.Op{sinks.Upsert}, value(key), name)); err != nil {
		return err
	}
	_, err := tx.Commit(w.t.Context(), []byte(key))
	return err
}

func (w *warehouse) fail(call memsink.Call, after bool) {
	w.Intercept(func(c memsink.Call) memsink.Fault {
		if c != call {
			return memsink.Fault{}
		}
		return memsink.Fault{Err: errOutage, After: after}
	})
}

func TestEachCallIsIntercepted(t *testing.T) {
	w := newWarehouse(t)
	ctx := t.Context()
	tx := w.begin()
	var calls []memsink.Call
	w.Intercept(func(c memsink.Call) memsink.Fault {
		calls = append(calls, c)
		return memsink.Fault{Err: errOutage}
	})
	next := sinks.Checkpoint{Lease: w.lease}
	for _, err := range []error{
		second(w.Claim(ctx, id, 0)),
		second(w.Checkpoints(ctx, id.Pipeline)),
		second(w.Notes(ctx, id)),
		second(w.Describe(ctx, items)),
		w.Alter(ctx, next, nil),
		w.AlterFrom(ctx, nil, next, nil),
		second(w.Begin(ctx, w.lease)),
		second(w.BeginFrom(ctx, w.lease, nil)),
		tx.Write(ctx, w.rows(nil)),
		tx.Truncate(ctx, sinks.Truncation{Table: items}),
		tx.Note(ctx, nil, nil),
		second(tx.Commit(ctx, nil)),
	} {
		require.ErrorIs(t, err, errOutage)
	}
	require.Empty(t, w.Rows(items))
	require.Equal(t, []memsink.Call{
		memsink.Claim, memsink.Checkpoints, memsink.Notes, memsink.Describe, memsink.Alter, memsink.Alter,
		memsink.Begin, memsink.Begin, memsink.Write, memsink.Truncate, memsink.Note, memsink.Commit,
	}, calls)
}

func second[T any](_ T, err error) error { return err }

func TestAFaultComesBeforeOrAfterTheEffect(t *testing.T) {
	w := newWarehouse(t)
	w.fail(memsink.Commit, false)
	require.ErrorIs(t, w.upsert("1", value("a")), errOutage)
	require.Empty(t, w.Rows(items))

	w.fail(memsink.Commit, true)
	require.ErrorIs(t, w.upsert("1", schemas.Value{}), errOutage)
	require.Equal(t, []map[string]string{{"id": "1"}}, w.Rows(items))

	w.fail(memsink.Claim, true)
	claimed, err := w.Claim(t.Context(), id, 0)
	require.ErrorIs(t, err, errOutage)
	require.Zero(t, claimed)
	require.ErrorIs(t, second(w.Begin(t.Context(), w.lease)), sinks.ErrFenced)
}

func TestAFailedCallEndsItsTransaction(t *testing.T) {
	w := newWarehouse(t)
	w.fail(memsink.Write, true)
	tx := w.begin()
	require.ErrorIs(t, tx.Write(t.Context(), w.rows([]sinks.Op{sinks.Insert}, value("1"), value("a"))), errOutage)
	require.ErrorIs(t, second(tx.Commit(t.Context(), nil)), errOutage)
	require.Empty(t, w.Rows(items))
}

func TestAnEndedContextChangesNothing(t *testing.T) {
	w := newWarehouse(t)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, second(w.Claim(ctx, id, 0)), context.Canceled)
	require.NoError(t, w.upsert("1", value("a")))
}

func TestACallThatWaitsInTheInterceptorHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWarehouse(t)
		thaw := make(chan struct{})
		w.Intercept(func(c memsink.Call) memsink.Fault {
			if c == memsink.Commit {
				<-thaw
			}
			return memsink.Fault{}
		})
		outcome := make(chan error)
		go func() { outcome <- w.upsert("1", value("frozen")) }()
		synctest.Wait()
		require.NoError(t, second(w.Claim(t.Context(), id, 0)))
		close(thaw)
		require.ErrorIs(t, <-outcome, sinks.ErrFenced)
		require.Empty(t, w.Rows(items))
	})
}

func TestRestoreTakesEverythingBack(t *testing.T) {
	w := newWarehouse(t)
	require.NoError(t, w.upsert("1", value("a")))
	backup := w.Backup()
	want := []sinks.Checkpoint{{Lease: w.lease, Progress: []byte("1")}}
	for range 2 {
		require.NoError(t, w.upsert("1", value("b")))
		require.NoError(t, w.upsert("2", value("c")))
		open := w.begin()
		next, err := w.Claim(t.Context(), id, 0)
		require.NoError(t, err)
		require.NoError(t, w.Alter(t.Context(), next, []sinks.Step{{Kind: sinks.DropColumn, Table: items, Column: sinks.Column{Name: "name"}}}))

		w.Restore(backup)
		require.ErrorContains(t, second(open.Commit(t.Context(), nil)), "restored")
		require.Equal(t, []map[string]string{{"id": "1", "name": "a"}}, w.Rows(items))
		got, err := w.Checkpoints(t.Context(), id.Pipeline)
		require.NoError(t, err)
		require.Equal(t, want, got)
		require.ErrorIs(t, second(w.BeginFrom(t.Context(), w.lease, []byte("2"))), sinks.ErrFenced)
	}
}

func TestAConstraintJudgesTheRowAsItWouldBeStored(t *testing.T) {
	w := newWarehouse(t)
	require.NoError(t, w.upsert("1", value("a")))
	refusal := &sinks.DataError{Column: "name", Reason: "the column takes no NULL"}
	w.Refuse(func(row map[string]string) *sinks.DataError {
		if _, ok := row["name"]; !ok {
			return refusal
		}
		return nil
	})
	absent := schemas.EmptyValue(schemas.Absent)
	require.NoError(t, w.upsert("1", absent))
	require.ErrorIs(t, w.upsert("2", absent), refusal)
	require.Len(t, w.Rows(items), 1)
	w.Refuse(nil)
	require.NoError(t, w.upsert("2", absent))
}

func TestWhatIsKeptIsACopy(t *testing.T) {
	w := newWarehouse(t)
	buffer := []byte("1")
	tx := w.begin()
	require.NoError(t, tx.Write(t.Context(), w.rows([]sinks.Op{sinks.Insert}, schemas.BytesValue(buffer), schemas.BytesValue(buffer))))
	require.NoError(t, second(tx.Commit(t.Context(), buffer)))
	clear(buffer)
	clear(w.Rows(items)[0])
	clear(w.table.Columns)
	for range 2 {
		claimed, err := w.Claim(t.Context(), id, 0)
		require.NoError(t, err)
		require.Equal(t, "1", string(claimed.Progress))
		clear(claimed.Progress)
	}
	require.Equal(t, []map[string]string{{"id": "1", "name": "1"}}, w.Rows(items))
}

func TestABatchThatBreaksTheContractIsRefused(t *testing.T) {
	w := newWarehouse(t)
	key := value("1")
	for name, rows := range map[string]*sinks.Rows{
		"a key twice":           w.rows([]sinks.Op{sinks.Upsert, sinks.Delete}, key, key, key, key),
		"a NULL key":            w.rows([]sinks.Op{sinks.Upsert}, schemas.Value{}, key),
		"merged and appended":   w.rows([]sinks.Op{sinks.Upsert, sinks.Append}, key, key, value("2"), key),
		"an incomplete Insert":  w.rows([]sinks.Op{sinks.Insert}, key, schemas.EmptyValue(schemas.Absent)),
		"an Unavailable value":  w.rows([]sinks.Op{sinks.Upsert}, key, schemas.EmptyValue(schemas.Unavailable)),
		"fewer values than due": w.rows([]sinks.Op{sinks.Upsert}, key),
	} {
		require.ErrorContains(t, w.begin().Write(t.Context(), rows), "contract", name)
	}
}
