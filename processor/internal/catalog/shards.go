package catalog

import (
	"maps"
	"slices"

	"github.com/driftgate/driftgate/schemas"
)

// sharers returns the columns of other topics that feed a slot now.
func (j *judge) sharers(id SlotID) []schemas.Column {
	var columns []schemas.Column
	for stream := range j.State.Histories {
		last := j.State.Last(stream)
		if at := slices.Index(last.Slots, id); at >= 0 && stream != j.stream && stream != FileStream && !j.State.isRetired(stream) {
			columns = append(columns, last.Shape.Columns[at])
		}
	}
	return columns
}

// othersEntries lists the accepted shapes of the table's other streams.
func (j *judge) othersEntries() (entries []*Entry) {
	for _, stream := range slices.Sorted(maps.Keys(j.State.Histories)) {
		for i := 0; stream != j.stream && i < len(j.State.Histories[stream]); i++ {
			entries = append(entries, &j.State.Histories[stream][i])
		}
	}
	return entries
}

// renamedElsewhere finds the slot of a column that this shard has only now, and that another has renamed already.
func (j *judge) renamedElsewhere(c schemas.Column) SlotID {
	if !j.State.HasSource() || j.slotNamed(c.Child, j.columnName(c, 0)) != 0 {
		return 0
	}
	for _, e := range j.othersEntries() {
		if id, _ := e.SlotOf(c); id != 0 && !j.everFed(id) {
			if slot := j.next.Slot(id); !slot.Gone && !slot.Aside && !isSiblingOf(slot, c) && j.shape.Find(slot.Source) < 0 {
				return id
			}
		}
	}
	return 0
}
