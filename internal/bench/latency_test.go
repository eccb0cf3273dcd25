//go:build stack

package bench

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/testenv/released"
)

func BenchmarkLatency(b *testing.B) {
	release, err := released.Build("../..")
	require.NoError(b, err)
	s := open(b)
	s.latencyOf(b, "Produce to visible at 10,000 events/s, p99", s.program)
	s.latencyOf(b, "The same with the last release", release.Binary)
}

// latencyOf times every 49th insert of a steady stream, from just before
// it is produced until a query of another connection sees its row.
func (s *site) latencyOf(b *testing.B, measure, program string) {
	const perSecond, seconds, probeEvery = 10_000, 30, 49
	w := s.newWorkload(b, base())
	db, drop := s.newWarehouse(b)
	defer drop()
	defer run(b, program, s.configure(b, w, db.sink()))()
	random, rows := rand.New(rand.NewPCG(3, 4)), &w.lastSeq[0]
	var mu sync.Mutex
	sent := map[int64]time.Time{}
	send := func(seq int) {
		id, write := len(*rows), w.writers[0].Insert
		if id > 0 && random.IntN(5) < 2 {
			id, write = random.IntN(id), w.writers[0].Update
		} else if *rows = append(*rows, 0); id%probeEvery == 1 {
			mu.Lock()
			sent[int64(id)] = time.Now()
			mu.Unlock()
		}
		(*rows)[id] = int32(seq)
		record := write(rowOf(id, seq, baseWidth))
		record.Partition = int32(id % partitions)
		s.client.Produce(context.WithoutCancel(b.Context()), record, nil)
	}
	send(0)
	db.awaitTable()

	produced := make(chan struct{})
	go func() {
		defer close(produced)
		began := time.Now()
		for seq := 1; seq < perSecond*seconds; seq++ {
			time.Sleep(time.Until(began.Add(time.Duration(seq) * time.Second / perSecond)))
			send(seq)
		}
		if late := time.Since(began) - seconds*time.Second; late > 300*time.Millisecond {
			b.Errorf("the producer fell %s behind its rate", late)
		}
	}()
	var latencies []time.Duration
	await(b, "every probe", 5*time.Millisecond, func() bool {
		mu.Lock()
		waiting := slices.Collect(maps.Keys(sent))
		mu.Unlock()
		found, _ := db.conn.Query(b.Context(), "SELECT id FROM t0 WHERE id = ANY($1)", pgx.QueryExecModeDescribeExec, waiting)
		ids, err := pgx.CollectRows(found, pgx.RowTo[int64])
		require.NoError(b, err)
		mu.Lock()
		defer mu.Unlock()
		for _, id := range ids {
			latencies = append(latencies, time.Since(sent[id]))
			delete(sent, id)
		}
		select {
		case <-produced:
			return len(sent) == 0
		default:
			return false
		}
	})
	await(b, "the last row", 20*time.Millisecond, func() bool { return db.written() == perSecond*seconds })
	w.verify(b, db.query)
	report(measure, percentile(latencies, 99).Round(time.Millisecond).String(),
		"median %s, of %d probes", percentile(latencies, 50).Round(time.Millisecond), len(latencies))
}
