package policy

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/testenv/rig"
)

func TestDestinationsThatExistedBefore(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		r.Configure(perTable, "tables: {'public.strict*': {schema_drift_mode: strict}, public.permissive: {schema_drift_mode: permissive}}")
		r.Send(0, r.Writer(rig.Table("first")).Insert(row{1}))
		r.Flows()
		existing := map[string]string{
			"wider": "v bigint, extra text", "narrower": "v smallint", "lacking": "extra text", "other": "v date", "permissive": "extra text",
			"strict_same": "v integer", "strict_wider": "v bigint", "strict_extra": "v integer, extra text",
		}
		for name, columns := range existing {
			r.Exec("CREATE TABLE public." + name + " (id integer PRIMARY KEY, " + columns + ")")
			r.Exec("INSERT INTO public." + name + " (id) VALUES (1), (2)")
		}
		r.Exec("UPDATE public.wider SET extra = 'mine'")
		r.Stop()
		for name := range existing {
			w := r.Writer(rig.Table(name, integer("v")))
			r.Send(0, w.Snapshot(row{2, 70_000}), w.Insert(row{3, 3}))
		}
		stops := stopped(r)
		assert.Len(t, stops, 1)
		assert.Equal(t, []string{"table_added apply", "type_changed v pause"}, verdicts(stops["other"]))
		for table, want := range map[string]string{
			"wider":        "id|v|extra 1|NULL|mine 2|70000|mine 3|3|NULL",
			"narrower":     "id|v 1|NULL 2|70000 3|3",
			"lacking":      "id|extra|v 1|NULL|NULL 2|NULL|70000 3|NULL|3",
			"permissive":   "id|extra 1|NULL 2|NULL 3|NULL",
			"strict_same":  "id|v 1|NULL 2|70000 3|3",
			"strict_wider": "id|v 1|NULL 2|NULL",
			"strict_extra": "id|v|extra 1|NULL|NULL 2|NULL|NULL",
		} {
			assert.Equal(t, want, rows(r, table), table)
		}
		assert.Empty(t, r.Changes("public.wider"))
	})
}

func TestColumnsAlteredByHandWhileRunning(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		r.Configure(perTable, "schema_drift_mode: merge", "tables: {'public.strict*': {schema_drift_mode: strict}}")
		cases := map[string]struct{ alter, rows, state string }{
			"deleted":        {"DROP COLUMN v", "id|v 1|NULL 2|70000", "incomplete"},
			"renamed":        {"RENAME COLUMN v TO w", "id|w|v 1|1|NULL 2|NULL|70000", "incomplete"},
			"widened":        {"ALTER COLUMN v TYPE bigint", "id|v 1|1 2|70000", "running"},
			"narrowed":       {"ALTER COLUMN v TYPE smallint", "id|v 1|1", "degraded"},
			"extended":       {"ADD COLUMN extra text", "id|v|extra 1|1|NULL 2|70000|NULL", "running"},
			"strict_deleted": {"DROP COLUMN v", "id 1", "degraded"},
			"strict_renamed": {"RENAME COLUMN v TO w", "id|w 1|1", "degraded"},
			"strict_widened": {"ALTER COLUMN v TYPE bigint", "id|v 1|1", "degraded"},
			"strict_extra":   {"ADD COLUMN extra text", "id|v|extra 1|1|NULL", "degraded"},
		}
		for name := range cases {
			r.Send(0, r.Writer(rig.Table(name, integer("v"))).Insert(row{1, 1}))
		}
		r.Flows()
		for name, c := range cases {
			r.Exec("ALTER TABLE public." + name + " " + c.alter)
			r.Send(0, r.Writer(rig.Table(name, integer("v"))).Insert(row{2, 70_000}))
		}
		r.Flows()
		for name, c := range cases {
			assert.Equal(t, c.rows, rows(r, name), name)
			assert.EqualValues(t, c.state, health(r, name).Status, name)
		}

		// With the column wide enough already, the source's widening is nothing to reject.
		r.Send(0, r.Writer(rig.Table("widened", rig.Column("v", debeziumsim.Int64))).Insert(row{3, 5_000_000_000}))
		// Once the destination is put right, records flow again.
		r.Exec("ALTER TABLE public.strict_renamed RENAME COLUMN w TO v")
		r.Send(0, r.Writer(rig.Table("strict_renamed", integer("v"))).Insert(row{3, 3}))
		r.Flows()
		r.Command(0, "dlq", "replay", rig.Pipeline, "--table=public.strict_renamed")
		assert.Equal(t, "id|v 1|1 2|70000 3|5000000000", rows(r, "widened"))
		assert.Equal(t, "id|v 1|1 2|70000 3|3", rows(r, "strict_renamed"))
	})
}
