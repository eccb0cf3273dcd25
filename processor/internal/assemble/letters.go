package assemble

import (
	"context"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/internal/notes"
	"github.com/driftgate/driftgate/processor/internal/order"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sources"
)

// Letters is the input of a replay: a table's dead letters, some at a time. Only
// those with a live note are tried, so none overwrites a later change of its key.
type Letters struct {
	keys  map[control.Origin]notes.Key
	notes map[notes.Key][]sinks.Note
	seen  map[control.Origin]bool

	runs  []sources.Run
	bytes int
	// StillRejected is why the last of the letters that could not be written was not.
	StillRejected string
}

// NewLetters returns an input with no letter yet, for a table with these notes.
func NewLetters(live []sinks.Note) *Letters {
	l := &Letters{keys: map[control.Origin]notes.Key{}, notes: map[notes.Key][]sinks.Note{}, seen: map[control.Origin]bool{}}
	for _, n := range live {
		key := notes.KeyOf(n)
		l.keys[control.Origin{Topic: n.Topic, Partition: n.Partition, Offset: n.Offset}] = key
		l.notes[key] = append(l.notes[key], n)
	}
	return l
}

// Add keeps a copy of a letter if it is to be tried, and returns how many bytes are kept.
func (l *Letters) Add(letter sources.DeadLetter) (bytes int) {
	origin := control.Origin{Topic: letter.Origin.Topic, Partition: letter.Origin.Number, Offset: letter.Record.Offset}
	if _, live := l.keys[origin]; !live || l.seen[origin] {
		return l.bytes
	}
	l.seen[origin] = true // a letter is written at least once
	at := slices.IndexFunc(l.runs, func(run sources.Run) bool { return run.Partition == letter.Origin })
	if at < 0 {
		at = len(l.runs)
		l.runs = append(l.runs, sources.Run{Partition: letter.Origin})
	}
	l.runs[at].Records = append(l.runs[at].Records, cloneRecord(letter.Record))
	l.bytes += len(letter.Record.Key) + len(letter.Record.Value)
	return l.bytes
}

// cloneRecord copies a record out of the buffers of its source.
func cloneRecord(r sources.Record) sources.Record {
	r.Key = slices.Clone(r.Key)
	r.Value = slices.Clone(r.Value)
	r.Headers = slices.Clone(r.Headers)
	for i, h := range r.Headers {
		r.Headers[i] = sources.Header{Key: strings.Clone(h.Key), Value: slices.Clone(h.Value)}
	}
	return r
}

// Drop forgets the letters that were added, once they have been tried.
func (l *Letters) Drop() {
	l.runs = nil
	l.bytes = 0
}

// Advance implements Input.
func (l *Letters) Advance(t *Txn) {
	for i, done := range t.done {
		l.runs[i].Done = done
	}
}

// open gives each run a cursor of its own, since a replay moves no offset.
func (l *Letters) open(progress *order.Progress) (heads []*head, bytes int) {
	for i := range l.runs {
		run := &l.runs[i]
		heads = append(heads, &head{run: run, next: run.Done, stream: progress.Stream(run.Partition.Topic), cursor: &order.Cursor{}})
	}
	return heads, l.bytes
}

func (l *Letters) read(ctx context.Context, b *builder, h *head) error { return h.readFramed(ctx, b) }

func (l *Letters) missedChange(b *builder, h *head) bool {
	key := l.keys[h.origin()]
	earlier := b.txn.Notes.Count(key)
	for _, n := range l.notes[key] {
		if n.Offset >= h.raw.Offset {
			earlier--
		}
	}
	return earlier > 0
}

// settle never stops the table: a letter that cannot be written just keeps its note.
func (l *Letters) settle(b *builder, h *head, o outcome) bool {
	switch o {
	case written, skipped:
		l.supersede(b, h)
	case rejected, held:
		l.StillRejected = h.reason
	case bad, oldKey:
		l.StillRejected = h.fault.Text
	case unjudged:
		return false
	}
	return true
}

// supersede clears the notes of a key up to a letter that is dealt with.
func (l *Letters) supersede(b *builder, h *head) {
	key := l.keys[h.origin()]
	if b.txn.Notes.Count(key) == 0 {
		return
	}
	b.txn.Notes.Clear(key)
	for _, n := range l.notes[key] {
		if n.Offset > h.raw.Offset {
			b.txn.Notes.Add(key, n)
		}
	}
}
