package postgres

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/sqlgen"
)

const (
	maxNameBytes     = 63
	maxVarchar       = 10 << 20
	maxVarbit        = 8 * maxVarchar
	maxNumericDigits = 1000
	maxSecondDigits  = 6
)

var systemColumns = []string{"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"}

// dialect is both a sinks.Dialect and a sqlgen.Dialect.
type dialect struct{}

func (dialect) Identifier(name string) string {
	if slices.Contains(systemColumns, name) {
		return name + "_"
	}
	return sqlgen.FitName(name, maxNameBytes)
}

func (dialect) SameName(a, b string) bool { return a == b }
func (dialect) Quote(name string) string  { return sqlgen.Enclose(`"`, name) }
func (dialect) Schema(name string) string { return sqlgen.Enclose(`"`, name) }
func (dialect) Param(n int) string        { return "$" + strconv.Itoa(n) }
func (dialect) Text(s string) string      { return sqlgen.Enclose("'", s) }
func (dialect) Unhex(expr string) string  { return "decode(" + expr + ", 'hex')" }
func (dialect) Exact(expr string) string  { return expr + ` COLLATE "C"` }

func (d dialect) Extract(expr, pattern string) string {
	return "substring(" + expr + " FROM " + d.Text(pattern) + ")"
}

func (dialect) Statements(steps []sinks.Step) []string { return sqlgen.Readable(steps, readable) }

func (d dialect) Store(t schemas.Type) schemas.Type {
	if t.Of != "" {
		return schemas.ArrayOf(d.Store(t.Element()))
	}
	stored := schemas.Type{Kind: t.Kind}
	switch t.Kind {
	case schemas.Bool, schemas.Bytes, schemas.UUID, schemas.Date:
	case schemas.Int:
		stored.Size = max(t.Size, 16)
	case schemas.Float:
		stored.Size = t.Size
	case schemas.Decimal:
		stored.NaN = true
		if t.Size > 0 && max(t.Size, t.Scale, -t.Scale) <= maxNumericDigits {
			stored.Size, stored.Scale = max(t.Size, t.Scale), t.Scale
		}
	case schemas.Text, schemas.Bits:
		if t.Size <= maxVarchar || t.Kind == schemas.Bits && t.Size <= maxVarbit {
			stored.Size = t.Size
		}
	case schemas.JSON:
		stored.Verbatim = t.Verbatim
	case schemas.Time, schemas.TimeTZ, schemas.Timestamp, schemas.TimestampTZ, schemas.Interval:
		if t.Scale > maxSecondDigits {
			return schemas.Type{Kind: schemas.Text}
		}
		stored.Scale = t.Scale
	default:
		stored.Kind = schemas.Text
	}
	return stored
}

func (d dialect) TypeName(t schemas.Type) string {
	if t.Of != "" {
		return d.TypeName(t.Element()) + "[]"
	}
	name := wireOf(t).name
	switch t.Kind {
	case schemas.Time, schemas.TimeTZ, schemas.Timestamp, schemas.TimestampTZ, schemas.Interval:
		return fmt.Sprintf("%s(%d)", name, t.Scale)
	case schemas.Decimal:
		if t.Size > 0 {
			return fmt.Sprintf("numeric(%d,%d)", t.Size, t.Scale)
		}
	case schemas.Text:
		if t.Size > 0 {
			return fmt.Sprintf("varchar(%d)", t.Size)
		}
	case schemas.Bits:
		if t.Size > 0 {
			return fmt.Sprintf("varbit(%d)", t.Size)
		}
	}
	return name
}

// Convert casts directly within a family of types, and else by way of text.
func (dialect) Convert(expr string, from, to schemas.Type, toName string) string {
	both := func(kinds ...schemas.Kind) bool {
		return slices.Contains(kinds, from.Kind) && slices.Contains(kinds, to.Kind)
	}
	switch {
	case from.Kind == to.Kind, both(schemas.Date, schemas.Timestamp, schemas.TimestampTZ):
	case from.Kind == schemas.Float && to.Kind == schemas.Decimal: // the direct cast keeps only 15 digits
		expr = sqlgen.Cast(expr, "text")
	case both(schemas.Int, schemas.Float, schemas.Decimal):
	case both(schemas.Bool, schemas.Int, schemas.Float, schemas.Decimal):
		expr = sqlgen.Cast(expr, "integer")
	case to.Kind == schemas.Text:
		expr = sqlgen.CanonicalText(sqlgen.Cast(expr, "text"), from.Kind)
	default:
		expr = sqlgen.Cast(expr, "text")
	}
	return sqlgen.Cast(expr, toName)
}
