// Package released builds the last release from the git history, for the tests
// and benchmarks that compare the working tree with it.
package released

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

// Commit is the last release. docs/install.md says how to move it.
const Commit = "906450d5ffb4ca99adde4cd7297430bb2b8dc464"

// ErrNoHistory means that the clone is shallow, or no clone at all.
var ErrNoHistory = errors.New("the released commit is not in this repository")

// Program is the root of a module, and the executable that was built from it.
type Program struct{ Source, Binary string }

// Edit replaces the one place in a source file that has some text.
type Edit struct{ File, From, To string }

// Build builds the release from a repository's history, with some edits, unless the user's cache has that build.
func Build(repository string, edits ...Edit) (Program, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return Program{}, err
	}
	key := sha256.Sum256(fmt.Append(nil, edits, runtime.Version(), runtime.GOOS, runtime.GOARCH))
	home := filepath.Join(cache, "driftgate", "compat", fmt.Sprintf("%.12s-%x", Commit, key[:6]))
	p := Program{Source: filepath.Join(home, "source"), Binary: filepath.Join(home, "driftgate")}
	if _, err := os.Stat(p.Binary); err == nil {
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
	if err := extract(repository, source, edits); err != nil {
		return p, err
	}
	if err := os.Rename(source, p.Source); err != nil && !errors.Is(err, os.ErrExist) {
		return p, err
	}
	if err := Compile(p.Source, binary); err != nil {
		return p, err
	}
	return p, os.Rename(binary, p.Binary)
}

func extract(repository, dir string, edits []Edit) error {
	if err := runTool(repository, "git", "cat-file", "-e", Commit); err != nil {
		return errors.Join(ErrNoHistory, err)
	}
	archive := dir + ".tar"
	if err := runTool(repository, "git", "archive", "--prefix", filepath.Base(dir)+"/", "--output", archive, Commit); err != nil {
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

func (e Edit) apply(dir string) error {
	path := filepath.Join(dir, e.File)
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if n := strings.Count(string(text), e.From); n != 1 {
		return fmt.Errorf("the release's %s has %q %d times, not once; bring the list of breakages up to date", e.File, e.From, n)
	}
	return os.WriteFile(path, []byte(strings.Replace(string(text), e.From, e.To, 1)), 0o600)
}

// Compile builds the program of a module. It adds no compiler flag, so that the dependencies come from the build cache.
func Compile(source, binary string) error {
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
