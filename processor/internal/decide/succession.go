package decide

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/internal/catalog"
	"github.com/driftgate/driftgate/processor/internal/order"
	"github.com/driftgate/driftgate/processor/internal/sidetopics"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

// A destination outlives its source table's name. The old name's owner lets it go, and the new name's takes it over: two stored steps.

// vacate decides on a table that has left its name, or has been replaced under it.
func (s statement) vacate() Decision {
	kind, what := schemas.TableReplaced, "the source has replaced it with another table"
	if s.Fate == sidetopics.Left {
		kind, what = schemas.TableRenamed, "the source has renamed it to "+s.Other
	}
	rule := s.ruleForTable(s.report().Statement(kind, s.Other, s.logged, policy.Rule{}).Changes[0])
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
		next := s.doubt(catalog.Doubt{Text: what + ", and its earlier rows are still here", Guess: catalog.Mending{Prune: s.Fate == sidetopics.Replaced}}, false)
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

func (f Facts) ruleForTable(c control.Change) policy.Rule {
	return approvalsOf(f.Orders.Allowances).Over(f.PolicyUnder(f.Orders.Allowances).Rules[c.Kind], c)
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
	action := c.ruleForTable(c.task.Stop.Changes[0]).Action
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
	c := s.caseOfTable()
	if sameColumns := s.next == nil || s.State.Last(s.stream).Matches(*s.next); s.Fate == sidetopics.Replaced && s.Other == "" && sameColumns {
		if next, steps, err := catalog.Renew(c); err == nil {
			event.DDL = s.Dialect.Statements(steps)
			return s.ending(next, steps, event)
		}
	}
	var as *sinks.Name
	if s.Fate == sidetopics.Left {
		database, table, _ := strings.Cut(s.Other, ".")
		source := catalog.SourceName{Database: database, Table: table, Topic: s.State.Sources[s.stream].Server + "." + s.Other}
		if s.isObserved() {
			source.Database, source.Schema = s.State.Setup.Origin.Database, database
			source.Topic = strings.TrimSuffix(s.stream, s.State.SourceTable(s.stream, "")) + s.Other
		}
		name := catalog.Destination(s.PolicyOf(s.Other), source, s.Dialect)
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
		if s.DeadLetters > 0 {
			ended.AddGap("it lacks the records that were rejected under its old name")
		}
		next.Bequeath(catalog.Bequest{To: s.Other, At: s.logged, State: ended, Track: *stream.TrackOf(s.stream), Epochs: stream.Epochs})
	}
	*stream.TrackOf(s.stream) = order.Track{Obeyed: s.At, Born: s.At, Left: s.Fate == sidetopics.Left}
	// The statement is obeyed again, now that the name is free for what arrives.
	if s.Fate == sidetopics.Replaced && s.Other != "" {
		stream.TrackOf(s.stream).Obeyed = s.Progress.Track(s.stream).Obeyed
	}
	return d
}

func missingRows(from string) string {
	return "the source has renamed " + from + " to it, and it lacks the rows that it had under that name"
}

// isObserved reports whether the statement stands for a change in PostgreSQL's catalog.
func (s statement) isObserved() bool { return s.logged.Kind == schemas.PostgresPosition }

// heir describes the table that takes a name: by its first record, or else as the name's last table was.
func (s statement) heir() catalog.Sighting {
	if s.next != nil {
		return *s.next
	}
	return catalog.Sighting{Record: control.Origin{Topic: s.stream}, Source: s.State.Sources[s.stream], Name: s.State.Setup.Origin}
}

// inherit takes over the destination that the table had under its old name, once that name's owner has let it go.
func (s statement) inherit() Decision {
	if s.next == nil && s.State.IsOpen(missingRows(s.Other)) {
		return Decision{}
	}
	if s.Evidence.Peers == nil {
		return need(NeedPeers)
	}
	sameRename := func(b catalog.Bequest) bool {
		return b.To == s.heir().Source.Table() && [2]uint64(b.At.Words[:2]) == [2]uint64(s.logged.Words[:2])
	}
	coming := slices.Contains(s.Tables(), s.Other) && s.mayWaitForPeers()
	for _, peer := range s.Evidence.Peers {
		if at := slices.IndexFunc(peer.State.Bequests, sameRename); at >= 0 {
			return s.takeOver(peer.State.Bequests[at])
		}
		for stream, source := range peer.State.Sources {
			if source.Server == s.heir().Source.Server && source.Table() == s.Other {
				old := s.Facts
				old.State, old.Progress = peer.State, peer.Progress
				left := old.nextStatement(stream, source)
				coming = left != nil && left.logged.Compare(endOf(s.logged)) <= 0 && peer.State.Exists() ||
					s.isObserved() && s.mayWaitForPeers() // The old name's owner has yet to look at the catalog.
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
	c := s.caseOf(s.heir())
	if s.Evidence.Tables == nil {
		return needTables(b.State.Tables)
	}
	if s.Evidence.Tables[""] == nil || catalog.Destination(c.Policy, c.Seen.Name, c.Dialect).Schema != b.State.Tables[""].Schema {
		return s.orphaned()
	}
	next, steps := catalog.Inherit(c, b)
	if s.isObserved() && Mirrors(s.Facts) {
		next.Raise(catalog.Doubt{Text: "the source has renamed " + s.Other + " to it, and its catalog does not say just when"})
	}
	d := s.done(next, steps)
	stream := d.Progress.Stream(order.TopicOf(s.stream))
	stream.Epochs = b.Epochs
	at := stream.PlaceByTime(s.At)
	*stream.TrackOf(s.stream) = order.Track{Latest: b.Track.Latest, Obeyed: at, Born: at}
	d.IfBlocked = func(*sinks.BlockedError) Decision { return s.orphaned() }
	return d
}

// orphaned is for a renamed table whose rows no destination has. It still has its old name's exclusions and masks.
func (s statement) orphaned() Decision {
	lacking := catalog.Doubt{Text: missingRows(s.Other), Lasting: true}
	if s.next == nil { // The statement waits for a record, which names the columns.
		return Raise(s.Facts, lacking)
	}
	next := s.State.Clone()
	excluded, masked := catalog.Private(s.PolicyOf(s.Other), *s.next)
	next.Hide(excluded)
	next.Mask(masked...)
	if !s.next.Snapshot && Mirrors(s.Facts) {
		next.Raise(lacking)
	}
	return s.ending(next, nil)
}

// peerPatience is how long a table waits for another that has stored nothing yet, and may have no record.
const peerPatience = 30 * time.Second

func (f Facts) mayWaitForPeers() bool { return f.Now.Sub(f.LogsAt) < peerPatience }

func awaitPeer(why string) Decision { return Decision{Kind: Undecided, Need: NeedPatience, Why: why} }
