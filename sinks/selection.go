package sinks

import (
	"context"

	"github.com/driftgate/driftgate/schemas"
)

// Selection is some of a table's rows. Each field that is set narrows it. If the table lacks
// a column that such a field goes by, a step is blocked and HasRows fails with ErrStale.
type Selection struct {
	// Before leaves out the rows whose PositionColumn is this or higher. A row with none there is earlier than all.
	Before []byte `json:"before,omitzero"`
	// Source leaves out the rows with another SourceColumn.
	Source string `json:"source,omitempty"`
	// Unavailable leaves out the rows whose UnavailableColumn is NULL.
	Unavailable bool `json:"unavailable,omitempty"`
	// Live leaves out the rows whose DeletedColumn is true.
	Live bool `json:"live,omitempty"`
}

// Assignment is one column's part in an UpdateRows step.
type Assignment struct {
	Column Column `json:"column"`
	// From, if set, names the column whose value it gets, as that was before the step.
	// Column's type holds all that one's values.
	From string `json:"from,omitempty"`
	// Value is what it gets otherwise: text as schemas.Format writes it.
	Value string `json:"value,omitempty"`
}

// RowSelector is a sink that takes the steps UpdateRows and RemoveRows, and tells
// whether a Selection has any rows. With it the gate knows when a doubt is over, and can mend it.
type RowSelector interface {
	// HasRows changes nothing. A table that does not exist has no rows.
	HasRows(ctx context.Context, table Name, rows Selection) (bool, error)
}

// RowReader is a sink that reads a stored row back. With it the gate gets right
// what a record alone does not settle, such as a large value whose key has changed.
type RowReader interface {
	// ReadRow returns the committed row whose leading columns have the key's values, or nil if there
	// is none. It has a value for each of the columns, which are some of the table's as Describe gave
	// them. Each value is Present or Null, and is the one that was written. It waits for no open Tx.
	ReadRow(ctx context.Context, table Name, columns []Column, key []schemas.Value) ([]schemas.Value, error)
}
