package index

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/rand/v2"

	"github.com/apache/iceberg-go"
	"github.com/zeebo/xxh3"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks/iceberg/internal/coltype"
)

// Digest stands for a key. With 128 bits and a seed of its own, a table of a billion keys has two alike with odds of one in 10^21.
type Digest = xxh3.Uint128

// Hasher gives a key the same digest as it is written and as it is read back. It is for one goroutine at a time.
type Hasher struct {
	kinds  []schemas.Kind
	seed   uint64
	buffer []byte
}

// NewHasher returns one for keys of these fields.
func NewHasher(fields []iceberg.NestedField) Hasher {
	h := Hasher{seed: rand.Uint64()}
	for _, f := range fields {
		h.kinds = append(h.kinds, coltype.Of(f.Type).Kind)
	}
	return h
}

// Sum takes a row that starts with its key.
func (h *Hasher) Sum(row []schemas.Value) Digest {
	b := h.buffer[:0]
	for i, kind := range h.kinds {
		v := row[i]
		if v.State() != schemas.Present {
			b = append(b, 0)
			continue
		}
		number, text := uint64(v.Int()), []byte(nil)
		switch kind {
		case schemas.Float:
			if number = math.Float64bits(v.Float()); math.IsNaN(v.Float()) {
				number = math.Float64bits(math.NaN())
			}
		case schemas.Decimal, schemas.Text, schemas.Bytes, schemas.UUID:
			if text = v.Bytes(); kind == schemas.Decimal {
				text = plainDecimal(text)
			}
			number = uint64(len(text))
		}
		b = append(binary.LittleEndian.AppendUint64(append(b, 1), number), text...)
	}
	h.buffer = b
	return xxh3.Hash128Seed(b, h.seed)
}

// plainDecimal drops what a file does not keep: zeros at the end of a fraction, and the sign of zero.
func plainDecimal(text []byte) []byte {
	if bytes.IndexByte(text, '.') >= 0 {
		text = bytes.TrimSuffix(bytes.TrimRight(text, "0"), []byte("."))
	}
	if string(text) == "-0" {
		return text[1:]
	}
	return text
}
