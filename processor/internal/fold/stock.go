package fold

import "sync"

// packBudget is the memory that all the packs of a process share evenly.
const packBudget = 22 << 20

// stock hands a pack's memory on to the next, for as long as any pack lives. A sync.Pool
// would lose most of it, as several collections pass while one pack grows.
var stock packStock

type packStock struct {
	mu        sync.Mutex
	packs     int
	slabs     [][]byte
	directory *directory
}

// open counts a new pack, and returns a directory for it, which may have been another's.
func (s *packStock) open() *directory {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.packs++
	d := s.directory
	if s.directory = nil; d == nil {
		d = new(directory)
	}
	return d
}

// share is each pack's part of the budget. A busy table has two: one that grows and one that is written.
func (s *packStock) share() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return packBudget / max(s.packs, 2)
}

// slab returns an empty one with room for at least size bytes.
func (s *packStock) slab(size int) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	last := len(s.slabs) - 1
	if last < 0 || size > slabBytes {
		return make([]byte, 0, max(size, slabBytes))
	}
	slab := s.slabs[last]
	s.slabs[last], s.slabs = nil, s.slabs[:last]
	return slab
}

// close takes back the memory of a pack.
func (s *packStock) close(d *directory, slabs [][]byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.packs--; s.packs == 0 {
		s.slabs, s.directory = nil, nil
		return
	}
	s.directory = d
	for _, slab := range slabs {
		if cap(slab) == slabBytes {
			s.slabs = append(s.slabs, slab[:0])
		}
	}
}
