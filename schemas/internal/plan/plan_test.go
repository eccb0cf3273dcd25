package plan_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/schemas/internal/schematest"
)

func TestEnvelopeOperations(t *testing.T) {
	value := schematest.Envelope(t, schematest.Postgres, []string{schematest.IDColumn, schematest.NoteColumn})
	keyed, keyless := schematest.Compile(t, schematest.KeyOf(t, schematest.IDColumn), value, schemas.Options{}), schematest.Compile(t, nil, value, schemas.Options{})
	for _, c := range []struct {
		plan   *schemas.Plan
		images string
		op     schemas.Op
		want   schematest.Row
	}{
		{keyed, `"after":{"note":null,"id":9}`, schemas.OpInsert, schematest.Row{"id": "1", "note": "NULL"}},
		{keyed, `"after":{"id":1}`, schemas.OpUpdate, schematest.Row{"id": "1", "note": "none"}},
		{keyed, `"before":{"id":1,"note":"filler"}`, schemas.OpDelete, schematest.Row{"id": "1", "note": "ABSENT"}},
		{keyless, `"before":{"id":2,"note":"old"}`, schemas.OpDelete, schematest.Row{"id": "2", "note": "old"}},
		{keyless, `"before":{"id":2,"note":"old"},"after":{"id":3,"note":"new"}`, schemas.OpUpdate, schematest.Row{"id": "3", "note": "new"}},
		{keyless, `"after":null`, schemas.OpTruncate, schematest.Row{"id": "ABSENT", "note": "ABSENT"}},
	} {
		d := schematest.Decode(t, c.plan, []byte(`{"id":1}`), fmt.Appendf(nil, `{%s,"source":{"ts_ms":5},"op":"%c"}`, c.images, c.op))
		assert.Equal(t, c.op, d.Op)
		assert.Equal(t, c.want, d.Row())
		assert.EqualValues(t, 5000, d.CommitTime)
	}
	for op, want := range map[string]string{"c": "no row image", "d": "no row image", "z": "operation"} {
		_, err := schematest.TryDecode(keyless, nil, fmt.Appendf(nil, `{"source":{},"op":%q}`, op))
		assert.ErrorContains(t, err, want)
	}
}

func TestKeys(t *testing.T) {
	value := schematest.AvroSchema(t, schematest.Record("V", "n", `"int"`, "id", `"long"`))
	d := schematest.Decode(t, schematest.Compile(t, schematest.AvroSchema(t, schematest.Record("K", "id", `"int"`, "region", `"string"`)), value, schemas.Options{}), schematest.Encode(7, "eu"), schematest.Encode(1, 8))
	assert.Equal(t, "region text, n int, id bigint", schematest.Describe(d.Plan.Shape()))
	assert.Equal(t, []string{"id", "region"}, d.Plan.Shape().Key)
	assert.Equal(t, schematest.Row{"region": "eu", "n": "1", "id": "7"}, d.Row())
	assert.Equal(t, schemas.OpUpdate, d.Op)

	d = schematest.Decode(t, schematest.Compile(t, schematest.AvroSchema(t, `"long"`), schematest.AvroSchema(t, "string"), schemas.Options{}), schematest.Encode(7), schematest.Encode("x"))
	assert.Equal(t, schematest.Row{"key": "7", "value": "x"}, d.Row())

	_, err := schematest.TryDecode(schematest.Compile(t, schemas.RawKey, value, schemas.Options{}), []byte{0xff}, schematest.Encode(1, 8))
	assert.EqualError(t, err, `key column "key": the text is not valid UTF-8`)
	_, err = schemas.Compile(schemas.RawKey, schematest.Envelope(t, schematest.Postgres, []string{schematest.IDColumn}), schemas.Options{})
	assert.ErrorContains(t, err, "key.converter")
	_, err = schemas.Compile(schemas.RawKey, value, schemas.Options{Exclude: func(name string) bool { return name == "key" }})
	assert.ErrorContains(t, err, "cannot be excluded")
}

func TestKeyAndTombstoneAreReadAsTheValueSays(t *testing.T) {
	for _, c := range []struct{ connector, column, parameters, value, want string }{
		{schematest.MySQL, `"type":"int64"`, schematest.Propagated("BIGINT UNSIGNED"), "-1", "18446744073709551615"},
		{schematest.MySQL, `"type":"string"`, schematest.Propagated("BINARY", "2"), `"AP8="`, `\x00ff`},
		{schematest.MySQL, schematest.Temporal("int64", "MicroTime"), "", "-1000000", "PT-1S"},
		{schematest.Postgres, `"type":"string"`, schematest.Propagated("NUMERIC", "5", "2"), `"NAN"`, "NaN"},
		{schematest.Postgres, `"type":"string"`, schematest.Propagated("VARCHAR", "5"), `"a"`, "a"},
		{schematest.SQLServer, schematest.Temporal("string", "ZonedTimestamp"), "", `"2026-01-01T00:00:00+01:00"`, "2026-01-01T00:00:00+01:00"},
		{schematest.SQLServer, schematest.Temporal("int64", "NanoTime"), "", "100", "00:00:00.0000001"},
	} {
		key, payload := schematest.KeyOf(t, `"field":"k",`+c.column), []byte(`{"k":`+c.value+`}`)
		plan := schematest.Compile(t, key, schematest.Envelope(t, c.connector, []string{`"field":"k",` + c.column + c.parameters}), schemas.Options{Binary: "base64"})
		assert.Equal(t, schematest.Row{"k": c.want}, schematest.Decode(t, plan, payload, []byte(`{"source":{},"op":"d"}`)).Row())

		tombstone := schematest.Decode(t, schematest.Compile(t, key, nil, schemas.Options{Binary: "base64", Known: plan.Shape()}), payload, nil)
		assert.Equal(t, schemas.OpTombstone, tombstone.Op)
		assert.Equal(t, schematest.Row{"k": c.want}, tombstone.Row())
		assert.Equal(t, plan.Shape(), tombstone.Plan.Shape())
	}
}

func TestFlattenedDeleteIgnoresItsFiller(t *testing.T) {
	value := schematest.AvroSchema(t, schematest.Record("Value", "u", `{"type":"string","logicalType":"uuid"}`, "__op", `"string"`))
	plan := schematest.Compile(t, schematest.AvroSchema(t, `"int"`), value, schemas.Options{})
	assert.Equal(t, schematest.Row{"key": "1", "u": "ABSENT"}, schematest.Decode(t, plan, schematest.Encode(1), schematest.Encode("", "d")).Row())
	_, err := schematest.TryDecode(plan, schematest.Encode(1), schematest.Encode("", "u"))
	assert.EqualError(t, err, `column "u": the text is not a UUID`)
}

func TestOneSchemaForKeyAndValue(t *testing.T) {
	schema := schematest.KeyOf(t, schematest.IDColumn)
	assert.Equal(t, schematest.Row{"id": "1"}, schematest.Decode(t, schematest.Compile(t, schema, schema, schemas.Options{}), []byte(`{"id":1}`), []byte(`{"id":2}`)).Row())
}

func TestNestedFieldsAreJSONByDefault(t *testing.T) {
	assert.Equal(t, schematest.Row{
		"address": `{"city":"Lyon","geo":{"lat":45.5},"tags":["t"]}`,
		"items":   `[{"sku":"a","at":{"lat":1},"sizes":[7]},{"sku":"b","at":{"lat":2},"sizes":[]}]`,
		"chain":   `{"next":{"next":null}}`,
	}, schematest.Decode(t, schematest.Compile(t, nil, schematest.AvroSchema(t, schematest.Nested), schemas.Options{}), nil, schematest.NestedData).Row())
}

func TestExpand(t *testing.T) {
	var asked []string
	plan := schematest.Compile(t, nil, schematest.AvroSchema(t, schematest.Nested), schemas.Options{Expand: func(path string, array bool) bool {
		asked = append(asked, fmt.Sprint(path, " ", array))
		return true
	}})
	assert.Equal(t, []string{"address false", "address.geo false", "address.tags true", "items true", "items.at false"}, asked)
	assert.Equal(t, "address_city text, address_geo_lat double, address_tags.value text, items.sku text, items.at_lat double, items.sizes json, chain json", schematest.Describe(plan.Shape()))
	assert.Equal(t, []string{"address_tags", "items"}, plan.Shape().Children())

	d := schematest.Decode(t, plan, nil, schematest.NestedData)
	assert.True(t, d.Column("address_geo_lat").Nullable)
	assert.Equal(t, schematest.Row{"address_city": "Lyon", "address_geo_lat": "45.5", "chain": `{"next":{"next":null}}`}, d.Row())
	str := func(s string) schemas.Value { return schemas.BytesValue([]byte(s)) }
	assert.Equal(t, []schemas.Elements{
		{State: schemas.Present, Values: []schemas.Value{str("t")}},
		{State: schemas.Present, Values: []schemas.Value{str("a"), schemas.FloatValue(1), str("[7]"), str("b"), schemas.FloatValue(2), str("[]")}},
	}, d.Children)

	require.NoError(t, plan.Decode(nil, schematest.Encode(0, 0, 0), new(schemas.Arena), &d.Event))
	assert.Equal(t, schematest.Row{"address_city": "NULL", "address_geo_lat": "NULL", "chain": "NULL"}, d.Row())
	for _, child := range d.Children {
		assert.Equal(t, schemas.Null, child.State)
		assert.Empty(t, child.Values)
	}
	assert.Equal(t, schemas.Unchanged, schematest.Decode(t, plan, nil, schematest.Encode(1, "", 0.0, 1, "__debezium_unavailable_value", 0, 0, 0)).Children[0].State)

	_, err := schemas.Compile(nil, schematest.AvroSchema(t, schematest.Record("R", "a_b", `"int"`, "a", schematest.Record("A", "b", `"int"`))), schemas.Options{Expand: schematest.ExpandAll})
	assert.ErrorContains(t, err, `both be the column "a_b"`)
}

func TestExclude(t *testing.T) {
	excluding := func(names ...string) schemas.Options {
		return schemas.Options{Expand: schematest.ExpandAll, Exclude: func(name string) bool { return slices.Contains(names, name) }}
	}
	d := schematest.Decode(t, schematest.Compile(t, nil, schematest.AvroSchema(t, schematest.Nested), excluding("address.geo", "address_tags.value", "items.sku", "chain")), nil, schematest.NestedData)
	assert.Equal(t, "address_city text, items.at_lat double, items.sizes json", schematest.Describe(d.Plan.Shape()))
	assert.Equal(t, []string{"address_geo", "address_tags.value", "items.sku", "chain"}, d.Plan.Shape().Excluded)
	require.Len(t, d.Children, 1)
	assert.Equal(t, schemas.FloatValue(2), d.Children[0].Values[2])

	renamed := `{"type":"string","connect.parameters":{"__debezium.source.column.type":"TEXT","__debezium.source.column.name":"tax id"}}`
	for _, name := range []string{"tax id", "tax_id"} {
		d = schematest.Decode(t, schematest.Compile(t, nil, schematest.AvroSchema(t, schematest.Record("R", "tax_id", renamed, "n", `"int"`)), excluding(name)), nil, schematest.Encode("\xff", 1))
		assert.Equal(t, schematest.Row{"n": "1"}, d.Row())
		assert.Equal(t, []string{"tax id"}, d.Plan.Shape().Excluded)
	}
	d = schematest.Decode(t, schematest.Compile(t, nil, schematest.KeyOf(t, schematest.IDColumn, schematest.NoteColumn), excluding("id")), nil, []byte(`{"id":"no number","note":"n"}`))
	assert.Equal(t, schematest.Row{"note": "n"}, d.Row())
}

func TestBadRecords(t *testing.T) {
	for _, c := range []struct {
		avroType string
		data     []byte
		want     string
	}{
		{schematest.Array(`"int"`), schematest.Encode(1<<40, 1, 0), "more items than it can hold"},
		{schematest.Array(`"null"`), schematest.Encode(1<<40, 0), "more items than it can hold"},
		{schematest.Array(schematest.Array(schematest.Record("Empty"))), schematest.Encode(3, 60000, 0, 60000, 0, 60000, 0, 0), "more items than it can hold"},
		{`{"type":"map","values":"null"}`, schematest.Encode(-1<<63, 0), "more items than it can hold"},
		{schematest.Array(`"int"`), schematest.Encode(-1, 2, 5, 0), "not of the size"},
		{`"string"`, schematest.Encode(1 << 40), "past the end"},
		{`"bytes"`, schematest.Encode(-1), "negative"},
		{`"long"`, []byte(strings.Repeat("\xff", 10) + "\x01"), "more than 64 bits"},
		{schematest.Nullable(`"int"`), schematest.Encode(2, 1), "no branch"},
		{`["int","string","null"]`, schematest.Encode(-1), "no branch"},
		{schematest.Record("Link", "next", schematest.Nullable(`"Link"`)), schematest.Encode(schematest.Raw(strings.Repeat("\x02", 1<<20)), 0), "nested more than 100 deep"},
	} {
		schema := schematest.AvroSchema(t, schematest.Record("R", "c", c.avroType))
		for _, opts := range []schemas.Options{{}, {Expand: schematest.ExpandAll}, {Exclude: func(string) bool { return true }}} {
			_, err := schematest.TryDecode(schematest.Compile(t, nil, schema, opts), nil, c.data)
			require.ErrorContains(t, err, c.want, c.avroType)
			require.ErrorContains(t, err, `column "c`)
		}
	}
	for avroType, data := range map[string][]byte{
		`"string"`: schematest.Encode("\xff"), `"boolean"`: {2}, `"int"`: schematest.Encode(1 << 31), `{"type":"enum","name":"E","symbols":["a"]}`: schematest.Encode(1),
		`{"type":"bytes","logicalType":"decimal","precision":2}`: schematest.Encode("\x64"), schematest.Nullable(schematest.Record("R")): schematest.Encode(0),
	} {
		_, err := schematest.TryDecode(schematest.Compile(t, nil, schematest.AvroSchema(t, avroType), schemas.Options{}), nil, data)
		assert.Error(t, err, avroType)
	}
}

func TestEveryCutAndEveryExtraByteFails(t *testing.T) {
	plan, key, value := schematest.BaseWorkload(t)
	schematest.Decode(t, plan, key, value)
	for size := range len(value) {
		_, err := schematest.TryDecode(plan, key, value[:size])
		require.Error(t, err, "cut at %d", size)
	}
	_, err := schematest.TryDecode(plan, key, append(value, 0))
	assert.EqualError(t, err, "the value: bytes are left over after the last field")
	_, err = schematest.TryDecode(plan, append(key, 0), value)
	assert.EqualError(t, err, "the key: bytes are left over after the last field")
}

func TestLimits(t *testing.T) {
	deep, deepConnect, doubling := `"int"`, `{"type":"int32"}`, schematest.Record("R0")
	for range 101 {
		deep, deepConnect = schematest.Array(deep), `{"type":"array","items":`+deepConnect+`}`
	}
	for schema, want := range map[string]string{deep: "nested more than 100 deep", strings.Repeat(" ", 8<<20) + `"int"`: "larger than 8 MiB", "{": "not valid JSON"} {
		_, err := schemas.ParseAvro(schema)
		assert.ErrorContains(t, err, want)
	}
	_, err := schemas.ParseConnect([]byte(deepConnect))
	assert.ErrorContains(t, err, "nested more than 100 deep")

	var wide []string
	for i := range 4097 {
		wide = append(wide, fmt.Sprint("c", i), `"int"`)
	}
	_, err = schemas.Compile(nil, schematest.AvroSchema(t, schematest.Record("R", wide...)), schemas.Options{})
	assert.ErrorContains(t, err, "more than 4096 columns")

	for i := range 60 { // It unfolds into 2^60 fields, of no bytes at all.
		doubling = schematest.Record(fmt.Sprint("R", i+1), "a", doubling, "b", fmt.Sprintf(`"R%d"`, i))
	}
	_, err = schemas.Compile(nil, schematest.AvroSchema(t, doubling), schemas.Options{Expand: schematest.ExpandAll})
	assert.ErrorContains(t, err, "more than 4096 columns")
	_, err = schematest.TryDecode(schematest.Compile(t, nil, schematest.AvroSchema(t, doubling), schemas.Options{}), nil, []byte{})
	assert.ErrorContains(t, err, "more items than it can hold")
}
