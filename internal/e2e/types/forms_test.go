package types

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	reference "github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/testenv/capture"
	"github.com/driftgate/driftgate/internal/testenv/rig"
	"github.com/driftgate/driftgate/processor/control"
)

// avroBinary rewrites Avro's JSON encoding as its binary one, with another library than the product's.
func avroBinary(r *rig.Rig, schema, text string) string {
	codec, err := reference.Parse(schema)
	require.NoError(r.T, err)
	var value any
	require.NoError(r.T, codec.DecodeJSON([]byte(text), &value))
	data, err := codec.Encode(value)
	require.NoError(r.T, err)
	return string(data)
}

// register returns the prefix that names a schema.
func register(r *rig.Rig, subject, schema string, references ...sr.SchemaReference) string {
	id, _, err := r.Registry.RegisterSchema(subject, sr.Schema{Schema: schema, References: references})
	require.NoError(r.T, err)
	return string(binary.BigEndian.AppendUint32([]byte{0}, uint32(id)))
}

// framed registers a schema, and returns a value that is given in Avro's JSON encoding in Confluent's framing.
func framed(r *rig.Rig, subject, schema, text string) string {
	return register(r, subject, schema) + avroBinary(r, schema, text)
}

func TestSoftDeleteKeepsTheLastValues(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		r.Configure("write_mode: soft_delete")
		// A delete's before holds "" for a NOT NULL column, which is filler.
		w := r.Writer(rig.Table("people", debeziumsim.Column{Name: "city", Type: debeziumsim.Text}))
		rows := func() []string {
			r.Flows()
			return r.Select("SELECT id, city, CAST(_dg_deleted AS text) FROM public.people ORDER BY id")
		}
		r.Send(0, w.Insert(row{1, "Lyon"}), w.Insert(row{2, "Oslo"}), w.Insert(row{3, "Bern"}), w.Insert(row{4, "Graz"}))
		r.Send(0, w.Delete(1)...)
		assert.Equal(t, []string{"1|Lyon|true", "2|Oslo|false", "3|Bern|false", "4|Graz|false"}, rows())
		r.Send(0, w.Delete(2)...)
		r.Send(0, w.Delete(3)[1], w.Insert(row{1, "Porto"}), w.Update(row{4, "Linz"}))
		r.Send(0, w.Delete(4)...)
		assert.Equal(t, []string{"1|Porto|false", "2|Oslo|true", "3|Bern|true", "4|Linz|true"}, rows())
		early := w.Insert(row{6, "Riga"})
		r.Send(1, w.Truncate(), w.Insert(row{5, "Split"}))
		assert.Equal(t, []string{"1|Porto|true", "2|Oslo|true", "3|Bern|true", "4|Linz|true", "5|Split|false"}, rows())
		r.Send(2, early)
		assert.NotContains(t, rows(), "6|Riga|false")
	})
}

func TestAppendHasOperationAndSourceTime(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		r.Configure("write_mode: append")
		now := time.Date(2026, 1, 2, 3, 4, 0, 123456000, time.UTC)
		r.Connector.Now = func() time.Time { now = now.Add(time.Second); return now }
		w := r.Writer(rig.Table("people", debeziumsim.Column{Name: "city", Type: debeziumsim.Text}))
		records := append([]*kgo.Record{w.Snapshot(row{1, "Lyon"}), w.Insert(row{2, "Oslo"}), w.Update(row{1, "Bern"})}, w.Delete(1)...)
		for _, record := range records {
			record.Timestamp = time.Time{} // Kafka's own time must not stand in for the source's.
		}
		r.Send(0, records...)
		r.Flows()
		assert.Equal(t, []string{
			"r|2026-01-02 03:04:01.123456+00|1|Lyon", "c|2026-01-02 03:04:02.123456+00|2|Oslo",
			"u|2026-01-02 03:04:03.123456+00|1|Bern", "d|2026-01-02 03:04:04.123456+00|1|NULL",
		}, r.Select("SELECT _dg_op, _dg_source_time, id, city FROM public.people ORDER BY _dg_offset"))
	})
}

func TestPlainAvroIsUpsertedIfKeyedAndElseAppended(t *testing.T) {
	const schema = `{"type":"record","name":"Reading","fields":[{"name":"n","type":"long"},
		{"name":"at","type":{"type":"long","logicalType":"timestamp-micros"}},
		{"name":"price","type":{"type":"bytes","logicalType":"decimal","precision":6,"scale":2}}]}`
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		value := func(n int) string {
			return framed(r, "reading", schema, fmt.Sprintf(`{"n":%d,"at":-1,"price":"\u00ff"}`, n))
		}
		for topic, key := range map[string]func(string) string{
			"app.public.avro_key": func(k string) string { return framed(r, "key", `"string"`, `"`+k+`"`) },
			"app.public.text_key": func(k string) string { return k },
		} {
			r.Send(0, raw(r, topic, key("a"), value(1)), raw(r, topic, key("b"), value(2)), raw(r, topic, key("a"), value(3)), raw(r, topic, key("b"), ""))
		}
		r.Send(0, raw(r, "app.public.no_key", "", value(1)), raw(r, "app.public.no_key", "", value(1)))
		r.Flows()
		const rest = "|1969-12-31 23:59:59.999999+00|-0.01"
		for _, table := range []string{"public.avro_key", "public.text_key"} {
			assert.Equal(t, []string{"a|3" + rest}, r.Select(`SELECT "key", n, "at", price FROM `+table))
		}
		assert.Equal(t, []string{"n|at|price", "1" + rest, "1" + rest}, r.Rows("public.no_key"))
		assertTypes(r, "public.no_key", "bigint timestamptz(6) numeric(6,2)", "bigint timestamptz decimal(6,2)")
	})
}

func TestBareKeyDoesNotReplaceAFieldNamedKey(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		const topic = "app.public.settings"
		value := framed(r, "setting", `{"type":"record","name":"Setting","fields":[{"name":"key","type":"string"}]}`, `{"key":"theme"}`)
		r.Send(0, raw(r, topic, "user-1", value), raw(r, topic, "user-2", value), raw(r, topic, "user-3", value), raw(r, topic, "user-2", ""))
		r.Flows()
		r.Restart()
		r.Send(0, raw(r, topic, "user-3", ""))
		r.Flows()
		assert.Equal(t, []string{"kafka_key|key", "user-1|theme"}, r.Rows("public.settings"))
	})
}

// Each key is inserted, updated and deleted in batches of their own, so the warehouse must find it again.
func TestKeysOfAwkwardTypes(t *testing.T) {
	keys := map[string]struct {
		fields string
		values []string
	}{
		"pair":   {field("a", "string", "") + "," + field("b", "string", ""), []string{`"a":"x","b":""`, `"a":"","b":"x"`, `"a":"X","b":""`, `"a":"x ","b":""`}},
		"floats": {field("a", "double", ""), []string{`"a":"NaN"`, `"a":0.1`}},
		"jsonb":  {field("a", "string", "io.debezium.data.Json"), []string{`"a":"{\"n\": 1}"`, `"a":"{\"n\": 2}"`}},
		"blobs":  {field("a", "bytes", ""), []string{`"a":"AA=="`, `"a":""`}},
	}
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		for round := range 3 {
			for name, k := range keys {
				schema := strings.ReplaceAll(jsonTable{fields: []string{field("n", "int32", "")}}.schema(), idField, k.fields)
				for i, members := range k.values {
					value := withSchema(schema, fmt.Sprintf(`{"op":"u","after":{%s,"n":%d},"source":{%s}}`, members, round, at(int64(100*round+i+1), 1)))
					if round == 2 && i == 0 {
						value = ""
					}
					r.Send(0, raw(r, "shop.public."+name, withSchema(structField("", "t.Key", k.fields), "{"+members+"}"), value))
				}
			}
			r.Flows()
		}
		for name, k := range keys {
			assert.Equal(t, slices.Repeat([]string{"2"}, len(k.values)-1), r.Select("SELECT n FROM public."+name), name)
		}
	})
}

func TestValueBeyondItsOwnTypeIsABadRecord(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		r.Configure("pause_scope: table")
		for name, c := range map[string][2]string{
			"stamp":  {field("v", "string", "io.debezium.time.ZonedTimestamp", ".type", "TIMESTAMPTZ", ".scale", "3"), `"2026-01-01T00:00:00.123999Z"`},
			"amount": {field("v", "string", "", ".type", "NUMERIC", ".length", "5", ".scale", "2"), `"1.005"`},
			"tiny":   {field("v", "int8", ""), "300"},
		} {
			r.Send(0, jsonTable{topic: "shop.public." + name, fields: c[:1]}.insert(r, 1, `"v":`+c[1]))
		}
		stops := r.Settle()
		require.Len(t, stops, 3)
		for _, stop := range stops {
			assert.Equal(t, control.ReasonBadRecord, stop.Reason)
			assert.Regexp(t, stop.Table+`: column .v.: an? (time|number|integer) `, stop.Summary)
		}
	})
}

func TestSQLServerTypes(t *testing.T) {
	const timeType, decimal = "io.debezium.time.", "org.apache.kafka.connect.data.Decimal"
	columns := []struct{ field, wire, postgres, duckDB string }{
		{field("tiny", "int16", "", ".type", "TINYINT"), "255", "smallint 255", "smallint 255"},
		{field("flag", "boolean", "", ".type", "BIT"), "true", "boolean t", "boolean true"},
		{field("cash", "bytes", decimal, "scale", "4", "connect.decimal.precision", "19", ".type", "MONEY"), `"gAAAAAAAAAA="`,
			"numeric(19,4) -922337203685477.5808", "decimal(19,4) -922337203685477.5808"},
		{field("name", "string", "", ".type", "NVARCHAR", ".length", "2"), `"東京"`, "varchar(2) 東京", "varchar 東京"},
		{field("body", "string", "", ".type", "NVARCHAR", ".length", "2147483647"), `"x"`, "text x", "varchar x"},
		{field("day", "int32", timeType+"Date"), "-719162", "date 0001-01-01", "date 0001-01-01"},
		{field("t3", "int32", timeType+"Time"), "86399999", "time(3) 23:59:59.999", "time 23:59:59.999"},
		{field("t7", "int64", timeType+"NanoTime"), "86399999999900", "text 23:59:59.9999999", "varchar 23:59:59.9999999"},
		{field("dt", "int64", timeType+"Timestamp", ".type", "DATETIME", ".length", "23", ".scale", "3"), "-3",
			"timestamp(3) 1969-12-31 23:59:59.997", "timestamp 1969-12-31 23:59:59.997"},
		{field("dt6", "int64", timeType+"MicroTimestamp", ".type", "DATETIME2", ".length", "26", ".scale", "6"), "253402300799999999",
			"timestamp(6) 9999-12-31 23:59:59.999999", "timestamp 9999-12-31 23:59:59.999999"},
		{field("dt7", "int64", timeType+"NanoTimestamp"), "1529507596945104100",
			"text 2018-06-20T15:13:16.9451041", "timestamp_ns 2018-06-20 15:13:16.9451041"},
		{field("zoned", "string", timeType+"ZonedTimestamp"), `"2018-06-20T15:13:16.9451041+02:00"`,
			"text 2018-06-20T15:13:16.9451041+02:00", "varchar 2018-06-20T15:13:16.9451041+02:00"},
	}
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		j, members, want := jsonTable{topic: "erp.sales.dbo.things", connector: "sqlserver"}, []string{}, []string{"integer 1"}
		for _, c := range columns {
			j.fields, want = append(j.fields, c.field), append(want, bySink(r, c.postgres, c.duckDB))
			members = append(members, gjson.Get(c.field, "field").Raw+":"+c.wire)
		}
		r.Send(0, j.change(r, "r", 1, strings.Join(members, ","), `"commit_lsn":"00000027:00000758:0005","ts_ms":1`))
		r.Flows()
		got := strings.Split(r.Rows("dbo.things")[1], "|")
		for i, sqlType := range strings.Fields(typeList(r, "dbo.things")) {
			got[i] = sqlType + " " + got[i]
		}
		assert.Equal(t, want, got)
	})
}

// All records share one commit time, so only the LSNs tell a straggler from a drop.
func TestSQLServerPositionsOrderSchemas(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		one := jsonTable{topic: "erp.sales.dbo.people", connector: "sqlserver"}
		two := jsonTable{topic: one.topic, connector: one.connector, fields: []string{field("city", "string", "")}}
		lsn := func(commit, change string) string {
			return fmt.Sprintf(`"commit_lsn":%q,"change_lsn":%q,"event_serial_no":1,"ts_ms":1790000000000`, commit, change)
		}
		r.Send(0, two.change(r, "c", 2, `"city":"Oslo"`, lsn("0000002a:00000010:0001", "00000028:00000001:0001")))
		r.Flows()
		r.Send(1, one.change(r, "c", 1, "", lsn("00000029:0000fff0:000f", "00000029:0000fff0:0002")))
		r.Flows()
		r.Send(2, one.change(r, "c", 3, "", lsn("0000002a:00000010:000a", "00000027:00000001:0001")))
		assert.Equal(t, "column 'city' dropped on dbo.people", r.Stops(control.ReasonSchemaDrift).Summary)
		assert.Equal(t, []string{"id|city", "1|NULL", "2|Oslo"}, r.Rows("dbo.people"))
		assert.Empty(t, notices(r, control.ReasonSourceReset))
	})
}

func TestUnknownTypeFallsBackWithOneNotice(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		one := jsonTable{topic: "shop.public.odd", fields: []string{field("heat", "int64", "com.example.Kelvin")}}
		two := jsonTable{topic: one.topic, fields: []string{one.fields[0], field("note", "string", "")}}
		r.Send(0, one.insert(r, 1, `"heat":273`), one.insert(r, 2, `"heat":0`))
		r.Flows()
		r.Restart()
		r.Send(1, two.insert(r, 3, `"heat":1,"note":"a"`))
		r.Flows()
		assert.Equal(t, []string{"id|heat|note", "1|273|NULL", "2|0|NULL", "3|1|a"}, r.Rows("public.odd"))
		assertTypes(r, "public.odd", "integer bigint text", "integer bigint varchar")
		found := notices(r, control.ReasonUnknownType)
		require.Len(t, found, 1)
		assert.Regexp(t, `public\.odd.*com\.example\.Kelvin`, found[0].Summary)
	})
}

// A key's schema never has the propagated parameters, and a tombstone has nothing else.
func TestTombstoneFindsAKeyThatPropagationRetyped(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		const topic = "shop.store.big"
		key := func(id int) string {
			return withSchema(structField("", "t.Key", field("the_id", "int64", "")), fmt.Sprintf(`{"the_id":%d}`, id))
		}
		column := field("the_id", "int64", "", ".type", "BIGINT UNSIGNED", ".name", "the id")
		schema := strings.ReplaceAll(jsonTable{connector: "mysql"}.schema(), idField, column)
		for i, id := range []int{-1, -2} {
			r.Send(0, raw(r, topic, key(id), withSchema(schema, fmt.Sprintf(`{"op":"c","after":{"the_id":%d},"source":{"file":"b.000001","pos":4,"row":%d}}`, id, i))))
		}
		r.Flows()
		r.Restart()
		r.Send(0, raw(r, topic, key(-2), ""))
		r.Flows()
		assert.Equal(t, []string{"the id", "18446744073709551615"}, r.Rows("store.big"))
	})
}

func TestCapturedDefaultIsFilledAndTheTransactionTopicSkipped(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		c := r.UseCapture("pg-drift", `topic_pattern: '.*\.(transaction|added_with_default)'`)
		capture.Produce(t, r.Brokers(), c.Records)
		r.Flows()
		require.Contains(t, c.Topics(), "pg_drift.transaction")
		assert.Equal(t, []string{"public.added_with_default"}, destinations(r))
		assertEqualsSource(r, c.Table(t, "public.added_with_default"))
	})
}

func TestTypesThatNoCaptureHas(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		r.Configure("debezium: {binary_handling_mode: base64-url-safe}")
		j := jsonTable{topic: "shop.public.rare", fields: []string{
			field("raw", "string", "", ".type", "BYTEA"),
			`{"field":"dense","type":"array","name":"io.debezium.data.DoubleVector","items":{"type":"double"}}`,
			structField("sparse", "io.debezium.data.SparseDoubleVector", field("dimensions", "int16", ""),
				`{"field":"vector","type":"map","keys":{"type":"int16"},"values":{"type":"double"}}`),
			structField("area", "io.debezium.data.geometry.Geography", field("wkb", "bytes", ""), field("srid", "int32", "")),
		}}
		r.Send(0, j.insert(r, 1, `"raw":"-_8=","dense":[0.1,-2],"sparse":{"dimensions":5,"vector":[[3,1.5]]},"area":{"wkb":"AQ==","srid":4326}`))
		r.Flows()
		assertTypes(r, "public.rare", "integer bytea jsonb jsonb jsonb", "integer blob json json json")
		assert.Equal(t, []string{"fbff"}, r.Select("SELECT "+bySink(r, "encode(raw, 'hex')", "lower(hex(raw))")+" FROM public.rare"))
		for column, want := range map[string]string{
			"dense": `[0.1,-2]`, "sparse": `{"dimensions":5,"vector":[{"key":3,"value":1.5}]}`, "area": `{"wkb":"AQ==","srid":4326}`,
		} {
			assert.JSONEq(t, want, r.Select("SELECT " + column + " FROM public.rare")[0])
		}
		assert.Empty(t, notices(r, control.ReasonUnknownType))
	})
}
