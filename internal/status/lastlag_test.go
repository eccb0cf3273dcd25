package status_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/driftgate/driftgate/internal/status"
	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/sources"
	"github.com/driftgate/driftgate/sources/kafka"
)

// inOutage is the status that a member gives while the brokers are down, if it holds these partitions.
func inOutage(held ...kafka.GroupPartition) status.Pipeline {
	var state control.State
	state.Apply(0, time.Time{}, []byte(`{"v":1,"pipeline":"shop","type":"table_status","table":"public.x","health":{}}`))
	return status.Of(shop, &state, kafka.GroupStatus{Partitions: held}, status.Self{Member: "a", LagStale: true})
}

func TestAnOutageKeepsTheLagOfTablesThatTheMemberDoesNotHold(t *testing.T) {
	var last status.LastLag
	last.Complete(new(of(live)))

	holdingY := inOutage(kafka.GroupPartition{Partition: sources.Partition{Topic: "db.public.y"}, Lag: 10})
	last.Complete(&holdingY)
	assert.True(t, holdingY.LagStale)
	assert.EqualValues(t, 13, holdingY.Lag)
	assert.EqualValues(t, 3, holdingY.Tables[0].Lag)

	holdingNone := inOutage()
	last.Complete(&holdingNone)
	assert.EqualValues(t, 13, holdingNone.Lag)
	assert.Len(t, holdingNone.Tables, 2, "one that was never written stays listed")

	restored := of(kafka.GroupStatus{})
	last.Complete(&restored)
	assert.False(t, restored.LagStale)
	assert.Zero(t, restored.Lag)
}

func TestALagThatWasNeverSeenIsUnknown(t *testing.T) {
	var last status.LastLag
	s := inOutage()
	last.Complete(&s)
	assert.True(t, s.Tables[0].LagUnknown)
}
