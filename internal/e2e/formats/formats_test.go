package formats

import (
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/status"
	"github.com/driftgate/driftgate/internal/testenv/capture"
	"github.com/driftgate/driftgate/internal/testenv/pgtest"
	"github.com/driftgate/driftgate/internal/testenv/rig"
	"github.com/driftgate/driftgate/processor/control"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

func replay(r *rig.Rig, name string, settings ...string) {
	capture.Produce(r.T, r.Brokers(), r.UseCapture(name, settings...).Records)
}

func lastOfKeyNotices(r *rig.Rig) []control.Message {
	return slices.DeleteFunc(r.Events(control.Notice), func(m control.Message) bool { return m.Reason != control.ReasonLastOfKey })
}

func awaitRunning(r *rig.Rig) {
	r.Await("the status to be running", func() bool { return r.Status().Status == status.Running })
}

const deletedField = "debezium: {deleted_field: is_gone}"

var kilns = []string{"id|label|heat", "1|north|910", "4|shed|700", "30|yard|1000"}

func TestARenamedDeletedFlagDeletes(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		replay(r, "pg-flat-renamed-flag", deletedField)
		r.Flows()
		require.Equal(t, kilns, r.Rows("public.kilns"))
		require.Empty(t, lastOfKeyNotices(r))
		awaitRunning(r)
	})
}

func TestARebuildMendsATableWrittenWithoutTheFlagsName(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Postgres)
	replay(r, "pg-flat-renamed-flag")
	r.Flows()
	r.Restart(deletedField)
	r.Flows()
	r.Command(0, "table", "rebuild", rig.Pipeline, "public.kilns")
	r.Stops(control.ReasonSchemaDrift)
	r.Resume("--drop", "is_gone")
	r.Flows()
	awaitRunning(r)
	require.Equal(t, kilns, r.Rows("public.kilns"))
}

func TestADeletedFlagOfAnotherTypeStops(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Postgres)
	replay(r, "pg-flat-renamed-flag", "debezium: {deleted_field: heat}")
	require.Contains(t, r.Stops(control.ReasonBadRecord).Summary, `deleted_field names the field "heat"`)
}

func TestCloudEventsAreRefusedByName(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		replay(r, "pg-cloudevents")
		summary := r.Stops(control.ReasonBadRecord).Summary
		require.Contains(t, summary, "CloudEvents")
		require.Contains(t, summary, "set the connector's value.converter to")
	})
}

func TestAnOutboxGetsANoticeWhoseAdviceKeepsEveryEvent(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		const count = "SELECT count(*) FROM events.parcel"
		replay(r, "pg-outbox")
		r.Flows()
		require.Equal(t, []string{"2"}, r.Select(count))
		notices := lastOfKeyNotices(r)
		require.Len(t, notices, 1)
		require.Contains(t, notices[0].Summary, "only the last record of each key")
		require.Contains(t, notices[0].Summary, "write_mode: append")
		require.Contains(t, notices[0].Summary, "driftgate table rebuild main events.parcel")

		r.Restart("tables: {events.parcel: {write_mode: append}}")
		r.Settle()
		r.Command(0, "table", "rebuild", rig.Pipeline, "events.parcel")
		r.Flows()
		awaitRunning(r)
		require.Equal(t, []string{"3"}, r.Select(count))
		require.Len(t, lastOfKeyNotices(r), 1)
	})
}

func TestAnOutboxThatIsAppendedGetsNoNotice(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Postgres)
	replay(r, "pg-outbox", "write_mode: append")
	r.Flows()
	require.Equal(t, []string{"3"}, r.Select("SELECT count(*) FROM events.parcel"))
	require.Empty(t, lastOfKeyNotices(r))
}
