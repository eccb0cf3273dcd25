package debezium

import (
	"errors"
	"strings"

	"github.com/driftgate/driftgate/schemas/internal/avro"
)

// ErrCloudEvents refuses what Debezium's CloudEventsConverter writes in Avro.
var ErrCloudEvents = errors.New("it is in the CloudEvents format, which driftgate does not read: " +
	"set the connector's value.converter to an Avro converter or to JsonConverter, and take a new snapshot")

// IsCloudEvent reports whether n wraps a change of Debezium's in a CloudEvent. Read
// as a plain record, its attributes would be the columns and a delete would be a row.
func IsCloudEvent(n *avro.Node) bool {
	return n.Has("specversion", avro.String) && (n.Has("iodebeziumop", avro.String) || strings.HasSuffix(n.Name, "CloudEvents.Envelope"))
}
