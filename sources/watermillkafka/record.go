// Package watermillkafka lets the gate read the messages of Watermill's own Kafka subscriber:
//
//	gate, err := processor.NewGate(processor.Config{Record: watermillkafka.Record, ...})
//
// It is a package of its own so that processor does not depend on Sarama.
package watermillkafka

import (
	"maps"
	"slices"

	"github.com/ThreeDotsLabs/watermill-kafka/v3/pkg/kafka"
	"github.com/ThreeDotsLabs/watermill/message"

	"github.com/driftgate/driftgate/sources"
)

// Record is a processor.Config.Record, for a subscriber with the default unmarshaler.
func Record(msg *message.Message) (sources.Partition, sources.Record) {
	ctx := msg.Context()
	partition := sources.Partition{Topic: message.SubscribeTopicFromCtx(ctx)}
	partition.Number, _ = kafka.MessagePartitionFromCtx(ctx)
	record := sources.Record{Value: msg.Payload} // That of a tombstone is nil.
	record.Key, _ = kafka.MessageKeyFromCtx(ctx)
	record.Offset, _ = kafka.MessagePartitionOffsetFromCtx(ctx)
	record.Timestamp, _ = kafka.MessageTimestampFromCtx(ctx)
	for _, name := range slices.Sorted(maps.Keys(msg.Metadata)) {
		record.Headers = append(record.Headers, sources.Header{Key: name, Value: []byte(msg.Metadata[name])})
	}
	return partition, record
}
