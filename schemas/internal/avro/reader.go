package avro

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"unicode/utf8"
)

// Nulls and empty records take no bytes, so a record's length alone does not
// bound the work of reading it. Each record may hold this many items and fields.
const (
	baseBudget    = 1 << 16
	budgetPerByte = 32
)

// MaxValueBytes bounds a value that is built from a record, such as an array's JSON.
const MaxValueBytes = 256 << 20

// The ways in which bytes are not a value of their schema.
var (
	errTruncated  = errors.New("the record is cut short")
	ErrLeftOver   = errors.New("bytes are left over after the last field")
	errVarint     = errors.New("an integer has more than 64 bits")
	ErrIntRange   = errors.New("an integer is too large for its type")
	ErrLength     = errors.New("a length is negative, or runs past the end of the record")
	errCount      = errors.New("the record claims more items than it can hold")
	errBlockSize  = errors.New("a block of items is not of the size that it claims")
	ErrUnionIndex = errors.New("a union's index names no branch")
	ErrEnumIndex  = errors.New("an enum's index names no symbol")
	errNotUTF8    = errors.New("the text is not valid UTF-8")
	errBool       = errors.New("a boolean is neither 0 nor 1")
	errDeepValue  = fmt.Errorf("a value is nested more than %d deep", MaxDepth)
)

// Reader reads Avro's binary encoding. After a failure every read gives zero,
// so callers need look at Err only once for each column.
type Reader struct {
	Data []byte
	// Offset is the place in Data of the next byte to read.
	Offset int
	// Err is the first failure since Reset.
	Err error
	// budget is how many more items and nested fields the record may have.
	budget int64
	depth  int
}

// Reset begins to read data, with no error and a full budget.
func (r *Reader) Reset(data []byte) {
	r.Data = data
	r.Offset = 0
	r.Err = nil
	r.depth = 0
	r.budget = baseBudget + budgetPerByte*int64(len(data))
}

// Fail ends the reading. Only the first error is kept.
func (r *Reader) Fail(err error) {
	if r.Err == nil {
		r.Err = err
	}
	r.Offset = len(r.Data)
}

// Check fails with err, unless it is nil.
func (r *Reader) Check(err error) {
	if err != nil {
		r.Fail(err)
	}
}

// Require fails with err, unless ok.
func (r *Reader) Require(ok bool, err error) {
	if !ok {
		r.Fail(err)
	}
}

// continues has the bit of each byte that says that an integer goes on.
const continues = 0x8080808080808080

// Long reads an int or a long. One of up to eight bytes takes one load, with no branch on its length.
func (r *Reader) Long() int64 {
	if rest := r.Data[r.Offset:]; len(rest) >= 8 {
		n := binary.LittleEndian.Uint64(rest)
		if ends := ^n & continues; ends != 0 {
			r.Offset += bits.TrailingZeros64(ends)/8 + 1
			n &= (ends ^ (ends - 1)) &^ continues
			n = n&0x007f007f007f007f | n&0x7f007f007f007f00>>1
			n = n&0x00003fff00003fff | n&0x3fff00003fff0000>>2
			n = n&0x000000000fffffff | n&0x0fffffff00000000>>4
			return int64(n>>1) ^ -int64(n&1)
		}
	}
	return r.longByBytes()
}

func (r *Reader) longByBytes() int64 {
	var n uint64
	for at, shift := r.Offset, uint(0); uint(at) < uint(len(r.Data)); at, shift = at+1, shift+7 {
		b := r.Data[at]
		if shift == 63 && b > 1 {
			r.Fail(errVarint)
			return 0
		}
		n |= uint64(b&0x7f) << (shift & 63)
		if b < 0x80 {
			r.Offset = at + 1
			return int64(n>>1) ^ -int64(n&1)
		}
	}
	r.Fail(errTruncated)
	return 0
}

// SkipLong passes over an int or a long.
func (r *Reader) SkipLong() {
	if rest := r.Data[r.Offset:]; len(rest) > 8 {
		// If all eight bytes go on, the last is the ninth, as in a time in nanoseconds.
		if last := bits.TrailingZeros64(^binary.LittleEndian.Uint64(rest)&continues) / 8; rest[last] < 0x80 {
			r.Offset += last + 1
			return
		}
	}
	r.longByBytes()
}

// Int reads an integer that must fit 32 bits.
func (r *Reader) Int() int64 {
	n := r.Long()
	r.Require(n == int64(int32(n)), ErrIntRange)
	return n
}

// Fixed reads size bytes. The result points into Data.
func (r *Reader) Fixed(size int) []byte {
	if size > len(r.Data)-r.Offset {
		r.Fail(errTruncated)
		return nil
	}
	r.Offset += size
	return r.Data[r.Offset-size : r.Offset : r.Offset]
}

// Bytes reads a length and that many bytes. The result points into Data.
func (r *Reader) Bytes() []byte {
	if rest := r.Data[r.Offset:]; len(rest) > 0 && rest[0]&0x81 == 0 { // A length below 64 is one byte.
		if end := 1 + int(rest[0]>>1); end <= len(rest) {
			r.Offset += end
			return rest[1:end:end]
		}
	}
	size := r.Long()
	if uint64(size) > uint64(len(r.Data)-r.Offset) {
		r.Fail(ErrLength)
		return nil
	}
	start := r.Offset
	r.Offset += int(size)
	return r.Data[start:r.Offset:r.Offset]
}

// Text is Bytes for a string, which must be valid UTF-8.
func (r *Reader) Text() []byte {
	text := r.Bytes()
	r.Require(utf8.Valid(text), errNotUTF8)
	return text
}

// Bool reads a boolean.
func (r *Reader) Bool() bool {
	b := r.Fixed(1)
	r.Require(b == nil || b[0] <= 1, errBool)
	return b != nil && b[0] == 1
}

// Uint32 reads four little-endian bytes, such as the bits of a float.
func (r *Reader) Uint32() uint32 {
	if b := r.Fixed(4); b != nil {
		return binary.LittleEndian.Uint32(b)
	}
	return 0
}

// Double reads a double.
func (r *Reader) Double() float64 {
	if b := r.Fixed(8); b != nil {
		return math.Float64frombits(binary.LittleEndian.Uint64(b))
	}
	return 0
}

// Index reads a number below count, or fails and gives -1.
func (r *Reader) Index(count int, err error) int {
	i := r.Long()
	if r.Require(uint64(i) < uint64(count), err); r.Err != nil {
		return -1
	}
	return int(i)
}

// Present reads a nullable value's union index, and reports whether a value follows.
func (r *Reader) Present(o Nullability) bool {
	if o.Branches == 0 {
		return true
	}
	i := r.Index(int(o.Branches), ErrUnionIndex)
	return i >= 0 && int64(i) != o.NullIndex
}
