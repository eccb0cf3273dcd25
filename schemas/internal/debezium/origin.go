package debezium

import (
	"slices"
	"strconv"
	"strings"

	"github.com/driftgate/driftgate/schemas/internal/avro"
	"github.com/driftgate/driftgate/schemas/internal/scalar"
)

// Origin is what Debezium's type propagation says of a column. It is zero without that.
type Origin struct {
	Name, Comment string
	// TypeName is the source's type in capitals, such as BIGINT UNSIGNED.
	TypeName            string
	length, scale       int
	hasLength, hasScale bool
}

// OriginOf reads a field's parameters.
func OriginOf(f *avro.Field) Origin {
	parameters := f.Parameters
	const prefix = "__debezium.source.column."
	number := func(key string) (int, bool) {
		n, err := strconv.ParseInt(parameters[prefix+key], 10, 32)
		return int(n), err == nil
	}
	o := Origin{Name: parameters[prefix+"name"], Comment: parameters[prefix+"comment"], TypeName: strings.ToUpper(parameters[prefix+"type"])}
	o.length, o.hasLength = number("length")
	o.scale, o.hasScale = number("scale")
	return o
}

// IsMasked reports whether a field is under one of the connector's column.mask or column.truncate settings.
func IsMasked(f *avro.Field) bool {
	return f.Parameters["masked"] != "" || f.Parameters["truncateLength"] != ""
}

// Is compares the type's first word, leaving out UNSIGNED, IDENTITY and the like.
func (o Origin) Is(kinds ...string) bool {
	first, _, _ := strings.Cut(o.TypeName, " ")
	return slices.Contains(kinds, first)
}

// Element describes the elements of a PostgreSQL array, whose type is theirs after an underscore.
func (o Origin) Element() Origin {
	kind, isArray := strings.CutPrefix(o.TypeName, "_")
	if !isArray {
		return Origin{}
	}
	o.TypeName, o.Name, o.Comment = kind, "", ""
	return o
}

// SizeOf is a length as Type.Size has it. Drivers give 2^31-1 or 2^30-1 for none.
func SizeOf(length int) int {
	if length < 0 || length >= 1<<30-1 {
		return 0
	}
	return length
}

// TextSize ignores the lengths of other types than these: an enum's, say, is not that of its labels.
func (o Origin) TextSize() int {
	if o.Is("VARCHAR", "CHAR", "BPCHAR", "CHARACTER", "NVARCHAR", "NCHAR", "NATIONAL", "VARCHAR2", "NVARCHAR2") {
		return SizeOf(o.length)
	}
	return 0
}

// BytesSize is the most bytes of a binary column, or 0 for no bound.
func (o Origin) BytesSize() int {
	if o.Is("BINARY", "VARBINARY") {
		return SizeOf(o.length)
	}
	return 0
}

// IsBinary reports whether the source's column holds bytes.
func (o Origin) IsBinary() bool {
	return o.Is("BYTEA", "BINARY", "VARBINARY", "TINYBLOB", "BLOB", "MEDIUMBLOB", "LONGBLOB", "IMAGE", "RAW")
}

// IsDecimal reports whether the source's column holds exact decimals.
func (o Origin) IsDecimal() bool {
	return o.Is("NUMERIC", "DECIMAL", "DEC", "FIXED", "MONEY", "SMALLMONEY")
}

// IsUnsignedBigint reports whether the source's column is MySQL's BIGINT UNSIGNED, which it also calls SERIAL.
func (o Origin) IsUnsignedBigint() bool {
	return o.Is("BIGINT") && strings.Contains(o.TypeName, "UNSIGNED") || o.TypeName == "SERIAL" && !o.hasScale
}

// DecimalType is the type of a decimal that comes as a string. PostgreSQL
// describes a numeric with no precision as of length 0 or 131089, and money likewise.
func (o Origin) DecimalType(c Connector) scalar.Type {
	const mostDeclared = 1000
	t := scalar.Type{Kind: scalar.Decimal}
	if o.length <= mostDeclared && o.scale <= mostDeclared {
		t = scalar.DecimalType(o.length, o.scale)
	}
	t.NaN = o.Is("NUMERIC", "DECIMAL") && c == Postgres || o.Is("NUMERIC") && c == UnknownConnector
	return t
}

// SecondDigits finds a time's precision. MySQL gives it as the length, and not at all if it is 0.
func (o Origin) SecondDigits(c Connector) (int, bool) {
	switch {
	case !o.Is("TIME", "TIMETZ", "TIMESTAMP", "TIMESTAMPTZ", "DATETIME", "DATETIME2", "SMALLDATETIME"):
		return 0, false
	case c == MySQL || c == UnknownConnector && !o.hasScale && o.length <= 6:
		return o.length, o.length >= 0
	}
	return o.scale, o.hasScale && o.scale >= 0
}

// MaybeBool tells whether a column of that bare type could be MySQL's BOOLEAN.
func (o Origin) MaybeBool(c Connector, bare scalar.Type) bool {
	switch {
	case bare.Kind != scalar.Bool && (bare.Kind != scalar.Int || bare.Size > 16):
		return false
	case o.TypeName == "":
		return c == MySQL
	case c == MySQL || c == UnknownConnector && !o.hasScale:
		return o.Is("BOOLEAN", "BOOL") || o.Is("TINYINT") && o.length == 1
	}
	return false
}
