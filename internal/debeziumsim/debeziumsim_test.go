package debeziumsim_test

import (
	"encoding/json"
	"math/big"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/driftgate/driftgate/internal/debeziumsim"
)

var orders = debeziumsim.Table{Name: "orders", Key: []string{"id"}, Columns: []debeziumsim.Column{
	{Name: "id", Type: debeziumsim.Int64, Default: 0},
	{Name: "customer_id", Type: debeziumsim.Int32},
	{Name: "status", Type: debeziumsim.Text, Default: "new"},
	{Name: "total", Type: debeziumsim.Decimal(12, 2)},
	{Name: "points", Type: debeziumsim.Int32, Nullable: true},
	{Name: "legacy_code", Type: debeziumsim.Text, Nullable: true},
	{Name: "placed_at", Type: debeziumsim.TimestampTZ},
}}

func writer(t testing.TB, table debeziumsim.Table) *debeziumsim.Writer {
	registry := srfake.New()
	t.Cleanup(registry.Close)
	connector, err := debeziumsim.NewConnector("shop", registry.URL())
	require.NoError(t, err)
	w, err := connector.Writer(t.Context(), table)
	require.NoError(t, err)
	return w
}

func TestSchemasEqualDebeziums(t *testing.T) {
	data, err := os.ReadFile("../testenv/capture/testdata/pg-shop/registry.jsonl")
	require.NoError(t, err)
	first := map[string]string{}
	for line := range strings.Lines(string(data)) {
		var entry struct {
			Subject, Schema string
			Version         int
		}
		if require.NoError(t, json.Unmarshal([]byte(line), &entry)); entry.Version == 1 {
			first[entry.Subject] = entry.Schema
		}
	}
	assert.JSONEq(t, first["pg_shop.public.orders-value"], orders.ValueSchema("pg_shop"))
	assert.JSONEq(t, first["pg_shop.public.orders-key"], orders.KeySchema("pg_shop"))
}

type object = map[string]any

func TestAnotherDecoderReadsTheRecords(t *testing.T) {
	w := writer(t, debeziumsim.Table{Name: "all", Key: []string{"id"}, Columns: []debeziumsim.Column{
		{Name: "id", Type: debeziumsim.Int16}, {Name: "price", Type: debeziumsim.Decimal(6, 2), Default: 999},
		{Name: "tier", Type: debeziumsim.Text, Nullable: true, Default: "basic"}, {Name: "ratio", Type: debeziumsim.Float},
		{Name: "flag", Type: debeziumsim.Bool}, {Name: "day", Type: debeziumsim.Date},
		{Name: "micros", Type: debeziumsim.Timestamp6}, {Name: "zoned", Type: debeziumsim.TimestampTZ},
	}})
	schema, err := avro.Parse(w.Table.ValueSchema("shop"))
	require.NoError(t, err)
	decode := func(value []byte) (e object) {
		rest, err := schema.Decode(value[5:], &e)
		require.NoError(t, err)
		require.Empty(t, rest)
		return e
	}
	at := time.Date(1969, 12, 31, 23, 59, 59, 0, time.UTC)
	assert.Equal(t, `[null,"40000000"]`, decode(w.Snapshot(debeziumsim.Row{1, 0, "a", 0.0, false, at, at, at}).Value)["source"].(object)["sequence"])
	for _, cents := range []int64{0, 127, 128, -128, -129, 999999} {
		got := decode(w.Insert(debeziumsim.Row{7, cents, nil, 0.5, true, at, at, at}).Value)["after"].(object)
		assert.Zero(t, big.NewRat(cents, 100).Cmp(got["price"].(*big.Rat)), cents)
		delete(got, "price")
		assert.Equal(t, object{
			"id": int32(7), "tier": nil, "ratio": float32(0.5), "flag": true,
			"day": int32(-1), "micros": int64(-1e6), "zoned": "1969-12-31T23:59:59.000000Z",
		}, got)
	}
	deleted := w.Delete(7)
	assert.EqualValues(t, 7, decode(deleted[0].Value)["before"].(object)["id"])
	assert.Equal(t, []byte{0, 0, 0, 0, byte(w.KeyID), 14}, deleted[1].Key)
	assert.Nil(t, deleted[1].Value)
	truncate := w.Truncate()
	assert.Nil(t, truncate.Key)
	assert.Equal(t, "t", decode(truncate.Value)["op"])
}

func BenchmarkInsert(b *testing.B) {
	w, row := writer(b, orders), debeziumsim.Row{1, 2, "paid", 1999, nil, "x", time.Now()}
	b.ReportAllocs()
	for b.Loop() {
		w.Insert(row)
	}
}
