package catalog

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/processor/internal/order"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

// A stream is the records of one source table in one topic, and has a history of its own.
// A topic's first source table goes by the topic's name, and each other one as order.StreamID says.

// Source is what a record says of the table that it is from. Any field may be empty.
type Source struct {
	// Name is schema.table, perhaps with a prefix, or the table's name alone.
	Name string `json:"name,omitempty"`
	// Record is the schema.table that the record's schemas are named after.
	Record string `json:"record,omitempty"`
	// Server is the connector's name, and so that of its DDL topic.
	Server string `json:"server,omitempty"`
	// InKey is set where the record's key names the table.
	InKey bool `json:"in_key,omitempty"`
}

// Same reports whether nothing tells two sources apart.
func (s Source) Same(other Source) bool {
	names := strings.HasSuffix("."+s.Name, "."+other.Name) || strings.HasSuffix("."+other.Name, "."+s.Name)
	if strings.Contains(s.Name, ".") && strings.Contains(other.Name, ".") {
		return names
	}
	return (names || s.Name == "" || other.Name == "") && (s.Record == other.Record || s.Record == "" || other.Record == "")
}

// String names the table. Two that are not the Same have different names.
func (s Source) String() string {
	switch {
	case strings.Contains(s.Name, "."):
		return s.Name
	case s.Name != "" && s.Record != "" && !strings.HasSuffix(s.Record, "."+s.Name): // A router has renamed its schemas.
		return s.Record + "/" + s.Name
	}
	return cmp.Or(s.Record, s.Name)
}

// Table returns the last two parts of the name.
func (s Source) Table() string {
	parts := strings.Split(s.String(), ".")
	return strings.Join(parts[max(len(parts)-2, 0):], ".")
}

// IsParentOf reports whether a table may be partitioned, with another for one of its partitions. A snapshot then sends their rows twice.
func (s Source) IsParentOf(other Source) bool {
	suffix, extends := strings.CutPrefix(other.Table(), s.Table())
	return extends && s.Table() != "" && (strings.ContainsAny(suffix, "0123456789") || strings.HasPrefix(suffix, "_")) && !strings.ContainsAny(s.Table()[len(s.Table())-1:], "0123456789")
}

// Sharing is how the rows of a topic's source tables share the destination.
type Sharing string

// The ways, besides none for a table that has met one source table in each topic.
const (
	// Tagged rows have one key between them, and name their stream.
	Tagged Sharing = "tagged"
	// Merged is Tagged on an operator's word that no two rows have one key.
	Merged Sharing = "merged"
	// Apart rows have their stream in their key.
	Apart Sharing = "apart"
)

// HasSource reports whether the rows name their stream.
func (s *State) HasSource() bool { return s.Setup.Sharded || s.Sharing != "" }

// KeyedBySource reports whether that is part of their key.
func (s *State) KeyedBySource() bool { return s.Setup.Sharded || s.Sharing == Apart }

// StreamOf returns the stream that a record of a topic belongs to, which may be a new one.
func (s *State) StreamOf(topic string, source Source) string {
	first, known := s.Sources[topic]
	if !known || first.Same(source) || s.Mixed[topic] && s.Setup.Sharded {
		return topic
	}
	for _, stream := range slices.Sorted(maps.Keys(s.Sources)) {
		if order.TopicOf(stream) == topic && s.Sources[stream].Same(source) {
			return stream
		}
	}
	return order.StreamID(topic, source.String())
}

// FitsSeveral reports whether a record of a topic may be from more than one of its source tables.
func (s *State) FitsSeveral(topic string, source Source) bool {
	fits := 0
	for stream, known := range s.Sources {
		if order.TopicOf(stream) == topic && known.Same(source) {
			fits++
		}
	}
	return fits > 1
}

// StreamID returns the stream of the record.
func (s Sighting) StreamID() string { return cmp.Or(s.Stream, s.Record.Topic) }

// IsStranger reports whether a record is from a source table that the state does not list yet.
func (s *State) IsStranger(seen Sighting) bool {
	_, known := s.Sources[seen.StreamID()]
	return !known && seen.Source != Source{} && (!seen.Partial || seen.StreamID() != seen.Record.Topic)
}

// Meet lists a record's source table.
func (s *State) Meet(seen Sighting) {
	stream := seen.StreamID()
	s.Sources[stream] = seen.Source
	if s.Last(stream) != nil {
		s.Mixed[stream] = true
	}
}

// MayCollide reports whether a second source table's rows may overwrite the first's: its schemas are its own, so no router has vouched for its keys.
func (s *State) MayCollide(seen Sighting) bool {
	first := s.Sources[seen.Record.Topic]
	return s.SharesKeys() && !seen.Source.InKey && first.Record != seen.Source.Record
}

// SharesKeys reports whether two source tables' rows with one key would be one row, and nobody has said that they cannot be.
func (s *State) SharesKeys() bool {
	return s.Exists() && s.Mode() != policy.Append && !s.KeyedBySource() && s.Sharing != Merged
}

// unsorted stands in the rows that were stored before their source tables were told apart.
func unsorted(topic string) string { return order.StreamID(topic, "?") }

// Share plans the rows' sharing the destination in a way. The Case's record is of a topic's second source table.
func Share(c Case, way Sharing) (*State, []sinks.Step, error) {
	d, topic := newDraft(c), c.Seen.Record.Topic
	if c.State.Setup.Sharded || c.State.Sharing == way {
		return d.next, nil, nil
	}
	d.next.Sharing = way
	if !c.State.Exists() {
		return d.next, nil, nil
	}
	if way == Apart && c.State.Mixed[topic] {
		return nil, nil, errors.New("the stored rows do not say which table each is from")
	}
	d.finish()
	first := topic
	if c.State.Mixed[topic] {
		first = unsorted(topic)
	}
	column := sinks.Column{Name: d.dialect.Identifier(sinks.SourceColumn), Type: schemas.Type{Kind: schemas.Text}}
	for _, child := range slices.Sorted(maps.Keys(d.columns)) {
		if !c.State.HasSource() {
			d.steps = append(d.steps, sinks.Step{Kind: sinks.FillColumn, Table: d.names[child], Column: column, Value: first})
		}
		if way == Apart {
			d.steps = append(d.steps, sinks.Step{Kind: sinks.SetKey, Table: d.names[child], Key: d.keyOf(child)})
		}
	}
	return d.next, d.steps, nil
}

// Twins lists the streams whose rows may be those of another: a parent's, or those from before the two were told apart.
func (s *State) Twins(stream string) (twins []string) {
	topic := order.TopicOf(stream)
	if s.Mixed[topic] && s.Sharing != "" {
		twins = append(twins, unsorted(topic))
	}
	for _, other := range s.Streams() {
		if s.Sources[other].IsParentOf(s.Sources[stream]) && !s.Sources[other].InKey {
			twins = append(twins, other)
		}
	}
	return twins
}

// ParentsRows is the doubt about a table that has both a partitioned table's snapshot and those of its partitions.
func ParentsRows(parent string) Doubt {
	return Doubt{
		Text:   "the snapshot of " + parent + " seems to be that of a partitioned table, whose rows have come again from its partitions",
		Stream: parent, Before: &order.Never, Guess: Mending{Prune: true},
	}
}

// Continue makes a topic go on with the rows of an earlier one.
func (s *State) Continue(earlier, topic string) {
	s.Continues[topic] = earlier
	clear(s.Streamed)
}

// isRetired reports whether another topic has taken a stream's place.
func (s *State) isRetired(stream string) bool {
	return slices.Contains(slices.Collect(maps.Values(s.Continues)), order.TopicOf(stream))
}
