// Package destinations tests a warehouse as those who own and query it meet it: its triggers, locks and views, its masks and times, and retiring things.
package destinations

import (
	"os"
	"strings"
	"testing"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/status"
	"github.com/driftgate/driftgate/internal/testenv/pgtest"
	"github.com/driftgate/driftgate/internal/testenv/rig"
)

func TestMain(m *testing.M) {
	if path := os.Getenv(heldFile); path != "" {
		os.Exit(hold(path))
	}
	os.Exit(pgtest.Main(m))
}

type row = debeziumsim.Row

var (
	city   = rig.Column("city", debeziumsim.Text)
	people = rig.Table("people", city)
)

func awaitStatus(r *rig.Rig, state status.State, reason string) {
	r.T.Helper()
	r.Await("the status "+string(state)+" "+reason, func() bool {
		s := r.Status()
		return s.Status == state && strings.Contains(s.Reason, reason)
	})
}
