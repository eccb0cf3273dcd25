package faults

import (
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/testenv/binary"
	"github.com/driftgate/driftgate/internal/testenv/pgtest"
	"github.com/driftgate/driftgate/internal/testenv/rig"
	"github.com/driftgate/driftgate/internal/testenv/stack/child"
	"github.com/driftgate/driftgate/processor/control"
)

var binaries string

func TestMain(m *testing.M) {
	var err error
	if binaries, err = os.MkdirTemp("", "driftgate-faults-"); err != nil {
		panic(err)
	}
	code := pgtest.Main(m)
	_ = os.RemoveAll(binaries)
	os.Exit(code)
}

type row = debeziumsim.Row

var people = rig.Table("people", rig.Column("city", debeziumsim.Text))

var build = sync.OnceValues(func() (string, error) { return binary.Build(binaries) })

// program is the real `driftgate run`, as a process of its own.
type program struct {
	*child.Process
	cmd *exec.Cmd
}

func startProgram(r *rig.Rig) program {
	path, err := build()
	require.NoError(r.T, err)
	// With SIGXFSZ ignored, a write past the limit on file size just fails, as on a full disk.
	cmd := exec.Command("sh", "-c", `trap "" XFSZ; exec "$@"`, "sh", path, "run", "-c", r.ConfigPath())
	process, err := child.Start(cmd, filepath.Join(r.T.TempDir(), "log"), syscall.SIGKILL)
	require.NoError(r.T, err)
	r.T.Cleanup(func() {
		if process.Stop(); r.T.Failed() {
			r.T.Log("the program's log:\n" + process.Log())
		}
	})
	return program{process, cmd}
}

// awaitNoLag is for a member in another process, which the rig cannot look into.
func awaitNoLag(r *rig.Rig) {
	r.T.Helper()
	r.Await("the group to catch up", func() bool {
		s := r.Status()
		return len(s.Members) > 0 && len(s.Tables) > 0 && s.Lag == 0
	})
}

func awaitStop(r *rig.Rig, reason control.Reason) control.Message {
	r.T.Helper()
	var found control.Message
	r.Await("a stop for "+string(reason), func() bool {
		for _, stop := range r.Status().Stops {
			if stop.Reason == reason {
				found = stop
			}
		}
		return found.ID != ""
	})
	return found
}
