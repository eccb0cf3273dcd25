package kafka_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/processor"
	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/registry"
	"github.com/driftgate/driftgate/sources"
	"github.com/driftgate/driftgate/sources/kafka"
)

// A Subscriber reads from where its Ledger says, and the gate is one. In a
// program, a Watermill router takes the messages through Gate.Middleware.
func Example() {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	broker := kfake.MustCluster(kfake.SeedTopics(1, "shop.public.orders")) // stands in for Kafka
	defer broker.Close()
	client := []kgo.Opt{kgo.SeedBrokers(broker.ListenAddrs()...)}
	quiet := slog.New(slog.DiscardHandler)

	publisher, err := kafka.NewPublisher(client)
	if err != nil {
		log.Fatal(err)
	}
	defer publisher.Close()
	if err := publisher.Publish("shop.public.orders", message.NewMessage("1", []byte("a")), message.NewMessage("2", []byte("b"))); err != nil {
		log.Fatal(err)
	}

	controlLog, err := kafka.NewControlLog(client, "driftgate.control")
	if err != nil {
		log.Fatal(err)
	}
	defer controlLog.Close()
	follower := control.Follow(ctx, controlLog, nil)
	defer func() {
		cancel()
		<-follower.Done()
	}()
	schemaRegistry, err := registry.New(registry.Config{})
	if err != nil {
		log.Fatal(err)
	}
	gate, err := processor.NewGate(processor.Config{
		Pipeline: "shop", Registry: schemaRegistry, Control: follower, Logger: quiet,
	})
	if err != nil {
		log.Fatal(err)
	}
	defer gate.Close()

	subscriber, err := kafka.NewSubscriber(kafka.SubscriberConfig{
		Client: client, Group: "shop", Ledger: gate, Logger: quiet,
		Match: func(topic string) bool { return topic == "shop.public.orders" },
	})
	if err != nil {
		log.Fatal(err)
	}
	defer subscriber.Close()
	messages, err := subscriber.Subscribe(ctx, "")
	if err != nil {
		log.Fatal(err)
	}
	msg := <-messages
	batch := sources.BatchFrom(msg.Context())
	fmt.Printf("%s starts with %q\n", batch.Table, batch.Runs[0].Records[0].Value)
	msg.Nack()
	// Output: public.orders starts with "a"
}
