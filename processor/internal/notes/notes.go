// Package notes keeps count of a table's live dead letters. The warehouse holds a
// note for each, under a digest of its record's key, so that a later accepted
// change of that key can supersede it.
package notes

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/sinks"
)

// Key is the digest under which notes are stored.
type Key [16]byte

// ByKey digests a record's key. It takes the bytes without their framing, which a new schema id would change.
func ByKey(topic string, key []byte) Key {
	var scratch [128]byte
	text := append(scratch[:0], topic...)
	text = append(text, 0)
	text = append(text, key...)
	sum := sha256.Sum256(text)
	return Key(sum[:16])
}

// ByOrigin digests the place of a record that no other supersedes.
func ByOrigin(o control.Origin) Key {
	return ByKey(o.Topic, fmt.Appendf(nil, "\x00%d@%d", o.Partition, o.Offset))
}

// KeyOf reads a stored note's key.
func KeyOf(n sinks.Note) (k Key) {
	digest, _ := hex.DecodeString(n.Key) // a damaged one just matches no record
	copy(k[:], digest)
	return k
}

// String is the stored form.
func (k Key) String() string { return hex.EncodeToString(k[:]) }

// Set counts the committed notes by key.
type Set struct {
	counts map[Key]int32
	// keeps has what all of a key's letters leave unchanged, where that is anything.
	keeps map[Key]Columns
	total int
}

// NewSet counts stored notes.
func NewSet(stored []sinks.Note) *Set {
	s := &Set{counts: map[Key]int32{}, keeps: map[Key]Columns{}}
	for i, n := range stored {
		s.add(KeyOf(n), stored[i:i+1])
	}
	return s
}

func (s *Set) add(k Key, added []sinks.Note) {
	if keeps := ^(s.maySet(k) | MaySet(added)); keeps != 0 {
		s.keeps[k] = keeps
	} else {
		delete(s.keeps, k)
	}
	s.total += len(added)
	s.counts[k] += int32(len(added))
}

func (s *Set) maySet(k Key) Columns {
	if s.counts[k] == 0 {
		return 0
	}
	return ^s.keeps[k]
}

// Total counts all the notes.
func (s *Set) Total() int { return s.total }

// Edit starts the changes of one transaction. The set stays as it is until Apply.
func (s *Set) Edit() *Changes { return &Changes{base: s} }

// Apply takes in changes that were committed. With none, it does not write to the set.
func (s *Set) Apply(c *Changes) {
	for k := range c.cleared {
		s.total -= int(s.counts[k])
		delete(s.counts, k)
		delete(s.keeps, k)
	}
	for k, added := range c.added {
		s.add(k, added)
	}
}

// Changes is what a transaction does to the notes.
type Changes struct {
	base    *Set
	cleared map[Key]bool
	added   map[Key][]sinks.Note
}

// Empty reports whether nothing was changed.
func (c *Changes) Empty() bool { return len(c.cleared)+len(c.added) == 0 }

// NoneLive reports that Count is 0 for every key, which spares a caller the digests.
func (c *Changes) NoneLive() bool { return c.base.total == 0 && len(c.added) == 0 }

// Count returns how many notes a key has, with the changes so far.
func (c *Changes) Count(k Key) int {
	if c.cleared[k] {
		return len(c.added[k])
	}
	return int(c.base.counts[k]) + len(c.added[k])
}

// MaySet returns the columns whose large values a key's letters may have set, with the changes so far.
func (c *Changes) MaySet(k Key) Columns {
	if c.cleared[k] {
		return MaySet(c.added[k])
	}
	return c.base.maySet(k) | MaySet(c.added[k])
}

// Add adds a note.
func (c *Changes) Add(k Key, n sinks.Note) {
	if c.added == nil {
		c.added = map[Key][]sinks.Note{}
	}
	c.added[k] = append(c.added[k], n)
}

// Clear removes the notes of a key.
func (c *Changes) Clear(k Key) {
	if c.cleared == nil {
		c.cleared = map[Key]bool{}
	}
	c.cleared[k] = true
	delete(c.added, k)
}

// ClearAll removes every committed note.
func (c *Changes) ClearAll() {
	for k := range c.base.counts {
		c.Clear(k)
	}
}

// Stored returns the changes as sinks.Tx.Note takes them.
func (c *Changes) Stored() (cleared []string, added []sinks.Note) {
	ascending := func(a, b Key) int { return bytes.Compare(a[:], b[:]) }
	for _, k := range slices.SortedFunc(maps.Keys(c.cleared), ascending) {
		cleared = append(cleared, k.String())
	}
	for _, k := range slices.SortedFunc(maps.Keys(c.added), ascending) {
		added = append(added, c.added[k]...)
	}
	return cleared, added
}
