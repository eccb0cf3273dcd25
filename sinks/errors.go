package sinks

import "errors"

// ErrFenced means that another writer has claimed the table since this lease was
// given or, from a ProgressComparer, that the stored progress is not the one expected.
var ErrFenced = errors.New("another writer has claimed the table")

// ErrStale means that the destination's columns changed, or the table went or was emptied, since it was described.
var ErrStale = errors.New("the destination table changed since it was described")

// ErrTooSlow means that the warehouse gave up on a write for the time that it took,
// and committed nothing of it. The gate tries again with fewer rows.
var ErrTooSlow = errors.New("the write took longer than the warehouse allows")

// BlockedError means that DDL cannot run until a person acts.
type BlockedError struct {
	// Column names the column concerned, if one is.
	Column string
	// Reason names the obstacle, such as a dependent view. It never quotes a stored value.
	Reason string
	// Lossy is set when the stored rows are the obstacle.
	Lossy bool
}

func (e *BlockedError) Error() string { return e.Reason }

// DataError means that the warehouse refused some value of a write, as a
// constraint may. The gate finds the record by writing ever smaller batches.
type DataError struct {
	// Column names the column, if the warehouse did.
	Column string
	// Reason names the rule that was broken, never the value.
	Reason string
}

func (e *DataError) Error() string { return e.Reason }
