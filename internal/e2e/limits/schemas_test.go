//go:build linux && !race

package limits

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/testenv/rig"
)

func TestSchemasAndValues(t *testing.T) {
	t.Parallel()
	for name, limit := range map[string]struct {
		send         func(r *rig.Rig, n int)
		within, past int
		refusal      string
	}{
		"schema depth":    {nestedSchema, 95, 101, "nested more than 100 deep"},
		"value depth":     {nestedValue, 95, 1_000_000, "nested more than 100 deep"},
		"schema size":     {paddedSchema, 8<<20 - 1000, 8 << 20, "larger than 8 MiB"},
		"registry answer": {paddedSchema, 0, 17 << 20, "16 MiB"},
		"reference depth": {referenceChain, 32, 33, "references are nested more than 32 deep"},
		"reference count": {referenceFan, 990, 1010, "more than 1000 others"},
		"items":           {emptyItems, 65_000, 1 << 40, "more items than it can hold"},
		"decimal scale":   {scaledDecimal, 1000, 1 << 30, "more than 131072 digits"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t, rig.Postgres)
			limit.send(r, limit.within)
			flows(r)
			assert.Equal(t, []string{"1"}, r.Select("SELECT count(*) FROM public.t"))

			r = rig.New(t, rig.Postgres)
			limit.send(r, limit.past)
			pauses(r, limit.refusal)
		})
	}
}

func nestedSchema(r *rig.Rig, depth int) {
	text := `"int"`
	for i := range depth {
		text = record(fmt.Sprint("R", i), text)
	}
	sendAvro(r, sr.Schema{Schema: text}, []byte{0})
}

// nestedValue sends a linked list.
func nestedValue(r *rig.Rig, depth int) {
	sendAvro(r, sr.Schema{Schema: record("Link", `["null","Link"]`)}, append(bytes.Repeat([]byte{2}, depth), 0))
}

func paddedSchema(r *rig.Rig, padding int) {
	sendAvro(r, sr.Schema{Schema: record("R", `{"type":"int","doc":"`+strings.Repeat("x", padding)+`"}`)}, []byte{0})
}

func referenceChain(r *rig.Rig, depth int) {
	schema := sr.Schema{Schema: record("R0", `"int"`)}
	for i := range depth {
		name := fmt.Sprint("R", i)
		r.Registry.SeedSchema(name, 1, i+1, schema)
		schema = sr.Schema{
			Schema:     record(fmt.Sprint("R", i+1), `"`+name+`"`),
			References: []sr.SchemaReference{{Name: name, Subject: name, Version: 1}},
		}
	}
	sendAvro(r, schema, []byte{0})
}

func referenceFan(r *rig.Rig, count int) {
	schema := sr.Schema{Schema: record("Top", `"R0"`)}
	for i := range count {
		name := fmt.Sprint("R", i)
		r.Registry.SeedSchema(name, 1, i+1, sr.Schema{Schema: record(name, `"int"`)})
		schema.References = append(schema.References, sr.SchemaReference{Name: name, Subject: name, Version: 1})
	}
	sendAvro(r, schema, []byte{0})
}

// emptyItems sends an array whose items take no bytes.
func emptyItems(r *rig.Rig, count int) {
	sendAvro(r, sr.Schema{Schema: record("R", `{"type":"array","items":"null"}`)}, append(binary.AppendVarint(nil, int64(count)), 0))
}

func scaledDecimal(r *rig.Rig, scale int) {
	const variable = `{"type":"record","name":"D","connect.name":"io.debezium.data.VariableScaleDecimal",
		"fields":[{"name":"scale","type":"int"},{"name":"value","type":"bytes"}]}`
	sendAvro(r, sr.Schema{Schema: record("R", variable)}, append(binary.AppendVarint(nil, int64(scale)), 2, 1))
}

// sendWide sends a row of a table with this many columns. All but the key have one value.
func sendWide(r *rig.Rig, columns int, value any) {
	table, row := rig.Table("t"), debeziumsim.Row{columns}
	for i := 1; i < columns; i++ {
		table.Columns, row = append(table.Columns, rig.Column(fmt.Sprint("c", i), debeziumsim.Int64)), append(row, value)
	}
	w := r.Writer(table)
	r.Send(0, w.Insert(row), w.Update(row))
}

func TestColumnsInDuckDB(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.DuckDB)
	sendWide(r, 4096, 7)
	flows(r)
	assert.Equal(t, []string{"7"}, r.Select("SELECT c4095 FROM public.t"))
	sendWide(r, 4097, 7)
	pauses(r, "more than 4096 columns")
}

func TestColumnsInPostgres(t *testing.T) {
	t.Parallel()
	const most, refusal = 1597, "at most 1600 columns"
	t.Run("a table that grows", func(t *testing.T) {
		r := rig.New(t, rig.Postgres)
		sendWide(r, most, nil)
		flows(r)
		assert.Len(t, r.Columns("public.t"), most)
		sendWide(r, most+1, nil)
		pauses(r, refusal)
	})
	t.Run("a new table, and the way out", func(t *testing.T) {
		r := rig.New(t, rig.Postgres)
		sendWide(r, 2000, nil)
		pauses(r, refusal)
		r.Configure("exclude_columns: {public.t: ['c1???']}")
		r.Resume()
		flows(r)
		assert.Len(t, r.Columns("public.t"), 1000)
	})
	t.Run("a row wider than a page", func(t *testing.T) {
		r := rig.New(t, rig.Postgres)
		sendWide(r, 1100, 7)
		pauses(r, "too large")
	})
}
