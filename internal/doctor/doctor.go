// Package doctor tests a configuration against Kafka, the registry and each sink. It changes nothing.
package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/internal/clients"
	"github.com/driftgate/driftgate/internal/config"
	"github.com/driftgate/driftgate/registry"
	"github.com/driftgate/driftgate/sources/kafka"
)

// Level says how bad a finding is.
type Level string

// The levels.
const (
	OK Level = "ok"
	// Note is a limit that may or may not touch this site's data.
	Note Level = "note"
	// Warning is a setting under which a change can go unseen, or data can be lost.
	Warning Level = "warning"
	// Error keeps a pipeline from running.
	Error Level = "error"
)

// Finding is the result of one check.
type Finding struct {
	Level Level `json:"level"`
	// Check is a stable code.
	Check    string `json:"check"`
	Pipeline string `json:"pipeline,omitempty"`
	Summary  string `json:"summary"`
	// Objects are all the topics, subjects or columns that the finding is about.
	Objects []string `json:"objects,omitempty"`
	// Fix is set unless the level is OK.
	Fix string `json:"fix,omitempty"`
}

// patience is how long one service gets for one question.
const patience = 10 * time.Second

type doctor struct {
	config   *config.Config
	options  []kgo.Opt
	client   *kgo.Client
	admin    *kadm.Client
	reader   *kafka.Reader
	registry *registry.Client
	// topics is nil if Kafka cannot be reached, and subjects if the registry cannot.
	topics   kadm.TopicDetails
	subjects map[string]bool
	brokers  int

	// pipeline names the one that is being checked, if any.
	pipeline string
	findings []Finding
}

// Run makes every check that the earlier ones leave possible. It fails only
// for a fault in the configuration, or because ctx has ended.
func Run(ctx context.Context, c *config.Config) (_ []Finding, err error) {
	if err := c.NeedAll(); err != nil {
		return nil, err
	}
	d := &doctor{config: c}
	if d.options, err = c.KafkaOptions(); err != nil {
		return nil, err
	}
	if d.registry, err = clients.NewRegistry(c); err != nil {
		return nil, err
	}
	if d.client, err = kgo.NewClient(d.options...); err != nil {
		return nil, fmt.Errorf("kafka: %w", err)
	}
	defer d.client.Close()
	if d.reader, err = kafka.NewReader(d.options); err != nil {
		return nil, err
	}
	defer d.reader.Close()
	d.admin = kadm.NewClient(d.client)
	if d.checkBrokers(ctx); d.topics != nil {
		d.checkOwnTopic(ctx, "control_topic", c.ControlTopic)
	}
	d.checkRegistry(ctx)
	for i := range c.Pipelines {
		d.checkPipeline(ctx, &c.Pipelines[i])
	}
	return d.findings, ctx.Err()
}

func (d *doctor) checkPipeline(ctx context.Context, p *config.Pipeline) {
	d.pipeline = p.Name
	var topics []string
	if d.topics != nil {
		topics = d.checkTopics(p)
		d.checkGroup(ctx, p)
		d.checkRetention(ctx, topics)
		d.checkOwnTopic(ctx, "dead_letter_topic", p.DeadLetterTopic)
	}
	if d.subjects != nil {
		d.checkCompatibility(ctx, p)
	}
	tables := d.checkSchemas(ctx, p, topics)
	d.checkNames(p, topics, tables)
	if d.topics != nil {
		d.checkHeartbeats(ctx, p, tables)
	}
	d.checkLosses(ctx, tables, d.checkSource(ctx, p, topics))
	if p.Sink.Type != config.NoSink {
		d.checkSink(ctx, p, tables)
	}
}

func (d *doctor) add(level Level, check, summary, fix string, objects ...string) {
	d.findings = append(d.findings, Finding{level, check, d.pipeline, summary, objects, fix})
}

// addFor adds a finding if it is true of any object.
func (d *doctor) addFor(objects []string, level Level, check, summary, fix string) {
	if len(objects) > 0 {
		d.add(level, check, summary, fix, objects...)
	}
}

// okUnlessFound says that a check has passed, if it has added nothing.
func (d *doctor) okUnlessFound(check, summary string) {
	if !slices.ContainsFunc(d.findings, func(f Finding) bool { return f.Check == check && f.Pipeline == d.pipeline }) {
		d.add(OK, check, summary, "")
	}
}

// ask gives one question its time.
func ask[T any](ctx context.Context, question func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return question(ctx)
}

func oneLine(err error) string { return strings.Join(strings.Fields(err.Error()), " ") }

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
