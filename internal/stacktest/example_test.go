//go:build stack

package stacktest

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/testenv/stack"
)

// TestExampleWalkthrough follows the example's README, and checks what it says each step shows.
func TestExampleWalkthrough(t *testing.T) {
	t.Parallel()
	src, kafka, registry := postgresSource(t), stack.NewKafka(t, stack.KafkaOptions{}), stack.NewRegistry(t)
	connect := stack.NewConnect(t, kafka.Brokers(), stack.ConnectOptions{})
	src.runScript(t, "source.sql")
	gate := startDaemon(t, src.config(t), kafka.Brokers()[0], registry.URL()+"/apis/ccompat/v7")
	require.NoError(t, connect.Register(t.Context(), "shop", src.connectorSettings(t, registry.URL())))
	shows := func(columns string, want ...string) {
		t.Helper()
		rows, err := gate.warehouse.rows(t.Context(), fmt.Sprintf("SELECT concat_ws(' ', id, %s) FROM orders ORDER BY id", columns))
		require.NoError(t, err)
		var got []string
		for _, cell := range slices.Concat(rows...) {
			got = append(got, *cell)
		}
		require.Equal(t, want, got)
	}
	prints := func(pattern string, args ...string) {
		t.Helper()
		out, _, err := gate.cli(args...)
		require.NoError(t, err)
		t.Logf("driftgate %v\n%s", args, out)
		require.Regexp(t, pattern, string(out))
	}

	gate.awaitEqual(src.tables(t))
	prints("running", "monitor")
	shows("total", "1 19.90", "2 250.00", "3 7.25")

	src.runScript(t, "1-add-column.sql")
	gate.awaitEqual(src.tables(t))
	shows("coupon", "1", "2", "3", "4 SPRING")

	src.runScript(t, "2-widen-column.sql")
	gate.awaitEqual(src.tables(t))
	shows("points, pg_typeof(points)", "1 20 bigint", "2 5000000000 bigint", "3 bigint", "4 bigint")

	src.runScript(t, "3-drop-column.sql")
	gate.awaitPause()
	prints("paused.*SCHEMA_DRIFT: column 'discount' dropped on public.orders", "monitor")
	shows("status, discount", "1 new", "2 new 12.50", "3 new 1.00", "4 new")
	prints("(?s)--keep discount.*--drop discount", "pipeline", "show", pipelineName)
	prints(`DROP COLUMN "discount"`, "pipeline", "resume", pipelineName, "--drop", "discount")
	gate.awaitEqual(src.tables(t))
	shows("status", "1 shipped", "2 new", "3 new", "4 new")
	prints("(?s)'coupon' added.*'points' widened from int to bigint.*'discount' dropped", "events", "--type", "schema_drift")

	gate.warehouse.run(t, "UPDATE orders SET total = 0 WHERE id = 2")
	out, code, _ := gate.cli("verify", pipelineName)
	require.Equal(t, exitPaused, code, "%s", out)
	require.Regexp(t, "different +id=2 +total", string(out))
	prints("diverged", "monitor")
	prints("1 mended", "verify", pipelineName, "--repair")
	gate.awaitEqual(src.tables(t))
}
