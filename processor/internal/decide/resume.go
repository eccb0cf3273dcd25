package decide

import (
	"fmt"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/internal/catalog"
	"github.com/driftgate/driftgate/processor/internal/report"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sources"
)

func (c command) resume() Decision {
	stop, r := c.task.Stop, c.task.Command.Resolution
	pending := c.State.Pending
	known := pending != nil && pending.Stop == stop.ID
	switch {
	case stop.Action == policy.Fail && stop.PolicyHash == c.PolicyHash && !r.Force:
		return c.refuse(c.Route.Table + " has failed, and the pipeline's configuration is the same; change that and restart, or add --force")
	case known && pending.ReusedID != "":
		return c.resumeReusedID(r)
	case report.IsUnreadTopicStop(stop):
		return c.resumeUnreadTopic(r)
	case keepsFromReading(stop.Reason):
		return c.resumeProblem(r)
	case !known:
		return c.conclude(c.State.Clone(), nil, "resumed; the warehouse does not know this stop, so its record is judged afresh")
	case pending.Cause != "":
		return c.resumeBadRecord(r)
	}
	// Forcing with no other choice takes the one that destroys nothing.
	r.Accept = r.Accept || r.Force && stop.Action == policy.Fail
	switch {
	case pending.Truncate:
		return c.resumeTruncate(r)
	case pending.Collision:
		return c.resumeCollision(r)
	case pending.Statement:
		return c.resumeStatement(r)
	case c.State.LostKey(pending.Sighting) != nil && slices.Equal(r.Keep, c.State.LostKey(pending.Sighting)):
		return c.keepKey(r)
	}
	return c.resumeDrift(r)
}

// stillStopped refuses a resume, and points to the likeliest way out.
func (c command) stillStopped(why string, offers []control.Choice) Decision {
	if len(offers) == 0 || why == "" {
		return c.refuse("still stopped: " + why)
	}
	return c.refuse(fmt.Sprintf("still stopped: %s; to %s, run: %s", why, offers[0].Effect, offers[0].Command))
}

// resolved returns the state in which the record that is pending will meet a resolution.
func (c command) resolved(r control.Resolution) *catalog.State {
	next := c.State.Clone()
	next.Pending.Resolution = &r
	return next
}

func (c command) resumeReusedID(r control.Resolution) Decision {
	next := c.State.Clone()
	next.Pending = nil
	if !r.Restart {
		return c.conclude(next, nil, "asking the registry again; the table stops anew if that is not restored")
	}
	c.Progress = c.Progress.Successor()
	for _, stream := range c.Progress.Streams {
		stream.Schemas = nil
	}
	next.AddGap("the registry gave its schema ids to other schemas")
	return c.conclude(next, nil, "going on with the registry as it is")
}

// resumeUnreadTopic is for a table that still has a topic: another shard, or the same one made again.
func (c command) resumeUnreadTopic(r control.Resolution) Decision {
	stop := c.task.Stop
	if !r.AcceptGap {
		return c.stillStopped(stop.Summary, stop.Choices)
	}
	gap := strings.TrimPrefix(stop.Summary, c.Route.Table+": ")
	next := c.State.Clone()
	next.AddGap(gap)
	return c.conclude(next, nil, "going on, although "+gap)
}

// resumeProblem only notes a waiver. The next inspection acts on it, against the topic as it is then.
func (c command) resumeProblem(r control.Resolution) Decision {
	switch {
	case c.Evidence.Tables == nil:
		return needTables(c.State.Tables)
	case c.Evidence.Logs == nil:
		return need(NeedLogs)
	}
	reason, next := c.task.Stop.Reason, c.State.Clone()
	p := c.firstProblem()
	switch {
	case p == nil || p.reason != reason:
		return c.conclude(next, nil, "resumed")
	case reason == control.ReasonDataGap && r.AcceptGap, reason == control.ReasonStateLost && r.Restart,
		reason == control.ReasonConfig && r.Accept && p.waive != nil:
		next.Waived = reason
		return c.conclude(next, nil, "going on, although "+p.summary)
	}
	return c.stillStopped(p.summary, c.task.Stop.Choices)
}

func (c command) resumeBadRecord(r control.Resolution) Decision {
	pending, trial := c.State.Pending, c.Evidence.Trial
	rejecting := r.Reject || r.RejectAll || c.Policy.OnBadRecord == policy.Reject
	switch {
	case rejecting && !c.CanReject:
		return c.refuse("the pipeline has no dead-letter topic to reject to")
	case r.RejectAll:
		next := c.State.Clone()
		next.RejectAll = append(next.RejectAll, pending.Cause)
		return c.conclude(next, nil, "every record of "+c.Route.Table+" is rejected where "+pending.Cause)
	case rejecting:
		return c.conclude(c.resolved(r), nil, "the record goes to the dead-letter topic")
	case trial == nil && !c.isGone(pending.Record):
		return need(NeedTrial)
	case trial != nil && trial.Fault != nil:
		return c.stillStopped(trial.Fault.Text, c.task.Stop.Choices)
	}
	next := c.State.Clone()
	next.Pending = nil
	return c.conclude(next, nil, "resumed; the record is no longer bad")
}

// isGone reports whether a record's partition no longer has its offset.
func (f Facts) isGone(record control.Origin) bool {
	partition := sources.Partition{Topic: record.Topic, Number: record.Partition}
	return slices.ContainsFunc(f.Logs, func(log sources.Log) bool {
		return log.Partition == partition && (log.Start > record.Offset || log.End <= record.Offset)
	})
}

func (c command) resumeTruncate(r control.Resolution) Decision {
	action := c.PolicyUnder(c.Orders.Allowances).Rules[schemas.TableTruncated].Action
	switch {
	case r.Truncate:
		return c.conclude(c.resolved(r), nil, "the truncate of "+c.Route.Table+" is applied")
	case r.Accept:
		return c.conclude(c.resolved(r), nil, "the truncate of "+c.Route.Table+" is ignored")
	case action == policy.Pause || action == policy.Fail:
		return c.stillStopped(c.task.Stop.Summary, c.task.Stop.Choices)
	}
	return c.conclude(c.State.Clone(), nil, "resumed")
}

// keepKey goes on finding rows by the key that their records no longer have.
func (c command) keepKey(r control.Resolution) Decision {
	next := c.State.Clone()
	next.Pending = nil
	next.KeptKey = r.Keep
	next.Raise(catalog.Doubt{Lasting: true, Text: "its records lost their key: the table may go on under another name, or its key may no longer be unique"})
	return c.conclude(next, nil, "resumed; rows are still found by ("+strings.Join(r.Keep, ", ")+")")
}

func (c command) resumeDrift(r control.Resolution) Decision {
	drift := c.caseOf(c.State.Pending.Sighting)
	switch {
	case r.Rekey && !r.DryRun && len(c.Logs) > 1 && !c.Evidence.Drained:
		return need(NeedDrain) // a record under the old key would afterwards find no row
	case drift.Live == nil:
		return needTables(drift.Names())
	case c.State.Exists() && drift.Live[""] == nil:
		return c.conclude(c.State.Clone(), nil, "resumed; the destination is gone, which needs a decision of its own")
	case c.lacksAdoptedRows(drift):
		return needCounts(1, drift.Live[""].Name)
	}
	drift.Resolution = &r
	v := catalog.Judge(drift)
	event := c.report().Drift(drift, v)
	switch {
	case v.Refusal != "":
		return c.refuse(v.Refusal)
	case v.Action == policy.Reject && c.CanReject:
		return c.conclude(c.resolved(r), nil, "resumed; its records are rejected, as "+event.Summary, event.Changes...)
	case v.Next == nil:
		return c.stillStopped(event.Summary, c.report().DriftOffers(drift, v))
	}
	c.noteGaps(drift, v)
	v.Next.Pending = nil
	d := c.conclude(v.Next, v.Steps, "resolved: "+event.Summary, event.Changes...)
	d.IfBlocked = func(blocked *sinks.BlockedError) Decision { return c.refuse(blocked.Reason + c.wayAround(v, blocked)) }
	return d
}
