//go:build stack

package stacktest

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/testenv/binary"
	"github.com/driftgate/driftgate/internal/testenv/pgtest"
)

const (
	repository = "../.."
	example    = repository + "/examples/compose"
	// patience bounds each wait. Only a failing test uses it up.
	patience = 90 * time.Second
)

var programDir string

func TestMain(m *testing.M) {
	var err error
	if programDir, err = os.MkdirTemp("", "driftgate-program-"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	code := pgtest.Main(m)
	_ = os.RemoveAll(programDir)
	os.Exit(code)
}

var buildProgram = sync.OnceValues(func() (string, error) { return binary.BuildWithIceberg(programDir) })

func readFile(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return string(data)
}

// await calls check until it returns nil. Unlike with require.Eventually, check
// runs on the test's goroutine, so it can end the test on what waiting won't mend.
func await(t *testing.T, what string, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(200 * time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("waited %s for %s: %v", patience, what, err)
		}
	}
}
