package tables

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/internal/testenv/rig"
)

// form is how a connector words its records. All are in Connect's JSON, which needs no registry.
type form int

const (
	postgres form = iota
	mysql
	// flattened is PostgreSQL's after ExtractNewRecordState, with add.fields=op,table,source.ts_ms.
	flattened
)

type object = map[string]any

// connector writes the forms that debeziumsim does not. Its tables have an integer id, and then nullable texts,
// of which a last one named tags is an array of its words.
type connector struct {
	*run
	form form
	// at is its place in the source's log, and now the commit time.
	at  int64
	now time.Time
	// namesSnapshots adds source.snapshot to the fields of the flattened form.
	namesSnapshots bool
	// inTransaction holds the commit time still.
	inTransaction bool
	// log has all that it has sent.
	log []*kgo.Record
}

// onEachSink runs a test with a connector of one form.
func onEachSink(t *testing.T, f form, settings []string, test func(*connector)) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		r.Configure(settings...)
		c := &connector{run: &run{Rig: r, t: t}, form: f, at: 1000, now: time.Now().Add(-time.Hour)}
		if f == mysql {
			r.CreateTopic(rig.Prefix)
		}
		test(c)
	})
}

func (c *connector) advance() {
	if c.at += 100; !c.inTransaction {
		c.now = c.now.Add(time.Second)
	}
}

func (c *connector) emit(record *kgo.Record) {
	record.Timestamp = c.now
	c.log = append(c.log, record)
	c.Send(record.Partition, record)
}

// repeat sends the records from an index on again, as after a crash.
func (c *connector) repeat(from int) {
	for _, record := range c.log[from:] {
		c.Send(record.Partition, record)
	}
}

func field(name, kind string) object { return object{"field": name, "type": kind, "optional": true} }

func structure(name, as string, fields ...object) object {
	return object{"type": "struct", "name": name, "field": as, "optional": as != "", "fields": fields}
}

func (c *connector) encode(schema, payload object) []byte {
	text, err := json.Marshal(object{"schema": schema, "payload": payload})
	require.NoError(c.t, err)
	return text
}

// source returns the schema and the value of a source block.
func (c *connector) source(table string, snapshot bool) (schema, value object) {
	database, name, _ := strings.Cut(table, ".")
	fields := []object{field("name", "string"), field("ts_ms", "int64"), field("snapshot", "string"), field("db", "string"), field("table", "string")}
	value = object{"name": rig.Prefix, "ts_ms": c.now.UnixMilli(), "snapshot": fmt.Sprint(snapshot), "db": database, "table": name}
	if c.form == mysql {
		value["file"], value["pos"], value["row"] = "binlog.000001", c.at, 0
		schema = structure("io.debezium.connector.mysql.Source", "source", append(fields, field("file", "string"), field("pos", "int64"), field("row", "int32"))...)
	} else {
		value["db"], value["schema"], value["sequence"] = rig.Prefix, database, fmt.Sprintf(`["%d","%d"]`, c.at-1, c.at)
		schema = structure("io.debezium.connector.postgresql.Source", "source", append(fields, field("schema", "string"), field("sequence", "string"))...)
	}
	schema["optional"] = false
	return schema, value
}

// statement writes one to the DDL topic, in the parts that Debezium splits it into.
func (c *connector) statement(parts ...string) {
	c.advance()
	for _, part := range parts {
		schema, source := c.source("d.", false)
		c.emit(&kgo.Record{Topic: rig.Prefix, Value: c.encode(
			structure("io.debezium.connector.mysql.SchemaChangeValue", "", schema, field("databaseName", "string"), field("ddl", "string")),
			object{"source": source, "databaseName": "d", "ddl": part})})
	}
}

// sourceTable is one version of a table. Its schemas are named after namespace.
type sourceTable struct {
	*connector
	name, topic, namespace string
	columns                []string
}

func (c *connector) sourceTable(name string, columns ...string) sourceTable {
	return c.routed(name, name, columns...)
}

// routed returns a table that RegexRouter sends to the topic of another name.
func (c *connector) routed(name, to string, columns ...string) sourceTable {
	c.CreateTopic(rig.Prefix + "." + to)
	return sourceTable{c, name, rig.Prefix + "." + to, rig.Prefix + "." + name, columns}
}

// record returns a change with no value, which is a tombstone.
func (s sourceTable) record(id int) *kgo.Record {
	key := structure(s.namespace+".Key", "", object{"field": "id", "type": "int32", "optional": false})
	return &kgo.Record{Topic: s.topic, Partition: int32(id % rig.Partitions), Key: s.encode(key, object{"id": id})}
}

func (s sourceTable) change(op string, id int, values []string, headers ...kgo.RecordHeader) {
	fields, row := []object{{"field": "id", "type": "int32", "optional": false}}, object{"id": id}
	for i, column := range s.columns {
		if fields, row[column] = append(fields, field(column, "string")), nil; i < len(values) {
			row[column] = values[i]
		}
		if column == "tags" {
			fields[i+1] = object{"field": column, "type": "array", "optional": true, "items": object{"type": "string", "optional": true}}
			row[column] = strings.Fields(strings.Join(values[min(i, len(values)):], " "))
		}
	}
	record := s.record(id)
	record.Headers = headers
	if s.form == flattened {
		row["__op"], row["__table"], row["__source_ts_ms"] = op, s.name[strings.Index(s.name, ".")+1:], s.now.UnixMilli()
		fields = append(fields, field("__op", "string"), field("__table", "string"), field("__source_ts_ms", "int64"))
		if s.namesSnapshots {
			fields, row["__source_snapshot"] = append(fields, field("__source_snapshot", "string")), fmt.Sprint(op == "r")
		}
		record.Value = s.encode(structure(s.namespace+".Value", "", fields...), row)
	} else {
		schema, source := s.source(s.name, op == "r")
		payload := object{"before": nil, "after": row, "source": source, "op": op}
		if op == "d" {
			payload["before"], payload["after"] = row, nil
		}
		record.Value = s.encode(structure(s.namespace+".Envelope", "",
			structure(s.namespace+".Value", "before", fields...), structure(s.namespace+".Value", "after", fields...),
			schema, object{"field": "op", "type": "string", "optional": false}), payload)
	}
	s.emit(record)
}

// snapshot sends rows such as "1|a", all from one place in the log.
func (s sourceTable) snapshot(rows ...string) {
	s.advance()
	for _, row := range rows {
		s.write("r", row)
	}
}

func (s sourceTable) write(op, row string, headers ...kgo.RecordHeader) {
	cells, id := strings.Split(row, "|"), 0
	_, err := fmt.Sscan(cells[0], &id)
	require.NoError(s.t, err)
	s.change(op, id, cells[1:], headers...)
}

func (s sourceTable) insert(row string) {
	s.advance()
	s.write("c", row)
}

func (s sourceTable) update(row string) {
	s.advance()
	s.write("u", row)
}

// remove sends a delete with what its old row has, and a tombstone.
func (s sourceTable) remove(row string, headers ...kgo.RecordHeader) {
	s.advance()
	s.write("d", row, headers...)
	last := s.log[len(s.log)-1]
	s.emit(&kgo.Record{Topic: last.Topic, Partition: last.Partition, Key: last.Key, Headers: headers})
}

// holds asserts that a table is green, and has just these rows.
func (r *run) holds(name string, rows ...string) {
	r.t.Helper()
	r.green(name)
	assert.ElementsMatch(r.t, rows, r.Rows(name)[1:], name)
}

func (r *run) rebuild(name string) {
	r.t.Helper()
	r.Command(0, "table", "rebuild", rig.Pipeline, name)
	r.Await("the swap", func() bool { return !r.table(name).Rebuilding })
	r.Flows()
}
