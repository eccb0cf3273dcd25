package decide

import (
	"fmt"
	"slices"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/internal/assemble"
	"github.com/driftgate/driftgate/processor/internal/catalog"
	"github.com/driftgate/driftgate/processor/policy"
)

// stop holds the table, or its pipeline, until an operator ends it. about has the
// stop's reason, summary, action and details. What is pending is stored with it,
// so that any later owner can carry out the resume.
func (f Facts) stop(about control.Message, pending *catalog.Pending, events ...control.Message) Decision {
	next := f.State.Clone()
	m := f.report().Stop(about.Reason, about.Summary, next.Revision)
	// An ID that was resolved already could stop nothing, as after a warehouse is restored from a backup.
	for f.wasResolved(m.ID) {
		next.Revision++
		m = f.report().Stop(about.Reason, about.Summary, next.Revision)
	}
	m.Action = about.Action
	m.Drift = about.Drift
	m.Changes = about.Changes
	m.Record = about.Record
	m.Choices = about.Choices
	m.PolicyHash = f.PolicyHash
	m.Scope = f.Policy.PauseScope
	if m.Scope == policy.ScopePipeline {
		m.Groups = f.PauseGroups
	}
	if pending != nil {
		pending.Stop = m.ID
		next.Pending = pending
	}
	d := f.change(next, nil, append(events, m)...)
	d.Kind = Stop
	return d
}

func (f Facts) wasResolved(id string) bool {
	return f.Logged(id) && !slices.ContainsFunc(f.Orders.Stops, func(open control.Message) bool { return open.ID == id })
}

// stopAtEvent stops at a change that an event reports.
func (f Facts) stopAtEvent(event control.Message, offers []control.Choice, pending *catalog.Pending) Decision {
	about := event
	about.Reason = control.ReasonSchemaDrift
	about.Drift = event.ID
	about.Choices = offers
	return f.stop(about, pending, event)
}

func (f Facts) stopAtDrift(c catalog.Case, v catalog.Verdict, event control.Message) Decision {
	return f.stopAtEvent(event, f.report().DriftOffers(c, v), &catalog.Pending{Sighting: c.Seen})
}

func (f Facts) stopAtTruncate(b *assemble.Blocker) Decision {
	r := f.report()
	event := r.Truncated(b.Seen.Record, b.Seen.At.Position, *b.TruncateRule)
	failed := event.Action == policy.Fail
	offers := []control.Choice{
		r.Offer(control.Resolution{Truncate: true, Force: failed}, "remove the rows, as the source did"),
		r.Offer(control.Resolution{Accept: true, Force: failed}, "keep the rows"),
	}
	return f.stopAtEvent(event, offers, &catalog.Pending{Sighting: catalog.Sighting{Record: b.Seen.Record, At: b.Seen.At}, Truncate: true})
}

func (f Facts) stopAtBadRecord(b *assemble.Blocker) Decision {
	r, origin := f.report(), b.Seen.Record
	about := control.Message{
		Reason: control.ReasonBadRecord, Action: policy.Pause, Record: &origin,
		Summary: fmt.Sprintf("%s partition %d offset %d, for %s: %s", origin.Topic, origin.Partition, origin.Offset, f.Route.Table, b.Fault.Text),
	}
	failed := f.Policy.OnBadRecord == policy.Fail
	if failed {
		about.Action = policy.Fail
	}
	if f.CanReject {
		about.Choices = []control.Choice{
			r.Offer(control.Resolution{Reject: true, Force: failed}, "send this record to the dead-letter topic"),
			r.Offer(control.Resolution{RejectAll: true, Force: failed}, "do so with every record of this table where "+b.Fault.Cause),
		}
	}
	about.Choices = append(about.Choices, r.Offer(control.Resolution{Force: failed}, "try the record again, once the cause is mended"))
	return f.stop(about, &catalog.Pending{Sighting: catalog.Sighting{Record: origin}, Cause: b.Fault.Cause})
}

func (f Facts) stopAtReusedID(b *assemble.Blocker) Decision {
	r, origin := f.report(), b.Seen.Record
	about := control.Message{
		Reason: control.ReasonStateLost, Action: policy.Pause, Record: &origin, Summary: f.Route.Table + ": " + b.Fault.Text,
		Choices: []control.Choice{
			r.Offer(control.Resolution{}, "go on, once the registry is restored"),
			r.Offer(control.Resolution{Restart: true}, "trust the registry as it is; unread records from before the wipe may be misread, so the table is incomplete"),
		},
	}
	return f.stop(about, &catalog.Pending{Sighting: catalog.Sighting{Record: origin}, ReusedID: b.Fault.ReusedID})
}
