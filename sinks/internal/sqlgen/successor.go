package sqlgen

import (
	"strings"

	"github.com/driftgate/driftgate/sinks"
)

// asidePrefix starts the name under which the gate keeps an old table or column.
const asidePrefix = "_dg_old_"

// Successor returns the later step whose table or column takes the place of one
// that step i moves aside. Readers of the old one should go on to read that.
func (b Builder) Successor(steps []sinks.Step, i int) (successor sinks.Step, found bool) {
	old := steps[i]
	if !strings.HasPrefix(strings.ToLower(old.NewName), asidePrefix) {
		return successor, false
	}
	for _, later := range steps[i+1:] {
		switch later.Kind {
		case sinks.AddColumn:
			found = old.Kind == sinks.RenameColumn && later.Table == old.Table && b.SameName(later.Column.Name, old.Column.Name)
		case sinks.CreateTable:
			found = old.Kind == sinks.RenameTable && later.Table == old.Table
		case sinks.RenameTable:
			found = old.Kind == sinks.RenameTable && Renamed(later) == old.Table
		}
		if found {
			return later, true
		}
	}
	return successor, false
}

// Renamed returns the name that a RenameTable step gives its table.
func Renamed(s sinks.Step) sinks.Name { return sinks.Name{Schema: s.Table.Schema, Table: s.NewName} }
