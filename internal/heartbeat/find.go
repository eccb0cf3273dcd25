package heartbeat

import (
	"slices"
	"strings"

	"github.com/driftgate/driftgate/internal/config"
)

// TopicPrefix comes before a connector's topic.prefix in the name of its heartbeat topic.
const TopicPrefix = "__debezium-heartbeat."

// readBy returns the topics that a pipeline reads. No pattern matches Kafka's own, or the heartbeats'.
func readBy(c *config.Config, p *config.Pipeline, topics []string) []string {
	reads := c.Reads(p)
	return slices.DeleteFunc(slices.Clone(topics), func(topic string) bool {
		return strings.HasPrefix(topic, "__") || topic == p.Debezium.HeartbeatTopic || !reads(topic)
	})
}

// find returns the connectors that write any of the topics in read, and have a heartbeat topic.
// Both lists are sorted. named is the heartbeat topic that the configuration gives, if any.
func find(topics, read []string, named string) (connectors []Connector) {
	if named != "" {
		if !has(topics, named) {
			return nil
		}
		return []Connector{{Topic: named, Feeds: read, writes: read}}
	}
	byHeartbeat := map[string][]string{}
	for _, topic := range topics {
		heartbeats := heartbeatTopicOf(topic, topics)
		byHeartbeat[heartbeats] = append(byHeartbeat[heartbeats], topic)
	}
	for _, topic := range topics {
		writes := byHeartbeat[topic]
		feeds := slices.DeleteFunc(slices.Clone(writes), func(topic string) bool { return !has(read, topic) })
		if len(feeds) > 0 {
			connectors = append(connectors, Connector{Topic: topic, Feeds: feeds, writes: writes})
		}
	}
	return connectors
}

// heartbeatTopicOf returns the heartbeat topic of the connector that writes a table's topic, or "".
// A prefix may have dots, so the parts of the name are counted from its end.
func heartbeatTopicOf(topic string, topics []string) string {
	if strings.HasPrefix(topic, "__") {
		return ""
	}
	if heartbeats := TopicPrefix + withoutLast(2, topic); has(topics, heartbeats) {
		return heartbeats
	}
	// SQL Server's names have a third part. Its DDL topic tells that from a longer prefix, whose connector sends no heartbeats.
	if prefix := withoutLast(3, topic); has(topics, TopicPrefix+prefix) && has(topics, prefix) && !has(topics, withoutLast(2, topic)) {
		return TopicPrefix + prefix
	}
	return ""
}

func withoutLast(n int, topic string) string {
	parts := strings.Split(topic, ".")
	return strings.Join(parts[:max(len(parts)-n, 0)], ".")
}

func has(sorted []string, topic string) bool {
	_, found := slices.BinarySearch(sorted, topic)
	return found
}
