//go:build cgo

package duckdb

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/driftgate/driftgate/internal/printed"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/sqlgen"
)

const (
	maxDecimalDigits = 38
	microDigits      = 6
	nanoDigits       = 9
	microsPerDay     = 86_400_000_000
	// firstMicro is in the year 290309 BC.
	firstMicro = -106_751_991 * microsPerDay
)

var textType = schemas.Type{Kind: schemas.Text}

// typeNames has the types that Store returns, but for decimals, as DESCRIBE names them.
var typeNames = map[schemas.Type]string{
	{Kind: schemas.Bool}:                            "BOOLEAN",
	{Kind: schemas.Int, Size: 8}:                    "TINYINT",
	{Kind: schemas.Int, Size: 16}:                   "SMALLINT",
	{Kind: schemas.Int, Size: 32}:                   "INTEGER",
	{Kind: schemas.Int, Size: 64}:                   "BIGINT",
	{Kind: schemas.Float, Size: 32}:                 "FLOAT",
	{Kind: schemas.Float, Size: 64}:                 "DOUBLE",
	{Kind: schemas.Text}:                            "VARCHAR",
	{Kind: schemas.Bytes}:                           "BLOB",
	{Kind: schemas.UUID}:                            "UUID",
	{Kind: schemas.JSON, Verbatim: true}:            "JSON",
	{Kind: schemas.Date}:                            "DATE",
	{Kind: schemas.Time, Scale: microDigits}:        "TIME",
	{Kind: schemas.TimeTZ, Scale: microDigits}:      "TIME WITH TIME ZONE",
	{Kind: schemas.Timestamp, Scale: microDigits}:   "TIMESTAMP",
	{Kind: schemas.Timestamp, Scale: nanoDigits}:    "TIMESTAMP_NS",
	{Kind: schemas.TimestampTZ, Scale: microDigits}: "TIMESTAMP WITH TIME ZONE",
	{Kind: schemas.Interval, Scale: microDigits}:    "INTERVAL",
}

// adoptedTypes are met only in tables that someone else made. Taken for Other, they would round.
var adoptedTypes = map[string]schemas.Type{
	"UTINYINT":     {Kind: schemas.Decimal, Size: 3},
	"USMALLINT":    {Kind: schemas.Decimal, Size: 5},
	"UINTEGER":     {Kind: schemas.Decimal, Size: 10},
	"UBIGINT":      {Kind: schemas.Decimal, Size: 20},
	"HUGEINT":      {Kind: schemas.Decimal, Size: 39},
	"UHUGEINT":     {Kind: schemas.Decimal, Size: 39},
	"TIMESTAMP_S":  {Kind: schemas.Timestamp},
	"TIMESTAMP_MS": {Kind: schemas.Timestamp, Scale: 3},
	"BIT":          {Kind: schemas.Bits},
}

// dialect is both a sinks.Dialect and a sqlgen.Dialect.
type dialect struct{}

func (dialect) Identifier(name string) string { return sqlgen.FitName(name, math.MaxInt32) }
func (dialect) Quote(name string) string      { return sqlgen.Enclose(`"`, name) }
func (dialect) Schema(name string) string     { return catalog + "." + sqlgen.Enclose(`"`, name) }
func (dialect) Param(n int) string            { return "$" + strconv.Itoa(n) }
func (dialect) Unhex(expr string) string      { return "unhex(" + expr + ")" }
func (dialect) Exact(expr string) string      { return "encode(" + expr + ")" }

func (d dialect) Extract(expr, pattern string) string {
	return "NULLIF(regexp_extract(" + expr + ", " + d.Text(pattern) + ", 1), '')"
}

func (dialect) Text(s string) string {
	if quoted := sqlgen.Enclose("'", s); strings.Contains(s, "\x00") {
		return "(" + strings.ReplaceAll(quoted, "\x00", "' || chr(0) || '") + ")"
	}
	return sqlgen.Enclose("'", s)
}

// SameName ignores the case of ASCII letters, and of no others.
func (dialect) SameName(a, b string) bool {
	return strings.EqualFold(a, b) && strings.Map(lowerASCII, a) == strings.Map(lowerASCII, b)
}

func lowerASCII(r rune) rune {
	if 'A' <= r && r <= 'Z' {
		return r + 'a' - 'A'
	}
	return r
}

// Statements leaves out the catalog, which has another name where a person opens the file.
func (dialect) Statements(steps []sinks.Step) []string {
	return sqlgen.Readable(steps, planner{sqlgen.Builder{Dialect: withoutCatalog{}}}.plan)
}

type withoutCatalog struct{ dialect }

func (d withoutCatalog) Schema(name string) string { return d.Quote(name) }

func (d dialect) Store(t schemas.Type) schemas.Type {
	if t.Of != "" {
		return d.storeArray(t)
	}
	stored := schemas.Type{Kind: t.Kind}
	switch t.Kind {
	case schemas.Int, schemas.Float:
		stored.Size = t.Size
	case schemas.Decimal:
		stored.Scale = max(t.Scale, 0)
		stored.Size = max(t.Size-t.Scale, 0) + stored.Scale
		if t.Size > 0 && stored.Size <= maxDecimalDigits && !t.NaN {
			return stored
		}
	case schemas.JSON:
		stored.Verbatim = true
	case schemas.Time, schemas.TimeTZ, schemas.Timestamp, schemas.TimestampTZ, schemas.Interval:
		stored.Scale = microDigits
		if t.Scale > microDigits {
			stored.Scale = nanoDigits
		}
	}
	if _, ok := typeNames[stored]; !ok { // Bits too, as a BIT cannot be empty
		return textType
	}
	return stored
}

func (d dialect) TypeName(t schemas.Type) string {
	if t.Of == schemas.JSON {
		return "JSON[]"
	} else if t.Of != "" {
		return d.TypeName(t.Element()) + "[]"
	}
	if t.Kind == schemas.Decimal {
		return fmt.Sprintf("DECIMAL(%d,%d)", t.Size, t.Scale)
	}
	return typeNames[t]
}

func typeOf(native string) schemas.Type {
	if name, list := strings.CutSuffix(native, "[]"); list {
		if element := typeOf(name); element.Kind != schemas.Other && element.Of == "" {
			return schemas.ArrayOf(element)
		}
	}
	for t, name := range typeNames {
		if name == native {
			return t
		}
	}
	if t, ok := adoptedTypes[native]; ok {
		return t
	}
	t := schemas.Type{Kind: schemas.Decimal}
	if _, err := fmt.Sscanf(native, "DECIMAL(%d,%d)", &t.Size, &t.Scale); err == nil && native == (dialect{}).TypeName(t) {
		return t
	}
	return schemas.Type{Kind: schemas.Other}
}

// Convert spells text as schemas.Format does, where a cast would not.
func (dialect) Convert(expr string, from, to schemas.Type, toName string) string {
	switch {
	case from.Kind == schemas.Bytes && to.Kind == schemas.Text:
		return `('\x' || lower(hex(` + expr + ")))"
	case from.Kind == schemas.Text && to.Kind == schemas.Bytes:
		return "unhex(substr(" + expr + ", 3))"
	case to.Kind == schemas.Text:
		return sqlgen.CanonicalText(sqlgen.Cast(expr, toName), from.Kind)
	}
	return sqlgen.Cast(expr, toName)
}

var (
	errCalendar = errors.New("the date is outside DuckDB's range")
	errNanos    = errors.New("the timestamp is outside the range of DuckDB's TIMESTAMP_NS, the years 1677 to 2262")
	errClock    = errors.New("the time is outside DuckDB's range, 00:00 to 24:00")
)

func (d dialect) Check(c sinks.Column) func(schemas.Value) error {
	switch t := c.Type; {
	case t.Of != "":
		return printed.CheckArray(t, d.Check(sinks.Column{Type: t.Element()}))
	case t.Kind == schemas.Decimal:
		return checkFinite
	case t.Kind == schemas.JSON:
		return checkSurrogates
	case t.Kind == schemas.Date:
		return sqlgen.CheckRange(-math.MaxInt32+1, math.MaxInt32-1, true, errCalendar)
	case t.Kind == schemas.Timestamp && t.Scale > microDigits:
		// DuckDB cannot print the part of a day that comes before the first whole one.
		return sqlgen.CheckRange(math.MinInt64/1000/microsPerDay*microsPerDay, math.MaxInt64/1000-1, true, errNanos)
	case t.Kind == schemas.Timestamp, t.Kind == schemas.TimestampTZ:
		return sqlgen.CheckRange(firstMicro, schemas.Infinity, true, errCalendar)
	case t.Kind == schemas.Time, t.Kind == schemas.TimeTZ:
		return sqlgen.CheckRange(0, microsPerDay, false, errClock)
	case t.Kind == schemas.Bits:
		return checkBits
	}
	return nil
}

func checkBits(v schemas.Value) error {
	if v.State() == schemas.Present && len(v.Bytes()) == 0 {
		return errors.New("DuckDB cannot store an empty BIT")
	}
	return nil
}
