package avro_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/schemas/internal/schematest"
)

func TestParseAvroTakesWhatRealProducersWrite(t *testing.T) {
	schema := schematest.AvroSchema(t, `{"type":"record","name":"Value","namespace":"my-db.2024","fields":[
		{"name":"größe","type":"long","default":9007199254740993},
		{"name":"a.b c","type":["null","string"],"default":"x"},
		{"name":"odd","type":{"type":"bytes","logicalType":"decimal","precision":3,"scale":-2},"default":0.0},
		{"name":"wrong","type":"int","default":"many"},
		{"name":"mood","type":{"type":"enum","name":"mo-od","symbols":["so-so","é"]},"default":"é","doc":"How it is."},
		{"name":"again","type":"my-db.2024.mo-od"},
		{"name":"place","type":"geo.Place"}]}`,
		schematest.Record("geo.Point", "x", `"int"`), schematest.Record("geo.Place", "at", `"Point"`))
	d := schematest.Decode(t, schematest.Compile(t, nil, schema, schemas.Options{}), nil, schematest.Encode(1, 0, "\x02", 3, 0, 1, 4))
	assert.Equal(t, schematest.Row{"größe": "1", "a.b c": "NULL", "odd": "200", "wrong": "3", "mood": "so-so", "again": "é", "place": `{"at":{"x":4}}`}, d.Row())
	for name, want := range map[string]*string{"größe": new("9007199254740993"), "a.b c": new("x"), "odd": new("0"), "wrong": nil, "mood": new("é")} {
		assert.Equal(t, want, d.Column(name).Default, name)
	}
	assert.Equal(t, "How it is.", d.Column("mood").Comment)

	_, err := schemas.ParseAvro(`"geo.Place"`)
	require.ErrorContains(t, err, "unknown type", "names must not leak from one schema to the next")
}
