package snowflake

import (
	"os"
	"testing"

	"github.com/driftgate/driftgate/internal/testenv/emulator"
)

func TestMain(m *testing.M) {
	emulator.StayLocal()
	os.Exit(m.Run())
}
