package sinktest

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

func (f *fixture) scanner() sinks.RowScanner {
	scanner, ok := f.sink.(sinks.RowScanner)
	if !ok {
		f.Skip("the sink is no sinks.RowScanner")
	}
	return scanner
}

// scan returns each row's cells, joined by bars.
func (f *fixture) scan(scan sinks.Scan) (rows []string) {
	f.Helper()
	scan.Table = f.name
	require.NoError(f, f.scanner().ScanRows(f.Context(), scan, func(values []schemas.Value) error {
		cells := make([]string, len(values))
		for i, v := range values {
			if cells[i] = null; v.State() == schemas.Present {
				cells[i] = schemas.Format(scan.Columns[i].Type, v)
			}
		}
		rows = append(rows, strings.Join(cells, "|"))
		return nil
	}))
	return rows
}

func testScanRows(f *fixture) {
	require.Empty(f, f.scan(sinks.Scan{Columns: []sinks.Column{f.column("id", integer)}, Keys: 1}), "a table that does not exist")
	f.create(2, f.column("id", integer), f.column(`pa"rt`, text), f.column("name", text), f.column(sinks.PositionColumn, schemas.Type{Kind: schemas.Bytes}))
	f.write(2, insert("1", "a", "first", `\x02`), insert("1", "it's", "", null), insert("2", "a", null, `\x0301`), insert("10", "B", "last", `\x01`))
	columns := f.describe().Columns
	all := sinks.Scan{Columns: columns[:3], Keys: 2}
	narrowed := func(narrow func(*sinks.Scan)) []string {
		scan := all
		narrow(&scan)
		return f.scan(scan)
	}
	first, empty, absent, last := "1|a|first", "1|it's|", "2|a|"+null, "10|B|last"
	require.ElementsMatch(f, []string{first, empty, absent, last}, f.scan(all))
	require.ElementsMatch(f, []string{absent, last}, narrowed(func(s *sinks.Scan) { s.From = schemas.IntValue(2) }))
	require.ElementsMatch(f, []string{first, empty, absent}, narrowed(func(s *sinks.Scan) { s.From, s.To = schemas.IntValue(-5), schemas.IntValue(10) }))
	require.ElementsMatch(f, []string{absent, first}, narrowed(func(s *sinks.Scan) { s.Newest = 2 }))
	require.ElementsMatch(f, []string{empty, last}, narrowed(func(s *sinks.Scan) {
		for _, key := range [][]string{{"1", "it's"}, {"2", "it's"}, {"10", "B"}, {"1", "A"}} {
			s.Among = append(s.Among, f.values(columns, key))
		}
	}))
	require.ElementsMatch(f, []string{first, empty}, narrowed(func(s *sinks.Scan) { s.Among = [][]schemas.Value{{schemas.IntValue(1)}} }))

	all.Table = f.name
	enough := errors.New("enough")
	require.ErrorIs(f, f.scanner().ScanRows(f.Context(), all, func([]schemas.Value) error { return enough }), enough)
	f.alter(sinks.Step{Kind: sinks.DropColumn, Column: columns[2]})
	require.ErrorIs(f, f.scanner().ScanRows(f.Context(), all, func([]schemas.Value) error { return nil }), sinks.ErrStale)
}

// testScanManyRows has more rows than a sink reads with one statement.
func testScanManyRows(f *fixture) {
	f.scanner()
	f.create(2, f.column("part", text), f.column("id", integer))
	count := 60_000
	if metered, ok := f.sink.(sinks.Metered); ok && metered.Metered() {
		count = 1500
	}
	rows, among := make([]row, count), [][]schemas.Value{}
	columns := f.describe().Columns
	for i := range rows {
		rows[i] = insert(fmt.Sprint("p", i%7), strconv.Itoa(i))
		if i < 1200 {
			among = append(among, f.values(columns, rows[i].cells))
		}
	}
	f.write(2, rows...)
	seen := map[string]bool{}
	scanned := f.scan(sinks.Scan{Columns: []sinks.Column{columns[1], columns[0]}, Keys: 2})
	for _, r := range scanned {
		seen[r] = true
	}
	require.Equal(f, [2]int{count, count}, [2]int{len(scanned), len(seen)})
	require.Len(f, f.scan(sinks.Scan{Columns: columns, Keys: 2, Among: among}), len(among))
}

// testScanTypes reads each value back. A warehouse may respell JSON, and pad a decimal.
func testScanTypes(f *fixture) {
	f.scanner()
	var columns []sinks.Column
	var samples [][]string
	for i, s := range typeSamples(f.config.Capabilities) {
		if _, unwritable := f.config.Skip["Types/"+s.t.String()]; unwritable {
			continue
		}
		columns = append(columns, f.column(fmt.Sprint("c", i), s.t))
		samples = append(samples, s.cells)
	}
	f.create(1, append([]sinks.Column{f.column("id", integer)}, columns...)...)
	stored := f.describe().Columns
	var rows []row
	for n := range 8 {
		cells := []string{strconv.Itoa(n)}
		for i, c := range stored[1:] {
			cell := samples[i][n%len(samples[i])]
			if check := f.dialect.Check(c); cell != null && check != nil && check(f.value(c.Type, cell)) != nil {
				cell = null
			}
			cells = append(cells, cell)
		}
		rows = append(rows, insert(cells...))
	}
	f.write(1, rows...)
	seen := 0
	require.NoError(f, f.scanner().ScanRows(f.Context(), sinks.Scan{Table: f.name, Columns: stored, Keys: 1}, func(got []schemas.Value) error {
		seen++
		for i, want := range f.values(stored, rows[got[0].Int()].cells) {
			switch kind := stored[i].Type.Kind; {
			case kind == schemas.JSON && want.State() == schemas.Present:
				require.JSONEq(f, string(want.Bytes()), string(got[i].Bytes()))
			case kind == schemas.Decimal:
				require.Equal(f, unpadded(want), unpadded(got[i]))
			default:
				require.Equal(f, partsOf(want), partsOf(got[i]), stored[i].Type)
			}
		}
		return nil
	}))
	require.Equal(f, len(rows), seen)
}

func unpadded(decimal schemas.Value) string {
	whole, fraction, _ := strings.Cut(string(decimal.Bytes()), ".")
	return whole + "." + strings.TrimRight(fraction, "0")
}
