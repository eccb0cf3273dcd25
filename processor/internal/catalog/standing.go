package catalog

import (
	"maps"
	"slices"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/internal/order"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
)

// Rejects reports whether an operator has decided that a bad record goes to the dead-letter topic.
func (s *State) Rejects(record control.Origin, cause string) bool {
	p := s.Pending
	once := p != nil && p.Cause != "" && p.Resolution != nil && p.Record == record
	return once || slices.Contains(s.RejectAll, cause)
}

// TruncateRule returns an operator's verdict on the truncate at a mark, if there is one.
func (s *State) TruncateRule(at order.Mark) (rule policy.Rule, decided bool) {
	p := s.Pending
	switch {
	case p == nil || !p.Truncate || p.Resolution == nil || p.At != at:
		return rule, false
	case p.Resolution.Truncate:
		return policy.Rule{Action: policy.Apply, Source: "resume --truncate"}, true
	}
	return policy.Rule{Action: policy.Ignore, Source: "resume --accept"}, true
}

// OwnKey returns the columns that rows are found by, where a person has named them. keyed says whether the records have a key.
func (s *State) OwnKey(p policy.Table, keyed bool) []string {
	if len(p.Key) > 0 || keyed {
		return p.Key
	}
	return s.KeptKey
}

// LostKey returns the columns of the table's key, if a record has them all and yet no key.
func (s *State) LostKey(seen Sighting) []string {
	last := s.Last(seen.StreamID())
	if last == nil || len(s.Key) == 0 || len(seen.Shape.Key) > 0 || slices.ContainsFunc(last.Shape.Key, func(name string) bool { return seen.Shape.Find(name) < 0 }) {
		return nil
	}
	return last.Shape.Key
}

// ResolutionFor returns what an operator has decided of a shape, or nil.
func (s *State) ResolutionFor(shape schemas.Shape) *control.Resolution {
	p := s.Pending
	if p == nil || len(p.Shape.Columns) == 0 || len(schemas.Diff(p.Shape, shape)) > 0 {
		return nil
	}
	return p.Resolution
}

// AnyTopic returns a topic that has fed the table, or else the fallback.
func (s *State) AnyTopic(fallback string) string {
	return append(s.Topics(), fallback)[0]
}

// Topics lists those that have fed the table.
func (s *State) Topics() (topics []string) {
	for _, stream := range s.Streams() {
		topics = append(topics, order.TopicOf(stream))
	}
	return slices.Compact(slices.Sorted(slices.Values(topics)))
}

// Streams lists those that have fed the table, but for files.
func (s *State) Streams() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.Histories)), func(stream string) bool { return stream == FileStream })
}
