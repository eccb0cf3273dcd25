package tables

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/testenv/rig"
)

func TestAddedColumnWhoseOldRowsMayHoldAValue(t *testing.T) {
	inEachOrder(t, "pg-added-default", nil, func(r *run) {
		assert.Empty(r.t, r.deliver())
		r.equal("public.plain")

		r.take(r.doubt("public.filled", "was added with a default").Choices[0])
		r.equal("public.filled")

		r.Command(0, "table", "accept", rig.Pipeline, "public.unfilled")
		r.equal("public.unfilled")

		r.doubt("public.stamped", "a value that was never sent")
		r.Command(3, "table", "accept", rig.Pipeline, "public.stamped", "--fill", "seen=VALUE")
		r.Command(0, "table", "accept", rig.Pipeline, "public.stamped", "--fill", "seen="+*r.capture.Table(r.t, "public.stamped").Rows[0][1])
		r.green("public.stamped")
		assert.Equal(r.t, []string{"3"}, r.Select("SELECT count(*) FROM public.stamped WHERE seen = TIMESTAMPTZ '2026-12-25 12:30:43.80323+00'"))
	})
}

func TestColumnsThatSwapNames(t *testing.T) {
	inEachOrder(t, "pg-swap-names", nil, func(r *run) {
		assert.Empty(r.t, r.deliver())
		r.take(r.doubt("public.places", "changed places").Choices[0])
		r.equal("public.places")

		r.Command(0, "table", "rebuild", rig.Pipeline, "public.places")
		r.Await("the swap", func() bool { return !r.table("public.places").Rebuilding })
		r.equal("public.places")
	})
}

func TestRenamedLabelIsADoubt(t *testing.T) {
	inEachOrder(t, "pg-enum-rename", nil, func(r *run) {
		assert.Empty(r.t, r.deliver())
		r.doubt("public.plants", "lost the label 'sprout'")
	})
}

func TestGeneratedColumnIsNamed(t *testing.T) {
	inEachOrder(t, "pg-generated", nil, func(r *run) {
		stops := r.deliver()
		require.Len(r.t, stops, 1)
		assert.Contains(r.t, stops[0].Summary, "generated column")
		r.green("public.lines")
		assert.Equal(r.t, []string{"id|qty|price", "1|4|5", "2|3|5", "3|1|7"}, r.Rows("public.lines"))
	})
}

func TestGeneratedColumnThatIsKeptIsADoubt(t *testing.T) {
	inEachOrder(t, "pg-generated", []string{"schema_drift_mode: automate"}, func(r *run) {
		assert.Empty(r.t, r.deliver())
		r.doubt("public.lines", "generated")
	})
}

func TestRenameThatAModeLetsThroughIsCarriedOver(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"automate", "merge", "replace"} {
		t.Run(mode, func(t *testing.T) {
			inEachOrder(t, "mysql-renames", []string{"schema_drift_mode: " + mode, "exclude_tables: ['*.drafts', '*.articles']"}, func(r *run) {
				assert.Empty(r.t, r.deliver())
				r.take(r.doubt("mysql_renames.people", "'town' may be 'city'").Choices[0])
				r.equal("mysql_renames.people")
				assert.NotContains(r.t, r.Query("SELECT * FROM mysql_renames.people").Columns, "city")
				assert.NotContains(r.t, r.Query("SELECT * FROM mysql_renames.people").Columns, "_dg_was_city_1")
			})
		})
	}
}
