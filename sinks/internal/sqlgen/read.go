package sqlgen

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

// TextDialect is a warehouse whose values are read back, and looked up, as text.
type TextDialect interface {
	// Check is that of sinks.Dialect.
	Check(c sinks.Column) func(schemas.Value) error
	// Printed wraps a quoted column in what it takes for Parsing to read it.
	Printed(column string, stored schemas.Type) string
	// Argument returns the text to bind to param for a value, and the expression that
	// makes the value of it. That has the column's own type, so that an index serves.
	Argument(param string, c sinks.Column, v schemas.Value) (arg, expr string)
}

// ErrImpossibleKey means that no stored row can have the key.
var ErrImpossibleKey = errors.New("no row can have this key")

// scanned is the name that a query gives the table, so that a column cannot be taken for another's.
const scanned = "_dg_row"

// SelectPrinted starts a query whose rows Parsing reads.
func (b Builder) SelectPrinted(d TextDialect, table sinks.Name, columns []sinks.Column) string {
	printed := make([]string, len(columns))
	for i, c := range columns {
		printed[i] = d.Printed(b.Scanned(c.Name), c.Type)
	}
	return "SELECT " + strings.Join(printed, ", ") + " FROM " + b.Table(table) + " AS " + scanned
}

// ReadRow selects the row whose leading columns have the key's values.
func (b Builder) ReadRow(d TextDialect, table sinks.Name, columns []sinks.Column, key []schemas.Value) (Statement, error) {
	if len(key) == 0 || len(key) > len(columns) {
		return Statement{}, fmt.Errorf("a key of %d values does not suit %d columns", len(key), len(columns))
	}
	args, terms := make([]string, len(key)), make([]string, len(key))
	for i, v := range key {
		check := d.Check(columns[i])
		if v.State() != schemas.Present || check != nil && check(v) != nil {
			return Statement{}, ErrImpossibleKey
		}
		arg, expr := d.Argument(b.Param(i+1), columns[i], v)
		args[i] = arg
		terms[i] = b.Scanned(columns[i].Name) + " = " + expr
	}
	sql := b.SelectPrinted(d, table, columns) + " WHERE " + strings.Join(terms, " AND ") + " LIMIT 1"
	return Statement{SQL: sql, Args: args}, nil
}

// Keeping returns what keeps the one row of ReadRow.
func Keeping(columns []sinks.Column, row *[]schemas.Value) func(cells [][]byte) error {
	return func(cells [][]byte) error {
		own := make([][]byte, len(cells))
		for i, cell := range cells {
			own[i] = bytes.Clone(cell)
		}
		return Parsing(columns, func(values []schemas.Value) error { *row = values; return nil })(own)
	}
}
