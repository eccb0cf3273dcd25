package datafile

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/big"
	"math/bits"
	"slices"
	"strconv"
)

// unscaled returns a decimal's digits times 10^scale, in 128 bits of two's complement.
func unscaled(text []byte, scale int) (high, low uint64) {
	text, negative := bytes.CutPrefix(text, []byte("-"))
	whole, fraction, _ := bytes.Cut(text, []byte("."))
	for i := range len(whole) + scale {
		digit := byte('0')
		if i < len(whole) {
			digit = whole[i]
		} else if i-len(whole) < len(fraction) {
			digit = fraction[i-len(whole)]
		}
		over, product := bits.Mul64(low, 10)
		sum, carry := bits.Add64(product, uint64(digit-'0'), 0)
		high, low = high*10+over+carry, sum
	}
	if negative {
		negated, borrow := bits.Sub64(0, low, 0)
		return -high - borrow, negated
	}
	return high, low
}

// decimalSize is the fewest bytes that hold so many digits and a sign.
func decimalSize(precision int) int {
	return int(math.Ceil((float64(precision)*math.Log2(10) + 1) / 8))
}

func decimalBytes(text []byte, scale, size int) []byte {
	high, low := unscaled(text, scale)
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(make([]byte, 0, 16), high), low)[16-size:]
}

func textOfInt(n int64, scale int) []byte {
	return withPoint(strconv.AppendInt(make([]byte, 0, 24), n, 10), scale)
}

func textOfBytes(bigEndian []byte, scale int) []byte {
	n := new(big.Int).SetBytes(bigEndian)
	if len(bigEndian) > 0 && bigEndian[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(bigEndian))))
	}
	return withPoint(n.Append(nil, 10), scale)
}

// withPoint divides an integer's text by 10^scale.
func withPoint(text []byte, scale int) []byte {
	if scale == 0 {
		return text
	}
	sign := bytes.Count(text[:1], []byte("-"))
	if missing := scale + 1 + sign - len(text); missing > 0 {
		text = slices.Insert(text, sign, bytes.Repeat([]byte("0"), missing)...)
	}
	return slices.Insert(text, len(text)-scale, '.')
}
