package child_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/testenv/stack/child"
)

func TestChildEndsWithAKilledParent(t *testing.T) {
	if log := os.Getenv("CHILD_TEST_LOG"); log != "" {
		actAsParent(t, log)
		return
	}
	// The pipe closes only when the parent and its child have both ended.
	output, input, err := os.Pipe()
	require.NoError(t, err)
	defer output.Close()
	parent := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	parent.Env = append(os.Environ(), "CHILD_TEST_LOG="+filepath.Join(t.TempDir(), "log"))
	parent.Stdout = input
	_, err = parent.StdinPipe() // Wait closes it.
	require.NoError(t, err)
	require.NoError(t, parent.Start())
	require.NoError(t, input.Close())
	require.NoError(t, output.SetReadDeadline(time.Now().Add(30*time.Second)))
	line, err := bufio.NewReader(output).ReadString('\n')
	require.NoError(t, err)
	require.Equal(t, "started\n", line)

	require.NoError(t, parent.Process.Kill())
	require.Error(t, parent.Wait())
	_, err = io.ReadAll(output)
	require.NoError(t, err, "the child still runs")
}

func actAsParent(t *testing.T, log string) {
	cmd := exec.Command("sleep", "60")
	cmd.ExtraFiles = []*os.File{os.Stdout}
	_, err := child.Start(cmd, log, syscall.SIGKILL)
	require.NoError(t, err)
	fmt.Println("started")
	// The test holds this input open, so the parent stays until it is killed.
	_, err = io.Copy(io.Discard, os.Stdin)
	require.NoError(t, err)
}

func TestAwaitReportsTheLogOfAServerThatEnded(t *testing.T) {
	process, err := child.Start(exec.Command("sh", "-c", "echo no such folder; exit 1"), filepath.Join(t.TempDir(), "log"), syscall.SIGKILL)
	require.NoError(t, err)
	err = process.Await(time.Minute, func(context.Context) error { return errors.New("not yet") })
	require.ErrorContains(t, err, "no such folder")
}
