package index

// slots is a multimap from digests to ordinals that may also answer for the wrong digest.
// It has shards so that growing never doubles its memory, nor takes long.
type slots [64]shard

// shard is a hash table with linear probing. A slot has 32 bits of a digest above an ordinal plus one, or is 0.
type shard struct {
	slots []uint64
	used  int
	// block keeps the slots valid.
	block *block
}

func (s *slots) of(d Digest) (*shard, uint32) { return &s[d.Lo%uint64(len(s))], uint32(d.Hi) }

// home keeps the order of the tags, so that a shard is copied from start to end when it grows.
func (s *shard) home(tag uint32) int { return int(uint64(tag) * uint64(len(s.slots)) >> 32) }

func (s *shard) next(i int) int {
	if i++; i == len(s.slots) {
		return 0
	}
	return i
}

// insert makes room by dropping the ordinals that are not live, and by growing if that is not enough.
func (s *slots) insert(d Digest, ordinal uint32, isLive func(uint32) bool) error {
	shard, tag := s.of(d)
	if 100*shard.used >= 85*len(shard.slots) {
		if err := shard.refill(isLive); err != nil {
			return err
		}
	}
	shard.place(uint64(tag)<<32 | uint64(ordinal+1))
	return nil
}

// refill leaves a shard unusable if it fails.
func (s *shard) refill(isLive func(uint32) bool) error {
	live := s.slots[:0]
	for _, slot := range s.slots {
		if slot != 0 && isLive(uint32(slot)-1) {
			live = append(live, slot)
		}
	}
	next, err := newBlock(16 + len(live)*8/5)
	if err != nil {
		return err
	}
	defer s.block.free()
	*s = shard{slots: next.slots, block: next}
	for _, slot := range live {
		s.place(slot)
	}
	return nil
}

func (s *slots) clear() {
	for i := range s {
		s[i].block.free()
		s[i] = shard{}
	}
}

func (s *shard) place(slot uint64) {
	i := s.home(uint32(slot >> 32))
	for s.slots[i] != 0 {
		i = s.next(i)
	}
	s.slots[i] = slot
	s.used++
}

// find shows visit each ordinal that may be the digest's, and removes those that it does not keep.
func (s *slots) find(d Digest, visit func(ordinal uint32) (keep bool)) {
	shard, tag := s.of(d)
	if shard.used == 0 {
		return
	}
	for i := shard.home(tag); shard.slots[i] != 0; {
		if slot := shard.slots[i]; uint32(slot>>32) != tag || visit(uint32(slot)-1) {
			i = shard.next(i)
		} else {
			shard.remove(i)
		}
	}
}

// remove closes the gap with the later slots that a probe would no longer reach.
func (s *shard) remove(gap int) {
	size := len(s.slots)
	for i := s.next(gap); s.slots[i] != 0; i = s.next(i) {
		if home := s.home(uint32(s.slots[i] >> 32)); (i-home+size)%size >= (i-gap+size)%size {
			s.slots[gap], gap = s.slots[i], i
		}
	}
	s.slots[gap] = 0
	s.used--
}
