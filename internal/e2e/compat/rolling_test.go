//go:build compat

package compat

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/testenv/rig"
)

func TestBothVersionsShareAGroup(t *testing.T) {
	t.Parallel()
	newRollout(t).run(released(t), today(t))
}

func TestRolloutCheckReportsAVersionThatCannotReadTheOther(t *testing.T) {
	t.Parallel()
	r, before, after := newRollout(t), released(t), broken(t)
	assert.Contains(t, r.failureOf(func() { r.run(before, after) }), "this release knows only 99")
}

// rollout is a group whose members are replaced one at a time, while records keep coming.
type rollout struct {
	*site
	tables []*table
}

// newRollout appends to every table, so that a record which both members write shows as a second row.
func newRollout(t *testing.T) *rollout {
	r := &rollout{site: newSite(t, rig.Postgres)}
	r.Configure("write_mode: append")
	for i := range 4 {
		r.tables = append(r.tables, r.newTable(fmt.Sprint("t", i)))
	}
	return r
}

// run upgrades, rolls back and upgrades again, so every table goes each way with what the other version stored.
func (r *rollout) run(before, after program) {
	current := r.join(before)
	r.awaitShare(current)
	for i, p := range []program{after, before, after} {
		r.traffic()
		next := r.join(p)
		r.traffic()
		r.awaitShare(current, next)
		r.driftAndResume(current, next.program, fmt.Sprint("leaving", i))
		r.driftAndResume(next, current.program, fmt.Sprint("joining", i))

		// The last drift is still open when its table's owner leaves.
		moving, choice := r.drift(current, fmt.Sprint("moving", i))
		current.Stop()
		require.Zero(r.T, current.exitCode(), "the exit code of %s", current.program.name)
		current = next
		r.awaitShare(current)
		r.resume(current.program, moving, choice)
	}
}

func (r *rollout) traffic() {
	for _, t := range r.tables {
		t.insert(5)
	}
}

// awaitShare waits until the members hold the same number of tables, and all of them.
func (r *rollout) awaitShare(members ...*member) {
	r.awaitHealthy("the tables to be shared out", func(status pipelineStatus) bool {
		return !slices.ContainsFunc(members, func(m *member) bool { return len(r.heldBy(m, status)) != len(r.tables)/len(members) })
	})
}

func (r *rollout) heldBy(m *member, status pipelineStatus) []*table {
	return slices.DeleteFunc(slices.Clone(r.tables), func(t *table) bool { return status.table(t.name()).Member != m.name })
}

// driftAndResume has one version report a drift, and the other resolve it.
func (r *rollout) driftAndResume(owner *member, operator program, newName string) {
	t, choice := r.drift(owner, newName)
	r.resume(operator, t, choice)
}

// drift renames a column in one of a member's tables, and waits for the pause. It returns the value for --rename.
func (r *rollout) drift(owner *member, newName string) (t *table, choice string) {
	held := r.heldBy(owner, r.status())
	require.NotEmpty(r.T, held, "the tables of %s", owner.program.name)
	t = held[0]
	oldName := t.writer.Table.Columns[1].Name
	t.rename(oldName, newName)
	t.insert(1)
	r.awaitHealthy("the pause", func(status pipelineStatus) bool { return len(status.Stops) > 0 })
	r.traffic()
	return t, oldName + "=" + newName
}

// resume ends the pause, and requires that the warehouse catches up with the source.
func (r *rollout) resume(operator program, t *table, choice string) {
	stops := r.statusBy(operator).Stops
	require.Len(r.T, stops, 1)
	require.Equal(r.T, t.name(), stops[0].Table)
	r.do(operator, "pipeline", "resume", rig.Pipeline, "--rename", choice)
	r.awaitHealthy("every table to catch up", func(status pipelineStatus) bool { return status.Status == "running" && status.Lag == 0 })
	r.requireEqual(r.tables...)
}
