package order

import (
	"maps"
	"slices"

	"github.com/driftgate/driftgate/schemas"
)

// What is here is remembered of single keys, for the few records that cannot be applied by their own key alone.

// These bound a stored Progress. What does not fit becomes a doubt.
const (
	maxDeletes   = 256
	maxShared    = 4096
	maxMoves     = 1024
	maxMoveBytes = 4 << 20
)

// Deletes are the latest ones of a table whose keys do not keep to one partition.
type Deletes struct {
	Recent []Delete `json:"recent,omitempty"`
	// Forgotten is the latest of those that were dropped from Recent.
	Forgotten schemas.Position `json:"forgotten,omitzero"`
}

// Delete is the digest of a key, and where it was deleted.
type Delete struct {
	Key uint64           `json:"key"`
	At  schemas.Position `json:"at"`
}

// Add remembers a delete.
func (d *Deletes) Add(key uint64, at schemas.Position) {
	d.Recent = append(slices.Clip(d.Recent), Delete{key, at})
	if len(d.Recent) > maxDeletes {
		if d.Forgotten.Compare(d.Recent[0].At) < 0 {
			d.Forgotten = d.Recent[0].At
		}
		d.Recent = d.Recent[1:]
	}
}

// Since reports whether a key was deleted after a position. A no may be wrong unless known is set.
func (d *Deletes) Since(key uint64, at schemas.Position) (deleted, known bool) {
	deleted = slices.ContainsFunc(d.Recent, func(x Delete) bool { return x.Key == key && at.Compare(x.At) < 0 })
	return deleted, deleted || d.Forgotten.Compare(at) <= 0
}

// Inserts is what one partition has had of the source's last transaction that inserted.
// Under a deferrable key, that can give a row the key of another which it removes only later.
type Inserts struct {
	First Mark `json:"first"`
	// Shared has the digests of the keys that two rows have at present, and whether the two are alike.
	Shared map[uint64]bool `json:"shared,omitempty"`
	// Repeated is set once a connector has sent one of those inserts again, so that the other row may be its own.
	Repeated bool `json:"repeated,omitempty"`
}

// Within reports whether a record is of that transaction.
func (i *Inserts) Within(m *Mark) bool { return i.First.Time == m.Time && m.Time != 0 }

// Add takes in an insert.
func (i *Inserts) Add(m *Mark) {
	if i.First.Time != m.Time {
		*i = Inserts{First: *m}
	}
}

// Share notes that two rows have one key. It reports false if there is no room for that.
func (i *Inserts) Share(key uint64, alike bool) bool {
	if len(i.Shared) >= maxShared {
		return false
	}
	if i.Shared == nil {
		i.Shared = map[uint64]bool{}
	}
	i.Shared[key] = alike
	return true
}

// Moves are the changes of key of which only one half has come. Debezium sends one as a
// delete and an insert, at one position and most often in two partitions. The insert
// lacks the row's large values, so those pass from the one to the other.
type Moves []Move

// Move is one half. Its slices and maps are never changed.
type Move struct {
	At schemas.Position `json:"at"`
	// Key is set for an insert, to the key of its row.
	Key []string `json:"key,omitempty"`
	// Values are those that a delete has left, by column.
	Values map[string]string `json:"values,omitempty"`
	// Awaits is set for a delete whose row was itself still waiting for the values of an earlier one.
	Awaits *schemas.Position `json:"awaits,omitempty"`
}

// take removes and returns the first half that fits, or nil.
func (m *Moves) take(fits func(Move) bool) *Move {
	at := slices.IndexFunc(*m, fits)
	if at < 0 {
		return nil
	}
	half := (*m)[at]
	*m = slices.Concat((*m)[:at], (*m)[at+1:])
	return &half
}

func (m *Moves) add(half Move) {
	*m = append(slices.Clip(*m), half)
	bytes := 0
	for i, kept := range slices.Backward(*m) {
		for _, value := range kept.Values {
			bytes += len(value)
		}
		if older := i < len(*m)-1; older && (bytes > maxMoveBytes || len(*m)-i > maxMoves) {
			*m = (*m)[i+1:]
			return
		}
	}
}

// Arrive takes in the insert, and returns the values that are there for its row.
func (m *Moves) Arrive(at schemas.Position, key []string) map[string]string {
	left := m.take(func(half Move) bool { return half.Key == nil && half.At == at })
	switch {
	case left == nil:
		m.add(Move{At: at, Key: key})
		return nil
	case left.Awaits != nil:
		m.add(Move{At: *left.Awaits, Key: key})
	}
	return left.Values
}

// Leave takes in the delete of a row with some values. They are kept unless the delete has an Heir.
func (m *Moves) Leave(at schemas.Position, key []string, values map[string]string) {
	var awaits *schemas.Position
	if own := m.take(func(half Move) bool { return slices.Equal(half.Key, key) && half.At.Compare(at) < 0 }); own != nil {
		awaits = &own.At
	}
	if arrived := m.take(func(half Move) bool { return half.Key != nil && half.At == at }); arrived != nil {
		if awaits != nil {
			m.add(Move{At: *awaits, Key: arrived.Key})
		}
		return
	}
	left := Move{At: at, Values: values, Awaits: awaits}
	if later := m.take(func(half Move) bool { return half.Awaits != nil && *half.Awaits == at }); later != nil {
		left.At = later.At
		left.Values = map[string]string{}
		maps.Copy(left.Values, values)
		maps.Copy(left.Values, later.Values)
	}
	m.add(left)
}

// Heir returns the key of the row that an insert at a position has made, while its delete is still to come.
func (m Moves) Heir(at schemas.Position) []string {
	for _, half := range m {
		if half.At == at {
			return half.Key
		}
	}
	return nil
}
