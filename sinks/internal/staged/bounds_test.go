package staged

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

func TestRangesHoldEveryKeyAndLeaveOutTheWidestGaps(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		keys := slices.Sorted(slices.Values(rapid.SliceOfDistinct(rapid.Int64(), rapid.ID).Draw(t, "keys")))
		var values []schemas.Value
		for _, key := range keys {
			values = append(values, schemas.IntValue(key))
		}
		most := rapid.IntRange(1, 8).Draw(t, "most")
		for _, kind := range []schemas.Type{longType, textType} {
			parts := ranges(values, most, kind)
			require.LessOrEqual(t, len(parts), most)
			require.Equal(t, values, slices.Concat(parts...))
		}
	})
	var values []schemas.Value
	for _, key := range []int64{1, 3, 900, 901, 904, 5000} {
		values = append(values, schemas.IntValue(key))
	}
	assert.Equal(t, [][]schemas.Value{values[:2], values[2:5], values[5:]}, ranges(values, 3, longType))
}

func TestAKeyIsSurelyNewOnlyInATableThatWasSeenEmpty(t *testing.T) {
	stored := storedKeys{tables: map[sinks.Name]leasedKeys{}}
	lease, later, table := sinks.Lease{Epoch: 1}, sinks.Lease{Epoch: 2}, sinks.Name{Table: "t"}
	assert.Nil(t, stored.take(lease, table, 5, []uint64{1}))
	assert.Equal(t, []bool{true, true}, stored.take(lease, table, 0, []uint64{1, 2}))
	assert.Equal(t, []bool{false, true}, stored.take(lease, table, 2, []uint64{2, 3}))
	assert.Nil(t, stored.take(lease, table, 4, []uint64{4}), "someone else has added a row")
	assert.Nil(t, stored.take(lease, table, 1, []uint64{5}), "and nothing is known from then on")

	stored.take(lease, table, 0, []uint64{1})
	assert.Nil(t, stored.take(later, table, 1, []uint64{2}), "another owner may have come between")
}
