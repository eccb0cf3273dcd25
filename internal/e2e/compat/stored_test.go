//go:build compat

package compat

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/testenv/rig"
)

const (
	exitDone   = 0
	exitPaused = 3
	// A round of history adds, widens and drops a column, which makes three schemas.
	longHistory, shortHistory = 20, 2
)

// estate is a site as the release left it, with a table for each kind of unfinished business.
type estate struct {
	*site
	// history has a long schema history, and straggler is a record of its first schema that is yet to arrive.
	history   *table
	straggler *kgo.Record
	// emptied has rows from before and after truncate, which is yet to arrive.
	emptied  *table
	truncate *kgo.Record
	// letters has dead letters, and a decision to reject all like them.
	letters *table
	// ignoring has a decision to ignore a column, and approved an approval to drop one.
	ignoring, approved *table
	// rebuilding has half of a snapshot in its new copy.
	rebuilding *table
	// appended would show any record that is read twice.
	appended *table
	// paused holds the pipeline at a renamed column.
	paused *table
	// left is what the release's `monitor` said last.
	left pipelineStatus
}

func TestTodayTakesOverWhatTheReleaseStored(t *testing.T) {
	t.Parallel()
	for _, sink := range []rig.Sink{rig.Postgres, rig.DuckDB} {
		t.Run(string(sink), func(t *testing.T) {
			t.Parallel()
			leave(t, released(t), sink, longHistory).takeOver(today(t))
		})
	}
}

// leave has a program build an estate.
func leave(t *testing.T, p program, sink rig.Sink, rounds int) *estate {
	s := newSite(t, sink)
	s.Configure("tables:",
		"  public.history: {pause_scope: table}",
		"  public.letters: {rules: {type_widened: keep}, pause_scope: table}",
		"  public.ignoring: {rules: {column_added: pause}, pause_scope: table}",
		"  public.appended: {write_mode: append}")
	e := &estate{
		site: s, history: s.newTable("history"), emptied: s.newTable("emptied"), letters: s.newTable("letters"),
		ignoring: s.newTable("ignoring"), approved: s.newTable("approved"), rebuilding: s.newTable("rebuilding"),
		appended: s.newTable("appended"), paused: s.newTable("paused"),
	}
	e.leaveStops(p)
	e.leaveDecisions(p)
	e.leaveHistory(p, rounds)
	e.leavePause(p)

	e.left = e.statusBy(p)
	require.Len(t, e.left.Stops, 1)
	require.Equal(t, 3, e.left.table(e.letters.name()).DeadLetters)
	require.Len(t, e.left.table(e.letters.name()).Decisions, 1)
	require.Len(t, e.left.table(e.ignoring.name()).Decisions, 1)
	require.True(t, e.left.table(e.rebuilding.name()).Rebuilding)
	return e
}

func (e *estate) tables() []*table {
	return []*table{e.history, e.emptied, e.letters, e.ignoring, e.approved, e.rebuilding, e.appended, e.paused}
}

// leaveStops fills the tables, and brings three of them to a stop of their own.
func (e *estate) leaveStops(p program) {
	for _, t := range e.tables() {
		t.insert(6)
	}
	e.truncate = e.emptied.truncateUnsent()
	e.emptied.insert(2)

	e.straggler = e.history.insertUnsent()
	e.history.insert(1)
	e.history.rename("city", "town")
	e.history.insert(1)

	e.letters.widen("n")
	for id := 1; id <= 4; id++ {
		e.letters.overflow(id)
	}
	e.letters.update(1)

	e.ignoring.add("mood", debeziumsim.Text)
	e.ignoring.insert(2)
	e.runUntilIdle(p, exitPaused)
}

// leaveDecisions resolves those stops, approves a change ahead and begins the rebuild.
func (e *estate) leaveDecisions(p program) {
	e.do(p, "pipeline", "resume", rig.Pipeline, "--table", e.letters.name(), "--reject-all")
	e.do(p, "pipeline", "resume", rig.Pipeline, "--table", e.ignoring.name(), "--ignore", "mood")
	e.do(p, "pipeline", "allow", rig.Pipeline, "--table", e.approved.name(), "column_dropped=apply")
	e.do(p, "table", "rebuild", rig.Pipeline, e.rebuilding.name(), "--from-snapshot")
	e.do(p, "pipeline", "resume", rig.Pipeline, "--table", e.history.name(), "--rename", "city=town")
	e.runUntilIdle(p, exitDone)

	e.rebuilding.snapshot(1, 2, 3)
	// Only the swap can mend this row, since the snapshot goes to the new copy.
	e.do(p, "query", rig.Pipeline, "--write", "UPDATE "+e.rebuilding.name()+" SET city = 'spoilt' WHERE id = 1")
}

// leaveHistory alters one table many times, and gives it a column of each type.
func (e *estate) leaveHistory(p program, rounds int) {
	e.do(p, "pipeline", "allow", rig.Pipeline, "--table", e.history.name(), "column_dropped=apply")
	for _, kind := range []debeziumsim.Type{
		debeziumsim.Int16, debeziumsim.Float, debeziumsim.Double, debeziumsim.Bool,
		debeziumsim.Timestamp3, debeziumsim.Timestamp6, debeziumsim.TimestampTZ,
	} {
		e.history.add(fmt.Sprint("typed", len(e.history.writer.Table.Columns)), kind)
	}
	// The names come round again, so the history has several columns of one name.
	column := func(round int) string { return fmt.Sprint("c", round%3) }
	for round := range rounds {
		e.history.add(column(round), debeziumsim.Int32)
		e.history.insert(1)
		e.history.widen(column(round))
		e.history.insert(1)
		if round > 0 {
			e.history.drop(column(round - 1))
			e.history.update(1)
		}
	}
	e.runUntilIdle(p, exitDone)
}

// leavePause stops the whole pipeline, with records waiting behind the stop.
func (e *estate) leavePause(p program) {
	e.paused.rename("city", "town")
	e.paused.insert(2)
	e.runUntilIdle(p, exitPaused)
	e.appended.insert(3)
}

// takeOver has a program finish all that was left, and requires that the warehouse then equals the source.
func (e *estate) takeOver(p program) {
	e.requireNothingForgotten(p)
	e.goOn(p)
	e.resolve(p)
	e.requireEqual(e.tables()...)
	for _, t := range e.statusBy(p).Tables {
		assert.Zero(e.T, t.DeadLetters, "the dead letters of %s", t.Name)
		assert.False(e.T, t.Rebuilding, "the rebuild of %s", t.Name)
	}
}

func (e *estate) requireNothingForgotten(p program) {
	e.runUntilIdle(p, exitPaused)
	found := e.statusBy(p)
	require.Equal(e.T, e.left.Stops, found.Stops, "the open stops")
	require.Equal(e.T, e.left.Tables, found.Tables, "the tables' dead letters, decisions and rebuilds")
	require.Len(e.T, e.Select("SELECT id FROM "+e.appended.name()), 6, "the pause holds the other tables too")
	letters := decode[[]struct{ Count int }](e.T, e.do(p, "dlq", "list", rig.Pipeline, "--json"))
	require.Equal(e.T, []struct{ Count int }{{4}}, letters, "the dead-letter topic")
}

// goOn ends the pause, and sends each table the records that only what was stored can place. None may stop it.
func (e *estate) goOn(p program) {
	e.do(p, "pipeline", "resume", rig.Pipeline, "--rename", "city=town")
	e.Send(latePartition, e.straggler, e.truncate)
	e.history.add("latest", debeziumsim.Text)
	e.history.update(2)
	e.history.delete(3)
	e.letters.update(2)
	e.letters.overflow(5)
	e.ignoring.insert(1)
	e.approved.drop("city")
	e.approved.insert(1)
	e.rebuilding.snapshot(4, 5, 6)
	e.rebuilding.update(2)
	e.runUntilIdle(p, exitDone)

	e.requireEqual(e.history, e.emptied, e.approved, e.appended, e.paused)
	require.NotContains(e.T, e.Columns(e.ignoring.name()), "mood", "the column is still ignored")
	require.Equal(e.T, 3, e.statusBy(p).table(e.letters.name()).DeadLetters, "one dead letter was superseded, and one added")
}

// resolve replays the dead letters, takes back the decision and ends the rebuild. It also
// rebuilds two tables from their topics, which goes through their whole stored histories.
func (e *estate) resolve(p program) {
	e.do(p, "query", rig.Pipeline, "--write", "ALTER TABLE "+e.letters.name()+" ALTER COLUMN n TYPE bigint")
	e.do(p, "dlq", "replay", rig.Pipeline, "--table", e.letters.name())
	e.do(p, "table", "rebuild", rig.Pipeline, e.rebuilding.name(), "--finish")
	e.do(p, "pipeline", "revoke", rig.Pipeline, e.left.table(e.ignoring.name()).Decisions[0].ID)
	e.do(p, "pipeline", "allow", rig.Pipeline, "--table", e.ignoring.name(), "column_added=apply")
	e.ignoring.insert(1)
	e.runUntilIdle(p, exitDone)

	e.do(p, "table", "rebuild", rig.Pipeline, e.ignoring.name())
	e.do(p, "table", "rebuild", rig.Pipeline, e.history.name())
	e.runUntilIdle(p, exitDone)
}
