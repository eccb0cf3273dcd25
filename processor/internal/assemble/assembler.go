// Package assemble makes transactions. A position and an input go in; out come
// rows, dead letters and the offsets that they lead to, up to the first record
// that needs a decision. It takes no lock and never calls the sink.
//
// Every input takes the one path: merge the runs in the source's order, decode
// each record, find its binding, and fold it into the rows. An Input says only
// where its records come from and what follows from each outcome.
package assemble

import (
	"cmp"
	"context"
	"math"
	"time"

	"github.com/driftgate/driftgate/processor/internal/catalog"
	"github.com/driftgate/driftgate/processor/internal/decode"
	"github.com/driftgate/driftgate/processor/internal/fold"
	"github.com/driftgate/driftgate/processor/internal/notes"
	"github.com/driftgate/driftgate/processor/internal/order"
	"github.com/driftgate/driftgate/processor/internal/report"
	"github.com/driftgate/driftgate/processor/policy"
)

// Basis is the table that a transaction is assembled for. Assembling changes nothing in it.
type Basis struct {
	Report report.Table
	State  *catalog.State
	// Layout is nil while the table has no destination that is fit to write.
	Layout *fold.Layout
	// Progress is the position to go on from: what is committed, or the To of the transaction before.
	Progress *order.Progress
	Notes    *notes.Set
	// Policy has the rules that are in force now.
	Policy policy.Table
	// CanReject is set where there is a dead-letter topic.
	CanReject bool
	// Compacted is set if a topic of the table is.
	Compacted bool
	// Barriers has, by stream, a place after which every record blocks.
	Barriers map[string]*order.Mark
	// Stored reads a committed row. It is nil where the sink cannot.
	Stored fold.Reader
}

// Input is a supply of records: a Stream, a Single record, dead Letters or a File.
type Input interface {
	// Advance takes in that a transaction of this input needs no further commit.
	Advance(t *Txn)

	// open returns a head for each run, at its first record that is not done, and
	// counts the bytes of all the runs' values. progress is the transaction's own.
	open(progress *order.Progress) (heads []*head, bytes int)
	// read decodes a head's record. It fails only for an outage: a bad record gets a fault.
	read(ctx context.Context, b *builder, h *head) error
	// missed returns the columns that an earlier change of the record's row, which was rejected, may have set.
	missed(b *builder, h *head) notes.Columns
	// settle does what follows from a record's outcome. It reports false if the record blocks the transaction.
	settle(b *builder, h *head, o outcome) bool
}

// Assembler makes the transactions of one table, for one goroutine at a time.
// It remembers the verdict on each schema, so that the next record of it needs none.
type Assembler struct {
	decoder  *decode.Decoder
	bindings bindings
}

// New returns an assembler that knows no verdict.
func New(decoder *decode.Decoder) *Assembler { return &Assembler{decoder: decoder} }

// Assemble makes the next transaction of an input. Unless most is 0, it takes no more records than that.
func (a *Assembler) Assemble(ctx context.Context, basis Basis, in Input, search Search, most int) *Txn {
	began := time.Now()
	a.bindings.use(basis.Layout)
	txn := &Txn{From: basis.Progress, To: basis.Progress.Successor(), Notes: basis.Notes.Edit()}
	heads, bytes := in.open(txn.To)
	left := 0
	for _, h := range heads {
		h.reader = a.decoder.Reader(h.run.Partition.Topic, basis.State, h.stream)
		left += len(h.run.Records) - h.next
	}
	most = min(cmp.Or(search.limit, math.MaxInt), cmp.Or(most, math.MaxInt), basis.Layout.MostRecords(bytes))
	batch := fold.NewBatch(basis.Layout, min(left, most))
	txn.Rows = batch

	b := &builder{Basis: basis, input: in, bindings: &a.bindings, search: search, txn: txn, batch: batch, unkeyed: basis.State.Mode() == policy.Append}
	for _, h := range heads {
		h.enter(b, h.run.Partition.Topic)
	}
	txn.End = b.merge(ctx, heads, most)
	b.seal(heads)
	txn.Stats.Decoding = time.Since(began)
	return txn
}

// Bind gives a blocker, and the records like it, a fate. It holds until the layout changes or ForgetFates.
func (a *Assembler) Bind(basis Basis, b *Blocker, fate Fate) {
	a.bindings.use(basis.Layout)
	a.bindings.add(bindingKey{b.plan, b.Seen.Source}, newBinding(basis, b, fate))
}

// ForgetFates makes each schema need a decision again, as after a change of the state or the rules.
func (a *Assembler) ForgetFates() { clear(a.bindings.byPlan) }
