package status

import (
	"slices"

	"github.com/driftgate/driftgate/internal/config"
	"github.com/driftgate/driftgate/internal/heartbeat"
	"github.com/driftgate/driftgate/processor/control"
)

// addHeartbeats completes a status with what is known of the pipeline's connectors.
func (s *Pipeline) addHeartbeats(p *config.Pipeline, own *control.Pipeline, self Self) {
	s.Heartbeats = append([]heartbeat.Connector{}, self.Connectors...)
	// A command looks once, so it cannot know of an outage that has just ended. The members do.
	askMembers := self.Member == "" && len(s.Members) > 0 && !p.SourceSilence.Off
	logged := own.Silence.Reason == control.ReasonSilent
	if askMembers && !logged {
		heartbeat.Excuse(s.Heartbeats)
	}
	s.Silences = heartbeat.Silences(s.Heartbeats)
	if askMembers && logged && len(s.Silences) == 0 && !s.seesHeartbeats() {
		s.Silences = []string{"the members report a connector that sends no heartbeats"}
	}
	if len(s.Silences) > 0 && !slices.Contains([]State{Failed, Paused, Stopped, Retrying}, s.Status) {
		s.Status = Silent
		s.Reason = s.Silences[0]
	}
	s.markUnfed(p)
}

func (s *Pipeline) seesHeartbeats() bool {
	unreadable := func(c heartbeat.Connector) bool { return c.State == heartbeat.Unreadable }
	return len(s.Heartbeats) > 0 && !slices.ContainsFunc(s.Heartbeats, unreadable)
}

// markUnfed marks a silent connector's tables: only those that are running, so as to hide none of their own faults.
func (s *Pipeline) markUnfed(p *config.Pipeline) {
	unfed := map[string]bool{}
	for _, c := range s.Heartbeats {
		if c.State != heartbeat.Silent {
			continue
		}
		for _, topic := range c.Feeds {
			route, _ := p.Route(topic)
			unfed[route.ID] = true
		}
	}
	for i, t := range s.Tables {
		if unfed[t.ID] && t.Status == Running {
			s.Tables[i].Status = Silent
		}
	}
}
