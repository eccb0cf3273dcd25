package types

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/testenv/pgtest"
	"github.com/driftgate/driftgate/internal/testenv/rig"
	"github.com/driftgate/driftgate/processor/control"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

type row = debeziumsim.Row

const placeholder = "__debezium_unavailable_value"

func text(name string) debeziumsim.Column { return rig.Column(name, debeziumsim.Text) }

// bySink picks what holds for the rig's warehouse.
func bySink[T any](r *rig.Rig, postgres, duckDB T) T {
	if r.Sink == rig.Postgres {
		return postgres
	}
	return duckDB
}

func quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// columnTypes gives the types of a destination's columns in order, without the bookkeeping.
func columnTypes(r *rig.Rig, table string) []string {
	r.T.Helper()
	return r.Select(fmt.Sprintf(bySink(r,
		`SELECT format_type(atttypid, atttypmod) FROM pg_attribute
			WHERE attrelid = '%s'::regclass AND attnum > 0 AND NOT attisdropped AND left(attname, 4) <> '_dg_' ORDER BY attnum`,
		`SELECT data_type FROM information_schema.columns
			WHERE table_schema || '.' || table_name = '%s' AND left(column_name, 4) <> '_dg_' ORDER BY ordinal_position`), table))
}

// typeList is columnTypes on one line, under the types' short names.
func typeList(r *rig.Rig, table string) string {
	r.T.Helper()
	list := strings.ToLower(strings.Join(columnTypes(r, table), " "))
	for _, unit := range []string{"timestamp", "time"} {
		for _, digits := range []string{"", "(0)", "(3)", "(6)"} {
			list = strings.ReplaceAll(list, unit+digits+" with time zone", unit+"tz"+digits)
		}
	}
	return strings.NewReplacer(" without time zone", "", "character varying", "varchar", "bit varying", "varbit", "double precision", "double").Replace(list)
}

// notices returns the logged notices with one reason.
func notices(r *rig.Rig, reason control.Reason) (found []control.Message) {
	r.T.Helper()
	for _, notice := range r.Events(control.Notice) {
		if notice.Reason == reason {
			found = append(found, notice)
		}
	}
	return found
}

// raw returns a record of a topic, which it creates. An empty key or value is null.
func raw(r *rig.Rig, topic, key, value string) *kgo.Record {
	r.CreateTopic(topic)
	record := &kgo.Record{Topic: topic}
	if key != "" {
		record.Key = []byte(key)
	}
	if value != "" {
		record.Value = []byte(value)
	}
	return record
}

// field is a nullable field of a Connect schema. Its parameters are pairs of a
// name and a value, where a leading dot stands for the prefix of type propagation.
func field(name, physical, meaning string, parameters ...string) string {
	var pairs []string
	for i := 0; i < len(parameters); i += 2 {
		key := parameters[i]
		if key[0] == '.' {
			key = "__debezium.source.column" + key
		}
		pairs = append(pairs, fmt.Sprintf("%q:%q", key, parameters[i+1]))
	}
	if meaning != "" {
		meaning = fmt.Sprintf(`"name":%q,`, meaning)
	}
	return fmt.Sprintf(`{"field":%q,"type":%q,%s"optional":true,"parameters":{%s}}`, name, physical, meaning, strings.Join(pairs, ","))
}

func structField(name, meaning string, fields ...string) string {
	return fmt.Sprintf(`{"field":%q,"type":"struct","name":%q,"optional":true,"fields":[%s]}`, name, meaning, strings.Join(fields, ","))
}

func withSchema(schema, payload string) string {
	return `{"schema":` + schema + `,"payload":` + payload + `}`
}

const idField = `{"field":"id","type":"int32"}`

func idKey(id int64) string {
	return withSchema(structField("", "t.Key", idField), fmt.Sprintf(`{"id":%d}`, id))
}

var sourceFields = map[string][]string{
	"postgresql": {field("sequence", "string", "")},
	"mysql":      {field("file", "string", ""), field("pos", "int64", ""), field("row", "int32", "")},
	"sqlserver":  {field("commit_lsn", "string", ""), field("change_lsn", "string", ""), field("event_serial_no", "int64", "")},
}

// jsonTable makes envelopes in Connect's JSON form, for the types and connectors that package debezium lacks.
type jsonTable struct {
	// connector is postgresql by default.
	topic, connector string
	// fields follow the key, id.
	fields []string
}

func (j jsonTable) schema() string {
	connector, columns := cmp.Or(j.connector, "postgresql"), append([]string{idField}, j.fields...)
	source := append([]string{field("ts_ms", "int64", "")}, sourceFields[connector]...)
	return structField("", "t.Envelope", structField("before", "t.Value", columns...), structField("after", "t.Value", columns...),
		structField("source", "io.debezium.connector."+connector+".Source", source...), field("op", "string", ""))
}

// change returns a change of one row; members and source are the insides of JSON objects.
func (j jsonTable) change(r *rig.Rig, op string, id int64, members, source string) *kgo.Record {
	image := "after"
	if op == "d" {
		image = "before"
	}
	members = strings.TrimSuffix(fmt.Sprintf(`"id":%d,%s`, id, members), ",")
	return raw(r, j.topic, idKey(id), withSchema(j.schema(), fmt.Sprintf(`{%q:{%s},"source":{%s},"op":%q}`, image, members, source, op)))
}

// insert returns a PostgreSQL insert, whose place in the log rises with its id.
func (j jsonTable) insert(r *rig.Rig, id int64, members string) *kgo.Record {
	return j.change(r, "c", id, members, at(100*id, id))
}

// at is a PostgreSQL source block: a place in the log, and a commit time in seconds.
func at(lsn, second int64) string {
	return fmt.Sprintf(`"sequence":"[\"%d\",\"%d\"]","ts_ms":%d`, lsn-1, lsn, 1_790_000_000_000+1000*second)
}
