// Package alerts tells webhooks and Slack of what the control topic holds. What
// was delivered is on that topic too, so it needs no storage and outlives any member.
package alerts

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/policy"
)

// Event is what an alert tells of.
type Event string

// The events.
const (
	Pause     Event = "pause"
	Fail      Event = "fail"
	Reject    Event = "reject"
	Resume    Event = "resume"
	Retention Event = "retention"
	// Silent and SilenceEnded tell of a connector that has stopped sending heartbeats.
	Silent       Event = "silent"
	SilenceEnded Event = "silence_ended"
	// Diverged tells of a table that differs from its source, Repaired of one that was mended, and Equal of one that has become so otherwise.
	Diverged Event = "diverged"
	Repaired Event = "repaired"
	Equal    Event = "equal"
)

// noticeEvents has the notices that are alerts as they are.
var noticeEvents = map[control.Reason]Event{
	control.ReasonSilent: Silent, control.ReasonSilenceEnded: SilenceEnded,
	control.ReasonDiverged: Diverged, control.ReasonRepaired: Repaired, control.ReasonEqual: Equal,
}

// Alert is one entry of a webhook's request.
type Alert struct {
	// ID is the same in every delivery of the alert.
	ID       string         `json:"id"`
	Event    Event          `json:"event"`
	Time     time.Time      `json:"time"`
	Pipeline string         `json:"pipeline"`
	Table    string         `json:"table,omitempty"`
	Reason   control.Reason `json:"reason"`
	Summary  string         `json:"summary"`
	// Drift and Stop are IDs on the control topic. A stop's pause, retention and resume alerts share them.
	Drift   string           `json:"drift,omitempty"`
	Stop    string           `json:"stop,omitempty"`
	Changes []control.Change `json:"changes,omitempty"`
	// Command is the first of the Choices.
	Command string           `json:"command,omitempty"`
	Choices []control.Choice `json:"choices,omitempty"`
}

// translator turns one pipeline's messages, taken in order, into alerts. It holds the open stops by ID.
type translator map[string]control.Message

func (open translator) translate(m control.Message) (Alert, bool) {
	if m.Type == control.Pause {
		m = stopOf(m)
	}
	stop, isOpen := open[m.Stop]
	switch {
	case m.Type == control.Stop:
		open[m.ID] = m
		if m.Action == policy.Fail {
			return alertOf(Fail, m.ID, m, m), true
		}
		return alertOf(Pause, m.ID, m, m), true
	case m.Type == control.Answer && m.Outcome == control.Done && isOpen:
		delete(open, m.Stop)
		return alertOf(Resume, "resume-"+m.Stop, m, stop), true
	case m.Type == control.Notice && m.Reason == control.ReasonRetention && m.ID != "":
		stop.ID = m.Stop // it may be another pipeline's
		return alertOf(Retention, m.ID, m, stop), true
	case m.Type == control.Notice && noticeEvents[m.Reason] != "" && m.ID != "":
		return alertOf(noticeEvents[m.Reason], m.ID, m, control.Message{}), true
	case m.Type == control.SchemaDrift && m.Action == policy.Reject && m.ID != "":
		return alertOf(Reject, m.ID, m, control.Message{Drift: m.ID, Reason: control.ReasonSchemaDrift}), true
	case m.Type == control.Notice && m.Action == policy.Reject && m.ID != "":
		return alertOf(Reject, m.ID, m, control.Message{}), true
	}
	return Alert{}, false
}

// alertOf tells of a message, with the details of the stop or drift behind it.
func alertOf(event Event, id string, m, cause control.Message) Alert {
	a := Alert{
		ID: id, Event: event, Time: m.Time.UTC(), Pipeline: m.Pipeline, Table: m.Table, Reason: cmp.Or(m.Reason, cause.Reason),
		Summary: m.Summary, Drift: cause.Drift, Stop: cause.ID, Changes: cause.Changes, Choices: m.Choices,
	}
	if len(m.Changes) > 0 { // an answer's have the actions that were chosen
		a.Changes = m.Changes
	}
	if len(a.Choices) > 0 {
		a.Command = a.Choices[0].Command
	}
	return a
}

// stopOf returns the stop that a pause command opens, which is in the state and not on the topic.
func stopOf(pause control.Message) control.Message {
	var state control.State
	data, _ := json.Marshal(pause) // it was decoded from JSON
	state.Apply(pause.Offset, pause.Time, data)
	if stops := state.Pipeline(pause.Pipeline).Stops; len(stops) > 0 {
		return stops[0]
	}
	return pause
}
