//go:build stack

package stacktest

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/testenv/capture"
	"github.com/driftgate/driftgate/internal/testenv/pgtest"
	"github.com/driftgate/driftgate/internal/testenv/stack/child"
)

const pipelineName = "shop"

// daemon is a running `driftgate run`, with an empty warehouse of its own.
type daemon struct {
	t               *testing.T
	program, config string
	env             []string
	process         *child.Process
	warehouse       database
}

// pipeline is one entry of `driftgate monitor --json`.
type pipeline struct {
	Name, Status   string
	Lag            int64
	Stops          []stop
	QueuedCommands int `json:"queued_commands"`
	Members        []struct{ Name string }
	Tables         []table
}

type table struct {
	Name, Status, Member string
	Incomplete           []string
}

type stop struct {
	Reason, Table, Summary string
	Choices                []struct{ Command string }
}

// drift is a change that must pause the pipeline, and the flag of `pipeline resume` that resolves it.
type drift struct{ table, column, flag string }

func startDaemon(t *testing.T, config, broker, registryURL string) *daemon {
	t.Helper()
	program, err := buildProgram()
	require.NoError(t, err)
	port, err := child.FreePort()
	require.NoError(t, err)
	dir, dsn := t.TempDir(), pgtest.DSN(t)
	d := &daemon{t: t, program: program, config: filepath.Join(dir, "driftgate.yaml"), warehouse: openPostgres(t, dsn)}
	d.env = append(os.Environ(), "KAFKA_BROKER="+broker, "REGISTRY_URL="+registryURL, "HTTP_ADDRESS="+child.Address(port), "WAREHOUSE_DSN="+dsn)
	require.NoError(t, os.WriteFile(d.config, []byte(config), 0o600))

	d.start()
	t.Cleanup(func() {
		d.process.Stop()
		if t.Failed() {
			t.Logf("the end of driftgate's log:\n%s", d.process.Log())
		}
	})
	return d
}

func (d *daemon) start() {
	var err error
	d.process, err = child.Start(d.command(context.Background(), "run"), filepath.Join(filepath.Dir(d.config), "log"), syscall.SIGTERM)
	require.NoError(d.t, err)
}

// crash kills the process, and starts another.
func (d *daemon) crash() {
	d.process.Signal(syscall.SIGKILL)
	d.start()
}

func (d *daemon) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, d.program, slices.Concat(args, []string{"-c", d.config})...)
	cmd.Env, cmd.Dir = d.env, filepath.Dir(d.config)
	return cmd
}

// cli runs another command of the program, beside the daemon.
func (d *daemon) cli(args ...string) (stdout []byte, exitCode int, err error) {
	ctx, cancel := context.WithTimeout(d.t.Context(), patience)
	defer cancel()
	var stderr bytes.Buffer
	cmd := d.command(ctx, args...)
	cmd.Stderr = &stderr
	if stdout, err = cmd.Output(); err != nil {
		err = fmt.Errorf("driftgate %s: %w\n%s%s", strings.Join(args, " "), err, stdout, &stderr)
	}
	return stdout, cmd.ProcessState.ExitCode(), err
}

// exitPaused is the program's exit code for a pipeline that is paused.
const exitPaused = 3

func (d *daemon) monitor() (pipeline, error) {
	d.t.Helper()
	require.False(d.t, d.process.Exited(), "driftgate run has ended")
	out, code, err := d.cli("monitor", "--json")
	if err != nil && code != exitPaused {
		return pipeline{}, err
	}
	var pipelines []pipeline
	require.NoError(d.t, json.Unmarshal(out, &pipelines), "%s", out)
	require.Len(d.t, pipelines, 1)
	require.Equal(d.t, pipelineName, pipelines[0].Name)
	return pipelines[0], nil
}

// resolve waits for each drift to pause the pipeline, and resumes it. They may
// come in any order, and several may share a stop. Any other stop fails the test.
func (d *daemon) resolve(drifts ...drift) {
	d.t.Helper()
	for len(drifts) > 0 {
		stops := d.awaitPause()
		args := []string{"pipeline", "resume", pipelineName, "--table", stops[0].Table}
		var rest []drift
		for _, expected := range drifts {
			if stops[0].Table == expected.table && strings.Contains(stops[0].Summary, expected.column) {
				args = append(args, strings.Fields(expected.flag)...)
			} else {
				rest = append(rest, expected)
			}
		}
		require.Less(d.t, len(rest), len(drifts), "stopped by %+v, expected one of %+v", stops[0], drifts)
		require.Equal(d.t, "SCHEMA_DRIFT", stops[0].Reason)
		// Another table's stop keeps the pipeline paused.
		if _, code, err := d.cli(args...); code != exitPaused || len(stops) == 1 {
			require.NoError(d.t, err)
		}
		drifts = rest
	}
}

func (d *daemon) awaitPause() (stops []stop) {
	d.t.Helper()
	await(d.t, "a pause", func() error {
		p, err := d.monitor()
		if err == nil && (p.Status != "paused" || len(p.Stops) == 0) {
			err = fmt.Errorf("the pipeline is %+v", p)
		}
		stops = p.Stops
		return err
	})
	return stops
}

// awaitEqual waits until the pipeline is running with nothing left to read, and
// the warehouse equals the tables. A stop fails the test.
func (d *daemon) awaitEqual(tables []capture.Table) {
	d.t.Helper()
	require.NotEmpty(d.t, tables)
	await(d.t, "the warehouse to equal the source", func() error {
		p, err := d.monitor()
		if err != nil {
			return err
		}
		require.Empty(d.t, p.Stops, "nothing should stop the pipeline")
		if p.Status != "running" || p.Lag != 0 {
			return fmt.Errorf("the pipeline is %+v", p)
		}
		for _, want := range tables {
			got, err := d.warehouse.read(d.t.Context(), want.Name)
			if err == nil {
				err = compare(want, got)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", want.Name, err)
			}
		}
		return nil
	})
}
