package postgres

import (
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/driftgate/driftgate/internal/jsonform"
	"github.com/driftgate/driftgate/internal/printed"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sources/database"
	"github.com/driftgate/driftgate/sources/internal/textrow"
)

var fixedTypes = map[string]schemas.Type{
	"bool": {Kind: schemas.Bool}, "int2": {Kind: schemas.Int, Size: 16}, "int4": {Kind: schemas.Int, Size: 32},
	"int8": {Kind: schemas.Int, Size: 64}, "oid": {Kind: schemas.Int, Size: 64},
	"float4": {Kind: schemas.Float, Size: 32}, "float8": {Kind: schemas.Float, Size: 64}, "money": {Kind: schemas.Decimal, Size: 19, Scale: 2},
	"bytea": {Kind: schemas.Bytes}, "uuid": {Kind: schemas.UUID}, "date": {Kind: schemas.Date}, "json": {Kind: schemas.JSON, Verbatim: true},
	"jsonb": {Kind: schemas.JSON}, "hstore": {Kind: schemas.JSON}, "point": {Kind: schemas.JSON},
}

// asPrinted are the types that Debezium sends as the text that the server prints.
var asPrinted = []string{
	"text", "citext", "name", "enum", "xml", "ltree", "tsvector", "inet", "cidr", "macaddr", "macaddr8",
	"int4range", "int8range", "numrange", "daterange", "tsrange", "tstzrange",
}

var withSeconds = map[string]schemas.Kind{
	"time": schemas.Time, "timetz": schemas.TimeTZ, "timestamp": schemas.Timestamp, "timestamptz": schemas.TimestampTZ, "interval": schemas.Interval,
}

// casts has the types whose own text is not read.
var casts = map[string]string{"money": "numeric", "hstore": "jsonb", "money[]": "numeric[]", "hstore[]": "jsonb[]"}

// typeOf maps a base type and its modifier, which is -1 if there is none. It is zero for a type that is not read.
func typeOf(name string, modifier int) schemas.Type {
	const header, mostSecondDigits = 4, 6
	switch name {
	case "varchar", "bpchar":
		return schemas.Type{Kind: schemas.Text, Size: max(modifier-header, 0)}
	case "bit", "varbit":
		return schemas.Type{Kind: schemas.Bits, Size: max(modifier, 0)}
	case "numeric":
		bounds := max(modifier-header, 0)
		digits, scale := bounds>>16, (bounds&0x7ff^0x400)-0x400
		return schemas.Type{Kind: schemas.Decimal, Size: max(digits, scale, digits-scale), Scale: max(scale, 0), NaN: true}
	}
	if kind, ok := withSeconds[name]; ok {
		return schemas.Type{Kind: kind, Scale: min(modifier&0xffff, mostSecondDigits)}
	}
	if slices.Contains(asPrinted, name) {
		return schemas.Type{Kind: schemas.Text}
	}
	return fixedTypes[name]
}

func newParser(c database.Column) textrow.Parser {
	switch {
	case c.Element != nil:
		return arrayParser(*c.Element, newParser(database.Column{Type: *c.Element, Native: c.Native[:len(c.Native)-len("[]")]}))
	case c.Native == "point":
		return parsePoint
	}
	return func(text []byte, arena *schemas.Arena) (schemas.Value, error) {
		return printed.Parse(c.Type, text, arena)
	}
}

func parsePoint(text []byte, _ *schemas.Arena) (schemas.Value, error) {
	var p pgtype.Point
	if p.Scan(string(text)) != nil {
		return schemas.Value{}, errors.New("the text is not a point")
	}
	return schemas.BytesValue(jsonform.Point(p.P.X, p.P.Y, 0)), nil
}

func arrayParser(element schemas.Type, parse textrow.Parser) textrow.Parser {
	types := pgtype.NewMap()
	return func(text []byte, arena *schemas.Arena) (schemas.Value, error) {
		var array pgtype.Array[*string]
		if types.Scan(pgtype.TextArrayOID, pgtype.TextFormatCode, text, &array) != nil {
			return schemas.Value{}, errors.New("the text is not an array")
		}
		values := make([]schemas.Value, len(array.Elements))
		for i, item := range array.Elements {
			if item == nil {
				continue
			}
			var err error
			if values[i], err = parse([]byte(*item), arena); err != nil {
				return schemas.Value{}, fmt.Errorf("an element: %w", err)
			}
		}
		return schemas.BytesValue(appendArray(nil, element, values, array.Dims)), nil
	}
}

func appendArray(b []byte, element schemas.Type, values []schemas.Value, dimensions []pgtype.ArrayDimension) []byte {
	if len(values) == 0 {
		return append(b, "[]"...)
	}
	if len(dimensions) == 0 {
		return jsonform.Append(b, element, values[0])
	}
	separator := byte('[')
	for part := range slices.Chunk(values, len(values)/int(dimensions[0].Length)) {
		b = appendArray(append(b, separator), element, part, dimensions[1:])
		separator = ','
	}
	return append(b, ']')
}
