package source

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/testenv/pgtest"
	"github.com/driftgate/driftgate/internal/testenv/rig"
	"github.com/driftgate/driftgate/processor/control"
)

// trade changes some rows until stop is called. Few values are used, so that a row often changes and changes back.
func (s *site) trade(w *debeziumsim.Writer, ids int) (stop func()) {
	ctx, cancel := context.WithCancel(s.t.Context())
	random := rand.New(rand.NewPCG(1, 2))
	var trading sync.WaitGroup
	trading.Go(func() {
		for ctx.Err() == nil {
			id, age := 1+random.IntN(ids), random.IntN(2)
			if random.IntN(3) == 0 {
				s.change(fmt.Sprint("DELETE FROM people WHERE id = ", id), func() []*kgo.Record { return w.Delete(id) })
				continue
			}
			s.change(fmt.Sprintf("INSERT INTO people VALUES (%d, 'moved', %d) ON CONFLICT (id) DO UPDATE SET city = 'moved', age = %[2]d", id, age),
				one(func() *kgo.Record { return w.Update(row{id, "moved", age}) }))
		}
	})
	return func() {
		cancel()
		trading.Wait()
	}
}

func TestRowsThatKeepChangingAreNoFalseAlarm(t *testing.T) {
	onEachSink(t, func(s *site) {
		w := s.withPeople(500)
		s.flows()
		defer s.trade(w, 20)()
		for range 4 {
			assert.Equal(s.t, control.Equal, s.verify(0)["public.people"].Result)
		}
	})
}

func TestRepairBesideWritesAndAChangeOfOwnerEndsEqual(t *testing.T) {
	onEachSink(t, func(s *site) {
		w, member := s.withPeople(400), s.Start()
		s.flows()
		for round := range 2 {
			s.Exec("UPDATE public.people SET city = 'tampered' WHERE id % 2 = 0")
			s.Exec("DELETE FROM public.people WHERE id % 3 = 0")
			stop := s.trade(w, 400)
			if round == 0 {
				s.verify(0, "--repair")
			} else {
				_, err := member.Control().Submit(s.t.Context(), control.Message{Type: control.Verify, Pipeline: rig.Pipeline, Repair: true})
				require.NoError(s.t, err)
				member.Stop()
				s.Start()
				s.Await("the repair", func() bool { return s.Status().QueuedCommands == 0 })
			}
			stop()
			s.flows()
			s.same(allPeople)
		}
	})
}

func TestRepairGoesOnFromWhereItsOwnerEnded(t *testing.T) {
	s := onPostgres(t)
	s.configure("verify: {rows_per_second: 4000}")
	s.withPeople(3000)
	s.sql("ALTER TABLE people SET (autovacuum_enabled = off); UPDATE pg_class SET reltuples = 1e7 WHERE relname = 'people'") // It is then compared in parts.
	member := s.Start()
	s.flows()
	s.Exec("UPDATE public.people SET city = 'tampered'")
	_, err := member.Control().Submit(t.Context(), control.Message{Type: control.Verify, Pipeline: rig.Pipeline, Repair: true})
	require.NoError(t, err)
	s.Await("a part to be done", func() bool { return s.table("public.people").Verifying != nil })
	member.Stop()

	s.Exec("UPDATE public.people SET city = 'behind the repair' WHERE id = 1")
	s.Restart(s.source())
	s.Await("the repair", func() bool { return s.Status().QueuedCommands == 0 })
	assert.Equal(t, int64(3000), s.table("public.people").Verification.Rows)
	assert.Equal(t, []string{"1"}, s.Select("SELECT id FROM public.people WHERE city <> 'city ' || id"))
}

func TestReplicaThatLagsDelaysARepairAndUndoesNothing(t *testing.T) {
	t.Parallel()
	primary := pgtest.Private(t, sourceSettings...)
	require.NoError(t, prepare(primary))
	s := siteOn(t, rig.New(t, rig.Postgres), primary, "shop")
	w := s.withPeople(30)
	replica, err := primary.Replica()
	require.NoError(t, err)
	defer replica.Close()
	s.dsn = strings.Replace(s.dsn, fmt.Sprint(primary.Port()), fmt.Sprint(replica.Port()), 1)
	s.configure()
	s.flows()
	s.verify(0)

	follower, err := pgx.Connect(t.Context(), replica.DSN())
	require.NoError(t, err)
	defer follower.Close(t.Context())
	count := func(query string) (n int) {
		require.NoError(t, follower.QueryRow(t.Context(), query).Scan(&n))
		return n
	}
	s.sql("CREATE TABLE other (id int)")
	s.Await("a replayed commit", func() bool { return count("SELECT count(pg_last_xact_replay_timestamp())") == 1 })
	count("SELECT count(*) FROM pg_wal_replay_pause()")
	s.change("DELETE FROM people WHERE id = 1; UPDATE people SET age = 0 WHERE id = 2", func() []*kgo.Record {
		return append(w.Delete(1), w.Update(row{2, "city 2", 0}))
	})
	s.flows()
	s.Exec("DELETE FROM public.people WHERE id = 3")

	repaired := make(chan string)
	go func() {
		stdout, _ := s.Try("verify", rig.Pipeline, "--repair")
		repaired <- stdout
	}()
	select {
	case stdout := <-repaired:
		require.Fail(t, "it did not wait for the replica", stdout)
	case <-time.After(2 * time.Second):
	}
	count("SELECT count(*) FROM pg_wal_replay_resume()")
	s.sql("INSERT INTO other VALUES (1)") // A simulated record is dated after its commit.
	assert.Contains(t, <-repaired, "1 mended")
	s.same(allPeople)
}
