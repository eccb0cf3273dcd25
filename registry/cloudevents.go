package registry

import (
	"errors"

	"github.com/tidwall/gjson"
)

var errCloudEvents = errors.New("it is in the CloudEvents format, which driftgate does not read: " +
	"set the connector's value.converter to an Avro converter or to JsonConverter, and take a new snapshot")

// whyNoSchema explains JSON that is not Connect's. The usual advice, schemas.enable, would not mend a CloudEvent.
func (s *side) whyNoSchema(data []byte) error {
	if s == &valueSide && gjson.GetBytes(data, "specversion").Exists() {
		return errCloudEvents
	}
	return s.schemaless
}
