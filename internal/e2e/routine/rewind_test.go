package routine

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/status"
	"github.com/driftgate/driftgate/internal/testenv/rig"
	"github.com/driftgate/driftgate/processor/control"
)

func insert(r *rig.Rig, w *debeziumsim.Writer, from, to int) {
	for id := from; id <= to; id++ {
		r.Send(int32(id%rig.Partitions), w.Insert(row{id, "Lyon"}))
	}
}

func count(r *rig.Rig, table string) string { return r.Select("SELECT count(*) FROM " + table)[0] }

func TestWarehouseThatGoesBackInTimeGetsItsRowsAgain(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		r.Configure("write_mode: append")
		busy, idle := r.Writer(people), r.Writer(rig.Table("idle", text("city")))
		insert(r, busy, 1, 5)
		insert(r, idle, 1, 5)
		r.Flows()
		r.Exec("CREATE TABLE public.backup AS SELECT table_id, progress FROM _dg_meta._dg_tables")
		insert(r, busy, 6, 8)
		insert(r, idle, 6, 8)
		r.Flows()

		r.Exec("DELETE FROM public.people WHERE id > 5")
		r.Exec("DELETE FROM public.idle WHERE id > 5")
		r.Exec("UPDATE _dg_meta._dg_tables AS t SET progress = b.progress FROM public.backup AS b WHERE b.table_id = t.table_id")
		insert(r, busy, 9, 9)
		r.Await("the lost rows", func() bool { return count(r, "public.people") == "9" && count(r, "public.idle") == "8" })
		r.Flows()
		assert.Equal(t, []string{"9|9"}, r.Select("SELECT count(*), count(DISTINCT id) FROM public.people"))
	})
}

func TestDestinationThatIsEmptiedIsStateLost(t *testing.T) {
	for name, statements := range map[string][]string{
		"truncated":  {"TRUNCATE public.people"},
		"made again": {"CREATE TABLE public.other AS SELECT * FROM public.people LIMIT 0", "DROP TABLE public.people", "ALTER TABLE public.other RENAME TO people"},
	} {
		t.Run(name, func(t *testing.T) {
			rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
				r.Configure("write_mode: append")
				w := r.Writer(people)
				insert(r, w, 1, 10)
				r.Flows()
				r.Command(0, "pipeline", "pause", rig.Pipeline)
				for _, sql := range statements {
					r.Exec(sql)
				}
				insert(r, w, 11, 11)
				r.Resume()
				assert.Contains(t, r.Stops(control.ReasonStateLost).Summary, "has lost all its rows")
				assert.Contains(t, r.Refused(), "--restart")
				r.Resume("--restart")
				r.Flows()
				assert.Equal(t, "11", count(r, "public.people"))
				assert.Equal(t, status.Running, r.Status().Status)
			})
		})
	}
}

func TestTableThatItsSourceEmptiesRaisesNoAlarm(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		w := r.Writer(people)
		for _, empty := range []func(){func() { r.Send(1, w.Delete(1)...) }, func() { r.Send(0, w.Truncate()) }} {
			insert(r, w, 1, 1)
			r.Flows()
			empty()
			r.Flows()
			r.Restart()
			r.Flows()
			assert.Equal(t, "0", count(r, "public.people"))
		}
	})
}
