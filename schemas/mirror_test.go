package schemas

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/schemas/internal/debezium"
	"github.com/driftgate/driftgate/schemas/internal/plan"
	"github.com/driftgate/driftgate/schemas/internal/scalar"
)

func assertSameValues[Public, Internal comparable](t *testing.T, pairs map[Public]Internal) {
	t.Helper()
	for public, internal := range pairs {
		assert.EqualValues(t, public, internal)
	}
}

func TestInternalConstantsHaveThePublicValues(t *testing.T) {
	assertSameValues(t, map[Kind]scalar.Kind{
		Bool:        scalar.Bool,
		Int:         scalar.Int,
		Float:       scalar.Float,
		Decimal:     scalar.Decimal,
		Text:        scalar.Text,
		Bytes:       scalar.Bytes,
		Bits:        scalar.Bits,
		UUID:        scalar.UUID,
		JSON:        scalar.JSON,
		Date:        scalar.Date,
		Time:        scalar.Time,
		TimeTZ:      scalar.TimeTZ,
		Timestamp:   scalar.Timestamp,
		TimestampTZ: scalar.TimestampTZ,
		Interval:    scalar.Interval,
		Other:       scalar.Other,
	})
	assertSameValues(t, map[State]scalar.State{
		Null:        scalar.Null,
		Present:     scalar.Present,
		Unchanged:   scalar.Unchanged,
		Absent:      scalar.Absent,
		Unavailable: scalar.Unavailable,
	})
	assertSameValues(t, map[int64]int64{
		Infinity:         scalar.Infinity,
		NegativeInfinity: scalar.NegativeInfinity,
	})
	assertSameValues(t, map[Op]debezium.Op{
		OpInsert:    debezium.OpInsert,
		OpUpdate:    debezium.OpUpdate,
		OpDelete:    debezium.OpDelete,
		OpSnapshot:  debezium.OpSnapshot,
		OpTruncate:  debezium.OpTruncate,
		OpTombstone: debezium.OpTombstone,
		OpNone:      debezium.OpNone,
	})
	assertSameValues(t, map[PositionKind]debezium.PositionKind{
		PostgresPosition:  debezium.PostgresPosition,
		OraclePosition:    debezium.OraclePosition,
		BinlogPosition:    debezium.BinlogPosition,
		SQLServerPosition: debezium.SQLServerPosition,
	})
}

func fieldNames[T any]() []string {
	var names []string
	for field := range reflect.TypeFor[T]().Fields() {
		names = append(names, field.Name)
	}
	return names
}

func TestInternalStructsHaveThePublicFields(t *testing.T) {
	assert.Equal(t, fieldNames[Type](), fieldNames[scalar.Type]())
	assert.Equal(t, fieldNames[Column](), append(fieldNames[plan.Column](), "Clear"), "no plan knows of masks")
	assert.Equal(t, fieldNames[Shape](), fieldNames[plan.Shape]())
	assert.Equal(t, fieldNames[Options](), fieldNames[plan.Options]())
	assert.Equal(t, fieldNames[Elements](), fieldNames[plan.Elements]())
}

func requireEveryFieldSet[T Type | Column | Shape](t *testing.T, sample T) {
	t.Helper()
	for field, value := range reflect.ValueOf(sample).Fields() {
		require.False(t, value.IsZero(), "give %s a value, so that its conversion is tested", field.Name)
	}
}

func TestShapeSurvivesItsConversion(t *testing.T) {
	column := Column{
		Name:      "items.unit price",
		Field:     "items.unit_price",
		Child:     "items",
		Type:      Type{Kind: Decimal, Size: 12, Scale: 2, NaN: true, Verbatim: true, Of: Int},
		Bare:      &Type{Kind: Text},
		MaybeBool: true,
		Nullable:  true,
		Default:   new("0"),
		StandIn:   true,
		Masked:    true,
		Labels:    "a,b",
		Comment:   "Without tax.",
		Element:   &Type{Kind: Int},
	}
	shape := Shape{Columns: []Column{column, {Name: "id"}}, Key: []string{"id"}, Excluded: []string{"ssn"}}
	requireEveryFieldSet(t, column.Type)
	masked := column
	masked.Clear = &column
	requireEveryFieldSet(t, masked)
	requireEveryFieldSet(t, shape)

	assert.Equal(t, shape, shapeOf(shape.forPlan()))
	assert.Equal(t, Shape{}, shapeOf(Shape{}.forPlan()), "an empty list stays nil, since shapes are stored as JSON")
}
