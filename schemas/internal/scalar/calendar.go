package scalar

import (
	"math"
	"time"
)

// The units of time.
const (
	MicrosPerSecond = 1_000_000
	microsPerMinute = 60 * MicrosPerSecond
	microsPerHour   = 60 * microsPerMinute
	MicrosPerDay    = 24 * microsPerHour
	SecondsPerDay   = 86400
	// maxYear is the reach of Java's calendar, and well within that of Go's.
	maxYear = 999_999_999
)

func civilDate(days int64) (year, month, day int64) {
	y, m, d := time.Unix(days*SecondsPerDay, 0).UTC().Date()
	return int64(y), int64(m), int64(d)
}

// CivilDays counts the days from 1970 to a date, if there is such a date.
func CivilDays(year, month, day int64) (int64, bool) {
	if year < -maxYear || year > maxYear || month < 1 || month > 12 || day < 1 || day > 31 {
		return 0, false
	}
	date := time.Date(int(year), time.Month(month), int(day), 0, 0, 0, 0, time.UTC)
	return date.Unix() / SecondsPerDay, day <= 28 || date.Day() == int(day)
}

// FloorDivide divides by a positive number, leaving a remainder that is not negative.
func FloorDivide(n, by int64) (quotient, remainder int64) {
	quotient, remainder = n/by, n%by
	if remainder < 0 {
		return quotient - 1, remainder + by
	}
	return quotient, remainder
}

// ScaledSum returns n*unit + rest for a positive unit, if that fits.
func ScaledSum(n, unit, rest int64) (int64, bool) {
	if n < 0 && rest > 0 { // The product alone may be too low where the sum is not.
		n, rest = n+1, rest-unit
	}
	if n > math.MaxInt64/unit || n < math.MinInt64/unit {
		return 0, false
	}
	sum := n*unit + rest
	return sum, (sum >= n*unit) == (rest >= 0)
}

// FiniteTimestamp joins a day and a time, if the result lies between the infinities.
func FiniteTimestamp(days, micros int64, nanos int) (Value, bool) {
	sum, ok := ScaledSum(days, MicrosPerDay, micros)
	return TimeValue(sum, nanos), ok && !isInfinite(sum)
}

func isInfinite(n int64) bool { return n == Infinity || n == NegativeInfinity }
