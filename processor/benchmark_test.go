package processor_test

import (
	"fmt"
	"log/slog"
	"testing"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/testenv/memsink"
	"github.com/driftgate/driftgate/processor"
	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/registry"
	"github.com/driftgate/driftgate/sources"
)

// BenchmarkSchemaChanges takes one table through a history in which each change replaces a column.
func BenchmarkSchemaChanges(b *testing.B) {
	for _, changes := range []int{50, 500} {
		b.Run(fmt.Sprint(changes), func(b *testing.B) {
			server := srfake.New()
			defer server.Close()
			connector, err := debeziumsim.NewConnector("shop", server.URL())
			require.NoError(b, err)
			var records []*kgo.Record
			for i := range changes {
				w, err := connector.Writer(b.Context(), people.Add(debeziumsim.Column{Name: fmt.Sprint("c", i), Type: debeziumsim.Int32, Nullable: true}))
				require.NoError(b, err)
				records = append(records, w.Insert(debeziumsim.Row{i % 10, "Lyon", i}))
			}
			client, err := registry.New(registry.Config{URL: server.URL()})
			require.NoError(b, err)
			for b.Loop() {
				writeAll(b, client, records)
			}
		})
	}
}

func writeAll(b *testing.B, client *registry.Client, records []*kgo.Record) {
	gate, err := processor.NewGate(processor.Config{
		Pipeline: "p", Registry: client, Sink: memsink.New(), Control: control.Follow(b.Context(), &control.MemoryLog{}, nil),
		Policy: policy.Policy{Settings: policy.Settings{Mode: policy.ModeReplace}}, Logger: slog.New(slog.DiscardHandler),
		Record: func(msg *message.Message) (sources.Partition, sources.Record) {
			return sources.Partition{Topic: people.Topic("shop")}, sources.Record{Key: []byte(msg.UUID), Value: msg.Payload}
		},
	})
	require.NoError(b, err)
	defer gate.Close()
	handler := gate.Middleware(func(msg *message.Message) ([]*message.Message, error) { return nil, gate.Write(msg) })
	for _, record := range records {
		_, err := handler(messageOf(b.Context(), record))
		require.NoError(b, err)
	}
}
