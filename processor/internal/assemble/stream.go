package assemble

import (
	"cmp"
	"context"
	"slices"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/internal/notes"
	"github.com/driftgate/driftgate/processor/internal/order"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sources"
)

// Stream is a batch of a table's own topics. The progress alone says which of its records are done.
type Stream struct {
	firstTry
	runs  []sources.Run
	bytes int
}

// NewStream returns the input of a batch's runs. Advance keeps their Done counts.
func NewStream(runs []sources.Run) *Stream {
	return &Stream{runs: runs, bytes: valueBytes(runs)}
}

func valueBytes(runs []sources.Run) (bytes int) {
	for _, run := range runs {
		for i := range run.Records {
			bytes += len(run.Records[i].Value)
		}
	}
	return bytes
}

// doneAt counts the records of a run that a progress has passed.
func doneAt(run *sources.Run, progress *order.Progress) int {
	next := progress.Next(run.Partition.Topic, run.Partition.Number)
	done, _ := slices.BinarySearchFunc(run.Records, next, func(r sources.Record, offset int64) int { return cmp.Compare(r.Offset, offset) })
	return done
}

// Left counts the records that a progress has not passed.
func (s *Stream) Left(progress *order.Progress) (records int) {
	for i := range s.runs {
		records += len(s.runs[i].Records) - doneAt(&s.runs[i], progress)
	}
	return records
}

// Behind reports whether the source has more records than these.
func (s *Stream) Behind() bool {
	return slices.ContainsFunc(s.runs, func(run sources.Run) bool { return run.More })
}

// Advance implements Input. The transaction may have been assembled from an earlier batch.
func (s *Stream) Advance(t *Txn) {
	for i := range s.runs {
		s.runs[i].Done = doneAt(&s.runs[i], t.To)
	}
}

func (s *Stream) open(progress *order.Progress) (heads []*head, bytes int) {
	for i := range s.runs {
		run := &s.runs[i]
		stream := progress.Stream(run.Partition.Topic)
		heads = append(heads, &head{run: run, next: doneAt(run, progress), stream: stream, cursor: stream.Cursor(run.Partition.Number)})
	}
	return heads, s.bytes
}

// Single is one record of a source that has no offsets. It takes the table's next number.
type Single struct {
	firstTry
	run sources.Run
}

// NewSingle returns the input of one record.
func NewSingle(partition sources.Partition, record sources.Record) *Single {
	return &Single{run: sources.Run{Partition: partition, Records: []sources.Record{record}}}
}

// Advance implements Input.
func (s *Single) Advance(t *Txn) { s.run.Done = t.done[0] }

func (s *Single) open(progress *order.Progress) (heads []*head, bytes int) {
	stream := progress.Stream(s.run.Partition.Topic)
	cursor := stream.Cursor(s.run.Partition.Number)
	s.run.Records[0].Offset = cursor.Next
	return []*head{{run: &s.run, next: s.run.Done, stream: stream, cursor: cursor}}, len(s.run.Records[0].Value)
}

// firstTry is how records are settled when the table first meets them: what a
// standing verdict rejects becomes a dead letter, and what has no verdict blocks.
type firstTry struct{}

func (firstTry) read(ctx context.Context, b *builder, h *head) error { return h.readFramed(ctx, b) }

func (firstTry) missed(b *builder, h *head) notes.Columns { return b.txn.Notes.MaySet(noteKey(b, h)) }

func (firstTry) settle(b *builder, h *head, o outcome) bool {
	switch o {
	case written:
		if b.State.Mode() != policy.Append && h.Event.Op != schemas.OpTruncate {
			h.stream.NoteWritten(h.cursor, &h.at)
		}
		if !b.txn.Notes.NoneLive() {
			supersede(b, h)
		}
	case writtenInPart:
		if b.CanReject { // A replay needs it too, to put it over the letter that has the value.
			deadLetter(b, h, "it leaves a large value unchanged that an earlier dead letter may have set")
		}
	case skipped:
		// The letters of a key that is deleted no longer matter, although the table never had its row.
		if h.Event.Op == schemas.OpTombstone && h.cursor.Deleted != h.keyDigest() && !b.txn.Notes.NoneLive() && !h.Plan.OwnKey {
			supersede(b, h)
		}
	case rejected:
		deadLetter(b, h, h.reason)
	case oldKey:
		if repeated := !h.cursor.High.Before(&h.at); !repeated {
			return rejectBad(b, h)
		}
		b.skip()
	case bad:
		return rejectBad(b, h)
	case held, unjudged, doubted, colliding:
		return false
	}
	return true
}

// noteKey is what a later record must share to supersede this one. Where every
// record counts, or the key is unknown, none does.
func noteKey(b *builder, h *head) notes.Key {
	if h.Key == nil || b.Policy.WriteMode == policy.Append {
		return notes.ByOrigin(h.origin())
	}
	return notes.ByKey(h.source, h.Key)
}

// supersede clears the notes of a key whose later record is written.
func supersede(b *builder, h *head) {
	if key := noteKey(b, h); b.txn.Notes.Count(key) > 0 {
		b.txn.Notes.Clear(key)
	}
}

// rejectBad makes a dead letter of a bad record, and reports false unless the policy or an operator says so.
func rejectBad(b *builder, h *head) bool {
	wanted := b.Policy.OnBadRecord == policy.Reject || b.State.Rejects(h.origin(), h.fault.Cause)
	if !wanted || !b.CanReject || h.fault.ReusedID != "" {
		return false
	}
	notice := b.Report.Rejected(h.origin(), h.fault.Cause, h.fault.Text)
	if !slices.ContainsFunc(b.txn.Messages, func(m control.Message) bool { return m.ID == notice.ID }) {
		b.txn.Messages = append(b.txn.Messages, notice)
	}
	deadLetter(b, h, h.fault.Text)
	return true
}

func deadLetter(b *builder, h *head, reason string) {
	letter := sources.DeadLetter{Record: *h.raw, Origin: h.run.Partition, Pipeline: b.Report.Pipeline, Table: b.Report.Route.Table, Reason: reason}
	b.txn.Letters = append(b.txn.Letters, letter)
	key := noteKey(b, h)
	var keeps notes.Columns
	if bound := h.binding(); bound != nil && bound.rows != nil && h.Event.Op == schemas.OpUpdate {
		keeps = bound.rows.Keeps(&h.Event)
	}
	b.txn.Notes.Add(key, notes.New(key, letter, b.txn.To.Serial, b.txn.Records, keeps))
}
