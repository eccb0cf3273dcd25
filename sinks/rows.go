package sinks

import "github.com/driftgate/driftgate/schemas"

// Op is what one row of a write does.
type Op uint8

// The operations.
const (
	// Upsert inserts the row, or updates the stored one with its key. An Absent
	// or Unchanged value leaves the stored one, and is NULL in a new row. An
	// Unchanged value that so ends as NULL is added to UnavailableColumn.
	Upsert Op = iota
	// Insert is an Upsert with no Absent or Unchanged value, whose key is probably new.
	Insert
	// Delete removes the stored rows with this key. Only the key's values count.
	Delete
	// Append adds the row whatever is stored, after the deletes of the same
	// write. It has no Absent or Unchanged value.
	Append
)

// Rows is a batch for one destination table. It has either Upsert, Insert and
// Delete rows, each key at most once, or Append and Delete rows.
type Rows struct {
	// Table is the picture that the batch was built for. If the table is no
	// longer so, Write fails with ErrStale.
	Table *Table
	// Occupied says that the table had rows when the transaction began. If a sink
	// that is a RowCounter finds none, Write fails with ErrStale.
	Occupied bool
	// Continued says that another Write to this table comes next, unless the transaction is rolled
	// back. A sink may then return before the warehouse has answered, and fail that next Write instead.
	Continued bool
	// Columns are the columns to write, some of Table's. The others keep their
	// values or take their defaults.
	Columns []Column
	// Keys is the number of leading Columns that form the key. Only an Append row may have NULL there.
	Keys int
	// Ops has one entry for each row.
	Ops []Op
	// Values holds the rows in turn. Each value has its column's Type, has passed
	// Dialect.Check, and is not Unavailable.
	Values []schemas.Value
}

// Row returns the values of row i.
func (r *Rows) Row(i int) []schemas.Value {
	width := len(r.Columns)
	return r.Values[i*width : (i+1)*width]
}

// Truncation removes the rows that were earlier at the source than a truncate.
type Truncation struct {
	Table Name
	// Before spares the rows whose PositionColumn is this or higher. Nil spares none.
	Before []byte
	// Source, if set, spares the rows with another SourceColumn.
	Source string
	// Soft sets DeletedColumn instead of removing the rows, and gives those that it marks the values of Set.
	Soft bool
	Set  []Assignment
}
