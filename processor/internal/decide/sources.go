package decide

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/internal/assemble"
	"github.com/driftgate/driftgate/processor/internal/catalog"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/sinks"
)

// meet decides on the first record of a source table.
func (f Facts) meet(b *assemble.Blocker) Decision {
	seen := b.Seen
	if seen.StreamID() == seen.Record.Topic || !f.HoldsRows {
		d := f.change(f.State.Clone(), nil)
		d.State.Meet(seen)
		return d
	}
	switch {
	case f.Evidence.Tables == nil:
		return needTables(f.State.Tables)
	case f.State.Exists() && f.Evidence.Tables[""] == nil:
		return need(NeedInspection)
	case f.State.MayCollide(seen):
		return f.stopAtCollision(seen, f.State.Sources[seen.Record.Topic])
	}
	way := f.State.Sharing
	if way == "" {
		way = catalog.Tagged
	}
	next, steps, _ := catalog.Share(f.caseOf(seen), way) // Only a new key can be refused.
	next.Meet(seen)
	d := f.change(next, steps)
	d.IfBlocked = func(*sinks.BlockedError) Decision { return f.stopAtCollision(seen, f.State.Sources[seen.Record.Topic]) }
	return d
}

// stopAtCollision stops before a source table's rows overwrite another's.
func (f Facts) stopAtCollision(seen catalog.Sighting, other catalog.Source) Decision {
	r := f.report()
	apart := r.Offer(control.Resolution{Rekey: true}, "keep the rows of each, with "+sinks.SourceColumn+" in the key")
	merge := r.Offer(control.Resolution{Accept: true}, "take them as parts of one table, in which no two rows have one key")
	offers := []control.Choice{apart, merge}
	switch {
	case other.IsParentOf(seen.Source) || seen.Source.IsParentOf(other):
		offers = []control.Choice{merge, apart}
	case f.State.Mixed[seen.Record.Topic]:
		offers[0] = control.Choice{Command: r.RebuildCommand(), Effect: "fill a new copy, with " + sinks.SourceColumn + " in the key"}
	}
	event := r.Collision(seen, other)
	return f.stopAtEvent(event, offers, &catalog.Pending{Sighting: catalog.Sighting{Record: seen.Record, At: seen.At, Stream: seen.Stream, Source: seen.Source}, Collision: true})
}

func (c command) resumeCollision(r control.Resolution) Decision {
	way, summary := catalog.Merged, "its source tables are taken as parts of one"
	switch {
	case r.Rekey:
		way, summary = catalog.Apart, "the rows of its source tables are kept apart"
	case !r.Accept:
		return c.stillStopped(c.task.Stop.Summary, c.task.Stop.Choices)
	}
	if c.Evidence.Tables == nil {
		return needTables(c.State.Tables)
	}
	next, steps, err := catalog.Share(c.caseOf(c.State.Pending.Sighting), way)
	if err != nil {
		return c.stillStopped(err.Error(), c.task.Stop.Choices)
	}
	next.Pending = nil
	return c.conclude(next, steps, "resumed; "+summary)
}

// Span is the times of a topic's first and last record. They are zero for an empty topic.
type Span struct{ First, Last time.Time }

// Rivals lists the topics that would share the destination with nobody's word for it, or none.
func (f Facts) Rivals() []string {
	taken := slices.Collect(maps.Values(f.State.Continues))
	topics := slices.DeleteFunc(f.topics(), func(topic string) bool { return slices.Contains(taken, topic) })
	if len(topics) < 2 || f.Policy.Shards != "" {
		return nil
	}
	return topics
}

// succession returns the rivals in the order of their records, and whether each ends before the next begins.
func (f Facts) succession() (topics []string, inTurn bool) {
	topics, spans := f.Rivals(), f.Evidence.Logs.Spans
	begins := func(topic string) time.Time {
		if spans[topic].First.IsZero() && f.State.Last(topic) == nil {
			return f.Now.AddDate(1, 0, 0) // Its records are yet to come.
		}
		return spans[topic].First
	}
	slices.SortStableFunc(topics, func(a, b string) int { return begins(a).Compare(begins(b)) })
	for i, topic := range topics[1:] {
		if first := spans[topic].First; !first.IsZero() && first.Before(spans[topics[i]].Last) {
			return topics, false
		}
	}
	return topics, true
}

func (f Facts) sharedDestination() *problem {
	if f.Rivals() == nil {
		return nil
	}
	topics, inTurn := f.succession()
	p := &problem{reason: control.ReasonConfig, summary: fmt.Sprintf(
		"the topics %s would share one destination; declare them as shards, or put {db} or {topic} into destination", strings.Join(f.Rivals(), " and "))}
	if inTurn {
		p.summary = fmt.Sprintf("%s begins where %s ends, as when the connector's topic.prefix changes; if they are of different tables, then %s",
			topics[len(topics)-1], topics[len(topics)-2], p.summary)
		p.waive = func(f *inspection) {
			for i, topic := range topics[1:] {
				f.State.Continue(topics[i], topic)
			}
		}
	}
	return p
}

// beginStream is what follows from a stream's first row, in a verdict's next state.
func (f Facts) beginStream(c catalog.Case, next *catalog.State) {
	stream := c.Seen.StreamID()
	if f.State.IsStranger(c.Seen) {
		next.Meet(c.Seen)
		delete(next.Mixed, stream)
	}
	adopted := c.Live[""] != nil && !c.State.Exists()
	if !c.Seen.Snapshot && !c.Seen.Plain && !adopted && Mirrors(f) && len(next.Continues) == 0 && !c.Seen.Partial && !f.Progress.Peek(c.Seen.Record.Topic).Partial {
		next.Streamed[stream] = true
	}
	if !next.KeyedBySource() || next.Mode() == policy.Append {
		return
	}
	for _, child := range next.Streams() {
		for _, parent := range next.Twins(child) {
			if track := f.Progress.Track(parent); parent == stream && c.Seen.Snapshot || child == stream && track.InSnapshot {
				next.Raise(catalog.ParentsRows(parent))
			}
		}
	}
}
