package sinktest

import (
	"crypto/rand"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

// The cells that stand for a Value with no data.
const (
	null      = "<null>"
	absent    = "<absent>"
	unchanged = "<unchanged>"
)

var (
	boolean = schemas.Type{Kind: schemas.Bool}
	integer = schemas.Type{Kind: schemas.Int, Size: 32}
	bigint  = schemas.Type{Kind: schemas.Int, Size: 64}
	double  = schemas.Type{Kind: schemas.Float, Size: 64}
	text    = schemas.Type{Kind: schemas.Text}
	binary  = schemas.Type{Kind: schemas.Bytes}
	jsonDoc = schemas.Type{Kind: schemas.JSON}
	date    = schemas.Type{Kind: schemas.Date}
)

func decimal(digits, scale int) schemas.Type {
	return schemas.Type{Kind: schemas.Decimal, Size: digits, Scale: scale}
}

func varchar(size int) schemas.Type { return schemas.Type{Kind: schemas.Text, Size: size} }

func timed(kind schemas.Kind, digits int) schemas.Type {
	return schemas.Type{Kind: kind, Scale: digits}
}

// fixture is one claimed table. Its methods take source names, and cells as schemas.Format writes them.
type fixture struct {
	*testing.T
	config  Config
	sink    sinks.Sink
	dialect sinks.Dialect
	lease   sinks.Lease
	name    sinks.Name
	// places has where each retyped column was, if the warehouse moves them.
	places map[string]int
}

func newFixture(t *testing.T, config Config, sink sinks.Sink) *fixture {
	unique := "dg_" + strings.ToLower(rand.Text()[:12])
	f := &fixture{T: t, config: config, sink: sink, dialect: sink.Dialect()}
	f.lease.Pipeline, f.name.Schema = unique, f.dialect.Identifier(unique)
	return f.sibling(t, "items")
}

// dropSchema leaves only a failed test's tables behind.
func (f *fixture) dropSchema() {
	if f.hasSQL() && !f.Failed() {
		f.byHand("DROP SCHEMA IF EXISTS %s CASCADE", f.quoteAsIs(f.name.Schema))
	}
}

// sibling claims another table of the same pipeline and schema.
func (f *fixture) sibling(t *testing.T, table string) *fixture {
	other := *f
	other.T, other.lease.Table, other.name.Table = t, table, f.dialect.Identifier(table)
	other.places = map[string]int{}
	other.claim()
	return &other
}

// each runs a subtest on a table of its own.
func (f *fixture) each(i int, name string, test func(*fixture)) {
	f.Run(name, func(t *testing.T) {
		f.config.skip(t)
		test(f.sibling(t, "t"+strconv.Itoa(i)))
	})
}

func (f *fixture) needs(capability bool) {
	if !capability {
		f.Skip("the warehouse does not declare this capability")
	}
}

func (f *fixture) claim() sinks.Checkpoint {
	f.Helper()
	claimed, err := f.sink.Claim(f.Context(), f.lease.TableID, 0)
	require.NoError(f, err)
	f.lease = claimed.Lease
	return claimed
}

func (f *fixture) column(name string, t schemas.Type) sinks.Column {
	return sinks.Column{Name: f.dialect.Identifier(name), Type: t}
}

func (f *fixture) tryAlter(steps ...sinks.Step) error {
	for i := range steps {
		if steps[i].Table == (sinks.Name{}) {
			steps[i].Table = f.name
		}
		if steps[i].Kind == sinks.RetypeColumn && f.config.RetypeMovesColumn {
			f.keepPlace(steps[i].Column.Name, steps[:i])
		}
	}
	return f.sink.Alter(f.Context(), sinks.Checkpoint{Lease: f.lease, Destination: f.name}, steps)
}

// keepPlace makes describe list a column where it is now, unless the earlier steps bring it.
func (f *fixture) keepPlace(column string, earlier []sinks.Step) {
	if !slices.ContainsFunc(earlier, func(s sinks.Step) bool { return s.Column.Name == column }) {
		f.places[column] = slices.Index(names(f.describe().Columns), column)
	}
}

func (f *fixture) alter(steps ...sinks.Step) {
	f.Helper()
	require.NoError(f, f.tryAlter(steps...))
}

func (f *fixture) blocked(steps ...sinks.Step) *sinks.BlockedError {
	f.Helper()
	var blocked *sinks.BlockedError
	require.ErrorAs(f, f.tryAlter(steps...), &blocked)
	return blocked
}

// create makes the table, whose key is its first columns.
func (f *fixture) create(keys int, columns ...sinks.Column) {
	f.Helper()
	f.alter(sinks.Step{Kind: sinks.CreateTable, Columns: columns, Key: names(columns[:keys])})
}

// createItems makes the usual table, id and name, with these rows.
func (f *fixture) createItems(rows ...row) {
	f.Helper()
	f.create(1, f.column("id", integer), f.column("name", text))
	f.write(1, rows...)
}

func names(columns []sinks.Column) []string {
	var all []string
	for _, c := range columns {
		all = append(all, c.Name)
	}
	return all
}

func (f *fixture) describe() *sinks.Table {
	f.Helper()
	table, err := f.sink.Describe(f.Context(), f.name)
	require.NoError(f, err)
	for column, place := range f.places {
		if table == nil {
			break
		}
		if at := slices.Index(names(table.Columns), column); at >= 0 {
			moved := table.Columns[at]
			table.Columns = slices.Insert(slices.Delete(table.Columns, at, at+1), place, moved)
		}
	}
	return table
}

// row gives the leading columns of the table.
type row struct {
	op    sinks.Op
	cells []string
}

func insert(cells ...string) row { return row{sinks.Insert, cells} }
func upsert(cells ...string) row { return row{sinks.Upsert, cells} }
func remove(cells ...string) row { return row{sinks.Delete, cells} }
func add(cells ...string) row    { return row{sinks.Append, cells} }

// batch writes as many columns as its longest row has.
func (f *fixture) batch(keys int, rows ...row) *sinks.Rows {
	f.Helper()
	table, width := f.describe(), keys
	require.NotNil(f, table)
	for _, r := range rows {
		width = max(width, len(r.cells))
	}
	batch := &sinks.Rows{Table: table, Columns: table.Columns[:width], Keys: keys}
	for _, r := range rows {
		batch.Ops = append(batch.Ops, r.op)
		for c, column := range batch.Columns {
			var v schemas.Value
			if c < len(r.cells) {
				v = f.value(column.Type, r.cells[c])
			}
			if check := f.dialect.Check(column); check != nil && v.State() == schemas.Present {
				require.NoError(f, check(v), "Check of %q", schemas.Format(column.Type, v))
			}
			batch.Values = append(batch.Values, v)
		}
	}
	return batch
}

var emptyStates = map[string]schemas.State{null: schemas.Null, absent: schemas.Absent, unchanged: schemas.Unchanged}

func (f *fixture) value(t schemas.Type, cell string) schemas.Value {
	if state, ok := emptyStates[cell]; ok {
		return schemas.EmptyValue(state)
	}
	v, err := schemas.Parse(t, cell)
	require.NoError(f, err, "%q as %s", cell, t)
	return v
}

// transact commits what work does, with the given progress.
func (f *fixture) transact(progress string, work func(sinks.Tx) error) (unavailable int, err error) {
	tx, err := f.sink.Begin(f.Context(), f.lease)
	if err != nil {
		return 0, err
	}
	defer tx.Rollback()
	if err := work(tx); err != nil {
		return 0, err
	}
	return tx.Commit(f.Context(), []byte(progress))
}

func (f *fixture) tryWrite(batch *sinks.Rows) (unavailable int, err error) {
	return f.transact("{}", func(tx sinks.Tx) error { return tx.Write(f.Context(), batch) })
}

func (f *fixture) write(keys int, rows ...row) (unavailable int) {
	f.Helper()
	unavailable, err := f.tryWrite(f.batch(keys, rows...))
	require.NoError(f, err)
	return unavailable
}

// expect compares the table with rows, in any order, whose cells are joined by |.
func (f *fixture) expect(want ...string) {
	f.Helper()
	columns := f.describe().Columns
	var got []string
	for _, printed := range f.read(columns) {
		cells := make([]string, len(printed))
		for i, cell := range printed {
			if cells[i] = null; cell != nil {
				cells[i] = f.canonical(columns[i].Type, *cell)
			}
		}
		got = append(got, strings.Join(cells, "|"))
	}
	require.Equal(f, slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got)))
}

func (f *fixture) canonical(t schemas.Type, cell string) string {
	if t.Kind == schemas.Decimal && t.Size > 0 && strings.Contains(cell, ".") { // not all print a scale's zeros
		cell = strings.TrimSuffix(strings.TrimRight(cell, "0"), ".")
	}
	return schemas.Format(t, f.value(t, cell))
}
