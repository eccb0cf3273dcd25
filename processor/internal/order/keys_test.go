package order_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/processor/internal/order"
	"github.com/driftgate/driftgate/schemas"
)

func position(n int) schemas.Position { return schemas.Position{Words: [3]uint64{uint64(n)}} }

// A row moves through six keys, each in a partition of its own. Whichever is read when, the last has its value.
func TestValueFollowsARowThroughItsKeysInAnyOrder(t *testing.T) {
	const last = 5
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		var moves order.Moves
		rows := map[string]map[string]string{"0": {"body": "large"}}
		arrived := [last + 1]bool{0: true}
		var left [last]bool
		for steps := 0; steps < 2*last; {
			switch n := random.IntN(last + 1); {
			case !arrived[n]:
				key := fmt.Sprint(n)
				arrived[n] = true
				rows[key] = moves.Arrive(position(n), []string{key})
				steps++
			case n < last && !left[n]:
				key := fmt.Sprint(n)
				left[n] = true
				if heir := moves.Heir(position(n + 1)); heir != nil {
					rows[heir[0]] = rows[key]
				}
				moves.Leave(position(n+1), []string{key}, rows[key])
				delete(rows, key)
				steps++
			}
		}
		require.Equal(t, map[string]map[string]string{fmt.Sprint(last): {"body": "large"}}, rows, "seed %d", seed)
		require.Empty(t, moves, "seed %d", seed)
	}
}

func TestDeletesKnowWhatTheyHaveForgotten(t *testing.T) {
	var deletes order.Deletes
	for n := 1; n <= 300; n++ {
		deletes.Add(uint64(n), position(10*n))
	}
	for _, c := range []struct {
		key            uint64
		at             int
		deleted, known bool
	}{{100, 5, true, true}, {100, 1000, false, true}, {1, 5, false, false}, {500, 900, false, true}} {
		deleted, known := deletes.Since(c.key, position(c.at))
		assert.Equal(t, [2]bool{c.deleted, c.known}, [2]bool{deleted, known}, "%+v", c)
	}
}
