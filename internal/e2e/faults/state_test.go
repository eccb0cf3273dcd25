package faults

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/status"
	"github.com/driftgate/driftgate/internal/testenv/rig"
	"github.com/driftgate/driftgate/processor/control"
)

func cutControlTopic(r *rig.Rig) {
	ends, err := r.Admin.ListEndOffsets(r.T.Context(), "driftgate.control")
	require.NoError(r.T, err)
	deleted, err := r.Admin.DeleteRecords(r.T.Context(), ends.Offsets())
	require.NoError(r.T, err)
	require.NoError(r.T, deleted.Error())
}

func TestCutControlTopicDoesNotEndAPause(t *testing.T) {
	t.Parallel()
	for name, running := range map[string]bool{"under a member": true, "with none running": false} {
		t.Run(name, func(t *testing.T) {
			rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
				r.Configure("write_mode: append")
				w := r.Writer(people)
				r.Send(0, w.Insert(row{1, "Lyon"}))
				r.Flows()
				r.Command(0, "pipeline", "pause", rig.Pipeline)
				if r.Send(0, w.Insert(row{2, "Oslo"})); !running {
					r.Stop()
				}
				if cutControlTopic(r); !running {
					r.Start()
				}
				assert.Contains(t, awaitStop(r, control.ReasonStateLost).Summary, "control topic")
				assert.Equal(t, []string{"id|city", "1|Lyon"}, r.Rows("public.people"))
				r.Resume("--restart")
				r.Flows()
				assert.Equal(t, []string{"id|city", "1|Lyon", "2|Oslo"}, r.Rows("public.people"))
			})
		})
	}
}

func compactedTopic(r *rig.Rig, tombstoneLife time.Duration) {
	settings := map[string]*string{"cleanup.policy": new("compact"), "delete.retention.ms": new(fmt.Sprint(tombstoneLife.Milliseconds()))}
	_, err := r.Admin.CreateTopic(r.T.Context(), rig.Partitions, 1, settings, people.Topic(rig.Prefix))
	require.NoError(r.T, err)
}

func TestPauseThatOutlastsTombstonesIsAGap(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		compactedTopic(r, 10*time.Minute)
		w := r.Writer(people)
		r.Send(0, w.Insert(row{1, "Lyon"}))
		r.Flows()
		r.Command(0, "pipeline", "pause", rig.Pipeline)
		r.Stop()

		// An hour passes, for the unread record and for the table's last transaction.
		then := time.Now().Add(-time.Hour)
		r.Connector.Now = func() time.Time { return then }
		r.Send(0, w.Insert(row{2, "Oslo"}))
		r.Exec(`UPDATE _dg_meta._dg_tables SET progress = regexp_replace(progress, '"at":"[^"]*"', '"at":"` + then.Format(time.RFC3339) + `"')`)

		r.Start()
		assert.Contains(t, awaitStop(r, control.ReasonDataGap).Summary, "compaction may have removed deletes from offset 1")
		assert.Equal(t, []string{"id|city", "1|Lyon"}, r.Rows("public.people"))
		r.Resume("--accept-gap")
		r.Stops(control.ReasonManual)
		r.Resume()
		r.Flows()
		assert.Equal(t, []string{"id|city", "1|Lyon", "2|Oslo"}, r.Rows("public.people"))
		assert.Equal(t, status.Incomplete, r.Status().Status)
	})
}

func TestTombstonesThatExpireUnderARunningMemberAreAGap(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Postgres)
	const tombstoneLife = time.Second
	compactedTopic(r, tombstoneLife)
	// The first record is dated ahead, so that it is never too old, however slowly the member starts.
	r.Connector.Now = func() time.Time { return time.Now().Add(30 * time.Minute) }
	w := r.Writer(people)
	r.Send(0, w.Insert(row{1, "Lyon"}))
	r.Flows()
	r.Command(0, "pipeline", "pause", rig.Pipeline)
	r.Connector.Now = time.Now
	unread := w.Insert(row{2, "Oslo"})
	r.Send(0, unread)
	// A member looks for a gap only a second after it has taken the table, and it took this one before the record was sent.
	const grace = time.Second
	r.Await("the unread record to outlive the tombstones", func() bool { return time.Since(unread.Timestamp) > tombstoneLife+grace })

	r.Resume()
	assert.Contains(t, awaitStop(r, control.ReasonDataGap).Summary, "compaction may have removed deletes from offset 1")
	assert.Equal(t, []string{"id|city", "1|Lyon"}, r.Rows("public.people"))
}

// startOnOtherFile adds a member with a DuckDB file of its own, as on a second host.
func startOnOtherFile(r *rig.Rig) *rig.Member {
	text, err := os.ReadFile(r.ConfigPath())
	require.NoError(r.T, err)
	require.NoError(r.T, os.WriteFile(r.ConfigPath(), []byte(strings.Replace(string(text), "warehouse.duckdb", "other.duckdb", 1)), 0o600))
	defer r.Configure()
	return r.Start()
}

func TestSecondDuckDBFileStandsByAndStopsIfItTakesOver(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.DuckDB)
	places := people
	places.Name = "places"
	first, second := r.Writer(people), r.Writer(places)
	send := func(values row) { r.Send(0, first.Insert(values), second.Insert(values)) }
	requireRows := func(want ...string) {
		t.Helper()
		r.Flows()
		for _, table := range []string{"public.people", "public.places"} {
			require.Equal(t, want, r.Rows(table)[1:])
		}
	}
	send(row{1, "Lyon"})
	owner := r.Start()
	requireRows("1|Lyon")

	other := startOnOtherFile(r)
	r.Await("both members to be in a settled group", func() bool {
		groups, err := r.Admin.DescribeGroups(t.Context(), rig.Pipeline)
		return err == nil && groups[rig.Pipeline].State == "Stable" && len(groups[rig.Pipeline].Members) == 2
	})
	send(row{2, "Oslo"})
	requireRows("1|Lyon", "2|Oslo")
	assert.Empty(t, other.Tables(rig.Pipeline))

	owner.Stop()
	send(row{3, "Bern"})
	r.Await("a stop for each table", func() bool { return len(r.Status().Stops) == 2 })
	assert.Contains(t, awaitStop(r, control.ReasonStateLost).Summary, "the warehouse has none")
	other.Stop()
	r.Start()
	r.Resume()
	requireRows("1|Lyon", "2|Oslo", "3|Bern")
}
