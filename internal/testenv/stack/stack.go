// Package stack runs real Kafka, Kafka Connect, MySQL and Iceberg as plain processes,
// from what scripts/install-stack.sh has installed, and a stand-in for the
// schema registry. Each listens on a free loopback port and ends with the
// process that started it.
//
// A Start function returns a ready server, which the caller closes. The New
// function beside it does the same for the length of one test.
package stack

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/driftgate/driftgate/internal/testenv/stack/child"
)

// startLimit is generous because a JVM starts slowly on a busy machine.
const startLimit = 3 * time.Minute

// ErrNotInstalled is in the error of a Start function whose program is missing.
var ErrNotInstalled = errors.New("run scripts/install-stack.sh")

// installed returns the folder of a part that the installer has finished.
func installed(part string) (string, error) {
	root := os.Getenv("DRIFTGATE_STACK")
	if root == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		root = filepath.Join(home, ".cache", "driftgate", "stack")
	}
	folder := filepath.Join(root, part)
	if _, err := os.Stat(filepath.Join(folder, ".installed")); err != nil {
		return "", fmt.Errorf("%s is not installed: %w", folder, ErrNotInstalled)
	}
	return filepath.Abs(folder)
}

// server is what the launchers share: a temporary folder and a process that can be killed and replaced.
type server struct {
	dir     string
	process *child.Process
}

// open makes the folder, then runs the steps. If one fails, nothing is left behind.
func (s *server) open(name string, steps ...func() error) (err error) {
	if s.dir, err = os.MkdirTemp("", "driftgate-"+name+"-"); err != nil {
		return err
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return errors.Join(fmt.Errorf("start %s: %w", name, err), s.Close())
		}
	}
	return nil
}

func (s *server) launch(cmd *exec.Cmd) (err error) {
	if s.process != nil && !s.process.Exited() {
		return errors.New("the server is already running")
	}
	cmd.Dir = s.dir
	s.process, err = child.Start(cmd, s.path("log"), syscall.SIGKILL)
	return err
}

func (s *server) path(name string) string { return filepath.Join(s.dir, name) }

// Pid returns the id of the server's latest process.
func (s *server) Pid() int { return s.process.Pid() }

// Log returns the end of the server's output.
func (s *server) Log() string { return s.process.Log() }

// Kill ends the server as `kill -9` does, and keeps its data for the next Start.
func (s *server) Kill() {
	if s.process != nil {
		s.process.Stop()
	}
}

// Close kills the server and removes its data.
func (s *server) Close() error {
	s.Kill()
	return os.RemoveAll(s.dir)
}

// java returns the command for a main class among a part's jars, which logs warnings and worse.
func java(release Release, flags []string, class string, args ...string) (*exec.Cmd, error) {
	jars, err := installed(string(release))
	if err != nil {
		return nil, err
	}
	if _, err := exec.LookPath("java"); err != nil {
		return nil, fmt.Errorf("java is not on PATH: %w", ErrNotInstalled)
	}
	common := []string{"-Dlog4j2.level=WARN", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-Duser.timezone=UTC", "-Djava.net.preferIPv4Stack=true", "-cp", filepath.Join(jars, "*"), class}
	return exec.Command("java", slices.Concat(flags, common, args)...), nil
}

// writeProperties writes a Java properties file. A later layer overrides an earlier one.
func writeProperties(path string, layers ...map[string]string) error {
	merged := map[string]string{}
	for _, layer := range layers {
		maps.Copy(merged, layer)
	}
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(merged)) {
		fmt.Fprintf(&text, "%s=%s\n", name, merged[name])
	}
	return os.WriteFile(path, []byte(text.String()), 0o600)
}

// runToEnd runs a set-up command. Its output shows only if it fails.
func runToEnd(cmd *exec.Cmd) error {
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return nil
}
