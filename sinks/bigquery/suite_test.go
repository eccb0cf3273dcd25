//go:build warehouses

package bigquery

import (
	"encoding/json"
	"net/http"
	"os"
	"regexp"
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
	"Types/decimal(38,0)":                         narrowDecimals,
	"Types/decimal(38,38)":                        narrowDecimals,
	"Retype/decimal(10,2) to decimal of 1.25":     trailingZeros,
	"CopiedValues/decimal(10,2) to decimal(65,2)": trailingZeros,
}

const (
	narrowDecimals = "the emulator's BIGNUMERIC is decimal(38,18)"
	trailingZeros  = "the emulator prints a NUMERIC with trailing zeros"
)

func TestSuite(t *testing.T) {
	config, skip := Config{Project: os.Getenv("DRIFTGATE_TEST_BIGQUERY_PROJECT")}, map[string]string{}
	if config.Project == "" {
		server := emulator.BigQuery(t)
		t.Run("Requests", func(t *testing.T) { testRequests(t, server.Proxy(t)) })
		config, skip = Config{Project: emulator.Project, Endpoint: server.Endpoint()}, emulatorGaps
	}
	sinktest.Run(t, sinktest.Config{
		Open: func(t *testing.T) sinks.Sink {
			sink, err := Open(t.Context(), config)
			require.NoError(t, err)
			return sink
		},
		OpenDying: func(t *testing.T, n int) sinks.Sink {
			w, err := newWarehouse(t.Context(), config)
			require.NoError(t, err)
			return staged.New(stagedtest.Dying(w, n), dialect{}, staged.Options{BillsScans: true})
		},
		Quote:        dialect{}.Quote,
		Skip:         skip,
		Leaks:        stagedtest.IdleConnections(),
		Capabilities: sinktest.Capabilities{Constraints: true, RetypeMovesColumn: true},
	})
}

var varying = regexp.MustCompile(`(?m)^--[0-9a-f]{60}.*\n|^Content-Type.*\n|\r|"expirationTime":"\d+",`)

// testRequests pins all but reads. The emulator has no quotas, and lets a clustering column be renamed.
func testRequests(t *testing.T, proxy *emulator.Proxy) {
	sink, err := Open(t.Context(), Config{Project: emulator.Project, Endpoint: proxy.Endpoint()})
	require.NoError(t, err)
	defer sink.Close()
	stagedtest.Golden(t, "requests.txt", stagedtest.Requests(t, sink, func() (lines []string) {
		for _, r := range proxy.Take() {
			var job struct {
				Configuration struct{ Query struct{ Query string } }
			}
			if json.Unmarshal([]byte(r.Body), &job) == nil && job.Configuration.Query.Query != "" {
				lines = append(lines, strings.ReplaceAll(job.Configuration.Query.Query, "\n", "\n  "))
			} else if r.Method != http.MethodGet {
				lines = append(lines, strings.Join(strings.Fields(r.Method+" "+r.Path+" "+varying.ReplaceAllString(r.Body, "")), " "))
			}
		}
		return lines
	}))
}
