package scalar

import "math"

// isoText reads ISO 8601 text from left to right. Go's own parser takes
// neither far years nor hour 24, and the sources send both.
type isoText struct {
	rest []byte
	bad  bool
}

func (s *isoText) done() bool { return !s.bad && len(s.rest) == 0 }

func (s *isoText) take(c byte) bool {
	if len(s.rest) == 0 || s.rest[0] != c {
		return false
	}
	s.rest = s.rest[1:]
	return true
}

func (s *isoText) require(ok bool) { s.bad = s.bad || !ok }

func (s *isoText) sign() int64 {
	if s.take('-') {
		return -1
	}
	s.take('+')
	return 1
}

func (s *isoText) number(fewest, most int) int64 {
	var n int64
	i := 0
	for ; i < most && i < len(s.rest) && isDigit(s.rest[i]); i++ {
		n = n*10 + int64(s.rest[i]-'0')
	}
	s.rest = s.rest[i:]
	s.require(i >= fewest)
	return n
}

// fraction reads the digits after a point, if there is one, as nanoseconds.
func (s *isoText) fraction() int64 {
	if !s.take('.') {
		return 0
	}
	before := len(s.rest)
	n := s.number(1, 9)
	return n * PowersOfTen[9-(before-len(s.rest))]
}

func (s *isoText) date() int64 {
	year := s.sign() * s.number(4, 9)
	s.require(s.take('-'))
	month := s.number(2, 2)
	s.require(s.take('-'))
	days, ok := CivilDays(year, month, s.number(2, 2))
	s.require(ok)
	return days
}

func (s *isoText) clock() (micros int64, nanos int) {
	hour := s.number(2, 2)
	s.require(s.take(':'))
	minute := s.number(2, 2)
	var second, fraction int64
	if s.take(':') {
		second, fraction = s.number(2, 2), s.fraction()
	}
	s.require(minute < 60 && second < 60 && (hour < 24 || hour == 24 && minute+second+fraction == 0))
	return hour*microsPerHour + minute*microsPerMinute + second*MicrosPerSecond + fraction/1000, int(fraction % 1000)
}

// offset reads Z, +02, +02:30 or +02:30:15, as microseconds east of UTC.
func (s *isoText) offset() int64 {
	if s.take('Z') {
		return 0
	}
	s.require(len(s.rest) > 0 && !isDigit(s.rest[0]))
	sign := s.sign()
	seconds := s.number(2, 2) * 3600
	for unit := int64(60); unit > 0 && s.take(':'); unit /= 60 {
		part := s.number(2, 2)
		s.require(part < 60)
		seconds += part * unit
	}
	s.require(seconds < SecondsPerDay)
	return sign * seconds * MicrosPerSecond
}

// ParseTemporal reads a date, a time, a timestamp or an interval.
func ParseTemporal(kind Kind, text []byte) (Value, bool) {
	s := isoText{rest: text}
	switch {
	case kind == Interval:
		return s.interval()
	case kind == Time || kind == TimeTZ:
		micros, nanos := s.clock()
		if kind == TimeTZ {
			micros = TimeInUTC(micros, s.offset())
		}
		return TimeValue(micros, nanos), s.done()
	case string(text) == "infinity":
		return IntValue(Infinity), true
	case string(text) == "-infinity":
		return IntValue(NegativeInfinity), true
	}
	days := s.date()
	if kind == Date {
		return IntValue(days), s.done()
	}
	s.require(s.take('T') || s.take(' '))
	micros, nanos := s.clock()
	if kind == TimestampTZ {
		micros -= s.offset()
	}
	v, ok := FiniteTimestamp(days, micros, nanos)
	return v, ok && s.done()
}

// TimeInUTC takes a zone's offset off a time of day. Both are in microseconds.
func TimeInUTC(micros, offset int64) int64 {
	if offset != 0 { // 24:00:00Z stays as it is.
		_, micros = FloorDivide(micros-offset, MicrosPerDay)
	}
	return micros
}

func (s *isoText) interval() (Value, bool) {
	s.require(s.take('P') && len(s.rest) > 0)
	months := s.part('Y')*12 + s.part('M')
	days := s.part('W')*7 + s.part('D')
	var seconds, fraction int64
	if s.take('T') {
		s.require(len(s.rest) > 0)
		seconds = s.part('H')*3600 + s.part('M')*60
		if len(s.rest) > 0 {
			sign := s.sign()
			seconds += sign * s.number(1, 14)
			fraction = sign * s.fraction()
			s.require(s.take('S'))
		}
	}
	v, ok := IntervalOf(months, days, seconds, fraction)
	return v, ok && s.done()
}

// part reads a number if the given unit follows it.
func (s *isoText) part(unit byte) int64 {
	ahead := *s
	n := ahead.sign() * ahead.number(1, 14)
	if ahead.bad || !ahead.take(unit) {
		return 0
	}
	*s = ahead
	return n
}

// IntervalOf makes an Interval, and reports whether its parts are within range.
func IntervalOf(months, days, seconds, nanos int64) (Value, bool) {
	micros, nanos := FloorDivide(nanos, 1000)
	micros, ok := ScaledSum(seconds, MicrosPerSecond, micros)
	ok = ok && min(months, days) >= math.MinInt32 && max(months, days) <= math.MaxInt32
	return IntervalValue(int32(months), int32(days), micros, int(nanos)), ok
}

func isDigit(c byte) bool { return c >= '0' && c <= '9' }
