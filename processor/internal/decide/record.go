package decide

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/internal/assemble"
	"github.com/driftgate/driftgate/processor/internal/catalog"
	"github.com/driftgate/driftgate/processor/internal/mask"
	"github.com/driftgate/driftgate/processor/internal/report"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

// Record decides on a record that blocks the stream: it gives its schema a fate,
// changes the table, or stops it. The next transaction meets the record again.
// settled promises that no partition holds an earlier record that is still to be fetched.
func Record(f Facts, b *assemble.Blocker, settled bool) Decision {
	switch {
	case b.Doubt != nil:
		return f.raiseAt(b)
	case b.Fault != nil && b.Fault.ReusedID != "":
		return f.stopAtReusedID(b)
	case b.Fault != nil:
		return f.stopAtBadRecord(b)
	case b.TruncateRule != nil:
		return f.stopAtTruncate(b)
	case b.Rival != "":
		return f.stopAtCollision(b.Seen, f.State.Sources[b.Rival])
	}
	if d, decided := f.bySource(b, settled); decided {
		return d
	}
	seen, fit := f.locate(b)
	changed := f.State.Last(seen.StreamID()) != nil && (fit == catalog.New || fit == catalog.Late)
	switch {
	case fit == catalog.Displaced:
		return f.beginEpoch(b)
	case changed && !settled && len(f.Logs) > 1:
		return need(NeedSettledBatch)
	}
	return f.judge(b, func(c catalog.Case, v catalog.Verdict) Decision {
		event := f.report().Drift(c, v)
		if v.Action == policy.Reject {
			return goOn(assemble.Fate{Reject: event.Summary}, event)
		}
		return f.stopAtDrift(c, v, event)
	})
}

// bySource decides on a record by the table that it is from, before its columns matter. It reports false if that settles nothing.
func (f Facts) bySource(b *assemble.Blocker, settled bool) (Decision, bool) {
	seen, stream := b.Seen, b.Seen.StreamID()
	if seen.Source.Server != "" && f.HoldsRows && !f.Evidence.Statements {
		return Decision{Kind: Undecided, Need: NeedStatements, Server: seen.Source.Server}, true
	}
	if f.isShadow(seen.Source) {
		return goOn(assemble.Fate{Skip: true}, f.report().Shadow(seen.Record)), true
	}
	if seen.Snapshot && f.State.Last(stream) == nil && !f.Policy.Lists(seen.Record.Topic) {
		// A partitioned table has a topic for its snapshot alone, and its partitions send the same rows.
		return goOn(assemble.Fate{Skip: true, OfSnapshot: true}), true
	}
	firstRow := stream == seen.Record.Topic && f.State.Last(stream) == nil && b.Op != schemas.OpTruncate
	if f.State.IsStranger(seen) && !firstRow {
		return f.meet(b), true
	}
	if s := f.nextStatement(stream, seen.Source); s != nil && s.At.Before(&seen.At) {
		if !settled && len(f.Logs) > 1 && !s.isMoot() {
			return need(NeedSettledBatch), true
		}
		s.next = &seen
		return s.obey(), true
	}
	return f.guardLookalike(seen)
}

// Letter decides on a dead letter that blocks a replay. What the policy does not let through stays rejected.
func Letter(f Facts, b *assemble.Blocker) Decision {
	if b.Doubt != nil {
		return f.raiseAt(b)
	}
	if stranger := f.State.IsStranger(b.Seen); stranger && b.Seen.Stream != "" && f.State.MayCollide(b.Seen) {
		return goOn(assemble.Fate{Reject: "it is from a source table that may overwrite another's rows"})
	} else if stranger && (b.Seen.Stream != "" || b.Op == schemas.OpTruncate) {
		return f.meet(b)
	}
	recoded := f.State.KeyRecoded(b.Seen) || b.KeyHasNames && f.State.KeyRenamed(b.Seen)
	if recoded && b.Op != schemas.OpTruncate && f.State.Mode() != policy.Append {
		return goOn(assemble.Fate{Reject: "the key's type or columns have changed since, so a newer change of the row cannot be ruled out"})
	}
	return f.judge(b, func(c catalog.Case, v catalog.Verdict) Decision {
		return goOn(assemble.Fate{Reject: f.report().Drift(c, v).Summary})
	})
}

// locate returns the shape that a blocker is judged by, and how that stands to the history.
func (f Facts) locate(b *assemble.Blocker) (catalog.Sighting, catalog.Fit) {
	seen := b.Seen
	// A truncate or a tombstone does not say what columns the table has, but the destination is checked all the same.
	if last := f.State.Last(seen.StreamID()); last != nil && (b.Op == schemas.OpTruncate || seen.Partial) {
		seen.Shape = last.Shape
		seen.Partial = last.Partial
		seen.At = last.From
	}
	_, fit := f.State.Locate(seen, f.Progress.Track(seen.StreamID()).Latest)
	return seen, fit
}

// beginEpoch puts a record, and all that follow, after what its position seems to precede.
func (f Facts) beginEpoch(b *assemble.Blocker) Decision {
	d := f.change(f.State, nil)
	if stream := d.Progress.Stream(b.Seen.Record.Topic); stream.Restart(b.Seen.At) {
		d.Messages = append(d.Messages, f.report().SourceReset(b.Seen.Record, len(stream.Epochs)))
	}
	return d
}

// judge accepts a blocker's shape if it can, and otherwise leaves the verdict to ifBlocking.
func (f Facts) judge(b *assemble.Blocker, ifBlocking func(catalog.Case, catalog.Verdict) Decision) Decision {
	seen, fit := f.locate(b)
	c := f.caseOf(seen)
	switch {
	case c.Live == nil:
		return needTables(c.Names())
	case b.Op == schemas.OpTruncate && f.State.Last(seen.StreamID()) == nil:
		return f.firstTruncate(c.Live[""])
	case c.Live[""] == nil && f.State.Exists(): // the destination is gone
		return need(NeedInspection)
	case c.Live[""] == nil && seen.Partial: // nothing is stored that it could delete
		return goOn(assemble.Fate{Skip: true})
	case f.lacksAdoptedRows(c):
		return needCounts(1, c.Live[""].Name)
	}
	v := catalog.Judge(c)
	if v.Refusal != "" { // what an operator once decided no longer suits
		c.Resolution = nil
		v = catalog.Judge(c)
	}
	blocking := func(v catalog.Verdict) Decision {
		if v.Action == policy.Reject && !f.CanReject {
			v.Action = policy.Pause
		}
		return ifBlocking(c, v)
	}
	if v.Next == nil {
		return blocking(v)
	}
	d := f.accept(b, c, v, fit)
	d.IfBlocked = func(blocked *sinks.BlockedError) Decision {
		explained := *blocked
		explained.Reason += f.wayAround(v, blocked)
		return blocking(obstructed(v, &explained))
	}
	return d
}

// firstTruncate decides on a truncate that comes before any row of its topic.
func (f Facts) firstTruncate(live *sinks.Table) Decision {
	if live == nil || f.State.HasSource() || f.Policy.WriteMode == policy.Append {
		return goOn(assemble.Fate{Skip: true})
	}
	return goOn(assemble.Fate{Fault: &assemble.Fault{
		Cause: "it truncates a table that driftgate has not written",
		Text:  fmt.Sprintf("it truncates %s, whose rows came from elsewhere; empty that by hand if you want to, then reject the record", live.Name),
	}})
}

// accept is what a verdict that does not block leads to.
func (f Facts) accept(b *assemble.Blocker, c catalog.Case, v catalog.Verdict, fit catalog.Fit) Decision {
	var messages []control.Message
	if len(v.Findings) > 0 {
		messages = append(messages, f.report().Drift(c, v))
	}
	f.noteGaps(c, v)
	if len(v.Steps) == 0 && v.Next.Same(f.State) {
		for _, text := range b.Notices {
			messages = append(messages, f.report().Notice(control.ReasonUnknownType, f.Route.Table+": "+text))
		}
		return goOn(assemble.Fate{}, messages...)
	}
	d := f.change(v.Next, v.Steps, messages...)
	if len(v.Findings) > 0 && v.Next.Exists() {
		v.Next.Revision++
		d.Verdict = &messages[0]
	}
	if !f.State.Exists() && v.Next.Exists() && len(v.Next.Key) == 0 && f.HoldsRows {
		d.Messages = append(d.Messages, f.report().Notice(control.ReasonNoKey, f.Route.Table+" has no key, so its records are appended"))
	}
	if !f.State.Exists() && v.Next.Exists() && b.Seen.Plain && v.Next.Mode() != policy.Append {
		d.Messages = append(d.Messages, f.report().LastOfKey())
	}
	// Where only a description changed the fates stay, so that two schemas which alternate cost nothing more.
	if len(v.Steps) == 0 && fit == catalog.Known && (v.Action == policy.Log || v.Action == "") {
		d.KeepsLayout = true
		d.Fate = &assemble.Fate{}
	}
	return d
}

// lacksAdoptedRows reports whether a case adopts a table of which it is not known yet if it has rows.
func (f Facts) lacksAdoptedRows(c catalog.Case) bool {
	return c.Live[""] != nil && !c.State.Exists() && f.Evidence.Counts == nil
}

// noteGaps marks, in a verdict's next state, a table that is made from less than its topic's whole history, or from more.
func (f Facts) noteGaps(c catalog.Case, v catalog.Verdict) {
	topic := c.Seen.Record.Topic
	adopted := c.Live[""] != nil && !c.State.Exists()
	if adopted && f.Evidence.Counts[c.Live[""].Name] != 0 {
		v.Next.AddUnlogged(catalog.AdoptedRows)
		if masked := mask.Names(c.Seen.Shape); masked != nil {
			v.Next.Raise(catalog.Doubt{Text: fmt.Sprintf("the rows that it was adopted with may hold '%s' unmasked, or under another key", strings.Join(masked, "', '"))})
		}
	}
	switch {
	case !v.Next.Exists():
		v.Next.AddGap("its earlier records were ignored under table_added")
	case c.State.Last(c.Seen.StreamID()) != nil:
		return
	case f.Progress.Peek(topic).Partial && !adopted && f.HoldsRows:
		v.Next.AddGap(fmt.Sprintf("reading began past the first records of %s", topic))
	case !f.Policy.Lists(topic) && f.Progress.Peek(topic).SkippedSnapshot:
		v.Next.AddGap(fmt.Sprintf("the snapshot of %s was skipped as that of a partitioned table, since shards does not name the topic", topic))
	}
	if v.Next.Exists() {
		f.beginStream(c, v.Next)
	}
}

// wayAround is a clause on how to do without a new column that the warehouse has refused, or is empty.
func (f Facts) wayAround(v catalog.Verdict, blocked *sinks.BlockedError) string {
	named := func(slot catalog.Slot) bool {
		return slot.Name == blocked.Column || strings.Contains(blocked.Reason, strconv.Quote(slot.Name))
	}
	if !f.State.Exists() && slices.ContainsFunc(v.Next.Slots, named) {
		return "; to do without that column, put it under exclude_columns, restart and resume"
	}
	for _, finding := range v.Findings {
		if finding.Renamed && finding.Kind == schemas.ColumnDropped && strings.Contains(blocked.Reason, finding.RenamedTo) {
			without := control.Resolution{Keep: []string{finding.Column()}, Ignore: []string{finding.RenamedTo}}
			return "; to do without the new name, run: " + f.report().Offer(without, "").Command
		}
	}
	return ""
}

// obstructed is the verdict once the warehouse has refused its DDL. A policy
// converts a column only if nothing is lost; anything else needs a person.
func obstructed(v catalog.Verdict, blocked *sinks.BlockedError) catalog.Verdict {
	rule := policy.Rule{Action: policy.Pause, Source: report.BlockedByDestination}
	if blocked.Lossy && blocked.Column != "" {
		rule = policy.Rule{Action: policy.Reject, Source: "a stored value would be lost"}
	}
	v = catalog.Verdict{Action: rule.Action, Findings: slices.Clone(v.Findings), Late: v.Late}
	named := func(f catalog.Finding) bool { return f.Column() == blocked.Column }
	anyNamed := slices.ContainsFunc(v.Findings, named)
	marked := false
	for i, f := range v.Findings {
		if f.Action == policy.Apply && (named(f) || !anyNamed) {
			v.Findings[i].Rule = rule
			v.Findings[i].Detail = blocked.Reason
			marked = true
		}
	}
	if !marked {
		v.Findings = append(v.Findings, catalog.Finding{Change: schemas.Change{Kind: schemas.DescriptionChanged, Detail: blocked.Reason}, Rule: rule})
	}
	return v
}
