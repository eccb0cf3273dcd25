package fold

import (
	"iter"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

// Rows is the rows of one transaction: a Batch or a Pack.
type Rows interface {
	// Len counts the rows of the destination itself.
	Len() int
	// Has reports whether a row's key is written.
	Has(like Row) bool
	// Visit shows each row in the source's order, without its bookkeeping, until the visitor returns false.
	Visit(Visitor)
	// Batches gives the rows to be written, each key in one batch only. A batch lasts until the next is asked for.
	Batches() iter.Seq[*Batch]
	// Release ends the life of the rows and their values.
	Release()
}

// Visitor is shown a row. The elements of a normalized array follow their parent, with the array's name as child.
type Visitor func(child string, op schemas.Op, columns []sinks.Column, values []schemas.Value) bool

// Batches implements Rows.
func (b *Batch) Batches() iter.Seq[*Batch] { return func(yield func(*Batch) bool) { yield(b) } }
