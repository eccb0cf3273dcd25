//go:build compat

package compat

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// sampleAPI loads a module with these packages, each given as its declarations.
func sampleAPI(t *testing.T, declarations map[string]string) api {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "go.mod"), []byte("module sample\ngo 1.26\n"), 0o600))
	for path, text := range declarations {
		require.NoError(t, os.MkdirAll(filepath.Join(dir, path), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, path, "a.go"), []byte("package "+filepath.Base(path)+"\n"+text), 0o600))
	}
	return loadAPI(t, dir)
}

func TestAPICheckTellsBreaksFromAdditions(t *testing.T) {
	t.Parallel()
	const (
		row   = "type Row struct{ ID int }\nfunc (*Row) Next() *Row { return nil }\n"
		sink  = "type Sink interface{ Write(Row) }\n"
		open  = "func Open() Sink { return nil }\n"
		alias = "import \"sample/internal/rows\"\ntype Row = rows.Row\n"
	)
	before := sampleAPI(t, map[string]string{"a": row + sink + open, "internal/rows": "func Helper() {}"})
	for name, c := range map[string]struct {
		after map[string]string
		want  []string
	}{
		"an optional interface, and a change to an internal package": {
			map[string]string{"a": row + sink + open + "type Flusher interface{ Flush() }", "b": ""}, nil},
		"a removed function": {
			map[string]string{"a": row + sink}, []string{"sample/a: Open: removed"}},
		"a removed package": {
			map[string]string{"internal/a": row + sink + open, "b": ""}, []string{"sample/a: removed"}},
		"a method added to an interface": {
			map[string]string{"a": row + open + "type Sink interface{ Write(Row); Flush() }"}, []string{"sample/a: Sink.Flush: added"}},
		"a type moved behind an alias": {
			map[string]string{"a": alias + sink + open, "internal/rows": row}, nil},
		"a moved type that lost a method and changed a field": {
			map[string]string{"a": alias + sink + open, "internal/rows": "type Row struct{ ID string }"},
			[]string{"sample/a: (*Row).Next: removed", "sample/a: Row.ID: changed from int to string"}},
	} {
		t.Run(name, func(t *testing.T) {
			assert.ElementsMatch(t, c.want, incompatibilities(before, sampleAPI(t, c.after)))
		})
	}
}

func TestAPICheckReportsTheBrokenProgram(t *testing.T) {
	t.Parallel()
	report := strings.Join(incompatibilities(loadAPI(t, released(t).source), loadAPI(t, broken(t).source)), "\n")
	assert.Contains(t, report, module+"/schemas: Format: changed from")
	assert.Contains(t, report, module+"/processor/control: ReasonRetention: value changed")
}
