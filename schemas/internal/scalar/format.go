package scalar

import (
	"encoding/hex"
	"math"
	"strconv"
)

// Format returns the canonical text of v, which Parse reads back. A Value that
// is not Present has no text.
func Format(t Type, v Value) string { return string(AppendFormat(nil, t, v)) }

// AppendFormat adds the canonical text of v to b:
//
//	Bool                    true, false
//	Float                   the shortest digits that read back, NaN, Infinity, -Infinity
//	Bytes                   \x00ff
//	Date                    2024-02-29, -0043-03-15 (44 BC), +12026-01-01, infinity, -infinity
//	Time, TimeTZ            24:00:00, 10:30:00.25Z
//	Timestamp, TimestampTZ  2024-02-29T10:30:00, 2024-02-29T10:30:00.25Z, infinity, -infinity
//	Interval                P1Y2M-3DT4H5M6.7S, PT0S
//
// The other kinds are written as Value holds them.
func AppendFormat(b []byte, t Type, v Value) []byte {
	if v.state != Present {
		return b
	}
	switch t.Kind {
	case Bool:
		return strconv.AppendBool(b, v.number != 0)
	case Int:
		return strconv.AppendInt(b, v.number, 10)
	case Float:
		return appendFloat(b, v.Float(), t.Size)
	case Bytes:
		return hex.AppendEncode(append(b, `\x`...), v.Bytes())
	case Time:
		return appendClock(b, v.number, v.Nanos())
	case TimeTZ:
		return append(appendClock(b, v.number, v.Nanos()), 'Z')
	case Date, Timestamp, TimestampTZ:
		return AppendMoment(b, t.Kind, v)
	case Interval:
		return appendInterval(b, v)
	}
	return append(b, v.Bytes()...)
}

func appendFloat(b []byte, f float64, size int) []byte {
	if size != 32 {
		size = 64
	}
	switch magnitude := math.Abs(f); {
	case math.IsInf(f, 1):
		return append(b, "Infinity"...)
	case math.IsInf(f, -1):
		return append(b, "-Infinity"...)
	case magnitude != 0 && magnitude < 1e-6 || magnitude >= 1e21:
		return strconv.AppendFloat(b, f, 'e', -1, size)
	}
	return strconv.AppendFloat(b, f, 'f', -1, size)
}

// AppendMoment writes a Date, a Timestamp or a TimestampTZ.
func AppendMoment(b []byte, kind Kind, v Value) []byte {
	switch {
	case v.number == Infinity:
		return append(b, "infinity"...)
	case v.number == NegativeInfinity:
		return append(b, "-infinity"...)
	case kind == Date:
		return appendDate(b, v.number)
	}
	days, micros := FloorDivide(v.number, MicrosPerDay)
	b = appendClock(append(appendDate(b, days), 'T'), micros, v.Nanos())
	if kind == TimestampTZ {
		b = append(b, 'Z')
	}
	return b
}

func appendDate(b []byte, days int64) []byte {
	year, month, day := civilDate(days)
	switch {
	case year < 0:
		b, year = append(b, '-'), -year
	case year > 9999:
		b = append(b, '+')
	}
	b = append(AppendPadded(b, year, 4), '-')
	b = append(AppendPadded(b, month, 2), '-')
	return AppendPadded(b, day, 2)
}

func appendClock(b []byte, micros int64, nanos int) []byte {
	b = append(AppendPadded(b, micros/microsPerHour, 2), ':')
	b = append(AppendPadded(b, micros/microsPerMinute%60, 2), ':')
	b = AppendPadded(b, micros/MicrosPerSecond%60, 2)
	return appendFraction(b, micros%MicrosPerSecond*1000+int64(nanos))
}

// appendFraction writes nanoseconds as the fraction of a second, if there are any.
func appendFraction(b []byte, nanos int64) []byte {
	if nanos == 0 {
		return b
	}
	b = AppendPadded(append(b, '.'), nanos, 9)
	for b[len(b)-1] == '0' {
		b = b[:len(b)-1]
	}
	return b
}

// AppendPadded writes a number that is not negative, with leading zeros up to width.
func AppendPadded(b []byte, n int64, width int) []byte {
	for limit := int64(10); width > 1; limit, width = limit*10, width-1 {
		if n < limit {
			b = append(b, '0')
		}
	}
	return strconv.AppendInt(b, n, 10)
}

// appendInterval gives each part its own sign, as PostgreSQL and Debezium do.
func appendInterval(b []byte, v Value) []byte {
	b = appendPart(append(b, 'P'), int64(v.Months()/12), 'Y')
	b = appendPart(b, int64(v.Months()%12), 'M')
	b = appendPart(b, int64(v.Days()), 'D')
	micros, nanos := v.number, int64(v.nanos)
	if micros == 0 && nanos == 0 {
		if v.Months() == 0 && v.Days() == 0 {
			b = append(b, "T0S"...)
		}
		return b
	}
	if micros < 0 && nanos > 0 {
		micros, nanos = micros+1, nanos-1000
	}
	b = appendPart(append(b, 'T'), micros/microsPerHour, 'H')
	b = appendPart(b, micros/microsPerMinute%60, 'M')
	nanos += micros % microsPerMinute * 1000
	if nanos == 0 {
		return b
	}
	if nanos < 0 {
		b, nanos = append(b, '-'), -nanos
	}
	return append(appendFraction(strconv.AppendInt(b, nanos/1e9, 10), nanos%1e9), 'S')
}

func appendPart(b []byte, n int64, unit byte) []byte {
	if n == 0 {
		return b
	}
	return append(strconv.AppendInt(b, n, 10), unit)
}

// AppendUUID writes 16 bytes as a UUID's 36 characters.
func AppendUUID(b, raw []byte) []byte {
	for _, size := range [...]int{4, 2, 2, 2} {
		b, raw = append(hex.AppendEncode(b, raw[:size]), '-'), raw[size:]
	}
	return hex.AppendEncode(b, raw)
}

// AppendQuoted writes valid UTF-8 as a JSON string.
func AppendQuoted(b, text []byte) []byte {
	b = append(b, '"')
	for i, c := range text {
		switch {
		case c == '"' || c == '\\':
			b = append(b, '\\', c)
		case c >= ' ':
			b = append(b, c)
		case c == '\n':
			b = append(b, `\n`...)
		case c == '\t':
			b = append(b, `\t`...)
		default:
			b = hex.AppendEncode(append(b, `\u00`...), text[i:i+1])
		}
	}
	return append(b, '"')
}
