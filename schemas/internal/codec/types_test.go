package codec_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/schemas/internal/schematest"
)

// These are the modes and connectors that no capture has.
func TestDebeziumTypes(t *testing.T) {
	stamp := []string{"year", "month", "day", "hour", "minute", "second", "nanos", "precision"}
	zoned := schematest.Structured("ZonedTimestamp", append(stamp, "offsetSeconds")...)
	const noon = `"year":2026,"month":2,"day":28,"hour":12,"minute":0,"second":3,"nanos":500000000`
	variable := schematest.StructOf("io.debezium.data.VariableScaleDecimal", `"field":"scale","type":"int32"`, `"field":"value","type":"bytes"`)
	for _, c := range []struct{ connector, column, value, wantType, want string }{
		{schematest.SQLServer, schematest.Temporal("int64", "NanoTimestamp"), "-100", "timestamp(7)", "1969-12-31T23:59:59.9999999"},
		{schematest.SQLServer, schematest.Temporal("int64", "NanoTime") + schematest.Propagated("TIME", "16", "7"), "3723000000100", "time(7)", "01:02:03.0000001"},
		{schematest.SQLServer, schematest.Temporal("int64", "Timestamp") + schematest.Propagated("SMALLDATETIME", "16", "0"), "60000", "timestamp(0)", "1970-01-01T00:01:00"},
		{schematest.SQLServer, schematest.Temporal("string", "ZonedTimestamp"), `"2026-02-28T12:00:03.1234567+05:30"`, "text", "2026-02-28T12:00:03.1234567+05:30"},
		{schematest.SQLServer, zoned, `{` + noon + `,"offsetSeconds":-12600}`, "text", "2026-02-28T12:00:03.5-03:30"},
		{schematest.SQLServer, `"type":"string"` + schematest.Propagated("nvarchar", "1073741823"), `"é"`, "text", "é"},
		{schematest.SQLServer, `"type":"string"` + schematest.Propagated("money", "19", "4"), `"1.5000"`, "decimal(19,4)", "1.5000"},
		{schematest.SQLServer, `"type":"int16"` + schematest.Propagated("tinyint", "3", "0"), "255", "smallint", "255"},
		{schematest.SQLServer, `"type":"string"` + schematest.Propagated("VARBINARY", "8"), `"00ff"`, "bytes(8)", `\x00ff`},
		{schematest.Postgres, schematest.Temporal("int64", "NanoTimestamp"), "1000", "timestamp(6)", "1970-01-01T00:00:00.000001"},
		{schematest.Postgres, schematest.Temporal("int64", "NanoTimestamp"), "-9223372036854775808", "timestamp(6)", "-infinity"},
		{schematest.Postgres, schematest.Temporal("int64", "MicroTimestamp"), "9223372036825200000", "timestamp(6)", "infinity"},
		{schematest.Postgres, schematest.Temporal("int64", "Timestamp"), "-9223372036832400", "timestamp(3)", "-infinity"},
		{schematest.Postgres, schematest.Temporal("int32", "Date"), "-2147472692", "date", "infinity"},
		{schematest.Postgres, `"type":"int32","name":"org.apache.kafka.connect.data.Date"`, "1", "date", "1970-01-02"},
		{schematest.Postgres, `"type":"int32","name":"org.apache.kafka.connect.data.Time"`, "1", "time(3)", "00:00:00.001"},
		{schematest.Postgres, `"type":"int64","name":"org.apache.kafka.connect.data.Timestamp"`, "1", "timestamp(3)", "1970-01-01T00:00:00.001"},
		{schematest.Postgres, schematest.Structured("Date", "year", "month", "day"), `{"year":-43,"month":3,"day":15}`, "date", "-0043-03-15"},
		{schematest.Postgres, schematest.Structured("Time", "hour", "picoseconds"), `{"hour":1,"picoseconds":5000000}`, "time(6)", "01:00:00.000005"},
		{schematest.Postgres, schematest.Structured("TimePrecision2SourceColumn63", "hour"), `{"hour":1}`, "time(2)", "01:00:00"},
		{schematest.Postgres, schematest.Structured("Time", "hour"), `{"hour":24}`, "time(6)", "24:00:00"},
		{schematest.Postgres, schematest.Structured("ZonedTime", "hour", "offsetSeconds"), `{"hour":1,"offsetSeconds":7200}`, "timetz(6)", "23:00:00Z"},
		{schematest.Postgres, schematest.Structured("Timestamp", stamp...), `{` + noon + `}`, "timestamp(6)", "2026-02-28T12:00:03.5"},
		{schematest.Postgres, schematest.Structured("Timestamp", stamp...), `{"specialValue":"NEGATIVE_INFINITY"}`, "timestamp(6)", "-infinity"},
		{schematest.Postgres, zoned, `{` + noon + `,"offsetSeconds":3600}`, "timestamptz(6)", "2026-02-28T11:00:03.5Z"},
		{schematest.Postgres, schematest.Structured("Duration", "years", "days", "seconds", "nanos"), `{"years":1,"days":-2,"seconds":-1,"nanos":-5000}`, "interval(6)", "P1Y-2DT-1.000005S"},
		{schematest.Postgres, schematest.ConnectDecimal(-2), `"BNI="`, "decimal(6,0)", "123400"},
		{schematest.Postgres, schematest.ConnectDecimal(6), `"+y4="`, "decimal(6,6)", "-0.001234"},
		{schematest.Postgres, schematest.ConnectDecimal(2), "-1.28", "decimal(4,2)", "-1.28"},
		{schematest.Postgres, variable, `{"scale":-3,"value":"AQ=="}`, "decimal", "1000"},
		{schematest.Postgres, `"type":"double"`, `"NaN"`, "double", "NaN"},
		{schematest.Postgres, `"type":"array","name":"io.debezium.data.FloatVector","items":{"type":"float"}`, `[0.1,"NaN"]`, "json", `[0.1,"NaN"]`},
		{schematest.Postgres, `"type":"map","keys":{"type":"int16"},"values":{"type":"double"}`, `[[3,0.5]]`, "json", `[{"key":3,"value":0.5}]`},
		{schematest.MySQL, schematest.Temporal("int64", "MicroTime") + schematest.Propagated("TIME"), "-1000000", "interval(0)", "PT-1S"},
		{schematest.MySQL, schematest.Temporal("string", "IsoTime"), `"01:02:03Z"`, "interval(6)", "PT1H2M3S"},
		{schematest.MySQL, schematest.Structured("Date", "year", "month", "day"), `{"year":0,"month":0,"day":0}`, "date", "NULL"},
		{schematest.MySQL, `"type":"int16"` + schematest.Propagated("TINYINT"), "-128", "tinyint", "-128"},
		{"oracle", schematest.Temporal("int64", "NanoTimestamp"), "1", "timestamp(9)", "1970-01-01T00:00:00.000000001"},
	} {
		d, err := schematest.DecodeColumn(t, c.connector, c.column, c.value, "c", schemas.Options{Binary: "hex"})
		if assert.NoError(t, err, c.column) {
			assert.Equal(t, c.wantType+" "+c.want, d.Column("c").Type.String()+" "+d.Row()["c"], c.column)
			assert.Empty(t, d.Plan.Notices())
		}
	}
	for _, c := range []struct{ column, value, want string }{
		{schematest.ConnectDecimal(2), `"JxA="`, "a number with 3 digits before the point does not fit decimal(4,2)"},
		{schematest.ConnectDecimal(2), "1.234", "not of the type"},
		{variable, `{"scale":2000000000,"value":"AQ=="}`, "more than 131072 digits"},
		{schematest.Temporal("int64", "Timestamp"), "9300000000000000", "292,000 years"},
		{schematest.Temporal("int64", "NanoTimestamp"), "1", "9 digits after the second"},
		{schematest.Temporal("int64", "MicroTime"), "86400000001", "outside 00:00 to 24:00"},
		{schematest.Temporal("string", "ZonedTimestamp"), `"yesterday"`, "not an ISO 8601"},
		{schematest.Structured("Date", "year", "month", "day"), `{"year":2026,"month":2,"day":31}`, "do not make a date"},
		{`"type":"string","name":"io.debezium.data.Json"`, `"{yesterday"`, "not valid JSON"},
		{`"type":"int8"`, "128", "too large"},
		{`"type":"int32"`, `"yesterday"`, `field "after.c": the value is not of the type`},
	} {
		_, err := schematest.DecodeColumn(t, schematest.Postgres, c.column, c.value, "c", schemas.Options{})
		require.ErrorContains(t, err, c.want)
		assert.NotContains(t, err.Error(), "yesterday")
	}
}

func TestUnknownTypeGivesOneNotice(t *testing.T) {
	unknown := `"type":"int64","name":"com.example.Furlongs"`
	plan := schematest.Compile(t, nil, schematest.Envelope(t, schematest.Postgres, []string{`"field":"a",` + unknown, `"field":"b",` + unknown}), schemas.Options{})
	require.Equal(t, "a bigint, b bigint", schematest.Describe(plan.Shape()))
	require.Len(t, plan.Notices(), 1)
	require.Contains(t, plan.Notices()[0], "com.example.Furlongs")
}

func TestPlainAvroTypes(t *testing.T) {
	logical := func(wire, name string) string { return fmt.Sprintf(`{"type":%q,"logicalType":%q}`, wire, name) }
	for _, c := range []struct {
		avroType string
		data     []byte
		want     string
	}{
		{logical("long", "timestamp-nanos"), schematest.Encode(-1), "timestamptz(9) 1969-12-31T23:59:59.999999999Z"},
		{logical("long", "local-timestamp-millis"), schematest.Encode(1), "timestamp(3) 1970-01-01T00:00:00.001"},
		{logical("long", "time-micros"), schematest.Encode(1), "time(6) 00:00:00.000001"},
		{logical("int", "date"), schematest.Encode(-1), "date 1969-12-31"},
		{logical("long", "date"), schematest.Encode(-1), "bigint -1"},
		{logical("string", "uuid"), schematest.Encode("A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11"), "uuid a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"},
		{logical("bytes", "big-decimal"), schematest.Encode(string(schematest.Encode("\x7b", 2))), "decimal 1.23"},
		{`{"type":"fixed","name":"U","size":16,"logicalType":"uuid"}`, []byte("0123456789abcdef"), "uuid 30313233-3435-3637-3839-616263646566"},
		{`{"type":"fixed","name":"D","size":12,"logicalType":"duration"}`, []byte{1, 0, 0, 0, 2, 0, 0, 0, 3, 0, 0, 0}, "interval(3) P1M2DT0.003S"},
		{`{"type":"fixed","name":"N","size":2,"logicalType":"decimal","precision":4,"scale":1}`, []byte{0xff, 0xff}, "decimal(4,1) -0.1"},
		{`["null","int","string"]`, schematest.Encode(2, "a\"\x01"), `json "a\"\u0001"`},
		{`["null","int","string"]`, schematest.Encode(0), "json NULL"},
		{schematest.Array(`"int"`), schematest.Encode(-2, 2, 5, 6, 1, 7, 0), "json [5,6,7]"},
	} {
		d := schematest.Decode(t, schematest.Compile(t, nil, schematest.AvroSchema(t, c.avroType), schemas.Options{}), nil, c.data)
		assert.Equal(t, c.want, d.Column("value").Type.String()+" "+d.Row()["value"])
	}
}
