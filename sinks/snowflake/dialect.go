package snowflake

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/sqlgen"
	"github.com/driftgate/driftgate/sinks/internal/staged"
)

const (
	maxNameBytes = 255
	maxDigits    = 38
	maxScale     = 37
	nanoDigits   = 9
	// longDigits marks a column of integers. No decimal is stored as NUMBER(19,0).
	longDigits = 19
	// maxText and maxBinary are the sizes of VARCHAR and BINARY with no length given.
	maxText   = 16 << 20
	maxBinary = 8 << 20
)

var (
	textType = schemas.Type{Kind: schemas.Text}
	longType = schemas.Type{Kind: schemas.Int, Size: 64}
)

// typeNames has the types that Store returns, but for decimals.
var typeNames = map[schemas.Type]string{
	{Kind: schemas.Bool}:                           "BOOLEAN",
	longType:                                       "NUMBER(19,0)",
	{Kind: schemas.Float, Size: 64}:                "FLOAT",
	textType:                                       "VARCHAR",
	{Kind: schemas.Bytes}:                          "BINARY",
	{Kind: schemas.JSON}:                           "VARIANT",
	{Kind: schemas.Date}:                           "DATE",
	{Kind: schemas.Time, Scale: nanoDigits}:        "TIME",
	{Kind: schemas.Timestamp, Scale: nanoDigits}:   "TIMESTAMP_NTZ",
	{Kind: schemas.TimestampTZ, Scale: nanoDigits}: "TIMESTAMP_TZ",
}

// limits leave room for what staging adds to a value.
var limits = staged.Limits{
	Name: "Snowflake", TextBytes: maxText - 1, BinaryBytes: maxBinary - 2, JSONDepth: 1000,
	KeepsNumber: func(number []byte) bool {
		whole, fraction, _ := bytes.Cut(bytes.TrimLeft(number, "-0"), []byte("."))
		return !bytes.ContainsAny(number, "eE") && len(whole)+len(fraction) <= maxDigits && len(fraction) <= maxScale
	},
}

// noColumnNames cannot name a column, even in quotes.
var noColumnNames = []string{"CURRENT_DATE", "CURRENT_TIME", "CURRENT_TIMESTAMP", "CURRENT_USER", "LOCALTIME", "LOCALTIMESTAMP"}

// dialect is a staged.Dialect.
type dialect struct{}

// Identifier gives upper case, which is what Snowflake makes of a name without quotes.
func (dialect) Identifier(name string) string {
	if slices.Contains(noColumnNames, strings.ToUpper(name)) {
		name += "_"
	}
	return strings.ToUpper(sqlgen.FitName(strings.ToUpper(name), maxNameBytes))
}

func (dialect) SameName(a, b string) bool { return a == b }
func (dialect) Quote(name string) string  { return sqlgen.Enclose(`"`, name) }
func (dialect) Param(int) string          { return "?" }
func (dialect) Unhex(expr string) string  { return "HEX_DECODE_BINARY(" + expr + ")" }
func (dialect) Exact(expr string) string  { return "TO_BINARY(" + expr + ", 'UTF-8')" }

func (d dialect) Extract(expr, pattern string) string {
	return "NULLIF(REGEXP_SUBSTR(" + expr + ", " + d.Text(pattern) + ", 1, 1, 'e', 1), '')"
}

var escaper = strings.NewReplacer(`\`, `\\`, "\x00", `\x00`)

func (dialect) Text(s string) string { return sqlgen.Enclose("'", escaper.Replace(s)) }

func (dialect) Actions(verb string, items []string) string {
	return verb + " " + strings.Join(items, ", ")
}

// RenameTarget has the schema, without which the table would move to the session's.
func (d dialect) RenameTarget(to sinks.Name) string { return d.table(to) }

func (d dialect) table(name sinks.Name) string {
	return d.Quote(name.Schema) + "." + d.Quote(name.Table)
}

func (dialect) Check(c sinks.Column) func(schemas.Value) error { return limits.Check(c.Type) }

func (dialect) Store(t schemas.Type) schemas.Type {
	stored := schemas.Type{Kind: t.Kind}
	switch t.Kind {
	case schemas.Int, schemas.Float:
		stored.Size = 64
	case schemas.Decimal:
		stored.Scale = max(t.Scale, 0)
		stored.Size = max(t.Size-t.Scale, 0) + stored.Scale
		if stored.Size == longDigits && stored.Scale == 0 {
			stored.Size++
		}
		if t.Size > 0 && stored.Size <= maxDigits && stored.Scale <= maxScale && !t.NaN {
			return stored
		}
	case schemas.JSON:
		stored.Verbatim = t.Verbatim // a VARIANT keeps neither spacing nor key order
	case schemas.Time, schemas.Timestamp, schemas.TimestampTZ:
		stored.Scale = nanoDigits
	}
	if _, ok := typeNames[stored]; !ok {
		return textType
	}
	return stored
}

func (dialect) TypeName(t schemas.Type) string {
	if t.Kind == schemas.Decimal {
		return fmt.Sprintf("NUMBER(%d,%d)", t.Size, t.Scale)
	}
	return typeNames[t]
}

// typeOf reads a type as DESCRIBE TABLE names it.
func typeOf(native string) schemas.Type {
	name, arguments, _ := strings.Cut(native, "(")
	var size, scale int
	_, _ = fmt.Sscanf(arguments, "%d,%d", &size, &scale) // a type has two, one or none
	switch name {
	case "NUMBER":
		if size == longDigits && scale == 0 {
			return longType
		}
		return schemas.Type{Kind: schemas.Decimal, Size: size, Scale: scale}
	case "VARCHAR":
		return bounded(schemas.Text, size, maxText)
	case "BINARY":
		return bounded(schemas.Bytes, size, maxBinary)
	case "VARIANT", "OBJECT", "ARRAY":
		return schemas.Type{Kind: schemas.JSON}
	case "TIME":
		return schemas.Type{Kind: schemas.Time, Scale: size}
	case "TIMESTAMP_NTZ":
		return schemas.Type{Kind: schemas.Timestamp, Scale: size}
	case "TIMESTAMP_TZ", "TIMESTAMP_LTZ":
		return schemas.Type{Kind: schemas.TimestampTZ, Scale: size}
	}
	for t, known := range typeNames {
		if known == native {
			return t
		}
	}
	return schemas.Type{Kind: schemas.Other}
}

func bounded(kind schemas.Kind, size, usual int) schemas.Type {
	if size >= usual {
		size = 0
	}
	return schemas.Type{Kind: kind, Size: size}
}

// Widens allows more digits at the same scale, and longer text.
func (dialect) Widens(from, to schemas.Type) bool {
	number := func(t schemas.Type) bool { return t.Kind == schemas.Int || t.Kind == schemas.Decimal }
	return number(from) && number(to) && from.Scale == to.Scale || from.Kind == schemas.Text && to.Kind == schemas.Text
}

func (d dialect) Parse(expr string, to sinks.Column) string {
	switch to.Type.Kind {
	case schemas.Text:
		return expr
	case schemas.Bytes:
		return d.Unhex("SUBSTR(" + expr + ", 3)")
	case schemas.Float:
		expr = "REPLACE(" + expr + ", 'Infinity', 'inf')"
	case schemas.JSON:
		if expr = "PARSE_JSON(" + expr + ")"; to.Native == "VARIANT" {
			return expr
		}
	}
	return sqlgen.Cast(expr, to.Native)
}

func (dialect) Format(expr string, from schemas.Type) string {
	const day, clock = "YYYY-MM-DD", "HH24:MI:SS.FF9"
	switch from.Kind {
	case schemas.Text:
		return expr
	case schemas.Bytes:
		return `('\\x' || LOWER(HEX_ENCODE(` + expr + ")))"
	case schemas.JSON:
		return "TO_JSON(" + expr + ")"
	case schemas.Float:
		return "REPLACE(" + sqlgen.Cast(expr, "VARCHAR") + ", 'inf', 'Infinity')"
	case schemas.Date:
		return "TO_CHAR(" + expr + ", '" + day + "')"
	case schemas.Time:
		return "TO_CHAR(" + expr + ", '" + clock + "')"
	case schemas.TimestampTZ:
		expr = sqlgen.Cast("CONVERT_TIMEZONE('UTC', "+expr+")", "TIMESTAMP_NTZ")
		fallthrough
	case schemas.Timestamp:
		return "REPLACE(TO_CHAR(" + expr + ", '" + day + " " + clock + "'), ' ', 'T')"
	}
	return sqlgen.Cast(expr, "VARCHAR")
}
