package snowflake

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks/internal/staged/stagedtest"
)

var published = Dialect()

func TestStatements(t *testing.T) {
	stagedtest.Golden(t, "statements.sql", stagedtest.Statements(published))
}

func TestValuesPastTheLimitsAreRefused(t *testing.T) {
	doc := schemas.Type{Kind: schemas.JSON}
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	for _, c := range []struct {
		t               schemas.Type
		last, past, why string
	}{
		{textType, strings.Repeat("a", maxText-1), strings.Repeat("a", maxText), "at most 16777215"},
		{schemas.Type{Kind: schemas.Bytes}, `\x` + strings.Repeat("00", maxBinary-2), `\x` + strings.Repeat("00", maxBinary-1), "at most"},
		{schemas.Type{Kind: schemas.Date}, "9999-12-31", "+10000-01-01", "years 1 to 9999"},
		{schemas.Type{Kind: schemas.Timestamp, Scale: 6}, "0001-01-01T00:00:00", "0000-12-31T23:59:59.999999", "years 1 to 9999"},
		{schemas.Type{Kind: schemas.Time}, "23:59:59.999999999", "24:00:00", "before 24:00"},
		{doc, strings.Repeat("9", 38), strings.Repeat("9", 39), "would round"},
		{doc, nested(1000), nested(1001), "nested"},
	} {
		assert.NoError(t, stagedtest.Check(t, published, c.t, c.last), c.t)
		assert.ErrorContains(t, stagedtest.Check(t, published, c.t, c.past), c.why, c.t)
	}
}

// The emulator reports no length or precision, and knows few of these types.
func TestTypesOfExistingColumns(t *testing.T) {
	for native, want := range map[string]schemas.Type{
		"NUMBER(38,0)":       {Kind: schemas.Decimal, Size: 38},
		"VARCHAR(20)":        {Kind: schemas.Text, Size: 20},
		"VARCHAR(16777216)":  textType,
		"VARCHAR(134217728)": textType,
		"BINARY(8388608)":    {Kind: schemas.Bytes},
		"TIMESTAMP_LTZ(3)":   {Kind: schemas.TimestampTZ, Scale: 3},
		"OBJECT":             {Kind: schemas.JSON},
		"GEOGRAPHY":          {Kind: schemas.Other},
	} {
		assert.Equal(t, want, typeOf(native), native)
	}
}
