package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/sources"
)

const stateStable = "Stable"

// GroupStatus is what Kafka alone can tell of a consumer group.
type GroupStatus struct {
	// State is the coordinator's word, such as Stable or Empty. It is Dead for a group that does not exist.
	State      string
	Members    []GroupMember
	Partitions []GroupPartition
}

// GroupMember is one member of a group.
type GroupMember struct {
	ID, InstanceID, ClientID, Host string
	// Topics are those of which it has partitions.
	Topics []string
}

// GroupPartition is a group's progress in one partition.
type GroupPartition struct {
	Partition sources.Partition
	// Committed is -1 if the group has no offset. Lag then counts from Start.
	Committed, Start, End, Lag int64
	// Rate is in events a second, or 0 if no member has reported one lately.
	Rate float64
	// Throttled says that a quota has held its member back lately.
	Throttled bool
}

// DescribeGroup reports on a group and on the topics that match. With a nil
// match, those are the topics for which the group has offsets.
func DescribeGroup(ctx context.Context, client []kgo.Opt, group string, match func(topic string) bool) (GroupStatus, error) {
	cl, err := newClient(client)
	if err != nil {
		return GroupStatus{}, err
	}
	defer cl.Close()
	topics, err := listTopics(ctx, cl)
	if err != nil {
		return GroupStatus{}, fmt.Errorf("describe group %q: %w", group, err)
	}
	status, err := describeMembers(ctx, cl, group)
	if err != nil {
		return GroupStatus{}, err
	}
	commits, err := groupOffsets(ctx, cl, group)
	if err != nil {
		return GroupStatus{}, err
	}
	if match == nil {
		match = func(topic string) bool { return len(commits[topic]) > 0 }
	}
	topics = slices.DeleteFunc(topics, func(t topic) bool { return !match(t.name) })
	listed := listBounds(ctx, cl, topics)
	for _, p := range partitionsOf(topics...) {
		commit, commitErr := commitOf(commits, p)
		start, end, err := listed.of(p)
		if err := cmp.Or(commitErr, err); isGone(err) {
			continue
		} else if err != nil {
			return GroupStatus{}, fmt.Errorf("describe group %q: %w", group, err)
		}
		note := noteIn(commit.Metadata, time.Now())
		status.Partitions = append(status.Partitions, GroupPartition{
			Partition: p, Committed: commit.At, Start: start, End: end,
			Lag: max(end-max(commit.At, start), 0), Rate: max(note.Rate, 0), Throttled: note.Throttled,
		})
	}
	return status, nil
}

func describeMembers(ctx context.Context, client *kgo.Client, group string) (GroupStatus, error) {
	groups, err := kadm.NewClient(client).DescribeGroups(ctx, group)
	described := groups[group]
	if err = cmp.Or(err, described.Err); errors.Is(err, kerr.GroupIDNotFound) {
		return GroupStatus{State: "Dead"}, nil
	} else if err != nil {
		return GroupStatus{}, fmt.Errorf("describe group %q: %w", group, err)
	}
	status := GroupStatus{State: described.State}
	for _, m := range described.Members {
		member := GroupMember{ID: m.MemberID, ClientID: clientIDOf(m), Host: m.ClientHost}
		if m.InstanceID != nil {
			member.InstanceID = *m.InstanceID
		}
		if assigned, ok := m.Assigned.AsConsumer(); ok {
			for _, t := range assigned.Topics {
				member.Topics = append(member.Topics, t.Topic)
			}
			slices.Sort(member.Topics)
		}
		status.Members = append(status.Members, member)
	}
	return status, nil
}

// clientIDOf prefers the id that a member gave on joining, which is shown except during a rebalance.
func clientIDOf(m kadm.DescribedGroupMember) string {
	if join, ok := m.Join.AsConsumer(); ok {
		if id, tagged := strings.CutPrefix(string(join.UserData), clientIDTag); tagged && id != "" {
			return id
		}
	}
	return m.ClientID
}
