package executor

import (
	"context"
	"time"

	"github.com/driftgate/driftgate/processor/internal/assemble"
	"github.com/driftgate/driftgate/processor/internal/decide"
	"github.com/driftgate/driftgate/processor/internal/order"
	"github.com/driftgate/driftgate/sources"
)

const (
	// batchValues bounds one write to a sinks.Paged. A pack's writes have half as many, as its rows take memory too.
	batchValues = 1 << 17
	// holdAtMost is how long one message is read on from. Some work waits for the time between two.
	holdAtMost = 20 * time.Second
	// fetchPatience is how long a pack waits for more records.
	fetchPatience = 250 * time.Millisecond
	// restAfterWaste is how long a table packs nothing after a pack was lost, as the next one might be too.
	restAfterWaste = 30 * time.Second
)

// backlog reads on past a job's batch. While one transaction is written, it packs the records that
// follow into the next, and lets the source free them. So transactions grow for as long as the
// warehouse is the slower side, and memory allows.
//
// A job that has packed can only go on from pack to pack, since the records between are gone.
// Whatever else comes up, it is abandoned, and the source sends all that is not committed again.
type backlog struct {
	source sources.Backlog
	stream *assemble.Stream
	until  time.Time
	// records counts those of the job's batch.
	records int
	begun   bool
}

func newBacklog(batch *sources.Batch, stream *assemble.Stream) backlog {
	records := 0
	for _, run := range batch.Runs {
		records += len(run.Records)
	}
	return backlog{source: batch.Backlog, stream: stream, until: time.Now().Add(holdAtMost), records: records}
}

// applies reports whether the transaction after a position may be a pack.
func (b *backlog) applies(t *Table, basis assemble.Basis) bool {
	worthIt := b.begun || t.pipeline.Paged != nil && t.ahead.waitsForWrites
	return worthIt && b.source != nil && b.stream.Behind() && basis.Layout.CanPack(t.pipeline.Paged) && basis.Barriers == nil &&
		time.Now().Before(b.until) && time.Since(t.ahead.wastedAt) > restAfterWaste
}

// pack returns what makes the transaction after a position, or nil if that may not be a pack.
func (b *backlog) pack(t *Table, basis assemble.Basis, committed <-chan struct{}) *packing {
	if !b.applies(t, basis) {
		return nil
	}
	return &packing{
		backlog: b, table: t, basis: basis, facts: t.Facts(), followsStatements: t.followsStatements(),
		least: max(min(b.records/3, basis.Layout.RowsOf(batchValues/2)), 1), most: t.pace.limit(0), committed: committed,
	}
}

// packing is the making of one pack, beside a commit. So it uses nothing of the table that a commit changes.
type packing struct {
	*backlog
	table *Table
	basis assemble.Basis
	facts decide.Facts
	// A pack is cut when it is full, or has least records once the commit is over. Unless most is 0, it never has more than that.
	least, most int
	committed   <-chan struct{}
	// followsStatements is Table.followsStatements.
	followsStatements bool
}

// run returns the pack, or nil if the next records do not fit in one.
func (p *packing) run(ctx context.Context) *assemble.Txn {
	packer := assemble.NewPacker(p.basis.Layout, p.least)
	for p.most == 0 || packer.Records() < p.most {
		size := max(p.least/4, 1)
		if p.most > 0 {
			size = min(size, p.most-packer.Records())
		}
		part := p.table.assembler.Assemble(ctx, p.basis, p.stream, assemble.Search{}, size)
		if !packer.Add(part) {
			part.Rows.Release()
			break
		}
		p.begun, p.basis.Progress = true, part.To
		if part.End != assemble.Full && !p.readOn(ctx) {
			return packer.Seal()
		}
		if packer.Full() || packer.Records() >= p.least && isClosed(p.committed) {
			break
		}
	}
	txn := packer.Seal()
	if txn != nil {
		txn.End = assemble.Full
	}
	return txn
}

// readOn reports whether it has got more records that may be packed.
func (p *packing) readOn(ctx context.Context) bool {
	if !p.stream.Behind() {
		return false
	}
	patient, cancel := context.WithTimeout(ctx, fetchPatience)
	defer cancel()
	runs := p.source.Read(patient, offsetsOf(p.basis.Progress))
	if runs == nil || p.followsStatements && (p.table.readStatementsFor(ctx, p.basis.State) != nil || decide.Barriers(p.facts) != nil) {
		return false
	}
	p.stream = assemble.NewStream(runs)
	return true
}

func offsetsOf(progress *order.Progress) sources.Offsets {
	return func(p sources.Partition) int64 { return progress.Next(p.Topic, p.Number) }
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
