package debezium_test

import (
	"encoding/base64"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/schemas/internal/schematest"
)

func TestPlaceholders(t *testing.T) {
	encoded := `"` + base64.StdEncoding.EncodeToString([]byte("gone")) + `"`
	for _, c := range [][2]string{
		{`"type":"string"`, `"gone"`},
		{`"type":"bytes"`, encoded},
		{`"type":"string"` + schematest.Propagated("BYTEA"), `"gone"`},
		{`"type":"string"` + schematest.Propagated("VARBINARY"), encoded},
		{`"type":"array","items":{"type":"bytes","optional":true}`, "[" + encoded + "]"},
		{`"type":"array","items":{"type":"string","name":"io.debezium.data.Json"}`, `["gone"]`},
		{`"type":"array","items":{` + schematest.Temporal("int32", "Date") + `}`, "[103,111,110,101]"},
		{`"type":"map","keys":{"type":"string"},"values":{"type":"string","optional":true}`, `{"gone":"gone"}`},
	} {
		for _, setting := range []string{"gone", "hex:676f6e65"} {
			d, err := schematest.DecodeColumn(t, schematest.Postgres, c[0], c[1], "u", schemas.Options{Placeholder: setting, Binary: "base64"})
			require.NoError(t, err, c[0])
			assert.Equal(t, "UNCHANGED", d.Row()["c"], c[0])
		}
	}
	for op, value := range map[string]string{"r": "gone", "u": "gone!"} {
		d, err := schematest.DecodeColumn(t, schematest.Postgres, `"type":"string"`, `"`+value+`"`, op, schemas.Options{Placeholder: "gone"})
		require.NoError(t, err)
		assert.Equal(t, value, d.Row()["c"])
	}
	d := schematest.Decode(t, schematest.Compile(t, schemas.RawKey, nil, schemas.Options{Placeholder: "gone"}), []byte("gone"), nil)
	assert.Equal(t, schematest.Row{"key": "gone"}, d.Row())
}

func TestMaybeBool(t *testing.T) {
	for column, want := range map[string]bool{
		`"type":"boolean"`: true, `"type":"int16"`: true, `"type":"int32"`: false, schematest.Temporal("int32", "Year"): false,
		`"type":"int16"` + schematest.Propagated("TINYINT", "1"): true, `"type":"int16"` + schematest.Propagated("SMALLINT"): false, `"type":"boolean"` + schematest.Propagated("BIT", "1"): false,
	} {
		for _, connector := range []string{schematest.MySQL, schematest.Postgres} {
			d, err := schematest.DecodeColumn(t, connector, column, "null", "c", schemas.Options{})
			require.NoError(t, err)
			assert.Equal(t, want && connector == schematest.MySQL, d.Column("c").MaybeBool, "%s %s", connector, column)
		}
	}
}

func TestPositions(t *testing.T) {
	str, long := func(name string) string { return `"type":"string","optional":true,"field":"` + name + `"` }, `"type":"int64","optional":true,"field":`
	position := func(connector, source string) (schemas.Position, error) {
		value := schematest.Envelope(t, connector, []string{schematest.IDColumn}, str("sequence"), str("file"), long+`"pos"`, str("commit_lsn"), str("change_lsn"), long+`"event_serial_no"`)
		d, err := schematest.TryDecode(schematest.Compile(t, nil, value, schemas.Options{}), nil, []byte(`{"after":{"id":1},"op":"c","source":{`+source+`}}`))
		return d.Position, err
	}
	for _, c := range []struct {
		connector, source string
		want              schemas.Position
	}{
		{schematest.SQLServer, `"commit_lsn":"00000027:00000758:0005","change_lsn":"00000026:00000757:0003","event_serial_no":2`,
			schemas.Position{Kind: schemas.SQLServerPosition, Words: [3]uint64{0x27_00000758, 0x0005_00000026_0000, 0x0757_0003_00000002}}},
		{schematest.SQLServer, `"commit_lsn":"00000027:00000758:0005"`, schemas.Position{Kind: schemas.SQLServerPosition, Words: [3]uint64{0x27_00000758, 5 << 48}}},
		{schematest.MySQL, `"file":"db.1-bin.1000000","pos":4`, schemas.Position{Kind: schemas.BinlogPosition, Words: [3]uint64{1000000, 4}}},
		{schematest.MySQL, `"file":"","pos":0`, schemas.Position{}},
		{schematest.Postgres, `"sequence":null`, schemas.Position{}},
		{"oracle", `"sequence":"other"`, schemas.Position{}},
	} {
		got, err := position(c.connector, c.source)
		require.NoError(t, err)
		assert.Equal(t, c.want, got, c.source)
	}
	for _, source := range []string{`"sequence":"[1"`, `"file":"bin","pos":4`, `"commit_lsn":"27"`} {
		_, err := position(schematest.Postgres, source)
		assert.Error(t, err, source)
	}
}

func TestFlattenedMetadata(t *testing.T) {
	value := schematest.AvroSchema(t, schematest.Record("Value", "id", `"int"`, "__mine", `"int"`, "__deleted", `"string"`, "__source_sequence", `"string"`, "__ts_ms", `"long"`, "__table", `"string"`))
	plan := schematest.Compile(t, schematest.AvroSchema(t, schematest.Record("Key", "id", `"int"`)), value, schemas.Options{})
	d := schematest.Decode(t, plan, schematest.Encode(1), schematest.Encode(1, 2, "false", `["3","4"]`, 5, "t"))
	assert.Equal(t, schematest.Row{"id": "1", "__mine": "2"}, d.Row())
	assert.Equal(t, schemas.Event{
		Op: schemas.OpUpdate, Values: d.Values, Table: []byte("t"), Position: schemas.Position{Kind: schemas.PostgresPosition, Words: [3]uint64{3, 4}},
	}, d.Event)
	assert.Equal(t, schemas.OpDelete, schematest.Decode(t, plan, schematest.Encode(1), schematest.Encode(1, 2, "true", `["3","4"]`, 5, "t")).Op)
}

func TestPlainRecordKeepsFieldsThatLookLikeMetadata(t *testing.T) {
	assert.Equal(t, "__version int", schematest.Describe(schematest.Compile(t, nil, schematest.AvroSchema(t, schematest.Record("Doc", "__version", `"int"`)), schemas.Options{}).Shape()))
}

func TestSideRecordsHaveNoRows(t *testing.T) {
	for _, name := range []string{"common.Notification", "postgresql.MessageValue"} {
		plan := schematest.Compile(t, schemas.RawKey, schematest.AvroSchema(t, schematest.Record("io.debezium.connector."+name, "id", `"string"`)), schemas.Options{})
		assert.False(t, plan.Rows())
		assert.Equal(t, schemas.OpNone, schematest.Decode(t, plan, nil, schematest.Encode("x")).Op)
	}
	assert.True(t, schematest.Compile(t, nil, schematest.AvroSchema(t, schematest.Record("com.example.Heartbeat", "id", `"string"`)), schemas.Options{}).Rows())

	ddl := schematest.Record("io.debezium.connector.sqlserver.SchemaChangeValue", "tableChanges", schematest.Array(schematest.Record("Change", "type", `"string"`, "id", `"string"`)))
	d := schematest.Decode(t, schematest.Compile(t, nil, schematest.AvroSchema(t, ddl), schemas.Options{}), nil, schematest.Encode(2, "ALTER", `"db"."dbo"."a"`, "DROP", `"db"."dbo"."b.c"`, 0))
	assert.Equal(t, []string{"dbo.b.c"}, d.Removed)
}
