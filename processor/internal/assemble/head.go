package assemble

import (
	"context"
	"errors"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/internal/catalog"
	"github.com/driftgate/driftgate/processor/internal/decode"
	"github.com/driftgate/driftgate/processor/internal/fold"
	"github.com/driftgate/driftgate/processor/internal/order"
	"github.com/driftgate/driftgate/processor/internal/report"
	"github.com/driftgate/driftgate/registry"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sources"
)

// head is the front of one run while it is being merged: its next record, decoded.
type head struct {
	run    *sources.Run
	next   int // among the run's records
	stream *order.Stream
	cursor *order.Cursor
	// source is the stream of the table that the record is from, and track how far that has got.
	source string
	track  *order.Track
	// from is what the record says of that table, and named the bytes that this was read from.
	from  catalog.Source
	named naming
	// barrier is the stream's in Basis.Barriers, and sampled is set if it began with no snapshot.
	barrier *order.Mark
	sampled bool
	reader  decode.Reader

	raw *sources.Record
	decode.Record
	at       order.Mark
	bindings []*binding // of Record.Plan
	// fault is set for a bad record, and reason for one that a verdict rejects or holds.
	fault  *Fault
	reason string
	doubt  *catalog.Doubt
	// rival is the stream whose row a colliding one would overwrite.
	rival string
}

func (h *head) origin() control.Origin {
	return control.Origin{Topic: h.run.Partition.Topic, Partition: h.run.Partition.Number, Offset: h.raw.Offset}
}

// readFramed reads a record from Kafka. A bad one stands just after its partition's previous one.
func (h *head) readFramed(ctx context.Context, b *builder) error {
	if err := h.reader.Decode(ctx, h.raw, &b.batch.Arena, &h.Record); err != nil {
		if _, down := errors.AsType[*registry.OutageError](err); down || ctx.Err() != nil {
			return report.Blame(report.Registry, err)
		}
		h.Event.Op = schemas.OpNone
		h.fault = undecodable(err)
		if reused, ok := errors.AsType[*decode.ReusedIDError](err); ok {
			h.fault.ReusedID = reused.ID
		}
	} else if h.Event.Op != schemas.OpNone {
		h.identify(b)
	}
	h.place()
	return nil
}

// isLoneTombstone reports whether a record is a tombstone that no delete precedes, and whose key is not the table's.
func (h *head) isLoneTombstone() bool {
	return h.Event.Op == schemas.OpNone && len(h.Key) > 0 && h.Plan != nil && h.Plan.OwnKey && h.Plan.Value == nil && h.cursor.Deleted != h.keyDigest()
}

func (h *head) hasHeader(key string) bool {
	for i := range h.raw.Headers {
		if h.raw.Headers[i].Key == key {
			return true
		}
	}
	return false
}

func (h *head) place() { h.at = h.stream.Place(h.cursor, &h.Event, h.raw.Timestamp) }

// binding finds the record's fate, or returns nil.
func (h *head) binding() *binding {
	for _, b := range h.bindings {
		if (b.from == nil || !h.at.Before(b.from)) && (b.to == nil || h.at.Before(b.to)) && (b.only == nil || *b.only == h.origin()) &&
			(!b.OfSnapshot || h.Event.Op == schemas.OpSnapshot) {
			return b
		}
	}
	return nil
}

func (h *head) foldable() fold.Record {
	return fold.Record{Event: &h.Event, At: h.at, Partition: h.run.Partition.Number, Offset: h.raw.Offset}
}

func (h *head) blocker() *Blocker {
	b := &Blocker{Seen: catalog.Sighting{Record: h.origin(), At: h.at}, Op: h.Event.Op, Fault: h.fault}
	if h.fault != nil {
		return b
	}
	b.plan = h.Plan
	b.Seen.Source = h.from
	if h.source != h.run.Partition.Topic {
		b.Seen.Stream = h.source
	}
	b.Notices = h.Plan.Notices()
	b.KeyHasNames = h.Plan.KeyHasNames
	b.Seen.Plain = !h.Plan.Debezium()
	b.Seen.Shape = h.Plan.Shape()
	b.Seen.Expanded = h.Plan.Expanded
	b.Seen.Snapshot = h.Event.Op == schemas.OpSnapshot
	b.Seen.Partial = h.Event.Op == schemas.OpTombstone
	b.Seen.Name = catalog.SourceName{
		Database: string(h.Event.Database), Schema: string(h.Event.Schema), Table: string(h.Event.Table), Topic: h.run.Partition.Topic,
	}
	return b
}

// noteLeaderEpoch gives a cursor that has moved the epoch of the last offset that it passed.
func (h *head) noteLeaderEpoch(from *order.Progress) {
	if h.cursor.Next == from.Next(h.run.Partition.Topic, h.run.Partition.Number) {
		return
	}
	h.cursor.LeaderEpoch = nil
	for _, term := range h.run.LeaderEpochs {
		if term.From < h.cursor.Next {
			h.cursor.LeaderEpoch = new(term.Epoch)
		}
	}
}

// keyDigest is FNV-1a, which is the same in every release, and never 0.
func (h *head) keyDigest() uint64 {
	sum := uint64(14695981039346656037)
	for _, b := range h.Key {
		sum = (sum ^ uint64(b)) * 1099511628211
	}
	return sum | 1
}
