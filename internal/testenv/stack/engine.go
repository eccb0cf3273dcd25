package stack

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

// Engine reads and changes Iceberg tables with a library that is not ours. It is safe for concurrent use.
type Engine struct {
	Name string

	mu       sync.Mutex
	requests *json.Encoder
	answers  *json.Decoder
}

// Request is one action on a table. Both engines read and rewrite. Only PyIceberg times a read, exports and imports, and
// Engine.java has the other actions.
type Request struct {
	Action string `json:"action"`
	// Catalog has the properties of a catalog, under PyIceberg's names.
	Catalog   map[string]string `json:"catalog"`
	Namespace string            `json:"namespace"`
	Table     string            `json:"table"`
	// Column and Value narrow a read, and are the arguments of other actions.
	Column string `json:"column,omitempty"`
	Value  string `json:"value,omitempty"`
}

// Answer has a read's cells as text, with dates and times as Iceberg counts them.
type Answer struct {
	Names, Types []string
	Rows         [][]*string
	Seconds      float64
	Error        string
}

// EmbeddedCatalog returns the properties of the catalog in a folder.
func EmbeddedCatalog(folder string) map[string]string {
	return map[string]string{"uri": "sqlite:///" + folder + "/catalog.db"}
}

// Catalog returns the properties of the lake's.
func (l *Lake) Catalog() map[string]string {
	properties := map[string]string{"uri": l.URL()}
	maps.Copy(properties, l.Properties())
	return properties
}

// Each engine starts once, and ends with its input, which is when this process does.
var (
	pyIceberg = sync.OnceValues(func() (*Engine, error) {
		folder, err := installed("pyiceberg")
		if err != nil {
			return nil, err
		}
		cmd := exec.Command(filepath.Join(folder, "bin", "python"), lakeProgram("engine.py"))
		cmd.Env = append(os.Environ(), "AWS_EC2_METADATA_DISABLED=true")
		return startEngine("PyIceberg", cmd)
	})
	javaIceberg = sync.OnceValues(func() (*Engine, error) {
		cmd, err := icebergProgram("Engine.java")
		if err != nil {
			return nil, err
		}
		return startEngine("Java", cmd)
	})
)

// PyIceberg returns that engine.
func PyIceberg(tb testing.TB) *Engine {
	e, err := pyIceberg()
	requireInstalled(tb, "PyIceberg", err)
	return e
}

// JavaIceberg returns that engine.
func JavaIceberg(tb testing.TB) *Engine {
	e, err := javaIceberg()
	requireInstalled(tb, "Iceberg's Java library", err)
	return e
}

func startEngine(name string, cmd *exec.Cmd) (*Engine, error) {
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	return &Engine{Name: name, requests: json.NewEncoder(in), answers: json.NewDecoder(out)}, cmd.Start()
}

// ReadByBoth returns a table's columns, and its rows one after another. It requires that both engines find the same.
func ReadByBoth(tb testing.TB, catalog map[string]string, name sinks.Name) ([]sinks.Column, []schemas.Value) {
	tb.Helper()
	read := Request{Action: "read", Catalog: catalog, Namespace: name.Schema, Table: name.Table}
	columns, values := PyIceberg(tb).Ask(tb, read).Values(tb)
	require.Equal(tb, Lines(columns, values), Lines(JavaIceberg(tb).Ask(tb, read).Values(tb)), "PyIceberg and Java differ")
	return columns, values
}

// Lines returns rows in order, each as 1|a|NULL.
func Lines(columns []sinks.Column, values []schemas.Value) (lines []string) {
	for row := range slices.Chunk(values, len(columns)) {
		cells := make([]string, len(row))
		for i, v := range row {
			if cells[i] = "NULL"; v.State() == schemas.Present {
				cells[i] = schemas.Format(columns[i].Type, v)
			}
		}
		lines = append(lines, strings.Join(cells, "|"))
	}
	slices.Sort(lines)
	return lines
}

// Ask requires that the action succeeds.
func (e *Engine) Ask(tb testing.TB, r Request) (a Answer) {
	tb.Helper()
	e.mu.Lock()
	defer e.mu.Unlock()
	require.NoError(tb, e.requests.Encode(r), e.Name)
	require.NoError(tb, e.answers.Decode(&a), e.Name)
	require.Empty(tb, a.Error, "%s: %s %s.%s", e.Name, r.Action, r.Namespace, r.Table)
	return a
}

var icebergTypes = map[string]schemas.Type{
	"boolean": {Kind: schemas.Bool}, "int": {Kind: schemas.Int, Size: 32}, "long": {Kind: schemas.Int, Size: 64},
	"float": {Kind: schemas.Float, Size: 32}, "double": {Kind: schemas.Float, Size: 64},
	"string": {Kind: schemas.Text}, "binary": {Kind: schemas.Bytes}, "uuid": {Kind: schemas.UUID}, "date": {Kind: schemas.Date},
	"time": {Kind: schemas.Time, Scale: 6}, "timestamp": {Kind: schemas.Timestamp, Scale: 6}, "timestamptz": {Kind: schemas.TimestampTZ, Scale: 6},
}

// Values returns a read's columns, and its rows one after another.
func (a Answer) Values(tb testing.TB) (columns []sinks.Column, values []schemas.Value) {
	for i, name := range a.Names {
		t, known := icebergTypes[a.Types[i]]
		if !known {
			t.Kind = schemas.Decimal
			_, err := fmt.Sscanf(a.Types[i], "decimal(%d, %d)", &t.Size, &t.Scale)
			require.NoError(tb, err, a.Types[i])
		}
		columns = append(columns, sinks.Column{Name: name, Type: t})
	}
	for _, row := range a.Rows {
		for i, cell := range row {
			v, err := valueOf(columns[i].Type, cell)
			require.NoError(tb, err, columns[i].Name)
			values = append(values, v)
		}
	}
	return columns, values
}

func valueOf(t schemas.Type, cell *string) (schemas.Value, error) {
	switch {
	case cell == nil:
		return schemas.Value{}, nil
	case t.Kind == schemas.Date || t.Scale == 6 && t.Kind != schemas.Decimal:
		n, err := strconv.ParseInt(*cell, 10, 64)
		return schemas.IntValue(n), err
	}
	return schemas.Parse(t, *cell)
}
