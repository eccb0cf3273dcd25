package routine

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/status"
	"github.com/driftgate/driftgate/internal/testenv/rig"
	"github.com/driftgate/driftgate/processor/control"
)

const notifications = "notifications"

// askForSnapshot begins a rebuild of three people, and returns the id of the signal that the command printed.
func askForSnapshot(r *rig.Rig) (w *debeziumsim.Writer, signal string) {
	r.Configure("topic_pattern: 'shop.*'", "debezium: {notification_topic: "+notifications+"}")
	r.CreateTopic(notifications)
	w = r.Writer(people)
	insert(r, w, 1, 3)
	r.Flows()
	return w, regexp.MustCompile(`VALUES \('(.*?)'`).FindStringSubmatch(rebuildPeople(r, 0, "--from-snapshot"))[1]
}

func notifyScan(r *rig.Rig, w *debeziumsim.Writer, signal string, rows int) {
	record, err := w.ScanCompleted(r.T.Context(), notifications, signal, rows)
	require.NoError(r.T, err)
	r.Send(0, record)
}

func awaitSwap(r *rig.Rig) (summary string) {
	r.Await("the swap", func() bool { return r.Status().Status == status.Running })
	r.Flows()
	notices := r.Events(control.Notice)
	return notices[len(notices)-1].Summary
}

func TestRebuildSwapsOnceItsSnapshotHasEnded(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		w, signal := askForSnapshot(r)
		r.Send(0, w.Snapshot(row{1, "Oslo"}))
		r.Await("the progress to show", func() bool {
			return strings.Contains(r.Status().Reason, "has got 1 rows of the snapshot, and the old one has 3")
		})
		// Debezium sends a row that changes during the scan as that change alone, and its notification may overtake that.
		notifyScan(r, w, signal, 2)
		r.Send(1, w.Update(row{2, "Bern"}))
		assert.Contains(t, awaitSwap(r), "the new copy has 2 rows, and the old one 3")
		assert.Equal(t, []string{"id|city", "1|Oslo", "2|Bern"}, r.Rows("public.people"))
	})
}

func TestAnotherSignalEndsARebuildOnlyIfNoRowIsMissing(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		w, _ := askForSnapshot(r)
		r.Send(0, w.Snapshot(row{1, "Oslo"}))
		notifyScan(r, w, "filtered", 1)
		r.Restart("topic_pattern: 'shop.*'", "debezium: {notification_topic: "+notifications+"}")
		notifyScan(r, w, "whole", 4)
		for id := 1; id <= 4; id++ {
			r.Flows()
			r.Send(0, w.Snapshot(row{id, "Bern"}))
		}
		assert.Regexp(t, "the new copy has [34] rows, and the old one 3", awaitSwap(r))
		assert.Equal(t, "4", count(r, "public.people"))
	})
}
