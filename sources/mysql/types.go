package mysql

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/driftgate/driftgate/internal/jsonform"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sources/database"
	"github.com/driftgate/driftgate/sources/internal/textrow"
)

// integerBits has what holds each integer type, with a sign and without.
var integerBits = map[string][2]int{
	"tinyint": {8, 16}, "smallint": {16, 32}, "mediumint": {32, 32}, "int": {32, 64}, "bigint": {64, 0}, "year": {16, 16},
}

var (
	kinds = map[string]schemas.Kind{
		"date": schemas.Date, "time": schemas.Interval, "datetime": schemas.Timestamp, "timestamp": schemas.TimestampTZ, "json": schemas.JSON,
		"tinytext": schemas.Text, "text": schemas.Text, "mediumtext": schemas.Text, "longtext": schemas.Text, "enum": schemas.Text, "set": schemas.Text,
		"tinyblob": schemas.Bytes, "blob": schemas.Bytes, "mediumblob": schemas.Bytes, "longblob": schemas.Bytes,
	}
	geometries = []string{"geometry", "point", "linestring", "polygon", "multipoint", "multilinestring", "multipolygon", "geomcollection", "geometrycollection"}
	label      = regexp.MustCompile(`'((?:[^']|'')*)'`)
)

func addColumn(t *database.Table, row map[string]string) {
	c := database.Column{Name: row["col"], Native: row["native"], Nullable: row["nullable"] == "YES", Type: typeOf(row)}
	if row["base"] == "enum" {
		for _, match := range label.FindAllStringSubmatch(c.Native, -1) {
			c.Labels = append(c.Labels, strings.ReplaceAll(match[1], "''", "'"))
		}
	}
	if strings.Contains(row["version"], "MariaDB") {
		respellDefault(row)
	}
	c.Computed = strings.Contains(row["extra"], "GENERATED") || strings.Contains(row["extra"], "auto_increment")
	if kind := c.Type.Kind; row["defaulted"] == "1" && !c.Computed && !slices.Contains([]schemas.Kind{"", schemas.Bytes, schemas.Bits}, kind) {
		c.Default = newParser(c).Format(c.Type, row["dflt"])
	}
	t.Columns = append(t.Columns, c)
}

var (
	plainNumber = regexp.MustCompile(`^(-?[\d.]+(e-?\d+)?|b'[01]*')$`)
	unescaper   = strings.NewReplacer("''", "'", `\\`, `\`, `\n`, "\n", `\r`, "\r", `\0`, "\x00")
)

// respellDefault turns MariaDB's default, which is SQL, into MySQL's, which is a value unless it is marked.
func respellDefault(row map[string]string) {
	switch text := row["dflt"]; {
	case text == "" || text == "NULL":
		row["defaulted"] = "0"
	case label.FindString(text) == text:
		row["dflt"] = unescaper.Replace(text[1 : len(text)-1])
	case !plainNumber.MatchString(text):
		row["extra"] += " DEFAULT_GENERATED"
	}
}

// typeOf takes a row of information_schema.COLUMNS. It is zero for a type that is not read.
func typeOf(row map[string]string) schemas.Type {
	base, unsigned := row["base"], strings.Contains(row["native"], "unsigned")
	switch bits, integer := integerBits[base]; {
	case base == "bigint" && unsigned:
		return schemas.Type{Kind: schemas.Decimal, Size: 20}
	case integer && unsigned:
		return schemas.Type{Kind: schemas.Int, Size: bits[1]}
	case integer:
		return schemas.Type{Kind: schemas.Int, Size: bits[0]}
	case slices.Contains(geometries, base):
		return schemas.Type{Kind: schemas.JSON}
	}
	switch base {
	case "float":
		return schemas.Type{Kind: schemas.Float, Size: 32}
	case "double":
		return schemas.Type{Kind: schemas.Float, Size: 64}
	case "decimal":
		return schemas.Type{Kind: schemas.Decimal, Size: number(row["digits"]), Scale: number(row["scale"])}
	case "bit":
		return schemas.Type{Kind: schemas.Bits, Size: number(row["digits"])}
	case "char", "varchar":
		return schemas.Type{Kind: schemas.Text, Size: number(row["length"])}
	case "binary", "varbinary":
		return schemas.Type{Kind: schemas.Bytes, Size: number(row["length"])}
	}
	return schemas.Type{Kind: kinds[base], Scale: number(row["scale"])}
}

func newParser(c database.Column) textrow.Parser {
	base, _, _ := strings.Cut(c.Native, " ")
	switch kind := c.Type.Kind; {
	case slices.Contains(geometries, base):
		return geometryParser(base == "point")
	case kind == schemas.Bytes:
		return func(raw []byte, _ *schemas.Arena) (schemas.Value, error) { return schemas.BytesValue(raw), nil }
	case kind == schemas.Bits:
		return func(raw []byte, _ *schemas.Arena) (schemas.Value, error) {
			return schemas.BytesValue(fmt.Appendf(nil, "%0*b", c.Type.Size, new(big.Int).SetBytes(raw))), nil
		}
	case kind == schemas.Interval:
		return parseDuration
	case kind == schemas.Date || kind == schemas.Timestamp || kind == schemas.TimestampTZ:
		return dateParser(c)
	}
	return func(text []byte, arena *schemas.Arena) (schemas.Value, error) {
		return schemas.ParseInto(c.Type, text, arena)
	}
}

// geometryParser reads MySQL's own form: an srid, and then well-known binary.
func geometryParser(point bool) textrow.Parser {
	const sridBytes, pointBytes = 4, 25
	return func(raw []byte, _ *schemas.Arena) (schemas.Value, error) {
		switch {
		case len(raw) < sridBytes || point && len(raw) < pointBytes:
			return schemas.Value{}, errors.New("the value is no geometry")
		case point:
			return schemas.BytesValue(jsonform.PointOf(raw[sridBytes:], binary.LittleEndian.Uint32(raw))), nil
		}
		return schemas.BytesValue(jsonform.Geometry(raw[sridBytes:], binary.LittleEndian.Uint32(raw))), nil
	}
}

// parseDuration reads a TIME, such as -838:59:59.5.
func parseDuration(text []byte, _ *schemas.Arena) (schemas.Value, error) {
	d, err := time.ParseDuration(strings.Replace(strings.Replace(string(text), ":", "h", 1), ":", "m", 1) + "s")
	if err != nil {
		return schemas.Value{}, errors.New("the text is not a time")
	}
	return schemas.IntervalValue(0, 0, d.Microseconds(), 0), nil
}

// dateParser takes a zero date, which no warehouse holds, as Debezium does: for NULL or, where that cannot be, for 1970.
func dateParser(c database.Column) textrow.Parser {
	t := c.Type
	if t.Kind == schemas.TimestampTZ { // The session's zone is UTC.
		t.Kind = schemas.Timestamp
	}
	return func(text []byte, arena *schemas.Arena) (schemas.Value, error) {
		switch zero := bytes.HasPrefix(text, []byte("0000")) || bytes.Contains(text, []byte("-00")); {
		case zero && c.Nullable:
			return schemas.Value{}, nil
		case zero:
			return schemas.IntValue(0), nil
		}
		return schemas.ParseInto(t, text, arena)
	}
}

// argument returns what to bind for a value of a key, and the expression that compares as the column's index does.
func argument(c database.Column, v schemas.Value) (arg any, expr string) {
	switch kind := c.Type.Kind; {
	case c.Labels != nil: // An enum sorts by the places of its labels.
		return slices.Index(c.Labels, string(v.Bytes())) + 1, "?"
	case kind == schemas.Int:
		return v.Int(), "?"
	case kind == schemas.Float:
		return v.Float(), "?"
	case kind == schemas.Bytes:
		return fmt.Sprintf("%x", v.Bytes()), "UNHEX(?)"
	case kind == schemas.Bits:
		return string(v.Bytes()), "CAST(CONV(?, 2, 10) AS UNSIGNED)"
	case kind == schemas.Decimal: // Text would be compared as a double.
		return string(v.Bytes()), fmt.Sprintf("CAST(? AS DECIMAL(65, %d))", c.Type.Scale)
	case kind == schemas.Interval:
		return v.Int(), "SEC_TO_TIME(CAST(? AS DECIMAL(20)) * 0.000001)"
	case kind == schemas.TimestampTZ:
		return strings.TrimSuffix(schemas.Format(c.Type, v), "Z"), "?"
	}
	return schemas.Format(c.Type, v), "?"
}
