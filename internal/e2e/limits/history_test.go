//go:build linux && !race

package limits

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/testenv/rig"
)

// BenchmarkSchemaChanges measures the CPU time of a whole run in which each record replaces a column of one table.
func BenchmarkSchemaChanges(b *testing.B) {
	for _, changes := range []int{50, 500} {
		b.Run(fmt.Sprint(changes), func(b *testing.B) {
			var cpu time.Duration
			runs := 0
			for ; b.Loop(); runs++ {
				r := rig.New(b, rig.Postgres)
				r.Configure("schema_drift_mode: replace")
				for i := range changes {
					w := r.Writer(documents.Add(rig.Column(fmt.Sprint("c", i), debeziumsim.Int32)))
					r.Send(0, w.Insert(debeziumsim.Row{i % 10, "text", i}))
				}
				cmd, _ := program(b, "run", "--until-idle", "-c", r.ConfigPath())
				require.NoError(b, cmd.Run())
				cpu += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
				require.Len(b, r.Select(fmt.Sprintf("SELECT id FROM public.t WHERE c%d IS NOT NULL", changes-1)), 1)
			}
			b.ReportMetric(cpu.Seconds()/float64(runs), "CPU-s")
		})
	}
}
