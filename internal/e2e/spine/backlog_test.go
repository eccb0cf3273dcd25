package spine

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/testenv/rig"
	"github.com/driftgate/driftgate/processor/control"
)

// In a backlog the gate decodes ahead of what it has committed. Whatever interrupts it there must lose and double nothing.
func TestBacklogIsWrittenOnceWhateverInterruptsIt(t *testing.T) {
	t.Parallel()
	for mode, logged := range map[string]string{"append": "decoded_ahead=true", "upsert": "packed=true"} {
		t.Run(mode, func(t *testing.T) { interruptBacklog(t, mode, logged) })
	}
}

func interruptBacklog(t *testing.T, mode, logged string) {
	t.Parallel()
	const records, undecodable, refused, renamedAt = 240_000, 100, 150_000, 200_000
	r := rig.New(t, rig.Postgres)
	r.Configure("write_mode: "+mode, "on_bad_record: reject")
	table := rig.Table("t", rig.Column("n", debeziumsim.Int32), text("padding"))
	w, padding := r.Writer(table), strings.Repeat("x", 400)
	r.Send(0, w.Insert(row{0, 0, padding}))
	r.Flows()
	r.Exec(fmt.Sprintf("ALTER TABLE public.t ADD CHECK (id <> %d)", refused))
	r.Stop()

	send := func(from, to int) {
		var partitions [rig.Partitions][]*kgo.Record
		for id := from; id < to; id++ {
			record := w.Insert(row{id, id, padding})
			if id == undecodable {
				record.Value = record.Value[:20]
			}
			partitions[id%rig.Partitions] = append(partitions[id%rig.Partitions], record)
		}
		for number, partition := range partitions {
			r.Send(int32(number), partition...)
		}
	}
	send(1, renamedAt)
	awaitRows := func(count int) {
		r.Await(fmt.Sprint(count, " rows"), func() bool {
			written, _ := strconv.Atoi(r.Select("SELECT count(*) FROM public.t")[0])
			return written >= count
		})
	}

	kill := startProgram(t, r)
	for count := 20_000; count <= 60_000; count += 10_000 {
		awaitRows(count)
		r.Command(3, "dlq", "replay", rig.Pipeline) // takes the table's turn, and commits offsets of its own
	}
	r.Command(0, "pipeline", "pause", rig.Pipeline)
	r.Command(3, "dlq", "replay", rig.Pipeline)
	r.Resume()
	awaitRows(100_000)
	kill()
	assert.Contains(t, r.Log(), logged)
	w = r.Writer(table.Rename("n", "m"))
	send(renamedAt, records)
	r.Stops(control.ReasonSchemaDrift)
	assert.Equal(t, []string{fmt.Sprint(renamedAt - 1)}, r.Select("SELECT max(id) FROM public.t"))
	r.Resume("--rename", "n=m")
	r.Flows()
	assert.Equal(t, []string{fmt.Sprintf("%d|%[1]d|%d", records-2, records*(records-1)/2-undecodable-refused)},
		r.Select("SELECT count(*), count(DISTINCT id), sum(m) FROM public.t"))
	r.Stop()
	assert.Equal(t, 2, r.Status().Tables[0].DeadLetters)
}

// A pack is first sized by the records that began the backlog. Larger ones must not take it past its memory.
func TestPacksStaySmallWhenRowsGrow(t *testing.T) {
	t.Parallel()
	const small, large, largeBytes = 60_000, 3_000, 30_000
	r := rig.New(t, rig.Postgres)
	w := r.Writer(rig.Table("t", text("padding")))
	r.Send(0, w.Insert(row{0, ""}))
	r.Flows()
	r.Exec("CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(0.1); RETURN NULL; END'")
	r.Exec("CREATE TRIGGER dawdle AFTER INSERT ON public.t EXECUTE FUNCTION dawdle()")
	r.Stop()

	var records []*kgo.Record
	for id := 1; id <= small+large; id++ {
		padding := strings.Repeat("x", 300)
		if id > small {
			padding = strings.Repeat("x", largeBytes)
		}
		records = append(records, w.Insert(row{id, padding}))
	}
	r.Send(0, records...)
	defer startProgram(t, r)()
	r.Await("all rows", func() bool { return r.Select("SELECT count(*) FROM public.t")[0] == fmt.Sprint(1+small+large) })
	assert.Contains(t, r.Log(), "packed=true")
	assert.Empty(t, r.Select("SELECT sum(length(padding)) FROM public.t GROUP BY _dg_synced_at HAVING sum(length(padding)) > 20e6"))
}
