package decide

import (
	"fmt"
	"maps"
	"slices"
	"strings"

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
		return f.observedRename(stream)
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
	for _, stream := range slices.Sorted(maps.Keys(f.State.Sources)) {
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
	case arrives && !s.State.Exists():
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
