//go:build warehouses

package snowflake

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/testenv/emulator"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/internal/staged"
	"github.com/driftgate/driftgate/sinks/internal/staged/stagedtest"
	"github.com/driftgate/driftgate/sinks/sinktest"
)

// emulatorGaps are the tests that only the real service can run.
var emulatorGaps = map[string]string{
	"Types/time(9)":         noNanoseconds,
	"Types/timestamp(9)":    noNanoseconds,
	"Types/timestamptz(7)":  noNanoseconds,
	"Extremes/timestamp(9)": noNanoseconds,
}

const noNanoseconds = "the emulator keeps only microseconds"

func TestSuite(t *testing.T) {
	config, skip := Config{DSN: os.Getenv("DRIFTGATE_TEST_SNOWFLAKE_DSN")}, map[string]string{}
	if config.DSN == "" {
		server := emulator.Snowflake(t)
		t.Run("Requests", func(t *testing.T) { testRequests(t, server.Proxy(t)) })
		t.Run("Guards", func(t *testing.T) { testGuards(t, server) })
		config.DSN, skip = server.DSN(), emulatorGaps
	}
	sinktest.Run(t, sinktest.Config{
		Open: func(t *testing.T) sinks.Sink {
			sink, err := Open(config)
			require.NoError(t, err)
			return sink
		},
		OpenDying: func(t *testing.T, n int) sinks.Sink {
			settings, err := config.driver()
			require.NoError(t, err)
			return staged.New(stagedtest.Dying(newWarehouse(settings, config), n), dialect{}, staged.Options{})
		},
		Skip:         skip,
		Leaks:        stagedtest.IdleConnections(),
		Capabilities: sinktest.Capabilities{Constraints: true, RetypeMovesColumn: true},
	})
}

// testRequests pins the order of statements. The emulator would not mind DDL within a transaction.
func testRequests(t *testing.T, proxy *emulator.Proxy) {
	sink, err := Open(Config{DSN: proxy.DSN()})
	require.NoError(t, err)
	defer sink.Close()
	stagedtest.Golden(t, "requests.sql", stagedtest.Requests(t, sink, func() (statements []string) {
		for _, r := range proxy.Take() {
			if strings.HasSuffix(r.Path, "/query-request") {
				var body struct{ SQLText string }
				require.NoError(t, json.Unmarshal([]byte(r.Body), &body))
				statements = append(statements, body.SQLText)
			}
		}
		return statements
	}))
}
