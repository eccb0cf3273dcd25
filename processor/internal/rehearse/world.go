package rehearse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/internal/catalog"
	"github.com/driftgate/driftgate/processor/internal/decide"
	"github.com/driftgate/driftgate/processor/internal/order"
	"github.com/driftgate/driftgate/processor/internal/sidetopics"
	"github.com/driftgate/driftgate/processor/internal/store"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/sinks"
)

// world is a pipeline in memory: what its tables have stored, and their destinations.
type world struct {
	*setting
	story *story
	// journal has the statements that the connector has sent so far.
	journal *sidetopics.Journal
	tables  map[string]*table
	// destinations has those that are no longer as the warehouse has them, with nil for one that is gone.
	destinations map[sinks.Name]*sinks.Table
	// allowances are the control topic's, and granted what is approved in this world besides.
	allowances []control.Message
	granted    []control.Approved

	// approval gathers the changes of the stages so far.
	approval []control.Approved
	notes    []string
}

// table is one of a world's.
type table struct {
	setup    *decide.Setup
	state    *catalog.State
	progress *order.Progress
	// present is set for one that was there before the migration, and stored if the warehouse has it.
	present, stored bool

	// What follows is since the migration began.
	gapsBefore []string
	steps      []sinks.Step
	events     []control.Message
	warnings   []Warning
	// stuck is set once it has stopped at what no approval lets through.
	stuck bool
}

// newWorld returns the world before the migration. A table that the warehouse lacks is imagined, as its snapshot would make it.
func newWorld(ctx context.Context, s *setting, story *story, stored map[string]store.Snapshot) (*world, error) {
	w := &world{setting: s, story: story, tables: map[string]*table{}, destinations: map[sinks.Name]*sinks.Table{}}
	s.Pipeline.Publisher.Control.View(func(state *control.State) { w.allowances = slices.Clone(state.Pipeline(s.Pipeline.Name).Allowances) })
	for _, v := range story.stages[0] {
		p, read := s.placeOf(v.String())
		if !read {
			continue
		}
		t := w.table(p.route)
		if snapshot, has := stored[p.route.ID]; has && !t.present && snapshot.State.Exists() {
			t.state, t.stored = story.restage(snapshot.State), true
		}
		t.present = true
		if _, known := s.streams[v.String()]; !known || w.awaitsRecord(t, p, v) {
			if err := w.snapshot(ctx, p, v); err != nil {
				return nil, err
			}
		}
		if err := w.observe(ctx, p, v, 0); err != nil {
			return nil, err
		}
		t.wrote(p, story.mark(0, recordTick))
	}
	for _, t := range w.tables {
		if t.gapsBefore, t.events = t.state.Gaps, nil; !t.stored {
			t.steps = nil
		}
	}
	return w, nil
}

// awaitsRecord reports whether the scratch database has a column of an earlier, approved migration, which no record has shown yet.
func (w *world) awaitsRecord(t *table, p place, v *version) bool {
	last := t.state.Last(t.stream(p))
	for _, allowance := range t.setup.AllowancesAmong(w.allowances, time.Now()) {
		for _, a := range allowance.Approved {
			name := cmp.Or(a.RenamedTo, a.Column)
			if last != nil && a.Action == policy.Apply && has(v.Table, name) && last.Shape.Find(name) < 0 && !slices.Contains(last.Shape.Excluded, name) {
				return true
			}
		}
	}
	return false
}

// restage puts a stored state's past before the rehearsal's clock. What it has seen of another server's catalog is of no use.
func (s *story) restage(stored *catalog.State) *catalog.State {
	state := stored.Clone()
	state.Pending = nil
	clear(state.Observed)
	for _, history := range state.Histories {
		for i := range history {
			history[i].From = s.mark(0, i)
			history[i].Prediction = catalog.Prediction{}
		}
	}
	return state
}

func (w *world) clone() *world {
	clone := *w
	clone.journal, clone.tables, clone.destinations = sidetopics.NewJournal(), map[string]*table{}, maps.Clone(w.destinations)
	for id, t := range w.tables {
		clone.tables[id] = new(*t)
	}
	return &clone
}

func (w *world) approve(changes []control.Approved) { w.granted = slices.Concat(w.granted, changes) }

func (w *world) table(route policy.Route) *table {
	if w.tables[route.ID] == nil {
		t := &table{setup: w.Pipeline.Setup(route)}
		t.setup.HasSource = w.HasSource
		t.state, _ = catalog.Decode(nil) // No bytes always decode.
		t.progress, _ = order.Decode(nil)
		w.tables[route.ID] = t
	}
	return w.tables[route.ID]
}

func (t *table) stream(p place) string { return t.state.StreamOf(p.topic, p.source) }

func (t *table) track(p place) *order.Track {
	t.progress = t.progress.Successor()
	return t.progress.Stream(p.topic).TrackOf(t.stream(p))
}

func (t *table) wrote(p place, at order.Mark) { t.track(p).Latest = at }

// facts are a table's, with some more changes approved. Its logs are fresh and hold nothing, and it has waited long enough for any other.
func (w *world) facts(t *table, approved []control.Approved) decide.Facts {
	logsAt := time.Now().Add(time.Minute)
	granted := control.Message{ID: "this approval", By: "check --approve", Table: "*", Until: logsAt, Approved: slices.Concat(w.granted, approved)}
	return decide.Facts{
		Setup: t.setup, State: t.state, Progress: t.progress, LogsAt: logsAt, Now: logsAt.Add(time.Hour),
		Orders:          decide.Orders{WasPresent: t.present, Allowances: t.setup.AllowancesAmong(append(slices.Clip(w.allowances), granted), time.Now())},
		Statements:      func(_, table string) ([]sidetopics.Statement, bool) { return w.journal.Statements(table) },
		ReadsStatements: func(string) bool { return true },
		Logged:          func(string) bool { return false },
		Tables: func() (names []string) {
			for _, other := range w.tables {
				names = append(names, other.setup.Route.Table)
			}
			return names
		},
	}
}

// decide is the executor's method of that name. It also asks the warehouse whether that would refuse the DDL.
func (w *world) decide(ctx context.Context, t *table, approved []control.Approved, ask func(decide.Facts) decide.Decision) (d decide.Decision, err error) {
	f := w.facts(t, approved)
	for f.Live, err = w.describe(ctx, t.state.Tables); err == nil; {
		switch d = ask(f); d.Need {
		case decide.NeedTables:
			f.Evidence.Tables, err = w.describe(ctx, d.Names)
		case decide.NeedCounts:
			f.Evidence.Counts = map[sinks.Name]int64{}
		case decide.NeedStatements:
			f.Evidence.Statements = true
		case decide.NeedPeers:
			f.Evidence.Peers = map[string]decide.Peer{}
			for id, peer := range w.tables {
				f.Evidence.Peers[id] = decide.Peer{State: peer.state, Progress: peer.progress}
			}
			delete(f.Evidence.Peers, t.setup.Route.ID)
		case decide.NeedInspection:
			return d, fmt.Errorf("the destination of %s is gone; `driftgate pipeline show` has the way out", t.setup.Route.Table)
		default:
			return w.unlessBlocked(ctx, t, d)
		}
	}
	return d, err
}

func (w *world) unlessBlocked(ctx context.Context, t *table, d decide.Decision) (decide.Decision, error) {
	if !t.stored || len(d.Steps) == 0 {
		return d, nil
	}
	err := w.Pipeline.Warehouse.CheckSteps(ctx, slices.Concat(t.steps, d.Steps))
	if blocked, ok := errors.AsType[*sinks.BlockedError](err); ok && d.IfBlocked != nil {
		return d.IfBlocked(blocked), nil
	}
	return d, err
}

func (w *world) describe(ctx context.Context, names map[string]sinks.Name) (map[string]*sinks.Table, error) {
	found := map[string]*sinks.Table{}
	for child, name := range names {
		live, known := w.destinations[name]
		if !known {
			var err error
			if live, err = w.Pipeline.Warehouse.Describe(ctx, name); err != nil {
				return nil, err
			}
			w.destinations[name] = live
		}
		if live != nil {
			found[child] = live
		}
	}
	return found, nil
}

// store carries out a decision that is no stop.
func (w *world) store(t *table, d decide.Decision) {
	if d.State == nil {
		return
	}
	if len(d.Steps) > 0 {
		for _, name := range t.state.Tables {
			w.destinations[name] = nil
		}
		states := []*catalog.State{d.State}
		if bequests := d.State.Bequests; len(bequests) > 0 && !d.State.Exists() {
			states = append(states, bequests[len(bequests)-1].State)
		}
		for _, state := range states {
			for _, live := range state.Imagine(t.setup.Dialect) {
				w.destinations[live.Name] = live
			}
		}
	}
	t.state, t.progress, t.steps = d.State, d.Progress, slices.Concat(t.steps, d.Steps)
}

// mostRounds is far more decisions than one question needs.
const mostRounds = 1000

// settle asks until nothing changes, and reports whether anything did. A verdict that blocks is noted, and then passed with the approval, if that does.
func (w *world) settle(ctx context.Context, t *table, ask func(decide.Facts) decide.Decision) (changed bool, err error) {
	for round := 0; !t.stuck; round++ {
		if round > mostRounds {
			return false, fmt.Errorf("the rehearsal of %s does not come to an end, which is a fault in driftgate; please report it with the migration", t.setup.Route.Table)
		}
		d, err := w.decide(ctx, t, nil, ask)
		if err != nil {
			return changed, err
		}
		if t.events = slices.Concat(t.events, d.Messages); blocks(d) {
			if d, err = w.decide(ctx, t, w.approval, ask); err != nil || blocks(d) {
				t.stuck = true
				return changed, err
			}
		}
		if w.store(t, d); d.Kind != decide.Change || d.Fate != nil {
			break
		}
		changed = true
	}
	return changed, nil
}

func blocks(d decide.Decision) bool {
	return slices.ContainsFunc(d.Messages, func(m control.Message) bool { return m.Action.Blocks() })
}
