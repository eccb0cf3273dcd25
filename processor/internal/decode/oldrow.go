package decode

import (
	"slices"

	"github.com/driftgate/driftgate/schemas"
)

// OldRow returns the old row of the record that was last decoded into in, as an
// event of the same shape. It is nil if the record has none, or none that can be read.
func (r *Reader) OldRow(in *Record, arena *schemas.Arena) *schemas.Event {
	p := in.Plan
	if p.Value == nil {
		return nil
	}
	if p.keyless == nil {
		var err error
		if p.keyless, err = schemas.Compile(nil, p.Value, p.options); err != nil {
			return nil
		}
	}
	var old schemas.Event
	if found, err := p.keyless.DecodeOld(in.value, arena, &old); !found || err != nil {
		return nil
	}
	// The key may have columns that the value lacks.
	e := in.Event
	e.Values = slices.Clone(e.Values)
	for i, c := range p.Shape().Columns {
		if at := p.keyless.Shape().Find(c.Name); at >= 0 {
			if e.Values[i] = old.Values[at]; c.Clear != nil {
				e.Values[i] = p.maskKey.Value(c.Clear.Type, e.Values[i], arena)
			}
		}
	}
	return &e
}
