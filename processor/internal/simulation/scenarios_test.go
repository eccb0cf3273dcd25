package simulation

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/testenv/memsink"
	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/sinks"
)

// scenario runs a script on a site with no faults and no drift. The script opens it.
func scenario(t *testing.T, script func(*testing.T, *site)) {
	t.Parallel()
	c := newConnector(t)
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		s := newSite(ctx, c, 0, &story{seen: map[string]int{}})
		s.policy = policy.Policy{Settings: policy.Settings{WriteMode: policy.Append}}
		defer s.close()
		script(t, s)
	})
}

func (s *site) write(records int) {
	for i := range records {
		s.model.upsert(i % keys)
	}
}

// failWhile makes one kind of call fail for as long as a flag is up, and counts the claims meanwhile.
func (s *site) failWhile(failing *atomic.Bool, kind memsink.Call, err error) (claims *atomic.Int32) {
	claims = new(atomic.Int32)
	s.sink.Intercept(func(call memsink.Call) (fault memsink.Fault) {
		if failing.Load() && call == memsink.Claim {
			claims.Add(1)
		}
		if failing.Load() && call == kind {
			fault.Err = err
		}
		return fault
	})
	return claims
}

func (s *site) count(what string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.seen[what]
}

func TestBacklogIsDecodedAhead(t *testing.T) {
	scenario(t, func(t *testing.T, s *site) {
		s.write(200)
		s.open()
		s.requireEqualOnceGreen(t)
		assert.Greater(t, s.count("a commit was decoded ahead"), 10)
	})
}

func TestWriteThatHangsIsShown(t *testing.T) {
	scenario(t, func(t *testing.T, s *site) {
		s.open()
		s.requireEqualOnceGreen(t)
		answer := make(chan struct{})
		s.sink.Intercept(func(call memsink.Call) memsink.Fault {
			if call == memsink.Commit {
				<-answer
			}
			return memsink.Fault{}
		})
		s.write(1)
		time.Sleep(20 * time.Second)
		assert.Empty(t, s.owner().member.Outages().Present())
		time.Sleep(20 * time.Second)
		assert.Contains(t, s.owner().member.Outages().Present()["warehouse"], "has had no answer")
		close(answer)
		s.requireEqualOnceGreen(t)
	})
}

func TestOutageIsLoggedAgainWithANewCause(t *testing.T) {
	scenario(t, func(t *testing.T, s *site) {
		s.open()
		s.requireEqualOnceGreen(t)
		var failing atomic.Bool
		failing.Store(true)
		for _, cause := range []string{"one cause", "another"} {
			s.failWhile(&failing, memsink.Write, errors.New(cause))
			s.write(1)
			time.Sleep(30 * time.Second)
			s.operator.View(func(state *control.State) { assert.Equal(t, cause, state.Pipeline(pipeline).Outages[0].Summary) })
		}
	})
}

func TestErrorThatRepeatsIsBackedOffAndShownThroughout(t *testing.T) {
	for name, failure := range map[string]error{"an outage": errInjected, "a stale picture": sinks.ErrStale, "a timeout": sinks.ErrTooSlow} {
		t.Run(name, func(t *testing.T) {
			scenario(t, func(t *testing.T, s *site) {
				s.open()
				s.requireEqualOnceGreen(t)
				var failing atomic.Bool
				claims := s.failWhile(&failing, memsink.Write, failure)
				failing.Store(true)
				s.write(3)
				time.Sleep(time.Second)
				for range 6000 {
					require.Equal(t, map[string]string{"warehouse": failure.Error()}, s.owner().member.Outages().Present(), s.story)
					time.Sleep(10 * time.Millisecond)
				}
				assert.Less(t, claims.Load(), int32(30))
				failing.Store(false)
				s.requireEqualOnceGreen(t)
				assert.Equal(t, 1, s.count("the warehouse is back"))
			})
		})
	}
}

func TestSwapThatFailsOnAQuietTableIsTriedAgain(t *testing.T) {
	scenario(t, func(t *testing.T, s *site) {
		s.open()
		s.requireEqualOnceGreen(t)
		var locked atomic.Bool
		s.sink.Intercept(func(call memsink.Call) (fault memsink.Fault) {
			if call == memsink.Commit && s.count("a reader takes its lock") == 0 {
				s.note("a reader takes its lock")
				locked.Store(true)
			}
			if call == memsink.Alter && locked.Load() {
				fault.Err = errInjected
			}
			return fault
		})
		s.send(control.Message{Type: control.Rebuild, Table: tableName})
		time.Sleep(time.Minute)
		_, _, health := s.view()
		assert.True(t, health.Rebuilding)
		assert.NotEmpty(t, s.owner().member.Outages().Present())

		locked.Store(false)
		s.requireEqualOnceGreen(t)
	})
}

func TestIdleTableNoticesARestore(t *testing.T) {
	scenario(t, func(t *testing.T, s *site) {
		s.open()
		s.requireEqualOnceGreen(t)
		backup := s.sink.Backup()
		s.write(20)
		s.requireEqualOnceGreen(t)
		s.sink.Restore(backup)
		s.requireEqualOnceGreen(t)
	})
}

// metered is a warehouse that bills for each call.
type metered struct{ *memsink.Sink }

func (metered) Metered() bool { return true }

func TestIdleTableNeverWakesAMeteredWarehouse(t *testing.T) {
	scenario(t, func(t *testing.T, s *site) {
		s.warehouse = metered{s.sink}
		s.open()
		s.requireEqualOnceGreen(t)
		s.sink.Intercept(func(call memsink.Call) memsink.Fault {
			t.Errorf("an idle table called %s", call)
			return memsink.Fault{}
		})
		time.Sleep(time.Hour)
	})
}

// impatient is a warehouse that gives up on a write of more than two rows.
type impatient struct{ sinks.Sink }

type impatientTx struct{ sinks.Tx }

func (s impatient) Begin(ctx context.Context, lease sinks.Lease) (sinks.Tx, error) {
	tx, err := s.Sink.Begin(ctx, lease)
	return impatientTx{tx}, err
}

func (tx impatientTx) Write(ctx context.Context, rows *sinks.Rows) error {
	if len(rows.Ops) > 2 {
		return sinks.ErrTooSlow
	}
	return tx.Tx.Write(ctx, rows)
}

func TestTransactionsShrinkUntilTheWarehouseTakesThem(t *testing.T) {
	scenario(t, func(t *testing.T, s *site) {
		s.warehouse = impatient{s.sink}
		s.write(300)
		s.open()
		s.requireEqualOnceGreen(t)
		slow := s.count("a transaction was too slow; trying a smaller one")
		assert.True(t, 0 < slow && slow < 20, "%d transactions were too slow", slow)
		assert.Zero(t, s.count("flowing -> recovering"))
	})
}

func TestRefusedRowCostsNoReadOfTheOlderDeadLetters(t *testing.T) {
	scenario(t, func(t *testing.T, s *site) {
		s.policy.OnBadRecord = policy.Reject
		s.open()
		s.requireEqualOnceGreen(t)
		s.sink.Intercept(func(call memsink.Call) memsink.Fault {
			s.note(string(call))
			return memsink.Fault{}
		})
		s.sink.Refuse(func(row) *sinks.DataError { return &sinks.DataError{Reason: "a check fails"} })
		s.write(20)
		time.Sleep(time.Second)
		assert.Equal(t, 20, s.count(string(memsink.Note)))
		assert.Zero(t, s.count(string(memsink.Notes)))
	})
}
