package fold

import (
	"bytes"
	"hash/maphash"
	"math/bits"
	"slices"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

// keyIndex finds the row of a key. It is an open-addressed table of row numbers,
// since a Go map would need each key copied into a string.
type keyIndex struct {
	cells []cell
	used  int
}

type cell struct {
	hash uint32
	row  int32 // counted from 1; 0 is a free cell
}

const minCells = 256

var seed = maphash.MakeSeed()

// reset empties the index, and sizes it for a number of keys.
func (x *keyIndex) reset(keys int) {
	size := max(minCells, 1<<bits.Len(uint(2*keys)))
	x.cells, x.used = slices.Grow(x.cells[:0], size)[:size], 0
	clear(x.cells)
}

// findOrAdd returns the row that has a key, by its hash and a test. If none has, it remembers and returns at.
func (x *keyIndex) findOrAdd(hash uint32, at int, hasKey func(row int) bool) int {
	if x.used*2 >= len(x.cells) {
		x.grow()
	}
	c := x.cellOf(hash, hasKey)
	if c.row == 0 {
		*c = cell{hash, int32(at + 1)}
		x.used++
	}
	return int(c.row - 1)
}

// find is findOrAdd, but returns -1 in the place of adding.
func (x *keyIndex) find(hash uint32, hasKey func(row int) bool) int {
	return int(x.cellOf(hash, hasKey).row - 1)
}

func (x *keyIndex) cellOf(hash uint32, hasKey func(row int) bool) *cell {
	mask := uint32(len(x.cells) - 1)
	for i := hash & mask; ; i = (i + 1) & mask {
		if c := &x.cells[i]; c.row == 0 || c.hash == hash && hasKey(int(c.row-1)) {
			return c
		}
	}
}

func (x *keyIndex) grow() {
	old := x.cells
	x.cells = make([]cell, max(minCells, 2*len(old)))
	mask := uint32(len(x.cells) - 1)
	for _, c := range old {
		if c.row == 0 {
			continue
		}
		i := c.hash & mask
		for x.cells[i].row != 0 {
			i = (i + 1) & mask
		}
		x.cells[i] = c
	}
}

func hashKey(columns []sinks.Column, key []schemas.Value) uint32 {
	var h uint64
	for i, v := range key {
		if text := keyBytes(columns[i].Type.Kind, v); len(text) > 0 {
			h ^= maphash.Bytes(seed, text)
		}
		h = (h ^ uint64(v.Int())) * 0x9e3779b97f4a7c15
		h ^= h >> 32
	}
	return uint32(h)
}

func sameKey(columns []sinks.Column, key, row []schemas.Value) bool {
	for i, a := range key {
		b, kind := row[i], columns[i].Type.Kind
		if a.Int() != b.Int() || a.Nanos() != b.Nanos() || a.Months() != b.Months() || a.Days() != b.Days() ||
			!bytes.Equal(keyBytes(kind, a), keyBytes(kind, b)) {
			return false
		}
	}
	return true
}

// keyBytes makes 1.50 and 1.5 one key, as the warehouse does.
func keyBytes(kind schemas.Kind, v schemas.Value) []byte {
	text := v.Bytes()
	if kind == schemas.Decimal && bytes.IndexByte(text, '.') >= 0 {
		return bytes.TrimSuffix(bytes.TrimRight(text, "0"), []byte("."))
	}
	return text
}
