package catalog

import (
	"slices"

	"github.com/driftgate/driftgate/schemas"
)

// LooksLike reports whether a new table's shape may be that of another table under a
// new name: it has the same key, and all of that one's columns but one at most.
func LooksLike(shape, other schemas.Shape) bool {
	missing := 0
	for _, c := range other.Columns {
		if shape.Index(c) < 0 && !slices.Contains(shape.Excluded, c.Name) {
			missing++
		}
	}
	sameKey := len(shape.Key) == 0 || slices.Equal(shape.Key, other.Key)
	return sameKey && (missing == 0 || missing == 1 && len(other.Columns) > 3)
}

// Hide keeps columns from the destination, as an operator's choice would.
func (s *State) Hide(columns []string) {
	s.Hidden = slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.Hidden, columns))))
}
