package assemble

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/driftgate/driftgate/processor/internal/catalog"
	"github.com/driftgate/driftgate/processor/internal/fold"
	"github.com/driftgate/driftgate/processor/internal/order"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
)

// outcome is what the one path makes of a record, whatever input it is from.
type outcome int

const (
	// written is a record that is in the rows or the truncations.
	written outcome = iota
	// writtenInPart is one that is in the rows, without an unchanged large value that a dead letter may have set.
	writtenInPart
	// skipped is one that changes no row.
	skipped
	// rejected is one that a verdict sends to the dead-letter topic, for the head's reason.
	rejected
	// held is a truncate that a rule stops at, for the head's reason.
	held
	// bad is one with a fault.
	bad
	// oldKey is a bad one whose only fault is that the table was rekeyed since.
	oldKey
	// unjudged is one whose schema has no fate yet.
	unjudged
	// doubted is one that raises the head's doubt.
	doubted
	// colliding is one that would overwrite the row of the head's rival.
	colliding
	// unread is one whose row could not be looked at, for the transaction's Err.
	unread
)

// builder is the making of one transaction.
type builder struct {
	Basis
	input    Input
	bindings *bindings
	search   Search
	txn      *Txn
	batch    *fold.Batch // its rows

	// queue has the heads with a record to give, the earliest at the source first.
	queue []*head
	// horizon is the last place that is safe, once a run with more to fetch is used up.
	horizon *order.Mark
	// unkeyed is set for a table that is appended to.
	unkeyed bool
	check   keyCheck // reused, as every delete has one
	counts  [128]int // of written records, by operation
}

// merge takes records in the source's order until one of the ends is met.
func (b *builder) merge(ctx context.Context, heads []*head, most int) End {
	for _, h := range heads {
		b.queue = slices.Insert(b.queue, 0, h)
		if !b.refill(ctx) {
			return Interrupted
		}
	}
	for len(b.queue) > 0 {
		h := b.queue[0]
		if b.horizon != nil && b.horizon.Before(&h.at) {
			break
		}
		if b.txn.Truncations != nil || b.txn.Records == most {
			return Full
		}
		switch o := b.take(h); {
		case o == unread && errors.Is(b.txn.Err, errUncommitted):
			b.txn.Err = nil
			return Full
		case o == unread:
			return Interrupted
		case !b.input.settle(b, h, o):
			b.block(h, o)
			return Blocked
		}
		b.advanceCursor(h)
		if !b.refill(ctx) {
			return Interrupted
		}
	}
	if b.horizon != nil {
		return Starved
	}
	return Exhausted
}

// refill reads the first head's next record, and moves the head to its place in the queue. It reports false in an outage.
func (b *builder) refill(ctx context.Context) bool {
	h := b.queue[0]
	if h.next == len(h.run.Records) {
		b.retire(h)
		return true
	}
	h.raw = &h.run.Records[h.next]
	h.fault = nil
	if err := b.input.read(ctx, b, h); err != nil {
		b.txn.Err = err
		return false
	}
	i := 1
	for ; i < len(b.queue) && b.queue[i].at.Before(&h.at); i++ {
		b.queue[i-1] = b.queue[i]
	}
	b.queue[i-1] = h
	return true
}

// retire takes the first head, whose run is used up, out of the queue.
func (b *builder) retire(h *head) {
	b.queue = b.queue[1:]
	if h.run.Next > h.cursor.Next { // past holes and transaction markers
		h.cursor.Next = h.run.Next
		b.txn.Moves = true
	}
	if h.run.More && (b.horizon == nil || h.cursor.Last.Before(b.horizon)) {
		b.horizon = new(h.cursor.Last)
	}
}

// advanceCursor moves the progress past the first head's record.
func (b *builder) advanceCursor(h *head) {
	epochs := len(h.stream.Epochs)
	if h.stream.Enter(h.at) {
		b.txn.Messages = append(b.txn.Messages, b.Report.SourceReset(h.origin(), len(h.stream.Epochs)))
	}
	h.cursor.Thinned = h.sampled && b.followsHole(h)
	h.cursor.Pass(&h.at, h.raw.Offset)
	h.cursor.Deleted = 0
	if h.Event.Op == schemas.OpDelete {
		h.cursor.Deleted = h.keyDigest()
	}
	h.next++
	b.txn.Records++
	b.txn.last = h.origin()
	if len(h.stream.Epochs) != epochs { // the others may belong to the new epoch
		others := b.queue[1:]
		for _, other := range others {
			other.place()
		}
		slices.SortStableFunc(others, func(a, b *head) int { return a.at.Position.Compare(b.at.Position) })
	}
}

func (b *builder) block(h *head, o outcome) {
	b.txn.Blocker = h.blocker()
	switch o {
	case held:
		b.txn.Blocker.TruncateRule = new(b.truncateRule(h))
	case doubted:
		b.txn.Blocker.Doubt = h.doubt
	case colliding:
		b.txn.Blocker.Rival = h.rival
	}
}

// take puts a record into the transaction, if its fate says so.
func (b *builder) take(h *head) outcome {
	if b.search.fault != nil && b.search.record == h.origin() {
		if h.Event.Op == schemas.OpUpdate && h.binding() == nil { // Its note could not say which large values it leaves alone.
			return unjudged
		}
		h.fault = b.search.fault
	}
	switch op := h.Event.Op; {
	case h.fault != nil:
		return bad
	case h.isLoneTombstone() && !b.unkeyed && b.unlessOpen(keylessTombstone) != nil:
		h.doubt = &keylessTombstone
		return doubted
	case op == schemas.OpNone:
		for _, name := range h.Event.Removed {
			b.txn.Messages = append(b.txn.Messages, b.Report.Dropped(name, h.origin()))
		}
		return b.skip()
	case op == schemas.OpTombstone && h.cursor.Deleted == h.keyDigest():
		return b.skip()
	case op == schemas.OpTombstone && b.isOfSeveral(h):
		if h.doubt = b.unlessOpen(namelessTombstone); h.doubt != nil {
			return doubted
		}
		return b.skip()
	case h.barrier != nil && h.barrier.Before(&h.at):
		return unjudged
	case h.at.Before(&h.track.Born) && op != schemas.OpTombstone:
		return b.skipLate(h)
	case op == schemas.OpTruncate:
		return b.takeTruncate(h)
	}
	bound := h.binding()
	if bound != nil && bound.rows != nil {
		return b.takeRow(h, bound)
	}
	return b.leaveOut(h, bound)
}

// skipLate skips a record of an earlier table of this name.
func (b *builder) skipLate(h *head) outcome {
	if h.track.Left && h.cursor.High.Before(&h.at) && b.State.Rebuild == nil {
		if h.doubt = b.unlessOpen(leftBehind); h.doubt != nil {
			return doubted
		}
	}
	return b.skip()
}

func (b *builder) skip() outcome {
	b.txn.Stats.Skipped++
	return skipped
}

// leaveOut gives the outcome of a binding that writes no row.
func (b *builder) leaveOut(h *head, bound *binding) outcome {
	switch {
	case bound == nil:
		return unjudged
	case bound.Reject != "":
		h.reason = bound.Reject
		return rejected
	case bound.Fault == nil:
		h.stream.SkippedSnapshot = h.stream.SkippedSnapshot || bound.OfSnapshot
		return b.skip()
	}
	h.fault = bound.Fault
	if bound.oldKey {
		return oldKey
	}
	return bad
}

func (b *builder) takeRow(h *head, bound *binding) outcome {
	op := h.Event.Op
	record := h.foldable()
	record.Buried = op != schemas.OpDelete && op != schemas.OpTombstone && h.at.Before(&h.track.Truncated)
	if record.Buried {
		record.BuriedAt = h.track.Truncated.Time
	}
	if record.Buried && b.State.Mode() == policy.Upsert {
		if b.State.Sharing == "" {
			return b.skip()
		}
		h.Event.Op = schemas.OpTombstone // A partitioned table's snapshot may have brought the row too.
	}
	if h.doubt = b.doubtOf(h); h.doubt != nil {
		return doubted
	}
	if !b.needsKeyCheck(h) {
		return b.addRow(h, bound, &record)
	}
	check := &b.check
	*check = keyCheck{builder: b, h: h, rows: bound.rows}
	found, o := check.find(), skipped
	switch _, unfit := errors.AsType[*fold.ValueError](check.err); {
	case unfit:
		h.fault = unfoldable(check.err)
		return bad
	case check.err != nil:
		b.txn.Err = check.err
		return unread
	case found.doubt != nil && !b.State.IsOpen(found.doubt.Text):
		h.doubt = found.doubt
		return doubted
	case found.rival != "":
		h.rival = found.rival
		return colliding
	case found.skip:
		b.skip()
	default:
		o = b.addRow(h, bound, &record)
	}
	for i := 0; o != bad && i < len(check.then); i++ {
		check.then[i]()
	}
	return o
}

func (b *builder) addRow(h *head, bound *binding, record *fold.Record) outcome {
	op := h.Event.Op
	if !b.txn.Notes.NoneLive() {
		record.Unsure = b.input.missed(b, h)
	}
	if err := b.batch.Add(bound.rows, record); err != nil {
		h.fault = unfoldable(err)
		return bad
	}
	b.counts[op]++
	h.track.Write(&h.Event, &h.at)
	if op == schemas.OpInsert && h.at.Position.Kind == schemas.PostgresPosition && !b.unkeyed {
		h.cursor.Inserts.Add(&h.at)
	}
	if record.Unsure != 0 && bound.rows.Inherits(&h.Event, record.Unsure) {
		return writtenInPart
	}
	return written
}

// takeTruncate deals with a truncate. One that removes rows is the last record of its transaction.
func (b *builder) takeTruncate(h *head) outcome {
	stream := h.source
	appended := b.State.Exists() && b.State.Mode() == policy.Append
	if repeated := !h.track.Truncated.Before(&h.at); repeated && !appended {
		return b.skip()
	}
	rule := b.truncateRule(h)
	if _, met := b.State.Sources[stream]; !met && h.from != (catalog.Source{}) {
		return unjudged
	}
	if h.doubt = b.doubtOfTwins(h); h.doubt != nil && rule.Action == policy.Apply {
		return doubted
	}
	if b.State.Last(stream) == nil || b.Layout == nil { // the destination has not been judged fit yet
		o := b.leaveOut(h, h.binding())
		if o == skipped && rule.Action == policy.Apply {
			h.track.Truncated = h.at
		}
		return o
	}
	if rule.Action == policy.Pause || rule.Action == policy.Fail {
		h.reason = rule.Source
		return held
	}
	if h.doubt = b.doubtOf(h); h.doubt != nil && rule.Action == policy.Apply {
		return doubted
	}
	event := b.Report.Truncated(h.origin(), h.at.Position, rule)
	b.txn.Messages = append(b.txn.Messages, event)
	switch {
	case rule.Action == policy.Reject:
		h.reason = event.Summary
		return rejected
	case rule.Action == policy.Ignore:
		h.track.Kept = h.at
		return b.skip()
	case appended:
		b.batch.AddTruncate(stream, new(h.foldable()))
	default:
		b.txn.Truncations = b.Layout.Truncations(stream, &h.at)
		h.track.Truncated = h.at
	}
	b.counts[schemas.OpTruncate]++
	return written
}

// truncateRule gives the verdict on a truncate: an operator's, or else the policy's.
func (b *builder) truncateRule(h *head) policy.Rule {
	if rule, decided := b.State.TruncateRule(h.at); decided {
		return rule
	}
	return b.Policy.Rules[schemas.TableTruncated]
}

// seal completes the transaction, which from then on changes no more.
func (b *builder) seal(heads []*head) {
	txn := b.txn
	txn.To.At = time.Now().UTC()
	txn.Moves = txn.Moves || txn.Records > 0
	txn.To.Occupied = txn.Truncations == nil && b.batch.LeavesRows(txn.From.Occupied)
	if counted := txn.From.SnapshotRows; counted != nil {
		txn.To.SnapshotRows = new(*counted + b.counts[schemas.OpSnapshot])
	}
	txn.Stats.Events = map[schemas.Op]int{}
	for op, count := range b.counts {
		if count > 0 {
			txn.Stats.Events[schemas.Op(op)] = count
		}
	}
	var latest int64
	for _, h := range heads {
		txn.done = append(txn.done, h.next)
		latest = max(latest, h.track.Latest.Time)
		h.noteLeaderEpoch(txn.From)
	}
	if latest != 0 && len(txn.Stats.Events) > 0 {
		txn.Stats.SourceTime = time.UnixMicro(latest)
	}
}
