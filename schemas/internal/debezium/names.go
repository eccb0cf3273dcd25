package debezium

import (
	"strings"

	"github.com/driftgate/driftgate/schemas/internal/avro"
)

// The prefixes of the names that Debezium and Kafka Connect give to their logical types.
const (
	DataPrefix    = "io.debezium.data."
	TimePrefix    = "io.debezium.time."
	ConnectPrefix = "org.apache.kafka.connect.data."
)

// IsLogicalType reports whether n is one of Debezium's logical types. A record
// or array of such a type stands for one value, such as a point.
func IsLogicalType(n *avro.Node) bool {
	return strings.HasPrefix(n.Name, DataPrefix) || strings.HasPrefix(n.Name, TimePrefix)
}
