package debezium

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/driftgate/driftgate/schemas/internal/avro"
)

// SideRecord reports whether n is the type of a record that holds no row, such as a heartbeat, and whether its content is of use.
func SideRecord(n *avro.Node) (side, used bool) {
	name, ok := strings.CutPrefix(n.Name, "io.debezium.connector.")
	switch name[strings.LastIndexByte(name, '.')+1:] {
	case "Heartbeat", "TransactionMetadataValue", "MessageValue":
		return ok, false
	case "SchemaChangeValue", "Notification":
		return ok, ok
	}
	return false, false
}

// AppendDropped names the tables that a DDL record, given as JSON, drops. A
// snapshot begins by dropping every table, which removes none.
func AppendDropped(names []string, record []byte) []string {
	if snapshot := gjson.GetBytes(record, "source.snapshot").String(); snapshot != "" && snapshot != "false" {
		return names
	}
	for _, change := range gjson.GetBytes(record, "tableChanges").Array() {
		if change.Get("type").Str == "DROP" {
			names = append(names, schemaAndTable(change.Get("id").Str))
		}
	}
	return names
}

// PlaceStatement reads where in a binary log a DDL record, given as JSON, stands. It leaves that zero for any other.
func PlaceStatement(record []byte, into *Source) {
	source := gjson.GetBytes(record, "source")
	into.Position, _ = binlogPosition([]byte(source.Get("file").Str), source.Get("pos").Int(), 0)
	if into.CommitTime = source.Get("ts_us").Int(); into.CommitTime == 0 {
		into.CommitTime = source.Get("ts_ms").Int() * 1000
	}
}

// NamedAfter returns the last two parts of the namespace of a row's or a key's record, if that has a name of Debezium's.
func NamedAfter(n *avro.Node) string {
	parts := strings.Split(n.Name, ".")
	if last := len(parts) - 1; last >= 2 && slices.Contains([]string{"Key", "Value", "Envelope"}, parts[last]) {
		return parts[last-2] + "." + parts[last-1]
	}
	return ""
}

// schemaAndTable takes the last two parts of "database"."schema"."table".
func schemaAndTable(id string) string {
	parts := strings.Split(id, ".")
	if len(id) >= 2 && id[0] == '"' && id[len(id)-1] == '"' {
		parts = strings.Split(id[1:len(id)-1], `"."`)
	}
	return strings.ReplaceAll(strings.Join(parts[max(len(parts)-2, 0):], "."), `""`, `"`)
}
