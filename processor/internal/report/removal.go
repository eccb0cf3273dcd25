package report

import (
	"fmt"
	"maps"
	"slices"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/sources"
)

// UnreadTopicStop is the stop for a topic that was deleted with unread records, or may have been.
// It holds only its table, so that the others do not wait for one that may be retired.
func (t Table) UnreadTopicStop(deleted control.Message, topic string, unread int64) control.Message {
	m := t.about(control.Stop)
	m.ID = t.id("stop", deleted.ID)
	m.Reason = control.ReasonDataGap
	m.Action = policy.Pause
	m.Scope = policy.ScopeTable
	m.Drift = deleted.ID
	m.Summary = t.Route.Table + ": " + lostWith(topic, unread)
	m.Choices = []control.Choice{t.Offer(control.Resolution{AcceptGap: true}, "go on without what was unread in the topic")}
	return m
}

// IsUnreadTopicStop reports whether a stop came from UnreadTopicStop.
func IsUnreadTopicStop(stop control.Message) bool {
	return stop.Reason == control.ReasonDataGap && stop.Drift != ""
}

// StatusWithout reports the table's health once a topic is gone.
func (t Table) StatusWithout(health control.Health, topic string, unread int64) control.Message {
	health.Topics = maps.Clone(health.Topics)
	delete(health.Topics, topic)
	gap := lostWith(topic, unread) + "; to mend that, take a new snapshot of the source table"
	if unread > 0 && !slices.Contains(health.Incomplete, gap) {
		health.Incomplete = append(slices.Clip(health.Incomplete), gap)
	}
	m := t.about(control.TableStatus)
	m.Health = &health
	return m
}

func lostWith(topic string, unread int64) string {
	if unread == sources.UnknownUnread {
		return fmt.Sprintf("the topic %s was deleted while no member was watching it, so it may have had unread records", topic)
	}
	return fmt.Sprintf("the topic %s was deleted with unread records (%d)", topic, unread)
}

// WithLogs returns a health's Topics with those of the logs added. Only a deletion takes one away.
func WithLogs(topics map[string]string, logs []sources.Log) map[string]string {
	if len(topics)+len(logs) == 0 {
		return nil
	}
	all := map[string]string{}
	maps.Copy(all, topics)
	for _, log := range logs {
		all[log.Partition.Topic] = log.TopicID
	}
	return all
}
