package sqlgen

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

// TextDialect is a warehouse whose values are read back, and looked up, as text.
type TextDialect interface {
	// Check is that of sinks.Dialect.
	Check(c sinks.Column) func(schemas.Value) error
	// Printed wraps a quoted column in what it takes for ParseRow to read it.
	Printed(column string, stored schemas.Type) string
	// Argument returns the text to bind to param for a value, and the expression that
	// makes the value of it. That has the column's own type, so that an index serves.
	Argument(param string, c sinks.Column, v schemas.Value) (arg, expr string)
}

// ErrImpossibleKey means that no stored row can have the key.
var ErrImpossibleKey = errors.New("no row can have this key")

// SelectPrinted starts a query whose rows ParseRow reads.
func (b Builder) SelectPrinted(d TextDialect, table sinks.Name, columns []sinks.Column) string {
	printed := make([]string, len(columns))
	for i, c := range columns {
		printed[i] = d.Printed(b.Quote(c.Name), c.Type)
	}
	return "SELECT " + strings.Join(printed, ", ") + " FROM " + b.Table(table)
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
		terms[i] = b.Quote(columns[i].Name) + " = " + expr
	}
	sql := b.SelectPrinted(d, table, columns) + " WHERE " + strings.Join(terms, " AND ") + " LIMIT 1"
	return Statement{SQL: sql, Args: args}, nil
}

// ParseRow reads a row of SelectPrinted. A nil cell is NULL. Its errors quote no value.
func ParseRow(columns []sinks.Column, cells []*string) ([]schemas.Value, error) {
	values := make([]schemas.Value, len(columns))
	for i, c := range columns {
		if cells[i] == nil {
			continue
		}
		v, err := schemas.Parse(c.Type, respell(c.Type.Kind, *cells[i]))
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", c.Name, err)
		}
		values[i] = v
	}
	return values, nil
}

var (
	words    = map[string]string{"t": "true", "f": "false", "-nan": "NaN"}
	eraMarks = strings.NewReplacer(" (BC)", "", " BC", "")
)

// respell mends the few spellings of PostgreSQL and DuckDB that schemas.Parse does not read.
func respell(kind schemas.Kind, text string) string {
	switch kind {
	case schemas.Bool, schemas.Float:
		if word, ok := words[text]; ok {
			return word
		}
	case schemas.Date, schemas.Timestamp, schemas.TimestampTZ:
		if strings.Contains(text, "BC") {
			return withSignedYear(text)
		}
	}
	return text
}

// withSignedYear respells a year BC as ISO 8601 does, where 1 BC is the year 0.
func withSignedYear(text string) string {
	digits, rest, _ := strings.Cut(eraMarks.Replace(text), "-")
	year, err := strconv.Atoi(digits)
	if err != nil {
		return text
	}
	return fmt.Sprintf("%+05d-%s", 1-year, rest)
}
