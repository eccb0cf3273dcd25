package codec

import (
	"github.com/driftgate/driftgate/schemas/internal/avro"
	"github.com/driftgate/driftgate/schemas/internal/scalar"
)

// Cursor is what a codec reads from, with the memory for values that are not in the record as they stand.
type Cursor struct {
	avro.Reader
	Arena *scalar.Arena
	// scratch holds a JSON value while it is being built.
	scratch []byte
}

// Reset begins to read data. The values that are read last as long as data and the arena's content.
func (c *Cursor) Reset(data []byte, arena *scalar.Arena) {
	c.Reader.Reset(data)
	c.Arena = arena
}

// Codec is a column's type and the way to read its values.
type Codec struct {
	scalar.Type
	Read func(*Cursor) scalar.Value
}
