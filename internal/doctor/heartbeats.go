package doctor

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/driftgate/driftgate/internal/config"
	"github.com/driftgate/driftgate/internal/heartbeat"
)

// checkHeartbeats says whether the death of a connector would show.
func (d *doctor) checkHeartbeats(ctx context.Context, p *config.Pipeline, tables []table) {
	const check, unseen = "heartbeats", ", so a dead connector looks like an idle one"
	if p.SourceSilence.Off {
		d.add(OK, check, "source_silence is off"+unseen, "")
		return
	}
	connectors, err := ask(ctx, func(ctx context.Context) ([]heartbeat.Connector, error) {
		return heartbeat.Probe{Config: d.config, Admin: d.admin, Reader: d.reader}.Look(ctx, p)
	})
	if err != nil {
		d.add(Warning, check, oneLine(err), "check that each partition has a leader, and run doctor again")
		return
	}
	d.addFor(unwatched(tables, connectors), Note, check, "found no heartbeat topic for these topics"+unseen,
		"set the connector's heartbeat.interval.ms, and grant Read on "+heartbeat.TopicPrefix+"PREFIX: Kafka hides the topics that a user may not describe. "+
			"If it has another name, give that as debezium.heartbeat_topic")
	for _, c := range connectors {
		switch {
		case c.State == heartbeat.Unreadable:
			d.add(Warning, check, "this user may not read a heartbeat topic"+unseen, "grant Read on it", c.Topic)
		case c.State == heartbeat.Unknown:
			d.add(Note, check, "there are too few heartbeats to tell when the next is due"+unseen,
				"check the connector's heartbeat.interval.ms, and wait for a few; or set source_silence", c.Topic)
		case c.State == heartbeat.Retired:
			d.add(OK, check, "a connector with another prefix has taken over the tables of "+c.Topic, "")
		case c.UsualGap >= c.Limit:
			d.add(Warning, check, fmt.Sprintf("heartbeats come every %s, and source_silence is %s, so a live connector will count as silent",
				c.UsualGap.Round(time.Second), c.Limit), "raise source_silence to three times that, or lower heartbeat.interval.ms", c.Topic)
		case c.State == heartbeat.Silent:
			d.add(Warning, check, c.Silence(), heartbeat.Advice, c.Topic)
		default:
			d.add(OK, check, fmt.Sprintf("the connector that writes %s is alive, and counts as silent after %s", c.Topic, c.Limit.Round(time.Second)), "")
		}
	}
}

// unwatched lists Debezium's topics for which no connector has heartbeats.
func unwatched(tables []table, connectors []heartbeat.Connector) (topics []string) {
	for _, t := range tables {
		if !t.plain && !slices.ContainsFunc(connectors, func(c heartbeat.Connector) bool { return slices.Contains(c.Feeds, t.topic) }) {
			topics = append(topics, t.topic)
		}
	}
	return topics
}
