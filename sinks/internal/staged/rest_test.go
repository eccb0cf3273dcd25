package staged

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

// flaky is a warehouse that can only count sessions, and commit or fail to.
type flaky struct {
	Warehouse
	connectErr, commitErr error
	sessions              int
}

func (f *flaky) Connect(context.Context) (Session, error) {
	f.sessions++
	return flakySession{err: f.commitErr}, f.connectErr
}

type flakySession struct {
	Session
	err error
}

func (s flakySession) Transact(context.Context, []Statement) (int, error) { return 0, s.err }
func (flakySession) Release()                                             {}

// plain has just enough of a dialect for a commit with no rows.
type plain struct{ Dialect }

func (plain) Identifier(name string) string     { return name }
func (plain) Quote(name string) string          { return name }
func (plain) Param(int) string                  { return "?" }
func (plain) Store(t schemas.Type) schemas.Type { return t }
func (plain) TypeName(t schemas.Type) string    { return t.String() }

var errQuota = errors.New("a quota is used up")

func TestATableThatKeepsFailingIsTriedSeldom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, id := &flaky{connectErr: errQuota}, sinks.TableID{Table: "a"}
		sink := New(w, plain{}, Options{})
		for range 3600 {
			_, err := sink.Claim(t.Context(), id, 0)
			require.ErrorIs(t, err, errQuota, "the cause stays in sight")
			time.Sleep(time.Second)
		}
		require.InDelta(t, 7+int(time.Hour/longestRest), w.sessions, 1)

		w.sessions = 0
		_, err := sink.Claim(t.Context(), sinks.TableID{Table: "b"}, 0)
		require.ErrorIs(t, err, errQuota)
		require.Equal(t, 1, w.sessions, "another table does not wait")
	})
}

func TestOnlyOutagesInARowEarnARest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, lease := &flaky{}, sinks.Lease{TableID: sinks.TableID{Table: "a"}, Epoch: 1}
		sink := New(w, plain{}, Options{})
		restsAfter := func(outcomes ...error) bool {
			for _, w.commitErr = range outcomes {
				tx, err := sink.Begin(t.Context(), lease)
				require.NoError(t, err)
				_, err = tx.Commit(t.Context(), nil)
				require.Equal(t, w.commitErr, err)
			}
			return sink.rests.check(lease.TableID) != nil
		}
		require.False(t, restsAfter(errQuota, nil, errQuota))
		require.False(t, restsAfter(&sinks.DataError{}, sinks.ErrStale, sinks.ErrFenced))
		require.True(t, restsAfter(errQuota))
	})
}
func (plain) Exact(expr string) string { return expr }
