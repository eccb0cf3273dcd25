package assemble

import (
	"cmp"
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
//
// The dead-letter topic may hold a key's letters more than once and in any order.
// They are tried in the order of their notes, which is the source's.
type Letters struct {
	chains []*chain
	wanted map[letterID][]link

	runs []sources.Run
	// links has the link of each record of the runs.
	links map[sources.Partition][]link
	bytes int
	// StillRejected is why the last of the letters that could not be written was not.
	StillRejected string
}

type letterID struct {
	origin      control.Origin
	fingerprint string
}

// chain is the letters of one key. Those that are live are always its last ones.
type chain struct {
	key   notes.Key
	notes []sinks.Note
	// records has the letters that were read before an earlier one, and queued counts those that no longer wait.
	records []*sources.Record
	queued  int
}

type link struct {
	chain *chain
	index int
}

// NewLetters returns an input with no letter yet, for a table with these notes.
func NewLetters(live []sinks.Note) *Letters {
	l := &Letters{wanted: map[letterID][]link{}, links: map[sources.Partition][]link{}}
	byKey := map[notes.Key]*chain{}
	for _, n := range live {
		key := notes.KeyOf(n)
		if byKey[key] == nil {
			byKey[key] = &chain{key: key}
			l.chains = append(l.chains, byKey[key])
		}
		byKey[key].notes = append(byKey[key].notes, n)
	}
	for _, c := range l.chains {
		slices.SortStableFunc(c.notes, func(a, b sinks.Note) int {
			x, y := notes.TagOf(a), notes.TagOf(b)
			return cmp.Or(cmp.Compare(x.Serial, y.Serial), cmp.Compare(x.Index, y.Index), cmp.Compare(a.Offset, b.Offset))
		})
		c.records = make([]*sources.Record, len(c.notes))
		for i, n := range c.notes {
			id := letterID{control.Origin{Topic: n.Topic, Partition: n.Partition, Offset: n.Offset}, notes.TagOf(n).Fingerprint}
			l.wanted[id] = append(l.wanted[id], link{c, i})
		}
	}
	return l
}

// Add keeps a copy of a letter if it is to be tried. It returns how many bytes are ready for that.
func (l *Letters) Add(letter sources.DeadLetter) (bytes int) {
	origin := control.Origin{Topic: letter.Origin.Topic, Partition: letter.Origin.Number, Offset: letter.Record.Offset}
	for _, id := range []letterID{{origin, ""}, {origin, notes.Fingerprint(letter.Record)}} {
		for _, at := range l.wanted[id] {
			c := at.chain
			c.records[at.index] = cloneRecord(letter.Record)
			for c.queued < len(c.records) && c.records[c.queued] != nil {
				l.queueNext(c)
			}
		}
		delete(l.wanted, id)
	}
	return l.bytes
}

// NoMore readies the letters that wait for an earlier one, which the topic no longer has.
func (l *Letters) NoMore() {
	for _, c := range l.chains {
		for c.queued < len(c.records) {
			l.queueNext(c)
		}
	}
}

// queueNext moves a chain's next letter, if that was read, to its partition's run.
func (l *Letters) queueNext(c *chain) {
	at := link{c, c.queued}
	record, note := c.records[at.index], c.notes[at.index]
	c.records[at.index] = nil
	c.queued++
	if record == nil {
		return
	}
	partition := sources.Partition{Topic: note.Topic, Number: note.Partition}
	run := slices.IndexFunc(l.runs, func(run sources.Run) bool { return run.Partition == partition })
	if run < 0 {
		run = len(l.runs)
		l.runs = append(l.runs, sources.Run{Partition: partition})
	}
	l.runs[run].Records = append(l.runs[run].Records, *record)
	l.links[partition] = append(l.links[partition], at)
	l.bytes += len(record.Key) + len(record.Value)
}

// cloneRecord copies a record out of the buffers of its source.
func cloneRecord(r sources.Record) *sources.Record {
	r.Key = slices.Clone(r.Key)
	r.Value = slices.Clone(r.Value)
	r.Headers = slices.Clone(r.Headers)
	for i, h := range r.Headers {
		r.Headers[i] = sources.Header{Key: strings.Clone(h.Key), Value: slices.Clone(h.Value)}
	}
	return &r
}

// Drop forgets the letters that were ready, once they have been tried.
func (l *Letters) Drop() {
	l.runs = nil
	l.bytes = 0
	clear(l.links)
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

// earlier counts the live notes of a head's key that precede its own. It is negative if its own is no longer live.
func (l *Letters) earlier(b *builder, h *head) (link, int) {
	at := l.links[h.run.Partition][h.next]
	return at, b.txn.Notes.Count(at.chain.key) - len(at.chain.notes[at.index:])
}

func (l *Letters) missed(b *builder, h *head) notes.Columns {
	at, earlier := l.earlier(b, h)
	return notes.MaySet(at.chain.notes[at.index-min(max(earlier, 0), at.index) : at.index])
}

// settle never stops the table: a letter that cannot be written whole just keeps its note.
func (l *Letters) settle(b *builder, h *head, o outcome) bool {
	switch o {
	case written, skipped:
		l.supersede(b, h)
	case writtenInPart:
	case rejected, held:
		l.StillRejected = h.reason
	case bad, oldKey:
		l.StillRejected = h.fault.Text
	case colliding:
		l.StillRejected = "it would overwrite a row of " + h.rival
	case unjudged, doubted:
		return false
	}
	return true
}

// supersede clears the notes of a key up to a letter that is dealt with.
func (l *Letters) supersede(b *builder, h *head) {
	at, earlier := l.earlier(b, h)
	if earlier < 0 {
		return
	}
	b.txn.Notes.Clear(at.chain.key)
	for _, later := range at.chain.notes[at.index+1:] {
		b.txn.Notes.Add(at.chain.key, later)
	}
}
