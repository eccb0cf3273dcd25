package memsink

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/internal/cast"
	"github.com/driftgate/driftgate/sinks"
)

// cell is a value as schemas.Format prints it. The zero cell is NULL.
type cell struct {
	text    string
	present bool
}

func textCell(text string) cell { return cell{text: text, present: true} }

// row has a cell for each column of its table. Tables share rows, so a change replaces one.
type row []cell

// table is a destination. Its key only answers NeedsKey: a write goes by the key that it names.
type table struct {
	columns []sinks.Column
	key     []string
	rows    []row
	version string
}

func (t *table) clone() *table {
	return &table{
		columns: slices.Clone(t.columns),
		key:     slices.Clone(t.key),
		rows:    slices.Clone(t.rows),
		version: t.version,
	}
}

// stamp derives the version from the columns, so that it also tells them apart across a Restore.
func (t *table) stamp() {
	var version strings.Builder
	for _, c := range t.columns {
		fmt.Fprintf(&version, "%q%#v", c.Name, c.Type)
	}
	t.version = version.String()
}

// describe returns nil for a nil table.
func (t *table) describe(name sinks.Name) *sinks.Table {
	if t == nil {
		return nil
	}
	return &sinks.Table{Name: name, Columns: slices.Clone(t.columns), NeedsKey: t.needsKey, Version: t.version}
}

func (t *table) needsKey(key []string) bool {
	return !slices.Equal(slices.Sorted(slices.Values(key)), slices.Sorted(slices.Values(t.key)))
}

// find returns the place of a column, or -1.
func (t *table) find(name string) int {
	return slices.IndexFunc(t.columns, func(c sinks.Column) bool { return c.Name == name })
}

func (t *table) byName(r row) map[string]string {
	named := make(map[string]string, len(r))
	for i, c := range r {
		if c.present {
			named[t.columns[i].Name] = c.text
		}
	}
	return named
}

// set replaces one cell of row i.
func (t *table) set(i, place int, c cell) {
	t.rows[i] = slices.Clone(t.rows[i])
	t.rows[i][place] = c
}

// keyOf joins the cells at the given places. It reports false if one is NULL, which equals nothing.
func (t *table) keyOf(r row, places []int) (string, bool) {
	var key []byte
	for _, place := range places {
		if !r[place].present {
			return "", false
		}
		text := cast.Normalize(t.columns[place].Type, r[place].text)
		key = binary.AppendUvarint(key, uint64(len(text)))
		key = append(key, text...)
	}
	return string(key), true
}
