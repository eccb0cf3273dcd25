package schemas_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	reference "github.com/twmb/avro"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/schemas/internal/schematest"
)

// fixture reads one of other projects' files, which lie beside the checkout or nowhere.
func fixture(t *testing.T, name string) []byte {
	t.Helper()
	const folder = "../../shared/fixtures"
	if _, err := os.Stat(folder); errors.Is(err, fs.ErrNotExist) {
		t.Skip("there are no fixtures beside the checkout")
	}
	data, err := os.ReadFile(filepath.Join(folder, name))
	require.NoError(t, err)
	return data
}

func fixtureLines(t *testing.T, name string) [][]byte {
	return slices.DeleteFunc(bytes.Split(fixture(t, name), []byte("\n")), func(line []byte) bool { return !bytes.HasPrefix(line, []byte("{")) })
}

// keyFor makes the key that a file of values leaves out.
func keyFor(payload gjson.Result) []byte {
	id := max(payload.Get("after.id").Int(), payload.Get("before.id").Int())
	return fmt.Appendf(nil, `{"schema":{%s},"payload":{"id":%d}}`, schematest.StructOf("Key", schematest.IDColumn), id)
}

func TestPaimonEvolution(t *testing.T) {
	rows, reader := table{}, schematest.NewReader(t, "")
	var shapes []schemas.Shape
	for i := 1; i <= 5; i++ {
		line := fixtureLines(t, fmt.Sprintf("paimon/evolution-%d.txt", i))[0]
		d := schematest.DecodeFramed(t, reader, keyFor(gjson.GetBytes(line, "payload")), line, schemas.Options{})
		if shapes = append(shapes, d.Plan.Shape()); i < 5 {
			rows.apply(d)
		}
	}
	for i, want := range []string{"column_added age", "type_widened age", "type_narrowed age", "type_changed age"} {
		assert.Equal(t, []string{want}, summarize(schemas.Diff(shapes[i], shapes[i+1])))
	}
	assert.Equal(t, table{
		"101": {"id": "101", "name": "scooter", "description": "Small 2-wheel scooter", "weight": "3.14"},
		"103": {"id": "103", "name": "12-pack drill bits", "description": "12-pack of drill bits with sizes ranging from #40 to #3", "weight": "0.8", "age": "18"},
		"104": {"id": "104", "name": "hammer", "description": "12oz carpenter's hammer", "weight": "0.75", "age": "24"},
		"105": {"id": "105", "name": "hammer", "description": "14oz carpenter's hammer", "weight": "0.875", "age": "24"},
	}, rows)
}

func TestPaimonAllTypes(t *testing.T) {
	lines, reader := fixtureLines(t, "paimon/alltype-propagated.txt"), schematest.NewReader(t, "")
	require.Len(t, lines, 4)
	d := schematest.DecodeFramed(t, reader, lines[0], lines[1], schemas.Options{})
	assert.Len(t, d.Values, 75)
	assert.Empty(t, d.Plan.Notices())
	for name, want := range map[string]string{
		"_date": "date 2023-03-23", "_datetime": "timestamp(0) 2023-03-23T14:30:05", "_datetime6": "timestamp(6) 2023-03-23T14:30:05.123456",
		"pt": "decimal(2,1) 1.1", "_fixed_unsigned": "decimal(40,3) 123456789876543212345678987654321.220", "_serial": "decimal(20,0) 40000000000",
		"_enum": "text value1", "_time": "interval(0) PT10H13M23S", "_varchar": "varchar(20) Apache Paimon",
	} {
		assert.Equal(t, want, d.Column(name).Type.String()+" "+d.Row()[name])
	}
	assert.Subset(t, schematest.DecodeFramed(t, reader, lines[2], lines[3], schemas.Options{}).Row(), schematest.Row{"_id": "2", "_date": "NULL"})
}

// fromAvroJSON rewrites Avro's JSON encoding as its binary one.
func fromAvroJSON(t *testing.T, schema, text []byte) []byte {
	codec, err := reference.Parse(string(schema))
	require.NoError(t, err)
	var value any
	require.NoError(t, codec.DecodeJSON(text, &value))
	data, err := codec.Encode(value)
	require.NoError(t, err)
	return data
}

func TestRisingWaveAvro(t *testing.T) {
	for _, name := range []string{"debezium_compact_avro_json.1", "debezium_non_compact_avro_json.1"} {
		lines, rows := fixtureLines(t, "risingwave/"+name), table{}
		keyText, valueText, _ := bytes.Cut(lines[0], []byte("^"))
		for _, line := range lines[1:] {
			key, value, _ := bytes.Cut(bytes.TrimSpace(line), []byte("^"))
			var valueSchema *schemas.Schema
			if len(value) > 0 {
				valueSchema, value = schematest.AvroSchema(t, string(valueText)), fromAvroJSON(t, valueText, value)
			}
			rows.apply(schematest.Decode(t, schematest.Compile(t, schematest.AvroSchema(t, string(keyText)), valueSchema, schemas.Options{}), fromAvroJSON(t, keyText, key), value))
		}
		assert.Equal(t, []string{"2", "3"}, slices.Sorted(maps.Keys(rows)), name)
	}
	plan := schematest.Compile(t, nil, schematest.AvroSchema(t, string(fixture(t, "risingwave/debezium_avro_msg_schema.avsc"))), schemas.Options{})
	assert.Equal(t, "id int, first_name text, last_name text, email text", schematest.Describe(plan.Shape()))
}

func TestRisingWaveLog(t *testing.T) {
	rows, reader := table{}, schematest.NewReader(t, "")
	for _, line := range fixtureLines(t, "risingwave/debezium_log.1") {
		rows.apply(schematest.DecodeFramed(t, reader, keyFor(gjson.GetBytes(line, "payload")), line, schemas.Options{}))
	}
	var got []string
	for _, r := range rows {
		got = append(got, strings.Join([]string{r["id"], r["first_name"], r["last_name"], r["email"]}, " "))
	}
	assert.ElementsMatch(t, []string{
		"1001 Sally Thomas sally.thomas@acme.com", "1002 George Bailey gbailey@foobar.com", "1003 Edward Walker ed@walker.com",
		"1004 Anne1 Kretchmar annek@noanswer.org", "1005 add add2 add",
	}, got)
}

func TestSeaTunnel(t *testing.T) {
	columns := []string{schematest.IDColumn, `"field":"name","type":"string"`, `"field":"description","type":"string"`, `"field":"weight","type":"float"`}
	plan, rows := schematest.Compile(t, schematest.KeyOf(t, schematest.IDColumn), schematest.Envelope(t, schematest.MySQL, columns), schemas.Options{}), table{}
	for _, line := range fixtureLines(t, "seatunnel/debezium-data.txt") {
		_, _, err := schematest.NewReader(t, "").Resolve(t.Context(), line, false, nil)
		require.ErrorContains(t, err, "value.converter.schemas.enable=true")
		rows.apply(schematest.Decode(t, plan, []byte(gjson.GetBytes(keyFor(gjson.ParseBytes(line)), "payload").Raw), line))
	}
	assert.Equal(t, strings.Fields("101 102 103 104 105 106 107 108 109 110"), slices.Sorted(maps.Keys(rows)))
	assert.Equal(t, "18oz carpenter hammer", rows["106"]["description"])
	assert.Equal(t, "5.1", rows["107"]["weight"])
	assert.Subset(t, rows["110"], schematest.Row{"description": "new water resistent white wind breaker", "weight": "0.5"}) //nolint:misspell // The fixture spells it so.
}

func TestDebeziumServerIceberg(t *testing.T) {
	for _, c := range []struct {
		key, value string
		op         schemas.Op
		columns    int
		want       schematest.Row
	}{
		{"serde-unnested-delete-key-withschema", "serde-unnested-delete-val-withschema", schemas.OpDelete, 4, schematest.Row{"id": "1004"}},
		{"serde-unnested-order-key-withschema", "serde-unnested-order-val-withschema", schemas.OpSnapshot, 5, schematest.Row{"order_number": "10004", "order_date": "2016-02-21"}},
		{"", "serde-with-array", schemas.OpInsert, 3, schematest.Row{"pay_by_quarter": "[10000,10001,10002,10003]"}},
		{"", "serde-with-array2", schemas.OpNone, 0, schematest.Row{}},
		{"", "serde-with-schema_geom", schemas.OpSnapshot, 3, schematest.Row{"g": `{"wkb":"AQEAAAAAAAAAAADwPwAAAAAAAPA/","srid":123}`, "h": "NULL"}},
		{"", "unwrap-with-schema", schemas.OpSnapshot, 5, schematest.Row{"id": "10003", "order_date": "2016-02-19"}},
	} {
		var key []byte
		if c.key != "" {
			key = fixture(t, "debezium-server-iceberg/"+c.key+".json")
		}
		d := schematest.DecodeFramed(t, schematest.NewReader(t, ""), key, fixture(t, "debezium-server-iceberg/"+c.value+".json"), schemas.Options{})
		assert.Equal(t, c.op, d.Op, c.value)
		assert.Len(t, d.Values, c.columns, c.value)
		assert.Subset(t, d.Row(), c.want, c.value)
	}
}

func TestApacheAvroSchemas(t *testing.T) {
	inputs := regexp.MustCompile(`(?ms)^<<INPUT(?: ([^\n]+)|\n(.*?)^INPUT$)`).FindAllSubmatch(fixture(t, "avro/schema-tests.txt"), -1)
	require.GreaterOrEqual(t, len(inputs), 34)
	for _, input := range inputs {
		_, err := schemas.ParseAvro(string(input[1]) + string(input[2]))
		assert.NoError(t, err, "%s", input[0])
	}
	assert.Equal(t,
		"intField int, longField bigint, stringField text, boolField boolean, floatField real, doubleField double, bytesField bytes, nullField text, "+
			"arrayField json, mapField json, unionField json, enumField text, fixedField bytes(16), recordField json",
		schematest.Describe(schematest.Compile(t, nil, schematest.AvroSchema(t, string(fixture(t, "avro/interop.avsc"))), schemas.Options{}).Shape()))
}

func TestApacheAvroData(t *testing.T) {
	const singleObjectHeader = 10
	plan := schematest.Compile(t, nil, schematest.AvroSchema(t, string(fixture(t, "avro/test_schema.avsc"))), schemas.Options{})
	assert.Equal(t, schematest.Row{"id": "42", "name": "Bill", "tags": `["dog_lover","cat_hater"]`},
		schematest.Decode(t, plan, nil, fixture(t, "avro/test_message.bin")[singleObjectHeader:]).Row())

	// A container is a header and blocks, each ending in the same marker. A block
	// is a count, a size and items: with a minus and a closing 0, an array.
	container := fixture(t, "avro/weather.avro")
	block := bytes.Split(container, container[len(container)-16:])[1]
	plan = schematest.Compile(t, nil, schematest.AvroSchema(t, schematest.Array(string(fixture(t, "avro/weather.avsc")))), schemas.Options{})
	var want []json.RawMessage
	for _, line := range fixtureLines(t, "avro/weather.json") {
		want = append(want, line)
	}
	wantText, err := json.Marshal(want)
	require.NoError(t, err)
	assert.JSONEq(t, string(wantText), schematest.Decode(t, plan, nil, schematest.Encode(-int(block[0]/2), schematest.Raw(block[1:]), 0)).Row()["value"])
}
