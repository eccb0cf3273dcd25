package spine

import (
	"os"
	"testing"

	"github.com/driftgate/driftgate/internal/cli"
	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/testenv/pgtest"
	"github.com/driftgate/driftgate/internal/testenv/rig"
)

// asProgram makes the test binary run as driftgate, for the tests that kill it.
const asProgram = "DRIFTGATE_TEST_AS_PROGRAM"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		os.Exit(cli.Main(contextOfParent(), os.Args[1:], os.Stdout, os.Stderr))
	}
	os.Exit(pgtest.Main(m))
}

type row = debeziumsim.Row

var people = rig.Table("people", rig.Column("city", debeziumsim.Text))

func text(name string) debeziumsim.Column { return rig.Column(name, debeziumsim.Text) }
