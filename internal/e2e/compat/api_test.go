//go:build compat

package compat

import (
	"go/types"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/packages"
)

func TestGoAPIIsOnlyAddedTo(t *testing.T) {
	t.Parallel()
	before, after := loadAPI(t, released(t).source), loadAPI(t, today(t).source)
	assert.Empty(t, strings.Join(incompatibilities(before, after), "\n"))
}

// api has the packages that another module can import, by path.
type api map[string]*types.Package

func loadAPI(tb testing.TB, source string) api {
	tb.Helper()
	// The packages are listed first, so that no internal one is compiled for nothing.
	listed, err := packages.Load(&packages.Config{Dir: source, Mode: packages.NeedName}, "./...")
	require.NoError(tb, err)
	var paths []string
	for _, p := range listed {
		if p.Name != "main" && !slices.Contains(strings.Split(p.PkgPath, "/"), "internal") {
			paths = append(paths, p.PkgPath)
		}
	}
	require.NotEmpty(tb, paths, "%s has no package to import", source)
	loaded, err := packages.Load(&packages.Config{Dir: source, Mode: packages.NeedName | packages.NeedTypes}, paths...)
	require.NoError(tb, err)
	found := api{}
	for _, p := range loaded {
		require.Empty(tb, p.Errors, p.PkgPath)
		found[p.PkgPath] = p.Types
	}
	return found
}

// incompatibilities lists the changes that could break a program that was written against before.
func incompatibilities(before, after api) (found []string) {
	moves := findMoves(before, after)
	for _, path := range slices.Sorted(maps.Keys(before)) {
		if after[path] == nil {
			found = append(found, path+": removed")
			continue
		}
		changes := apidiff.Changes(before[path], after[path]).Changes
		for _, m := range moves {
			if m.from == before[path] {
				changes = append(changes, m.changes()...)
			}
		}
		for _, c := range changes {
			if !c.Compatible && !explainedBy(moves, c) {
				found = append(found, path+": "+c.Message)
			}
		}
	}
	return found
}

// move is a type that went to another package under its own name, and left an alias behind.
// That breaks no program, but apidiff reports each use of the type, and does not look inside it.
type move struct {
	name     string
	from, to *types.Package
}

func findMoves(before, after api) (moves []move) {
	for path, old := range before {
		if after[path] == nil {
			continue
		}
		for _, name := range old.Scope().Names() {
			alias, ok := after[path].Scope().Lookup(name).(*types.TypeName)
			if !ok || !alias.IsAlias() {
				continue
			}
			if target, ok := types.Unalias(alias.Type()).(*types.Named); ok && target.Obj().Name() == name {
				moves = append(moves, move{name, old, target.Obj().Pkg()})
			}
		}
	}
	return moves
}

// changes compares the type's fields and methods across the move.
func (m move) changes() []apidiff.Change {
	ofType := regexp.MustCompile(`^(\(\*)?` + m.name + `\b|method set of \*?` + m.name + `:`)
	return slices.DeleteFunc(apidiff.Changes(m.from, m.to).Changes, func(c apidiff.Change) bool { return !ofType.MatchString(c.Message) })
}

var typeChange = regexp.MustCompile(`: changed from (.+) to (.+)$`)

// explainedBy reports whether a change is between types that differ only in where the moved ones live.
func explainedBy(moves []move, c apidiff.Change) bool {
	message, namesOne := c.Message, false
	for _, m := range moves {
		qualifier := `((` + regexp.QuoteMeta(m.from.Path()) + `|` + regexp.QuoteMeta(m.to.Path()) + `)\.)?`
		use := regexp.MustCompile(qualifier + `\b` + m.name + `\b`)
		namesOne = namesOne || use.MatchString(message)
		message = use.ReplaceAllString(message, m.name)
	}
	sides := typeChange.FindStringSubmatch(message)
	return namesOne && sides != nil && sides[1] == sides[2]
}
