package source

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/testenv/rig"
	"github.com/driftgate/driftgate/processor/control"
	"github.com/stretchr/testify/require"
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
