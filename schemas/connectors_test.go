package schemas_test

import (
	"testing"

	"github.com/hamba/avro/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/schemas"
)

func envelopeOf(connector, after string) string {
	return `{"type":"record","name":"Envelope","fields":[{"name":"after","type":["null",` + after + `]},
		{"name":"source","type":{"type":"record","name":"io.debezium.connector.` + connector + `.Source","fields":[
			{"name":"scn","type":["null","string"]},{"name":"commit_scn","type":["null","string"]}]}},
		{"name":"op","type":"string"}]}`
}

func TestMongoDBsEnvelopeIsRefusedByName(t *testing.T) {
	value, err := schemas.ParseAvro(envelopeOf("mongo", `"string"`))
	require.NoError(t, err)
	_, err = schemas.Compile(nil, value, schemas.Options{})
	require.ErrorContains(t, err, "MongoDB")
}

func TestOracleIsOrderedByItsSCNs(t *testing.T) {
	type (
		row struct {
			ID int `avro:"id"`
		}
		source struct {
			SCN    *string `avro:"scn"`
			Commit *string `avro:"commit_scn"`
		}
		envelope struct {
			After  *row   `avro:"after"`
			Source source `avro:"source"`
			Op     string `avro:"op"`
		}
	)
	text := envelopeOf("oracle", `{"type":"record","name":"Value","fields":[{"name":"id","type":"int"}]}`)
	value, err := schemas.ParseAvro(text)
	require.NoError(t, err)
	plan, err := schemas.Compile(nil, value, schemas.Options{})
	require.NoError(t, err)
	position := func(op string, scn, commit *string) (schemas.Position, error) {
		body, err := avro.Marshal(avro.MustParse(text), envelope{&row{1}, source{scn, commit}, op})
		require.NoError(t, err)
		var event schemas.Event
		err = plan.Decode(nil, body, new(schemas.Arena), &event)
		return event.Position, err
	}
	var last schemas.Position
	for _, c := range []struct {
		op          string
		scn, commit *string
	}{{"r", new("90"), nil}, {"c", new("99"), new("100")}, {"u", new("95"), new("101")}, {"u", new("96"), new("101")}} {
		at, err := position(c.op, c.scn, c.commit)
		require.NoError(t, err)
		require.Positive(t, at.Compare(last))
		last = at
	}
	xstream, err := position("u", new("97"), nil)
	require.NoError(t, err)
	assert.Zero(t, xstream)
	_, err = position("u", new("x"), new("1"))
	require.ErrorContains(t, err, "system change numbers")
}
