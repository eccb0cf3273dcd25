package codec

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/driftgate/driftgate/schemas/internal/avro"
	"github.com/driftgate/driftgate/schemas/internal/debezium"
	"github.com/driftgate/driftgate/schemas/internal/scalar"
)

// temporalForm is one way to send a date, time, timestamp or interval.
type temporalForm struct {
	kind scalar.Kind
	wire avro.Type
	// digits is how many places after the second the form has room for.
	digits int
}

// temporalForms is keyed by connect.name or by Avro's logical type.
var temporalForms = map[string]temporalForm{
	debezium.TimePrefix + "Date":                     {scalar.Date, avro.Int, 0},
	debezium.TimePrefix + "Time":                     {scalar.Time, avro.Int, 3},
	debezium.TimePrefix + "MicroTime":                {scalar.Time, avro.Long, 6},
	debezium.TimePrefix + "NanoTime":                 {scalar.Time, avro.Long, 9},
	debezium.TimePrefix + "Timestamp":                {scalar.Timestamp, avro.Long, 3},
	debezium.TimePrefix + "MicroTimestamp":           {scalar.Timestamp, avro.Long, 6},
	debezium.TimePrefix + "NanoTimestamp":            {scalar.Timestamp, avro.Long, 9},
	debezium.TimePrefix + "MicroDuration":            {scalar.Interval, avro.Long, 6},
	debezium.TimePrefix + "NanoDuration":             {scalar.Interval, avro.Long, 9},
	debezium.TimePrefix + "IsoDate":                  {scalar.Date, avro.String, 0},
	debezium.TimePrefix + "IsoTime":                  {scalar.Time, avro.String, 9},
	debezium.TimePrefix + "IsoTimestamp":             {scalar.Timestamp, avro.String, 9},
	debezium.TimePrefix + "ZonedTime":                {scalar.TimeTZ, avro.String, 9},
	debezium.TimePrefix + "ZonedTimestamp":           {scalar.TimestampTZ, avro.String, 9},
	debezium.TimePrefix + "Interval":                 {scalar.Interval, avro.String, 9},
	debezium.TimePrefix + "StructuredDate":           {scalar.Date, avro.Record, 0},
	debezium.TimePrefix + "StructuredTime":           {scalar.Time, avro.Record, 9},
	debezium.TimePrefix + "StructuredTimestamp":      {scalar.Timestamp, avro.Record, 9},
	debezium.TimePrefix + "StructuredZonedTime":      {scalar.TimeTZ, avro.Record, 9},
	debezium.TimePrefix + "StructuredZonedTimestamp": {scalar.TimestampTZ, avro.Record, 9},
	debezium.TimePrefix + "StructuredDuration":       {scalar.Interval, avro.Record, 9},
	debezium.ConnectPrefix + "Date":                  {scalar.Date, avro.Int, 0},
	debezium.ConnectPrefix + "Time":                  {scalar.Time, avro.Int, 3},
	debezium.ConnectPrefix + "Timestamp":             {scalar.Timestamp, avro.Long, 3},
	"date":                                           {scalar.Date, avro.Int, 0},
	"time-millis":                                    {scalar.Time, avro.Int, 3},
	"time-micros":                                    {scalar.Time, avro.Long, 6},
	"timestamp-millis":                               {scalar.TimestampTZ, avro.Long, 3},
	"timestamp-micros":                               {scalar.TimestampTZ, avro.Long, 6},
	"timestamp-nanos":                                {scalar.TimestampTZ, avro.Long, 9},
	"local-timestamp-millis":                         {scalar.Timestamp, avro.Long, 3},
	"local-timestamp-micros":                         {scalar.Timestamp, avro.Long, 6},
	"local-timestamp-nanos":                          {scalar.Timestamp, avro.Long, 9},
}

var (
	errFarTime    = errors.New("a time is more than 292,000 years from 1970")
	errOutsideDay = errors.New("a time of day lies outside 00:00 to 24:00")
)

// connectForm allows for the precision and the column that some versions of
// Debezium add to a structured form's name.
func connectForm(meaning string) (temporalForm, bool) {
	meaning, _, _ = strings.Cut(meaning, "SourceColumn")
	meaning, precision, _ := strings.Cut(meaning, "Precision")
	form, ok := temporalForms[meaning]
	if digits, err := strconv.Atoi(precision); err == nil && digits >= 0 && form.wire == avro.Record {
		form.digits = min(form.digits, digits)
	}
	return form, ok
}

func (t *Chooser) temporal(n *avro.Node, o debezium.Origin) (Codec, bool) {
	form, fromConnect := connectForm(n.Name)
	if !fromConnect {
		form = temporalForms[n.LogicalType]
	}
	if form.kind == "" || form.wire != n.Type {
		return Codec{}, false
	}
	if form.kind == scalar.TimestampTZ && fromConnect && (t.Connector == debezium.SQLServer || o.Is("DATETIMEOFFSET")) {
		return offsetTextCodec(n)
	}
	c, ok := Codec{Type: t.temporalType(form, o, fromConnect)}, true
	switch {
	case n.Type == avro.Record:
		c.Read, ok = structuredReader(n, c.Kind)
	case n.Type == avro.String:
		c.Read = isoReader(form.kind)
	case c.Kind == scalar.Date:
		c.Read = dayReader(fromConnect)
	default:
		c.Read = countReader(c.Kind, form.digits, fromConnect)
	}
	if c.Scale < form.digits || n.Type == avro.Record && c.HasSeconds() {
		c.Read = withinScale(c)
	}
	return c, ok
}

func (t *Chooser) temporalType(form temporalForm, o debezium.Origin, fromConnect bool) scalar.Type {
	result := scalar.Type{Kind: form.kind, Scale: form.digits}
	if !fromConnect {
		return result
	}
	if form.kind == scalar.Time && t.Connector == debezium.MySQL { // Its TIME runs from -838 to 838 hours.
		result.Kind = scalar.Interval
	}
	result.Scale = min(result.Scale, t.Connector.SecondDigits())
	if digits, ok := o.SecondDigits(t.Connector); ok {
		result.Scale = min(result.Scale, digits)
	} else if t.Connector == debezium.UnknownConnector && form.wire != avro.Long {
		result.Scale = min(result.Scale, 6) // The form tells nothing, and most sources and sinks stop here.
	}
	return result
}

// withinScale keeps a sink from rounding a value that is finer than its type says.
func withinScale(inner Codec) func(*Cursor) scalar.Value {
	unit := scalar.PowersOfTen[9-inner.Scale]
	return func(c *Cursor) scalar.Value {
		v := inner.Read(c)
		if (v.Int()%scalar.MicrosPerSecond*1000+int64(v.Nanos()))%unit != 0 {
			_, err := scalar.Fit(inner.Type, v)
			c.Check(err)
		}
		return v
	}
}

// dayReader knows the numbers that PostgreSQL's infinite dates overflow to.
func dayReader(fromConnect bool) func(*Cursor) scalar.Value {
	return func(c *Cursor) scalar.Value {
		switch days := c.Int(); {
		case fromConnect && (days == 2146033979 || days == -2147472692):
			return scalar.IntValue(scalar.Infinity)
		case fromConnect && days == -2147472691:
			return scalar.IntValue(scalar.NegativeInfinity)
		default:
			return scalar.IntValue(days)
		}
	}
}

func countReader(kind scalar.Kind, digits int, fromConnect bool) func(*Cursor) scalar.Value {
	mayBeInfinite := fromConnect && kind == scalar.Timestamp
	return func(c *Cursor) scalar.Value {
		n := c.Long()
		if mayBeInfinite && (n > 9e15 || n < -9e15) {
			if infinity, ok := infiniteCount(n, digits); ok {
				return scalar.IntValue(infinity)
			}
		}
		var nanos int64
		switch digits {
		case 3:
			c.Require(n <= math.MaxInt64/1000 && n >= math.MinInt64/1000, errFarTime)
			n *= 1000
		case 9:
			n, nanos = scalar.FloorDivide(n, 1000)
		}
		c.Require(kind != scalar.Time || n >= 0 && n+min(nanos, 1) <= scalar.MicrosPerDay, errOutsideDay)
		return scalar.TimeValue(n, int(nanos))
	}
}

// infiniteCount knows the numbers that Debezium's versions send for an infinite timestamp.
func infiniteCount(n int64, digits int) (int64, bool) {
	const driverMax, driverMin = 9223372036825200000, -9223372036832400000
	switch {
	case n == math.MaxInt64, n == driverMax && digits < 9, n == driverMax/1000 && digits == 3:
		return scalar.Infinity, true
	case n == math.MinInt64, n == driverMin && digits < 9, n == driverMin/1000 && digits == 3:
		return scalar.NegativeInfinity, true
	}
	return 0, false
}

func isoReader(kind scalar.Kind) func(*Cursor) scalar.Value {
	errText := fmt.Errorf("the text is not an ISO 8601 %s within range", kind)
	highest, lowest := []byte("+292278994-"), []byte("-292275055-")
	if kind == scalar.Date {
		highest, lowest = []byte("+5877611-"), []byte("-5877611-")
	}
	mayBeInfinite := kind == scalar.Date || kind == scalar.Timestamp || kind == scalar.TimestampTZ
	return func(c *Cursor) scalar.Value {
		text := c.Bytes()
		switch {
		case mayBeInfinite && bytes.HasPrefix(text, highest):
			return scalar.IntValue(scalar.Infinity)
		case mayBeInfinite && bytes.HasPrefix(text, lowest):
			return scalar.IntValue(scalar.NegativeInfinity)
		case kind != scalar.TimeTZ && kind != scalar.TimestampTZ: // Debezium writes a Z even where there is no zone.
			text = bytes.TrimSuffix(text, []byte("Z"))
		}
		v, ok := scalar.ParseTemporal(kind, text)
		c.Require(ok, errText)
		return v
	}
}
