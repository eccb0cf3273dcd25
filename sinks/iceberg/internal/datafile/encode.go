package datafile

import (
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/apache/iceberg-go"
	"github.com/google/uuid"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks/iceberg/internal/coltype"
)

// encoder writes one column of rows that lie one after another.
type encoder func(to file.ColumnChunkWriter, rows []schemas.Value, at, width int) error

// encoding makes an encoder from what turns a Present value into Parquet's.
func encoding[T any](convert func(schemas.Value) T) encoder {
	var values []T
	var levels []int16
	return func(to file.ColumnChunkWriter, rows []schemas.Value, at, width int) error {
		values, levels = values[:0], levels[:0]
		for ; at < len(rows); at += width {
			if rows[at].State() == schemas.Present {
				values, levels = append(values, convert(rows[at])), append(levels, 1)
			} else {
				levels = append(levels, 0)
			}
		}
		_, err := to.(interface {
			WriteBatch(values []T, definitions, repetitions []int16) (int64, error)
		}).WriteBatch(values, levels, nil)
		return err
	}
}

// layout is how a type is stored, as the appendix on Parquet in Iceberg's specification has it.
type layout struct {
	physical parquet.Type
	length   int
	logical  schema.LogicalType
	encode   encoder
}

func layoutOf(t iceberg.Type) layout {
	int32s := func(logical schema.LogicalType) layout {
		return layout{parquet.Types.Int32, -1, logical, encoding(func(v schemas.Value) int32 { return int32(v.Int()) })}
	}
	int64s := func(logical schema.LogicalType) layout {
		return layout{parquet.Types.Int64, -1, logical, encoding(schemas.Value.Int)}
	}
	byteArrays := func(logical schema.LogicalType) layout {
		return layout{parquet.Types.ByteArray, -1, logical, encoding(func(v schemas.Value) parquet.ByteArray {
			if b := v.Bytes(); b != nil {
				return b
			}
			return []byte{} // The library's statistics would pass over nil.
		})}
	}
	plain := schema.NoLogicalType{}
	switch t := t.(type) {
	case iceberg.BooleanType:
		return layout{parquet.Types.Boolean, -1, plain, encoding(func(v schemas.Value) bool { return v.Int() != 0 })}
	case iceberg.Int32Type:
		return int32s(plain)
	case iceberg.Int64Type:
		return int64s(plain)
	case iceberg.Float32Type:
		return layout{parquet.Types.Float, -1, plain, encoding(func(v schemas.Value) float32 { return float32(v.Float()) })}
	case iceberg.Float64Type:
		return layout{parquet.Types.Double, -1, plain, encoding(schemas.Value.Float)}
	case iceberg.DecimalType:
		return decimalLayout(t.Precision(), t.Scale())
	case iceberg.DateType:
		return int32s(schema.DateLogicalType{})
	case iceberg.TimeType:
		return int64s(schema.NewTimeLogicalType(false, schema.TimeUnitMicros))
	case iceberg.TimestampType, iceberg.TimestampTzType:
		return int64s(schema.NewTimestampLogicalType(coltype.Of(t).Kind == schemas.TimestampTZ, schema.TimeUnitMicros))
	case iceberg.UUIDType:
		return layout{parquet.Types.FixedLenByteArray, 16, schema.UUIDLogicalType{}, encoding(func(v schemas.Value) parquet.FixedLenByteArray {
			id, _ := uuid.ParseBytes(v.Bytes()) // A value of this type is one.
			return id[:]
		})}
	case iceberg.StringType:
		return byteArrays(schema.StringLogicalType{})
	}
	return byteArrays(plain)
}

func decimalLayout(precision, scale int) layout {
	logical, size := schema.NewDecimalLogicalType(int32(precision), int32(scale)), decimalSize(precision)
	small := func(v schemas.Value) int64 {
		_, low := unscaled(v.Bytes(), scale)
		return int64(low)
	}
	switch {
	case precision <= 9:
		return layout{parquet.Types.Int32, -1, logical, encoding(func(v schemas.Value) int32 { return int32(small(v)) })}
	case precision <= 18:
		return layout{parquet.Types.Int64, -1, logical, encoding(small)}
	}
	return layout{parquet.Types.FixedLenByteArray, size, logical, encoding(func(v schemas.Value) parquet.FixedLenByteArray { return decimalBytes(v.Bytes(), scale, size) })}
}

func (l layout) node(f iceberg.NestedField) (schema.Node, error) {
	repetition := parquet.Repetitions.Optional
	if f.Required {
		repetition = parquet.Repetitions.Required
	}
	return schema.NewPrimitiveNodeLogical(f.Name, repetition, l.logical, l.physical, l.length, int32(f.ID))
}
