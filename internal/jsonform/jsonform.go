// Package jsonform writes a source's arrays and geometries as the JSON that the gate makes of Debezium's values.
package jsonform

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"math"
	"strconv"

	"github.com/driftgate/driftgate/schemas"
)

// Append adds one element.
func Append(b []byte, t schemas.Type, v schemas.Value) []byte {
	if v.State() != schemas.Present {
		return append(b, "null"...)
	}
	text := schemas.AppendFormat(nil, t, v)
	switch t.Kind {
	case schemas.Bytes:
		text = base64.StdEncoding.AppendEncode(nil, v.Bytes())
	case schemas.Bool, schemas.Int, schemas.JSON:
		return append(b, text...)
	case schemas.Decimal, schemas.Float:
		if last := text[len(text)-1]; last >= '0' && last <= '9' { // NaN and the infinities are strings.
			return append(b, text...)
		}
	}
	quoted, _ := json.Marshal(string(text)) // text always encodes
	return append(b, quoted...)
}

const (
	littleEndian = 1
	pointType    = 1
	// headerBytes are those of well-known binary's byte order and type.
	headerBytes = 5
)

// Point returns a point, which Debezium gives its coordinates too. An srid of 0 is none.
func Point(x, y float64, srid uint32) []byte {
	wkb := binary.LittleEndian.AppendUint32([]byte{littleEndian}, pointType)
	wkb = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(wkb, math.Float64bits(x)), math.Float64bits(y))
	double := schemas.Type{Kind: schemas.Float, Size: 64}
	b := Append([]byte(`{"x":`), double, schemas.FloatValue(x))
	b = Append(append(b, `,"y":`...), double, schemas.FloatValue(y))
	return appendGeometry(append(b, ','), wkb, srid)
}

// PointOf is Point for little-endian well-known binary.
func PointOf(wkb []byte, srid uint32) []byte {
	coordinate := func(i int) float64 { return math.Float64frombits(binary.LittleEndian.Uint64(wkb[headerBytes+8*i:])) }
	return Point(coordinate(0), coordinate(1), srid)
}

// Geometry returns any other shape.
func Geometry(wkb []byte, srid uint32) []byte { return appendGeometry([]byte("{"), wkb, srid) }

func appendGeometry(b, wkb []byte, srid uint32) []byte {
	b = Append(append(b, `"wkb":`...), schemas.Type{Kind: schemas.Bytes}, schemas.BytesValue(wkb))
	if srid == 0 {
		return append(b, `,"srid":null}`...)
	}
	return append(strconv.AppendUint(append(b, `,"srid":`...), uint64(srid), 10), '}')
}
