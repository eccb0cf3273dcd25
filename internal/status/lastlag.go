package status

import (
	"cmp"
	"slices"
	"sync"

	"github.com/driftgate/driftgate/processor/control"
)

// LastLag remembers the lag of one pipeline's tables. While the brokers are out of reach a member
// knows only that of the tables it holds, and the rest would count as 0. It is safe for concurrent use.
type LastLag struct {
	mu     sync.Mutex
	tables []Table
}

// Complete notes the lags that a status has, and fills in those that it lacks.
func (l *LastLag) Complete(s *Pipeline) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if s.LagStale {
		for _, last := range l.tables {
			s.fillIn(last)
		}
	}
	l.tables = slices.DeleteFunc(slices.Clone(s.Tables), func(t Table) bool { return t.LagUnknown })
}

func (s *Pipeline) fillIn(last Table) {
	i, listed := slices.BinarySearchFunc(s.Tables, last.ID, func(t Table, id string) int { return cmp.Compare(t.ID, id) })
	if !listed {
		// A table that has never been written is listed only while the brokers name its topic.
		t := Table{Name: last.Name, ID: last.ID, LagUnknown: true}
		holding := slices.DeleteFunc(slices.Clone(s.Stops), func(stop control.Message) bool { return !Holds(stop, s.Name, t.ID) })
		t.Status, _ = s.judge(holding, []Table{t})
		s.Tables = slices.Insert(s.Tables, i, t)
	}
	if t := &s.Tables[i]; t.LagUnknown {
		t.Lag = last.Lag
		t.LagUnknown = false
		s.Lag += last.Lag
	}
}
