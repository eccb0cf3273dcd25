//go:build linux && !race

package limits

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/testenv/rig"
)

// BenchmarkRefusedRows measures the CPU time of a whole run in which a CHECK refuses 20 rows of 1,000.
func BenchmarkRefusedRows(b *testing.B) {
	for _, older := range []int{0, 5_000, 50_000} {
		b.Run(fmt.Sprint(older, " older dead letters"), func(b *testing.B) {
			r := rig.New(b, rig.Postgres)
			r.Configure("on_bad_record: reject")
			w := r.Writer(documents)
			records := []*kgo.Record{w.Insert(debeziumsim.Row{0, "good"})}
			for range older {
				records = append(records, &kgo.Record{Topic: topic, Value: []byte("not Avro")})
			}
			r.Send(0, records...)
			flows(r)
			r.Exec("ALTER TABLE public.t ADD CHECK (id % 50 <> 1)")

			var cpu time.Duration
			runs := 0
			for ; b.Loop(); runs++ {
				records = nil
				for id := range 1000 {
					records = append(records, w.Insert(debeziumsim.Row{1000*(runs+1) + id, "new"}))
				}
				r.Send(0, records...)
				cmd, _ := program(b, "run", "--until-idle", "-c", r.ConfigPath())
				require.NoError(b, cmd.Run())
				cpu += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
			}
			require.Equal(b, older+20*runs, r.Status().Tables[0].DeadLetters)
			b.ReportMetric(cpu.Seconds()/float64(runs), "CPU-s")
		})
	}
}
