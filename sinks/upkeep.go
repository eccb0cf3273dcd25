package sinks

import "context"

// Forgetter is a sink that removes a table's bookkeeping. With it a table or a pipeline can be retired.
type Forgetter interface {
	// Forget removes the checkpoint and the notes, if there are any, and so ends every lease. The destination stays.
	Forget(ctx context.Context, id TableID) error
}

// Sizer is a sink that tells how large a table or a column is.
type Sizer interface {
	// Size is of one column, or with none of the table. Both exist.
	Size(ctx context.Context, table Name, column string) (Size, error)
}

// Size counts a table's rows, or a column's values that are not NULL.
type Size struct {
	Rows int64 `json:"rows"`
	// Bytes is 0 where the warehouse does not tell.
	Bytes int64 `json:"bytes,omitempty"`
}
