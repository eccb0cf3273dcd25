package sqlgen

import (
	"fmt"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/internal/printed"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

// Scan selects a scan's rows but for its Among, which the caller puts among the conditions. A Scan with no Newest may be followed by ORDER BY.
func (b Builder) Scan(d TextDialect, scan sinks.Scan, s Statement, conditions ...string) Statement {
	first := scan.Columns[0]
	for i, bound := range []schemas.Value{scan.From, scan.To} {
		if bound.State() == schemas.Present {
			arg, expr := d.Argument(b.Param(len(s.Args)+1), first, bound)
			s.Args = append(s.Args, arg)
			conditions = append(conditions, b.Scanned(first.Name)+[]string{" >= ", " < "}[i]+expr)
		}
	}
	position := b.Scanned(b.Identifier(sinks.PositionColumn))
	if scan.Newest > 0 {
		conditions = append(conditions, position+" IS NOT NULL")
	}
	s.SQL = b.SelectPrinted(d, scan.Table, scan.Columns)
	if len(conditions) > 0 {
		s.SQL += " WHERE " + strings.Join(conditions, " AND ")
	}
	if scan.Newest > 0 {
		s.SQL += fmt.Sprintf(" ORDER BY %s DESC LIMIT %d", position, scan.Newest)
	}
	return s
}

// Scanned names a column of the table that SelectPrinted reads.
func (b Builder) Scanned(column string) string { return scanned + "." + b.Quote(column) }

// AmongStage stages the keys that a scan is among.
func AmongStage(scan sinks.Scan) *Stage {
	columns := scan.Columns[:len(scan.Among[0])]
	rows := &sinks.Rows{
		Table: &sinks.Table{Name: scan.Table, Columns: columns}, Columns: columns, Keys: len(columns),
		Ops: make([]sinks.Op, len(scan.Among)), Values: slices.Concat(scan.Among...),
	}
	return KeyStage(rows, Pick(rows, sinks.Upsert))
}

// Among is the condition that a scanned row has one of the keys of an AmongStage.
func (b Builder) Among(load Load) string {
	terms := make([]string, len(load.Fields))
	for i, f := range load.Fields {
		terms[i] = b.Scanned(load.Rows.Columns[f.Column].Name) + " = _dg_among." + f.Name()
	}
	return "EXISTS (SELECT 1 FROM " + load.From + " AS _dg_among WHERE " + strings.Join(terms, " AND ") + ")"
}

// Parsing returns what takes the rows of SelectPrinted, in which a nil cell is NULL, and shows them to visit. Its errors quote no value.
func Parsing(columns []sinks.Column, visit func([]schemas.Value) error) func(cells [][]byte) error {
	var arena schemas.Arena
	values := make([]schemas.Value, len(columns))
	return func(cells [][]byte) (err error) {
		arena.Reset()
		for i := range columns {
			if values[i] = (schemas.Value{}); cells[i] == nil {
				continue
			}
			if values[i], err = printed.Parse(columns[i].Type, cells[i], &arena); err != nil {
				return fmt.Errorf("column %q: %w", columns[i].Name, err)
			}
		}
		return visit(values)
	}
}

// Cells returns a row of a sinks.Result as Parsing takes it.
func Cells(row []*string) [][]byte {
	cells := make([][]byte, len(row))
	for i, cell := range row {
		if cell != nil {
			cells[i] = []byte(*cell)
		}
	}
	return cells
}
