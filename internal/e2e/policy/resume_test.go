package policy

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/testenv/rig"
	"github.com/driftgate/driftgate/processor/control"
)

func changeType(r *rig.Rig, name string, from debeziumsim.Type, old any, to debeziumsim.Type, fresh any) {
	table := rig.Table(name, rig.Column("v", from))
	r.Send(0, r.Writer(table).Insert(row{1, old}), r.Writer(table.Retype("v", to)).Insert(row{2, fresh}))
}

func TestEachWayThatAPlainResumeSucceeds(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		r.Configure(perTable)
		dropCity(r, "dropped")
		dropCity(r, "allowed")
		changeType(r, "retyped", debeziumsim.Int32, 7, debeziumsim.Text, "x")
		replaced := rig.Table("replaced", text("city"))
		r.Send(0, r.Writer(replaced).Insert(row{1, "Lyon"}), r.Writer(replaced.Rename("city", "town")).Insert(row{2, "Oslo"}))
		require.Len(t, r.Settle(), 4)
		assert.Contains(t, r.Refused(), "still stopped")
		require.Len(t, r.Settle(), 4)

		r.Exec("ALTER TABLE public.dropped DROP COLUMN city")
		r.Exec("ALTER TABLE public.retyped ALTER COLUMN v TYPE text")
		r.Exec("ALTER TABLE public.replaced ADD COLUMN town text")
		r.Restart(perTable, "tables: {public.allowed: {schema_drift_mode: merge}}")
		r.Resume()
		r.Flows()
		assert.Equal(t, "id 1 2", rows(r, "dropped"))
		assert.Equal(t, "id|city 1|NULL 2|NULL", rows(r, "allowed"))
		assert.Equal(t, "id|v 1|7 2|x", rows(r, "retyped"))
		assert.Equal(t, "id|city|town 1|Lyon|NULL 2|NULL|Oslo", rows(r, "replaced"))
	})
}

func TestResumeFlagsForTypesKeysAndTruncates(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		r.Configure(perTable, "rules: {table_truncated: pause}")
		for _, name := range []string{"ignored", "retyped", "accepted"} {
			changeType(r, name, debeziumsim.Int32, 7, debeziumsim.Text, "x")
		}
		changeType(r, "lossy", debeziumsim.Int64, 5_000_000_000, debeziumsim.Int32, 2)
		changeType(r, "parsed", debeziumsim.Text, "7", debeziumsim.Int32, 2)
		changeType(r, "padded", debeziumsim.Text, "007", debeziumsim.Int32, 2)
		for name, second := range map[string]int{"rekeyed": 2, "colliding": 1} {
			table := rig.Table(name, debeziumsim.Column{Name: "code", Type: debeziumsim.Int32})
			before := r.Writer(table)
			table.Key = []string{"code"}
			r.Send(1, before.Insert(row{1, 1}))
			r.Send(2, before.Insert(row{2, second}))
			r.Send(0, r.Writer(table).Update(row{9, 1}))
		}
		for _, name := range []string{"emptied", "spared"} {
			w := r.Writer(rig.Table(name))
			r.Send(0, w.Insert(row{1}), w.Truncate(), w.Insert(row{2}))
		}
		require.Len(t, r.Settle(), 10)
		r.Command(2, "pipeline", "resume", rig.Pipeline, "--retype=v")

		stdout, _ := r.Command(0, "pipeline", "resume", rig.Pipeline, "--table=public.retyped", "--retype=v", "--dry-run")
		assert.Contains(t, stdout, "ALTER TABLE")
		assert.Equal(t, "integer", typeOf(r, "retyped", "v"))
		assert.Contains(t, refused(r, "lossy", "--retype=v"), "holds values that int would change")
		assert.Contains(t, refused(r, "padded", "--retype=v"), "holds values that int would change")
		refused(r, "colliding", "--rekey")
		refused(r, "rekeyed", "--accept")
		for table, flag := range map[string]string{
			"ignored": "--ignore=v", "retyped": "--retype=v", "parsed": "--retype=v", "lossy": "--keep=v", "rekeyed": "--rekey", "emptied": "--truncate",
		} {
			resume(r, table, flag)
		}
		r.Refused("--accept", "--all")
		stops := stopped(r)
		assert.Len(t, stops, 1)
		assert.Contains(t, stops, "colliding")
		for table, want := range map[string]string{
			"ignored": "id|v 1|7 2|NULL", "retyped": "id|v 1|7 2|x", "accepted": "id|v|v__text 1|7|NULL 2|NULL|x",
			"lossy": "id|v 1|5000000000 2|2", "parsed": "id|v 1|7 2|2", "padded": "id|v|v__int 1|007|NULL 2|NULL|2",
			"rekeyed": "id|code 2|2 9|1", "colliding": "id|code 1|1 2|1", "emptied": "id 2", "spared": "id 1 2",
		} {
			assert.Equal(t, want, rows(r, table), table)
		}
		for _, command := range r.Events(control.Resume) {
			assert.NotEmpty(t, command.By)
			assert.False(t, command.Time.IsZero())
		}
	})
}

func TestFailHoldsUntilForcedOrReconfigured(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		r.Configure(perTable, "schema_drift_mode: fail")
		dropCity(r, "forced")
		dropCity(r, "reconfigured")
		require.Len(t, r.Settle(), 2)
		r.Stop()
		r.Command(4, "run", "--until-idle")
		require.Len(t, r.Settle(), 2)
		r.Command(4, "pipeline", "resume", rig.Pipeline, "--table=public.forced", "--drop=city")
		resume(r, "forced", "--force", "--drop=city")
		r.Restart(perTable, "schema_drift_mode: merge")
		r.Stops(control.ReasonSchemaDrift)
		r.Resume()
		r.Flows()
		assert.Equal(t, "id 1 2", rows(r, "forced"))
		assert.Equal(t, "id|city 1|NULL 2|NULL", rows(r, "reconfigured"))
	})
}

func TestRenameOntoAColumnThatWasDroppedWithIt(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		table := rig.Table("t", integer("price"), rig.Column("cents", debeziumsim.Int64))
		before, after := r.Writer(table), r.Writer(table.Drop("price").Rename("cents", "price"))
		first, straggler := before.Insert(row{1, 1, 100}), before.Insert(row{2, 2, 200})
		r.Send(0, first, after.Insert(row{3, 300}))
		r.Stops(control.ReasonSchemaDrift)
		r.Refused("--rename=cents=id")
		r.Resume("--rename=cents=price")
		r.Flows()
		r.Send(1, straggler)
		r.Flows()
		assert.Equal(t, "id|_dg_old_price_1|price 1|1|100 2|2|200 3|NULL|300", rows(r, "t"))
	})
}

func TestRenamedKeyIsOfferedAsARenameWhereDropsPass(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.DuckDB)
	r.Configure("schema_drift_mode: merge")
	table := rig.Table("t", integer("v"))
	r.Send(0, r.Writer(table).Insert(row{1, 7}), r.Writer(table.Rename("id", "pk")).Update(row{1, 8}))
	assert.Equal(t, "driftgate pipeline resume main --table public.t --rename id=pk", r.Stops(control.ReasonSchemaDrift).Choices[0].Command)
	r.Resume("--rename=id=pk")
	r.Flows()
	assert.Equal(t, "pk|v 1|8", rows(r, "t"))
}
