package decide

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/driftgate/driftgate/internal/ddl"
	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/internal/catalog"
	"github.com/driftgate/driftgate/processor/internal/order"
	"github.com/driftgate/driftgate/processor/internal/sidetopics"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

// MySQL's DDL topic says what happens to tables. A table obeys each statement about it
// before its first later record or, if none comes, once it has read all that Kafka has.

// statement is one that a stream has yet to obey, with its At placed in the stream's epochs.
type statement struct {
	Facts
	sidetopics.Statement
	stream string
	// logged is its position as every table knows it.
	logged schemas.Position
	// next is the record that waits for it, or nil.
	next *catalog.Sighting
}

// statementsOf lists what is known to have been done to a stream's source table.
func (f Facts) statementsOf(stream string, source catalog.Source) (all []statement) {
	if source.Server == "" || !f.HoldsRows {
		return nil
	}
	logged, _ := f.Statements(source.Server, source.Table())
	for _, s := range logged {
		placed := statement{Facts: f, Statement: s, stream: stream, logged: s.At.Position}
		placed.At = f.Progress.Peek(order.TopicOf(stream)).PlaceByTime(s.At)
		all = append(all, placed)
	}
	return all
}

func (f Facts) nextStatement(stream string, source catalog.Source) *statement {
	obeyed := f.Progress.Track(stream).Obeyed
	for _, s := range f.statementsOf(stream, source) {
		if s.Fate != sidetopics.Altered && obeyed.Before(&s.At) {
			return &s
		}
	}
	return nil
}

func (f Facts) alterations(seen catalog.Sighting) (all []catalog.Alteration) {
	for _, s := range f.statementsOf(seen.StreamID(), seen.Source) {
		if s.Fate == sidetopics.Altered {
			all = append(all, catalog.Alteration{At: s.At, Columns: s.Columns})
		}
	}
	return all
}

// Barriers gives, for each stream with a statement to obey, the place after which its records must wait for that.
func Barriers(f Facts) (barriers map[string]*order.Mark) {
	for stream, source := range f.State.Sources {
		if s := f.nextStatement(stream, source); s != nil {
			if barriers == nil {
				barriers = map[string]*order.Mark{}
			}
			barriers[stream] = &s.At
		}
	}
	return barriers
}

// Obey decides on a statement that no record waits for. It needs fresh logs, or more records, where the table must have all its rows first.
func Obey(f Facts) Decision {
	for _, stream := range f.State.Streams() {
		s := f.nextStatement(stream, f.State.Sources[stream])
		switch {
		case s == nil:
			continue
		case s.Fate == sidetopics.Thinned || s.Fate == sidetopics.Changed || s.isMoot():
		case f.LogsAt.Before(s.Seen):
			return need(NeedFreshLogs)
		case f.unread() > 0:
			return need(NeedRecords)
		}
		return s.obey()
	}
	return Decision{}
}

func (f Facts) unread() (records int64) {
	for _, log := range f.Logs {
		records += max(log.End-f.Progress.Next(log.Partition.Topic, log.Partition.Number), 0)
	}
	return records
}

// isShadow reports whether a record is of the working copy of an online schema change.
func (f Facts) isShadow(source catalog.Source) bool {
	_, named := ddl.ShadowOf(source.Table())
	if !named || source.Server == "" || f.State.Exists() {
		return false
	}
	_, made := f.Statements(source.Server, source.Table())
	return made || slices.ContainsFunc([]string{"_gho", "_ghc", "_del"}, func(end string) bool { return strings.HasSuffix(source.Name, end) })
}

// isMoot reports whether the table has no row from before the statement, or has had a snapshot since.
func (s statement) isMoot() bool {
	history, snapshot := s.State.Histories[s.stream], s.Progress.Track(s.stream).Snapshot
	return len(history) == 0 || s.At.Before(&history[0].From) || s.At.Before(&snapshot)
}

// done is the decision that stores a next state, with the statement obeyed.
func (s statement) done(next *catalog.State, steps []sinks.Step, messages ...control.Message) Decision {
	d := s.change(next, steps, messages...)
	d.Progress.Stream(order.TopicOf(s.stream)).TrackOf(s.stream).Obeyed = s.At
	return d
}

// ending is done for a statement that ends a table's life. Any record of that which is still to come is skipped.
func (s statement) ending(next *catalog.State, steps []sinks.Step, messages ...control.Message) Decision {
	d := s.done(next, steps, messages...)
	d.Progress.Stream(order.TopicOf(s.stream)).TrackOf(s.stream).Born = s.At
	return d
}

// doubt returns the next state with a doubt, about the rows from before the statement unless it is about all.
func (s statement) doubt(d catalog.Doubt, ofAll bool) *catalog.State {
	next := s.State.Clone()
	if len(next.Streams()) > 1 {
		d.Text = "in " + s.stream + ", " + d.Text
	}
	d.Lasting = true
	if !ofAll {
		d.Stream = s.stream
		d.Before = &s.At
	}
	if Mirrors(s.Facts) {
		next.Raise(d)
	}
	if !ofAll && s.isMoot() { // Another partition may yet bring such a row.
		next.Rest(d)
	}
	return next
}

func (s statement) obey() Decision {
	arrives := s.Fate == sidetopics.Replaced && s.Other != ""
	switch {
	case arrives && !s.State.Exists() && s.next != nil:
		return s.inherit()
	case s.Fate == sidetopics.Changed && s.next != nil && !s.next.Snapshot && s.State.Last(s.stream) == nil:
		return s.done(s.doubt(changedUnseen, true), nil)
	case s.isMoot() && (s.Fate == sidetopics.Left || s.Fate == sidetopics.Replaced):
		return s.ending(s.State, nil)
	case s.isMoot() && (s.Fate == sidetopics.Changed || s.At.Before(new(s.Progress.Track(s.stream).Snapshot))):
		return s.done(s.State, nil)
	}
	switch s.Fate {
	case sidetopics.Reused:
		return s.reused()
	case sidetopics.Emptied:
		return s.emptied()
	case sidetopics.Thinned:
		return s.done(s.doubt(catalog.Doubt{Text: "the source has dropped or emptied a partition, and sent no delete for its rows"}, false), nil)
	case sidetopics.Changed:
		return s.done(s.doubt(changedUnseen, true), nil)
	}
	return s.vacate()
}

var changedUnseen = catalog.Doubt{Text: "the source has run a statement on it that may change rows and send none: an exchange of partitions, or one that driftgate cannot read"}

func (s statement) reused() Decision {
	named := func(c schemas.Column) bool { return strings.EqualFold(c.Name, s.Column) }
	if era := s.State.Era(s.stream, s.At); era >= 0 && !slices.ContainsFunc(s.State.Histories[s.stream][era].Shape.Columns, named) {
		return s.done(s.State, nil) // A record has shown it gone.
	}
	return s.done(s.doubt(catalog.Doubt{Text: fmt.Sprintf("another column has taken the name '%s', and earlier rows hold the values of the first", s.Column)}, false), nil)
}

func (s statement) emptied() Decision {
	truncated := s.Progress.Track(s.stream).Truncated
	if !truncated.Before(&s.At) || s.PolicyUnder(s.Orders.Allowances).Rules[schemas.TableTruncated].Action != policy.Apply {
		return s.done(s.State, nil)
	}
	return s.done(s.doubt(catalog.Doubt{
		Text: "the source has truncated it, and its earlier rows are still here", Guess: catalog.Mending{Prune: true},
		Advice: "the connector sends truncates only with skipped.operations=none",
	}, false), nil)
}

// vacate decides on a table that has left its name, or has been replaced under it.
func (s statement) vacate() Decision {
	kind, what := schemas.TableReplaced, "the source has replaced it with another table"
	if s.Fate == sidetopics.Left {
		kind, what = schemas.TableRenamed, "the source has renamed it to "+s.Other
	}
	rule := s.PolicyUnder(s.Orders.Allowances).Rules[kind]
	if p := s.State.Pending; p != nil && p.Statement && p.At == s.At && p.Resolution != nil {
		rule = policy.Rule{Action: policy.Apply, Source: "resume --accept"}
	}
	event := s.report().Statement(kind, s.Other, s.logged, rule)
	latest := s.Progress.Track(s.stream).Latest
	switch {
	case rule.Action == policy.Ignore || kind == schemas.TableReplaced && !Mirrors(s.Facts):
		return s.done(s.State, nil, s.report().Statement(kind, s.Other, s.logged, policy.Rule{Action: policy.Ignore, Source: rule.Source}))
	case len(s.State.Streams()) > 1 || s.At.Before(&latest) || s.State.Rebuild != nil:
		// The destination has other rows than that table's, so it cannot move as a whole.
		next := s.doubt(catalog.Doubt{Text: what + ", and its earlier rows are still here", Guess: catalog.Mending{Prune: true}}, false)
		if s.Fate == sidetopics.Replaced && s.Other != "" {
			next.AddGap(missingRows(s.Other))
		}
		return s.ending(next, nil)
	case rule.Action != policy.Apply:
		return s.stopAtStatement(event, "")
	}
	d := s.moveDestination(event)
	if d.State != nil {
		d.ClearNotes = kind == schemas.TableReplaced
		d.Progress.Occupied = false
		d.IfBlocked = func(blocked *sinks.BlockedError) Decision { return s.stopAtStatement(event, blocked.Reason) }
	}
	return d
}

func (s statement) stopAtStatement(event control.Message, blocked string) Decision {
	effect := "move its rows aside, and go on with the new table"
	if s.Fate == sidetopics.Left {
		effect = "rename the destination, and let " + s.Other + " go on with it"
	}
	if blocked != "" {
		event = s.report().Statement(event.Changes[0].Kind, s.Other, s.logged, policy.Rule{Action: policy.Pause, Source: "the destination blocks it: " + blocked})
		event.Summary += " (" + blocked + ")"
		effect += ", once the destination is mended"
	}
	offer := s.report().Offer(control.Resolution{Accept: true, Force: event.Action == policy.Fail}, effect)
	return s.stopAtEvent(event, []control.Choice{offer}, &catalog.Pending{Sighting: catalog.Sighting{At: s.At}, Statement: true})
}

func (c command) resumeStatement(r control.Resolution) Decision {
	action := c.PolicyUnder(c.Orders.Allowances).Rules[c.task.Stop.Changes[0].Kind].Action
	switch {
	case r.Accept:
		return c.conclude(c.resolved(r), nil, "resumed; "+c.task.Stop.Summary)
	case action.Blocks():
		return c.stillStopped(c.task.Stop.Summary, c.task.Stop.Choices)
	}
	return c.conclude(c.State.Clone(), nil, "resumed")
}

// moveDestination gives the destination its heir's name, if it has an heir and that name is free, and otherwise moves it aside.
func (s statement) moveDestination(event control.Message) Decision {
	c := catalog.Case{State: s.State, Live: s.Live, Dialect: s.Dialect, Policy: s.Policy}
	if sameColumns := s.next == nil || s.State.Last(s.stream).Matches(*s.next); s.Fate == sidetopics.Replaced && s.Other == "" && sameColumns {
		if next, steps, err := catalog.Renew(c); err == nil {
			event.DDL = s.Dialect.Statements(steps)
			return s.ending(next, steps, event)
		}
	}
	var as *sinks.Name
	if s.Fate == sidetopics.Left {
		database, table, _ := strings.Cut(s.Other, ".")
		topic := s.State.Sources[s.stream].Server + "." + s.Other
		name := catalog.Destination(s.PolicyOf(s.Other), catalog.SourceName{Database: database, Table: table, Topic: topic}, s.Dialect)
		if s.Evidence.Tables == nil {
			return needTables(map[string]sinks.Name{"heir": name})
		}
		if s.Evidence.Tables["heir"] == nil && name.Schema == s.State.Tables[""].Schema {
			as = &name
		}
	}
	next, ended, steps := catalog.Vacate(c, as)
	event.DDL = s.Dialect.Statements(steps)
	d := s.done(next, steps, event)
	stream := d.Progress.Stream(order.TopicOf(s.stream))
	if s.Fate == sidetopics.Left {
		next.Bequeath(catalog.Bequest{To: s.Other, At: s.logged, State: ended, Track: *stream.TrackOf(s.stream), Epochs: stream.Epochs})
	}
	*stream.TrackOf(s.stream) = order.Track{Obeyed: s.At, Born: s.At, Left: s.Fate == sidetopics.Left}
	// An heir's statement follows its own Left. It is obeyed once there is a record to name the destination.
	if s.Fate == sidetopics.Replaced && s.Other != "" {
		stream.TrackOf(s.stream).Obeyed = s.Progress.Track(s.stream).Obeyed
	}
	return d
}

func missingRows(from string) string {
	return "the source has renamed " + from + " to it, and it lacks the rows that it had under that name"
}

// inherit takes over the destination that the table had under its old name, once that name's owner has let it go.
func (s statement) inherit() Decision {
	if s.Evidence.Peers == nil {
		return need(NeedPeers)
	}
	sameRename := func(b catalog.Bequest) bool {
		return b.To == s.next.Source.Table() && [2]uint64(b.At.Words[:2]) == [2]uint64(s.logged.Words[:2])
	}
	coming := slices.Contains(s.Tables(), s.Other) && s.mayWaitForPeers()
	for _, peer := range s.Evidence.Peers {
		if at := slices.IndexFunc(peer.State.Bequests, sameRename); at >= 0 {
			return s.takeOver(peer.State.Bequests[at])
		}
		for stream, source := range peer.State.Sources {
			if source.Server == s.next.Source.Server && source.Table() == s.Other {
				old := s.Facts
				old.State, old.Progress = peer.State, peer.Progress
				left := old.nextStatement(stream, source)
				coming = left != nil && left.logged.Compare(endOf(s.logged)) <= 0 && peer.State.Exists()
			}
		}
	}
	if coming {
		return awaitPeer(fmt.Sprintf("it waits for %s, which was its name, to hand the destination over", s.Other))
	}
	return s.orphaned()
}

// endOf returns the position of the last part that a statement can have.
func endOf(p schemas.Position) schemas.Position {
	p.Words[2] = ^uint64(0)
	return p
}

func (s statement) takeOver(b catalog.Bequest) Decision {
	c := s.caseOf(*s.next)
	if s.Evidence.Tables == nil {
		return needTables(b.State.Tables)
	}
	if s.Evidence.Tables[""] == nil || catalog.Destination(c.Policy, c.Seen.Name, c.Dialect).Schema != b.State.Tables[""].Schema {
		return s.orphaned()
	}
	next, steps := catalog.Inherit(c, b)
	d := s.done(next, steps)
	stream := d.Progress.Stream(order.TopicOf(s.stream))
	stream.Epochs = b.Epochs
	at := stream.PlaceByTime(s.At)
	*stream.TrackOf(s.stream) = order.Track{Latest: b.Track.Latest, Obeyed: at, Born: at}
	d.IfBlocked = func(*sinks.BlockedError) Decision { return s.orphaned() }
	return d
}

// orphaned is for a renamed table whose rows no destination has. It still has its old name's exclusions.
func (s statement) orphaned() Decision {
	next := s.State.Clone()
	for _, c := range s.next.Shape.Columns {
		if s.PolicyOf(s.Other).Excludes(c.Name) && !slices.Contains(s.next.Shape.Key, c.Name) {
			next.Hide([]string{c.Name})
		}
	}
	if !s.next.Snapshot && Mirrors(s.Facts) {
		next.Raise(catalog.Doubt{Text: missingRows(s.Other), Lasting: true})
	}
	return s.ending(next, nil)
}

// peerPatience is how long a table waits for another that has stored nothing yet, and may have no record.
const peerPatience = 30 * time.Second

func (f Facts) mayWaitForPeers() bool { return f.Now.Sub(f.LogsAt) < peerPatience }

func awaitPeer(why string) Decision { return Decision{Kind: Undecided, Need: NeedPatience, Why: why} }
