// Package status works out what an operator is told of a pipeline, from the
// control topic and the consumer group. It does no I/O.
package status

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/internal/config"
	"github.com/driftgate/driftgate/internal/heartbeat"
	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/sources/kafka"
)

// State sums up a pipeline or a table.
type State string

// The states. Where several apply, the first counts.
const (
	Failed State = "failed"
	Paused State = "paused"
	// Stopped means that no member is running.
	Stopped State = "stopped"
	// Retrying means that a live member cannot reach a service.
	Retrying State = "retrying"
	// Silent means that a connector has stopped sending heartbeats.
	Silent State = "silent"
	// Diverged means that a table is known to differ from its source.
	Diverged State = "diverged"
	// Degraded means that a table has dead letters, and Incomplete that one lacks history.
	Degraded   State = "degraded"
	Incomplete State = "incomplete"
	Running    State = "running"
)

// Pipeline is one entry of `driftgate monitor --json` and of /status. No list in it is null.
type Pipeline struct {
	Name        string `json:"name"`
	Source      string `json:"source"`
	Destination string `json:"destination"`
	Status      State  `json:"status"`
	// Reason explains any Status but Running, in one line.
	Reason string `json:"reason,omitempty"`
	Lag    int64  `json:"lag"`
	// LagStale is set while the brokers are out of reach. Each lag is then the last one known.
	LagStale        bool    `json:"lag_stale,omitempty"`
	EventsPerSecond float64 `json:"events_per_second"`
	// Stops are the open stops, with those of other pipelines that name this one's group.
	Stops   []control.Message `json:"stops"`
	Tables  []Table           `json:"tables"`
	Members []Member          `json:"members"`
	Outages []Outage          `json:"outages"`
	// Heartbeats has each connector that has a heartbeat topic.
	Heartbeats []heartbeat.Connector `json:"heartbeats"`
	// Silences words those that are silent, also where another Status comes first.
	Silences []string `json:"silences,omitempty"`
	// Throttled says that a quota of Kafka's holds a member back.
	Throttled bool `json:"throttled,omitempty"`
	// PauseGroups are the other groups that the pipeline's open stops name.
	PauseGroups []PauseGroup `json:"pause_groups"`
	// PoliciesDiffer is set when the live members do not all have one policy.
	PoliciesDiffer bool `json:"policies_differ"`
	// QueuedCommands counts the commands that are not fully answered.
	QueuedCommands int `json:"queued_commands"`
}

// Table is one table of a pipeline.
type Table struct {
	Name string `json:"name"`
	// ID is the table's name in the bookkeeping, which is most often Name.
	ID              string  `json:"id"`
	Status          State   `json:"status"`
	Lag             int64   `json:"lag"`
	EventsPerSecond float64 `json:"events_per_second"`
	// LagUnknown is set if the brokers are out of reach, and the member has never seen the table's lag.
	LagUnknown bool `json:"lag_unknown,omitempty"`
	// Member is the table's writer, if it has one.
	Member string `json:"member,omitempty"`
	control.Health
}

// Member is one live process.
type Member struct {
	Name       string `json:"name"`
	Host       string `json:"host,omitempty"`
	InstanceID string `json:"instance_id,omitempty"`
	PolicyHash string `json:"policy_hash,omitempty"`
}

// Outage is a service that a live member cannot reach.
type Outage struct {
	Member    string `json:"member"`
	Component string `json:"component"`
	Summary   string `json:"summary"`
}

// PauseGroup says whether another consumer group has obeyed every stop that names it.
type PauseGroup struct {
	Group        string `json:"group"`
	Acknowledged bool   `json:"acknowledged"`
}

// Self is what a member knows of itself, which Kafka cannot tell while it is down.
type Self struct {
	Member string
	// Outages has the cause for each component that is out of reach.
	Outages map[string]string
	// LagStale says that the brokers did not describe the group, so that it has only what the member last saw.
	LagStale bool
	// Connectors are what the caller has seen of the heartbeats.
	Connectors []heartbeat.Connector
}

// Of works out a pipeline's status. The result shares nothing that state will
// change. Self has only Connectors, unless the caller is a member.
func Of(p *config.Pipeline, state *control.State, group kafka.GroupStatus, self Self) Pipeline {
	own := state.Pipeline(p.Name)
	s := Pipeline{Name: p.Name, Source: p.Source(), Destination: destination(p.Sink), Stops: Stops(p, state), PauseGroups: pauseGroups(own)}
	s.LagStale = self.LagStale
	s.Throttled = slices.ContainsFunc(group.Partitions, func(p kafka.GroupPartition) bool { return p.Throttled })
	s.addMembers(own, group, self)
	s.addOutages(own, self)
	s.addTables(p, own, group)
	commands := map[int64]bool{}
	for _, task := range own.Tasks {
		commands[task.Command.Offset] = true
	}
	s.QueuedCommands = len(commands)
	s.Status, s.Reason = s.judge(s.Stops, s.Tables)
	s.addHeartbeats(p, own, self)
	return s
}

// Stops lists the open stops that hold any of a pipeline's tables, oldest first.
func Stops(p *config.Pipeline, state *control.State) []control.Message {
	stops := append([]control.Message{}, state.Pipeline(p.Name).Stops...)
	for _, stop := range state.StopsOfGroup(p.Group) {
		if stop.Pipeline != p.Name {
			stops = append(stops, stop)
		}
	}
	slices.SortFunc(stops, func(a, b control.Message) int { return cmp.Compare(a.Offset, b.Offset) })
	return stops
}

// destination names a sink without its credentials.
func destination(sink config.Sink) string {
	if sink.Path != "" {
		return sink.Type + ":" + filepath.Base(sink.Path)
	}
	if name := cmp.Or(sink.Database, sink.Project); name != "" {
		return sink.Type + ":" + name
	}
	// With a second @ or a slash in it, a password could pass for the host.
	dsn := cmp.Or(string(sink.DSN), sink.Catalog)
	if u, err := url.Parse(dsn); err == nil && u.Host != "" && (u.User != nil) == strings.Contains(dsn, "@") && strings.Count(dsn, "@") < 2 {
		return sink.Type + ":" + u.Host + u.Path
	}
	return sink.Type
}

func pauseGroups(own *control.Pipeline) []PauseGroup {
	waiting := map[string]bool{}
	for _, stop := range own.Stops {
		for _, group := range stop.Groups {
			waiting[group] = waiting[group] || !slices.Contains(own.Acks[stop.ID], group)
		}
	}
	groups := []PauseGroup{}
	for _, group := range slices.Sorted(maps.Keys(waiting)) {
		groups = append(groups, PauseGroup{group, !waiting[group]})
	}
	return groups
}

func (s *Pipeline) isLive(member string) bool {
	return slices.ContainsFunc(s.Members, func(m Member) bool { return m.Name == member })
}

func (s *Pipeline) addMembers(own *control.Pipeline, group kafka.GroupStatus, self Self) {
	s.Members = []Member{}
	for _, m := range group.Members {
		s.Members = append(s.Members, Member{Name: m.ClientID, Host: m.Host, InstanceID: m.InstanceID})
	}
	if self.Member != "" && !s.isLive(self.Member) {
		s.Members = append(s.Members, Member{Name: self.Member})
	}
	slices.SortFunc(s.Members, func(a, b Member) int { return cmp.Compare(a.Name, b.Name) })
	var first string
	for i, m := range s.Members {
		hash := own.Members[m.Name].PolicyHash
		s.Members[i].PolicyHash, first = hash, cmp.Or(first, hash)
		s.PoliciesDiffer = s.PoliciesDiffer || hash != "" && hash != first
	}
}

func (s *Pipeline) addOutages(own *control.Pipeline, self Self) {
	s.Outages = []Outage{}
	for _, component := range slices.Sorted(maps.Keys(self.Outages)) {
		s.Outages = append(s.Outages, Outage{self.Member, component, self.Outages[component]})
	}
	for _, m := range own.Outages {
		if m.By != self.Member && s.isLive(m.By) {
			s.Outages = append(s.Outages, Outage{m.By, m.Component, m.Summary})
		}
	}
}

func (s *Pipeline) addTables(p *config.Pipeline, own *control.Pipeline, group kafka.GroupStatus) {
	tables, byTopic := map[string]*Table{}, map[string]*Table{}
	for id, m := range own.Tables {
		tables[id] = &Table{Name: m.Table, ID: id, Health: withProgress(*m.Health), LagUnknown: s.LagStale}
	}
	for _, partition := range group.Partitions {
		topic := partition.Partition.Topic
		if byTopic[topic] == nil {
			route, _ := p.Route(topic)
			tables[route.ID] = cmp.Or(tables[route.ID], &Table{Name: route.Table, ID: route.ID})
			byTopic[topic] = tables[route.ID]
		}
		byTopic[topic].LagUnknown = false
		byTopic[topic].Lag += partition.Lag
		byTopic[topic].EventsPerSecond += partition.Rate
	}
	for _, m := range group.Members {
		for _, topic := range m.Topics {
			if t := byTopic[topic]; t != nil {
				t.Member = m.ClientID
			}
		}
	}
	s.Tables = []Table{}
	for _, id := range slices.Sorted(maps.Keys(tables)) {
		t := *tables[id]
		holding := slices.DeleteFunc(slices.Clone(s.Stops), func(stop control.Message) bool { return !Holds(stop, p.Name, id) })
		if t.Status, _ = s.judge(holding, []Table{t}); len(holding) > 0 || t.Status == Stopped {
			t.EventsPerSecond = 0 // the last rate that was reported outlives a stop by some seconds
		}
		t.EventsPerSecond = math.Round(t.EventsPerSecond)
		s.Tables, s.Lag, s.EventsPerSecond = append(s.Tables, t), s.Lag+t.Lag, s.EventsPerSecond+t.EventsPerSecond
	}
}

// withProgress words a snapshot's counts, which the gate keeps apart so that it need not log each change of them.
func withProgress(h control.Health) control.Health {
	if h.Snapshot == nil {
		return h
	}
	text := fmt.Sprintf("its new copy has got %d rows of the snapshot", h.Snapshot.Rows)
	if h.Snapshot.OldRows >= 0 {
		text += fmt.Sprintf(", and the old one has %d", h.Snapshot.OldRows)
	}
	h.Incomplete = append([]string{text}, h.Incomplete...)
	return h
}

// Holds reports whether one of a pipeline's Stops holds the table with an ID.
func Holds(stop control.Message, pipeline, id string) bool {
	return stop.Pipeline != pipeline || (&control.Pipeline{Stops: []control.Message{stop}}).Holds(id)
}

// Gravest returns the stop that explains a status: the oldest that failed, else the
// oldest that holds a whole pipeline, else the oldest. It reports false if there is none.
func Gravest(stops []control.Message) (control.Message, bool) {
	if len(stops) == 0 {
		return control.Message{}, false
	}
	i := slices.IndexFunc(stops, func(stop control.Message) bool { return stop.Action == policy.Fail })
	if i < 0 {
		i = slices.IndexFunc(stops, func(stop control.Message) bool { return stop.Scope != policy.ScopeTable })
	}
	return stops[max(i, 0)], true
}

// judge gives the state of some tables, and the stops that hold them.
func (s *Pipeline) judge(stops []control.Message, tables []Table) (State, string) {
	switch stop, held := Gravest(stops); {
	case held && stop.Action == policy.Fail:
		return Failed, s.Explain(stop)
	case held:
		return Paused, s.Explain(stop)
	case len(s.Members) == 0 && len(tables) == 0: // A member joins the group only once it has a topic.
		return Stopped, "no member is running, or no topic matches yet"
	case len(s.Members) == 0:
		return Stopped, "no member is running"
	case len(s.Outages) > 0:
		return Retrying, s.Outages[0].Component + ": " + s.Outages[0].Summary
	}
	if i := slices.IndexFunc(tables, func(t Table) bool { return t.Diverged && t.Verification != nil }); i >= 0 {
		return Diverged, tables[i].Name + " differs from its source: " + tables[i].Verification.String()
	}
	if i := slices.IndexFunc(tables, func(t Table) bool { return t.DeadLetters > 0 }); i >= 0 {
		return Degraded, fmt.Sprintf("%s has dead letters (%d)", tables[i].Name, tables[i].DeadLetters)
	}
	if i := slices.IndexFunc(tables, func(t Table) bool { return len(t.Incomplete) > 0 }); i >= 0 {
		return Incomplete, tables[i].Name + ": " + tables[i].Incomplete[0]
	}
	return Running, ""
}

// Explain says in one line what one of the Stops is, and how much it holds.
func (s *Pipeline) Explain(stop control.Message) string {
	text := fmt.Sprintf("%s: %s", stop.Reason, stop.Summary)
	switch {
	case stop.Pipeline != s.Name:
		return text + " (in pipeline " + stop.Pipeline + ")"
	case stop.Scope == policy.ScopeTable:
		return text + " (holds only this table)"
	}
	return text
}
