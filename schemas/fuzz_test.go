package schemas_test

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/driftgate/driftgate/internal/testenv/capture"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/schemas/internal/schematest"
)

// requireSound checks that whatever decodes is a value of its column's type.
func requireSound(t *testing.T, plan *schemas.Plan, data []byte) {
	d, err := schematest.TryDecode(plan, nil, data)
	if err != nil {
		return
	}
	for i, c := range plan.Shape().Columns {
		if c.Type.Kind == schemas.Text || c.Type.Kind == schemas.Bytes {
			c.Type.Size = 0 // Lengths are the sink's to check.
		}
		if v := d.Values[i]; v.State() == schemas.Present {
			if _, err := schemas.Parse(c.Type, schemas.Format(c.Type, v)); err != nil {
				t.Fatalf("%s %q: %v", c.Type, schemas.Format(c.Type, v), err)
			}
		}
	}
}

func fuzzSchema(t *testing.T, schema *schemas.Schema, data []byte) {
	for _, opts := range []schemas.Options{{}, {Expand: schematest.ExpandAll, Binary: "base64"}} {
		if plan, err := schemas.Compile(nil, schema, opts); err == nil {
			requireSound(t, plan, data)
		}
	}
}

func TestDamagedCapturesFailOrDecodeSoundly(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, name := range []string{"pg-types", "pg-types-text", "mysql-types", "pg-json"} {
		c := capture.Load(t, name)
		reader := schematest.NewReader(t, c.Registry(t))
		for _, r := range c.Records {
			schema, body, err := reader.Resolve(t.Context(), r.Value, false, nil)
			require.NoError(t, err)
			plan := schematest.Compile(t, nil, schema, schemas.Options{Binary: c.Connector["binary.handling.mode"]})
			for i := 0; i < 300 && schema != nil; i++ {
				damaged := bytes.Clone(body)
				damaged[random.IntN(len(body))] ^= 1 << random.IntN(8)
				requireSound(t, plan, damaged)
			}
		}
	}
}

func FuzzAvro(f *testing.F) {
	f.Add(schematest.Nested, schematest.NestedData)
	for _, name := range []string{"pg-types", "pg-types-text", "mysql-types"} {
		c := capture.Load(f, name)
		for _, schema := range c.Schemas {
			for _, r := range c.Records {
				if int(r.Value[4]) == schema.ID {
					f.Add(schema.Text, r.Value[5:])
					break
				}
			}
		}
	}
	f.Fuzz(func(t *testing.T, text string, data []byte) {
		if schema, err := schemas.ParseAvro(text); err == nil {
			fuzzSchema(t, schema, data)
		}
	})
}

func FuzzConnectJSON(f *testing.F) {
	value := capture.Load(f, "pg-json").Records[0].Value
	f.Add([]byte(gjson.GetBytes(value, "schema").Raw), []byte(gjson.GetBytes(value, "payload").Raw))
	f.Add([]byte(`{"type":"map","keys":{"type":"int8"},"values":{`+schematest.ConnectDecimal(2)+`}}`), []byte(`[[1,1.5e1],[2,"AQ=="]]`))
	f.Add([]byte(`{`+schematest.Structured("ZonedTimestamp", "year", "month", "day", "offsetSeconds")+`}`), []byte(`{"year":1,"month":1,"day":1,"offsetSeconds":60}`))
	f.Fuzz(func(t *testing.T, text, data []byte) {
		if schema, err := schemas.ParseConnect(text); err == nil {
			fuzzSchema(t, schema, data)
		}
	})
}
