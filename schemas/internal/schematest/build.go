package schematest

import (
	"encoding/binary"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/schemas"
)

// Record makes an Avro record of the fields, each given as name and type.
func Record(name string, fields ...string) string {
	var list []string
	for i := 0; i < len(fields); i += 2 {
		list = append(list, fmt.Sprintf(`{"name":%q,"type":%s}`, fields[i], fields[i+1]))
	}
	return fmt.Sprintf(`{"type":"record","name":%q,"fields":[%s]}`, name, strings.Join(list, ","))
}

// Nullable makes an Avro union of null and the type.
func Nullable(avroType string) string { return `["null",` + avroType + `]` }

// Array makes an Avro array.
func Array(items string) string { return `{"type":"array","items":` + items + `}` }

// Raw is bytes that encode writes as they are.
type Raw string

// Encode writes Avro by hand. Counts and union indexes are ints among the values.
func Encode(values ...any) []byte {
	b := []byte{}
	for _, value := range values {
		switch v := value.(type) {
		case int:
			b = binary.AppendVarint(b, int64(v))
		case float64:
			b = binary.LittleEndian.AppendUint64(b, math.Float64bits(v))
		case string:
			b = append(binary.AppendVarint(b, int64(len(v))), v...)
		case Raw:
			b = append(b, v...)
		default:
			panic(fmt.Sprintf("encode takes no %T", v))
		}
	}
	return b
}

// StructOf makes a Connect struct. Each of the fields is the inside of a JSON object.
func StructOf(name string, fields ...string) string {
	return fmt.Sprintf(`"type":"struct","name":%q,"fields":[{%s}]`, name, strings.Join(fields, "},{"))
}

// Envelope makes a Connect envelope from a connector, with any further source fields.
func Envelope(tb testing.TB, connector string, columns []string, source ...string) *schemas.Schema {
	value := StructOf("t.Value", columns...) + `,"optional":true`
	source = append(source, `"field":"ts_ms","type":"int64","optional":true`)
	return connectSchema(tb, "{"+StructOf("t.Envelope", `"field":"before",`+value, `"field":"after",`+value,
		`"field":"source",`+StructOf("io.debezium.connector."+connector+".Source", source...), `"field":"op","type":"string"`)+"}")
}

// Propagated gives the parameters of type propagation: a type, then perhaps a length and a scale.
func Propagated(values ...string) string {
	for i, name := range []string{"type", "length", "scale"}[:len(values)] {
		values[i] = fmt.Sprintf(`"__debezium.source.column.%s":%q`, name, values[i])
	}
	return `,"parameters":{` + strings.Join(values, ",") + `}`
}

// KeyOf makes a Connect key of the fields, each given as for StructOf.
func KeyOf(tb testing.TB, fields ...string) *schemas.Schema {
	return connectSchema(tb, "{"+StructOf("t.Key", fields...)+"}")
}

// Two fields for StructOf.
const (
	IDColumn   = `"field":"id","type":"int32"`
	NoteColumn = `"field":"note","type":"string","optional":true,"default":"none"`
)

// Nested is an Avro record with records, arrays and a cycle within it.
var Nested = Record("Order",
	"address", Nullable(Record("Address", "city", `"string"`, "geo", Record("Geo", "lat", `"double"`), "tags", Array(`"string"`))),
	"items", Nullable(Array(Record("Item", "sku", `"string"`, "at", `"Geo"`, "sizes", Array(`"int"`)))),
	"chain", Nullable(Record("Link", "next", Nullable(`"Link"`))))

// NestedData is a value of Nested.
var NestedData = Encode(1, "Lyon", 45.5, 1, "t", 0, 1, 2, "a", 1.0, 1, 7, 0, "b", 2.0, 0, 0, 1, 1, 0)

// ExpandAll is an Options.Expand that flattens every record and normalizes every array.
func ExpandAll(string, bool) bool { return true }

// Temporal makes one of Debezium's temporal types in a Connect schema.
func Temporal(wire, name string) string {
	return fmt.Sprintf(`"type":%q,"name":"io.debezium.time.%s"`, wire, name)
}

// Structured makes one of Debezium's structured temporal types, with the named parts.
func Structured(name string, parts ...string) string {
	fields := []string{`"field":"specialValue","type":"string","optional":true`}
	for _, part := range parts {
		fields = append(fields, fmt.Sprintf(`"field":%q,"type":"int64","optional":true`, part))
	}
	return StructOf("io.debezium.time.Structured"+name, fields...)
}

// ConnectDecimal makes a Connect decimal of four digits.
func ConnectDecimal(scale int) string {
	return fmt.Sprintf(`"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"%d","connect.decimal.precision":"4"}`, scale)
}

// The connectors, as the names of their source blocks have them.
const (
	Postgres  = "postgresql"
	MySQL     = "mysql"
	SQLServer = "sqlserver"
)

// BaseWorkload is an update of a table of ten columns, in the envelope of Debezium 3 for PostgreSQL.
func BaseWorkload(tb testing.TB) (plan *schemas.Plan, key, value []byte) {
	str, long, integer := `"string"`, `"long"`, `"int"`
	columns := Record("Value", "id", long, "customer", Nullable(integer), "quantity", Nullable(integer),
		"status", Nullable(str), "email", Nullable(str), "note", Nullable(str),
		"total", Nullable(`{"type":"bytes","logicalType":"decimal","precision":12,"scale":2}`), "weight", Nullable(`"double"`),
		"paid", Nullable(`"boolean"`), "placed", Nullable(`{"type":"long","connect.name":"io.debezium.time.MicroTimestamp"}`))
	source := Record("io.debezium.connector.postgresql.Source", "version", str, "connector", str, "name", str, "ts_ms", long,
		"snapshot", `["string","null"]`, "db", str, "sequence", Nullable(str), "ts_us", Nullable(long), "ts_ns", Nullable(long),
		"schema", str, "table", str, "txId", Nullable(long), "lsn", Nullable(long), "xmin", Nullable(long), "origin", Nullable(str), "origin_lsn", Nullable(long))
	schema := Record("Envelope", "before", Nullable(columns), "after", Nullable(`"Value"`), "source", source,
		"transaction", Nullable(Record("block", "id", str)), "op", str, "ts_ms", Nullable(long), "ts_us", Nullable(long), "ts_ns", Nullable(long))
	const ms = 1798177546884
	value = Encode(0, 1, 612345, 1, 48213, 1, 3, 1, "shipped", 1, "customer48213@example.com", 1, "Leave it with the neighbour at number twelve",
		1, "\x01\xe2\x40", 1, 2.75, 1, Raw("\x01"), 1, ms*1000,
		"3.7.1.Final", "postgresql", "shop", ms, 0, "false", "shop", 1, `["255699824","255702376"]`, 1, ms*1000, 1, ms*1000000,
		"public", "orders", 1, 868123, 1, 255702376, 0, 0, 0,
		0, "u", 1, ms, 1, ms*1000, 1, ms*1000000)
	require.InDelta(tb, 270, len(value)+5, 20, "a real value has 270 bytes with its framing")
	return Compile(tb, AvroSchema(tb, Record("Key", "id", long)), AvroSchema(tb, schema), schemas.Options{}), Encode(612345), value
}
