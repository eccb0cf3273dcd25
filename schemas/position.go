package schemas

import (
	"cmp"
	"encoding/binary"
	"math/bits"
)

// PositionKind says what a Position counts. The numbers are stored.
type PositionKind uint8

// The kinds of position, and the words of each.
const (
	// NoPosition is the zero Position.
	NoPosition PositionKind = 0
	// PostgresPosition is {last commit LSN, LSN, 0}. A sequence [null, L] is {L, 0, 0}.
	PostgresPosition PositionKind = 1
	// BinlogPosition is {the number of the file, pos, row}.
	BinlogPosition PositionKind = 2
	// SQLServerPosition packs commit LSN (80 bits), change LSN (80) and event serial number (32).
	SQLServerPosition PositionKind = 3
	// ClockPosition is {commit time, Kafka timestamp, 0} in microseconds, for a source that gives no other.
	ClockPosition PositionKind = 4
	// OraclePosition is {commit SCN, SCN, 0}. A snapshot's row is {SCN, 0, 0}.
	OraclePosition PositionKind = 5
)

// Position is a place in the source's commit order.
type Position struct {
	// Epoch rises when the source's positions start again, as after a failover.
	// Decoding leaves it 0.
	Epoch uint32       `json:"epoch,omitempty"`
	Kind  PositionKind `json:"kind,omitempty"`
	Words [3]uint64    `json:"words"`
}

// Compare orders two positions. One epoch has one kind, so words of different
// epochs or kinds never decide.
func (p Position) Compare(q Position) int {
	switch {
	case p.Epoch != q.Epoch:
		return cmp.Compare(p.Epoch, q.Epoch)
	case p.Kind != q.Kind:
		return cmp.Compare(p.Kind, q.Kind)
	case p.Words[0] != q.Words[0]:
		return cmp.Compare(p.Words[0], q.Words[0])
	case p.Words[1] != q.Words[1]:
		return cmp.Compare(p.Words[1], q.Words[1])
	}
	return cmp.Compare(p.Words[2], q.Words[2])
}

// Append adds the stored form of p to b. Stored forms sort bytewise as Compare
// does: epoch, kind and words, each as a count of bytes and those bytes, big-endian.
func (p Position) Append(b []byte) []byte {
	for _, n := range [...]uint64{uint64(p.Epoch), uint64(p.Kind), p.Words[0], p.Words[1], p.Words[2]} {
		var word [8]byte
		binary.BigEndian.PutUint64(word[:], n)
		size := (bits.Len64(n) + 7) / 8
		b = append(append(b, byte(size)), word[8-size:]...)
	}
	return b
}
