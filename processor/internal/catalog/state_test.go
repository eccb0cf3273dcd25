package catalog_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/processor/internal/catalog"
	"github.com/driftgate/driftgate/processor/policy"
)

func TestDecodeRefuses(t *testing.T) {
	for stored, want := range map[string]string{
		`{"v":99}`:           "format 99",
		`{"v":0}`:            "format 0",
		`{"v":1,`:            "damaged",
		`{"v":1,"slots":{}}`: "damaged",
	} {
		_, err := catalog.Decode([]byte(stored))
		assert.ErrorContains(t, err, want, stored)
	}
}

func TestDecodeGivesANewTable(t *testing.T) {
	for _, stored := range []string{"", `{"v":1}`} {
		state, err := catalog.Decode([]byte(stored))
		require.NoError(t, err)
		assert.False(t, state.Exists())
		assert.JSONEq(t, `{"v":1}`, string(state.Encode()))
	}
}

func TestChangingACloneLeavesTheState(t *testing.T) {
	state := newTable(t, policy.Policy{}, shape(v), shape(v, withDefault(w, "5"))).state
	stored := state.Encode()
	clone := state.Clone()
	require.Equal(t, state, clone)

	clone.Slot(1).Name = "other"
	clone.Last(topic).Shape = shape(w)
	clone.Last(topic).Slots[0] = 0
	clear(clone.Histories[topic][0].Fills)
	clear(clone.Tables)
	assert.Equal(t, stored, state.Encode())
}

func TestARestartForgetsTheTableButNotWhatIsHidden(t *testing.T) {
	state := newTable(t, policy.Policy{}, shape(v)).state
	state.Hidden = list("tax_id")
	next := state.Restarted()
	assert.False(t, next.Exists())
	assert.Empty(t, next.Histories)
	assert.Greater(t, next.Generation, state.Generation)
	assert.True(t, next.Excludes(policy.Table{}, "tax_id"))
}
