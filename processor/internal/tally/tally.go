// Package tally finds the keys at which two streams of rows differ. The streams may come in any
// order, so no two engines need to sort alike. What outgrows memory goes to a temporary file.
package tally

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/maphash"
	"os"
	"unsafe"
)

// A join holds one bucket at a time, which takes about 100 bytes for each thousand keys.
const buckets = 1024

// heldBytes is how much a tally keeps in memory.
var heldBytes = 12 << 20

var seed = maphash.MakeSeed()

// Tally adds up digests by key, for one goroutine at a time. The zero Tally is empty.
type Tally struct {
	held  [buckets][]byte
	bytes int

	file    *os.File
	written int64
	spilled [buckets][]extent
}

type extent struct{ offset, length int64 }

// Add adds a digest to a key's sum.
func (t *Tally) Add(key []byte, digest uint64) error {
	bucket := &t.held[maphash.Bytes(seed, key)%buckets]
	before := len(*bucket)
	*bucket = binary.LittleEndian.AppendUint64(append(binary.AppendUvarint(*bucket, uint64(len(key))), key...), digest)
	if t.bytes += len(*bucket) - before; t.bytes < heldBytes {
		return nil
	}
	if err := t.spill(); err != nil {
		return fmt.Errorf("keep the keys of a large table in a temporary file: %w; set TMPDIR to a folder with room", err)
	}
	return nil
}

func (t *Tally) spill() (err error) {
	if t.file == nil {
		if t.file, err = os.CreateTemp("", "driftgate-keys-"); err != nil {
			return err
		}
		_ = os.Remove(t.file.Name()) // Where an open file can lose its name, not even a kill leaves the keys behind.
	}
	for i, bucket := range &t.held {
		if _, err := t.file.Write(bucket); err != nil {
			return err
		}
		t.spilled[i] = append(t.spilled[i], extent{t.written, int64(len(bucket))})
		t.written += int64(len(bucket))
		t.held[i] = bucket[:0]
	}
	t.bytes = 0
	return nil
}

// Close removes the file, if there is one.
func (t *Tally) Close() {
	if t.file != nil {
		_ = t.file.Close() // Nothing in it is needed.
		_ = os.Remove(t.file.Name())
	}
}

func (t *Tally) bucket(i int, buffer []byte) ([]byte, error) {
	for _, e := range t.spilled[i] {
		buffer = append(buffer, make([]byte, e.length)...)
		if _, err := t.file.ReadAt(buffer[int64(len(buffer))-e.length:], e.offset); err != nil {
			return nil, fmt.Errorf("read the temporary file of keys: %w", err)
		}
	}
	return append(buffer, t.held[i]...), nil
}

// Differences shows each key whose sums differ, with its sum in a, which is 0 if that lacks it. The key lasts until visit returns.
func Differences(a, b *Tally, visit func(key string, sum uint64) error) error {
	var first, second []byte
	sums := map[string][2]uint64{}
	for i := range buckets {
		var firstErr, secondErr error
		clear(sums)
		first, firstErr = a.bucket(i, first[:0])
		second, secondErr = b.bucket(i, second[:0])
		if err := errors.Join(firstErr, secondErr); err != nil {
			return err
		}
		addUp(sums, 0, first)
		addUp(sums, 1, second)
		for key, sum := range sums {
			if sum[0] == sum[1] {
				continue
			}
			if err := visit(key, sum[0]); err != nil {
				return err
			}
		}
	}
	return nil
}

// addUp gives the map keys that point into entries.
func addUp(sums map[string][2]uint64, side int, entries []byte) {
	for len(entries) > 0 {
		length, n := binary.Uvarint(entries)
		end := n + int(length)
		key := unsafe.String(&entries[n], length)
		sum := sums[key]
		sum[side] += binary.LittleEndian.Uint64(entries[end:])
		sums[key] = sum
		entries = entries[end+8:]
	}
}
