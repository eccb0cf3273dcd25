//go:build stack

package stacktest

import (
	"bytes"
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/internal/testenv/stack"
)

func TestPostgreSQLChangesUnderLoad(t *testing.T) {
	t.Parallel()
	changeUnderLoad(t, postgresSource(t))
}

func TestMySQLChangesUnderLoad(t *testing.T) {
	t.Parallel()
	changeUnderLoad(t, mysqlSource(t))
}

func TestMariaDBChangesUnderLoad(t *testing.T) {
	t.Parallel()
	changeUnderLoad(t, mariadbSource(t))
}

// changeUnderLoad runs the example's steps, and a rename, while writers are
// busy. Before the last step Connect is killed, and sends the others again.
func changeUnderLoad(t *testing.T, src source) {
	customers, orders := src.schema+".customers", src.schema+".orders"
	kafka, registry := stack.NewKafka(t, stack.KafkaOptions{}), stack.NewRegistry(t)
	// Offsets are flushed only when the connector stops, so the test decides what a kill repeats.
	connect := stack.NewConnect(t, kafka.Brokers(), stack.ConnectOptions{Settings: map[string]string{"offset.flush.interval.ms": "3600000"}})
	settings := src.connectorSettings(t, registry.URL())
	src.runScript(t, "source.sql")
	// As in the compose stack, driftgate may start before the topics exist.
	config := strings.Replace(src.config(t), "kafka:\n", "kafka:\n  session_timeout: 6s\n", 1) // A killed member's tables wait that long.
	gate := startDaemon(t, config, kafka.Brokers()[0], registry.URL()+"/apis/ccompat/v7")

	t.Log("snapshot")
	require.NoError(t, connect.Register(t.Context(), "shop", settings))
	gate.awaitEqual(src.tables(t))
	src.run(t, "INSERT INTO customers VALUES (4, 'streamed@example.com', NULL)")
	awaitInKafka(t, kafka, "shop."+customers, "streamed@example.com", 1)
	require.NoError(t, connect.Delete(t.Context(), "shop"))
	require.NoError(t, connect.Register(t.Context(), "shop", settings))

	t.Log("an added and a widened column pass")
	load := startLoad(t, src.database)
	load.letRun(t)
	overlap(t, src.database)
	src.runScript(t, "1-add-column.sql")
	load.coupons.Store(true)
	load.letRun(t)
	src.runScript(t, "2-widen-column.sql")
	load.bigPoints.Store(true)
	load.letRun(t)

	t.Log("a renamed column pauses")
	src.run(t, "ALTER TABLE customers RENAME COLUMN city TO town")
	requireHeld(t, gate, customers, "city")
	gate.resolve(drift{customers, "city", "--rename city=town"})

	t.Log("kill -9 of Connect")
	src.run(t, "INSERT INTO customers VALUES (5, 'repeated@example.com', 'Oslo')")
	awaitInKafka(t, kafka, "shop."+customers, "repeated@example.com", 1)
	connect.Kill()
	require.NoError(t, connect.Start())
	awaitInKafka(t, kafka, "shop."+customers, "repeated@example.com", 2)

	t.Log("a dropped column pauses")
	src.runScript(t, "3-drop-column.sql")
	requireHeld(t, gate, orders, "discount")
	gate.resolve(drift{orders, "discount", "--drop discount"})
	load.letRun(t)

	t.Log("damage to the warehouse is found and mended")
	requireDamageMended(t, gate, customers)

	t.Log("a repair of rows that are changing outlives a kill -9")
	repairThroughAKill(t, gate, orders)

	load.stop()
	gate.awaitEqual(src.tables(t))
	gate.verify(0)
	t.Logf("equal after %d transactions", load.commits.Load())
}

// requireHeld waits for a pause, and checks that the warehouse still has the column that the source lost.
func requireHeld(t *testing.T, gate *daemon, table, column string) {
	t.Helper()
	gate.awaitPause()
	held, err := gate.warehouse.read(t.Context(), table)
	require.NoError(t, err)
	require.Contains(t, columnNames(held), column)
}

// awaitInKafka waits until that many records of the topic hold the text.
func awaitInKafka(t *testing.T, kafka *stack.Kafka, topic, text string, times int) {
	t.Helper()
	client, err := kgo.NewClient(kgo.SeedBrokers(kafka.Brokers()...), kgo.ConsumeTopics(topic))
	require.NoError(t, err)
	defer client.Close()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	for seen := 0; seen < times; {
		require.NoError(t, ctx.Err(), "%s holds %q %d times, not %d", topic, text, seen, times)
		for _, record := range client.PollFetches(ctx).Records() {
			if bytes.Contains(record.Value, []byte(text)) {
				seen++
			}
		}
	}
}
