package fetcher

import (
	"sync"
	"time"

	"github.com/driftgate/driftgate/sources"
	"github.com/driftgate/driftgate/sources/kafka/internal/partition"
)

const (
	// replicaTerm is how long a partition is read from a follower before its leader is asked again.
	replicaTerm = 5 * time.Minute
	// leaderSpell is how long only leaders are read after a follower has failed. They would name the same one again.
	leaderSpell = time.Minute
)

// replicas remembers the followers, in this client's rack, to which leaders have sent it.
type replicas struct {
	rack string

	mu          sync.Mutex
	named       map[sources.Partition]replica
	leadersOnly time.Time
}

type replica struct {
	node  int32
	by    partition.Leader
	until time.Time
}

// nodeFor returns the broker to read a partition from.
func (r *replicas) nodeFor(p sources.Partition, leader partition.Leader, now time.Time) int32 {
	if r.rack == "" {
		return leader.Node
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if named := r.named[p]; named.by == leader && now.Before(named.until) {
		return named.node
	}
	return leader.Node
}

// rackToName returns what a request says of the client's rack.
func (r *replicas) rackToName(now time.Time) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if now.Before(r.leadersOnly) {
		return ""
	}
	return r.rack
}

func (r *replicas) follow(p sources.Partition, by partition.Leader, node int32, now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.named[p] = replica{node, by, now.Add(replicaTerm)}
}

// leave goes back to a partition's leader, whose word alone counts on what the log has.
func (r *replicas) leave(p sources.Partition, now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.named, p)
	r.leadersOnly = now.Add(leaderSpell)
}
