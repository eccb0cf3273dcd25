package connect_test

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/driftgate/driftgate/internal/testenv/capture"
)

// BenchmarkWalkJSON compares gjson with encoding/json at visiting every value
// of a payload and of a schema that Debezium wrote. Both check that the text is
// valid, and keep the digits of numbers.
func BenchmarkWalkJSON(b *testing.B) {
	record := capture.Load(b, "pg-json").Records[0].Value
	for member, walk := range map[string]func(gjson.Result){"payload": walkInPlace, "schema": walkMaps} {
		text := []byte(gjson.GetBytes(record, member).Raw)
		b.Run(member+"/gjson", func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				require.True(b, json.Valid(text))
				walk(gjson.ParseBytes(text))
			}
		})
		b.Run(member+"/standard", func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				decoder := json.NewDecoder(bytes.NewReader(text))
				decoder.UseNumber()
				var tree map[string]any // No type is known until the schema is read.
				require.NoError(b, decoder.Decode(&tree))
			}
		})
	}
}

// walkInPlace visits values as the transcoder does.
func walkInPlace(v gjson.Result) {
	if v.Type == gjson.JSON {
		v.ForEach(func(_, member gjson.Result) bool {
			walkInPlace(member)
			return true
		})
	}
}

// walkMaps visits values as the schema parsers do.
func walkMaps(v gjson.Result) {
	if v.IsArray() {
		for _, item := range v.Array() {
			walkMaps(item)
		}
	} else if v.IsObject() {
		for _, member := range v.Map() {
			walkMaps(member)
		}
	}
}
