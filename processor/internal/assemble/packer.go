package assemble

import (
	"github.com/driftgate/driftgate/processor/internal/fold"
	"github.com/driftgate/driftgate/schemas"
)

// Packer joins consecutive transactions into one, whose rows need their records no more.
type Packer struct {
	layout    *fold.Layout
	batchRows int
	pack      *fold.Pack
	sum       *Txn
}

// NewPacker takes a layout that can be packed, and how many rows to write at a time.
func NewPacker(layout *fold.Layout, batchRows int) *Packer {
	return &Packer{layout: layout, batchRows: batchRows}
}

// Add takes over the transaction that follows the last. It reports false,
// and leaves it to the caller, if that has no records or more to it than rows.
func (p *Packer) Add(t *Txn) bool {
	if t.Records == 0 || !t.OnlyRows() || len(t.Letters)+len(t.Messages) > 0 {
		return false
	}
	if p.sum == nil {
		p.pack = fold.NewPack(p.layout, p.batchRows)
		p.sum = &Txn{From: t.From, Rows: p.pack, Notes: t.Notes, Moves: true, Packed: true, Stats: Stats{Events: map[schemas.Op]int{}}}
	}
	for batch := range t.Rows.Batches() {
		p.pack.Add(batch)
	}
	t.Rows.Release()
	p.sum.To, p.sum.End = t.To, t.End
	p.sum.Records += t.Records
	p.sum.Stats.add(t.Stats)
	return true
}

// Records counts those of the transactions so far.
func (p *Packer) Records() int {
	if p.sum == nil {
		return 0
	}
	return p.sum.Records
}

// Full reports whether there is no memory for another transaction.
func (p *Packer) Full() bool { return p.sum != nil && p.pack.Full() }

// Seal returns the transactions as one, or nil if there were none.
func (p *Packer) Seal() *Txn {
	if p.sum != nil {
		p.pack.Seal()
	}
	return p.sum
}

func (s *Stats) add(later Stats) {
	for op, count := range later.Events {
		s.Events[op] += count
	}
	s.Skipped += later.Skipped
	s.Decoding += later.Decoding
	if !later.SourceTime.IsZero() {
		s.SourceTime = later.SourceTime
	}
}
