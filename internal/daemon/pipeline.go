package daemon

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"sync/atomic"

	"github.com/ThreeDotsLabs/watermill"
	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/internal/clients"
	"github.com/driftgate/driftgate/internal/config"
	"github.com/driftgate/driftgate/internal/heartbeat"
	"github.com/driftgate/driftgate/processor"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sources"
	"github.com/driftgate/driftgate/sources/kafka"
)

// pipeline is this daemon's member of one consumer group.
type pipeline struct {
	daemon     *Daemon
	config     *config.Pipeline
	sinkTraits clients.SinkTraits
	// database is nil where there is no source.
	database clients.Database
	log      *slog.Logger

	// flow is nil until the pipeline has started, and locked says why it cannot yet.
	flow   atomic.Pointer[flow]
	locked atomic.Pointer[string]
	// events counts those that this member has written.
	events atomic.Int64
	// waiting has, by table, the time of the oldest record that the subscriber has not fetched.
	waiting atomic.Pointer[map[string]unfetched]
	// heartbeats is the last look at the connectors that succeeded.
	heartbeats atomic.Pointer[[]heartbeat.Connector]
	// brokersFailed is when such a look last found the brokers out of reach, in milliseconds since 1970.
	brokersFailed atomic.Int64
}

type flow struct {
	gate       *processor.Gate
	subscriber *kafka.Subscriber
}

func (p *pipeline) run(ctx context.Context) error {
	sink, err := p.openSink(ctx)
	if err != nil {
		return err
	}
	if biller, ok := sink.(sinks.Biller); ok {
		p.daemon.metrics.CountBilled(p.config.Name, biller)
	}
	deadLetters, err := p.daemon.cluster.DeadLetters(p.config)
	if err != nil {
		return err
	}
	defer deadLetters.Close()
	sideTopics, err := kafka.NewReader(p.daemon.cluster.Options())
	if err != nil {
		return err
	}
	defer sideTopics.Close()
	if p.database != nil {
		defer p.database.Close()
	}
	gate, err := p.newGate(sink, deadLetters, sideTopics)
	if err != nil {
		return err
	}
	defer gate.Close()
	subscriber, err := p.newSubscriber(gate)
	if err != nil {
		return err
	}
	defer subscriber.Close()
	return p.route(ctx, &flow{gate, subscriber})
}

func (p *pipeline) newGate(sink sinks.Sink, deadLetters sources.DeadLetters, sideTopics sources.Reader) (*processor.Gate, error) {
	d, c := p.daemon, clients.GateConfig(p.config)
	c.Member, c.Logger = d.options.Member, d.options.Logger
	c.Registry, c.Control, c.Sink, c.DeadLetters = d.registry, d.cluster.Control, sink, deadLetters
	c.Topics = func(ctx context.Context) ([]string, error) { return d.cluster.Topics(ctx, p.config) }
	c.SideTopics = sideTopics
	c.OnCommit = p.onCommit
	if p.database != nil {
		c.Source = d.cluster.Source(p.config, p.database)
		c.Source.Tick = d.options.SourceTick
	}
	return processor.NewGate(c)
}

func (p *pipeline) newSubscriber(gate *processor.Gate) (*kafka.Subscriber, error) {
	d, c := p.daemon, p.config
	client := append(d.cluster.Options(), kgo.WithHooks(d.metrics.KafkaHook(c.Name)))
	if d.options.KafkaHooks != nil {
		client = append(client, kgo.WithHooks(d.options.KafkaHooks(c.Name)...))
	}
	return kafka.NewSubscriber(kafka.SubscriberConfig{
		Client: client, Group: c.Group, InstanceID: c.InstanceID, ClientID: d.options.Member,
		Match: d.config.Reads(c), Ledger: gate, StartFrom: kafka.StartFrom(c.StartFrom),
		SessionTimeout: d.config.Kafka.SessionTimeout, FlushInterval: c.FlushInterval, BatchBytes: p.sinkTraits.BatchBytes, OffersBacklog: true,
		// A second member would have a file of its own, and each would get half of the tables.
		Undivided: p.sinkTraits.IsFile,
		OnOutage:  func(err error) { gate.ReportOutage("broker", d.config.Kafka.ExplainLogin(err)) },
		Logger:    p.log,
	})
}

// route passes batches through the gate until ctx ends.
func (p *pipeline) route(ctx context.Context, f *flow) error {
	quiet := map[slog.Level]slog.Level{slog.LevelInfo: slog.LevelDebug}
	router, err := message.NewRouter(message.RouterConfig{}, routerLog{ctx, watermill.NewSlogLoggerWithLevelMapping(p.log, quiet)})
	if err != nil {
		return err
	}
	router.AddConsumerHandler(p.config.Name, p.config.Source(), f.subscriber, f.gate.Write).AddMiddleware(f.gate.Middleware)
	p.flow.Store(f)
	p.log.Info("started", "member", p.daemon.options.Member, "group", p.config.Group, "topics", p.config.Source(), "sink", p.config.Sink.Type)
	if err := router.Run(ctx); err != nil {
		return err
	}
	if ctx.Err() == nil {
		return errors.New("the subscriber ended by itself")
	}
	p.log.Info("stopped")
	return nil
}

// routerLog drops the errors that the router reports of an orderly end.
type routerLog struct {
	ctx context.Context
	watermill.LoggerAdapter
}

func (l routerLog) Error(text string, err error, fields watermill.LogFields) {
	if l.ctx.Err() == nil && !errors.Is(err, context.Canceled) {
		l.LoggerAdapter.Error(text, err, fields)
	}
}

func (l routerLog) With(fields watermill.LogFields) watermill.LoggerAdapter {
	return routerLog{l.ctx, l.LoggerAdapter.With(fields)}
}

// outages gives the cause for each service that this member cannot reach.
func (p *pipeline) outages() map[string]string {
	outages := map[string]string{}
	if f := p.flow.Load(); f != nil {
		maps.Copy(outages, f.gate.Outages())
	} else if cause := p.locked.Load(); cause != nil {
		outages[warehouseComponent] = *cause
	}
	if cause := p.daemon.unreadable.Load(); cause != nil && outages["broker"] == "" {
		outages["broker"] = *cause
	}
	return outages
}
