package mask

import (
	"slices"

	"github.com/driftgate/driftgate/schemas"
)

// Places are where the events of one shape have values to mask.
type Places []place

type place struct {
	sent schemas.Type
	// child is an index of Event.Children, or -1. The values are at first, and from there on one in each stride.
	child, first, stride int
}

// PlacesOf returns nil for a shape with no masked column.
func PlacesOf(s schemas.Shape) (places Places) {
	children, widths := s.Children(), map[string]int{}
	for i, c := range s.Columns {
		if c.Clear != nil && c.Child == "" {
			places = append(places, place{c.Clear.Type, -1, i, len(s.Columns)})
		} else if c.Clear != nil {
			places = append(places, place{c.Clear.Type, slices.Index(children, c.Child), widths[c.Child], 0})
		}
		widths[c.Child]++
	}
	for i, p := range places {
		if p.child >= 0 {
			places[i].stride = widths[children[p.child]]
		}
	}
	return places
}

// Event masks one in place.
func (k *Key) Event(e *schemas.Event, places Places, arena *schemas.Arena) {
	for _, p := range places {
		values := e.Values
		if p.child >= 0 {
			values = e.Children[p.child].Values
		}
		for at := p.first; at < len(values); at += p.stride {
			values[at] = k.Value(p.sent, values[at], arena)
		}
	}
}
