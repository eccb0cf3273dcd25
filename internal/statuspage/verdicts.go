package statuspage

import (
	"slices"
	"sync"

	"github.com/driftgate/driftgate/processor/control"
)

// maxVerdicts is how many of a table's verdicts are kept. It is well above
// maxRevisions, since shards and redescriptions add verdicts that no shown revision has.
const maxVerdicts = 200

// verdict is what was done about the changes of one accepted shape.
type verdict struct {
	// record is where the shape was seen. It is nil for a loaded file.
	record  *control.Origin
	changes []control.Change
}

type tableKey struct{ pipeline, table string }

// verdicts collects them from the control topic, whose state remembers the latest of each table for the next start.
type verdicts struct {
	mu      sync.Mutex
	byTable map[tableKey][]verdict
	// stoppedAt has the record of each open stop, since an answer names only the stop.
	stoppedAt map[string]*control.Origin
}

func newVerdicts() *verdicts {
	return &verdicts{byTable: map[tableKey][]verdict{}, stoppedAt: map[string]*control.Origin{}}
}

func (v *verdicts) observe(m control.Message) {
	v.mu.Lock()
	defer v.mu.Unlock()
	switch {
	case m.Type == control.SchemaDrift:
		v.add(m, m.Record)
	case m.Type == control.Stop:
		v.stoppedAt[m.ID] = m.Record
	case m.Type == control.Answer && m.Outcome == control.Done:
		v.add(m, v.stoppedAt[m.Stop])
		delete(v.stoppedAt, m.Stop)
	}
}

// add keeps a message's changes if they let a shape through.
func (v *verdicts) add(m control.Message, record *control.Origin) {
	blocks := slices.ContainsFunc(m.Changes, func(c control.Change) bool { return c.Action.Blocks() })
	if blocks || len(m.Changes) == 0 {
		return
	}
	key := tableKey{m.Pipeline, m.TableKey()}
	kept := v.byTable[key]
	kept = kept[max(len(kept)+1-maxVerdicts, 0):]
	v.byTable[key] = append(kept, verdict{record, m.Changes})
}

// of returns a table's verdicts, oldest first.
func (v *verdicts) of(pipeline, table string) []verdict {
	v.mu.Lock()
	defer v.mu.Unlock()
	return slices.Clone(v.byTable[tableKey{pipeline, table}])
}
