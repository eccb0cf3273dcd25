package catalog

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
)

// Encode returns the stored form.
func (s *State) Encode() []byte {
	versioned := *s
	versioned.V = s.format()
	stored, _ := json.Marshal(&versioned) // every field is of a type that always encodes
	return stored
}

// Encoder encodes one table's states in turn. A long history is most of a state and
// changes at its end, so it keeps what it has made of each entry. The zero Encoder is ready.
type Encoder struct{ histories map[string][]encodedEntry }

type encodedEntry struct {
	entry Entry
	text  []byte
}

// Encode returns the stored form of a state, which must not change afterwards.
func (e *Encoder) Encode(s *State) []byte {
	rest := *s
	rest.Histories = nil
	stored := rest.Encode()
	earlier := e.histories
	e.histories = map[string][]encodedEntry{}
	if len(s.Histories) == 0 {
		return stored
	}
	stored = append(stored[:len(stored)-len("}")], `,"histories":`...)
	separator := byte('{')
	for _, stream := range slices.Sorted(maps.Keys(s.Histories)) {
		e.histories[stream] = encodeEntries(s.Histories[stream], earlier[stream])
		name, _ := json.Marshal(stream)
		stored = append(append(append(stored, separator), name...), ":["...)
		for i, entry := range e.histories[stream] {
			if i > 0 {
				stored = append(stored, ',')
			}
			stored = append(stored, entry.text...)
		}
		stored = append(stored, ']')
		separator = ','
	}
	return append(stored, "}}"...)
}

// encodeEntries brings the encoded ones up to date with a history.
func encodeEntries(history []Entry, encoded []encodedEntry) []encodedEntry {
	encoded = slices.Grow(encoded, max(len(history)-len(encoded), 0))[:len(history)]
	for i := range history {
		if e := &encoded[i]; e.text == nil || !e.entry.same(&history[i]) {
			e.entry = history[i]
			e.text, _ = json.Marshal(&history[i])
		}
	}
	return encoded
}

// same is quick for an entry and its clone, which share their columns.
func (e *Entry) same(other *Entry) bool {
	a, b := e.Shape.Columns, other.Shape.Columns
	return e.From == other.From && e.Record == other.Record && e.Partial == other.Partial && e.Snapshot == other.Snapshot &&
		slices.Equal(e.Slots, other.Slots) && slices.Equal(e.Nulls, other.Nulls) && maps.Equal(e.Fills, other.Fills) &&
		slices.Equal(e.Prediction.Columns, other.Prediction.Columns) && e.Prediction.At == other.Prediction.At &&
		slices.Equal(e.Shape.Key, other.Shape.Key) && slices.Equal(e.Shape.Excluded, other.Shape.Excluded) &&
		len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0] || reflect.DeepEqual(a, b))
}
