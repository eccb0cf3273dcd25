package scalar

import (
	"fmt"
	"math"
	"math/bits"
	"unicode/utf8"
)

// Fit checks a value of t's kind against t's bounds.
func Fit(t Type, v Value) (Value, error) {
	if t.Kind == Decimal {
		digits, err := FitDecimal(t, v.Bytes())
		if err != nil {
			return Value{}, err
		}
		return BytesValue(digits), nil
	}
	if what := misfit(t, v); what != "" {
		return Value{}, fmt.Errorf("%s does not fit %s", what, t)
	}
	return v, nil
}

// misfit describes a value that t does not hold, and is empty for any other.
func misfit(t Type, v Value) string {
	tooLong := t.Size > 0 && len(v.Bytes()) > t.Size
	switch {
	case t.Kind == Bool && uint64(v.number) > 1:
		return "a number other than 0 and 1"
	case t.Kind == Int && t.Size > 0 && SignedBits(v.number) > t.Size:
		return fmt.Sprintf("an integer of %d bits", SignedBits(v.number))
	case t.Kind == Float && t.Size == 32 && float64(float32(v.Float())) != v.Float() && !math.IsNaN(v.Float()):
		return "a number that needs more than 32 bits"
	case t.Kind == Text && tooLong && utf8.RuneCount(v.Bytes()) > t.Size:
		return fmt.Sprintf("text of %d characters", utf8.RuneCount(v.Bytes()))
	case t.Kind == Bytes && tooLong:
		return fmt.Sprintf("a value of %d bytes", len(v.Bytes()))
	case t.Kind == Bits && tooLong:
		return fmt.Sprintf("a string of %d bits", len(v.Bytes()))
	case t.HasSeconds() && secondDigits(v) > t.Scale && (t.Kind == Interval || !isInfinite(v.number)):
		return fmt.Sprintf("a time with %d digits after the second", secondDigits(v))
	}
	return ""
}

// SignedBits counts the bits that n needs in two's complement.
func SignedBits(n int64) int { return bits.Len64(uint64(n^n>>63)) + 1 }

func secondDigits(v Value) int {
	digits := 0
	for rest := v.number%MicrosPerSecond*1000 + int64(v.nanos); rest%1e9 != 0; rest *= 10 {
		digits++
	}
	return digits
}
