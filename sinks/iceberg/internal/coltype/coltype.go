// Package coltype maps the gate's types to Iceberg's and back.
package coltype

import (
	"errors"
	"math"

	"github.com/apache/iceberg-go"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

const mostDigits = 38

// For returns the type of a new column. Iceberg has a time and a uuid, but
// Spark cannot read the one and Athena neither, so both are stored as text.
func For(t schemas.Type) iceberg.Type {
	switch digits := max(t.Size, t.Scale); {
	case t.Kind == schemas.Bool:
		return iceberg.BooleanType{}
	case t.Kind == schemas.Int && t.Size <= 32:
		return iceberg.Int32Type{}
	case t.Kind == schemas.Int:
		return iceberg.Int64Type{}
	case t.Kind == schemas.Float && t.Size == 32:
		return iceberg.Float32Type{}
	case t.Kind == schemas.Float:
		return iceberg.Float64Type{}
	case t.Kind == schemas.Decimal && t.Size > 0 && !t.NaN && digits-min(t.Scale, 0) <= mostDigits:
		return iceberg.DecimalTypeOf(digits-min(t.Scale, 0), max(t.Scale, 0))
	case t.Kind == schemas.Bytes:
		return iceberg.BinaryType{}
	case t.Kind == schemas.Date:
		return iceberg.DateType{}
	case t.Kind == schemas.Timestamp && t.Scale <= 6:
		return iceberg.TimestampType{}
	case t.Kind == schemas.TimestampTZ && t.Scale <= 6:
		return iceberg.TimestampTzType{}
	}
	return iceberg.StringType{}
}

// Of returns what a column holds. Its kind is Other if the sink can neither read nor write it.
func Of(t iceberg.Type) schemas.Type {
	switch t := t.(type) {
	case iceberg.BooleanType:
		return schemas.Type{Kind: schemas.Bool}
	case iceberg.Int32Type:
		return schemas.Type{Kind: schemas.Int, Size: 32}
	case iceberg.Int64Type:
		return schemas.Type{Kind: schemas.Int, Size: 64}
	case iceberg.Float32Type:
		return schemas.Type{Kind: schemas.Float, Size: 32}
	case iceberg.Float64Type:
		return schemas.Type{Kind: schemas.Float, Size: 64}
	case iceberg.DecimalType:
		return schemas.Type{Kind: schemas.Decimal, Size: t.Precision(), Scale: t.Scale()}
	case iceberg.StringType:
		return schemas.Type{Kind: schemas.Text}
	case iceberg.BinaryType:
		return schemas.Type{Kind: schemas.Bytes}
	case iceberg.UUIDType:
		return schemas.Type{Kind: schemas.UUID}
	case iceberg.DateType:
		return schemas.Type{Kind: schemas.Date}
	case iceberg.TimeType:
		return schemas.Type{Kind: schemas.Time, Scale: 6}
	case iceberg.TimestampType:
		return schemas.Type{Kind: schemas.Timestamp, Scale: 6}
	case iceberg.TimestampTzType:
		return schemas.Type{Kind: schemas.TimestampTZ, Scale: 6}
	}
	return schemas.Type{Kind: schemas.Other}
}

// Store is sinks.Dialect's.
func Store(t schemas.Type) schemas.Type { return Of(For(t)) }

// Columns describes a schema's fields.
func Columns(schema *iceberg.Schema) []sinks.Column {
	columns := make([]sinks.Column, schema.NumFields())
	for i, f := range schema.Fields() {
		columns[i] = sinks.Column{Name: f.Name, Type: Of(f.Type), Native: f.Type.String()}
	}
	return columns
}

// Promotes reports whether files that were written with one type can be read as the other.
func Promotes(from, to iceberg.Type) bool {
	a, b := Of(from), Of(to)
	return a.Kind == b.Kind && a.Scale == b.Scale && a.Size <= b.Size
}

const microsPerDay = 86_400_000_000

// Check is sinks.Dialect's.
func Check(t schemas.Type) func(schemas.Value) error {
	within := func(least, most int64, refusal string) func(schemas.Value) error {
		return func(v schemas.Value) error {
			if v.Int() < least || v.Int() > most {
				return errors.New(refusal)
			}
			return nil
		}
	}
	switch t.Kind {
	case schemas.Date:
		return within(math.MinInt32, math.MaxInt32, "an infinite date, or one over five million years from 1970, does not fit Iceberg's date")
	case schemas.Timestamp, schemas.TimestampTZ:
		return within(schemas.NegativeInfinity+1, schemas.Infinity-1, "an infinite timestamp does not fit Iceberg's timestamp")
	case schemas.Time:
		return within(0, microsPerDay-1, "a time of 24:00 or more, or a negative one, does not fit Iceberg's time")
	case schemas.Decimal:
		return func(v schemas.Value) error {
			if digits := v.Bytes(); len(digits) > 0 && digits[len(digits)-1] > '9' {
				return errors.New("a number that is not finite does not fit Iceberg's decimal")
			}
			return nil
		}
	}
	return nil
}
