package schemas_test

import (
	"bytes"
	"flag"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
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

func summarize(changes []schemas.Change) []string {
	var lines []string
	for _, c := range changes {
		line := string(c.Kind) + " " + c.Column()
		switch {
		case c.Detail != "":
			line += ": " + c.Detail
		case c.RenamedTo != "":
			line += ", renamed to " + c.RenamedTo
		case c.Replaces != "":
			line += ", replaces " + c.Replaces
		}
		lines = append(lines, line)
	}
	return lines
}

func TestTypeChange(t *testing.T) {
	for _, c := range []struct {
		from, to schemas.Type
		want     schemas.ChangeKind
	}{
		{schematest.Integer, schematest.Bigint, schemas.TypeWidened},
		{schematest.Real, schematest.Double, schemas.TypeWidened},
		{schematest.Sized(schemas.Text, 100), schematest.Text, schemas.TypeWidened},
		{schematest.Text, schematest.Sized(schemas.Text, 100), schemas.TypeNarrowed},
		{schematest.Bigint, schematest.Integer, schemas.TypeNarrowed},
		{schematest.Decimal(10, 2), schematest.Decimal(12, 4), schemas.PrecisionRaised},
		{schematest.Decimal(10, 2), schematest.Decimal(0, 0), schemas.PrecisionRaised},
		{schematest.Decimal(10, 2), schematest.Decimal(10, 4), schemas.TypeChanged},
		{schematest.Decimal(12, 4), schematest.Decimal(10, 2), schemas.TypeNarrowed},
		{schematest.Timed(schemas.Timestamp, 3), schematest.Timed(schemas.Timestamp, 6), schemas.PrecisionRaised},
		{schematest.Timed(schemas.Timestamp, 6), schematest.Timed(schemas.TimestampTZ, 6), schemas.TypeChanged},
		{schematest.Integer, schematest.Text, schemas.TypeChanged},
	} {
		assert.Equal(t, c.want, schemas.TypeChange(c.from, c.to), "%s to %s", c.from, c.to)
	}
}

func TestHoldsAcrossKinds(t *testing.T) {
	assert.True(t, schematest.Decimal(19, 0).Holds(schematest.Bigint))
	assert.False(t, schematest.Decimal(19, 1).Holds(schematest.Bigint))
	assert.True(t, schematest.Sized(schemas.Text, 36).Holds(schematest.UUID))
	assert.False(t, schematest.Sized(schemas.Text, 35).Holds(schematest.UUID))
	assert.False(t, schematest.Sized(schemas.Text, 1000).Holds(schematest.JSON))
	assert.True(t, schematest.Sized(schemas.Other, 0).Holds(schematest.Date))
	assert.False(t, schematest.Double.Holds(schematest.Integer))
	assert.True(t, schematest.JSON.Same(schemas.Type{Kind: schemas.JSON, Verbatim: true}))
}

func TestDiff(t *testing.T) {
	type column = schemas.Column
	id, city, age := column{Name: "id", Type: schematest.Integer}, column{Name: "city", Type: schematest.Text}, column{Name: "age", Type: schematest.Integer}
	shape := func(columns ...column) schemas.Shape { return schemas.Shape{Columns: columns, Key: []string{"id"}} }
	excluding := func(s schemas.Shape, name string) schemas.Shape { s.Excluded = []string{name}; return s }
	for name, c := range map[string]struct {
		from, to schemas.Shape
		want     []string
	}{
		"nothing": {shape(id, city), shape(id, city), nil},
		"rename":  {shape(id, city, age), shape(id, column{Name: "town", Type: schematest.Text}, age), []string{"column_dropped city, renamed to town", "column_added town"}},
		"no rename in another place": {
			shape(id, city, age), shape(id, age, column{Name: "town", Type: schematest.Text}), []string{"column_dropped city", "column_added town"},
		},
		"order":        {shape(id, city, age), shape(id, age, city), []string{"description_changed : column order"}},
		"now excluded": {shape(id, city), excluding(shape(id), "city"), []string{"description_changed city: now excluded"}},
		"secret":       {excluding(shape(id), "ssn"), shape(id, city), []string{"column_added city, replaces ssn"}},
		"let in":       {excluding(shape(id), "city"), shape(id, city), []string{"column_added city"}},
		"key":          {shape(id, age), schemas.Shape{Columns: []column{id, age}, Key: []string{"id", "age"}}, []string{"key_changed : (id) to (id, age)"}},
		"propagation turned on": {
			shape(id, column{Name: "my_city", Type: schematest.Text}),
			shape(id, column{Name: "my city", Field: "my_city", Type: schematest.Sized(schemas.Text, 9), Bare: &schematest.Text}),
			[]string{"description_changed my city: type's description, name's spelling"},
		},
		"propagation turned on while widening": {
			shape(id, age), shape(id, column{Name: "age", Type: schematest.Bigint, Bare: &schematest.Bigint}), []string{"type_widened age"},
		},
	} {
		assert.Equal(t, c.want, summarize(schemas.Diff(c.from, c.to)), name)
	}
}

func TestStoredPositionsSortAsPositionsDo(t *testing.T) {
	word := rapid.OneOf(rapid.Uint64Range(0, 2), rapid.Uint64())
	positions := rapid.Custom(func(t *rapid.T) schemas.Position {
		return schemas.Position{
			Epoch: rapid.Uint32Range(0, 1).Draw(t, "epoch"), Kind: schemas.PositionKind(rapid.IntRange(1, 2).Draw(t, "kind")),
			Words: [3]uint64(rapid.SliceOfN(word, 3, 3).Draw(t, "words")),
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		p, q := positions.Draw(t, "p"), positions.Draw(t, "q")
		require.Equal(t, p.Compare(q), bytes.Compare(p.Append(nil), q.Append(nil)))
	})
}
