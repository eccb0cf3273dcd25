//go:build stack

package stacktest

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// shell is one bash session, in which variables and background jobs last from one command to the next.
type shell struct {
	t      *testing.T
	dir    string
	input  io.Writer
	output *bufio.Reader
}

func newShell(t *testing.T, env ...string) *shell {
	cmd := exec.Command("bash", "--norc")
	cmd.Dir, cmd.Env, cmd.SysProcAttr = t.TempDir(), append(os.Environ(), env...), &syscall.SysProcAttr{Setpgid: true}
	input, err := cmd.StdinPipe()
	require.NoError(t, err)
	output, err := cmd.StdoutPipe()
	require.NoError(t, err)
	cmd.Stderr = cmd.Stdout
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_ = cmd.Wait()
	})
	s := &shell{t, cmd.Dir, input, bufio.NewReader(output)}
	s.run("trap 'kill 0' EXIT") // Its input closes if the test is killed.
	return s
}

// run returns what a command printed, and its exit code.
func (s *shell) run(command string) (output string, code int) {
	const mark = "\x00"
	_, err := fmt.Fprintf(s.input, "{ %s\n} </dev/null; printf '\\0%%d\\0' $?\n", command)
	require.NoError(s.t, err)
	output, err = s.output.ReadString(mark[0])
	require.NoError(s.t, err, output)
	status, err := s.output.ReadString(mark[0])
	require.NoError(s.t, err)
	code, err = strconv.Atoi(strings.TrimSuffix(status, mark))
	require.NoError(s.t, err)
	return strings.TrimSuffix(output, mark), code
}

// looks matches the commands that change nothing, which a reader would repeat until the change has arrived.
var looks = regexp.MustCompile(`^(driftgate (-c \S+ )?(monitor|query|events|doctor|pipeline show)|psql -At|sort |python read)`)

// expect requires a command's output, in which "…" stands for any text. Spacing does not count.
func (s *shell) expect(command, want string) {
	s.t.Helper()
	parts := strings.Split(want, "…")
	for i, part := range parts {
		parts[i] = regexp.QuoteMeta(strings.Join(strings.Fields(part), " "))
	}
	pattern := regexp.MustCompile("^" + strings.Join(parts, ".*") + "$")
	await(s.t, command, func() error {
		output, code := s.run(command)
		if pattern.MatchString(strings.Join(strings.Fields(output), " ")) && (code == 0 || code == exitPaused && strings.Trim(want, "…\n") != "") {
			s.t.Logf("$ %s\n%s", command, output)
			return nil
		}
		err := fmt.Errorf("$ %s\nexited %d with\n%s\nand the guide has\n%s", command, code, output, want)
		if looks.MatchString(command) {
			return err
		}
		s.t.Error(err) // The later steps may well hold, and are worth seeing.
		return nil
	})
}

var (
	codeBlock = regexp.MustCompile("(?ms)^```(\\w+)\n(.*?)^```$")
	fileName  = regexp.MustCompile(`^(?:#|--) ([\w./-]+\.\w+)\n`)
)

// follow does what a guide shows. It saves each block that begins with a file's name, and runs each console block.
func (s *shell) follow(guide string) {
	s.t.Helper()
	for _, block := range codeBlock.FindAllStringSubmatch(readFile(s.t, repository, "docs/guides", guide), -1) {
		if name := fileName.FindStringSubmatch(block[2]); name != nil {
			path := filepath.Join(s.dir, name[1])
			require.NoError(s.t, os.MkdirAll(filepath.Dir(path), 0o700))
			require.NoError(s.t, os.WriteFile(path, []byte(block[2]), 0o600))
		} else if block[1] == "console" {
			for _, step := range strings.Split("\n"+block[2], "\n$ ")[1:] {
				command, want, _ := strings.Cut(step, "\n")
				s.expect(command, want)
			}
		}
	}
}
