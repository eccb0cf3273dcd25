package sinks

import "github.com/driftgate/driftgate/schemas"

// The bookkeeping columns that a sink itself reads or sets, each as it is before Dialect.Identifier.
const (
	// PositionColumn holds a row's source position, as bytes that sort in the source's order.
	PositionColumn = "_dg_position"
	// UnavailableColumn lists, with commas, the columns whose value could not be had.
	UnavailableColumn = "_dg_unavailable"
	// DeletedColumn marks a soft-deleted row.
	DeletedColumn = "_dg_deleted"
	// SourceColumn names the shard that a row came from.
	SourceColumn = "_dg_source"
)

// Name is a destination table's name, as Dialect.Identifier gives its parts.
type Name struct {
	Schema string `json:"schema"`
	Table  string `json:"table"`
}

// String joins the parts, for messages.
func (n Name) String() string { return n.Schema + "." + n.Table }

// Table is a destination table as Describe found it.
type Table struct {
	Name    Name
	Columns []Column
	// NeedsKey reports whether the warehouse needs a SetKey step before it can
	// merge by these columns. It is nil if it never does.
	NeedsKey func(key []string) bool
	// Version is the sink's own mark of this picture, by which Write notices a stale one.
	Version string
}

// Column is a destination column.
type Column struct {
	Name string       `json:"name"`
	Type schemas.Type `json:"type"`
	// Native is the warehouse's name for the type. Only Describe sets it.
	Native string `json:"native,omitempty"`
}

// StepKind is a kind of DDL.
type StepKind string

// The kinds of step, with the fields that each uses besides Table.
const (
	// CreateTable makes the table, and its schema if need be, with Columns and
	// Key (which may be empty). Columns outside the key are nullable.
	CreateTable StepKind = "create_table"
	// DropTable removes the table if it exists.
	DropTable StepKind = "drop_table"
	// RenameTable gives the table NewName, in the same schema. If that starts with
	// _dg_old_ and a later step gives the name to another table, then views, grants,
	// indexes and comments should pass to that one.
	RenameTable StepKind = "rename_table"
	// AddColumn adds the nullable Column.
	AddColumn StepKind = "add_column"
	// FillColumn sets Column, added by an earlier step, to Value in the stored
	// rows (those of Source, if that is set). Later rows get no default.
	FillColumn StepKind = "fill_column"
	// DropColumn removes Column.
	DropColumn StepKind = "drop_column"
	// RenameColumn gives Column NewName.
	RenameColumn StepKind = "rename_column"
	// RetypeColumn converts Column, a key column too, from the type From to its
	// Type. It is blocked, as Lossy, if a stored value would not come back the same.
	RetypeColumn StepKind = "retype_column"
	// SetKey makes Key the table's key. It is blocked, as Lossy, if stored rows
	// collide or hold NULL under it.
	SetKey StepKind = "set_key"
	// UpdateRows makes the assignments of Set in the Rows, all at once. No key column is among them.
	UpdateRows StepKind = "update_rows"
	// RemoveRows deletes the Rows.
	RemoveRows StepKind = "remove_rows"
)

// Step is one piece of DDL. Its column types are the source's: the sink applies Dialect.Store.
type Step struct {
	Kind    StepKind     `json:"kind"`
	Table   Name         `json:"table"`
	Column  Column       `json:"column,omitzero"`
	Columns []Column     `json:"columns,omitempty"`
	Key     []string     `json:"key,omitempty"`
	NewName string       `json:"new_name,omitempty"`
	From    schemas.Type `json:"from,omitzero"`
	// Value is text as schemas.Format writes it.
	Value  string `json:"value,omitempty"`
	Source string `json:"source,omitempty"`
	// Rows and Set go only to a sink that is a RowSelector.
	Rows Selection    `json:"rows,omitzero"`
	Set  []Assignment `json:"set,omitempty"`
}
