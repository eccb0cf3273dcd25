//go:build compat

package compat

import (
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing"
)

// breakages make a program that breaks one promise of each kind, which the checks must report.
// They apply to the released source, so no change to the working tree can disturb them.
var breakages = []edit{
	{"schemas/format.go", "func Format(t Type, v Value) string {", "func Format(t Type, v Value, _ ...bool) string {"},
	{"processor/control/message.go", `"RETENTION_NEAR"`, `"RETENTION_CLOSE"`},
	{"processor/control/message.go", `Joined Type = "joined"`, `Joined Type = "started"`},
	{"processor/control/message.go", `json:"effect"`, `json:"result"`},
	{"processor/control/resolution.go", `json:"accept_gap,omitempty"`, `json:"skip_gap,omitempty"`},
	{"processor/internal/catalog/state.go", "const version = 1", "const version = 99"},
	{"internal/cli/cli.go", " a.demoCommand(),", ""},
	{"internal/cli/cli.go", "exitFailed = 4", "exitFailed = 5"},
	{"internal/cli/cli.go", `"config", "c",`, `"config", "C",`},
	{"internal/cli/pipeline.go", `"rekey"`, `"new-key"`},
	{"internal/cli/load.go", `"mode", "append"`, `"mode", "replace"`},
	{"internal/cli/dlq.go", `json:"table_unresolved"`, `json:"unresolved"`},
	{"internal/status/status.go", `json:"queued_commands"`, `json:"queued_commands,string"`},
	{"internal/alerts/alert.go", `json:"event"`, `json:"what"`},
	{"internal/config/config.go", `yaml:"server_name"`, `yaml:"host_name"`},
	{"internal/config/config.go", `enum:"webhook,slack"`, `enum:"webhook"`},
	{"internal/config/config.go", `yaml:"token_file"`, `yaml:"token_file" required:"true"`},
	{"internal/metrics/metrics.go", `"skipped_records_total"`, `"skipped_total"`},
	{"internal/metrics/gauges.go", `"group", "table", "topic"`, `"consumer", "table", "topic"`},
	{"internal/daemon/http.go", `"GET /healthz"`, `"GET /livez"`},
	{"sources/kafka/deadletters.go", `"driftgate.timestamp"`, `"driftgate.time"`},
}

// recorder stands in for a test whose failure is expected.
type recorder struct {
	testing.TB
	report strings.Builder
}

func (r *recorder) Errorf(format string, args ...any) { fmt.Fprintf(&r.report, format+"\n", args...) }
func (r *recorder) FailNow()                          { runtime.Goexit() }

// failureOf runs a check on the site, and returns what it would have failed the test with.
func (s *site) failureOf(check func()) string {
	r := &recorder{TB: s.T}
	s.T = r
	defer func() { s.T = r.TB }()
	var running sync.WaitGroup
	running.Go(check)
	running.Wait()
	return r.report.String()
}
