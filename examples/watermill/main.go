// Command watermill puts the gate in front of a handler of its own, on Watermill's official Kafka subscriber.
//
//	KAFKA_BROKER=localhost:9092 REGISTRY_URL=http://localhost:8081 go run ./examples/watermill
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/IBM/sarama"
	"github.com/ThreeDotsLabs/watermill"
	wkafka "github.com/ThreeDotsLabs/watermill-kafka/v3/pkg/kafka"
	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/processor"
	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/registry"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sources/kafka"
	"github.com/driftgate/driftgate/sources/watermillkafka"
)

const pipeline, topic = "mailer", "shop.public.customers"

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Getenv("KAFKA_BROKER"), os.Getenv("REGISTRY_URL"))
	if stop(); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, broker, registryURL string) error {
	schemaRegistry, err := registry.New(registry.Config{URL: registryURL})
	if err != nil {
		return err
	}
	controlLog, err := kafka.NewControlLog([]kgo.Opt{kgo.SeedBrokers(broker)}, "driftgate.control")
	if err != nil {
		return err
	}
	defer controlLog.Close()
	gate, err := processor.NewGate(processor.Config{
		Pipeline: pipeline, Registry: schemaRegistry, Control: control.Follow(ctx, controlLog, nil), Record: watermillkafka.Record,
	})
	if err != nil {
		return err
	}
	defer gate.Close()

	settings := wkafka.DefaultSaramaSubscriberConfig()
	settings.Version, settings.Consumer.Offsets.Initial = sarama.V3_6_0_0, sarama.OffsetOldest
	subscriber, err := wkafka.NewSubscriber(wkafka.SubscriberConfig{
		Brokers: []string{broker}, ConsumerGroup: pipeline, Unmarshaler: wkafka.DefaultMarshaler{}, OverwriteSaramaConfig: settings,
	}, watermill.NopLogger{})
	if err != nil {
		return err
	}
	router := message.NewDefaultRouter(watermill.NopLogger{})
	router.AddMiddleware(gate.Middleware)
	router.AddConsumerHandler("mail", topic, subscriber, printChanges)
	return router.Run(ctx)
}

// printChanges only ever sees records whose schema the policy has accepted.
func printChanges(msg *message.Message) error {
	for change := range processor.Changes(msg) {
		line := fmt.Sprint(change.Op)
		for i, column := range change.Columns {
			if value := change.Values[i]; value.State() == schemas.Present {
				line += fmt.Sprintf(" %s=%s", column.Name, schemas.Format(column.Type, value))
			}
		}
		fmt.Println(line)
	}
	return nil
}
