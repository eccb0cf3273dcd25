package processor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/internal/executor"
	"github.com/driftgate/driftgate/processor/internal/mask"
	"github.com/driftgate/driftgate/processor/internal/report"
	"github.com/driftgate/driftgate/processor/internal/sidetopics"
	"github.com/driftgate/driftgate/processor/internal/store"
	"github.com/driftgate/driftgate/processor/internal/verify"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/registry"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sources"
)

// Config sets up a Gate. Pipeline, Registry and Control are required.
type Config struct {
	Pipeline string
	// Group is the name by which other pipelines' pause_groups know this one; by default Pipeline.
	Group string
	// Member names this process in events; by default its host and process id.
	Member string
	Policy policy.Policy
	// MaskKey is the secret of the policy's masks, of 32 bytes or more. Check and Rehearse need none.
	MaskKey  []byte
	Registry *registry.Client
	Control  *control.Follower

	// Sink keeps rows, offsets and schema history. With none, the gate only guards
	// its handler, at least once, and keeps the history on the control topic.
	Sink sinks.Sink
	// DeadLetters keeps rejected records. With none, a verdict of reject pauses.
	DeadLetters sources.DeadLetters
	// PauseGroups are the other consumer groups that stop and go on with this pipeline.
	PauseGroups []string

	// Topics lists the topics that the pipeline reads now. With it, the rule
	// table_added spares those of the first start, and a stop whose topic is gone can be lifted.
	Topics func(context.Context) ([]string, error)
	// NamedTopics are those that the configuration names, which table_added spares too.
	NamedTopics []string

	// SideTopics, if set, reads the topics that the connector writes beside its tables'.
	SideTopics sources.Reader
	// NotificationTopic is Debezium's notification.sink.topic.name. With it and SideTopics, a rebuild from a snapshot swaps by itself.
	NotificationTopic string
	// Placeholder is Debezium's unavailable.value.placeholder, where that is not the default.
	Placeholder string
	// Binary is Debezium's binary.handling.mode, where that is not bytes.
	Binary string
	// DeletedField is the name that a transform has given to __deleted in flattened records.
	DeletedField string

	// Source, if set, is the database that the connector reads. It needs a Sink.
	Source *Source

	// Record reads a message that is a single record. By default the topic is the
	// subscription's, the value is the payload, the key is the metadata
	// KeyMetadata, and the other metadata are the headers. The offset is ignored.
	Record func(*message.Message) (sources.Partition, sources.Record)
	// OnCommit, if set, is called after each transaction, from many goroutines.
	OnCommit func(Commit)
	Logger   *slog.Logger
}

// KeyMetadata is the metadata that holds a single record's key.
const KeyMetadata = "driftgate_key"

// Commit describes one transaction, for metrics.
type Commit struct {
	Table string
	// Events counts the records that were written, by operation.
	Events map[schemas.Op]int
	// Rejected counts dead letters, and Skipped the records that change no row.
	Rejected, Skipped int
	// Unavailable counts the large values that were stored nowhere.
	Unavailable int
	// SourceTime is the source's commit time of the latest record, if it gave one.
	SourceTime time.Time
	// Decoding and Writing are the time spent in the gate and in the sink.
	Decoding, Writing time.Duration
}

func (c *Config) setDefaults() {
	c.Group = cmp.Or(c.Group, c.Pipeline)
	if c.Member == "" {
		host, _ := os.Hostname()
		c.Member = fmt.Sprintf("%s-%d", host, os.Getpid())
	}
	if c.Record == nil {
		c.Record = recordOf
	}
	if c.OnCommit == nil {
		c.OnCommit = func(Commit) {}
	}
	c.Logger = cmp.Or(c.Logger, slog.Default()).With("pipeline", c.Pipeline)
}

func (c *Config) validate() error {
	switch {
	case c.Pipeline == "":
		return errors.New("processor: Config.Pipeline is empty; name the pipeline")
	case c.Registry == nil:
		return errors.New("processor: Config.Registry is nil; make one with registry.New")
	case c.Control == nil:
		return errors.New("processor: Config.Control is nil; make one with control.Follow")
	case len(c.MaskKey) > 0 && len(c.MaskKey) < mask.MinKeyBytes:
		return fmt.Errorf("processor: Config.MaskKey has %d bytes, and needs %d", len(c.MaskKey), mask.MinKeyBytes)
	case c.Source != nil && (c.Sink == nil || c.Source.Database == nil || c.Source.Logs == nil):
		return errors.New("processor: Config.Source needs a Database, Logs and a Config.Sink")
	}
	if err := c.Policy.Validate(); err != nil {
		return fmt.Errorf("processor: Config.Policy: %w", err)
	}
	return nil
}

// pipeline returns what the gate's tables share.
func (c *Config) pipeline() *executor.Pipeline {
	p := &executor.Pipeline{
		Name: c.Pipeline, Group: c.Group, Member: c.Member, Policy: c.Policy, MaskKey: mask.NewKey(c.MaskKey),
		PauseGroups: c.PauseGroups, NamedTopics: c.NamedTopics, Placeholder: c.Placeholder, Binary: c.Binary, DeletedField: c.DeletedField,
		Registry: c.Registry, DeadLetters: c.DeadLetters, Publisher: report.Publisher{Control: c.Control, Logger: c.Logger},
		Warehouse: store.OnControlTopic(c.Control), OnCommit: c.committed,
		SideTopics: sidetopics.New(sidetopics.Config{Reader: c.SideTopics, Registry: c.Registry, Notifications: c.NotificationTopic, Logger: c.Logger}),
	}
	if c.Sink != nil {
		p.Warehouse = store.InSink(c.Sink)
	}
	if c.Source != nil {
		p.Catalog = &executor.Catalog{Source: verify.Guarded(c.Source.Database)}
	}
	if p.Warehouse.HoldsRows() && !p.Warehouse.Metered() {
		p.MinSplit = executor.DefaultMinSplit
		p.Paged, _ = c.Sink.(sinks.Paged)
	}
	return p
}

func (c *Config) committed(commit executor.Commit) {
	c.Logger.Debug("committed", "table", commit.Table, "decoded_ahead", commit.DecodedAhead, "packed", commit.Packed, "decoding", commit.Decoding, "writing", commit.Writing)
	c.OnCommit(Commit{
		Table: commit.Table, Events: commit.Events, Rejected: commit.Rejected, Skipped: commit.Skipped, Unavailable: commit.Unavailable,
		SourceTime: commit.SourceTime, Decoding: commit.Decoding, Writing: commit.Writing,
	})
}

func recordOf(msg *message.Message) (sources.Partition, sources.Record) {
	record := sources.Record{Timestamp: time.Now()}
	if len(msg.Payload) > 0 {
		record.Value = msg.Payload
	}
	for name, value := range msg.Metadata {
		if name == KeyMetadata {
			record.Key = []byte(value)
		} else {
			record.Headers = append(record.Headers, sources.Header{Key: name, Value: []byte(value)})
		}
	}
	return sources.Partition{Topic: message.SubscribeTopicFromCtx(msg.Context())}, record
}
