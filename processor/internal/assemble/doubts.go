package assemble

import (
	"fmt"

	"github.com/driftgate/driftgate/processor/internal/catalog"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
)

// A record can show that the table differs from its source. It then blocks until
// the doubt is stored, so that no crash can leave the row written and the table green.

// doubtOf returns a doubt that a record raises and the state does not have open, or nil.
func (b *builder) doubtOf(h *head) *catalog.Doubt {
	if b.Policy.WriteMode == policy.Append || h.source == catalog.FileStream {
		return nil
	}
	op := h.Event.Op
	switch {
	case len(b.State.Key) == 0 && changesStoredRow(h):
		return b.unlessOpen(catalog.LogOfChanges)
	case op == schemas.OpDelete || op == schemas.OpTombstone || op == schemas.OpTruncate:
		return nil
	case op == schemas.OpSnapshot && !h.Event.Incremental || h.at.Before(&h.track.Snapshot):
		if d := b.doubtOfSnapshot(h); d != nil {
			return d
		}
	}
	return b.State.Woken(h.source, &h.at)
}

var leftBehind = catalog.Doubt{
	Text: "a record from before it was renamed came only after its destination had passed to the new name, so the table of that name lacks a change",
}

var namelessTombstone = catalog.Doubt{
	Text:   "a delete came as a tombstone alone, which does not say which of the topic's tables it is from, so its row is still there",
	Advice: "have the connector send its deletes with their old rows",
}

// isOfSeveral reports whether a record fits several source tables whose rows are kept apart.
func (b *builder) isOfSeveral(h *head) bool {
	return len(h.stream.Others) > 0 && !b.unkeyed && b.State.KeyedBySource() && b.State.FitsSeveral(h.run.Partition.Topic, h.from)
}

// doubtOfTwins is about the rows that a truncate leaves, since they are stored under another stream than their own.
func (b *builder) doubtOfTwins(h *head) *catalog.Doubt {
	if b.unkeyed || b.State.KeyedBySource() {
		return nil
	}
	for _, twin := range b.State.Twins(h.source) {
		d := catalog.Doubt{Text: "a truncate has left the rows that are stored as those of " + twin + ", and some may be the truncated table's", Stream: twin, Before: new(h.at), Lasting: true}
		if known := b.State.Doubt(d.Text); known.Before == nil || known.Before.Before(&h.at) {
			return &d
		}
	}
	return nil
}

func (b *builder) unlessOpen(d catalog.Doubt) *catalog.Doubt {
	if b.State.IsOpen(d.Text) {
		b.txn.To.Doubted = b.txn.To.Serial
		return nil
	}
	return &d
}

func changesStoredRow(h *head) bool {
	op := h.Event.Op
	return op == schemas.OpDelete || op == schemas.OpTruncate || op == schemas.OpUpdate && h.Plan.StatesOps()
}

// doubtOfSnapshot is about the rows that a snapshot does not write again. The source no longer had them, and no delete will come.
func (b *builder) doubtOfSnapshot(h *head) *catalog.Doubt {
	start, begins := h.track.BeginsSnapshot(&h.Event, h.at)
	if b.State.Rebuild != nil && b.State.Rebuild.FromSnapshot || !begins && !h.track.Precedes(&h.at) {
		return nil // Nearly every row of a snapshot leaves here, before anything is allocated.
	}
	alone := !b.State.HasSource()
	d := catalog.Doubt{Text: "it has rows that a later snapshot has not brought again", Before: new(start), Stream: h.source, Guess: catalog.Mending{Prune: true}}
	if !alone {
		d.Text = fmt.Sprintf("it has rows that a later snapshot of %s has not brought again", h.source)
	}
	if !h.Plan.StatesSnapshots() { // Each chunk of an incremental one then looks like a whole snapshot.
		d.Guess.Prune = false
		d.Advice = "an incremental snapshot looks the same, unless the transform's add.fields lists source.snapshot"
	}
	// By the clock, a snapshot's start shows only in a record that is the latest, which none is in a rebuild.
	d.Lasting = start.Position.Kind == schemas.ClockPosition
	open := b.State.IsOpen(d.Text)
	known := b.State.Doubt(d.Text)
	switch {
	case begins:
		earlier := b.State.Histories[h.source][0].From.Before(&start) || len(b.State.Continues) > 0 || alone && len(b.State.UnloggedRows()) > 0
		if !earlier || open && known.Before != nil && !known.Before.Before(&start) {
			return nil
		}
		if alone && h.track.HasWritten() && h.track.Latest.Before(&start) {
			d.Covers = b.State.GapsBut(d.Text)
		}
	case h.Event.Op != schemas.OpSnapshot && !h.cursor.High.Before(&start):
		// The stream went on from before the snapshot, so an early position does not show that a row is gone.
		d.Guess.Prune = false
		if open && !known.Guess.Prune {
			return nil
		}
	case open:
		return nil
	}
	return &d
}
