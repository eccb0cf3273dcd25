package iceberg

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/iceberg/internal/catalog"
	"github.com/driftgate/driftgate/sinks/sinktest"
)

var _ interface {
	sinks.ProgressComparer
	sinks.RowCounter
	sinks.RowSelector
	sinks.RowReader
	sinks.RowScanner
	sinks.StepChecker
	sinks.Forgetter
	sinks.Sizer
} = (*sink)(nil)

// open returns a sink for the length of a test.
func open(tb testing.TB, c Config) *sink {
	opened, err := Open(tb.Context(), c)
	require.NoError(tb, err)
	tb.Cleanup(func() { require.NoError(tb, opened.Close()) })
	return opened.(*sink)
}

// reader returns a table's columns, and its rows one after another.
type reader func(tb testing.TB, name sinks.Name) ([]sinks.Column, []schemas.Value)

// ownReader opens a sink for each read, so that it knows only what is stored.
func ownReader(c Config) reader {
	return func(tb testing.TB, name sinks.Name) (columns []sinks.Column, values []schemas.Value) {
		s, err := Open(tb.Context(), c)
		require.NoError(tb, err)
		defer s.Close()
		described, err := s.Describe(tb.Context(), name)
		require.NoError(tb, err)
		require.NoError(tb, s.(*sink).ScanRows(tb.Context(), sinks.Scan{Table: name, Columns: described.Columns}, func(row []schemas.Value) error {
			values = append(values, row...)
			return nil
		}))
		return described.Columns, values
	}
}

func (read reader) rows(tb testing.TB, name sinks.Name) (rows []map[string]string) {
	columns, values := read(tb, name)
	for row := range slices.Chunk(values, len(columns)) {
		named := map[string]string{}
		for i, v := range row {
			if v.State() == schemas.Present {
				named[columns[i].Name] = schemas.Format(columns[i].Type, v)
			}
		}
		rows = append(rows, named)
	}
	return rows
}

func suite(at site) sinktest.Config {
	c, read := at.config, at.read
	return sinktest.Config{
		Open: func(t *testing.T) sinks.Sink { return open(t, c) },
		Rows: func(t *testing.T, name sinks.Name) []map[string]string { return read.rows(t, name) },
		SetFormat: func(t *testing.T, id sinks.TableID, format int) {
			s := open(t, c)
			book, err := s.catalog.Load(t.Context(), s.ledger.Book(id))
			require.NoError(t, err)
			newer := strings.Replace(book.Properties()["driftgate.checkpoint"], `"format":1`, fmt.Sprint(`"format":`, format), 1)
			require.NoError(t, s.catalog.Commit(t.Context(), catalog.Change{Table: book, Updates: []table.Update{table.NewSetPropertiesUpdate(iceberg.Properties{"driftgate.checkpoint": newer})}}))
			t.Cleanup(func() { require.NoError(t, s.catalog.Drop(context.Background(), book)) })
		},
		Capabilities: sinktest.Capabilities{WideCalendar: true},
	}
}

func TestSuite(t *testing.T) {
	for _, version := range []int{2, 3} {
		t.Run(fmt.Sprint("format ", version), func(t *testing.T) {
			c := Config{Path: filepath.Join(t.TempDir(), "the lake 100% é"), FormatVersion: version}
			sinktest.Run(t, suite(site{c, ownReader(c)}))
		})
	}
}

func BenchmarkWrite(b *testing.B) { sinktest.Benchmark(b, open(b, Config{Path: b.TempDir()})) }
