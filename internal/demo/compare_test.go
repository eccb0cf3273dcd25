package demo

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/sinks"
)

func TestCompareNoticesADifference(t *testing.T) {
	source := table{
		writer: &debeziumsim.Writer{Table: debeziumsim.Table{Name: "t", Columns: []debeziumsim.Column{{Name: "total", Type: debeziumsim.Decimal(12, 2)}}}},
		rows:   map[int]map[string]any{7: {"total": 1905}},
	}
	holding := func(value *string) *sinks.Result { return &sinks.Result{Rows: [][]*string{{value}}} }
	assert.NoError(t, source.compare(holding(new("19.05"))))
	assert.EqualError(t, source.compare(holding(nil)), "t.total of id 7 is NULL in the warehouse and 19.05 at the source")
	assert.EqualError(t, source.compare(&sinks.Result{}), "t has 0 rows in the warehouse and 1 at the source")
}
