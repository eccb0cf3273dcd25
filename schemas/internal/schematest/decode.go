package schematest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/registry"
	"github.com/driftgate/driftgate/schemas"
)

// Row is a record's values as Format writes them. A value that is not Present is its state's name.
type Row map[string]string

var stateNames = map[schemas.State]string{schemas.Null: "NULL", schemas.Unchanged: "UNCHANGED", schemas.Absent: "ABSENT"}

func cell(t schemas.Type, v schemas.Value) string {
	if v.State() != schemas.Present {
		return stateNames[v.State()]
	}
	return schemas.Format(t, v)
}

// Decoded is an event with the plan that gave it.
type Decoded struct {
	schemas.Event
	Plan *schemas.Plan
}

// Row returns the values that are not in a child table.
func (d Decoded) Row() Row {
	r := Row{}
	for i, c := range d.Plan.Shape().Columns {
		if c.Child == "" {
			r[c.Name] = cell(c.Type, d.Values[i])
		}
	}
	return r
}

// Column returns the named column of the plan's shape.
func (d Decoded) Column(name string) schemas.Column {
	return d.Plan.Shape().Columns[d.Plan.Shape().Find(name)]
}

// Describe lists a shape's columns as "name type".
func Describe(s schemas.Shape) string {
	var columns []string
	for _, c := range s.Columns {
		columns = append(columns, c.Name+" "+c.Type.String())
	}
	return strings.Join(columns, ", ")
}

// AvroSchema parses a schema, or fails the test.
func AvroSchema(tb testing.TB, text string, references ...string) *schemas.Schema {
	tb.Helper()
	schema, err := schemas.ParseAvro(text, references...)
	require.NoError(tb, err)
	return schema
}

func connectSchema(tb testing.TB, text string) *schemas.Schema {
	tb.Helper()
	schema, err := schemas.ParseConnect([]byte(text))
	require.NoError(tb, err)
	return schema
}

// Compile compiles a plan, or fails the test.
func Compile(tb testing.TB, key, value *schemas.Schema, opts schemas.Options) *schemas.Plan {
	tb.Helper()
	plan, err := schemas.Compile(key, value, opts)
	require.NoError(tb, err)
	return plan
}

// TryDecode decodes one record into an arena of its own.
func TryDecode(plan *schemas.Plan, key, value []byte) (Decoded, error) {
	d := Decoded{Plan: plan}
	err := plan.Decode(key, value, new(schemas.Arena), &d.Event)
	return d, err
}

// Decode is TryDecode for a record that must decode.
func Decode(tb testing.TB, plan *schemas.Plan, key, value []byte) Decoded {
	tb.Helper()
	d, err := TryDecode(plan, key, value)
	require.NoError(tb, err)
	return d
}

// NewReader returns a reader of the registry at url.
func NewReader(tb testing.TB, url string) *registry.Reader {
	tb.Helper()
	client, err := registry.New(registry.Config{URL: url})
	require.NoError(tb, err)
	return client.Reader()
}

// DecodeFramed takes a record as it is in Kafka.
func DecodeFramed(tb testing.TB, reader *registry.Reader, key, value []byte, opts schemas.Options) Decoded {
	tb.Helper()
	keySchema, key, err := reader.Resolve(tb.Context(), key, true, nil)
	require.NoError(tb, err)
	valueSchema, value, err := reader.Resolve(tb.Context(), value, false, nil)
	require.NoError(tb, err)
	return Decode(tb, Compile(tb, keySchema, valueSchema, opts), key, value)
}

// DecodeColumn decodes a Connect envelope whose row has one column, c, with the given JSON value.
func DecodeColumn(t *testing.T, connector, column, value, op string, opts schemas.Options) (Decoded, error) {
	plan := Compile(t, nil, Envelope(t, connector, []string{`"field":"c","optional":true,` + column}), opts)
	return TryDecode(plan, nil, fmt.Appendf(nil, `{"after":{"c":%s},"source":{},"op":%q}`, value, op))
}
