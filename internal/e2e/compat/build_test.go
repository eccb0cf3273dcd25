//go:build compat

package compat

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/testenv"
)

// repository is the root of the working tree, seen from this package.
const repository = "../../.."

// program is one version of driftgate.
type program struct {
	name string
	// source is the root of its module, and binary the executable that was built from it.
	source, binary string
}

// edit replaces the one place in a source file that has some text.
type edit struct{ file, from, to string }

var errNoHistory = errors.New("the released commit is not in this repository")

var (
	buildReleased = sync.OnceValues(func() (program, error) { return fromHistory("the released program", nil) })
	buildBroken   = sync.OnceValues(func() (program, error) { return fromHistory("the broken program", breakages) })
	buildToday    = sync.OnceValues(func() (program, error) {
		p := program{name: "today's program", source: repository, binary: filepath.Join(scratch, "driftgate")}
		return p, compile(p.source, p.binary)
	})
)

func released(tb testing.TB) program { return built(tb, buildReleased) }
func today(tb testing.TB) program    { return built(tb, buildToday) }

// broken is the release with the breakages applied.
func broken(tb testing.TB) program { return built(tb, buildBroken) }

func built(tb testing.TB, build func() (program, error)) program {
	tb.Helper()
	p, err := build()
	if errors.Is(err, errNoHistory) {
		testenv.Missing(tb, "the commit "+releasedCommit, "use a clone with its whole history (git fetch --unshallow)")
	}
	require.NoError(tb, err)
	return p
}

// fromHistory builds the released commit with some edits, unless the user's cache has that build.
func fromHistory(name string, edits []edit) (program, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return program{}, err
	}
	key := sha256.Sum256(fmt.Append(nil, edits, runtime.Version(), runtime.GOOS, runtime.GOARCH))
	home := filepath.Join(cache, "driftgate", "compat", fmt.Sprintf("%.12s-%x", releasedCommit, key[:6]))
	p := program{name: name, source: filepath.Join(home, "source"), binary: filepath.Join(home, "driftgate")}
	if _, err := os.Stat(p.binary); err == nil {
		return p, nil
	}
	if err := os.MkdirAll(home, 0o755); err != nil {
		return p, err
	}
	// Each part is renamed into place once it is whole, so a run that is cut short or concurrent does no harm.
	staging, err := os.MkdirTemp(home, "staging")
	if err != nil {
		return p, err
	}
	defer os.RemoveAll(staging)
	source, binary := filepath.Join(staging, "source"), filepath.Join(staging, "driftgate")
	if err := extract(source, edits); err != nil {
		return p, err
	}
	if err := os.Rename(source, p.source); err != nil && !errors.Is(err, os.ErrExist) {
		return p, err
	}
	if err := compile(p.source, binary); err != nil {
		return p, err
	}
	return p, os.Rename(binary, p.binary)
}

func extract(dir string, edits []edit) error {
	if err := runTool(repository, "git", "cat-file", "-e", releasedCommit); err != nil {
		return errors.Join(errNoHistory, err)
	}
	archive := dir + ".tar"
	if err := runTool(repository, "git", "archive", "--prefix", filepath.Base(dir)+"/", "--output", archive, releasedCommit); err != nil {
		return err
	}
	if err := runTool(filepath.Dir(dir), "tar", "-xf", archive); err != nil {
		return err
	}
	for _, e := range edits {
		if err := e.apply(dir); err != nil {
			return err
		}
	}
	return nil
}

func (e edit) apply(dir string) error {
	path := filepath.Join(dir, e.file)
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if n := strings.Count(string(text), e.from); n != 1 {
		return fmt.Errorf("the release's %s has %q %d times, not once; bring the list of breakages up to date", e.file, e.from, n)
	}
	return os.WriteFile(path, []byte(strings.Replace(string(text), e.from, e.to, 1)), 0o600)
}

// compile adds no compiler flag, so that the dependencies come from the build cache.
func compile(source, binary string) error {
	return runTool(source, "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", binary, "./cmd/driftgate")
}

func runTool(dir, tool string, args ...string) error {
	cmd := exec.Command(tool, args...)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return nil
}
