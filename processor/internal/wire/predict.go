package wire

import (
	"strings"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sources/database"
)

// Settings are those of a connector that decide the types on the wire. The zero Settings are Debezium's defaults, for PostgreSQL.
type Settings struct {
	MySQL bool
	// Propagates is column.propagate.source.type.
	Propagates bool
	// Decimals is the kind that decimal.handling.mode gives, if that is not Decimal.
	Decimals schemas.Kind
	// Binary is binary.handling.mode, if that is not bytes.
	Binary string
	// Times is time.precision.mode, and PreciseUnsigned is set under bigint.unsigned.handling.mode=precise.
	Times           string
	PreciseUnsigned bool
}

// Learn takes in what the connector has made of one column.
func (s *Settings) Learn(source database.Column, sent schemas.Column) {
	bare := sent.Type
	if sent.Bare != nil {
		s.Propagates = true
		bare = *sent.Bare
	}
	if source.Type.Kind == schemas.Decimal && (bare.Kind == schemas.Text || bare.Kind == schemas.Float) {
		s.Decimals = bare.Kind
	}
}

// Predict returns the column that the connector's next record will have, but for its default.
func (s Settings) Predict(source database.Column) schemas.Column {
	c := schemas.Column{Name: source.Name, Type: s.bare(source), Nullable: source.Nullable}
	small := c.Type.Kind == schemas.Bool || c.Type.Kind == schemas.Int && c.Type.Size <= 16
	c.MaybeBool = s.MySQL && small && (!s.Propagates || source.Native == "tinyint(1)")
	if source.Element != nil && source.Element.Kind != schemas.JSON {
		c.Element = new(s.Predict(elementOf(source)).Type)
	}
	if !s.Propagates {
		return c
	}
	c.Bare = new(c.Type)
	switch t := source.Type; {
	case t.Kind == schemas.Interval && !s.MySQL:
	case t.Kind == c.Type.Kind && t.Kind != schemas.Decimal && t.Scale > c.Type.Scale:
	case t.Kind == schemas.Text && !s.MySQL && !strings.HasPrefix(source.Native, "character"): // A domain's name tells no length.
	case t.Kind == schemas.Decimal && s.Decimals == schemas.Text && source.Native == "money":
		c.Type = schemas.Type{Kind: schemas.Decimal}
	case t.Kind == schemas.Decimal && c.Type.Kind != schemas.Float:
		t.NaN = t.NaN && s.Decimals == schemas.Text
		c.Type = t
	case t.Kind == c.Type.Kind || t.Kind == schemas.Bytes:
		c.Type = t
	}
	return c
}

func elementOf(array database.Column) database.Column {
	return database.Column{Name: array.Name + ".value", Native: strings.TrimSuffix(array.Native, "[]"), Type: *array.Element, Nullable: true}
}

// bare is the type with no propagation.
func (s Settings) bare(source database.Column) schemas.Type {
	t := source.Type
	switch t.Kind {
	case schemas.Decimal:
		return s.bareDecimal(source)
	case schemas.Bits:
		if t.Size == 1 && !strings.Contains(source.Native, "varying") {
			return schemas.Type{Kind: schemas.Bool}
		}
	case schemas.Text:
		t.Size = 0
	case schemas.Bytes:
		if t.Size = 0; s.Binary != "" && s.Binary != "bytes" {
			t.Kind = schemas.Text
		}
	case schemas.JSON:
		t.Verbatim = !s.MySQL && source.Element == nil && source.Native != "point"
	case schemas.Int:
		t.Size = max(t.Size, 16)
	case schemas.Time, schemas.Timestamp, schemas.TimeTZ, schemas.TimestampTZ, schemas.Interval:
		t.Scale = s.secondDigits(t)
	}
	return t
}

func (s Settings) secondDigits(t schemas.Type) int {
	const milli, micro = 3, 6
	zoneless := t.Kind == schemas.Time || t.Kind == schemas.Timestamp || t.Kind == schemas.Interval && s.MySQL
	adapts := t.Kind == schemas.Timestamp && s.Times == "adaptive_time_microseconds" || t.Kind != schemas.Interval && (s.Times == "" || s.Times == "adaptive")
	if zoneless && (s.Times == "connect" || adapts && t.Scale <= milli) {
		return milli
	}
	return micro
}

func (s Settings) bareDecimal(source database.Column) schemas.Type {
	switch {
	case strings.HasPrefix(source.Native, "bigint") && s.PreciseUnsigned:
		return schemas.Type{Kind: schemas.Decimal}
	case strings.HasPrefix(source.Native, "bigint"):
		return schemas.Type{Kind: schemas.Int, Size: 64}
	case s.Decimals == schemas.Text:
		return schemas.Type{Kind: schemas.Text}
	case s.Decimals == schemas.Float:
		return schemas.Type{Kind: schemas.Float, Size: 64}
	case source.Native == "money":
		return schemas.Type{Kind: schemas.Decimal}
	}
	return schemas.Type{Kind: schemas.Decimal, Size: source.Type.Size, Scale: source.Type.Scale}
}
