//go:build compat

package compat

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/testenv/rig"
)

// latePartition gets only the records that a test holds back, so that each partition stays in the source's order.
const latePartition = rig.Partitions - 1

var price = debeziumsim.Decimal(12, 2)

// table is a table at the source. Its methods change its rows and send Debezium's records of that.
type table struct {
	site   *site
	writer *debeziumsim.Writer
	rows   map[int]debeziumsim.Row
	lastID int
	// serial goes into each value, so that no two versions of a row are alike.
	serial int
}

func (s *site) newTable(name string) *table {
	shape := rig.Table(name, rig.Column("city", debeziumsim.Text), rig.Column("n", debeziumsim.Int32),
		rig.Column("price", price), rig.Column("day", debeziumsim.Date))
	return &table{site: s, writer: s.Writer(shape), rows: map[int]debeziumsim.Row{}}
}

func (t *table) name() string { return "public." + t.writer.Table.Name }
func (t *table) ids() []int   { return slices.Sorted(maps.Keys(t.rows)) }

func (t *table) add(column string, kind debeziumsim.Type) {
	t.writer = t.site.Writer(t.writer.Table.Add(rig.Column(column, kind)))
	for id, row := range t.rows {
		t.rows[id] = append(row, nil)
	}
}

func (t *table) drop(column string) {
	i := t.writer.Table.Index(column)
	t.writer = t.site.Writer(t.writer.Table.Drop(column))
	for id, row := range t.rows {
		t.rows[id] = slices.Delete(row, i, i+1)
	}
}

func (t *table) rename(from, to string) { t.writer = t.site.Writer(t.writer.Table.Rename(from, to)) }

func (t *table) widen(column string) {
	t.writer = t.site.Writer(t.writer.Table.Retype(column, debeziumsim.Int64))
}

// newRow makes up a row. A column of a type that the warehouses print differently stays NULL.
func (t *table) newRow(id int) debeziumsim.Row {
	row := make(debeziumsim.Row, len(t.writer.Table.Columns))
	for i, column := range t.writer.Table.Columns {
		t.serial++
		switch column.Type {
		case debeziumsim.Int32, debeziumsim.Int64, price:
			row[i] = t.serial
		case debeziumsim.Text:
			row[i] = fmt.Sprint("é", t.serial)
		case debeziumsim.Date:
			row[i] = time.Date(2026, 1, t.serial, 0, 0, 0, 0, time.UTC)
		}
	}
	row[0] = id
	return row
}

func (t *table) send(id int, records ...*kgo.Record) {
	t.site.Send(int32(id%latePartition), records...)
}

func (t *table) insert(count int) {
	for range count {
		record := t.insertUnsent()
		t.send(t.lastID, record)
	}
}

// insertUnsent inserts a row, and leaves it to the caller to send its record.
func (t *table) insertUnsent() *kgo.Record {
	t.lastID++
	t.rows[t.lastID] = t.newRow(t.lastID)
	return t.writer.Insert(t.rows[t.lastID])
}

// truncateUnsent empties the table, and leaves it to the caller to send its record.
func (t *table) truncateUnsent() *kgo.Record {
	clear(t.rows)
	return t.writer.Truncate()
}

func (t *table) update(id int) {
	t.rows[id] = t.newRow(id)
	t.send(id, t.writer.Update(t.rows[id]))
}

// overflow gives a row a value of n that only a bigint holds.
func (t *table) overflow(id int) {
	t.rows[id] = t.newRow(id)
	t.rows[id][t.writer.Table.Index("n")] = 1<<40 + id
	t.send(id, t.writer.Update(t.rows[id]))
}

func (t *table) delete(id int) {
	delete(t.rows, id)
	t.send(id, t.writer.Delete(id)...)
}

func (t *table) snapshot(ids ...int) {
	for _, id := range ids {
		t.send(id, t.writer.Snapshot(t.rows[id]))
	}
}

// lines returns a line of the columns' names, and one for each row, as a warehouse prints it.
func (t *table) lines() []string {
	var names []string
	for _, column := range t.writer.Table.Columns {
		names = append(names, column.Name)
	}
	lines := []string{strings.Join(names, "|")}
	for _, id := range t.ids() {
		var cells []string
		for i, column := range t.writer.Table.Columns {
			switch value := t.rows[id][i]; {
			case value == nil:
				cells = append(cells, "NULL")
			case column.Type == price:
				cells = append(cells, fmt.Sprintf("%d.%02d", value.(int)/100, value.(int)%100))
			case column.Type == debeziumsim.Date:
				cells = append(cells, value.(time.Time).Format(time.DateOnly))
			default:
				cells = append(cells, fmt.Sprint(value))
			}
		}
		lines = append(lines, strings.Join(cells, "|"))
	}
	return lines
}

// requireEqual fails unless the warehouse has each table's columns and rows, and no others.
func (s *site) requireEqual(tables ...*table) {
	s.T.Helper()
	for _, t := range tables {
		require.Equal(s.T, t.lines(), s.Rows(t.name()), "%s differs from the source", t.name())
	}
}
