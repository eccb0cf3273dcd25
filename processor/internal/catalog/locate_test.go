package catalog_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/driftgate/driftgate/processor/internal/catalog"
	"github.com/driftgate/driftgate/schemas"
)

// stateWith returns a state whose topic began each shape at positions 100, 200 and so on.
func stateWith(shapes ...schemas.Shape) *catalog.State {
	var history []catalog.Entry
	for i, s := range shapes {
		seen := sighting(topic, int64(i+1)*100, s)
		history = append(history, catalog.Entry{From: seen.At, Record: seen.Record, Shape: s})
	}
	return &catalog.State{Histories: map[string][]catalog.Entry{topic: history}}
}

func TestLocate(t *testing.T) {
	committedAt := func(seen catalog.Sighting, time int64) catalog.Sighting {
		seen.At.Time = time
		return seen
	}
	readAt := func(seen catalog.Sighting, partition int32, offset int64) catalog.Sighting {
		seen.Record.Partition = partition
		seen.Record.Offset = offset
		return seen
	}
	state := stateWith(shape(v), added)
	latest := mark(300)
	for name, c := range map[string]struct {
		seen  catalog.Sighting
		entry int
		fit   catalog.Fit
	}{
		"the first shape of a topic":                {sighting("other", 50, shape(v)), 0, catalog.New},
		"the newest shape":                          {sighting(topic, 400, added), 1, catalog.Known},
		"the newest shape, described otherwise":     {sighting(topic, 400, shape(v, withDefault(w, "1"))), 1, catalog.Known},
		"columns that PostgreSQL cannot have moved": {sighting(topic, 400, shape(w, v)), 2, catalog.New},
		"a straggler":                               {sighting(topic, 150, shape(v)), 0, catalog.Known},
		"the next shape, earlier than was known":    {sighting(topic, 150, added), 1, catalog.Early},
		"the first shape, earlier than was known":   {sighting(topic, 50, shape(v)), 0, catalog.Early},
		"a change after all that is written":        {sighting(topic, 400, retyped), 2, catalog.New},
		"an old shape that comes back":              {sighting(topic, 400, shape(v)), 2, catalog.New},
		"an unknown shape before the first":         {sighting(topic, 50, retyped), 0, catalog.Late},
		"an unknown shape between two":              {sighting(topic, 150, retyped), 1, catalog.Late},
		"an unknown shape before written records":   {sighting(topic, 250, retyped), 2, catalog.Late},
		"an unknown shape, lower and yet later":     {committedAt(sighting(topic, 150, retyped), 900), 1, catalog.Displaced},
		"the old shape at a tie, elsewhere":         {readAt(sighting(topic, 200, shape(v)), 1, 999), 0, catalog.Known},
		"the old shape at a tie, at a lower offset": {readAt(sighting(topic, 200, shape(v)), 0, 199), 0, catalog.Known},
		"the old shape at a tie, at a later offset": {readAt(sighting(topic, 200, shape(v)), 0, 201), 2, catalog.Late},
	} {
		t.Run(name, func(t *testing.T) {
			entry, fit := state.Locate(c.seen, latest)
			assert.Equal(t, c.entry, entry)
			assert.Equal(t, c.fit, fit)
		})
	}
}

func TestAClockDoesNotMakeAChangeLate(t *testing.T) {
	state := stateWith(shape(v))
	state.Histories[topic][0].From.Position.Kind = schemas.ClockPosition
	seen := sighting(topic, 150, added)
	seen.At.Position.Kind = schemas.ClockPosition
	latest := mark(200)
	latest.Position.Kind = schemas.ClockPosition

	_, fit := state.Locate(seen, latest)
	assert.Equal(t, catalog.New, fit)
}

func TestAWholeShapeIsNewAfterOneKnownOnlyFromATombstone(t *testing.T) {
	state := stateWith(shape())
	state.Histories[topic][0].Partial = true
	_, fit := state.Locate(sighting(topic, 50, shape(v)), mark(100))
	assert.Equal(t, catalog.New, fit)
}

func TestEra(t *testing.T) {
	state := stateWith(shape(v), added)
	for lsn, want := range map[int64]int{99: -1, 100: 0, 199: 0, 200: 1, 900: 1} {
		assert.Equal(t, want, state.Era(topic, mark(lsn)), "at %d", lsn)
	}
}

func TestKeyRecoded(t *testing.T) {
	keyOfType := func(t schemas.Type) schemas.Shape {
		return schemas.Shape{Columns: []schemas.Column{column("id", t), v}, Key: list("id", "v")}
	}
	for name, c := range map[string]struct {
		later schemas.Shape
		want  bool
	}{
		"another column changed":  {keyedBy(added, "id", "v"), false},
		"an integer was widened":  {keyOfType(bigint), false},
		"a column became text":    {keyOfType(text), true},
		"a column left the key":   {shape(v), true},
		"the key's order changed": {keyedBy(shape(v), "v", "id"), true},
	} {
		state := stateWith(rekeyed, c.later)
		assert.Equal(t, c.want, state.KeyRecoded(sighting(topic, 150, rekeyed)), name)
		assert.False(t, state.KeyRecoded(sighting(topic, 250, c.later)), "%s: nothing has changed since", name)
	}
}
