//go:build compat

package compat

import (
	"math"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	// patience only bounds a test that would hang; none depends on speed.
	patience = 90 * time.Second
	// outagePatience is how long a member may report an outage before it counts as stuck.
	// A program that cannot read what is stored says so as an outage, and retries for ever.
	outagePatience = 10 * time.Second
	pollInterval   = 200 * time.Millisecond
)

// pipelineStatus has the fields of `monitor --json` that the tests wait on.
type pipelineStatus struct {
	Status  string
	Lag     int
	Stops   []stopStatus
	Members []struct{ Name string }
	Outages []struct{ Summary string }
	Tables  []tableStatus
}

type stopStatus struct{ ID, Table, Reason string }

type tableStatus struct {
	Name, Member string
	DeadLetters  int `json:"dead_letters"`
	Decisions    []struct{ ID string }
	Rebuilding   bool
}

func (p pipelineStatus) table(name string) tableStatus {
	for _, t := range p.Tables {
		if t.Name == name {
			return t
		}
	}
	return tableStatus{}
}

// statusBy returns what a program's `monitor` says.
func (s *site) statusBy(p program) pipelineStatus {
	s.T.Helper()
	return decode[[]pipelineStatus](s.T, s.do(p, "monitor", "--json"))[0]
}

// status runs today's `monitor` within the test, since a process for each look would starve the members.
func (s *site) status() pipelineStatus {
	s.T.Helper()
	stdout, _ := s.Command(0, "monitor", "--json")
	return decode[[]pipelineStatus](s.T, stdout)[0]
}

// await returns once a condition holds for the status.
func (s *site) await(what string, holds func(pipelineStatus) bool) {
	s.T.Helper()
	deadline, leastLag := time.Now().Add(patience), math.MaxInt
	for ; ; time.Sleep(pollInterval) {
		status := s.status()
		if holds(status) {
			return
		}
		// A member that is still catching up is slow, not stuck.
		if status.Lag < leastLag {
			deadline, leastLag = time.Now().Add(patience), status.Lag
		}
		require.True(s.T, time.Now().Before(deadline), "waited in vain for %s; the status is %+v", what, status)
	}
}

// awaitHealthy is await, and fails as soon as a member is stuck.
func (s *site) awaitHealthy(what string, holds func(pipelineStatus) bool) {
	s.T.Helper()
	healthy := time.Now()
	s.await(what, func(status pipelineStatus) bool {
		if len(status.Outages) == 0 {
			healthy = time.Now()
		}
		require.Less(s.T, time.Since(healthy), outagePatience, "while waiting for %s, a member got stuck: %+v", what, status.Outages)
		return holds(status)
	})
}
