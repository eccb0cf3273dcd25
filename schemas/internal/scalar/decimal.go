package scalar

import (
	"bytes"
	"errors"
	"fmt"
	"math/big"
	"strconv"
)

// MaxDecimalDigits bounds each side of the point. PostgreSQL, whose numbers are
// the longest of any source, has this many before it.
const MaxDecimalDigits = 131072

// PowersOfTen has every power of ten that fits 64 bits.
var PowersOfTen = [...]int64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18}

var (
	errHugeDecimal = fmt.Errorf("a number has more than %d digits on one side of the point", MaxDecimalDigits)
	errNotDecimal  = errors.New("the text is not a decimal number")
)

// AppendUnscaled writes a big-endian two's complement integer, divided by 10^scale.
func AppendUnscaled(b, unscaled []byte, scale int) ([]byte, error) {
	switch {
	case len(unscaled) == 0:
		return b, errors.New("a decimal has no bytes")
	case len(unscaled) > MaxDecimalDigits/2 || scale > MaxDecimalDigits || scale < -MaxDecimalDigits:
		return b, errHugeDecimal
	}
	negative := unscaled[0] >= 0x80
	if negative {
		b = append(b, '-')
	}
	start := len(b)
	return placePoint(appendMagnitude(b, unscaled, negative), start, scale), nil
}

func appendMagnitude(b, unscaled []byte, negative bool) []byte {
	if len(unscaled) <= 8 {
		n := int64(int8(unscaled[0]))
		for _, c := range unscaled[1:] {
			n = n<<8 | int64(c)
		}
		if negative {
			n = -n
		}
		return strconv.AppendUint(b, uint64(n), 10)
	}
	if len(unscaled) <= wideBytes {
		return appendWide(b, unscaled, negative)
	}
	n := new(big.Int).SetBytes(unscaled)
	if negative {
		n.Sub(new(big.Int).Lsh(big.NewInt(1), uint(8*len(unscaled))), n)
	}
	return n.Append(b, 10)
}

// wideBytes holds 76 digits, which is more than MySQL or SQL Server has.
const wideBytes = 32

// appendWide does by long division what math/big would allocate for.
func appendWide(b, unscaled []byte, negative bool) []byte {
	var limbs [wideBytes / 4]uint32 // The lowest comes first.
	var flip byte
	carry := uint32(0)
	if negative {
		flip, carry = 0xff, 1
	}
	for i := range unscaled {
		sum := uint32(unscaled[len(unscaled)-1-i]^flip) + carry
		limbs[i/4] |= sum & 0xff << (i % 4 * 8)
		carry = sum >> 8
	}
	var groups [wideBytes/4 + 1]int64
	count := 0
	for ; count == 0 || limbs != [wideBytes / 4]uint32{}; count++ {
		var rest uint64
		for i := (len(unscaled) - 1) / 4; i >= 0; i-- {
			rest = rest<<32 | uint64(limbs[i])
			limbs[i], rest = uint32(rest/1e9), rest%1e9
		}
		groups[count] = int64(rest)
	}
	b = strconv.AppendInt(b, groups[count-1], 10)
	for i := count - 2; i >= 0; i-- {
		b = AppendPadded(b, groups[i], 9)
	}
	return b
}

// placePoint divides the digits in b[start:] by 10^scale.
func placePoint(b []byte, start, scale int) []byte {
	digits := len(b) - start
	if scale <= 0 {
		if b[start] == '0' {
			return b
		}
		return AppendZeros(b, -scale)
	}
	if missing := scale + 1 - digits; missing > 0 {
		b = AppendZeros(b, missing)
		copy(b[start+missing:], b[start:start+digits])
		AppendZeros(b[:start], missing)
	}
	point := len(b) - scale
	b = append(b, 0)
	copy(b[point+1:], b[point:])
	b[point] = '.'
	return b
}

// AppendZeros writes the digit 0, n times.
func AppendZeros(b []byte, n int) []byte {
	for range n {
		b = append(b, '0')
	}
	return b
}

// AppendPlainDecimal rewrites a number that may have a plus, leading zeros or an exponent.
func AppendPlainDecimal(b, text []byte) ([]byte, error) {
	s := isoText{rest: text}
	negative := s.sign() < 0
	whole, fraction := s.digits(), []byte(nil)
	if s.take('.') {
		fraction = s.digits()
	}
	scale := len(fraction)
	if s.take('e') || s.take('E') {
		scale -= int(s.sign() * s.number(1, 9))
	}
	switch {
	case !s.done() || len(whole)+len(fraction) == 0:
		return b, errNotDecimal
	case len(whole) > MaxDecimalDigits || scale > MaxDecimalDigits || scale < -MaxDecimalDigits:
		return b, errHugeDecimal
	}
	if whole = bytes.TrimLeft(whole, "0"); len(whole) == 0 {
		fraction = bytes.TrimLeft(fraction, "0")
	}
	if len(whole)+len(fraction) == 0 {
		return placePoint(append(b, '0'), len(b), scale), nil
	}
	if negative {
		b = append(b, '-')
	}
	return placePoint(append(append(b, whole...), fraction...), len(b), scale), nil
}

func (s *isoText) digits() []byte {
	n := 0
	for n < len(s.rest) && isDigit(s.rest[n]) {
		n++
	}
	digits := s.rest[:n]
	s.rest = s.rest[n:]
	return digits
}

// IsFinite reports whether a Decimal is a number, and not NaN or an infinity.
func IsFinite(decimal []byte) bool { return len(decimal) > 0 && isDigit(decimal[len(decimal)-1]) }

// FitDecimal drops the zeros that t has no room for, and refuses to drop anything else.
func FitDecimal(t Type, decimal []byte) ([]byte, error) {
	if t.Size == 0 || !IsFinite(decimal) {
		return decimal, nil
	}
	point := bytes.IndexByte(decimal, '.')
	if point < 0 {
		point = len(decimal)
	} else if scale := len(decimal) - point - 1; scale > t.Scale {
		if needed := len(bytes.TrimRight(decimal[point+1:], "0")); needed > t.Scale {
			return nil, fmt.Errorf("a number with %d digits after the point does not fit %s", needed, t)
		}
		decimal = bytes.TrimSuffix(decimal[:point+1+t.Scale], []byte("."))
	}
	whole := point
	for i := 0; i < point && (decimal[i] == '-' || decimal[i] == '0'); i++ {
		whole--
	}
	switch {
	case whole <= t.Size-t.Scale:
		return decimal, nil
	case t.Scale == 0:
		return nil, fmt.Errorf("a number with %d digits does not fit %s", whole, t)
	}
	return nil, fmt.Errorf("a number with %d digits before the point does not fit %s", whole, t)
}

// DecimalType returns the type of a source's decimal. It widens the type for a negative scale, or one above the precision.
func DecimalType(precision, scale int) Type {
	if precision <= 0 || precision > MaxDecimalDigits || scale > MaxDecimalDigits || scale < -MaxDecimalDigits {
		return Type{Kind: Decimal}
	}
	return Type{Kind: Decimal, Size: max(precision, scale, precision-scale), Scale: max(scale, 0)}
}
