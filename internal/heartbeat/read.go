package heartbeat

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/driftgate/driftgate/sources"
)

// recent reads a topic's last heartbeats. Only their times matter, so it needs no registry.
func (probe Probe) recent(ctx context.Context, topic string) (b beats, err error) {
	ends, err := probe.Admin.ListEndOffsets(ctx, topic)
	err = cmp.Or(err, ends.Error())
	if errors.Is(err, kerr.UnknownTopicOrPartition) || errors.Is(err, kerr.TopicAuthorizationFailed) {
		return b, sources.ErrUnreadable
	} else if err != nil {
		return b, err
	}
	from := map[int32]int64{}
	ends.Each(func(end kadm.ListedOffset) {
		from[end.Partition] = max(end.Offset-window, 0)
		b.ever += end.Offset
	})
	err = probe.Reader.Read(ctx, topic, from, func(r sources.Record) error {
		b.times = append(b.times, r.Timestamp)
		return nil
	})
	slices.SortFunc(b.times, time.Time.Compare)
	b.times = b.times[max(len(b.times)-window, 0):]
	return b, err
}

// writtenSince reports whether any of the topics has a record later than a time.
func (probe Probe) writtenSince(ctx context.Context, topics []string, since time.Time) (written bool, err error) {
	firsts, err := probe.firstAfter(ctx, topics, since)
	firsts.Each(func(first kadm.ListedOffset) { written = written || first.Err == nil && first.Timestamp >= 0 })
	return written, err
}

// beganAfter reports whether a topic has records, and never had one before a time.
func (probe Probe) beganAfter(ctx context.Context, topic string, at time.Time) (bool, error) {
	firsts, err := probe.firstAfter(ctx, []string{topic}, at)
	var before, after bool
	firsts.Each(func(first kadm.ListedOffset) {
		before = before || first.Offset > 0
		after = after || first.Err == nil && first.Timestamp >= 0
	})
	return after && !before, err
}

// firstAfter finds each partition's first record after a time. Where there is none, it gives the end and no timestamp.
func (probe Probe) firstAfter(ctx context.Context, topics []string, at time.Time) (kadm.ListedOffsets, error) {
	if len(topics) == 0 { // that would ask about every topic
		return nil, nil
	}
	firsts, err := probe.Admin.ListOffsetsAfterMilli(ctx, max(at.UnixMilli()+1, 0), topics...)
	if errors.Is(err, kerr.TopicAuthorizationFailed) { // what is hidden shows no life
		return nil, nil
	}
	return firsts, err
}
