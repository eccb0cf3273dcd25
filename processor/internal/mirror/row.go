package mirror

import (
	"strings"

	"github.com/driftgate/driftgate/schemas"
)

// Row is what one side has under a key. A nil Row is none.
type Row struct {
	// Cells has a digest for each of the plan's, and Sum one of them all.
	Cells []uint64
	Sum   uint64
	// Copies counts the rows with the key. With none, only rows of child tables have it.
	Copies int
	// Texts has each cell's value for people, with nil for NULL. It is set only on request.
	Texts []*string

	// Stamp changes when the stream writes the destination's row.
	Stamp uint64
	// Kept marks a destination's row that stays on purpose when the source has none. Foreign marks one that may be from elsewhere.
	Kept, Foreign bool

	// values is the source's row, if it was kept for mending.
	stream *stream
	values []schemas.Value
}

// Total is the row's Sum, or 0 for none. It is what a scan adds up to for its key.
func (r *Row) Total() uint64 {
	if r == nil {
		return 0
	}
	return r.Sum
}

// Exists is false for none, and for rows of child tables alone.
func (r *Row) Exists() bool { return r != nil && r.Copies > 0 }

// presence is each row's own part of its sum, which a row with no cells has too.
const presence = 0x9e3779b97f4a7c15

func cellPart(at int, digest uint64) uint64 { return mix(uint64(at), digest) }

// elementPart is that of one value of a child table's row. The parts of an array add up to its cell.
func elementPart(cell int, index int64, column int, digest uint64) uint64 {
	return mix(mix(uint64(cell), uint64(index)), mix(uint64(column), digest))
}

func (c *cell) digestOf(v schemas.Value, err error) uint64 {
	switch {
	case err != nil:
		return unfitDigest
	case v.State() != schemas.Present:
		return nullDigest
	}
	return c.digest(v)
}

// shownBytes bounds a value that is shown.
const shownBytes = 200

func textOf(t schemas.Type, v schemas.Value) *string {
	if v.State() != schemas.Present {
		return nil
	}
	text := schemas.Format(t, v)
	if len(text) > shownBytes {
		text = strings.ToValidUTF8(text[:shownBytes], "") + "…"
	}
	return &text
}

func sizeOf(row []schemas.Value) (bytes int) {
	const valueBytes = 32
	for _, v := range row {
		bytes += valueBytes + len(v.Bytes())
	}
	return bytes
}
