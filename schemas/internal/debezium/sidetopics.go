package debezium

import (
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

// schemaAndTable takes the last two parts of "database"."schema"."table".
func schemaAndTable(id string) string {
	parts := strings.Split(id, ".")
	if len(id) >= 2 && id[0] == '"' && id[len(id)-1] == '"' {
		parts = strings.Split(id[1:len(id)-1], `"."`)
	}
	return strings.ReplaceAll(strings.Join(parts[max(len(parts)-2, 0):], "."), `""`, `"`)
}
