// Package kafka connects driftgate to Kafka through franz-go: a Watermill
// Subscriber whose messages carry a batch of one table, a plain Publisher, the
// control log and the dead-letter topic.
//
// Every constructor takes franz-go options for brokers, TLS, SASL and hooks, and
// does no I/O. The options may be given to several clients, and should say
// nothing about what to consume.
package kafka

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/internal/retry"
	"github.com/driftgate/driftgate/sources"
)

const (
	defaultBatchBytes     = 12 << 20
	overdraftBytes        = 32 << 20
	defaultSessionTimeout = 30 * time.Second

	// requestTimeout bounds one exchange with the brokers, so that an outage is noticed.
	requestTimeout = 10 * time.Second
	// refreshInterval is how often topics and the ends of their logs are listed.
	refreshInterval = 2 * time.Second
	// releaseTimeout is how long a revoke or Close waits for a message in flight.
	releaseTimeout = 3 * time.Second
	// retryDelay separates attempts at a request that failed.
	retryDelay = 250 * time.Millisecond
)

// newBackoff spaces out the attempts at something that may keep failing.
func newBackoff() retry.Backoff {
	return retry.Backoff{First: 20 * time.Millisecond, Max: 2 * time.Second}
}

// SubscriberConfig configures a Subscriber. Group, Match and Ledger are required.
type SubscriberConfig struct {
	// Client has the brokers, TLS, SASL and hooks.
	Client []kgo.Opt
	// Group is the consumer group whose members share the tables.
	Group string
	// InstanceID makes this a static member, which keeps its tables through a
	// restart that is shorter than SessionTimeout.
	InstanceID string
	// ClientID names this member to the brokers and in DescribeGroup.
	ClientID string
	// Match selects the topics to read. It never sees Kafka's internal topics.
	Match func(topic string) bool
	// Ledger groups topics into tables and owns their offsets.
	Ledger sources.Ledger
	// Undivided gives all the tables to one member, and leaves the others standing
	// by. It suits a warehouse that only one process can reach.
	Undivided bool
	// StartFrom sets each Log's Initial offset.
	StartFrom StartFrom
	// SessionTimeout is how long a silent member keeps its tables. The default is 30 s.
	SessionTimeout time.Duration
	// FlushInterval holds a table's batch until it is this old or full. With 0,
	// a batch is sent as soon as there is anything to send.
	FlushInterval time.Duration
	// OffersBacklog gives each batch a sources.Backlog, which speeds up a catch-up into PostgreSQL. The gate
	// then holds a message for up to 20 seconds, and writes many more records under it than its Runs have.
	OffersBacklog bool
	// BatchBytes is the size in memory of a full batch. The default is 12 MiB.
	BatchBytes int
	// BufferBytes is the budget for records in memory over all tables, sent or
	// not. The default is four times BatchBytes. Records that it has no room for
	// take turns at 32 MiB more, which all subscribers of a process share. Responses
	// that are being read take a few MiB for each broker, or one producer's batch.
	BufferBytes int
	// OnOutage is called with the cause when reading is held up, and with nil once
	// it no longer is. Calls do not overlap, and should return quickly. The
	// default logs both; a function given here has to do that itself.
	OnOutage func(error)
	// Logger defaults to slog.Default.
	Logger *slog.Logger
}

// StartFrom says where a first start reads from. The zero value is the earliest record.
type StartFrom struct {
	// Time starts at the first record at or after it.
	Time time.Time
	// Group starts at a group's offsets, which may be the subscriber's own group.
	// A partition for which it has none is read from the earliest record.
	Group string
}

func (c *SubscriberConfig) setDefaults() {
	c.SessionTimeout = cmp.Or(c.SessionTimeout, defaultSessionTimeout)
	c.BatchBytes = cmp.Or(c.BatchBytes, defaultBatchBytes)
	c.BufferBytes = cmp.Or(c.BufferBytes, 4*c.BatchBytes)
	c.Logger = cmp.Or(c.Logger, slog.Default()).With("group", c.Group)
	if c.OnOutage == nil {
		c.OnOutage = logOutage(c.Logger)
	}
}

// unitOf names what a topic must stay together with when the group is balanced.
func (c *SubscriberConfig) unitOf(topic string) (string, bool) {
	if c.Undivided {
		return "", true
	}
	return c.Ledger.TableOf(topic)
}

func (c *SubscriberConfig) validate() error {
	switch {
	case c.Group == "":
		return errors.New("no Group is set")
	case c.Match == nil:
		return errors.New("no Match is set")
	case c.Ledger == nil:
		return errors.New("no Ledger is set")
	case c.StartFrom.Group != "" && !c.StartFrom.Time.IsZero():
		return errors.New("StartFrom has both a time and a group: choose one")
	case c.SessionTimeout < 0 || c.FlushInterval < 0 || c.BatchBytes < 0 || c.BufferBytes < 0:
		return errors.New("a duration or a size is negative")
	}
	return nil
}

// newClient makes a client that gives up early, because its callers retry and report.
func newClient(user []kgo.Opt, own ...kgo.Opt) (*kgo.Client, error) {
	defaults := []kgo.Opt{kgo.ClientID("driftgate"), kgo.MetadataMinAge(retryDelay), kgo.RequestRetries(2)}
	client, err := kgo.NewClient(slices.Concat(defaults, user, own)...)
	if err != nil {
		return nil, fmt.Errorf("kafka client options: %w", err)
	}
	return client, nil
}
