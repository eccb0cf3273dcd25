package sinktest

import (
	"slices"
	"strconv"

	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

func (f *fixture) reader() sinks.RowReader {
	reader, ok := f.sink.(sinks.RowReader)
	if !ok {
		f.Skip("the sink is no sinks.RowReader")
	}
	return reader
}

func (f *fixture) values(columns []sinks.Column, cells []string) []schemas.Value {
	var values []schemas.Value
	for i, cell := range cells {
		values = append(values, f.value(columns[i].Type, cell))
	}
	return values
}

func (f *fixture) readRow(columns []sinks.Column, key ...string) []schemas.Value {
	f.Helper()
	values, err := f.reader().ReadRow(f.Context(), f.name, columns, f.values(columns, key))
	require.NoError(f, err)
	return values
}

// expectRow looks a row up by the first of its cells, and compares every part of each value.
func (f *fixture) expectRow(columns []sinks.Column, keys int, cells ...string) {
	f.Helper()
	got := f.readRow(columns, cells[:keys]...)
	require.Len(f, got, len(cells), "the row %.80q", cells)
	for i, want := range f.values(columns, cells) {
		require.Equal(f, partsOf(want), partsOf(got[i]), "%.80q", cells[i])
	}
}

// valueParts is a Value in which no bytes and empty bytes are the same.
type valueParts struct {
	state        schemas.State
	number       int64
	bytes        string
	nanos        int
	months, days int32
}

func partsOf(v schemas.Value) valueParts {
	return valueParts{v.State(), v.Int(), string(v.Bytes()), v.Nanos(), v.Months(), v.Days()}
}

func testReadRow(f *fixture) {
	require.Nil(f, f.readRow([]sinks.Column{f.column("id", integer)}, "1"), "a table that does not exist")
	f.create(2, f.column("id", integer), f.column(`pa"rt`, text), f.column("name", text), f.column("n", integer))
	f.write(2, insert("1", "a", "first", "1"), insert("1", "it's", "", null), insert("2", "a", "third", "3"))
	columns := f.describe().Columns
	f.expectRow(columns, 2, "1", "it's", "", null)
	f.expectRow([]sinks.Column{columns[1], columns[0], columns[3]}, 2, "a", "2", "3")
	for _, key := range [][]string{{"2", "it's"}, {"1", "A"}, {"1", null}, {"1", "a\x00"}} {
		require.Nil(f, f.readRow(columns, key...), "%q", key)
	}
	_, err := f.reader().ReadRow(f.Context(), f.name, columns, nil)
	require.Error(f, err, "a key with no values")

	batch := f.batch(2, upsert("1", "a", "changed"), insert("3", "a", "new"))
	_, err = f.transact("{}", func(tx sinks.Tx) error {
		require.NoError(f, tx.Write(f.Context(), batch))
		f.expectRow(columns, 2, "1", "a", "first", "1")
		require.Nil(f, f.readRow(columns, "3", "a"))
		return nil
	})
	require.NoError(f, err)
	f.expectRow(columns, 2, "1", "a", "changed", "1")

	f.alter(sinks.Step{Kind: sinks.DropColumn, Column: columns[3]})
	_, err = f.reader().ReadRow(f.Context(), f.name, columns, f.values(columns, []string{"1", "a"}))
	require.ErrorIs(f, err, sinks.ErrStale)
}

// testReadTypes reads each value back, and finds a row by it.
func testReadTypes(f *fixture) {
	f.reader()
	more := []samples{
		{schemas.Type{Kind: schemas.Float, Size: 32}, []string{"0.1", "1e-45", "3.4028235e+38", "-0"}},
		{double, []string{"0.30000000000000004", "-0"}},
		{timed(schemas.TimestampTZ, 6), []string{"+294246-01-01T00:00:00.000001Z", "-4713-11-24T00:00:00.000001Z"}},
		{timed(schemas.Interval, 6), []string{"P-1Y-2M3DT-4H-5M-6.000007S", "PT2562047788H"}},
	}
	for i, s := range slices.Concat(typeSamples(f.config.Capabilities), extremeSamples(), more) {
		f.each(i, s.t.String(), func(f *fixture) {
			f.create(1, f.column("id", integer), f.column("v", s.t))
			columns := f.describe().Columns
			check := f.dialect.Check(columns[1])
			rows := []row{insert("-1", null)}
			for n, cell := range s.cells {
				if check == nil || check(f.value(columns[1].Type, cell)) == nil {
					rows = append(rows, insert(strconv.Itoa(n), cell))
				}
			}
			f.write(1, rows...)
			for _, r := range rows {
				f.expectRow(columns, 1, r.cells...)
			}
			if !s.t.Verbatim { // Such JSON may lack equality, and is then in no key.
				testReadByKey(f, columns[1], rows[1:])
			}
		})
	}
}

// testReadByKey looks up rows of id and value by the value, alone and with the id.
func testReadByKey(f *fixture, value sinks.Column, rows []row) {
	id := f.describe().Columns[0]
	for _, r := range rows {
		f.expectRow([]sinks.Column{value, id}, 1, r.cells[1], r.cells[0])
		f.expectRow([]sinks.Column{id, value}, 2, r.cells...)
		require.Nil(f, f.readRow([]sinks.Column{id, value}, "-1", r.cells[1]))
	}
}
