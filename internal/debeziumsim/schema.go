package debeziumsim

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"time"
)

// envelope takes the namespace, twice, around the row's record.
const envelope = `{"type":"record","name":"Envelope","namespace":"%s","fields":[` +
	`{"name":"before","type":["null",%s],"default":null},{"name":"after","type":["null","Value"],"default":null},` +
	`{"name":"source","type":{"type":"record","name":"Source","namespace":"io.debezium.connector.postgresql","fields":[` +
	`{"name":"version","type":"string"},{"name":"connector","type":"string"},{"name":"name","type":"string"},{"name":"ts_ms","type":"long"},` +
	`{"name":"snapshot","type":[{"type":"string","connect.version":1,"connect.parameters":` +
	`{"allowed":"true,first,first_in_data_collection,last_in_data_collection,last,false,incremental"},` +
	`"connect.default":"false","connect.name":"io.debezium.data.Enum"},"null"],"default":"false"},` +
	`{"name":"db","type":"string"},{"name":"sequence","type":["null","string"],"default":null},` +
	`{"name":"ts_us","type":["null","long"],"default":null},{"name":"ts_ns","type":["null","long"],"default":null},` +
	`{"name":"schema","type":"string"},{"name":"table","type":"string"},` +
	`{"name":"txId","type":["null","long"],"default":null},{"name":"lsn","type":["null","long"],"default":null},` +
	`{"name":"xmin","type":["null","long"],"default":null},{"name":"origin","type":["null","string"],"default":null},` +
	`{"name":"origin_lsn","type":["null","long"],"default":null}],` +
	`"connect.version":1,"connect.name":"io.debezium.connector.postgresql.Source"}},` +
	`{"name":"transaction","type":["null",{"type":"record","name":"block","namespace":"event","fields":[` +
	`{"name":"id","type":"string"},{"name":"total_order","type":"long"},{"name":"data_collection_order","type":"long"}],` +
	`"connect.version":1,"connect.name":"event.block"}],"default":null},{"name":"op","type":"string"},` +
	`{"name":"ts_ms","type":["null","long"],"default":null},{"name":"ts_us","type":["null","long"],"default":null},` +
	`{"name":"ts_ns","type":["null","long"],"default":null}],"connect.version":2,"connect.name":"%s.Envelope"}`

type avroRecord struct {
	Type        string      `json:"type"`
	Name        string      `json:"name"`
	Namespace   string      `json:"namespace,omitempty"`
	Fields      []avroField `json:"fields"`
	ConnectName string      `json:"connect.name"`
}

type avroField struct {
	Name    string          `json:"name"`
	Type    json.RawMessage `json:"type"`
	Default json.RawMessage `json:"default,omitempty"`
}

type avroType struct {
	Type        string            `json:"type"`
	Scale       *int              `json:"scale,omitempty"`
	Precision   int               `json:"precision,omitempty"`
	Version     int               `json:"connect.version,omitempty"`
	Parameters  map[string]string `json:"connect.parameters,omitempty"`
	Default     json.RawMessage   `json:"connect.default,omitempty"`
	ConnectType string            `json:"connect.type,omitempty"`
	ConnectName string            `json:"connect.name,omitempty"`
	LogicalType string            `json:"logicalType,omitempty"`
}

var avroTypes = map[kind]avroType{
	kindInt16:   {Type: "int", ConnectType: "int16"},
	kindInt32:   {Type: "int"},
	kindInt64:   {Type: "long"},
	kindFloat:   {Type: "float"},
	kindDouble:  {Type: "double"},
	kindBool:    {Type: "boolean"},
	kindText:    {Type: "string"},
	kindDecimal: {Type: "bytes", Version: 1, ConnectName: "org.apache.kafka.connect.data.Decimal", LogicalType: "decimal"},
	kindDate:    {Type: "int", Version: 1, ConnectName: "io.debezium.time.Date"},
	kindMillis:  {Type: "long", Version: 1, ConnectName: "io.debezium.time.Timestamp"},
	kindMicros:  {Type: "long", Version: 1, ConnectName: "io.debezium.time.MicroTimestamp"},
	kindZoned:   {Type: "string", Version: 1, ConnectName: "io.debezium.time.ZonedTimestamp"},
	kindJSON:    {Type: "string", Version: 1, ConnectName: "io.debezium.data.Json"},
	kindUUID:    {Type: "string", Version: 1, ConnectName: "io.debezium.data.Uuid"},
}

// Topic returns the table's topic under a connector's topic.prefix.
func (t Table) Topic(prefix string) string {
	return prefix + "." + cmp.Or(t.Schema, "public") + "." + t.Name
}

var notInAvroName = regexp.MustCompile(`[^A-Za-z0-9_.]`)

func (t Table) namespace(prefix string) string {
	return notInAvroName.ReplaceAllString(t.Topic(prefix), "_")
}

// ValueSchema returns the Avro schema of the table's envelopes.
func (t Table) ValueSchema(prefix string) string {
	namespace := t.namespace(prefix)
	row := avroRecord{Type: "record", Name: "Value", ConnectName: namespace + ".Value"}
	for _, c := range t.Columns {
		row.Fields = append(row.Fields, c.field())
	}
	return fmt.Sprintf(envelope, namespace, mustJSON(row), namespace)
}

// KeySchema returns the Avro schema of the table's keys.
func (t Table) KeySchema(prefix string) string {
	namespace := t.namespace(prefix)
	key := avroRecord{Type: "record", Name: "Key", Namespace: namespace, ConnectName: namespace + ".Key"}
	for _, name := range t.Key {
		key.Fields = append(key.Fields, t.Columns[t.Index(name)].field())
	}
	return string(mustJSON(key))
}

func (c Column) field() avroField {
	t := avroTypes[c.Type.kind]
	if c.Type.kind == kindDecimal {
		t.Scale, t.Precision = &c.Type.scale, c.Type.precision
		t.Parameters = map[string]string{"scale": strconv.Itoa(c.Type.scale), "connect.decimal.precision": strconv.Itoa(c.Type.precision)}
	}
	if c.Default != nil {
		t.Default = c.defaultJSON()
	}
	f := avroField{Name: c.Name, Type: mustJSON(t), Default: t.Default}
	if t.Default == nil && t.ConnectType == "" && t.ConnectName == "" {
		f.Type = mustJSON(t.Type)
	}
	// A union's default has the type of its first branch.
	if c.Nullable && c.Default != nil {
		f.Type = fmt.Appendf(nil, `[%s,"null"]`, f.Type)
	} else if c.Nullable {
		f.Type, f.Default = fmt.Appendf(nil, `["null",%s]`, f.Type), json.RawMessage("null")
	}
	return f
}

func (c Column) defaultJSON() json.RawMessage {
	switch c.Type.kind {
	case kindDecimal:
		var runes []rune // Avro writes bytes as the code points up to U+00FF
		for _, b := range appendTwosComplement(nil, c.integer(c.Default)) {
			runes = append(runes, rune(b))
		}
		return mustJSON(string(runes))
	case kindDate, kindMillis, kindMicros:
		return mustJSON(c.sinceEpoch(c.Default))
	case kindZoned:
		return mustJSON(as[time.Time](c, c.Default).UTC().Format(zonedLayout))
	}
	return mustJSON(c.Default)
}

func mustJSON(v any) json.RawMessage {
	text, err := json.Marshal(v)
	if err != nil {
		panic("debeziumsim: " + err.Error())
	}
	return text
}
