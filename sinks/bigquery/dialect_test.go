package bigquery

import (
	"strings"
	"testing"

	bq "cloud.google.com/go/bigquery"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/sqlgen"
	"github.com/driftgate/driftgate/sinks/internal/staged/stagedtest"
)

var published = Dialect()

func TestStatements(t *testing.T) {
	stagedtest.Golden(t, "statements.sql", stagedtest.Statements(published))
}

func TestValuesPastTheLimitsAreRefused(t *testing.T) {
	doc := schemas.Type{Kind: schemas.JSON}
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	for _, c := range []struct {
		t               schemas.Type
		last, past, why string
	}{
		{schemas.Type{Kind: schemas.Date}, "0001-01-01", "-infinity", "years 1 to 9999"},
		{schemas.Type{Kind: schemas.TimestampTZ}, "9999-12-31T23:59:59.999999Z", "+10000-01-01T00:00:00Z", "years 1 to 9999"},
		{schemas.Type{Kind: schemas.Time}, "23:59:59.999999", "24:00:00", "before 24:00"},
		{doc, "[18446744073709551615]", "[18446744073709551617]", "would round"},
		{doc, `{"1e999":0.1}`, "1e999", "would round"},
		{doc, nested(500), nested(501), "nested"},
	} {
		assert.NoError(t, stagedtest.Check(t, published, c.t, c.last), c.t)
		assert.ErrorContains(t, stagedtest.Check(t, published, c.t, c.past), c.why, c.t)
	}
}

func TestARowTooLargeToLoadIsBadData(t *testing.T) {
	half := schemas.BytesValue(make([]byte, maxRowBytes/2/len(`\u0000`)))
	_, err := encode(sqlgen.NewStage(&sinks.Rows{
		Columns: []sinks.Column{{Type: textType}, {Type: textType}}, Ops: []sinks.Op{sinks.Append}, Values: []schemas.Value{half, half},
	}, []int32{0}))
	assert.ErrorAs(t, err, new(*sinks.DataError))
}

// The emulator takes a cast with parameters, and BigQuery does not.
func TestACastToAnExistingColumnHasNoPrecision(t *testing.T) {
	sql, ok := published.(sqlgen.Dialect)
	require.True(t, ok)
	from, to := schemas.Type{Kind: schemas.Int, Size: 64}, schemas.Type{Kind: schemas.Decimal, Size: 7, Scale: 2}
	assert.Equal(t, "CAST(v AS NUMERIC)", sql.Convert("v", from, to, "NUMERIC(7,2)"))
}

// The emulator reports no length or precision.
func TestTypesOfExistingColumns(t *testing.T) {
	for native, c := range map[string]struct {
		field bq.FieldSchema
		want  schemas.Type
	}{
		"STRING(5)":    {bq.FieldSchema{Type: bq.StringFieldType, MaxLength: 5}, schemas.Type{Kind: schemas.Text, Size: 5}},
		"NUMERIC(7,2)": {bq.FieldSchema{Type: bq.NumericFieldType, Precision: 7, Scale: 2}, schemas.Type{Kind: schemas.Decimal, Size: 7, Scale: 2}},
		"ARRAY<INT64>": {bq.FieldSchema{Type: bq.IntegerFieldType, Repeated: true}, schemas.Type{Kind: schemas.Other}},
	} {
		assert.Equal(t, sinks.Column{Type: c.want, Native: native}, columnOf(&c.field))
	}
}

// Tables and columns are stored under these names, so no release may change them.
func TestRewrittenNamesStayTheSame(t *testing.T) {
	long := strings.Repeat("a", 301)
	for name, want := range map[string]string{
		"Orders": "Orders",
		"":       "x_e3b0c44298",
		"1st":    "x1st_e01ddf6594",
		"é b":    "__b_5eefa2a248",
		long:     long[:289] + "_eb22b48c63",
	} {
		assert.Equal(t, want, published.Identifier(name))
	}
}
