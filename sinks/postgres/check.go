package postgres

import (
	"bytes"
	"errors"
	"strconv"

	"github.com/driftgate/driftgate/internal/printed"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/sqlgen"
)

// PostgreSQL's ranges. Days count from 1970. Its last timestamp is beyond what a Value holds.
const (
	firstDay          = -2_440_588
	lastDay           = 2_145_042_905
	microsPerDay      = 86_400_000_000
	maxWholeDigits    = 131_072
	maxFractionDigits = 16_383
)

var (
	errNUL       = errors.New("PostgreSQL cannot store a NUL character in text")
	errJSONNUL   = errors.New(`PostgreSQL cannot store \u0000 in jsonb`)
	errSurrogate = errors.New("PostgreSQL cannot store half of a surrogate pair in jsonb")
	errNumber    = errors.New("the number has more digits than PostgreSQL's numeric holds")
	errInfinite  = errors.New("PostgreSQL cannot store infinity in a numeric that has a precision")
	errCalendar  = errors.New("the date is outside PostgreSQL's range, 4714 BC to 5874897 AD")
	errClock     = errors.New("the time is outside PostgreSQL's range, 00:00 to 24:00")
)

func (d dialect) Check(c sinks.Column) func(schemas.Value) error {
	switch t := c.Type; {
	case t.Of != "":
		return printed.CheckArray(t, d.Check(sinks.Column{Type: t.Element()}))
	case t.Kind == schemas.JSON && !t.Verbatim:
		return checkJSONB
	case t.Kind == schemas.Text, t.Kind == schemas.JSON, t.Kind == schemas.Other:
		return checkText
	case t.Kind == schemas.Decimal && t.Size > 0:
		return checkFinite
	case t.Kind == schemas.Decimal:
		return func(v schemas.Value) error { return checkNumber(v.Bytes()) }
	case t.Kind == schemas.Date:
		return sqlgen.CheckRange(firstDay, lastDay, true, errCalendar)
	case t.Kind == schemas.Timestamp, t.Kind == schemas.TimestampTZ:
		return sqlgen.CheckRange(firstDay*microsPerDay, schemas.Infinity, true, errCalendar)
	case t.Kind == schemas.Time, t.Kind == schemas.TimeTZ:
		return sqlgen.CheckRange(0, microsPerDay, false, errClock)
	}
	return nil
}

func checkText(v schemas.Value) error {
	if bytes.IndexByte(v.Bytes(), 0) >= 0 {
		return errNUL
	}
	return nil
}

func checkFinite(v schemas.Value) error {
	if bytes.HasSuffix(v.Bytes(), []byte("Infinity")) {
		return errInfinite
	}
	return nil
}

// checkNumber takes a decimal, or a number as JSON writes it.
func checkNumber(number []byte) error {
	exponent := int64(0)
	if at := bytes.IndexAny(number, "eE"); at >= 0 {
		var err error
		if exponent, err = strconv.ParseInt(string(number[at+1:]), 10, 31); err != nil {
			return errNumber
		}
		number = number[:at]
	}
	whole, fraction, _ := bytes.Cut(bytes.TrimLeft(number, "-0"), []byte("."))
	digits := len(whole)
	if digits == 0 {
		digits = len(bytes.TrimLeft(fraction, "0")) - len(fraction)
	}
	zero := len(whole) == 0 && digits == -len(fraction)
	if !zero && int64(digits)+exponent > maxWholeDigits || int64(len(fraction))-exponent > maxFractionDigits {
		return errNumber
	}
	return nil
}

// checkJSONB finds what is valid JSON and yet refused by jsonb.
func checkJSONB(v schemas.Value) error {
	var err error
	for rest := v.Bytes(); len(rest) > 0 && err == nil; {
		switch c := rest[0]; {
		case c == '"':
			rest, err = checkJSONString(rest[1:])
		case '0' <= c && c <= '9':
			after := bytes.TrimLeft(rest, "0123456789.eE+-")
			rest, err = after, checkNumber(rest[:len(rest)-len(after)])
		default:
			rest = rest[1:]
		}
	}
	return err
}

// checkJSONString reads past a string's closing quote, and returns what follows.
func checkJSONString(s []byte) ([]byte, error) {
	for i := 0; i < len(s); i++ {
		if s[i] == '"' {
			return s[i+1:], nil
		}
		if s[i] != '\\' {
			continue
		}
		switch unit := escapedUnit(s[i:]); {
		case unit == 0:
			return nil, errJSONNUL
		case unit&^0x3ff == 0xd800 && escapedUnit(s[i+6:])&^0x3ff == 0xdc00:
			i += 11
		case unit&^0x7ff == 0xd800:
			return nil, errSurrogate
		default:
			i++
		}
	}
	return nil, nil
}

// escapedUnit returns the number of the \uXXXX at the start of s, or -1.
func escapedUnit(s []byte) int {
	if len(s) < 6 || s[0] != '\\' || s[1] != 'u' {
		return -1
	}
	unit, err := strconv.ParseUint(string(s[2:6]), 16, 16)
	if err != nil {
		return -1
	}
	return int(unit)
}
