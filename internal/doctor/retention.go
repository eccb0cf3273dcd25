package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

// weekend is how long a pause may go unnoticed.
const weekend = 72 * time.Hour

// roomForSnapshots is far more than a snapshot of the control topic and the messages until the next one take.
const roomForSnapshots = 256 << 20

// settings are one topic's.
type settings map[string]string

func (s settings) cleans(policy string) bool { return strings.Contains(s["cleanup.policy"], policy) }

// limit returns a setting's number, and false if it is unlimited or unknown.
func (s settings) limit(name string) (int64, bool) {
	n, err := strconv.ParseInt(s[name], 10, 64)
	return n, err == nil && n >= 0
}

func (s settings) shorterThanWeekend(name string) (time.Duration, bool) {
	millis, limited := s.limit(name)
	return time.Duration(millis) * time.Millisecond, limited && millis < weekend.Milliseconds()
}

func (d *doctor) settingsOf(ctx context.Context, topics ...string) (map[string]settings, error) {
	described, err := ask(ctx, func(ctx context.Context) (kadm.ResourceConfigs, error) {
		return d.admin.DescribeTopicConfigs(ctx, topics...)
	})
	all := map[string]settings{}
	for _, topic := range described {
		all[topic.Name], err = settings{}, cmp.Or(err, topic.Err)
		for _, c := range topic.Configs {
			all[topic.Name][c.Key] = c.MaybeValue()
		}
	}
	return all, err
}

func (d *doctor) checkRetention(ctx context.Context, topics []string) {
	if len(topics) == 0 {
		return
	}
	all, err := d.settingsOf(ctx, topics...)
	if err != nil {
		d.add(Warning, "retention", "cannot read the topics' settings, so no pause will warn of retention: "+oneLine(err), "grant DescribeConfigs on the topics")
	}
	var short, bounded, compacted []string
	for _, topic := range topics {
		s := all[topic]
		if kept, isShort := s.shorterThanWeekend("retention.ms"); isShort && s.cleans("delete") {
			short = append(short, fmt.Sprintf("%s (%s)", topic, kept))
		}
		if bytes, limited := s.limit("retention.bytes"); limited && s.cleans("delete") {
			bounded = append(bounded, fmt.Sprintf("%s (%d bytes)", topic, bytes))
		}
		if kept, isShort := s.shorterThanWeekend("delete.retention.ms"); isShort && s.cleans("compact") {
			compacted = append(compacted, fmt.Sprintf("%s (%s)", topic, kept))
		}
	}
	d.addFor(short, Warning, "retention", "records are kept for less than 3 days, and a longer pause ends in DATA_GAP",
		"raise retention.ms on these topics, and the connector's topic.creation.default.retention.ms")
	d.addFor(bounded, Warning, "retention", "records are removed by size, which can end a pause in DATA_GAP with no warning",
		"set retention.bytes=-1 on these topics")
	d.addFor(compacted, Warning, "retention", "compaction keeps deletes for less than 3 days, and a longer pause ends in DATA_GAP",
		"raise delete.retention.ms on these topics")
	d.okUnlessFound("retention", "every topic keeps its records for 3 days or more")
}

// checkOwnTopic checks the control topic or a dead-letter topic. The check is named after its key in the configuration.
func (d *doctor) checkOwnTopic(ctx context.Context, check, name string) {
	const forEver = "cleanup.policy=delete, retention.ms=-1 and retention.bytes=-1"
	isControl := name == d.config.ControlTopic
	topic, exists := d.topics[name]
	if !exists {
		d.checkCreation(ctx, check, name, "create it with one partition, "+forEver+", and grant Read and Write on it")
		return
	}
	if lacks(topic.AuthorizedOperations, kadm.OpRead) || lacks(topic.AuthorizedOperations, kadm.OpWrite) {
		d.add(Error, check, "this user may not both read and write "+name, "grant Read and Write on it")
	}
	if isControl && len(topic.Partitions) != 1 {
		d.add(Error, check, fmt.Sprintf("%s has %d partitions, and only one keeps its messages in order", name, len(topic.Partitions)),
			"recreate it with one partition, or name another topic in control_topic")
	}
	all, err := d.settingsOf(ctx, name)
	_, byTime := all[name].limit("retention.ms")
	bytes, bySize := all[name].limit("retention.bytes")
	kept, isShort := all[name].shorterThanWeekend("retention.ms")
	fine := name + " is writable and kept for ever"
	switch {
	case err != nil:
		d.add(Warning, check, fmt.Sprintf("cannot read the settings of %s: %s", name, oneLine(err)), "grant DescribeConfigs on it")
	case all[name].cleans("compact"):
		d.add(Error, check, name+" is compacted, so it refuses or removes what driftgate writes", "set "+forEver)
	case isControl && isShort:
		d.add(Warning, check, fmt.Sprintf("%s keeps its messages for %s; if no member runs for most of that time, every table stops with STATE_LOST", name, kept),
			"raise retention.ms to 3 days or more")
	case isControl && bySize && bytes < roomForSnapshots:
		d.add(Warning, check, fmt.Sprintf("%s keeps %d bytes; if its last snapshot goes, every table stops with STATE_LOST", name, bytes),
			fmt.Sprintf("raise retention.bytes to %d or more", roomForSnapshots))
	case isControl && (byTime || bySize):
		fine = name + " is writable; its retention is limited, which is safe if every member and follower is of a release that has snapshots"
	case byTime || bySize:
		d.add(Warning, check, name+" does not keep rejected records for ever", "set "+forEver)
	}
	if len(topic.Partitions) > 0 && len(topic.Partitions[0].Replicas) == 1 && d.brokers > 1 {
		d.add(Warning, check, name+" has one replica, so it goes down with one broker", "raise its replication factor with kafka-reassign-partitions")
	}
	d.okUnlessFound(check, fine)
}

func (d *doctor) checkCreation(ctx context.Context, check, name, fix string) {
	answers, err := ask(ctx, func(ctx context.Context) (kadm.CreateTopicResponses, error) {
		return d.admin.ValidateCreateTopics(ctx, 1, -1, map[string]*string{"retention.ms": new("-1")}, name)
	})
	if err = cmp.Or(err, answers.Error()); errors.Is(err, kerr.PolicyViolation) || errors.Is(err, kerr.InvalidConfig) {
		d.add(Warning, check, fmt.Sprintf("the brokers refuse to keep %s for ever, so it will be created with 90 days or else 7: %s", name, oneLine(err)),
			"keep a member running, and replay dead letters within that time; or "+fix)
		return
	} else if err != nil {
		d.add(Error, check, fmt.Sprintf("%s is missing or hidden, and cannot be created: %s", name, oneLine(err)), fix)
		return
	}
	d.add(OK, check, name+" will be created when it is needed", "")
}
