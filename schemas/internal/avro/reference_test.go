package avro_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"math/big"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	reference "github.com/twmb/avro"
	"pgregory.net/rapid"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/schemas/internal/schematest"
)

// TestMain fixes the seed of the property tests. The flag -rapid.seed overrides it.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// sample is a value as twmb/avro takes it, and as it should stand in driftgate's JSON.
type sample struct{ native, logical any }

// generated is an Avro type and a source of its values.
type generated struct {
	schema string
	draw   func(*rapid.T) sample
}

func leaf[T any](schema string, values *rapid.Generator[T], logical func(T) any) generated {
	return generated{schema, func(t *rapid.T) sample {
		v := values.Draw(t, "value")
		return sample{v, logical(v)}
	}}
}

func same[T any](v T) any { return v }

func inBase64(b []byte) any { return base64.StdEncoding.EncodeToString(b) }

func drawLeaf(t *rapid.T, name string) generated {
	scale := rapid.IntRange(0, 30).Draw(t, "scale")
	decimals := rapid.Map(rapid.StringMatching(`-?[0-9]{1,90}`), func(digits string) *big.Rat {
		r, _ := new(big.Rat).SetString(digits + "e-" + strconv.Itoa(scale))
		return r
	})
	times := rapid.Map(rapid.Int64Range(-6e16, 2e17), func(n int64) time.Time { return time.UnixMicro(n).UTC() })
	return rapid.SampledFrom([]generated{
		leaf(`"boolean"`, rapid.Bool(), same), leaf(`"int"`, rapid.Int32(), same), leaf(`"long"`, rapid.Int64(), same),
		leaf(`"float"`, rapid.Float32(), same), leaf(`"double"`, rapid.Float64(), same), leaf(`"string"`, rapid.String(), same),
		leaf(`"bytes"`, rapid.SliceOfN(rapid.Byte(), 1, 20), inBase64),
		leaf(`{"type":"fixed","size":3,"name":"`+name+`"}`, rapid.SliceOfN(rapid.Byte(), 3, 3), inBase64),
		leaf(`{"type":"enum","symbols":["a","b"],"name":"`+name+`"}`, rapid.SampledFrom([]string{"a", "b"}), same),
		leaf(`{"type":"long","logicalType":"timestamp-micros"}`, times, func(v time.Time) any { return v.Format(time.RFC3339Nano) }),
		leaf(fmt.Sprintf(`{"type":"bytes","logicalType":"decimal","precision":90,"scale":%d}`, scale), decimals,
			func(r *big.Rat) any { return json.Number(r.FloatString(scale)) }),
	}).Draw(t, "leaf")
}

func drawType(t *rapid.T, name string, depth int) generated {
	kind := rapid.IntRange(0, 5).Draw(t, "kind")
	if depth == 0 || kind > 3 {
		return drawLeaf(t, name)
	}
	if kind == 0 {
		return drawRecord(t, name, depth)
	}
	inner := drawType(t, name+"i", depth-1)
	switch {
	case kind == 1:
		return generated{schematest.Array(inner.schema), func(t *rapid.T) sample {
			native, logical := []any{}, []any{}
			for range rapid.IntRange(0, 3).Draw(t, "count") {
				item := inner.draw(t)
				native, logical = append(native, item.native), append(logical, item.logical)
			}
			return sample{native, logical}
		}}
	case kind == 2:
		return generated{`{"type":"map","values":` + inner.schema + `}`, func(t *rapid.T) sample {
			members := map[string]generated{}
			if rapid.Bool().Draw(t, "filled") {
				members[rapid.String().Draw(t, "key")] = inner
			}
			return drawMembers(t, members)
		}}
	case strings.HasPrefix(inner.schema, "["):
		return inner
	}
	return generated{fmt.Sprintf(rapid.SampledFrom([]string{`["null",%s]`, `[%s,"null"]`}).Draw(t, "order"), inner.schema), func(t *rapid.T) sample {
		if rapid.Bool().Draw(t, "null") {
			return sample{}
		}
		return inner.draw(t)
	}}
}

func drawRecord(t *rapid.T, name string, depth int) generated {
	members, fields := map[string]generated{}, []string{}
	for i := range rapid.IntRange(1, 4).Draw(t, "fields") {
		field := fmt.Sprint(name, i)
		members[field] = drawType(t, field, depth-1)
		fields = append(fields, field, members[field].schema)
	}
	return generated{schematest.Record(name, fields...), func(t *rapid.T) sample { return drawMembers(t, members) }}
}

func drawMembers(t *rapid.T, members map[string]generated) sample {
	native, logical := map[string]any{}, map[string]any{}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		member := members[name].draw(t)
		native[name], logical[name] = member.native, member.logical
	}
	return sample{native, logical}
}

// exactJSON reads numbers as fractions, so that neither spelling nor rounding counts.
func exactJSON(t require.TestingT, text []byte) (tokens []json.Token) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	for token, err := decoder.Token(); !errors.Is(err, io.EOF); token, err = decoder.Token() {
		require.NoError(t, err)
		if number, ok := token.(json.Number); ok {
			token, _ = new(big.Rat).SetString(string(number))
			token = []string{token.(*big.Rat).String()}
		}
		tokens = append(tokens, token)
	}
	return tokens
}

func TestAgreesWithAnotherAvroLibrary(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		g := drawRecord(rt, "r", 4)
		codec, err := reference.Parse(g.schema)
		require.NoError(rt, err)
		value := g.draw(rt)
		data, err := codec.Encode(value.native)
		require.NoError(rt, err)

		plan := schematest.Compile(t, nil, schematest.AvroSchema(t, g.schema), schemas.Options{})
		d, err := schematest.TryDecode(plan, nil, data)
		require.NoError(rt, err)
		for i, c := range plan.Shape().Columns {
			want, err := json.Marshal(value.logical.(map[string]any)[c.Name])
			require.NoError(rt, err)
			require.Equal(rt, exactJSON(rt, want), exactJSON(rt, asJSON(rt, c.Type, d.Values[i])), c.Name)
		}

		// Whatever is accepted after damage, the other library must find whole too.
		damaged := bytes.Clone(data)
		damaged[rapid.IntRange(0, len(data)-1).Draw(rt, "at")] = rapid.Byte().Draw(rt, "byte")
		if _, err := schematest.TryDecode(plan, nil, damaged); err == nil {
			var ignored any
			rest, err := codec.Decode(damaged, &ignored)
			require.NoError(rt, err)
			require.Empty(rt, rest)
		}
	})
}

func asJSON(t require.TestingT, typ schemas.Type, v schemas.Value) []byte {
	var value any
	switch {
	case v.State() == schemas.Null:
	case typ.Kind == schemas.Bytes:
		value = inBase64(v.Bytes())
	case typ.Kind == schemas.Text || typ.Kind == schemas.TimestampTZ:
		value = schemas.Format(typ, v)
	default:
		return schemas.AppendFormat(nil, typ, v)
	}
	text, err := json.Marshal(value)
	require.NoError(t, err)
	return text
}
