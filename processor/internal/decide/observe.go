package decide

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/internal/assemble"
	"github.com/driftgate/driftgate/processor/internal/catalog"
	"github.com/driftgate/driftgate/processor/internal/order"
	"github.com/driftgate/driftgate/processor/internal/sidetopics"
	"github.com/driftgate/driftgate/processor/internal/wire"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
)

// Observe stores what a look at the source's catalog shows of a stream's table, with the doubts that it raises.
// streamed is set if the look is for the stream's first record, and that is no snapshot's.
func Observe(f Facts, stream string, look catalog.Look, streamed bool) Decision {
	before := f.State.Observed[stream]
	observed, change := before.Next(look)
	if observed == before {
		return Decision{}
	}
	if streamed && before == nil && observed.ID != "" && !f.State.Exists() {
		if f.Evidence.Peers == nil {
			return need(NeedPeers)
		}
		observed.Rename = f.formerName(observed)
	}
	d := f.change(f.State.Clone(), nil)
	d.KeepsLayout = true
	d.State.Observed[stream] = observed
	texts := change.Others
	if change.Rewritten && !f.explainsRewrite(stream, before, observed) {
		texts = append(texts, "the source has rewritten it, or has emptied, attached or removed a partition, which sends no record")
	}
	for _, text := range texts {
		if f.State.Last(stream) != nil && Mirrors(f) {
			d.State.Raise(catalog.Doubt{Text: f.about(stream, text), Lasting: true})
		}
	}
	if before != nil && before.Server == observed.Server && before.ID != observed.ID && f.State.Last(stream) != nil && Mirrors(f) {
		return f.replaced(d, observed)
	}
	return d
}

// replaced stops, if the policy says so, where PostgreSQL's catalog shows another table under the name. A repair would remove the
// old table's rows. They cannot be moved aside as MySQL's are, since the catalog does not say which records are of which table.
func (f Facts) replaced(seen Decision, now *catalog.Observed) Decision {
	id, _ := strconv.ParseUint(now.ID, 10, 64) // PostgreSQL's are numbers.
	rule := f.ruleForTable(control.Change{Kind: schemas.TableReplaced})
	event := f.report().Statement(schemas.TableReplaced, "", schemas.Position{Kind: schemas.PostgresPosition, Words: [3]uint64{id}}, rule)
	if seen.Messages = []control.Message{event}; !rule.Action.Blocks() {
		return seen
	}
	f.State = seen.State
	return f.stopAtEvent(event, []control.Choice{
		f.report().Offer(control.Resolution{Accept: true, Force: rule.Action == policy.Fail}, "go on; the table is in doubt until a repair removes the old rows"),
		{Command: f.report().RebuildCommand() + " --from-snapshot", Effect: "fill a new copy, and keep the old rows aside"},
	}, &catalog.Pending{Statement: true})
}

func (f Facts) about(stream, text string) string {
	if len(f.State.Streams()) > 1 {
		return "in " + stream + ", " + text
	}
	return text
}

// explainsRewrite reports whether the stream has told why a table has other storage.
func (f Facts) explainsRewrite(stream string, before, now *catalog.Observed) bool {
	if server := f.State.Sources[stream].Server; server != "" && f.ReadsStatements(server) {
		return true
	}
	track := f.Progress.Track(stream)
	altered := slices.ContainsFunc(now.Columns, func(c catalog.ObservedColumn) bool { return c.Changed == now.At })
	return max(track.Truncated.Time, track.Kept.Time) > before.At && !altered
}

// formerName finds the table of the pipeline that had an id before.
func (f Facts) formerName(now *catalog.Observed) *catalog.TableRename {
	first := order.Mark{Position: schemas.Position{Kind: schemas.PostgresPosition, Words: [3]uint64{0, 0, 1}}, Time: now.At}
	for _, peer := range f.Evidence.Peers {
		states := []*catalog.State{peer.State}
		for _, b := range peer.State.Bequests {
			states = append(states, b.State)
		}
		for _, state := range states {
			for stream, o := range state.Observed {
				if o.Server == now.Server && o.ID == now.ID && state.Exists() && hasOwnTopic(state, stream) && state.SourceTable(stream, "") != now.Name {
					return &catalog.TableRename{Other: state.SourceTable(stream, ""), At: first}
				}
			}
		}
	}
	return nil
}

// hasOwnTopic reports whether a table's records would go to another topic, and so to another destination, under another name.
func hasOwnTopic(state *catalog.State, stream string) bool {
	return !state.HasSource() && state.IsNamedAfter(stream)
}

// observedRename is a rename that the catalog has shown, as a statement. Every table knows it by the id.
func (f Facts) observedRename(stream string) []statement {
	o := f.State.Observed[stream]
	if o == nil || o.Rename == nil {
		return nil
	}
	id, _ := strconv.ParseUint(o.ID, 10, 64) // PostgreSQL's are numbers.
	s := statement{Facts: f, stream: stream, logged: schemas.Position{Kind: schemas.PostgresPosition, Words: [3]uint64{id}}}
	s.Statement = sidetopics.Statement{Fate: sidetopics.Replaced, Other: o.Rename.Other, At: o.Rename.At}
	if o.Rename.Left {
		s.Fate = sidetopics.Left
	}
	return []statement{s}
}

// Align compares a stream's last shape with a look's table, which must not be nil.
func Align(f Facts, stream string, look catalog.Look, assume bool) catalog.Alignment {
	observed, _ := f.State.Observed[stream].Next(look)
	return catalog.Align(catalog.Aligning{
		State: f.State, Stream: stream, Observed: observed, Table: look.Table, Latest: f.Progress.Track(stream).Latest, Policy: f.Policy, Assume: assume,
		Settings:    wire.Settings{MySQL: look.Server.Position.Kind == schemas.BinlogPosition, Binary: f.Binary},
		Alterations: f.alterations(catalog.Sighting{Stream: stream, Source: f.State.Sources[stream]}),
	})
}

// Foresee does for a look what the table's next record would do, or says why the table is not where its records put it.
// The look must be observed, and all that the source had done by then must be written. assume is as in catalog.Aligning.
func Foresee(f Facts, stream string, look catalog.Look, assume bool) Decision {
	o, last := f.State.Observed[stream], f.State.Last(stream)
	if o == nil || last == nil || last.Partial || o.Server != look.Server.Identity || o.At > look.Server.Now.UnixMicro() ||
		f.Orders.Held || f.State.Rebuild != nil || f.nextStatement(stream, f.State.Sources[stream]) != nil {
		return Decision{}
	}
	switch {
	case look.Table == nil && len(f.State.LiveStreams()) > 1:
		return f.complain(stream, catalog.Doubt{Text: "the source no longer has " + o.Name + ", and its rows are still here"})
	case look.Table == nil:
		return f.complain(stream, catalog.Doubt{Text: "the source no longer has this table, and its rows are still here", Standing: true})
	case look.Table.String() != f.State.SourceTable(stream, f.Route.Table) && hasOwnTopic(f.State, stream) && (o.Rename == nil || !o.Rename.Left):
		d, moved := f.change(f.State.Clone(), nil), *o
		moved.Rename = &catalog.TableRename{Left: true, Other: o.Name, At: f.afterAll(stream)}
		d.State.Observed[stream] = &moved
		return d
	}
	a := Align(f, stream, look, assume)
	if len(a.Unseen) > 0 {
		return f.judgeForeseen(stream, a)
	}
	if len(a.Unexplained) == 0 {
		return f.complain(stream, catalog.Doubt{})
	}
	return f.complain(stream, catalog.Doubt{
		Text:     f.about(stream, "the source has columns that no record has brought: "+strings.Join(a.Unexplained, ", ")),
		Advice:   "change a row at the source, and its record settles it; if the connector leaves them out, put them under exclude_columns",
		Standing: true,
	})
}

// afterAll returns the first place after all that is known of a stream, and before any record that is yet to come.
func (f Facts) afterAll(stream string) order.Mark {
	at := f.State.Last(stream).From
	known := []order.Mark{f.Progress.Track(stream).Latest}
	for _, s := range f.statementsOf(stream, f.State.Sources[stream]) {
		known = append(known, s.At)
	}
	for _, m := range known {
		if at.Before(&m) {
			at = m
		}
	}
	at.Position.Words[2]++
	return at
}

// complain puts a doubt, or none, in the place of the stream's last complaint. One that was accepted is not raised again.
func (f Facts) complain(stream string, doubt catalog.Doubt) Decision {
	o := *f.State.Observed[stream]
	if o.Complaint == doubt.Text || !Mirrors(f) {
		return Decision{}
	}
	d := f.change(f.State.Clone(), nil)
	d.KeepsLayout = true
	d.State.End(o.Complaint)
	if doubt.Lasting = true; doubt.Text != "" {
		d.State.Raise(doubt)
	}
	o.Complaint = doubt.Text
	d.State.Observed[stream] = &o
	return d
}

func (f Facts) judgeForeseen(stream string, a catalog.Alignment) Decision {
	seen := catalog.Sighting{
		Record: f.State.Last(stream).Record, At: f.afterAll(stream), Shape: a.Foreseen, Name: f.State.Setup.Origin,
		Source: f.State.Sources[stream], Prediction: catalog.Prediction{Columns: a.Predicted, At: f.State.Observed[stream].At},
	}
	if seen.Record.Topic = order.TopicOf(stream); stream != seen.Record.Topic {
		seen.Stream = stream
	}
	rejected := catalog.Doubt{Text: f.about(stream, "the policy rejects what the source has done: "+strings.Join(a.Unseen, ", ")), Standing: true}
	if f.State.Observed[stream].Complaint == rejected.Text {
		return Decision{}
	}
	return f.judgeWithNoRecord(seen, func() Decision { return f.complain(stream, rejected) })
}

func (f Facts) judgeWithNoRecord(seen catalog.Sighting, ifRejected func() Decision) Decision {
	return f.judge(&assemble.Blocker{Seen: seen, Op: schemas.OpUpdate}, func(c catalog.Case, v catalog.Verdict) Decision {
		if v.Action == policy.Reject {
			return ifRejected()
		}
		return f.stopAtDrift(c, v, f.report().Drift(c, v))
	})
}

// Found makes the destination of a table whose topic has no record left, from the shape that the registry has for it.
func Found(f Facts, topic string, shape schemas.Shape, expanded map[string]bool, look catalog.Look) Decision {
	if f.State.Exists() || f.Orders.Held {
		return Decision{}
	}
	name := catalog.SourceName{Database: look.Server.Database, Schema: look.Table.Schema, Table: look.Table.Name, Topic: topic}
	if look.Server.Position.Kind == schemas.BinlogPosition {
		name.Database, name.Schema = name.Schema, ""
	}
	seen := catalog.Sighting{Record: control.Origin{Topic: topic}, Shape: shape, Expanded: expanded, Name: name}
	d := f.judgeWithNoRecord(seen, func() Decision { return Decision{} })
	if d.Kind == Change && d.State.Exists() {
		d.State.Raise(catalog.Doubt{Text: fmt.Sprintf("%s had no record left when the table was made", topic), Lasting: true})
	}
	return d
}
