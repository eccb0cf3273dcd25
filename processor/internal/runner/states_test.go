package runner

import (
	"maps"
	"testing"

	"github.com/stretchr/testify/assert"
)

func reachable(from state) map[state]bool {
	found := map[state]bool{}
	for todo := []state{from}; len(todo) > 0; todo = todo[1:] {
		for next := range maps.Values(transitions[todo[0]]) {
			if !found[next] {
				found[next] = true
				todo = append(todo, next)
			}
		}
	}
	return found
}

func TestEveryStateIsReachedAndNoneIsADeadEnd(t *testing.T) {
	assert.Len(t, reachable(unowned), len(transitions))
	for from := range transitions {
		assert.True(t, reachable(from)[flowing], "no way leads from %s back to flowing", from)
	}
}

func TestTableCanBeLostInEveryState(t *testing.T) {
	for from, events := range transitions {
		if from != unowned {
			assert.Equal(t, unowned, events[lost], from)
		}
	}
}

func TestAfterAFailureNothingIsWrittenBeforeAClaim(t *testing.T) {
	for from, events := range transitions {
		if next, canFail := events[failed]; canFail {
			assert.Contains(t, []state{unowned, recovering}, next, from)
		}
	}
}
