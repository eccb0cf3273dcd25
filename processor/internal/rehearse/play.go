package rehearse

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/internal/assemble"
	"github.com/driftgate/driftgate/processor/internal/catalog"
	"github.com/driftgate/driftgate/processor/internal/decide"
	"github.com/driftgate/driftgate/processor/internal/sidetopics"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sources/database"
)

// play takes the world through the migration, as if each table that it changes had a record at its end.
func (w *world) play(ctx context.Context) error {
	for _, v := range slices.Concat(w.story.stages[1:]...) { // A table may have left its name stages before it is seen under the next.
		if w.concerns(v) {
			w.approveTable(v)
		}
	}
	for stage := 1; stage < len(w.story.stages); stage++ {
		for _, e := range w.story.events[stage] {
			w.journal.Add(e.changes, e.at)
		}
		versions := slices.DeleteFunc(slices.Clone(w.story.stages[stage]), func(v *version) bool { return !w.concerns(v) })
		gone := w.story.goneAt(stage)
		if err := w.succeed(ctx, stage, versions, gone); err != nil {
			return err
		}
		for _, v := range versions {
			if err := w.write(ctx, v); err != nil {
				return err
			}
		}
		for _, v := range gone {
			w.warnOfGone(v)
		}
	}
	return nil
}

// concerns reports whether a version is new, or differs from the one before.
func (w *world) concerns(v *version) bool {
	if v.earlier == nil || len(v.fates) > 0 || w.story.cascading[v.String()] {
		return true
	}
	now, was := *v.Table, *v.earlier.Table
	now.Rows, now.Altered = was.Rows, was.Altered
	if v.ID == "" { // MySQL's storage is the time of its last change.
		now.Storage = was.Storage
	}
	return !reflect.DeepEqual(now, was)
}

// goneAt lists, for the last stage, the tables from before the migration that are no more.
func (s *story) goneAt(stage int) []*version {
	if stage < len(s.stages)-1 {
		return nil
	}
	kept := map[*version]bool{}
	for _, v := range s.stages[stage] {
		kept[v.first()] = true
	}
	return slices.DeleteFunc(slices.Clone(s.stages[0]), func(v *version) bool { return kept[v] })
}

// succeed has the tables follow the source's catalog and statements, as they do with no record: those that have left their names first.
func (w *world) succeed(ctx context.Context, stage int, versions, gone []*version) error {
	var places []place
	follow := func(name string, now *version) error {
		p, read := w.placeOf(name)
		if !read {
			return nil
		}
		if places = append(places, p); now != nil && now.String() == name || w.isTaken(name, stage) {
			return nil
		}
		return w.observe(ctx, p, now, stage)
	}
	var err error
	for _, v := range versions {
		if v.earlier != nil {
			err = errors.Join(err, follow(v.earlier.String(), v))
		}
		if !w.isMadeAgain(v) {
			err = errors.Join(err, follow(v.String(), v))
		}
	}
	for _, v := range gone {
		err = errors.Join(err, follow(v.String(), nil))
	}
	for _, v := range versions {
		if p, read := w.placeOf(v.String()); read && w.truncated(v) && w.connector.Truncates {
			w.table(p.route).track(p).Truncated = w.story.mark(stage, lookTick)
		}
	}
	// One that takes a name waits for the table that had it.
	for again, round := true, 0; again && err == nil && round <= len(places); round++ {
		again = false
		for _, p := range places {
			changed, obeyErr := w.settle(ctx, w.table(p.route), decide.Obey)
			again, err = again || changed, errors.Join(err, obeyErr)
		}
	}
	return err
}

// isMadeAgain reports whether MySQL has dropped a table and created another of its name. That one's first record then tells its columns.
func (w *world) isMadeAgain(v *version) bool {
	statements, _ := w.journal.Statements(v.String())
	return v.ID == "" && v.earlier == nil && !slices.ContainsFunc(statements, func(s sidetopics.Statement) bool { return s.Fate == sidetopics.Left })
}

func (w *world) isTaken(name string, stage int) bool {
	return slices.ContainsFunc(w.story.byName[name], func(v *version) bool { return v.stage == stage })
}

// observe is a look at the source's catalog, by a pipeline that has one. now is nil for a table that is gone.
func (w *world) observe(ctx context.Context, p place, now *version, stage int) error {
	if !w.HasSource {
		return nil
	}
	t, look := w.table(p.route), catalog.Look{Server: w.story.server}
	look.Server.Now = time.UnixMicro(w.story.mark(stage, lookTick).Time)
	if now != nil {
		look.Table = now.Table
	}
	_, err := w.settle(ctx, t, func(f decide.Facts) decide.Decision { return decide.Observe(f, t.stream(p), look, stage > 0) })
	if err != nil || now != nil && now.String() == t.state.SourceTable(t.stream(p), p.route.Table) || !t.state.Exists() {
		return err
	}
	d, err := w.decide(ctx, t, nil, func(f decide.Facts) decide.Decision { return decide.Foresee(f, t.stream(p), look, false) })
	w.store(t, d)
	return err
}

// snapshot gives a table the first row of a source table.
func (w *world) snapshot(ctx context.Context, p place, v *version) error {
	t := w.table(p.route)
	_, err := w.settle(ctx, t, w.record(p, v))
	if t.stuck { // That stop is past, and says nothing of the migration.
		t.stuck = false
		t.state = t.state.Clone()
		t.state.Sharing = cmp.Or(t.state.Sharing, catalog.Merged)
		_, err = w.settle(ctx, t, w.record(p, v))
		t.stuck = false
	}
	return err
}

// write has a table get a record of a version.
func (w *world) write(ctx context.Context, v *version) error {
	p, read := w.placeOf(v.String())
	if !read {
		w.warnOfUnread(v)
		return nil
	}
	if !w.story.sendsRecords(v) {
		return nil
	}
	t := w.table(p.route)
	if conflict := t.state.Conflict(t.setup.Policy); conflict != "" {
		t.events = append(t.events, control.Message{Type: control.SchemaDrift, Reason: control.ReasonConfig, Action: policy.Pause, Summary: p.route.Table + ": " + conflict})
		t.stuck = true
	}
	if err := w.observe(ctx, p, v, v.stage); err != nil {
		return err
	}
	w.noteStale(t, p, v)
	w.approveColumns(p, v)
	if w.truncated(v) && w.connector.Truncates && t.state.Exists() {
		f := w.facts(t, nil)
		t.events = append(t.events, f.Report(t.state).Truncated(control.Origin{}, schemas.Position{}, f.PolicyUnder(f.Orders.Allowances).Rules[schemas.TableTruncated]))
	}
	steps := len(t.steps)
	_, err := w.settle(ctx, t, w.record(p, v))
	t.wrote(p, w.story.mark(v.stage, recordTick))
	t.warnings = slices.Concat(t.warnings, scrutiny{w, t, p, v, t.steps[steps:]}.warnings())
	return err
}

func (w *world) truncated(v *version) bool {
	return v.earlier != nil && (slices.Contains(v.fates, sidetopics.Emptied) || v.rewritten() && truncates(v.statements) && !v.truncatedInPart())
}

// sendsRecords is false for a partitioned table of PostgreSQL, or else for its partitions.
func (s *story) sendsRecords(v *version) bool {
	if v.ID == "" {
		return true
	}
	if partitioned := v.partitioned(); partitioned || !v.ThroughRoot {
		return partitioned == v.ThroughRoot
	}
	return !slices.ContainsFunc(s.stages[len(s.stages)-1], func(parent *version) bool {
		return parent.ID != v.ID && slices.ContainsFunc(parent.Storage, func(part database.Part) bool { return relationOf(part) == v.ID })
	})
}

// record asks about one of a version. Its shape depends on the state, as a plan does.
func (w *world) record(p place, v *version) func(decide.Facts) decide.Decision {
	return func(f decide.Facts) decide.Decision {
		seen := catalog.Sighting{
			Record: control.Origin{Topic: p.topic}, At: w.story.mark(v.stage, recordTick), Source: p.source, Snapshot: v.stage == 0,
			Name: catalog.SourceName{Database: w.story.server.Database, Schema: v.Schema, Table: v.Name, Topic: p.topic},
		}
		if w.connector.MySQL {
			seen.Name.Schema = ""
		}
		if stream := f.State.StreamOf(p.topic, p.source); stream != p.topic {
			seen.Stream = stream
		}
		seen.Shape, seen.Expanded = w.shape(f.State, f.Policy, p, v)
		return decide.Record(f, &assemble.Blocker{Seen: seen, Op: schemas.OpUpdate}, true)
	}
}
