//go:build compat

package compat

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// surface is what a script can rely on in one program, as a set of short statements
// such as "flag: driftgate load --key". A later program must bear out every one.
type surface map[string]bool

func (s surface) add(format string, args ...any) { s[fmt.Sprintf(format, args...)] = true }

// lostIn lists the statements that no longer hold.
func (s surface) lostIn(later surface) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s)), func(statement string) bool { return later[statement] })
}

// survey learns a program's surface by using it. The release says which routes to try, and
// which keys a configuration is known to have.
func survey(t *testing.T, p, release program) surface {
	s := surface{}
	s.addCommand(t, p, nil)
	s.addConfig(t, p, release)
	s.addEncodings(loadAPI(t, p.source))
	s.addTour(t, p, routesOf(t, release))
	return s
}

func TestSurface(t *testing.T) {
	t.Parallel()
	promised := survey(t, released(t), released(t))

	t.Run("is only added to", func(t *testing.T) {
		t.Parallel()
		lost := promised.lostIn(survey(t, today(t), released(t)))
		assert.Empty(t, strings.Join(lost, "\n"), "these held for the release, and do not for today's program")
	})
	t.Run("of the release is seen whole", func(t *testing.T) {
		assert.Empty(t, unseen(t, released(t), promised), "the tour must bring these about, or their loss would pass")
	})
	t.Run("of the broken program is reported", func(t *testing.T) {
		t.Parallel()
		lost := promised.lostIn(survey(t, broken(t), released(t)))
		for _, statement := range []string{
			"command: driftgate demo",
			"flag: driftgate pipeline resume --rekey",
			"flag: driftgate run --config is also -c",
			`flag: driftgate load --mode defaults to "append"`,
			"exit code: 4 from `monitor --exit-code` while failed",
			"config: kafka.tls.server_name",
			"config: alerts[].type may be slack",
			"config: kafka.sasl needs no key that the release could do without",
			"json: dlq list [].table_unresolved is a number",
			"json: monitor [].queued_commands is a number",
			"json: webhook .alerts[].event is a string",
			"json: control message joined .type may be joined",
			"json: control message stop .choices[].effect is a string",
			"encoding: processor/control.Message has the JSON field accept_gap",
			`encoding: processor/control.ReasonRetention is "RETENTION_NEAR"`,
			"dead letter: header driftgate.timestamp",
			"metric: driftgate_skipped_records_total is a COUNTER",
			"metric: driftgate_lag_records has the label group",
			"route: GET /healthz answers 200 with text/plain",
		} {
			assert.True(t, slices.Contains(lost, statement), "the loss of this went unnoticed: %s", statement)
		}
		assert.NotContains(t, lost, "command: driftgate run")
	})
}
