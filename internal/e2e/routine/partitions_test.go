package routine

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/status"
	"github.com/driftgate/driftgate/internal/testenv/rig"
)

const addedPartition = rig.Partitions

func addPartition(r *rig.Rig) {
	added, err := r.Admin.CreatePartitions(r.T.Context(), 1, peopleTopic)
	require.NoError(r.T, err)
	require.NoError(r.T, added.Error())
	r.Await("the client to see the partition", func() bool {
		r.Client.ForceMetadataRefresh()
		leader, _, _ := r.Client.PartitionLeader(peopleTopic, addedPartition)
		return leader >= 0
	})
}

func TestKeyThatMovesToAnAddedPartitionKeepsItsLaterValue(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		w := r.Writer(people)
		r.Send(0, w.Insert(row{1, "first"}))
		r.Flows()
		r.Stop()
		r.Send(0, w.Update(row{1, "earlier"}))
		addPartition(r)
		r.Send(addedPartition, w.Update(row{1, "later"}))
		r.Flows()
		assert.Equal(t, []string{"id|city", "1|later"}, r.Rows("public.people"))
		assert.Equal(t, status.Running, r.Status().Status)
	})
}

func TestRecordThatAnAddedPartitionOvertakesIsLeftOut(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		w := r.Writer(people)
		r.Send(0, w.Insert(row{1, "first"}))
		r.Flows()
		earlier := w.Update(row{1, "earlier"})
		addPartition(r)
		r.Send(addedPartition, w.Update(row{1, "later"}))
		r.Flows()
		r.Send(0, earlier)
		r.Flows()
		assert.Equal(t, []string{"id|city", "1|later"}, r.Rows("public.people"))
		assert.Equal(t, status.Running, r.Status().Status)

		rebuild(r)
		assert.Equal(t, []string{"id|city", "1|later"}, r.Rows("public.people"))
		assert.Equal(t, status.Running, r.Status().Status)
	})
}
