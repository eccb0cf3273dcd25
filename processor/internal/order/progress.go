// Package order keeps how far a table has got in Kafka and in its source's
// commit order, and places each record in that order.
package order

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/driftgate/driftgate/schemas"
)

// version is the format of a stored Progress.
const version = 1

// Progress is stored with the rows of every transaction.
type Progress struct {
	V int `json:"v"`
	// Freshness is set only as it is stored.
	Freshness *Freshness `json:"freshness,omitempty"`
	// Serial rises with each write, of DDL too, so that no two are stored as the same bytes.
	Serial int64 `json:"serial,omitempty"`
	// At is the time of the last transaction.
	At time.Time `json:"at,omitzero"`
	// Control is the identity of the control topic that held this table's stops.
	Control string `json:"control,omitempty"`
	// Occupied is set while the destination is known to have rows.
	Occupied bool `json:"occupied,omitempty"`
	// SnapshotRows counts those that a rebuild from a snapshot has got. It is nil where they were not counted.
	SnapshotRows *int `json:"snapshot_rows,omitempty"`
	// Doubted is the Serial of the last write in which a record met a doubt that was open already.
	Doubted int64 `json:"doubted,omitempty"`
	// Streams has an entry for each topic that feeds the table.
	Streams map[string]*Stream `json:"topics"`
	Deletes Deletes            `json:"deletes,omitzero"`
	Moves   Moves              `json:"moves,omitempty"`
}

// Freshness is what the warehouse's view of that name reads, by these names.
type Freshness struct {
	CommittedAt time.Time `json:"committed_at"`
	SourceTime  time.Time `json:"source_time,omitzero"`
	VerifiedAt  time.Time `json:"verified_at,omitzero"`
	// Whole is set unless the table is in doubt or is being rebuilt.
	Whole bool `json:"whole"`
}

// Stream is the progress in one topic.
type Stream struct {
	TopicID string            `json:"topic_id,omitempty"`
	Cursors map[int32]*Cursor `json:"partitions"`
	// Partial is set when reading began past the topic's first record.
	Partial bool `json:"partial,omitempty"`
	// SkippedSnapshot is set once a row was, as that of a partitioned table.
	SkippedSnapshot bool    `json:"skipped_snapshot,omitempty"`
	Epochs          []Epoch `json:"epochs,omitempty"`
	// Schemas has a digest of what each schema id has stood for.
	Schemas map[string]string `json:"schemas,omitempty"`
	// Track is that of the topic's first source table, and Others has the rest, by stream.
	Track
	Others map[string]*Track `json:"others,omitempty"`
	// Repartitioned is the first record of the partitions that were last added, which moved keys between partitions.
	Repartitioned *Mark `json:"repartitioned,omitempty"`
}

// Cursor is the progress in one partition.
type Cursor struct {
	// Next is the offset to read next.
	Next int64 `json:"next"`
	// LeaderEpoch is that of the record before Next, if the source gave one.
	LeaderEpoch *int32 `json:"leader_epoch,omitempty"`
	// Added marks a partition that the topic has gained, until one such gives a record.
	Added bool `json:"added,omitempty"`
	// Thinned marks one that compaction has taken records from, in a table that began with no snapshot.
	Thinned bool `json:"thinned,omitempty"`
	// Last is the previous record's place, which a tombstone takes.
	Last Mark `json:"last,omitzero"`
	// High has the highest position and, apart from it, the latest commit time of this epoch.
	High Mark `json:"high,omitzero"`
	// Deleted is a digest of the previous record's key if that was a delete, so that its tombstone is known.
	Deleted uint64  `json:"deleted,omitempty"`
	Inserts Inserts `json:"inserts,omitzero"`
}

// JumpTo moves the cursor to an offset that it has not reached by reading.
func (c *Cursor) JumpTo(offset int64) {
	if offset != c.Next {
		c.Next = offset
		c.LeaderEpoch = nil
	}
}

// Epoch is a stretch of the source's life in which positions only rise.
type Epoch struct {
	// Start is the commit time of its earliest known record.
	Start int64                `json:"start"`
	Kind  schemas.PositionKind `json:"kind"`
}

// Mark is a record's position and its commit time in microseconds.
type Mark struct {
	Position schemas.Position `json:"position"`
	Time     int64            `json:"time,omitempty"`
}

// Never is after every record.
var Never = Mark{Position: schemas.Position{Epoch: math.MaxUint32}}

// Before reports whether m is earlier in the source's order.
// Each record is compared several times, so this copies neither, and begins with the usual case.
func (m *Mark) Before(other *Mark) bool {
	p, q := &m.Position, &other.Position
	if p.Epoch == q.Epoch && p.Kind == q.Kind && p.Words[0] != q.Words[0] {
		return p.Words[0] < q.Words[0]
	}
	return p.Compare(*q) < 0
}

// Decode reads a stored Progress. No bytes give an empty one.
func Decode(stored []byte) (*Progress, error) {
	p := &Progress{V: version, Streams: map[string]*Stream{}}
	if len(stored) == 0 {
		return p, nil
	}
	if err := json.Unmarshal(stored, p); err != nil {
		return nil, fmt.Errorf("the stored offsets are damaged: %w", err)
	}
	if p.V != version {
		return nil, fmt.Errorf("the stored offsets have format %d, and this release knows only %d; upgrade driftgate", p.V, version)
	}
	return p, nil
}

// Encode returns the stored form.
func (p *Progress) Encode() []byte {
	stored, _ := json.Marshal(p) // numbers, strings and a time of our own always encode
	return stored
}

// Successor returns a copy to change and store next. A Progress that is stored is never changed.
func (p *Progress) Successor() *Progress {
	next := *p
	next.Serial++
	next.Streams = make(map[string]*Stream, len(p.Streams))
	for topic, stream := range p.Streams {
		next.Streams[topic] = stream.clone()
	}
	return &next
}

func (s *Stream) clone() *Stream {
	clone := *s
	clone.Epochs = slices.Clone(s.Epochs)
	clone.Schemas = maps.Clone(s.Schemas)
	clone.Others = maps.Clone(s.Others)
	for stream, track := range s.Others {
		clone.Others[stream] = new(*track)
	}
	clone.Cursors = make(map[int32]*Cursor, len(s.Cursors))
	for partition, cursor := range s.Cursors {
		clone.Cursors[partition] = new(*cursor)
		clone.Cursors[partition].Inserts.Shared = maps.Clone(cursor.Inserts.Shared)
	}
	return &clone
}

// Peek returns a topic's progress for reading. It is empty for a topic that is new.
func (p *Progress) Peek(topic string) *Stream {
	if stream := p.Streams[topic]; stream != nil {
		return stream
	}
	return &Stream{}
}

// Next returns the offset to read next in a partition, or 0 if that is new.
func (p *Progress) Next(topic string, partition int32) int64 {
	if cursor := p.Peek(topic).Cursors[partition]; cursor != nil {
		return cursor.Next
	}
	return 0
}

// Latest returns the latest record that was written, of any topic.
func (p *Progress) Latest() (latest Mark) {
	for _, stream := range p.Streams {
		for _, track := range stream.tracks() {
			if latest.Before(&track.Latest) {
				latest = track.Latest
			}
		}
	}
	return latest
}

// SourceTime returns the latest commit time of a record that was written, or 0.
func (p *Progress) SourceTime() (latest int64) {
	for _, stream := range p.Streams {
		for _, track := range stream.tracks() {
			latest = max(latest, track.Latest.Time, track.Truncated.Time)
		}
	}
	return latest
}

func (s *Stream) tracks() []*Track { return append(slices.Collect(maps.Values(s.Others)), &s.Track) }

// Track returns a stream's, for reading.
func (p *Progress) Track(stream string) Track {
	s := p.Peek(TopicOf(stream))
	if TopicOf(stream) == stream {
		return s.Track
	}
	return *cmp.Or(s.Others[stream], &Track{})
}

// TrackOf returns the track of one of the topic's streams, adding it if it is new.
func (s *Stream) TrackOf(stream string) *Track {
	if TopicOf(stream) == stream {
		return &s.Track
	}
	if s.Others[stream] == nil {
		if s.Others == nil {
			s.Others = map[string]*Track{}
		}
		s.Others[stream] = &Track{}
	}
	return s.Others[stream]
}

// ForgetLatest is for a topic whose records may begin anywhere.
func (s *Stream) ForgetLatest() {
	for _, track := range s.tracks() {
		track.Latest = Mark{}
	}
}

// Inserts returns those of a partition, for reading.
func (s *Stream) Inserts(partition int32) *Inserts {
	if cursor := s.Cursors[partition]; cursor != nil {
		return &cursor.Inserts
	}
	return &Inserts{}
}

// Stream returns a topic's progress, adding it if it is new.
func (p *Progress) Stream(topic string) *Stream {
	if p.Streams[topic] == nil {
		p.Streams[topic] = &Stream{Cursors: map[int32]*Cursor{}}
	}
	return p.Streams[topic]
}

// Rewind forgets how far the topic was read, so that it can be read again.
func (s *Stream) Rewind() {
	clear(s.Cursors)
	s.Repartitioned = nil
	for _, track := range s.tracks() {
		track.Snapshot = Mark{}
		track.Looks = 0
	}
}

// Remembers notes what a schema id stands for, and reports false if it once stood for something else.
func (s *Stream) Remembers(id, digest string) bool {
	if s.Schemas == nil {
		s.Schemas = map[string]string{}
	}
	if _, known := s.Schemas[id]; !known {
		s.Schemas[id] = digest
	}
	return s.Schemas[id] == digest
}

// Cursor returns a partition's progress, adding it if it is new.
func (s *Stream) Cursor(partition int32) *Cursor {
	if s.Cursors[partition] == nil {
		s.Cursors[partition] = &Cursor{}
	}
	return s.Cursors[partition]
}
