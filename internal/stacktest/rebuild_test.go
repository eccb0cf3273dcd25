//go:build stack

package stacktest

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/testenv/stack"
)

func TestRebuildFromASnapshotSwapsByItself(t *testing.T) {
	t.Parallel()
	src := postgresSource(t)
	kafka, registry := stack.NewKafka(t, stack.KafkaOptions{}), stack.NewRegistry(t)
	connect := stack.NewConnect(t, kafka.Brokers(), stack.ConnectOptions{})
	settings := src.connectorSettings(t, registry.URL())
	settings["signal.data.collection"] = "public.debezium_signal"
	settings["incremental.snapshot.chunk.size"] = "100"
	settings["notification.enabled.channels"] = "sink"
	settings["notification.sink.topic.name"] = "shop.notifications"
	src.runScript(t, "source.sql")
	src.run(t, `CREATE TABLE debezium_signal (id text PRIMARY KEY, type text NOT NULL, data text);
		INSERT INTO customers SELECT n, n || '@example.com' FROM generate_series(10, 500) n`)
	config := sourcelessConfig(t) + "    debezium: {notification_topic: shop.notifications}\n"
	gate := startDaemon(t, config, kafka.Brokers()[0], registry.URL()+"/apis/ccompat/v7")
	require.NoError(t, connect.Register(t.Context(), "shop", settings))
	gate.awaitEqual(src.tables(t))

	// The old copy is then the larger, so only the notification of the rebuild's own signal can end it.
	gate.warehouse.run(t, "INSERT INTO public.customers (id, email) VALUES (1000, 'stray@example.com')")
	out, _, err := gate.cli("table", "rebuild", pipelineName, "public.customers", "--from-snapshot")
	require.NoError(t, err)
	src.run(t, regexp.MustCompile(`INSERT INTO .*;`).FindString(string(out)))
	gate.awaitEqual(src.tables(t))
}
