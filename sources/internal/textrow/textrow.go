// Package textrow turns the cells that a source's driver gives into a row of values.
package textrow

import (
	"fmt"

	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sources/database"
)

// Parser reads a cell that is not NULL. The value may point into the text or the arena. Its errors never quote the text.
type Parser func(text []byte, arena *schemas.Arena) (schemas.Value, error)

// Format returns a value of the catalog's as schemas.Format writes it, or nil if it cannot be read.
func (parse Parser) Format(t schemas.Type, text string) *string {
	v, err := parse([]byte(text), new(schemas.Arena))
	if err != nil || v.State() != schemas.Present {
		return nil
	}
	return new(schemas.Format(t, v))
}

// Parsing returns what takes a row's cells, with nil for NULL, and shows their values to visit. They last until that returns.
func Parsing[Cell ~[]byte](columns []database.Column, newParser func(database.Column) Parser, visit func([]schemas.Value) error) func([]Cell) error {
	var arena schemas.Arena
	values, parsers := make([]schemas.Value, len(columns)), make([]Parser, len(columns))
	for i, c := range columns {
		parsers[i] = newParser(c)
	}
	return func(cells []Cell) (err error) {
		arena.Reset()
		for i, cell := range cells {
			if values[i] = (schemas.Value{}); cell == nil {
				continue
			}
			if values[i], err = parsers[i](cell, &arena); err != nil {
				return fmt.Errorf("the source's column %q: %w", columns[i].Name, err)
			}
		}
		return visit(values)
	}
}
