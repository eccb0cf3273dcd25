package control

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"
)

// These bound the state. All readers must forget alike, so they are part of the snapshot's format.
const (
	// keepLatest messages are remembered whatever they are, so that a sender finds its own.
	keepLatest = 100
	// keepOfKind older ones are remembered of each type, for each table.
	keepOfKind = 20
	// An alert is tried for a day, so its receipt must last longer.
	receiptLife  = 25 * time.Hour
	keepReceipts = 5000
	// keepMembers is far above a group's size. A member that is forgotten joins again.
	keepMembers = 500
)

// kind is a group of messages that make room for each other.
type kind struct {
	pipeline, table string
	of              Type
}

// remember keeps a message for a while, and now and then forgets old ones.
func (s *State) remember(m Message) {
	s.kept.Recent = append(s.kept.Recent, &m)
	s.index(&m)
	if len(s.kept.Recent) >= s.kept.ForgetAt {
		s.forgetOld(m.Time)
		s.kept.ForgetAt = len(s.kept.Recent) + max(keepLatest, len(s.kept.Recent)/4)
	}
}

// rememberID keeps no more of a message than tells that it was logged.
func (s *State) rememberID(m Message) {
	if m.ID != "" {
		s.remember(Message{ID: m.ID, Pipeline: m.Pipeline, Table: m.Table, TableID: m.TableID, Offset: m.Offset, Time: m.Time})
	}
}

func (s *State) index(m *Message) {
	if m.ID != "" {
		s.offsets[m.ID] = m.Offset
	}
	if m.Type == Answer && m.Command != nil {
		s.answers[*m.Command] = append(s.answers[*m.Command], *m)
	}
}

// forgetOld drops the messages that are neither recent nor in force. now is the log's time.
func (s *State) forgetOld(now time.Time) {
	recent, open := s.kept.Recent, s.openMatters()
	later := map[kind]int{}
	for i, m := range slices.Backward(recent) {
		k := kind{m.Pipeline, m.TableKey(), m.Type}
		later[k]++
		limit := keepOfKind
		if m.Type == Alerted && now.Sub(m.Time) < receiptLife {
			limit = keepReceipts
		}
		if len(recent)-i > keepLatest && later[k] > limit && !open.needs(m) {
			s.forget(m)
			recent[i] = nil
		}
	}
	s.kept.Recent = slices.DeleteFunc(recent, func(m *Message) bool { return m == nil })
}

func (s *State) forget(m *Message) {
	delete(s.offsets, m.ID)
	p := s.Pipeline(m.Pipeline)
	switch {
	case m.Type == Resume:
		delete(p.Choices, m.Offset)
	case m.Type == Stop:
		delete(p.Endings, m.ID)
	case m.Type == Answer && m.Command != nil:
		s.answers[*m.Command] = slices.DeleteFunc(s.answers[*m.Command], func(a Message) bool { return a.Offset == m.Offset })
		if len(s.answers[*m.Command]) == 0 {
			delete(s.answers, *m.Command)
		}
	}
	if m.Table != "" && !m.Type.IsCommand() {
		p.Forgotten[m.TableKey()] = max(p.Forgotten[m.TableKey()], m.Offset)
	}
}

// openMatters are the stops, commands and allowances that are in force.
type openMatters struct {
	offsets map[int64]bool
	stops   map[string]bool
}

func (s *State) openMatters() openMatters {
	open := openMatters{offsets: map[int64]bool{}, stops: map[string]bool{}}
	for _, p := range s.kept.Pipelines {
		for i := range p.Stops {
			open.offsets[p.Stops[i].Offset] = true
			open.stops[p.Stops[i].ID] = true
		}
		for i := range p.Tasks {
			open.offsets[p.Tasks[i].Command.Offset] = true
		}
		for i := range p.Allowances {
			open.offsets[p.Allowances[i].Offset] = true
		}
	}
	return open
}

// needs reports whether a message is an open matter, or says that something was done about one.
func (o openMatters) needs(m *Message) bool {
	switch m.Type {
	case Answer:
		return m.Command != nil && o.offsets[*m.Command]
	case Ack, Notice:
		return o.stops[m.Stop]
	case Alerted:
		// One with a time says since when its receiver is told. The ID of any other ends in its stop's, if it has one.
		return !m.Until.IsZero() || o.endsInStop(m.ID)
	}
	return o.offsets[m.Offset]
}

func (o openMatters) endsInStop(id string) bool {
	for found := true; found; _, id, found = strings.Cut(id, "-") {
		if o.stops[id] {
			return true
		}
	}
	return false
}

// forgetOldestMember makes room, since a member may have a new name at each start.
func (p *Pipeline) forgetOldestMember() {
	if len(p.Members) <= keepMembers {
		return
	}
	byAge := func(a, b string) int { return cmp.Compare(p.Members[a].Offset, p.Members[b].Offset) }
	oldest := slices.MinFunc(slices.Collect(maps.Keys(p.Members)), byAge)
	delete(p.Members, oldest)
	p.Outages = slices.DeleteFunc(p.Outages, func(o Message) bool { return o.By == oldest })
}

// forgetExpired drops the allowances that had ended by a time of the log, but for the latest.
func (p *Pipeline) forgetExpired(now time.Time) {
	if len(p.Allowances) <= keepOfKind {
		return
	}
	latest := p.Allowances[len(p.Allowances)-keepOfKind].Offset
	p.Allowances = slices.DeleteFunc(p.Allowances, func(a Message) bool { return a.Offset < latest && a.Until.Before(now) })
}
