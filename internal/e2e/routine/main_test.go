package routine

import (
	"os"
	"testing"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/testenv/pgtest"
	"github.com/driftgate/driftgate/internal/testenv/rig"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

type row = debeziumsim.Row

var people = rig.Table("people", text("city"))

func text(name string) debeziumsim.Column { return rig.Column(name, debeziumsim.Text) }

// order runs a command that a member must answer, and which must succeed.
func order(r *rig.Rig, args ...string) string {
	r.T.Helper()
	r.Await("a member to join", func() bool { return len(r.Status().Members) > 0 })
	stdout, _ := r.Command(0, args...)
	return stdout
}
