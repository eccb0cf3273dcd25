package mirror

import (
	"bytes"
	"hash/maphash"
	"math"
	"regexp"
	"strings"
	"unsafe"

	"github.com/tidwall/gjson"

	"github.com/driftgate/driftgate/internal/printed"
	"github.com/driftgate/driftgate/processor/internal/wire"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sources/database"
)

// digester gives two Present values of a destination's column one digest if they mean the same, however each is spelt.
type digester func(v schemas.Value) uint64

// The digests of NULL, and of a value that the destination cannot hold.
const (
	nullDigest uint64 = iota
	unfitDigest
)

var seed = maphash.MakeSeed()

func mix(a, b uint64) uint64 { return maphash.Comparable(seed, [2]uint64{a, b}) }

func digestBytes(v schemas.Value) uint64 { return maphash.Bytes(seed, v.Bytes()) }

// digesterOf takes the column at the source too, since a warehouse stores as text what it has no type for.
func digesterOf(stored sinks.Column, meaning database.Column) digester {
	kind := stored.Type.Kind
	asText := kind == schemas.Text || kind == schemas.Other
	if asText {
		kind = meaning.Type.Kind
	}
	switch {
	case kind == schemas.JSON && meaning.Type.Verbatim && (asText || stored.Type.Verbatim):
		return digestBytes
	case kind == schemas.JSON:
		numbers := meaning.Element != nil && meaning.Element.Kind == schemas.Decimal
		return func(v schemas.Value) uint64 { return digestJSON(parseJSON(v), numbers) }
	case kind == schemas.Decimal:
		return func(v schemas.Value) uint64 { return maphash.Bytes(seed, wire.Unpadded(v.Bytes())) }
	case kind == schemas.Bits: // Debezium drops the zeros that a varbit begins with.
		return func(v schemas.Value) uint64 { return maphash.Bytes(seed, bytes.TrimLeft(v.Bytes(), "0")) }
	case kind == schemas.Interval && asText:
		return parsed(meaning.Type, digestInterval)
	case kind == schemas.Interval:
		return digestInterval
	case meaning.Native == "tstzrange":
		return digestTimeRange
	case strings.HasPrefix(stored.Native, "character("): // An adopted column pads its text.
		return func(v schemas.Value) uint64 { return maphash.Bytes(seed, bytes.TrimRight(v.Bytes(), " ")) }
	case asText || kind == schemas.Bytes || kind == schemas.UUID:
		return digestBytes
	case kind == schemas.Float:
		return digestFloat
	}
	return func(v schemas.Value) uint64 { return mix(uint64(v.Int()), uint64(v.Nanos())) }
}

func parsed(t schemas.Type, digest digester) digester {
	return func(text schemas.Value) uint64 {
		if v, err := schemas.ParseInto(t, text.Bytes(), new(schemas.Arena)); err == nil {
			return digest(v)
		}
		return digestBytes(text)
	}
}

func digestFloat(v schemas.Value) uint64 {
	if f := v.Float(); !math.IsNaN(f) {
		return mix(math.Float64bits(f+0), 0) // That makes 0 of -0.
	}
	return mix(0, 1)
}

// digestInterval counts a month as Debezium does by default, when it sends only microseconds.
func digestInterval(v schemas.Value) uint64 {
	const day = 86_400_000_000
	const month = day * 365.25 / 12
	return mix(uint64(int64(v.Months())*month+int64(v.Days())*day+v.Int()), uint64(v.Nanos()))
}

var quotedTime = regexp.MustCompile(`"[^"]*"`)

// digestTimeRange puts the bounds in UTC, since the connector's session may print them in any zone.
func digestTimeRange(v schemas.Value) uint64 {
	t := schemas.Type{Kind: schemas.TimestampTZ}
	return maphash.Bytes(seed, quotedTime.ReplaceAllFunc(v.Bytes(), func(quoted []byte) []byte {
		if bound, err := printed.Parse(t, bytes.Trim(quoted, `"`), new(schemas.Arena)); err == nil {
			return schemas.AppendFormat(nil, t, bound)
		}
		return quoted
	}))
}

// parseJSON does not copy the value, so the result lasts only as long.
func parseJSON(v schemas.Value) gjson.Result {
	return gjson.Parse(unsafe.String(unsafe.SliceData(v.Bytes()), len(v.Bytes())))
}

var anyDecimal = schemas.Type{Kind: schemas.Decimal}

// digestJSON disregards spacing, escapes, the order of keys and how a number is written. With numbers, a string of digits is a number too.
func digestJSON(j gjson.Result, numbers bool) (digest uint64) {
	switch {
	case j.IsObject():
		j.ForEach(func(key, value gjson.Result) bool {
			digest += mix(maphash.String(seed, key.Str), digestJSON(value, numbers))
			return true
		})
		return mix('{', digest)
	case j.IsArray():
		j.ForEach(func(_, value gjson.Result) bool {
			digest = mix(digest, digestJSON(value, numbers))
			return true
		})
		return mix('[', digest)
	case j.Type == gjson.Number || j.Type == gjson.String && numbers:
		if v, err := schemas.ParseInto(anyDecimal, []byte(strings.Trim(j.Raw, `"`)), new(schemas.Arena)); err == nil {
			return mix('0', maphash.Bytes(seed, wire.Unpadded(v.Bytes())))
		}
	}
	return mix(uint64(j.Type), maphash.String(seed, j.String()))
}
