package index

import "cmp"

// Set holds digests as compactly as an Index does. The zero Set is empty.
type Set struct {
	slots   slots
	digests digestLog
}

// Add reports whether the digest is new.
func (s *Set) Add(digest Digest) (isNew bool, err error) {
	isNew = true
	s.slots.find(digest, func(ordinal uint32) bool {
		whole, readErr := s.digests.get(ordinal)
		isNew, err = isNew && whole != digest, cmp.Or(err, readErr)
		return true
	})
	if !isNew || err != nil {
		return false, err
	}
	ordinal := s.digests.len()
	return true, cmp.Or(s.digests.put(ordinal, digest), s.slots.insert(digest, ordinal, func(uint32) bool { return true }))
}

// Clear empties it, and frees its memory and its file.
func (s *Set) Clear() {
	s.digests.close()
	s.slots.clear()
	s.digests = digestLog{}
}
