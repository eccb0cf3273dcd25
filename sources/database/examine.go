package database

import "context"

// Examiner is a Database that can tell which of its settings lose changes before a connector sees them.
type Examiner interface {
	// Examine takes the tables that a pipeline reads. It changes nothing.
	Examine(ctx context.Context, tables []Table) (Examination, error)
}

// Examination is what an Examiner has found.
type Examination struct {
	Faults []Fault
	// Captured names, as schema.table, the tables that a connector may be capturing.
	Captured []string
}

// Fault is one setting that loses changes, or may.
type Fault struct {
	// Check is a stable code.
	Check        string
	Summary, Fix string
	// Minor marks one that loses nothing by itself.
	Minor bool
	// Objects are the tables, slots or settings that have it.
	Objects []string
}
