package index

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// TestSlotsAgainstAMap crowds one shard, with few tags and some at the very end, until it lies outside the heap.
func TestSlotsAgainstAMap(t *testing.T) {
	var s slots
	defer s.clear()
	random, live := rand.New(rand.NewPCG(1, 2)), map[uint32]Digest{}
	isLive := func(ordinal uint32) bool { _, found := live[ordinal]; return found }
	for ordinal := range uint32(80_000) {
		d := Digest{Hi: uint64(^(random.Uint32N(1<<15) << 17))}
		live[ordinal] = d
		require.NoError(t, s.insert(d, ordinal, isLive))
		if gone := random.Uint32N(ordinal + 1); random.IntN(2) == 0 {
			d := live[gone]
			delete(live, gone)
			s.find(d, isLive)
		}
	}
	require.NotNil(t, s[0].block.mapped)
	for _, ordinal := range slices.Sorted(maps.Keys(live)) {
		found := 0
		s.find(live[ordinal], func(o uint32) bool {
			if o == ordinal {
				found++
			}
			return true
		})
		require.Equal(t, 1, found, ordinal)
	}
}

func TestSetTellsDigestsWithOneTagApart(t *testing.T) {
	var s Set
	defer s.Clear()
	for _, want := range []bool{true, false} {
		for i := range uint64(40_000) {
			isNew, err := s.Add(Digest{Hi: i/2*0x9e3779b9%(1<<32) | i%2<<40})
			require.NoError(t, err)
			require.Equal(t, want, isNew, i)
		}
	}
	require.NotNil(t, s.digests.file)
}
