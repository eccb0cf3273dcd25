package index

import (
	"encoding/binary"
	"fmt"
	"os"
)

const (
	digestSize = 16
	// tailSize is the most that is kept in memory. A small table never needs a file.
	tailSize = 256 << 10
)

// digestLog has the digest of each ordinal. Its file has no name, and so goes with the process or with the last reference.
type digestLog struct {
	file *os.File
	// spilled counts the digests in the file, and tail has the later ones.
	spilled uint32
	tail    []byte
	buffer  [digestSize]byte
}

func (l *digestLog) len() uint32 { return l.spilled + uint32(len(l.tail)/digestSize) }

// pad passes over the ordinals before one.
func (l *digestLog) pad(ordinal uint32) (err error) {
	for err == nil && l.len() < ordinal {
		err = l.put(l.len(), Digest{})
	}
	return err
}

// put takes ordinals in their order.
func (l *digestLog) put(ordinal uint32, d Digest) error {
	if err := l.pad(ordinal); err != nil {
		return err
	}
	l.tail = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(l.tail, d.Hi), d.Lo)
	if len(l.tail) < tailSize {
		return nil
	}
	if err := l.spill(); err != nil {
		return fmt.Errorf("the index of keys needs room in the temporary folder, which TMPDIR sets: %w", err)
	}
	return nil
}

func (l *digestLog) spill() (err error) {
	if l.file == nil {
		if l.file, err = os.CreateTemp("", "driftgate-keys-"); err != nil {
			return err
		}
		if err := os.Remove(l.file.Name()); err != nil {
			return err
		}
	}
	if _, err := l.file.Write(l.tail); err != nil {
		return err
	}
	l.spilled, l.tail = l.len(), l.tail[:0]
	return nil
}

func (l *digestLog) get(ordinal uint32) (_ Digest, err error) {
	stored := l.buffer[:]
	if ordinal >= l.spilled {
		stored = l.tail[(ordinal-l.spilled)*digestSize:]
	} else {
		_, err = l.file.ReadAt(stored, int64(ordinal)*digestSize)
	}
	return Digest{Hi: binary.LittleEndian.Uint64(stored), Lo: binary.LittleEndian.Uint64(stored[8:])}, err
}

func (l *digestLog) close() {
	if l.file != nil {
		_ = l.file.Close() // Nothing in it is needed.
	}
}
