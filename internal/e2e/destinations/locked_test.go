package destinations

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/status"
	"github.com/driftgate/driftgate/internal/testenv/rig"
	"github.com/driftgate/driftgate/sinks/duckdb"
)

// heldFile is the variable that makes the test binary hold a DuckDB file, and run no test.
const heldFile = "DRIFTGATE_TEST_HELD_FILE"

// hold keeps a file open until standard input ends.
func hold(path string) int {
	sink, err := duckdb.Open(context.Background(), path)
	if err != nil {
		fmt.Println(err)
		return 1
	}
	defer sink.Close()
	fmt.Println("held")
	_, _ = io.Copy(io.Discard, os.Stdin)
	return 0
}

func startReader(t *testing.T, r *rig.Rig) (stop func()) {
	reader := exec.Command(os.Args[0])
	reader.Env = append(os.Environ(), heldFile+"="+filepath.Join(r.Dir, "warehouse.duckdb"))
	input, err := reader.StdinPipe()
	require.NoError(t, err)
	output, err := reader.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, reader.Start())
	stop = sync.OnceFunc(func() {
		assert.NoError(t, input.Close())
		assert.NoError(t, reader.Wait())
	})
	t.Cleanup(stop)
	line, err := bufio.NewReader(output).ReadString('\n')
	require.NoError(t, err)
	require.Equal(t, "held\n", line)
	return stop
}

func TestFileThatAReaderHoldsAtTheStartShowsAsRetrying(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.DuckDB)
	stopReader := startReader(t, r)
	r.Send(0, r.Writer(people).Insert(row{1, "Lyon"}))
	r.Start()
	awaitStatus(r, status.Retrying, duckdb.ErrLocked.Error())

	stopReader()
	r.Flows()
	awaitStatus(r, status.Running, "")
	assert.Equal(t, []string{"id|city", "1|Lyon"}, r.Rows("public.people"))
}

func TestMemberThatStandsByForTheFileIsNoOutage(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.DuckDB)
	w := r.Writer(people)
	r.Send(0, w.Insert(row{1, "Lyon"}))
	first := r.Start()
	r.Flows()
	r.Start()
	r.Await("the second member to wait", func() bool { return strings.Contains(r.Log(), "waiting for the warehouse") })
	r.Send(0, w.Insert(row{2, "Oslo"}))
	r.Flows()
	assert.Equal(t, status.Running, r.Status().Status)

	first.Stop()
	r.Send(0, w.Insert(row{3, "Bern"}))
	r.Flows()
	awaitStatus(r, status.Running, "")
	assert.Len(t, r.Rows("public.people"), 4)
}
