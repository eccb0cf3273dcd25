package member

import (
	"context"
	"maps"
	"slices"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/internal/report"
	"github.com/driftgate/driftgate/sources"
)

var _ sources.TopicTracker = (*Member)(nil)

// TrackedTopics implements sources.TopicTracker.
func (m *Member) TrackedTopics() map[string]string {
	topics := map[string]string{}
	m.control.View(func(s *control.State) {
		for _, status := range s.Pipeline(m.pipeline.Name).Tables {
			maps.Copy(topics, status.Health.Topics)
		}
	})
	return topics
}

// TopicGone implements sources.TopicTracker. It writes only to the control topic,
// since a table without a topic has no owner to write to the warehouse.
func (m *Member) TopicGone(ctx context.Context, topic, id string, unread int64) error {
	if err := m.control.Sync(ctx); err != nil {
		return err
	}
	route, _ := m.Route(topic)
	words := report.Table{Pipeline: m.pipeline.Name, Member: m.pipeline.Member, Route: route}
	event := words.TopicDeleted(topic, id)
	var health control.Health
	var reported bool
	err := m.control.Wait(ctx, func(s *control.State) bool {
		health = *report.LoggedStatus(s.Pipeline(m.pipeline.Name), route.ID).Health
		_, reported = s.Offset(event.ID)
		return true
	})
	if err != nil {
		return err
	}

	_, tracked := health.Topics[topic]
	if !tracked && unread <= 0 {
		return nil
	}
	// The stop goes first, so that a member that dies midway leaves the topic to be found again.
	var messages []control.Message
	if unread > 0 || unread == sources.UnknownUnread && !reported {
		messages = append(messages, words.UnreadTopicStop(event, topic, unread))
	}
	return m.pipeline.Publisher.Publish(ctx, slices.Concat(messages, []control.Message{event, words.StatusWithout(health, topic, unread)})...)
}
