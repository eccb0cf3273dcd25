package alerts

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/heartbeat"
	"github.com/driftgate/driftgate/processor/control"
)

// The state forgets old notices long before the last of these.
func TestEachSilenceHasTwoNoticesWithNewIDs(t *testing.T) {
	var state control.State
	seen := map[string]bool{}
	for offset := range int64(600) {
		connectors := []heartbeat.Connector{{Topic: "beats", State: []heartbeat.State{heartbeat.Silent, heartbeat.Alive}[offset%2]}}
		notice, due := SilenceNotice("main", &state, connectors)
		require.True(t, due)
		require.False(t, seen[notice.ID], notice.ID)
		seen[notice.ID] = true
		notice.V = 1
		data, err := json.Marshal(notice)
		require.NoError(t, err)
		state.Apply(offset+1, time.Now(), data)
		_, due = SilenceNotice("main", &state, connectors)
		require.False(t, due)
	}
}
