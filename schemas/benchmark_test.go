package schemas_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/testenv/capture"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/schemas/internal/schematest"
)

func benchmark(b *testing.B, plan *schemas.Plan, key, value []byte) {
	var arena schemas.Arena
	var event schemas.Event
	b.ReportAllocs()
	for b.Loop() {
		arena.Reset()
		if err := plan.Decode(key, value, &arena, &event); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "records/s")
}

func BenchmarkDecodeAvro(b *testing.B) {
	plan, key, value := schematest.BaseWorkload(b)
	benchmark(b, plan, key, value)
}

func BenchmarkDecodeConnectJSON(b *testing.B) {
	r, reader := capture.Load(b, "pg-json").Records[0], schematest.NewReader(b, "")
	keySchema, key, err := reader.Resolve(b.Context(), r.Key, true, nil)
	require.NoError(b, err)
	valueSchema, value, err := reader.Resolve(b.Context(), r.Value, false, nil)
	require.NoError(b, err)
	benchmark(b, schematest.Compile(b, keySchema, valueSchema, schemas.Options{}), key, value)
}

func TestDecodingAvroDoesNotAllocate(t *testing.T) {
	for _, name := range []string{"pg-types", "pg-types-text", "mysql-types"} {
		c := capture.Load(t, name)
		reader := schematest.NewReader(t, c.Registry(t))
		var arena schemas.Arena
		var event schemas.Event
		for _, r := range c.Records {
			keySchema, key, err := reader.Resolve(t.Context(), r.Key, true, nil)
			require.NoError(t, err)
			valueSchema, value, err := reader.Resolve(t.Context(), r.Value, false, nil)
			require.NoError(t, err)
			// Checking JSON text draws on a sync.Pool, which the race detector empties at random.
			isJSON := func(name string) bool { return name == "js" || name == "jb" || name == "h" }
			plan := schematest.Compile(t, keySchema, valueSchema, schemas.Options{Binary: c.Connector["binary.handling.mode"], Exclude: isJSON})
			if plan.Rows() {
				require.Zero(t, testing.AllocsPerRun(10, func() {
					arena.Reset()
					err = plan.Decode(key, value, &arena, &event)
				}), r.Topic)
				require.NoError(t, err)
			}
		}
	}
}
