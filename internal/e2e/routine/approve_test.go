package routine

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/status"
	"github.com/driftgate/driftgate/internal/testenv/rig"
	"github.com/driftgate/driftgate/processor/control"
)

// migration drops a column from each of several tables.
func migration(r *rig.Rig, tables int) (run func()) {
	var after []*debeziumsim.Writer
	for i := range tables {
		table := rig.Table(fmt.Sprint("t", i), text("city"))
		r.Send(0, r.Writer(table).Insert(row{1, "Lyon"}))
		after = append(after, r.Writer(table.Drop("city")))
	}
	return func() {
		for _, w := range after {
			r.Send(0, w.Insert(row{2}))
		}
	}
}

func TestApprovedMigrationStopsNothing(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		run := migration(r, 40)
		r.Flows()
		order(r, "pipeline", "allow", rig.Pipeline, "--table", "public.*", "column_dropped=keep", "--for", "72h")
		run()
		r.Flows()
		assert.Empty(t, r.Events(control.Stop))
		assert.Equal(t, []string{"id|city", "1|Lyon", "2|NULL"}, r.Rows("public.t39"))
		events := r.Events(control.SchemaDrift)
		assert.Contains(t, events[len(events)-1].Changes[0].Rule, r.Events(control.Allow)[0].ID, "the event names the approval")
	})
}

func TestApprovalThatHasEndedOrIsForOthersDoesNotCount(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		run := migration(r, 1)
		r.Flows()
		r.Send(0, &kgo.Record{Topic: "driftgate.control", Value: fmt.Appendf(nil,
			`{"v":1,"type":"allow","pipeline":"main","rules":{"column_dropped":"keep"},"until":%q}`, time.Now().Add(-time.Hour).Format(time.RFC3339))})
		order(r, "pipeline", "allow", rig.Pipeline, "--table", "sales.*", "column_dropped=keep")
		order(r, "pipeline", "allow", rig.Pipeline, "column_dropped=apply")
		revoked := r.Events(control.Allow)[2].ID
		assert.Contains(t, order(r, "pipeline", "show", rig.Pipeline), revoked)
		order(r, "pipeline", "revoke", rig.Pipeline, revoked)
		run()
		r.Stops(control.ReasonSchemaDrift)

		order(r, "pipeline", "allow", rig.Pipeline, "column_dropped=keep")
		r.Resume()
		r.Flows()
	})
}

func TestApprovalAfterTheFirstStopEndsAWholeMigration(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Postgres)
	run := migration(r, 5)
	r.Send(0, r.Writer(people).Insert(row{1, "Lyon"}))
	r.Flows()
	r.Send(0, r.Writer(people.Drop("city")).Insert(row{2}))
	r.Stops(control.ReasonSchemaDrift)
	run() // behind the pause, so no stop tells of it
	order(r, "pipeline", "allow", rig.Pipeline, "column_dropped=keep")
	r.Resume()
	r.Flows()
	assert.Len(t, r.Events(control.Stop), 1)
	assert.Equal(t, []string{"id|city", "1|Lyon", "2|NULL"}, r.Rows("public.t4"))
}

func TestResumeOfAllOffersTheApproval(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Postgres)
	migration(r, 1)()
	r.Stops(control.ReasonSchemaDrift)
	out, _ := r.Command(0, "pipeline", "resume", rig.Pipeline, "--all", "--accept")
	assert.Contains(t, out, "driftgate pipeline allow main column_dropped=keep --for 1h")
}

func TestStoppedTablesLeaveTheRestFlowingAndResumeTogether(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		r.Configure("pause_scope: table")
		run, w := migration(r, 3), r.Writer(people)
		run()
		require.Len(t, r.Settle(), 3)
		r.Send(0, w.Insert(row{1, "Oslo"}))
		r.Settle()
		assert.Equal(t, []string{"id|city", "1|Oslo"}, r.Rows("public.people"))

		_, complaint := r.Command(2, "pipeline", "resume", rig.Pipeline, "--keep", "city")
		assert.Contains(t, complaint, "--all")
		r.Resume("--table", "public.t0", "--drop", "city")
		require.Len(t, r.Settle(), 2)
		r.Resume("--all", "--accept")
		r.Flows()
		assert.Equal(t, []string{"id", "1", "2"}, r.Rows("public.t0"))
		assert.Equal(t, []string{"id|city", "1|Lyon", "2|NULL"}, r.Rows("public.t2"))
	})
}

func TestColumnNoLongerIgnoredLeavesTheTableIncomplete(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		r.Configure("schema_drift_mode: ignore")
		before, after := r.Writer(people), r.Writer(people.Add(text("mood")))
		r.Send(0, before.Insert(row{1, "Lyon"}), after.Insert(row{2, "Oslo", "calm"}))
		r.Flows()
		r.Restart()
		r.Send(0, after.Insert(row{3, "Bern", "glad"}))
		r.Flows()
		require.Equal(t, []string{"id", "city"}, r.Columns("public.people"), "the decision outlives the mode that made it")

		decision := r.Status().Tables[0].Decisions[0]
		assert.Equal(t, "column 'mood' is ignored", decision.Summary)
		order(r, "pipeline", "revoke", rig.Pipeline, decision.ID)
		r.Send(0, after.Insert(row{4, "Graz", "cross"}))
		r.Flows()
		assert.Equal(t, []string{"id|city|mood", "1|Lyon|NULL", "2|Oslo|NULL", "3|Bern|NULL", "4|Graz|cross"}, r.Rows("public.people"))
		assert.Equal(t, status.Incomplete, r.Status().Status)

		rebuild(r)
		assert.Equal(t, []string{"id|city|mood", "1|Lyon|NULL", "2|Oslo|calm", "3|Bern|glad", "4|Graz|cross"}, r.Rows("public.people"))
		assert.Equal(t, status.Running, r.Status().Status)
	})
}

func TestOtherGroupStopsAndAcknowledges(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.DuckDB)
	r.Configure("pause_groups: [billing, search]")
	run := migration(r, 1)
	member := r.Start()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	told := make(chan bool, 3)
	go func() { _ = member.Control().Obey(ctx, "billing", func(paused bool) { told <- paused }) }()
	require.False(t, <-told)

	run()
	require.True(t, <-told)
	r.Await("the acknowledgement", func() bool { return r.Status().PauseGroups[0].Acknowledged })
	assert.Equal(t, []status.PauseGroup{{Group: "billing", Acknowledged: true}, {Group: "search"}}, r.Status().PauseGroups)
	r.Resume("--accept")
	require.False(t, <-told)
}

func TestMembersWithDifferentPoliciesShow(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Postgres)
	migration(r, 2)
	r.Flows()
	require.False(t, r.Status().PoliciesDiffer)
	r.Configure("schema_drift_mode: merge")
	r.Start()
	r.Await("monitor to show the difference", func() bool { return r.Status().PoliciesDiffer })
}

func TestMessageOfANewerVersionStopsTheMember(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.DuckDB)
	w := r.Writer(people)
	r.Send(0, w.Insert(row{1, "Lyon"}))
	r.Flows()
	r.Send(0, &kgo.Record{Topic: "driftgate.control", Value: []byte(`{"v":2,"type":"hold","pipeline":"main"}`)})
	assert.Contains(t, r.Stops(control.ReasonVersion).Summary, "upgrade driftgate")
	r.Send(0, w.Insert(row{2, "Oslo"}))
	assert.Contains(t, r.Refused(), "--force")
	assert.Equal(t, []string{"id|city", "1|Lyon"}, r.Rows("public.people"))
	r.Resume("--force")
	r.Flows()
	assert.Equal(t, []string{"id|city", "1|Lyon", "2|Oslo"}, r.Rows("public.people"))
}
