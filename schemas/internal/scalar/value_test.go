package scalar_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/driftgate/driftgate/schemas"
)

func TestIntervalKeepsAnyMonthsAndDays(t *testing.T) {
	edges := []int32{math.MinInt32, math.MinInt16 - 1, math.MinInt16, -1, 0, 1, math.MaxInt16, math.MaxInt16 + 1, math.MaxInt32}
	for _, months := range edges {
		for _, days := range edges {
			v := schemas.IntervalValue(months, days, -5, 7)
			assert.Equal(t, []int64{int64(months), int64(days), -5, 7}, []int64{int64(v.Months()), int64(v.Days()), v.Int(), int64(v.Nanos())})
		}
	}
}
