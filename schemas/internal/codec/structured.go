package codec

import (
	"errors"
	"strings"

	"github.com/driftgate/driftgate/schemas/internal/avro"
	"github.com/driftgate/driftgate/schemas/internal/scalar"
)

// The numeric fields of Debezium's structured dates, times and durations.
const (
	partYear = iota
	partMonth
	partDay
	partHour
	partMinute
	partSecond
	partNanos
	partPicos
	partOffset
	partPrecision
	partCount
)

// structuredParts is keyed by a field's name in lower case, with no underscore and no plural.
var structuredParts = map[string]int{
	"year": partYear, "month": partMonth, "day": partDay, "hour": partHour, "minute": partMinute, "second": partSecond,
	"nano": partNanos, "picosecond": partPicos, "offsetsecond": partOffset, "precision": partPrecision,
}

var (
	errStructured  = errors.New("the parts do not make a date or time within range")
	errPicoseconds = errors.New("a time is finer than a nanosecond")
)

type structured struct {
	parts   [partCount]int64
	special []byte
}

// structuredLayout says what to do with each field of the record.
type structuredLayout []structuredField

type structuredField struct {
	optional avro.Nullability
	isText   bool
	special  bool
	part     int
}

// layoutOf fails for a field that it does not know, which might change the value's meaning.
func layoutOf(n *avro.Node) (structuredLayout, bool) {
	var layout structuredLayout
	for _, f := range n.Fields {
		inner, optional := f.Node.Unwrap()
		name := strings.TrimSuffix(strings.ToLower(strings.ReplaceAll(f.Name, "_", "")), "s")
		part, isPart := structuredParts[name]
		isPart = isPart && (inner.Type == avro.Int || inner.Type == avro.Long)
		isText := inner.Type == avro.String && (name == "specialvalue" || name == "zoneid")
		if !isPart && !isText {
			return nil, false
		}
		layout = append(layout, structuredField{optional: optional, isText: isText, special: name == "specialvalue", part: part})
	}
	return layout, true
}

func (layout structuredLayout) read(c *Cursor) (s structured) {
	for _, f := range layout {
		switch {
		case !c.Present(f.optional):
		case f.special:
			s.special = c.Bytes()
		case f.isText:
			c.Bytes()
		case f.part == partPicos:
			picos := c.Long()
			c.Require(picos%1000 == 0, errPicoseconds)
			s.parts[partNanos] = picos / 1000
		default:
			n := c.Long()
			c.Require(n == int64(int32(n)) || f.part == partSecond && scalar.SignedBits(n) <= 44, errStructured) // So no sum overflows.
			s.parts[f.part] = n
		}
	}
	return s
}

func structuredReader(n *avro.Node, kind scalar.Kind) (func(*Cursor) scalar.Value, bool) {
	layout, ok := layoutOf(n)
	return func(c *Cursor) scalar.Value {
		s := layout.read(c)
		v, ok := s.value(kind)
		c.Require(ok, errStructured)
		return v
	}, ok
}

func (s *structured) value(kind scalar.Kind) (scalar.Value, bool) {
	p := &s.parts
	dated := kind == scalar.Date || kind == scalar.Timestamp || kind == scalar.TimestampTZ
	seconds := p[partHour]*3600 + p[partMinute]*60 + p[partSecond]
	switch {
	case string(s.special) == "POSITIVE_INFINITY":
		return scalar.IntValue(scalar.Infinity), dated
	case string(s.special) == "NEGATIVE_INFINITY":
		return scalar.IntValue(scalar.NegativeInfinity), dated
	case len(s.special) > 0:
		return scalar.Value{}, false
	case kind == scalar.Interval:
		return scalar.IntervalOf(p[partYear]*12+p[partMonth], p[partDay], seconds, p[partNanos])
	case dated && p[partYear] == 0 && p[partMonth] == 0 && p[partDay] == 0:
		return scalar.Value{}, true // MySQL's zero date, which the other modes send as NULL.
	}
	micros, nanos := seconds*scalar.MicrosPerSecond+p[partNanos]/1000, int(p[partNanos]%1000)
	offset := p[partOffset] * scalar.MicrosPerSecond
	valid := min(p[partHour], p[partMinute], p[partSecond], p[partNanos]) >= 0 && max(p[partMinute], p[partSecond]) < 60 &&
		p[partNanos] < 1e9 && (p[partHour] < 24 || seconds == scalar.SecondsPerDay && p[partNanos] == 0) && max(offset, -offset) < scalar.MicrosPerDay
	if !dated {
		return scalar.TimeValue(scalar.TimeInUTC(micros, offset), nanos), valid
	}
	days, isDate := scalar.CivilDays(p[partYear], p[partMonth], p[partDay])
	if kind == scalar.Date {
		return scalar.IntValue(days), isDate
	}
	v, inRange := scalar.FiniteTimestamp(days, micros-offset, nanos)
	return v, valid && isDate && inRange
}

// offsetTextCodec keeps SQL Server's datetimeoffset as text, as no timestamp type has room for its offset.
func offsetTextCodec(n *avro.Node) (Codec, bool) {
	if n.Type == avro.String {
		return Codec{scalar.Type{Kind: scalar.Text}, readText}, true
	}
	layout, ok := layoutOf(n)
	return Codec{scalar.Type{Kind: scalar.Text}, func(c *Cursor) scalar.Value {
		s := layout.read(c)
		offset := s.parts[partOffset]
		s.parts[partOffset] = 0
		local, ok := s.value(scalar.Timestamp)
		if c.Require(ok && offset%60 == 0 && max(offset, -offset) < scalar.SecondsPerDay, errStructured); local.State() != scalar.Present {
			return local
		}
		return scalar.BytesValue(c.Arena.Keep(appendOffset(scalar.AppendMoment(c.Arena.Buffer(), scalar.Timestamp, local), offset)))
	}}, ok
}

func appendOffset(b []byte, seconds int64) []byte {
	switch {
	case seconds == 0:
		return append(b, 'Z')
	case seconds < 0:
		b, seconds = append(b, '-'), -seconds
	default:
		b = append(b, '+')
	}
	return scalar.AppendPadded(append(scalar.AppendPadded(b, seconds/3600, 2), ':'), seconds/60%60, 2)
}
