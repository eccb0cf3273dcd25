// Package heartbeat tells, from Kafka alone, whether a pipeline's connectors are alive.
// A dead connector leaves no lag and no error, so its tables would pass for up to date.
package heartbeat

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/driftgate/driftgate/internal/config"
	"github.com/driftgate/driftgate/sources"
)

// State is what a connector's heartbeats say of it.
type State string

// The states.
const (
	Alive  State = "alive"
	Silent State = "silent"
	// Late means that its heartbeat is overdue, and it still has time to come back from an outage of the brokers.
	Late State = "late"
	// Unknown means that there are too few heartbeats to tell when the next is due.
	Unknown State = "unknown"
	// Retired means that it is silent, and a connector with another prefix has taken over its tables.
	Retired State = "retired"
	// Unreadable means that this client may not read the heartbeat topic.
	Unreadable State = "unreadable"
)

// Connector is one of a pipeline's connectors that has a heartbeat topic.
type Connector struct {
	Topic string `json:"topic"`
	State State  `json:"state"`
	// Last is the time of the last heartbeat. It is zero if the topic holds none.
	Last time.Time `json:"last,omitzero"`
	// Limit is how long it may send nothing, and UsualGap the median time between two recent heartbeats.
	Limit    time.Duration `json:"-"`
	UsualGap time.Duration `json:"-"`
	// Feeds are the topics of its tables that the pipeline reads.
	Feeds []string `json:"-"`

	// writes are the topics of all its tables.
	writes []string
}

// Silence words a silent connector in one line.
func (c Connector) Silence() string {
	if c.Last.IsZero() {
		return "the connector has sent no heartbeat for as long as " + c.Topic + " keeps them"
	}
	return fmt.Sprintf("the connector has sent no heartbeat to %s since %s", c.Topic, c.Last.UTC().Format("2006-01-02 15:04:05 UTC"))
}

// Advice is what to do about a silent connector.
const Advice = "check the connector and its task in Kafka Connect. If its source is only idle, raise source_silence; " +
	"if it is gone for good, or sends heartbeats no more, delete its heartbeat topic"

// Probe looks at the heartbeats of a configuration's pipelines. It keeps nothing between two looks.
type Probe struct {
	Config *config.Config
	Admin  *kadm.Client
	Reader sources.Reader
}

// Look judges each of a pipeline's connectors that has a heartbeat topic.
func (probe Probe) Look(ctx context.Context, p *config.Pipeline) ([]Connector, error) {
	if p.SourceSilence.Off {
		return nil, nil
	}
	now := time.Now() // before the reading, so that a slow broker makes no heartbeat look old
	listed, err := probe.Admin.ListTopics(ctx)
	if err != nil {
		return nil, fmt.Errorf("list the topics: %w", err)
	}
	topics := listed.Names()
	read := readBy(probe.Config, p, topics)
	connectors := find(topics, read, p.Debezium.HeartbeatTopic)
	for i := range connectors {
		if err := probe.judge(ctx, p, &connectors[i], read, now); err != nil {
			return nil, fmt.Errorf("look at the heartbeats in %s: %w", connectors[i].Topic, err)
		}
	}
	return connectors, nil
}

func (probe Probe) judge(ctx context.Context, p *config.Pipeline, c *Connector, read []string, now time.Time) error {
	recent, err := probe.recent(ctx, c.Topic)
	if errors.Is(err, sources.ErrUnreadable) {
		c.State = Unreadable
		return nil
	} else if err != nil {
		return err
	}
	c.Last = recent.last()
	c.UsualGap = recent.usualGap()
	c.Limit = recent.limit(p.SourceSilence)
	if c.Limit == 0 {
		c.State = Unknown
		return nil
	}
	c.State = Alive
	due := now.Add(-c.Limit)
	if c.Last.After(due) {
		return nil
	}
	// A snapshot sends rows and no heartbeats.
	if busy, err := probe.writtenSince(ctx, c.writes, due); busy || err != nil {
		return err
	}
	retired, err := probe.isRetired(ctx, p, *c, read)
	c.State = Silent
	if retired {
		c.State = Retired
	}
	return err
}

// Silences words each of the connectors that is silent.
func Silences(connectors []Connector) (lines []string) {
	for _, c := range connectors {
		if c.State == Silent {
			lines = append(lines, c.Silence())
		}
	}
	return lines
}

// Excuse makes the silent connectors late.
func Excuse(connectors []Connector) {
	for i := range connectors {
		if connectors[i].State == Silent {
			connectors[i].State = Late
		}
	}
}
