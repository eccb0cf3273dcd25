package kafka

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/driftgate/driftgate/sources"
	"github.com/driftgate/driftgate/sources/kafka/internal/fetch"
	"github.com/driftgate/driftgate/sources/kafka/internal/partition"
)

// topic is what the brokers say of one topic. It is never changed once made.
type topic struct {
	name    string
	id      [16]byte
	leaders []partition.Leader // by partition
	err     error
}

// idText is the id as Kafka's own tools print it.
func (t topic) idText() string {
	if t.id == [16]byte{} {
		return ""
	}
	return base64.RawURLEncoding.EncodeToString(t.id[:])
}

func (t topic) sameLogs(other topic) bool {
	return t.name == other.name && t.id == other.id && len(t.leaders) == len(other.leaders)
}

// reader reads one of the topic's partitions from its leader.
func (t topic) reader(client *kgo.Client, number int32) fetch.Reader {
	return fetch.Reader{Client: client, Partition: sources.Partition{Topic: t.name, Number: number}, TopicID: t.id, Leader: t.leaders[number]}
}

func partitionsOf(topics ...topic) []sources.Partition {
	var all []sources.Partition
	for _, t := range topics {
		for number := range t.leaders {
			all = append(all, sources.Partition{Topic: t.name, Number: int32(number)})
		}
	}
	return all
}

func namesOf(topics []topic) []string {
	names := make([]string, len(topics))
	for i, t := range topics {
		names[i] = t.name
	}
	return names
}

func sortedTopics(topics map[string]topic) []topic {
	return slices.SortedFunc(maps.Values(topics), func(a, b topic) int { return cmp.Compare(a.name, b.name) })
}

func searchTopics(sorted []topic, name string) (topic, bool) {
	i, found := slices.BinarySearchFunc(sorted, name, func(t topic, name string) int { return cmp.Compare(t.name, name) })
	if !found {
		return topic{}, false
	}
	return sorted[i], true
}

func comparePartitions(a, b sources.Partition) int {
	return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Number, b.Number))
}

// listTopics asks a broker, never a cache, about the named topics, or about all
// but the internal ones. The result is sorted by name.
func listTopics(ctx context.Context, client *kgo.Client, names ...string) ([]topic, error) {
	req := kmsg.NewPtrMetadataRequest()
	for _, name := range names {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	resp, err := req.RequestWith(ctx, client)
	if err != nil {
		return nil, fmt.Errorf("list topics: %w", err)
	}
	var topics []topic
	for _, rt := range resp.Topics {
		if rt.Topic == nil || len(names) == 0 && isInternal(rt) {
			continue
		}
		t := topic{name: *rt.Topic, id: rt.TopicID, err: kerr.ErrorForCode(rt.ErrorCode)}
		slices.SortFunc(rt.Partitions, func(a, b kmsg.MetadataResponseTopicPartition) int {
			return cmp.Compare(a.Partition, b.Partition)
		})
		for _, p := range rt.Partitions {
			t.leaders = append(t.leaders, partition.Leader{Node: p.Leader, Epoch: p.LeaderEpoch})
		}
		if t.err == nil && len(t.leaders) == 0 {
			t.err = kerr.LeaderNotAvailable
		}
		topics = append(topics, t)
	}
	slices.SortFunc(topics, func(a, b topic) int { return cmp.Compare(a.name, b.name) })
	return topics, nil
}

// isInternal goes by name too: Debezium's __debezium-heartbeat topics and some brokers' own lack the flag.
func isInternal(t kmsg.MetadataResponseTopic) bool {
	return t.IsInternal || strings.HasPrefix(*t.Topic, "__")
}

// findTopic describes one topic. For a missing one the error is kerr.UnknownTopicOrPartition.
func findTopic(ctx context.Context, client *kgo.Client, name string) (topic, error) {
	topics, err := listTopics(ctx, client, name)
	if err != nil {
		return topic{}, err
	}
	if len(topics) != 1 {
		return topic{}, fmt.Errorf("asked about one topic, and the broker described %d", len(topics))
	}
	return topics[0], topics[0].err
}

// settings is the part of a topic's configuration that matters here. Zero means no limit, or not known.
type settings struct {
	retention       time.Duration
	tombstoneLife   time.Duration
	maxMessageBytes int64
	err             error
}

func listSettings(ctx context.Context, client *kgo.Client, names []string) (map[string]settings, error) {
	req := kmsg.NewPtrDescribeConfigsRequest()
	for _, name := range names {
		req.Resources = append(req.Resources, kmsg.DescribeConfigsRequestResource{
			ResourceType: kmsg.ConfigResourceTypeTopic,
			ResourceName: name,
			ConfigNames:  []string{"cleanup.policy", "retention.ms", "delete.retention.ms", "max.message.bytes"},
		})
	}
	resp, err := req.RequestWith(ctx, client)
	if err != nil && lacksCall(ctx, client, req.Key()) {
		return nil, nil // No setting is known.
	} else if err != nil {
		return nil, fmt.Errorf("describe topic settings: %w", err)
	}
	all := make(map[string]settings, len(names))
	for _, resource := range resp.Resources {
		all[resource.ResourceName] = parseSettings(resource)
	}
	return all, nil
}

// lacksCall reports whether the brokers say that they do not know a kind of request.
func lacksCall(ctx context.Context, client *kgo.Client, key int16) bool {
	known, err := kmsg.NewPtrApiVersionsRequest().RequestWith(ctx, client)
	return err == nil && len(known.ApiKeys) > 0 && !slices.ContainsFunc(known.ApiKeys, func(k kmsg.ApiVersionsResponseApiKey) bool { return k.ApiKey == key })
}

func parseSettings(resource kmsg.DescribeConfigsResponseResource) settings {
	values := map[string]string{}
	for _, config := range resource.Configs {
		if config.Value != nil {
			values[config.Name] = *config.Value
		}
	}
	number := func(name string) int64 {
		n, _ := strconv.ParseInt(values[name], 10, 64)
		return n
	}
	duration := func(name string) time.Duration {
		const century = 100 * 365 * 24 * time.Hour
		if ms := number(name); ms >= 0 && ms < century.Milliseconds() {
			return time.Duration(max(ms, 1)) * time.Millisecond
		}
		return 0
	}
	s := settings{maxMessageBytes: number("max.message.bytes"), err: kerr.ErrorForCode(resource.ErrorCode)}
	if strings.Contains(values["cleanup.policy"], "delete") && values["retention.ms"] != "" {
		s.retention = duration("retention.ms")
	}
	if strings.Contains(values["cleanup.policy"], "compact") && values["delete.retention.ms"] != "" {
		s.tombstoneLife = duration("delete.retention.ms")
	}
	return s
}
