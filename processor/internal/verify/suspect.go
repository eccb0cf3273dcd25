package verify

import (
	"slices"

	"github.com/driftgate/driftgate/processor/internal/mirror"
)

// suspect is a key at which the two sides were seen to differ.
type suspect struct {
	key mirror.Key
	// sum is the source's at the last look, which the table has caught up with by the next. cells is nil until a look has kept them.
	sum   uint64
	cells []uint64
	stamp uint64
	// charges are those that every one of the last looks has made, and strikes counts those looks.
	charges []charge
	strikes uint8
	looks   uint8
	// found is the kind of difference once it is confirmed, and mends counts the times that the row was written.
	found Kind
	mends uint8
}

// charge is a cell in which the table has one value, while the source has had another from before the look to after it.
type charge struct {
	// cell is -1 for the row's being there at all.
	cell           int
	source, stored uint64
}

// verdict is what one look at a suspect shows.
type verdict int

const (
	innocent verdict = iota
	// moving wants another look.
	moving
	guilty
)

// judge takes in a look. The stored row was read first, after the table had passed the last look, and then the source's.
// So the stored row is from between two reads of the source, and must match in all that those agree on.
// A value that changes and changes back defeats that, so where the stream is flowing a charge must hold for several looks.
func (s *suspect) judge(source, stored *mirror.Row, strikes int) verdict {
	if stored.Total() == source.Total() || stored.Total() == s.sum {
		return innocent
	}
	charges := s.chargesOf(source, stored)
	rewritten := s.looks > 0 && stored.Exists() && stored.Stamp != s.stamp
	comparable := s.cells != nil && source.Exists() && stored.Exists()
	if held := slices.DeleteFunc(slices.Clone(charges), func(c charge) bool { return !slices.Contains(s.charges, c) }); len(held) > 0 {
		s.charges = held
		s.strikes++
	} else {
		s.charges = charges
		s.strikes = 1
	}
	s.looks++
	s.sum, s.cells = source.Total(), nil
	if source != nil {
		s.cells = source.Cells
	}
	if stored != nil {
		s.stamp = stored.Stamp
	}
	switch {
	case len(charges) > 0 && int(s.strikes) >= strikes:
		return guilty
	case len(charges) == 0 && rewritten && comparable: // It differs only in what is changing, and the stream is bringing that.
		return innocent
	}
	return moving
}

func (s *suspect) chargesOf(source, stored *mirror.Row) (charges []charge) {
	switch wasThere := s.sum != 0; {
	case wasThere != source.Exists():
		return nil
	case !source.Exists() || !stored.Exists() || stored.Copies != source.Copies:
		return []charge{{cell: -1, source: copiesOf(source), stored: copiesOf(stored)}}
	}
	for i, digest := range source.Cells {
		steady := s.sum == source.Sum || s.cells != nil && s.cells[i] == digest
		if steady && stored.Cells[i] != digest {
			charges = append(charges, charge{i, digest, stored.Cells[i]})
		}
	}
	return charges
}

func copiesOf(r *mirror.Row) uint64 {
	if r == nil {
		return 0
	}
	return uint64(r.Copies)
}

// Kind is how a row differs.
type Kind string

// The kinds.
const (
	Missing   Kind = "missing"
	Extra     Kind = "extra"
	Different Kind = "different"
)

// kindOf takes a guilty suspect's rows.
func kindOf(source, stored *mirror.Row) Kind {
	switch {
	case !source.Exists() || copiesOf(stored) > copiesOf(source):
		return Extra
	case copiesOf(stored) < copiesOf(source):
		return Missing
	}
	return Different
}

// counts are those of one segment.
type counts map[Kind]int64

func (c counts) addTo(o *Outcome) {
	o.Missing += c[Missing]
	o.Extra += c[Extra]
	o.Different += c[Different]
}
