//go:build compat

package compat

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/driftgate/driftgate/internal/testenv/rig"
)

// The release takes over from itself here, so that only the damage can be what the check reports.
func TestTakeOverCheckReportsDamage(t *testing.T) {
	t.Parallel()
	const bookkeeping, ofHistory = "UPDATE _dg_meta._dg_tables SET ", " WHERE table_id = 'public.history'"
	for name, c := range map[string]struct {
		sink         rig.Sink
		damage, want string
	}{
		"a damaged schema history":       {rig.DuckDB, bookkeeping + "state = substr(state, 1, 100)" + ofHistory, "schema history is damaged"},
		"bookkeeping of a higher format": {rig.Postgres, bookkeeping + "format_version = 99" + ofHistory, "has format 99"},
		"forgotten dead letters":         {rig.Postgres, "DELETE FROM _dg_meta._dg_rejected", "the tables' dead letters"},
		"a missing row":                  {rig.DuckDB, "DELETE FROM public.paused WHERE id = 1", "public.paused differs from the source"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			release := released(t)
			e := leave(t, release, c.sink, shortHistory)
			e.do(release, "query", rig.Pipeline, "--write", c.damage)
			assert.Contains(t, e.failureOf(func() { e.takeOver(release) }), c.want)
		})
	}
}
