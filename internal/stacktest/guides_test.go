//go:build stack

package stacktest

import (
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/testenv/pgtest"
	"github.com/driftgate/driftgate/internal/testenv/stack"
	"github.com/driftgate/driftgate/internal/testenv/stack/child"
)

// readersShell has what the guides take for granted: real Debezium on the example shop, and empty databases.
func readersShell(t *testing.T) *shell {
	server := pgtest.Private(t, "wal_level=logical", "fsync=off")
	src := source{database: openPostgres(t, server.DSN()), connector: map[string]string{"database.port": strconv.Itoa(server.Port())}, scripts: example}
	src.runScript(t, "source.sql")
	kafka, registry := stack.NewKafka(t, stack.KafkaOptions{}), stack.NewRegistry(t)
	connect := stack.NewConnect(t, kafka.Brokers(), stack.ConnectOptions{})
	require.NoError(t, connect.Register(t.Context(), "shop", src.connectorSettings(t, registry.URL())))
	program, err := buildProgram()
	require.NoError(t, err)
	port, err := child.FreePort()
	require.NoError(t, err)
	warehouse := pgtest.DSN(t)
	address, err := url.Parse(warehouse)
	require.NoError(t, err)
	return newShell(t, "PATH="+filepath.Dir(program)+":"+filepath.Dir(stack.Program(t, "dbt", "dbt"))+":"+os.Getenv("PATH"),
		"KAFKA_BROKER="+kafka.Brokers()[0], "REGISTRY_URL="+registry.URL(), "HTTP_ADDRESS="+child.Address(port),
		"SOURCE_DSN="+server.DSN(), "SCRATCH_DSN="+pgtest.DSN(t), "WAREHOUSE_DSN="+warehouse,
		"WAREHOUSE_HOST="+address.Hostname(), "WAREHOUSE_PORT="+address.Port(), "WAREHOUSE_DATABASE="+address.Path[1:],
		"DO_NOT_TRACK=1", "DBT_VERSION_CHECK=false")
}

func TestWatermillGuide(t *testing.T) {
	t.Parallel()
	sh := readersShell(t)
	out, err := exec.CommandContext(t.Context(), "go", "build", "-o", filepath.Join(sh.dir, "mailer"), repository+"/examples/watermill").CombinedOutput()
	require.NoError(t, err, "%s", out)
	sh.expect("PATH=$PWD:$PATH", "")
	sh.follow("watermill.md")
}

// TestGuides follows the others, one after the other.
func TestGuides(t *testing.T) {
	t.Parallel()
	sh := readersShell(t)
	sh.follow("first-pipeline.md")
	sh.follow("querying.md")
	checkModel(sh)
	sh.follow("on-call.md")
	sh.follow("migrations.md")
	sh.follow("private-data.md")
	sh.expect("PATH="+filepath.Dir(stack.Program(t, "pyiceberg", "python"))+":$PATH", "")
	sh.follow("iceberg.md")
}

// checkModel takes the guide's model through all that writes rows out of the source's order.
func checkModel(sh *shell) {
	const (
		driftgate = "driftgate -c analytics.yaml "
		catchUp   = driftgate + "run --until-idle 2>analytics.log"
		columns   = "SELECT id, status, total, "
	)
	sql := func(dsn, statement string) { sh.expect(fmt.Sprintf(`psql -q "$%s" -c "%s"`, dsn, statement), "") }
	arrived := func(status string) {
		sh.expect(`psql -At "$WAREHOUSE_DSN" -c "SELECT status FROM orders WHERE id = 2"`, status)
		sh.expect(catchUp, "…")
	}
	equalsFullRefresh := func(rows string) {
		sh.expect("dbt run", "…INSERT 0 "+rows+"…")
		model, whole := columns+"is_deleted, _dg_synced_at FROM marts.order_facts", columns+"_dg_deleted, _dg_synced_at FROM raw.orders"
		sh.expect(fmt.Sprintf(`psql -At "$WAREHOUSE_DSN" -c "(%s EXCEPT ALL %s) UNION ALL (%[2]s EXCEPT ALL %[1]s)"`, model, whole), "")
	}

	// A letter that is replayed after a later row was taken.
	sh.expect(`sed -i 's/write_mode: soft_delete/&\n    on_bad_record: reject/' analytics.yaml`, "")
	sql("WAREHOUSE_DSN", "ALTER TABLE raw.orders ADD CONSTRAINT known CHECK (status <> 'lost')")
	sql("SOURCE_DSN", "UPDATE orders SET status = 'lost' WHERE id = 1; UPDATE orders SET status = 'packed' WHERE id = 2")
	arrived("packed")
	equalsFullRefresh("1")
	_, code := sh.run("dbt source freshness")
	require.NotZero(sh.t, code, "a table with a dead letter is not whole")
	sql("WAREHOUSE_DSN", "ALTER TABLE raw.orders DROP CONSTRAINT known")
	sh.expect(driftgate+"dlq replay raw && "+catchUp, "…")
	equalsFullRefresh("1")

	sql("WAREHOUSE_DSN", "UPDATE raw.orders SET total = 0 WHERE id = 2")
	sh.expect(driftgate+"verify raw --repair", "…1 mended…")
	equalsFullRefresh("1")

	sh.expect(driftgate+"table rebuild raw public.orders --force && "+catchUp+" && "+driftgate+"verify raw", "…1 equal…")
	equalsFullRefresh("3")
	// The next guides expect the example's rows.
	sql("SOURCE_DSN", "INSERT INTO orders (id, customer_id, total) VALUES (3, 3, 7.25)")
}
