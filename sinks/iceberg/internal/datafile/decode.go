package datafile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/apache/iceberg-go"
	"github.com/google/uuid"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks/iceberg/internal/coltype"
)

// decoder reads one column of one row group.
type decoder struct {
	// skip passes over rows.
	skip func(rows int64) (int64, error)
	// read fills a column of rows that lie one after another. The values are never overwritten.
	read func(rows []schemas.Value, at, width int) error
}

type batchReader[T any] interface {
	file.ColumnChunkReader
	Skip(rows int64) (int64, error)
	ReadBatch(size int64, values []T, definitions, repetitions []int16) (int64, int, error)
}

func decoding[T any](from batchReader[T], convert func(T) schemas.Value) decoder {
	var values []T
	var levels []int16
	required := from.Descriptor().MaxDefinitionLevel() == 0
	return decoder{from.Skip, func(rows []schemas.Value, at, width int) error {
		count := len(rows) / width
		values, levels = slices.Grow(values[:0], count)[:count], slices.Grow(levels[:0], count)[:count]
		clear(values) // or the library could decode into the bytes of earlier values
		read, _, err := from.ReadBatch(int64(count), values, levels, nil)
		if err = cmp.Or(err, from.Err()); err != nil || read < int64(count) {
			return cmp.Or(err, errors.New("a column ends too soon"))
		}
		next := 0
		for i := range count {
			if rows[i*width+at] = (schemas.Value{}); required || levels[i] > 0 {
				rows[i*width+at] = convert(values[next])
				next++
			}
		}
		return nil
	}}
}

// decoderOf also reads a column that was written before its type was promoted, or by another engine.
func decoderOf(column file.ColumnChunkReader, as iceberg.Type) (decoder, error) {
	t := coltype.Of(as)
	ofInt, ofBytes := ofInt(t, column.Descriptor().LogicalType()), ofBytes(t)
	switch from := column.(type) {
	case *file.BooleanColumnChunkReader:
		return decoding(from, func(b bool) schemas.Value {
			if b {
				return schemas.IntValue(1)
			}
			return schemas.IntValue(0)
		}), nil
	case *file.Float32ColumnChunkReader:
		return decoding(from, func(f float32) schemas.Value { return schemas.FloatValue(float64(f)) }), nil
	case *file.Float64ColumnChunkReader:
		return decoding(from, schemas.FloatValue), nil
	case *file.Int32ColumnChunkReader:
		if ofInt != nil {
			return decoding(from, func(n int32) schemas.Value { return ofInt(int64(n)) }), nil
		}
	case *file.Int64ColumnChunkReader:
		if ofInt != nil {
			return decoding(from, ofInt), nil
		}
	case *file.ByteArrayColumnChunkReader:
		return decoding(from, func(b parquet.ByteArray) schemas.Value { return ofBytes(b) }), nil
	case *file.FixedLenByteArrayColumnChunkReader:
		return decoding(from, func(b parquet.FixedLenByteArray) schemas.Value { return ofBytes(b) }), nil
	}
	return decoder{}, fmt.Errorf("column %q has a form that driftgate cannot read as %s; rewrite the table's files with another engine", column.Descriptor().Name(), as)
}

// ofInt returns nil if the numbers count something else than t does, such as milliseconds.
func ofInt(t schemas.Type, stored schema.LogicalType) func(int64) schemas.Value {
	switch t.Kind {
	case schemas.Decimal:
		return func(n int64) schemas.Value { return schemas.BytesValue(textOfInt(n, t.Scale)) }
	case schemas.Time, schemas.Timestamp, schemas.TimestampTZ:
		if timed, ok := stored.(schema.TemporalLogicalType); !ok || timed.TimeUnit() != schema.TimeUnitMicros {
			return nil
		}
	}
	return schemas.IntValue
}

func ofBytes(t schemas.Type) func([]byte) schemas.Value {
	switch t.Kind {
	case schemas.Decimal:
		return func(b []byte) schemas.Value { return schemas.BytesValue(textOfBytes(b, t.Scale)) }
	case schemas.UUID:
		return func(b []byte) schemas.Value {
			id, _ := uuid.FromBytes(b) // Parquet keeps the length.
			return schemas.BytesValue([]byte(id.String()))
		}
	}
	return schemas.BytesValue
}
