package control

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/driftgate/driftgate/processor/policy"
)

// State is what the log adds up to. It depends on the messages and their order
// alone, so every reader has the same. The zero State is that of an empty log.
// It forgets what is long settled, so it does not grow with the log.
type State struct {
	kept kept
	// These index kept.Recent.
	offsets map[string]int64 // of each ID
	answers map[int64][]Message
}

// kept is all that a snapshot holds, as JSON. A new field, here or in any type
// below, is carried along if encoding/json sees it. Renaming one changes the format.
type kept struct {
	Pipelines map[string]*Pipeline `json:"pipelines"`
	// Recent has the commands, the answers and the messages with an ID that are not forgotten, oldest first.
	Recent []*Message `json:"recent"`
	// ForgetAt is the length at which Recent is next thinned out.
	ForgetAt int `json:"forget_at"`
	// Next is the offset after the last message.
	Next int64 `json:"next"`
}

func newState() State {
	return State{kept: kept{Pipelines: map[string]*Pipeline{}}, offsets: map[string]int64{}, answers: map[int64][]Message{}}
}

// Pipeline is the state of one pipeline. Callers only read it.
type Pipeline struct {
	// Stops are the open stops, oldest first.
	Stops []Message
	// Tasks are the parts of commands that have no answer yet, oldest first.
	Tasks []Task
	// Allowances are the Allow commands that were not revoked, the latest expired ones too.
	Allowances []Message
	// Tables has the last TableStatus, and Checkpoints the last Checkpoint, by TableKey.
	Tables, Checkpoints map[string]Message
	// Members has the last Joined of each member.
	Members map[string]Message
	// Outages are those that no member has reported over.
	Outages []Message
	// Acks lists, for each open stop, the other groups that obeyed it.
	Acks map[string][]string
	// FirstTables are the tables that were present at the pipeline's first start.
	FirstTables []string
	// Silence is the last notice that began or ended a connector's silence.
	Silence Message `json:",omitzero"`

	past
}

// past is what a pipeline remembers of settled matters.
type past struct {
	// Choices has those of each resume that found a stop, by its offset. They
	// outlast its tasks, since a Done may follow another member's refusal.
	Choices map[int64]string
	// Endings says how each stop was resolved, by its ID.
	Endings map[string]ending
	// Forgotten has the offset of each table's latest report that was forgotten, by TableKey.
	Forgotten map[string]int64
}

func (s *State) ensurePipeline(name string) *Pipeline {
	if s.kept.Pipelines[name] == nil {
		s.kept.Pipelines[name] = &Pipeline{
			Tables: map[string]Message{}, Checkpoints: map[string]Message{},
			Members: map[string]Message{}, Acks: map[string][]string{},
			past: past{Choices: map[int64]string{}, Endings: map[string]ending{}, Forgotten: map[string]int64{}},
		}
	}
	return s.kept.Pipelines[name]
}

// Pipeline returns the state of a pipeline, which is empty if the log never names it.
func (s *State) Pipeline(name string) *Pipeline {
	if p, ok := s.kept.Pipelines[name]; ok {
		return p
	}
	return &Pipeline{}
}

// Offset finds the message with an ID, unless that is long settled and forgotten.
func (s *State) Offset(id string) (offset int64, found bool) {
	offset, found = s.offsets[id]
	return offset, found
}

// Next returns an offset that no later message is before.
func (s *State) Next() int64 { return s.kept.Next }

// Has reports whether a message was logged. One that its table stored, to publish
// before any other, may have as its Offset what Next was then. It is then known
// even once it is forgotten, since so is a report of that table from that time or later.
func (s *State) Has(m Message) bool {
	_, remembered := s.offsets[m.ID]
	return remembered || m.ID != "" && m.Offset > 0 && s.Pipeline(m.Pipeline).Forgotten[m.TableKey()] >= m.Offset
}

// Answers returns the answers so far to the command at an offset.
func (s *State) Answers(command int64) []Message { return s.answers[command] }

// StopsOfGroup returns the open stops of any pipeline that name a consumer group, oldest first.
func (s *State) StopsOfGroup(group string) []Message {
	var stops []Message
	for _, p := range s.kept.Pipelines {
		for _, stop := range p.Stops {
			if slices.Contains(stop.Groups, group) {
				stops = append(stops, stop)
			}
		}
	}
	slices.SortFunc(stops, func(a, b Message) int { return cmp.Compare(a.Offset, b.Offset) })
	return stops
}

// Holds reports whether one of the pipeline's own stops holds a table, given by its TableKey.
func (p *Pipeline) Holds(table string) bool {
	return slices.ContainsFunc(p.Stops, func(stop Message) bool {
		return stop.Scope != policy.ScopeTable || stop.TableKey() == table || stop.Reason == ReasonManual && p.Tables[table].Table == stop.Table
	})
}

// Apply folds in the log's next message and returns it. It reports false for a
// repeat, which changes nothing.
func (s *State) Apply(offset int64, at time.Time, data []byte) (Message, bool) {
	m := parse(offset, data)
	m.Offset, m.Time = offset, at
	if s.offsets == nil {
		*s = newState()
	}
	s.kept.Next = offset + 1
	if _, repeated := s.offsets[m.ID]; repeated {
		return m, false
	}
	p := s.ensurePipeline(m.Pipeline)
	switch {
	case m.Type == Answer:
		if !p.answer(m) {
			s.rememberID(m)
			return m, false
		}
	case m.Type.IsCommand() || m.Type == Malformed && m.Pipeline != "":
		p.Tasks = append(p.Tasks, p.command(m)...)
	default:
		p.report(m)
	}
	if m.ID != "" || m.Type == Answer || m.Type.IsCommand() {
		s.remember(m)
	}
	return m, true
}

func (p *Pipeline) report(m Message) {
	switch m.Type {
	case Stop:
		p.Stops = append(p.Stops, m)
	case TableStatus:
		p.Tables[m.TableKey()] = m
	case Checkpoint:
		p.Checkpoints[m.TableKey()] = m
	case Joined:
		if len(p.Members) == 0 {
			p.FirstTables = m.Tables
		}
		p.Members[m.By] = m
		p.forgetOldestMember()
		p.Outages = slices.DeleteFunc(p.Outages, func(o Message) bool { return o.By == m.By })
	case Outage:
		p.Outages = slices.DeleteFunc(p.Outages, func(o Message) bool { return o.By == m.By && o.Component == m.Component })
		if m.Summary != "" {
			p.Outages = append(p.Outages, m)
		}
	case Notice:
		p.notice(m)
	case Ack:
		if p.stop(m.Stop) >= 0 && !slices.Contains(p.Acks[m.Stop], m.Group) {
			p.Acks[m.Stop] = append(p.Acks[m.Stop], m.Group)
		}
	}
}

func (p *Pipeline) notice(m Message) {
	switch m.Reason {
	case ReasonSilent, ReasonSilenceEnded:
		p.Silence = m
	case ReasonTableRemoved:
		p.forgetTables(func(table string) bool { return table == m.TableKey() })
	case ReasonPipelineRemoved:
		p.forgetTables(func(string) bool { return true })
		clear(p.Members)
		p.Allowances, p.Outages, p.FirstTables, p.Silence = nil, nil, nil, Message{}
	}
}

func (p *Pipeline) forgetTables(gone func(table string) bool) {
	for _, stop := range p.Stops {
		if gone(stop.TableKey()) {
			delete(p.Acks, stop.ID)
		}
	}
	p.Stops = slices.DeleteFunc(p.Stops, func(stop Message) bool { return gone(stop.TableKey()) })
	p.Tasks = slices.DeleteFunc(p.Tasks, func(t Task) bool { return gone(t.TableKey()) })
	for _, byTable := range []map[string]Message{p.Tables, p.Checkpoints} {
		maps.DeleteFunc(byTable, func(table string, _ Message) bool { return gone(table) })
	}
}

func (p *Pipeline) stop(id string) int {
	return slices.IndexFunc(p.Stops, func(stop Message) bool { return stop.ID == id })
}

// answer closes a task and reports whether the answer changed anything. Several
// members may answer one task, and the first counts; but Done always lifts its
// stop, since the warehouse has changed by then.
func (p *Pipeline) answer(m Message) bool {
	before := len(p.Tasks)
	p.Tasks = slices.DeleteFunc(p.Tasks, func(t Task) bool { return t.answeredBy(m) })
	closed := len(p.Tasks) < before
	i := p.stop(m.Stop)
	switch {
	case i >= 0 && m.Outcome == Done:
		p.overtake(p.Stops[i], m)
		p.Stops = slices.Delete(p.Stops, i, i+1)
		delete(p.Acks, m.Stop)
		return true
	case i >= 0 && m.Outcome == Parked && closed:
		p.Stops[i].Scope, p.Stops[i].Groups = policy.ScopeTable, nil
	}
	return closed
}

// tablesNamed returns the status of each table of that name, or of all.
func (p *Pipeline) tablesNamed(name string) []Message {
	var tables []Message
	for _, key := range slices.Sorted(maps.Keys(p.Tables)) {
		if status := p.Tables[key]; name == "" || name == key || name == status.Table {
			tables = append(tables, status)
		}
	}
	return tables
}
