package decide_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/internal/catalog"
	"github.com/driftgate/driftgate/processor/internal/decide"
	"github.com/driftgate/driftgate/processor/internal/order"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/sources"
)

const topic = "shop.public.t"

var (
	partition = sources.Partition{Topic: topic}
	now       = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
)

// readUpTo50 is a table that read half of its one partition an hour ago, in leader epoch 3.
func readUpTo50(t *testing.T) decide.Facts {
	state, err := catalog.Decode(nil)
	require.NoError(t, err)
	progress, err := order.Decode(nil)
	require.NoError(t, err)
	progress.At = now.Add(-time.Hour)
	progress.Control = "control-1"
	progress.Stream(topic).TopicID = "first"
	*progress.Stream(topic).Cursor(0) = order.Cursor{Next: 50, LeaderEpoch: new(int32(3))}
	return decide.Facts{
		Setup:    &decide.Setup{Pipeline: "p", Route: policy.Route{Table: "public.t", ID: "public.t"}, HoldsRows: true},
		Orders:   decide.Orders{Identity: "control-1"},
		Evidence: decide.Evidence{Logs: &decide.LogEvidence{EpochEnds: map[sources.Partition]int64{partition: 100}}},
		State:    state, Progress: progress, Now: now, LogsAt: now,
		Logs:   []sources.Log{{Partition: partition, TopicID: "first", End: 100, Committed: 50}},
		Logged: func(string) bool { return false },
	}
}

func compacted(life, ageOfUnread time.Duration) func(*decide.Facts) {
	return func(f *decide.Facts) {
		f.Logs[0].TombstoneLife = life
		f.Evidence.Logs.Timestamps = map[control.Origin]time.Time{{Topic: topic, Offset: 50}: now.Add(-ageOfUnread)}
	}
}

func TestWhatIsNoReasonToStop(t *testing.T) {
	for name, happen := range map[string]func(*decide.Facts){
		"nothing":                           func(*decide.Facts) {},
		"retention of what was read":        func(f *decide.Facts) { f.Logs[0].Start = 50 },
		"a new leader with all that's read": func(f *decide.Facts) { f.Evidence.Logs.EpochEnds[partition] = 50 },
		"a broker that knows no epochs":     func(f *decide.Facts) { f.Evidence.Logs.EpochEnds[partition] = -1 },
		"a broker that gives no topic id":   func(f *decide.Facts) { f.Logs[0].TopicID = "" },
		"a group that is ahead":             func(f *decide.Facts) { f.Logs[0].Committed = 90 },
		"tombstones that outlast the stand": compacted(2*time.Hour, time.Hour),
		"an idle table on a compacted log":  compacted(time.Minute, time.Second),
	} {
		t.Run(name, func(t *testing.T) {
			f := readUpTo50(t)
			happen(&f)
			d := decide.Inspect(f)
			assert.NotEqual(t, decide.Stop, d.Kind)
			assert.Empty(t, d.Messages)
			if d.Progress != nil {
				assert.EqualValues(t, 50, d.Progress.Next(topic, 0))
			}
		})
	}
}

func TestEachLossStopsAndItsWaiverReadsWhatIsLeft(t *testing.T) {
	for name, c := range map[string]struct {
		happen func(*decide.Facts)
		reason control.Reason
		// next and incomplete are the table's after the waiver.
		next       int64
		incomplete bool
	}{
		"retention":            {func(f *decide.Facts) { f.Logs[0].Start = 51 }, control.ReasonDataGap, 51, true},
		"expired tombstones":   {compacted(time.Minute, 2*time.Minute), control.ReasonDataGap, 50, true},
		"a recreated topic":    {func(f *decide.Facts) { f.Logs[0].TopicID = "second" }, control.ReasonStateLost, 0, true},
		"a shorter log":        {func(f *decide.Facts) { f.Logs[0].End = 49 }, control.ReasonStateLost, 0, true},
		"a cut, written over":  {func(f *decide.Facts) { f.Evidence.Logs.EpochEnds[partition] = 30 }, control.ReasonStateLost, 30, true},
		"a wiped warehouse":    {func(f *decide.Facts) { clear(f.Progress.Streams) }, control.ReasonStateLost, 0, false},
		"a new control topic":  {func(f *decide.Facts) { f.Orders.Identity = "control-2" }, control.ReasonStateLost, 50, false},
		"an emptied warehouse": {func(f *decide.Facts) { f.Emptied, f.Progress.Occupied = true, true }, control.ReasonStateLost, 0, false},
	} {
		t.Run(name, func(t *testing.T) {
			f := readUpTo50(t)
			c.happen(&f)
			stored := f.Progress.Encode()
			stop := decide.Inspect(f)
			require.Equal(t, decide.Stop, stop.Kind)
			assert.Equal(t, c.reason, stop.Messages[0].Reason)
			assert.Equal(t, f.Progress.Next(topic, 0), stop.Progress.Next(topic, 0))

			f.State.Waived = c.reason
			waived := decide.Inspect(f)
			require.Equal(t, decide.Change, waived.Kind)
			assert.Equal(t, c.next, waived.Progress.Next(topic, 0))
			assert.Equal(t, c.incomplete, len(waived.State.Gaps) > 0)
			assert.Empty(t, waived.State.Waived, "a waiver serves once")
			assert.Equal(t, stored, f.Progress.Encode(), "what was given is left alone")
		})
	}
}

func TestRebuildPhaseFollowsFromWhatIsStored(t *testing.T) {
	upTo := func(end int64) map[string]map[int32]int64 { return map[string]map[int32]int64{topic: {0: end}} }
	for name, c := range map[string]struct {
		rebuild *catalog.Rebuild
		want    decide.RebuildPhase
	}{
		"none":                     {nil, decide.NotRebuilding},
		"offsets not moved yet":    {&catalog.Rebuild{}, decide.RebuildAsked},
		"short of the ends":        {&catalog.Rebuild{Ends: upTo(51)}, decide.RebuildFilling},
		"at the ends":              {&catalog.Rebuild{Ends: upTo(50)}, decide.RebuildSwapDue},
		"a snapshot under way":     {&catalog.Rebuild{Ends: upTo(50), FromSnapshot: true, Snapshot: &catalog.Snapshot{}}, decide.RebuildFilling},
		"an ended snapshot unread": {&catalog.Rebuild{Ends: upTo(51), FromSnapshot: true, Snapshot: &catalog.Snapshot{Ended: true}}, decide.RebuildFilling},
		"an ended snapshot read":   {&catalog.Rebuild{Ends: upTo(50), FromSnapshot: true, Snapshot: &catalog.Snapshot{Ended: true}}, decide.RebuildSwapDue},
	} {
		f := readUpTo50(t)
		f.State.Rebuild = c.rebuild
		assert.Equal(t, c.want, f.RebuildPhase(), name)
	}
}
