//go:build compat

package compat

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/testenv/rig"
	"github.com/driftgate/driftgate/internal/testenv/stack/child"
)

// site is a broker, a registry and a warehouse, on which any version runs as a process of its own.
type site struct {
	*rig.Rig
	started int
}

func newSite(tb testing.TB, sink rig.Sink) *site { return &site{Rig: rig.New(tb, sink)} }

// result is how a command ended.
type result struct {
	code           int
	stdout, stderr string
}

// run runs a command in a folder, to its end.
func (p program) run(tb testing.TB, dir string, args ...string) result {
	tb.Helper()
	ctx, cancel := context.WithTimeout(tb.Context(), patience)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, p.binary, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, &stdout, &stderr
	if err := cmd.Run(); !errors.As(err, new(*exec.ExitError)) {
		require.NoError(tb, err)
	}
	require.NoError(tb, ctx.Err(), "%s did not end: driftgate %s\n%s", p.name, strings.Join(args, " "), &stderr)
	return result{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// do runs a command that must succeed, and returns its stdout.
func (s *site) do(p program, args ...string) string {
	s.T.Helper()
	r := p.run(s.T, s.Dir, args...)
	require.Zero(s.T, r.code, "%s: driftgate %s\n%s%s", p.name, strings.Join(args, " "), r.stdout, r.stderr)
	return r.stdout
}

func decode[T any](tb testing.TB, text string) (value T) {
	tb.Helper()
	require.NoError(tb, json.Unmarshal([]byte(text), &value), text)
	return value
}

// member is a `driftgate run`.
type member struct {
	*child.Process
	program program
	cmd     *exec.Cmd
	// name is what `monitor` calls it, once it has joined.
	name string
}

func (s *site) start(p program, flags ...string) *member {
	s.T.Helper()
	s.started++
	cmd := exec.Command(p.binary, append([]string{"run"}, flags...)...)
	cmd.Dir = s.Dir
	process, err := child.Start(cmd, filepath.Join(s.Dir, fmt.Sprintf("member-%d.log", s.started)), syscall.SIGTERM)
	require.NoError(s.T, err)
	tb := s.T
	tb.Cleanup(func() {
		if process.Signal(syscall.SIGKILL); tb.Failed() {
			tb.Logf("the log of %s, process %d:\n%s", p.name, process.Pid(), process.Log())
		}
	})
	return &member{Process: process, program: p, cmd: cmd}
}

// join starts a member, and waits until it is in the group.
func (s *site) join(p program) *member {
	s.T.Helper()
	others := s.status().Members
	m := s.start(p)
	s.awaitHealthy(p.name+" to join", func(status pipelineStatus) bool {
		require.False(s.T, m.Exited(), "%s has ended:\n%s", p.name, m.Log())
		for _, present := range status.Members {
			if !slices.Contains(others, present) {
				m.name = present.Name
			}
		}
		return m.name != ""
	})
	return m
}

// exitCode is that of a member which has ended.
func (m *member) exitCode() int { return m.cmd.ProcessState.ExitCode() }

// runUntilIdle has a program carry out the queued commands and read every record that it can.
func (s *site) runUntilIdle(p program, wantCode int) {
	s.T.Helper()
	m := s.start(p, "--until-idle")
	s.awaitHealthy(p.name+" to be idle", func(pipelineStatus) bool { return m.Exited() })
	require.Equal(s.T, wantCode, m.exitCode(), "the exit code of %s, whose log ends:\n%s", p.name, m.Log())
}
