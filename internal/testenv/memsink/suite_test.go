package memsink

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/sinktest"
)

func TestSuite(t *testing.T) {
	s := New()
	sinktest.Run(t, sinktest.Config{
		Open: func(*testing.T) sinks.Sink { return s },
		Rows: func(_ *testing.T, name sinks.Name) []map[string]string { return s.Rows(name) },
		SetFormat: func(t *testing.T, id sinks.TableID, format int) {
			require.NoError(t, s.update(func(draft *state) error {
				stored := draft.entries[id]
				stored.format = format
				draft.entries[id] = stored
				return nil
			}))
		},
		Capabilities: sinktest.Capabilities{Infinity: true, WideCalendar: true},
	})
}
