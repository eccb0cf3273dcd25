package fetcher

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/driftgate/driftgate/sources"
	"github.com/driftgate/driftgate/sources/kafka/internal/buffer"
	"github.com/driftgate/driftgate/sources/kafka/internal/partition"
)

// oneLeader has one broker lead every partition.
type oneLeader struct {
	node      int32
	refreshes int
}

func (m *oneLeader) Leader(sources.Partition) partition.Leader { return partition.Leader{Node: m.node} }
func (m *oneLeader) RefreshSoon()                              { m.refreshes++ }

// withLogs returns a fetcher for one table, whose partitions have these ends.
func withLogs(metadata Metadata, ends ...int64) *fetcher {
	var positions []buffer.Position
	for i, end := range ends {
		positions = append(positions, buffer.Position{Partition: sources.Partition{Topic: "orders", Number: int32(i)}, End: end})
	}
	b := buffer.New(64<<20, 256<<20, buffer.NewOverdraft(0))
	b.Open("orders", positions, nil)
	return &fetcher{Config: Config{Buffer: b, Metadata: metadata}, busy: map[connection]bool{}}
}

func TestEachConnectionHasOneRequestOfBoundedSize(t *testing.T) {
	const long = 1 << 20
	f := withLogs(&oneLeader{node: 7}, long, long, long, long, long, 0, 0)
	backlog := connection{node: 7, backlog: true}
	requests := f.plan(time.Now())
	require.Len(t, requests, 2)
	assert.Len(t, requests[backlog].parts, 4)
	assert.Len(t, requests[connection{node: 7}].parts, 2)
	assert.Empty(t, f.plan(time.Now()))

	delete(f.busy, backlog)
	parts := f.plan(time.Now())[backlog].parts
	require.Len(t, parts, 1)
	assert.EqualValues(t, 4, parts[0].Partition.Number)
}

func TestPartitionWithNoLeaderFailsAndAsksForMetadata(t *testing.T) {
	metadata := &oneLeader{node: -1}
	f := withLogs(metadata, 1)
	assert.Empty(t, f.plan(time.Now()))
	assert.Equal(t, 1, metadata.refreshes)
	assert.ErrorIs(t, f.Buffer.Err(time.Now().Add(time.Minute)), kerr.LeaderNotAvailable)
}
