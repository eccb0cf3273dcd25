package sinks

import (
	"context"

	"github.com/driftgate/driftgate/schemas"
)

// RowScanner is a sink that reads many stored rows back. With it a table can be compared with its source.
type RowScanner interface {
	// ScanRows shows committed rows to visit, in any order, and stops at its first error. The values
	// are as in RowReader, and last until visit returns. A row that is written meanwhile may be missed.
	// It takes bounded memory, waits for no open Tx, and holds up no Alter for long.
	ScanRows(ctx context.Context, scan Scan, visit func(row []schemas.Value) error) error
}

// Scan is the rows to read: all of a table's, or those that one of From and To, Among or Newest picks.
type Scan struct {
	Table Name
	// Columns are some of the table's, as Describe gave them. The first Keys of them tell its rows apart.
	Columns []Column
	Keys    int
	// From and To, where Present, bound the first column, which is an Int or a UUID. From is included, and To is not.
	From, To schemas.Value
	// Among has values for as many leading columns in each entry. They have passed Dialect.Check.
	Among [][]schemas.Value
	// Newest is how many of the rows with the highest PositionColumn to read.
	Newest int
}
