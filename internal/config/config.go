// Package config reads driftgate.yaml. Every fault that it reports names the
// file and the line, and no secret.
package config

import (
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/driftgate/driftgate/processor/policy"
)

// Config is a whole configuration. Load and Parse check it and fill in the
// defaults; the tags also make the JSON Schema.
type Config struct {
	Kafka        Kafka      `yaml:"kafka" required:"true" doc:"The cluster that holds the data, control and dead-letter topics."`
	Registry     Registry   `yaml:"registry" doc:"The schema registry. Records in Connect's JSON form need none."`
	ControlTopic string     `yaml:"control_topic" doc:"The topic for drift events and commands. Default: driftgate.control."`
	HTTP         string     `yaml:"http" doc:"HOST:PORT for health checks and status, or off. Default: 127.0.0.1:9464."`
	Alerts       []Alert    `yaml:"alerts" doc:"Where to send alerts."`
	Pipelines    []Pipeline `yaml:"pipelines" required:"true" doc:"Each is one consumer group, one policy and one sink."`

	source *source
}

// HTTPOff is the value of Config.HTTP that turns the server off.
const HTTPOff = "off"

// Kafka says how to reach the cluster.
type Kafka struct {
	Brokers        []string      `yaml:"brokers" required:"true" doc:"Seed brokers, each as HOST:PORT."`
	TLS            *TLS          `yaml:"tls" doc:"true, or the files to use, turns TLS on."`
	SASL           *SASL         `yaml:"sasl" doc:"How to log in."`
	Rack           string        `yaml:"rack" doc:"This member's rack or zone, to read from a replica in the same one."`
	SessionTimeout time.Duration `yaml:"session_timeout" doc:"How long a silent member keeps its tables."`
}

// TLS holds the settings of a TLS client.
type TLS struct {
	CAFile             string `yaml:"ca_file" path:"true" doc:"PEM certificates to trust instead of the system's."`
	CertFile           string `yaml:"cert_file" path:"true" doc:"The client's PEM certificate, for mutual TLS."`
	KeyFile            string `yaml:"key_file" path:"true" doc:"The PEM key of cert_file."`
	ServerName         string `yaml:"server_name" doc:"The name to expect in the server's certificate."`
	InsecureSkipVerify bool   `yaml:"insecure_skip_verify" doc:"Accept any certificate."`
}

// Registry says how to reach the schema registry.
type Registry struct {
	URL        string `yaml:"url" doc:"The base of the Confluent-compatible API. With glue_region, another endpoint than that region's."`
	GlueRegion string `yaml:"glue_region" doc:"The AWS region, for records in Glue's framing. Credentials come by the usual AWS chain."`
	Auth       Auth   `yaml:"auth" doc:"A username and password, or the way to a bearer token."`
	TLS        *TLS   `yaml:"tls" doc:"Certificates for an https URL."`
	IDBytes    int    `yaml:"id_bytes" doc:"The size of the schema id before each record: 4 (default), or 8 for Apicurio 2's own framing."`
}

// Alert is one receiver of alerts.
type Alert struct {
	Type   string `yaml:"type" required:"true" enum:"webhook,slack" doc:"The kind of receiver."`
	URL    Secret `yaml:"url" required:"true" doc:"Where to post."`
	Secret Secret `yaml:"secret" doc:"The key that signs a webhook's requests."`
}

// Pipeline is one consumer group, one policy and one sink.
type Pipeline struct {
	Name            string        `yaml:"name" required:"true" doc:"The name that commands use."`
	Group           string        `yaml:"group" doc:"The consumer group. Default: the name."`
	InstanceID      string        `yaml:"instance_id" doc:"Turns on static membership. It must differ between members."`
	Topics          []string      `yaml:"topics" doc:"The topics to read. Give this or topic_pattern."`
	TopicPattern    string        `yaml:"topic_pattern" doc:"A regular expression that matches whole topic names."`
	Sink            Sink          `yaml:"sink" required:"true" doc:"The warehouse."`
	StartFrom       StartFrom     `yaml:"start_from" doc:"Where the first start reads: earliest (default), a time, or group:NAME."`
	FlushInterval   time.Duration `yaml:"flush_interval" doc:"How long to gather a table's records before writing them. Default: 5m for snowflake and bigquery, 10s for iceberg (1s with a path), else 0s."`
	SourceSilence   Silence       `yaml:"source_silence" doc:"How long a connector that has sent heartbeats may send nothing: a duration, off, or auto (default), which is at least 10m."`
	PauseGroups     []string      `yaml:"pause_groups" doc:"Other consumer groups that stop and go on with this pipeline."`
	DeadLetterTopic string        `yaml:"dead_letter_topic" doc:"Where rejected records go. Default: NAME.dlq."`
	Debezium        Debezium      `yaml:"debezium" doc:"Connector settings that the records do not reveal."`
	Database        *Database     `yaml:"source" doc:"The database that the connector reads, to compare the tables with."`
	Verify          Verify        `yaml:"verify" doc:"When the tables are compared with the source, and whether they are mended."`
	MaskKey         Secret        `yaml:"mask_key" doc:"The secret of mask_columns, of 32 bytes or more, usually given as ${VAR}."`
	policy.Policy   `yaml:",inline"`
}

// Debezium repeats settings of the connector.
type Debezium struct {
	BinaryHandlingMode          string `yaml:"binary_handling_mode" enum:"bytes,base64,base64-url-safe,hex" doc:"The connector's binary.handling.mode. Default: bytes."`
	UnavailableValuePlaceholder string `yaml:"unavailable_value_placeholder" doc:"The connector's unavailable.value.placeholder."`
	DeletedField                string `yaml:"deleted_field" doc:"The name that a transform has given to __deleted in flattened records."`
	HeartbeatTopic              string `yaml:"heartbeat_topic" doc:"The connector's heartbeat topic, where it is not __debezium-heartbeat.PREFIX for the prefix of the pipeline's topics."`
	NotificationTopic           string `yaml:"notification_topic" doc:"The connector's notification.sink.topic.name. With it, a rebuild from a snapshot swaps by itself."`
}

// StartFrom is where a pipeline's first start reads. Zero is the earliest record.
type StartFrom struct {
	Time  time.Time
	Group string
}

// UnmarshalText reads earliest, group:NAME, a time with a zone, or a date in UTC.
func (s *StartFrom) UnmarshalText(data []byte) error {
	text := strings.TrimSpace(string(data))
	if word, group, ok := strings.Cut(text, ":"); ok && strings.EqualFold(word, "group") && strings.TrimSpace(group) != "" {
		s.Group = strings.TrimSpace(group)
		return nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02 15:04:05Z07:00", time.DateOnly} {
		if at, err := time.Parse(layout, text); err == nil {
			s.Time = at
			return nil
		}
	}
	if strings.EqualFold(text, "earliest") {
		return nil
	}
	return fmt.Errorf("%q is no place to start; write earliest, group:NAME, or a time with its zone such as 2026-01-31T09:00:00Z", text)
}

// Secret is text that never prints. Convert it to a string to use it.
type Secret string

const redacted = "[redacted]"

// Format implements fmt.Formatter.
func (Secret) Format(f fmt.State, _ rune) { _, _ = f.Write([]byte(redacted)) }

// LogValue implements slog.LogValuer.
func (Secret) LogValue() slog.Value { return slog.StringValue(redacted) }

// MarshalText implements encoding.TextMarshaler.
func (Secret) MarshalText() ([]byte, error) { return []byte(redacted), nil }

// Source describes what a pipeline reads, for people.
func (p *Pipeline) Source() string {
	if p.TopicPattern != "" {
		return p.TopicPattern
	}
	return strings.Join(p.Topics, ",")
}

// Reads returns the test of whether a pipeline reads a topic.
func (c *Config) Reads(p *Pipeline) func(topic string) bool {
	own, pattern := c.OwnTopics(), regexp.MustCompile("^(?:"+p.TopicPattern+")$") // Parse has compiled it
	return func(topic string) bool {
		if slices.Contains(own, topic) || !slices.Contains(p.Topics, topic) && !pattern.MatchString(topic) {
			return false
		}
		_, routed := p.Route(topic)
		return routed
	}
}

// OwnTopics lists the control and dead-letter topics, which no pipeline reads as data.
func (c *Config) OwnTopics() []string {
	topics := []string{c.ControlTopic}
	for i := range c.Pipelines {
		topics = append(topics, c.Pipelines[i].DeadLetterTopic)
	}
	return topics
}

// Pipeline finds a pipeline by name.
func (c *Config) Pipeline(name string) (*Pipeline, error) {
	var names []string
	for i := range c.Pipelines {
		if c.Pipelines[i].Name == name {
			return &c.Pipelines[i], nil
		}
		names = append(names, c.Pipelines[i].Name)
	}
	return nil, Faults{{File: c.source.file, Problem: fmt.Sprintf("no pipeline is named %q%s", name, Suggest(name, names))}}
}
