//go:build compat

package compat

import (
	"errors"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/testenv"
	release "github.com/driftgate/driftgate/internal/testenv/released"
)

// repository is the root of the working tree, seen from this package.
const repository = "../../.."

// program is one version of driftgate.
type program struct {
	name string
	// source is the root of its module, and binary the executable that was built from it.
	source, binary string
}

// edit is a release.Edit that may be written without its fields' names.
type edit struct{ file, from, to string }

var (
	buildReleased = sync.OnceValues(func() (program, error) { return fromHistory("the released program", nil) })
	buildBroken   = sync.OnceValues(func() (program, error) { return fromHistory("the broken program", breakages) })
	buildToday    = sync.OnceValues(func() (program, error) {
		p := program{name: "today's program", source: repository, binary: filepath.Join(scratch, "driftgate")}
		return p, release.Compile(p.source, p.binary)
	})
)

func released(tb testing.TB) program { return built(tb, buildReleased) }
func today(tb testing.TB) program    { return built(tb, buildToday) }

// broken is the release with the breakages applied.
func broken(tb testing.TB) program { return built(tb, buildBroken) }

func built(tb testing.TB, build func() (program, error)) program {
	tb.Helper()
	p, err := build()
	if errors.Is(err, release.ErrNoHistory) {
		testenv.Missing(tb, "the commit "+release.Commit, "use a clone with its whole history (git fetch --unshallow)")
	}
	require.NoError(tb, err)
	return p
}

func fromHistory(name string, edits []edit) (program, error) {
	var exported []release.Edit
	for _, e := range edits {
		exported = append(exported, release.Edit{File: e.file, From: e.from, To: e.to})
	}
	p, err := release.Build(repository, exported...)
	return program{name: name, source: p.Source, binary: p.Binary}, err
}
