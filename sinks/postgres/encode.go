package postgres

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/driftgate/driftgate/internal/printed"
	"github.com/driftgate/driftgate/schemas"
)

// PostgreSQL counts time from the year 2000.
const (
	epochDays   = 10_957
	epochMicros = epochDays * microsPerDay
)

var be = binary.BigEndian

// encoder appends a value in PostgreSQL's binary format.
type encoder func(b []byte, v schemas.Value) []byte

// wireType is how values of a type travel.
type wireType struct {
	name          string
	oid, arrayOID uint32
	encode        encoder
}

var wireTypes = map[schemas.Type]wireType{
	{Kind: schemas.Bool}:                 {"boolean", pgtype.BoolOID, pgtype.BoolArrayOID, encodeBool},
	{Kind: schemas.Int, Size: 16}:        {"smallint", pgtype.Int2OID, pgtype.Int2ArrayOID, encodeInt2},
	{Kind: schemas.Int, Size: 32}:        {"integer", pgtype.Int4OID, pgtype.Int4ArrayOID, encodeInt4},
	{Kind: schemas.Int, Size: 64}:        {"bigint", pgtype.Int8OID, pgtype.Int8ArrayOID, encodeInt8},
	{Kind: schemas.Float, Size: 32}:      {"real", pgtype.Float4OID, pgtype.Float4ArrayOID, encodeFloat4},
	{Kind: schemas.Float, Size: 64}:      {"double precision", pgtype.Float8OID, pgtype.Float8ArrayOID, encodeInt8},
	{Kind: schemas.Decimal}:              {"numeric", pgtype.NumericOID, pgtype.NumericArrayOID, encodeNumeric},
	{Kind: schemas.Text}:                 {"text", pgtype.TextOID, pgtype.TextArrayOID, encodeBytes},
	{Kind: schemas.Bytes}:                {"bytea", pgtype.ByteaOID, pgtype.ByteaArrayOID, encodeBytes},
	{Kind: schemas.Bits}:                 {"varbit", pgtype.VarbitOID, pgtype.VarbitArrayOID, encodeBits},
	{Kind: schemas.UUID}:                 {"uuid", pgtype.UUIDOID, pgtype.UUIDArrayOID, encodeUUID},
	{Kind: schemas.JSON}:                 {"jsonb", pgtype.JSONBOID, pgtype.JSONBArrayOID, encodeJSONB},
	{Kind: schemas.JSON, Verbatim: true}: {"json", pgtype.JSONOID, pgtype.JSONArrayOID, encodeBytes},
	{Kind: schemas.Date}:                 {"date", pgtype.DateOID, pgtype.DateArrayOID, encodeDate},
	{Kind: schemas.Time}:                 {"time", pgtype.TimeOID, pgtype.TimeArrayOID, encodeInt8},
	{Kind: schemas.TimeTZ}:               {"timetz", pgtype.TimetzOID, pgtype.TimetzArrayOID, encodeTimeTZ},
	{Kind: schemas.Timestamp}:            {"timestamp", pgtype.TimestampOID, pgtype.TimestampArrayOID, encodeTimestamp},
	{Kind: schemas.TimestampTZ}:          {"timestamptz", pgtype.TimestamptzOID, pgtype.TimestamptzArrayOID, encodeTimestamp},
	{Kind: schemas.Interval}:             {"interval", pgtype.IntervalOID, pgtype.IntervalArrayOID, encodeInterval},
}

// wireOf takes a stored type. Other and arrays travel as text.
func wireOf(t schemas.Type) wireType {
	if t.Of != "" {
		wire := wireTypes[schemas.Type{Kind: schemas.Text}]
		wire.encode = func(b []byte, v schemas.Value) []byte { return append(b, printed.ForPostgres(t, v)...) }
		return wire
	}
	family := schemas.Type{Kind: t.Kind, Verbatim: t.Verbatim}
	if t.Kind == schemas.Int || t.Kind == schemas.Float {
		family.Size = t.Size
	}
	if wire, ok := wireTypes[family]; ok {
		return wire
	}
	return wireTypes[schemas.Type{Kind: schemas.Text}]
}

// appendCell appends a length and a value, as both COPY and arrays have them.
func appendCell(b []byte, encode encoder, v schemas.Value) []byte {
	b = append(b, 0xff, 0xff, 0xff, 0xff) // NULL
	if v.State() != schemas.Present {
		return b
	}
	start := len(b)
	b = encode(b, v)
	be.PutUint32(b[start-4:], uint32(len(b)-start))
	return b
}

func encodeBool(b []byte, v schemas.Value) []byte  { return append(b, byte(v.Int())) }
func encodeInt2(b []byte, v schemas.Value) []byte  { return be.AppendUint16(b, uint16(v.Int())) }
func encodeInt4(b []byte, v schemas.Value) []byte  { return be.AppendUint32(b, uint32(v.Int())) }
func encodeInt8(b []byte, v schemas.Value) []byte  { return be.AppendUint64(b, uint64(v.Int())) }
func encodeBytes(b []byte, v schemas.Value) []byte { return append(b, v.Bytes()...) }
func encodeJSONB(b []byte, v schemas.Value) []byte { return append(append(b, 1), v.Bytes()...) }

func encodeFloat4(b []byte, v schemas.Value) []byte {
	return be.AppendUint32(b, math.Float32bits(float32(v.Float())))
}

func encodeTimeTZ(b []byte, v schemas.Value) []byte { return be.AppendUint32(encodeInt8(b, v), 0) }

func encodeInterval(b []byte, v schemas.Value) []byte {
	return be.AppendUint32(be.AppendUint32(encodeInt8(b, v), uint32(v.Days())), uint32(v.Months()))
}

func encodeDate(b []byte, v schemas.Value) []byte {
	days := v.Int() - epochDays
	switch v.Int() {
	case schemas.Infinity:
		days = math.MaxInt32
	case schemas.NegativeInfinity:
		days = math.MinInt32
	}
	return be.AppendUint32(b, uint32(days))
}

func encodeTimestamp(b []byte, v schemas.Value) []byte {
	micros := v.Int()
	if micros != schemas.Infinity && micros != schemas.NegativeInfinity {
		micros -= epochMicros
	}
	return be.AppendUint64(b, uint64(micros))
}

// encodeUUID leaves a malformed value short, which the server refuses.
func encodeUUID(b []byte, v schemas.Value) []byte {
	for group := range bytes.SplitSeq(v.Bytes(), []byte("-")) {
		b, _ = hex.AppendDecode(b, group)
	}
	return b
}

func encodeBits(b []byte, v schemas.Value) []byte {
	b = be.AppendUint32(b, uint32(len(v.Bytes())))
	for i, digit := range v.Bytes() {
		if i%8 == 0 {
			b = append(b, 0)
		}
		b[len(b)-1] |= (digit & 1) << (7 - i%8)
	}
	return b
}

// The signs of a numeric.
const (
	numericNegative         = 0x4000
	numericNaN              = 0xc000
	numericInfinity         = 0xd000
	numericNegativeInfinity = 0xf000
)

// encodeNumeric writes a header, then groups of four digits counted from the point.
func encodeNumeric(b []byte, v schemas.Value) []byte {
	switch string(v.Bytes()) {
	case "NaN":
		return appendNumericHeader(b, 0, 0, numericNaN, 0)
	case "Infinity":
		return appendNumericHeader(b, 0, 0, numericInfinity, 0)
	case "-Infinity":
		return appendNumericHeader(b, 0, 0, numericNegativeInfinity, 0)
	}
	digits, sign := v.Bytes(), 0
	if len(digits) > 0 && digits[0] == '-' {
		digits, sign = digits[1:], numericNegative
	}
	whole, fraction := digits, digits[:0]
	if point := bytes.IndexByte(digits, '.'); point >= 0 {
		whole, fraction = digits[:point], digits[point+1:]
	}
	groups := (len(whole) + 3) / 4
	b = appendNumericHeader(b, groups+(len(fraction)+3)/4, groups-1, sign, len(fraction))
	return appendGroups(appendGroups(b, whole, len(whole)-4*groups), fraction, 0)
}

func appendNumericHeader(b []byte, groups, weight, sign, scale int) []byte {
	return be.AppendUint64(b, uint64(groups)<<48|uint64(uint16(weight))<<32|uint64(sign)<<16|uint64(scale))
}

// appendGroups reads from start, and takes places outside digits for zeros.
func appendGroups(b, digits []byte, start int) []byte {
	for ; start < len(digits); start += 4 {
		var group uint16
		for i := start; i < start+4; i++ {
			group *= 10
			if i >= 0 && i < len(digits) {
				group += uint16(digits[i] - '0')
			}
		}
		b = be.AppendUint16(b, group)
	}
	return b
}
