// Package debeziumsim simulates Debezium. It writes records as the PostgreSQL connector does through
// an Avro converter, for the demo, the tests and the benchmark.
package debeziumsim

import (
	"fmt"
	"slices"
)

// Table is a source table. Its methods return changed copies, as DDL would leave it.
type Table struct {
	// Schema is public by default.
	Schema, Name string
	Columns      []Column
	// Key names the primary key's columns. Records of a table with none have no key.
	Key []string
}

// Column is a column of a source table.
type Column struct {
	Name     string
	Type     Type
	Nullable bool
	// Default is the column's default, as in a Row, or nil for none.
	Default any
}

// Row has a value for each column, in order: nil for NULL, an int, int16, int32
// or int64 for an integer, the same for a decimal's unscaled digits (1999 for
// 19.99), a float32 or float64, a bool, a string, or a time.Time.
type Row []any

type kind uint8

const (
	kindInt16 kind = iota + 1
	kindInt32
	kindInt64
	kindFloat
	kindDouble
	kindBool
	kindText
	kindDecimal
	kindDate
	kindMillis
	kindMicros
	kindZoned
	kindJSON
	kindUUID
)

// Type is a column's type.
type Type struct {
	kind             kind
	precision, scale int
}

// The types without parameters.
var (
	Int16       = Type{kind: kindInt16}
	Int32       = Type{kind: kindInt32}
	Int64       = Type{kind: kindInt64}
	Float       = Type{kind: kindFloat}
	Double      = Type{kind: kindDouble}
	Bool        = Type{kind: kindBool}
	Text        = Type{kind: kindText}
	JSON        = Type{kind: kindJSON}
	UUID        = Type{kind: kindUUID}
	Date        = Type{kind: kindDate}
	Timestamp3  = Type{kind: kindMillis}
	Timestamp6  = Type{kind: kindMicros}
	TimestampTZ = Type{kind: kindZoned}
)

// Decimal is numeric(precision, scale).
func Decimal(precision, scale int) Type { return Type{kindDecimal, precision, scale} }

// Index returns the place of a column, or -1.
func (t Table) Index(column string) int {
	return slices.IndexFunc(t.Columns, func(c Column) bool { return c.Name == column })
}

// Add adds a column at the end.
func (t Table) Add(c Column) Table {
	t.Columns = append(slices.Clone(t.Columns), c)
	return t
}

// Drop removes a column. Like Rename and Retype, it panics if there is no such column.
func (t Table) Drop(column string) Table {
	i := t.detach(column)
	t.Columns = slices.Delete(t.Columns, i, i+1)
	return t
}

// Rename renames a column, in the key too.
func (t Table) Rename(from, to string) Table {
	i := t.detach(from)
	t.Columns[i].Name = to
	if k := slices.Index(t.Key, from); k >= 0 {
		t.Key[k] = to
	}
	return t
}

// Retype gives a column another type.
func (t Table) Retype(column string, to Type) Table {
	i := t.detach(column)
	t.Columns[i].Type = to
	return t
}

// detach gives t slices of its own, and finds a column in them.
func (t *Table) detach(column string) int {
	t.Columns, t.Key = slices.Clone(t.Columns), slices.Clone(t.Key)
	i := t.Index(column)
	if i < 0 {
		panic(fmt.Sprintf("debeziumsim: table %s has no column %s", t.Name, column))
	}
	return i
}
