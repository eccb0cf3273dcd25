package order

import (
	"strings"

	"github.com/driftgate/driftgate/schemas"
)

// StreamID names the records of a source table in a topic, if that is not the topic's first. No topic has such a name.
func StreamID(topic, table string) string { return topic + "#" + table }

// TopicOf returns a stream's topic.
func TopicOf(stream string) string {
	topic, _, _ := strings.Cut(stream, "#")
	return topic
}

// Track is how far one source table has got. A topic most often has one.
type Track struct {
	// Latest is the latest record that was written, and Truncated the latest truncate.
	Latest    Mark `json:"latest,omitzero"`
	Truncated Mark `json:"truncated,omitzero"`
	// Kept is the latest truncate that was ignored, so that the rows from before it stay on purpose.
	Kept Mark `json:"kept,omitzero"`
	// Snapshot is where the last snapshot of the whole table began. Every row of it is there or later.
	Snapshot Mark `json:"snapshot,omitzero"`
	// InSnapshot is set while Latest is a row of a snapshot.
	InSnapshot bool `json:"in_snapshot,omitempty"`
	// Obeyed is the last of the source's statements that was, and Born the last that ended an earlier table of this name.
	Obeyed Mark `json:"obeyed,omitzero"`
	Born   Mark `json:"born,omitzero"`
	// Left is set if that table went on under another name, so that its records still matter.
	Left bool `json:"left,omitempty"`
	// Scattered is set once a record was applied by another key than the one that chose its partition.
	Scattered bool `json:"scattered,omitempty"`
	// Looks counts the records whose rows were looked for, and LookedAt is the commit time of the last.
	Looks    int   `json:"looks,omitempty"`
	LookedAt int64 `json:"looked_at,omitempty"`
}

// A table's first records are all sampled, and then one in ten seconds of the source's time.
const (
	firstLooks = 64
	lookEvery  = 10_000_000
)

// Samples reports whether it is a record's turn to have its row looked for.
func (t *Track) Samples(m *Mark) bool { return t.Looks < firstLooks || m.Time-t.LookedAt >= lookEvery }

// Sampled takes in that it was.
func (t *Track) Sampled(m *Mark) {
	t.Looks++
	t.LookedAt = m.Time
}

// HasWritten reports whether any record was.
func (t *Track) HasWritten() bool { return t.Latest.Position.Kind != schemas.NoPosition }

// BeginsSnapshot reports whether a record is the first that is met of a snapshot. It returns where the last one then began.
func (t *Track) BeginsSnapshot(e *schemas.Event, at Mark) (start Mark, begins bool) {
	switch {
	case e.Op != schemas.OpSnapshot || e.Incremental || !t.Snapshot.Before(&at):
		return t.Snapshot, false
	case at.Position.Kind != schemas.ClockPosition:
		return at, true
	case t.InSnapshot || !t.Latest.Before(&at):
		return t.Snapshot, false
	}
	// By the clock each row has a place of its own, and another partition may have an earlier one.
	start = t.Latest
	start.Position.Words[2]++
	return start, true
}

// Precedes reports whether a record is from before the last snapshot. A transaction
// that was open as that began may have an earlier position, but commits later.
func (t *Track) Precedes(m *Mark) bool { return m.Before(&t.Snapshot) && m.Time <= t.Snapshot.Time }

// Write takes in that a record was written.
func (t *Track) Write(e *schemas.Event, at *Mark) {
	snapshot := e.Op == schemas.OpSnapshot
	if snapshot {
		t.Snapshot, _ = t.BeginsSnapshot(e, *at)
	}
	if t.Latest.Before(at) {
		t.Latest = *at
		t.InSnapshot = snapshot
	}
}
