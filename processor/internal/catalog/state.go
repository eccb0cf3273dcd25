// Package catalog is what the gate knows of a table: its schema history, and
// which destination column holds each source column at each point of it. Judge
// takes a new shape to a verdict, the DDL and the next state. It does no I/O.
package catalog

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/internal/order"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

// The formats of a stored State. A table has the second while it has something that the first release must not ignore.
const (
	version       = 1
	latestVersion = 2
)

func (s *State) format() int {
	arrays := slices.ContainsFunc(s.Slots, func(slot Slot) bool { return slot.Stored.Of != "" })
	if s.Sharing != "" || len(s.Continues)+len(s.Masked) > 0 || s.SyncedAt || s.MaskKey != "" || arrays {
		return latestVersion
	}
	return version
}

// FileStream is the stream of loaded files. No topic can have this name.
const FileStream = "(files)"

// State is stored in the warehouse, and changes only together with its DDL.
type State struct {
	V int `json:"v"`
	// Generation rises with each rebuild or restart, and Revision with each
	// accepted change or resolution. Both go into the ids of events and stops.
	Generation int `json:"generation,omitempty"`
	Revision   int `json:"revision,omitempty"`

	// Tables has the destination under "", and each child table under its field's name.
	Tables map[string]sinks.Name `json:"tables,omitempty"`
	// Setup is the configuration that shaped the destination.
	Setup Setup `json:"setup,omitzero"`
	// SyncedAt is set for one that has the columns of times.
	SyncedAt bool `json:"synced_at,omitempty"`
	// Asides are the old copies and columns, since their times are kept.
	Asides []Aside `json:"asides,omitempty"`
	// Slots are the destination's columns, past ones too. A SlotID counts from 1.
	Slots []Slot   `json:"slots,omitempty"`
	Key   []SlotID `json:"key,omitempty"`
	// Histories has each stream's accepted shapes, in the source's order.
	Histories map[string][]Entry `json:"histories,omitempty"`
	// Expanded says of each nested field seen so far whether it is flattened or normalized.
	Expanded map[string]bool `json:"expanded,omitempty"`

	// Hidden names the columns that an operator judged to be an excluded one under a new name.
	Hidden []string `json:"hidden,omitempty"`
	// Masked names those that are masked since they are such a one under another name, and MaskKey is the id of the digests' key.
	Masked  []string `json:"masked,omitempty"`
	MaskKey string   `json:"mask_key,omitempty"`
	// ToCome has the exclusions and masks that an operator has said to be of columns which the table does not have yet.
	ToCome []string `json:"to_come,omitempty"`
	// KeptKey is the key that an operator has chosen to go on with, for records that have none.
	KeptKey []string `json:"kept_key,omitempty"`
	// Sources has the source table of each stream, where its records name one.
	Sources map[string]Source `json:"sources,omitempty"`
	// Mixed marks the topics that had fed the table before their source tables were told apart.
	Mixed   map[string]bool `json:"mixed,omitempty"`
	Sharing Sharing         `json:"sharing,omitempty"`
	// Bequests are the destinations that earlier tables of this name have taken to another.
	Bequests []Bequest `json:"bequests,omitempty"`
	// Vetted is set once the table was found to look like another.
	Vetted bool `json:"vetted,omitempty"`
	// Streamed marks the streams whose first row came from no snapshot.
	Streamed map[string]bool `json:"streamed,omitempty"`
	// Continues gives, for a topic that took another's place, that one.
	Continues map[string]string `json:"continues,omitempty"`
	// RejectAll lists the causes for which bad records are rejected with no stop.
	RejectAll []string `json:"reject_all,omitempty"`
	// Gaps says why the table may differ from its source, and Doubts has more about some of those reasons.
	Gaps   []string `json:"gaps,omitempty"`
	Doubts []Doubt  `json:"doubts,omitempty"`
	// Unlogged says what rows the table has, or had, that its topics never had, or no longer have.
	Unlogged []string `json:"unlogged,omitempty"`

	// Raised counts the doubts and gaps that were ever opened.
	Raised int `json:"raised,omitempty"`

	// Observed has, by stream, what the source's catalog has shown.
	Observed map[string]*Observed `json:"observed,omitempty"`
	Audit    Audit                `json:"audit,omitzero"`

	// Waived is the kind of stop that an operator has chosen to go past. It is
	// acted on when the table is next acquired, against the topic as it is then.
	Waived control.Reason `json:"waived,omitempty"`

	Pending *Pending `json:"pending,omitempty"`
	Rebuild *Rebuild `json:"rebuild,omitempty"`
	// Outbox holds the messages that tell of the last change, until the next one.
	// Whoever loads the state publishes those that the control topic lacks.
	Outbox []control.Message `json:"outbox,omitempty"`
}

// Setup is the part of a policy that cannot change under a table.
type Setup struct {
	Template  string           `json:"destination"`
	WriteMode policy.WriteMode `json:"write_mode"`
	Sharded   bool             `json:"sharded,omitempty"`
	// Lock is the whole policy, where lock_policy is set.
	Lock *policy.Table `json:"lock,omitempty"`
	// Origin has the names that fill the template.
	Origin SourceName `json:"source,omitzero"`
}

// SourceName is a table's name at its source.
type SourceName struct {
	Database string `json:"db,omitempty"`
	Schema   string `json:"schema,omitempty"`
	Table    string `json:"table,omitempty"`
	Topic    string `json:"topic,omitempty"`
}

// SlotID names a slot; 0 is none.
type SlotID int

// Slot is one destination column through its whole life, whatever it is called.
type Slot struct {
	Name string `json:"name"`
	// Source is the source column that it was last named after.
	Source string `json:"source"`
	Child  string `json:"child,omitempty"`
	// Stored is its type when last seen, by which a change by hand shows.
	Stored schemas.Type `json:"stored"`
	// Gone marks a column that was dropped on purpose, and Aside one that gave way to a namesake.
	Gone  bool `json:"gone,omitempty"`
	Aside bool `json:"aside,omitempty"`
	// Withheld marks a column that a policy has dropped, and whose values are kept out of sight while that may have been a rename.
	Withheld bool `json:"withheld,omitempty"`
}

// Entry is one accepted shape, and where its values go.
type Entry struct {
	// From is the earliest known record of this shape, and Record its place in Kafka.
	From   order.Mark     `json:"from"`
	Record control.Origin `json:"record"`
	Shape  schemas.Shape  `json:"shape"`
	// Partial marks a shape known only from a tombstone or a truncate.
	Partial bool `json:"partial,omitempty"`
	// Snapshot marks a shape that was first seen in a snapshot.
	Snapshot bool `json:"snapshot,omitempty"`
	// Slots has the slot of each of the shape's columns, or 0 for an ignored one.
	Slots []SlotID `json:"slots"`
	// Nulls are the slots that records of this shape empty.
	Nulls []SlotID `json:"nulls,omitempty"`
	// Fills are the defaults of columns added since, which the source gave these rows.
	Fills      map[SlotID]string `json:"fills,omitempty"`
	Prediction Prediction        `json:"prediction,omitzero"`
}

// Pending is the record that a table last stopped at.
type Pending struct {
	Stop string `json:"stop"`
	Sighting
	// Cause is set for a bad record, and Truncate for a truncate that a rule stopped.
	Cause    string `json:"cause,omitempty"`
	Truncate bool   `json:"truncate,omitempty"`
	// Collision is set for a record of a second source table, and Statement where the table stopped at one of the source's.
	Collision bool `json:"collision,omitempty"`
	Statement bool `json:"statement,omitempty"`
	// ReusedID is set for a record whose schema id the registry has given to another schema.
	ReusedID string `json:"reused_id,omitempty"`
	// Resolution is set once an operator has decided, where the record must still be met.
	Resolution *control.Resolution `json:"resolution,omitempty"`
}

// Sighting is a shape and where it was seen.
type Sighting struct {
	Record   control.Origin  `json:"record"`
	At       order.Mark      `json:"at"`
	Shape    schemas.Shape   `json:"shape,omitzero"`
	Partial  bool            `json:"partial,omitempty"`
	Name     SourceName      `json:"name,omitzero"`
	Expanded map[string]bool `json:"expanded,omitempty"`
	// Stream is set for a record that is not of its topic's first source table.
	Stream string `json:"stream,omitempty"`
	Source Source `json:"source,omitzero"`
	// Plain is set for a record that is not one of Debezium's rows, and Snapshot for a row of a snapshot.
	Plain    bool `json:"plain,omitempty"`
	Snapshot bool `json:"snapshot,omitempty"`
	// Prediction is set for a shape that is no record's.
	Prediction Prediction `json:"prediction,omitzero"`
}

// Prediction names the columns whose types are known from the source's catalog alone, as that was At a time.
type Prediction struct {
	Columns []string `json:"columns,omitempty"`
	At      int64    `json:"at,omitempty"`
}

// Decode reads a stored State. No bytes give that of a new table.
func Decode(stored []byte) (*State, error) {
	s := &State{
		V: version, Tables: map[string]sinks.Name{}, Histories: map[string][]Entry{}, Expanded: map[string]bool{},
		Sources: map[string]Source{}, Mixed: map[string]bool{}, Streamed: map[string]bool{}, Continues: map[string]string{},
		Observed: map[string]*Observed{},
	}
	if len(stored) == 0 {
		return s, nil
	}
	if err := json.Unmarshal(stored, s); err != nil {
		return nil, fmt.Errorf("the stored schema history is damaged: %w", err)
	}
	if s.V != version && s.V != latestVersion {
		return nil, fmt.Errorf("the stored schema history has format %d, and this release knows only up to %d; upgrade driftgate", s.V, latestVersion)
	}
	return s, nil
}

// Clone returns a copy to change. It shares the accepted shapes, which are most
// of a long history, so a shape is replaced and never changed in place.
func (s *State) Clone() *State {
	rest := *s
	rest.Histories = nil
	rest.Slots = nil
	rest.Observed = nil
	clone, _ := Decode(rest.Encode()) // what Encode wrote always decodes
	clone.Slots = slices.Clone(s.Slots)
	maps.Copy(clone.Observed, s.Observed)
	for stream, history := range s.Histories {
		history = slices.Clone(history)
		for i := range history {
			e := &history[i]
			e.Slots = slices.Clone(e.Slots)
			e.Nulls = slices.Clone(e.Nulls)
			e.Fills = maps.Clone(e.Fills)
		}
		clone.Histories[stream] = history
	}
	return clone
}

// Same reports whether two states would be stored alike. It encodes only the entries that may differ.
func (s *State) Same(other *State) bool {
	a, b := *s, *other
	a.Histories = maps.Clone(s.Histories)
	b.Histories = maps.Clone(other.Histories)
	for stream, history := range s.Histories {
		others, both := other.Histories[stream]
		n := 0
		for n < min(len(history), len(others)) && history[n].same(&others[n]) {
			n++
		}
		if both {
			a.Histories[stream] = history[n:]
			b.Histories[stream] = others[n:]
		}
	}
	return bytes.Equal(a.Encode(), b.Encode())
}

// Restarted returns the state of a table that begins again from nothing.
func (s *State) Restarted() *State {
	next, _ := Decode(nil)
	next.Generation = s.Generation + 1
	next.Hidden = s.Hidden
	next.Masked = s.Masked
	next.ToCome = s.ToCome
	next.Asides = s.Asides
	next.Vetted = s.Vetted
	next.KeptKey = s.KeptKey
	next.Bequests = s.Bequests
	for topic, earlier := range s.Continues {
		next.Continue(earlier, topic)
	}
	next.Waived = s.Waived
	next.Audit.Trusted = s.Audit.Trusted
	next.Unlogged = s.UnloggedRows()
	return next
}

// Slot returns a slot by its id, which must not be 0.
func (s *State) Slot(id SlotID) *Slot { return &s.Slots[id-1] }

// Exists reports whether the table has a destination yet.
func (s *State) Exists() bool { return len(s.Tables) > 0 }

// Mode returns how rows are written: a table with no key can only be appended to.
func (s *State) Mode() policy.WriteMode {
	if len(s.Key) == 0 {
		return policy.Append
	}
	return s.Setup.WriteMode
}

// Last returns a stream's newest entry, or nil.
func (s *State) Last(stream string) *Entry {
	if history := s.Histories[stream]; len(history) > 0 {
		return &history[len(history)-1]
	}
	return nil
}

// AddGap notes history that the table lacks.
func (s *State) AddGap(what string) {
	if !slices.Contains(s.Gaps, what) {
		s.Gaps = append(s.Gaps, what)
		s.Raised++
	}
}

// GapsBut lists the gaps other than one.
func (s *State) GapsBut(text string) []string {
	return slices.DeleteFunc(slices.Clone(s.Gaps), func(other string) bool { return other == text })
}

// AddUnlogged notes rows that the table cannot get back from its topics.
func (s *State) AddUnlogged(what string) {
	if !slices.Contains(s.Unlogged, what) {
		s.Unlogged = append(s.Unlogged, what)
	}
}

// UnloggedRows lists the rows that the table cannot get back from its topics.
func (s *State) UnloggedRows() []string {
	if s.Last(FileStream) == nil {
		return slices.Clip(s.Unlogged)
	}
	return append(slices.Clip(s.Unlogged), "the rows that were loaded from files")
}

// LostBySnapshot says what the table has that a snapshot of its source does not, or is empty.
func (s *State) LostBySnapshot() string {
	switch s.Mode() {
	case policy.Append:
		return "the history of its rows"
	case policy.SoftDelete:
		return "the rows that are marked as deleted"
	}
	return ""
}

// SlotOf returns the slot of a column of this entry's shape, and whether the shape has it.
func (e *Entry) SlotOf(c schemas.Column) (SlotID, bool) {
	if i := e.Shape.Index(c); i >= 0 {
		return e.Slots[i], true
	}
	return 0, false
}

// KeySlots returns the slots of the entry's key.
func (e *Entry) KeySlots() []SlotID {
	var ids []SlotID
	for _, name := range e.Shape.Key {
		ids = append(ids, e.Slots[e.Shape.Find(name)])
	}
	return ids
}

// SameSlots reports whether two keys have the same slots, in any order.
func SameSlots(a, b []SlotID) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}
