package wire

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"math"
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/driftgate/driftgate/schemas"
)

// Converter changes a Present value. Its errors name the kind of value, and never the value.
type Converter func(schemas.Value, *schemas.Arena) (schemas.Value, error)

// Adapter takes a column's values from the source's type to the one on the wire.
type Adapter struct {
	// Send is nil where the two are alike.
	Send Converter
	// Undo is the way back, for a key. Lossy is set if there is none, since two values may be sent alike.
	Undo  Converter
	Lossy bool
}

// Adapt reports false if no setting of Debezium's own sends the one type as the other. binary is as in Settings.
func Adapt(from, to schemas.Type, binary string) (a Adapter, known bool) {
	is := func(a, b schemas.Kind) bool { return from.Kind == a && to.Kind == b }
	switch {
	case from.Kind == to.Kind && isTimed(from.Kind) && to.Scale < from.Scale:
		return Adapter{Send: cutTo(to.Scale), Lossy: true}, true
	case is(schemas.Decimal, schemas.Decimal) && to.Size == 0 && from.Size == 0:
		return Adapter{Send: unpadded}, true
	case from.Kind == to.Kind, is(schemas.Decimal, schemas.Int), is(schemas.Int, schemas.Decimal):
		return Adapter{Send: schemas.Converter(from, to), Undo: schemas.Converter(to, from)}, true
	case is(schemas.Interval, schemas.Time): // MySQL's TIME, in a flattened record
		return Adapter{Send: withinADay}, true
	case is(schemas.Decimal, schemas.Text):
		return Adapter{Send: decimalText, Undo: schemas.Converter(to, from)}, true
	case is(schemas.Decimal, schemas.Float):
		return Adapter{Send: nearestDouble, Lossy: true}, true
	case is(schemas.Int, schemas.Bool):
		return Adapter{Send: func(v schemas.Value, _ *schemas.Arena) (schemas.Value, error) { return truth(v.Int() != 0), nil }}, true
	case is(schemas.Bits, schemas.Bool):
		return Adapter{Send: func(v schemas.Value, _ *schemas.Arena) (schemas.Value, error) {
			return truth(string(v.Bytes()) == "1"), nil
		}, Undo: bit}, true
	case is(schemas.Bytes, schemas.Text):
		e, known := encodings[binary]
		return Adapter{Send: e.send, Undo: e.undo}, known
	}
	return a, false
}

func isTimed(kind schemas.Kind) bool {
	return kind == schemas.Time || kind == schemas.Timestamp || kind == schemas.Interval
}

// cutTo is what time.precision.mode=connect does.
func cutTo(digits int) Converter {
	unit := int64(math.Pow10(6 - digits))
	return func(v schemas.Value, _ *schemas.Arena) (schemas.Value, error) {
		micros := v.Int()
		if micros == schemas.Infinity || micros == schemas.NegativeInfinity {
			return v, nil
		}
		return schemas.IntervalValue(v.Months(), v.Days(), micros-(micros%unit+unit)%unit, 0), nil
	}
}

// Unpadded returns a decimal's digits without the zeros that end its fraction.
func Unpadded(digits []byte) []byte {
	if bytes.IndexByte(digits, '.') < 0 {
		return digits
	}
	return bytes.TrimSuffix(bytes.TrimRight(digits, "0"), []byte("."))
}

func unpadded(v schemas.Value, _ *schemas.Arena) (schemas.Value, error) {
	return schemas.BytesValue(Unpadded(v.Bytes())), nil
}

func withinADay(v schemas.Value, _ *schemas.Arena) (schemas.Value, error) {
	const day = 24 * 3600 * 1e6
	if v.Int() < 0 || v.Int() > day {
		return v, errors.New("a time outside a day does not fit time")
	}
	return v, nil
}

var specialDecimals = map[string]string{"NaN": "NAN", "Infinity": "POSITIVE_INFINITY", "-Infinity": "NEGATIVE_INFINITY"}

func decimalText(v schemas.Value, _ *schemas.Arena) (schemas.Value, error) {
	if word, special := specialDecimals[string(v.Bytes())]; special {
		return schemas.BytesValue([]byte(word)), nil
	}
	return v, nil
}

func nearestDouble(v schemas.Value, _ *schemas.Arena) (schemas.Value, error) {
	f, _ := strconv.ParseFloat(string(v.Bytes()), 64) // A number out of range gives an infinity, as in Java.
	return schemas.FloatValue(f), nil
}

func truth(b bool) schemas.Value {
	if b {
		return schemas.IntValue(1)
	}
	return schemas.IntValue(0)
}

func bit(v schemas.Value, _ *schemas.Arena) (schemas.Value, error) {
	return schemas.BytesValue(strconv.AppendInt(nil, v.Int(), 2)), nil
}

// encoding is one of binary.handling.mode's.
type encoding struct {
	encode func(dst, src []byte) []byte
	decode func(dst, src []byte) ([]byte, error)
}

var encodings = map[string]encoding{
	"hex":             {hex.AppendEncode, hex.AppendDecode},
	"base64":          {base64.StdEncoding.AppendEncode, base64.StdEncoding.AppendDecode},
	"base64-url-safe": {base64.URLEncoding.AppendEncode, base64.URLEncoding.AppendDecode},
}

func (e encoding) send(v schemas.Value, _ *schemas.Arena) (schemas.Value, error) {
	return schemas.BytesValue(e.encode(nil, v.Bytes())), nil
}

func (e encoding) undo(v schemas.Value, _ *schemas.Arena) (schemas.Value, error) {
	raw, err := e.decode(nil, v.Bytes())
	if err != nil {
		return v, errors.New("the text is not encoded binary")
	}
	return schemas.BytesValue(raw), nil
}

// Part returns a field of a JSON value, or with no field the value itself, as a value of a type.
func Part(whole gjson.Result, field string, t schemas.Type, arena *schemas.Arena) (schemas.Value, error) {
	if field != "" {
		whole = whole.Get(field)
	}
	switch {
	case whole.Type == gjson.Null:
		return schemas.Value{}, nil
	case t.Kind == schemas.Bytes:
		return encodings["base64"].undo(schemas.BytesValue([]byte(whole.Str)), arena)
	case whole.Type == gjson.String && t.Kind != schemas.JSON:
		return schemas.Parse(t, whole.Str)
	case whole.Type == gjson.JSON && t.Kind != schemas.JSON:
		return schemas.Value{}, errors.New("an array of several dimensions does not fit a child table")
	}
	return schemas.Parse(t, whole.Raw)
}
