package schemas_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/schemas"
)

func TestOnlyDebeziumsCloudEventsInAvroAreRefused(t *testing.T) {
	compile := func(name, field string) error {
		value, err := schemas.ParseAvro(`{"type": "record", "name": "` + name + `", "fields": [
			{"name": "specversion", "type": "string"}, {"name": "` + field + `", "type": "string"}]}`)
		require.NoError(t, err)
		_, err = schemas.Compile(nil, value, schemas.Options{})
		return err
	}
	require.ErrorContains(t, compile("shop.store.CloudEvents.Envelope", "id"), "CloudEvents")
	require.ErrorContains(t, compile("Renamed", "iodebeziumop"), "CloudEvents")
	require.NoError(t, compile("Parcel", "id"))
}
