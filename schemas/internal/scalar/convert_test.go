package scalar_test

import (
	"flag"
	"math"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/schemas/internal/schematest"
)

// TestMain fixes the seed of the property tests. The flag -rapid.seed overrides it.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func TestCanonicalTextsRoundTrip(t *testing.T) {
	for typ, texts := range map[schemas.Type][]string{
		schematest.Boolean:                       {"true", "false"},
		schematest.Bigint:                        {"0", "-9223372036854775808"},
		schematest.Real:                          {"3.14", "-3.4e+38", "NaN"},
		schematest.Double:                        {"0.1", "-0", "100000000", "5e-324", "Infinity", "-Infinity"},
		schematest.Decimal(0, 0):                 {"0", "-12.30", "0.000", "NaN", "-Infinity"},
		schematest.Sized(schemas.Bytes, 0):       {`\x`, `\x00ff`},
		schematest.Sized(schemas.Bits, 0):        {"", "0010"},
		schematest.Date:                          {"2024-02-29", "0000-01-01", "-0043-03-15", "+12026-01-01", "infinity", "-infinity"},
		schematest.Timed(schemas.Time, 9):        {"00:00:00", "24:00:00", "10:30:00.000000001"},
		schematest.Timed(schemas.TimeTZ, 6):      {"24:00:00Z", "10:30:00.25Z"},
		schematest.Timed(schemas.Timestamp, 0):   {"1969-12-31T23:59:59", "infinity"},
		schematest.Timed(schemas.TimestampTZ, 9): {"1969-12-31T23:59:59.999999999Z", "-infinity"},
		schematest.Timed(schemas.Interval, 9):    {"PT0S", "P1Y2M3DT4H5M6.7S", "P-1Y-2M3DT-0.000000001S", "PT-838H-59M-59S", "P1D"},
	} {
		for _, want := range texts {
			v, err := schemas.Parse(typ, want)
			require.NoError(t, err, want)
			assert.Equal(t, want, schemas.Format(typ, v))
		}
	}
}

func TestEveryValueSurvivesItsText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		micros, nanos := rapid.Int64Range(math.MinInt64+1, math.MaxInt64-1).Draw(t, "micros"), rapid.IntRange(0, 999).Draw(t, "nanos")
		for typ, want := range map[schemas.Type]schemas.Value{
			schematest.Double:                        schemas.FloatValue(rapid.Float64().Draw(t, "double")),
			schematest.Real:                          schemas.FloatValue(float64(rapid.Float32().Draw(t, "single"))),
			schematest.Date:                          schemas.IntValue(int64(rapid.Int32().Draw(t, "day"))),
			schematest.Timed(schemas.TimestampTZ, 9): schemas.TimeValue(micros, nanos),
			schematest.Timed(schemas.Interval, 9):    schemas.IntervalValue(rapid.Int32().Draw(t, "months"), rapid.Int32().Draw(t, "days"), micros, nanos),
		} {
			got, err := schemas.Parse(typ, schemas.Format(typ, want))
			require.NoError(t, err, schemas.Format(typ, want))
			require.Equal(t, want, got)
		}
	})
}

func TestParseRefuses(t *testing.T) {
	for typ, texts := range map[schemas.Type][]string{
		schematest.Boolean: {"", "1"}, schematest.Tinyint: {"128", "1.0"}, schematest.Real: {"1e39"}, schematest.Decimal(4, 2): {"100", "0.001", ".", "1e999999999", "1,5"},
		schematest.UUID: {"a0eebc99", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a1g"}, schematest.JSON: {"{"}, schematest.Text: {"\xff"}, schematest.Sized(schemas.Bits, 0): {"102"},
		schematest.Date: {"2023-02-29", "2023-13-01", "23-01-01"}, schematest.Timed(schemas.Time, 3): {"24:00:01", "10:60:00", "10:00:00.0001"},
		schematest.Timed(schemas.TimestampTZ, 6): {"2024-01-01T00:00:00", "+300000-01-01T00:00:00Z"}, schematest.Timed(schemas.Interval, 6): {"P", "PT", "P1H", "P999999999Y"},
	} {
		for _, bad := range texts {
			_, err := schemas.Parse(typ, bad)
			assert.Error(t, err, "%q as %s", bad, typ)
		}
	}
}

func TestConverter(t *testing.T) {
	micro, milli, zoned := schematest.Timed(schemas.Timestamp, 6), schematest.Timed(schemas.Timestamp, 3), schematest.Timed(schemas.TimestampTZ, 6)
	for _, c := range []struct {
		from, to          schemas.Type
		value, want, fail string
	}{
		{schematest.Bigint, schematest.Tinyint, "-128", "-128", ""},
		{schematest.Bigint, schematest.Tinyint, "128", "", "an integer of 9 bits does not fit tinyint"},
		{schematest.Bigint, schematest.Decimal(5, 2), "-999", "-999", ""},
		{schematest.Bigint, schematest.Decimal(5, 2), "1000", "", "a number with 4 digits before the point does not fit decimal(5,2)"},
		{schematest.Decimal(0, 0), schematest.Decimal(38, 0), "12345678901234567890123456789012345678901", "", "a number with 41 digits does not fit decimal(38,0)"},
		{schematest.Decimal(0, 0), schematest.Decimal(2, 2), "-0.5000", "-0.50", ""},
		{schematest.Decimal(0, 0), schematest.Decimal(9, 0), "10.00", "10", ""},
		{schematest.Decimal(0, 0), schematest.Decimal(9, 2), "7.251", "", "a number with 3 digits after the point does not fit decimal(9,2)"},
		{schematest.Decimal(0, 0), schematest.Integer, "70.00", "70", ""},
		{schematest.Decimal(0, 0), schematest.Integer, "7.5", "", "a number with a fraction does not fit int"},
		{schematest.Decimal(0, 0), schematest.Bigint, "9223372036854775808", "", "a number with 19 digits does not fit bigint"},
		{schematest.Decimal(0, 0), schematest.Bigint, "NaN", "", "a number that is not finite does not fit bigint"},
		{schematest.Boolean, schematest.Tinyint, "true", "1", ""},
		{schematest.Tinyint, schematest.Boolean, "2", "", "a number other than 0 and 1 does not fit boolean"},
		{schematest.Double, schematest.Real, "0.5", "0.5", ""},
		{schematest.Double, schematest.Real, "0.1", "", "a number that needs more than 32 bits does not fit real"},
		{schematest.Bigint, schematest.Double, "9007199254740992", "9007199254740992", ""},
		{schematest.Bigint, schematest.Double, "9223372036854775807", "", "an integer of 64 bits would be rounded in double"},
		{schematest.Integer, schematest.Real, "16777217", "", "a number that needs more than 32 bits does not fit real"},
		{schematest.Text, schematest.Sized(schemas.Text, 2), "éé", "éé", ""},
		{schematest.Text, schematest.Sized(schemas.Text, 2), "abc", "", "text of 3 characters does not fit varchar(2)"},
		{schematest.Sized(schemas.Bytes, 0), schematest.Sized(schemas.Bytes, 1), `\x0102`, "", "a value of 2 bytes does not fit bytes(1)"},
		{schematest.Date, schematest.Sized(schemas.Other, 0), "2024-02-29", "2024-02-29", ""},
		{schematest.Text, schematest.Integer, "7", "7", ""},
		{schematest.Text, schematest.Integer, "007", "", "the text would not read the same once stored as int"},
		{schematest.Text, schematest.JSON, "{ }", "{ }", ""},
		{schematest.Text, schematest.UUID, "secret", "", "the text is not a UUID"},
		{schematest.Date, micro, "-0043-03-15", "-0043-03-15T00:00:00", ""},
		{schematest.Date, milli, "infinity", "infinity", ""},
		{schematest.Date, micro, "+300000-01-01", "", "a date more than 292,000 years from 1970 does not fit timestamp(6)"},
		{zoned, milli, "1969-12-31T23:59:59.999Z", "1969-12-31T23:59:59.999", ""},
		{micro, milli, "1969-12-31T23:59:59.9999", "", "a time with 4 digits after the second does not fit timestamp(3)"},
		{schematest.Double, schematest.Integer, "1", "", "a value of type double does not convert to int"},
	} {
		v, err := schemas.Parse(c.from, c.value)
		require.NoError(t, err)
		v, err = schemas.Converter(c.from, c.to)(v, new(schemas.Arena))
		if c.fail != "" {
			assert.EqualError(t, err, c.fail)
		} else if assert.NoError(t, err, c.value) {
			assert.Equal(t, c.want, schemas.Format(c.to, v))
		}
	}
	assert.Nil(t, schemas.Converter(schematest.Integer, schematest.Bigint))
	assert.Nil(t, schemas.Converter(milli, micro))
}
