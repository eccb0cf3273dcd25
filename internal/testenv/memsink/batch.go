package memsink

import (
	"errors"
	"fmt"
	"slices"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

// errContract is for a batch that sinks.Rows forbids. A real warehouse might store
// it wrongly and say nothing, which would hide the caller's fault.
var errContract = errors.New("memsink: the batch breaks the contract of sinks.Rows")

// batch is a copy of a Write's rows.
type batch struct {
	table      sinks.Name
	version    string
	columns    []sinks.Column
	keys       int
	rows       []batchRow
	constraint constraint
	// merges is set if a row is an Upsert or an Insert.
	merges bool
}

// batchRow has a cell and a state for each column of its batch.
type batchRow struct {
	op     sinks.Op
	cells  []cell
	states []schemas.State
}

func newBatch(rows *sinks.Rows, c constraint) (*batch, error) {
	if err := checkRows(rows); err != nil {
		return nil, fmt.Errorf("%w: %w", errContract, err)
	}
	b := &batch{
		table:      rows.Table.Name,
		version:    rows.Table.Version,
		columns:    slices.Clone(rows.Columns),
		keys:       rows.Keys,
		constraint: c,
		merges:     merges(rows),
	}
	for i := range rows.Ops {
		b.rows = append(b.rows, copyRow(rows, i))
	}
	return b, nil
}

func copyRow(rows *sinks.Rows, i int) batchRow {
	values := rows.Row(i)
	r := batchRow{op: rows.Ops[i], cells: make([]cell, len(values)), states: make([]schemas.State, len(values))}
	for c, v := range values {
		r.states[c] = v.State()
		if v.State() == schemas.Present && (r.op != sinks.Delete || c < rows.Keys) {
			r.cells[c] = textCell(schemas.Format(rows.Columns[c].Type, v))
		}
	}
	return r
}

func merges(rows *sinks.Rows) bool {
	return slices.Contains(rows.Ops, sinks.Upsert) || slices.Contains(rows.Ops, sinks.Insert)
}

func checkRows(rows *sinks.Rows) error {
	switch {
	case len(rows.Values) != len(rows.Ops)*len(rows.Columns):
		return errors.New("its values do not fill its rows")
	case merges(rows) && slices.Contains(rows.Ops, sinks.Append):
		return errors.New("it both merges and appends")
	case rows.Keys == 0 && (merges(rows) || slices.Contains(rows.Ops, sinks.Delete)):
		return errors.New("it has no key to find rows by")
	}
	for i, op := range rows.Ops {
		for c, v := range rows.Row(i) {
			if !allowed(op, c < rows.Keys && op != sinks.Append, v.State()) {
				return fmt.Errorf("row %d has no usable value for column %q", i, rows.Columns[c].Name)
			}
		}
	}
	return nil
}

func allowed(op sinks.Op, key bool, state schemas.State) bool {
	switch {
	case key:
		return state == schemas.Present
	case op == sinks.Delete:
		return true
	case op == sinks.Upsert:
		return state != schemas.Unavailable
	}
	return state == schemas.Present || state == schemas.Null
}
