package registry

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/testenv/capture"
)

// BenchmarkSplitEnvelope compares gjson with encoding/json on a record that Debezium wrote. Both check that it is valid.
func BenchmarkSplitEnvelope(b *testing.B) {
	data := capture.Load(b, "pg-json").Records[0].Value
	b.Run("gjson", func(b *testing.B) {
		b.ReportAllocs()
		b.SetBytes(int64(len(data)))
		for b.Loop() {
			require.True(b, json.Valid(data))
			_, _, members := splitEnvelope(data)
			require.Equal(b, 2, members)
		}
	})
	b.Run("standard", func(b *testing.B) {
		b.ReportAllocs()
		b.SetBytes(int64(len(data)))
		for b.Loop() {
			var members map[string]json.RawMessage
			require.NoError(b, json.Unmarshal(data, &members))
			require.Equal(b, 2, len(members))
		}
	})
}
