package decide

import (
	"fmt"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/internal/catalog"
)

// discard gives up a table's dead letters. Its rows then lack what those had.
func (c command) discard() Decision {
	if c.DeadLetters == 0 {
		return Decision{Messages: []control.Message{c.answer(control.Done, "no dead letter is left to discard")}}
	}
	next := c.State.Clone()
	next.Raise(catalog.Doubt{Text: "dead letters were discarded, so some of its rows may be old or missing"})
	d := c.conclude(next, nil, fmt.Sprintf("gave up %d dead letters, whose changes never reach the table; the dead-letter topic still has the records", c.DeadLetters))
	d.ClearNotes = d.State != nil
	return d
}

func (c command) prune() Decision {
	switch {
	case !c.HoldsRows || !c.State.Exists() && len(c.State.Asides) == 0:
		return c.refuse(c.Route.Table + " has no destination")
	case c.Evidence.Tables == nil:
		return needTables(c.State.Tables)
	}
	of := c.caseOfTable()
	of.Live = c.Evidence.Tables
	next, steps := catalog.Prune(of, c.task.Command.Leftovers)
	if !c.State.Exists() {
		next = c.State.Clone()
	}
	return c.conclude(next, steps, fmt.Sprintf("dropped %d of its old copies and columns", len(steps)))
}

// remove is for a table that is still read, and so only for one whose destination someone has dropped. It keeps the offsets, or the topic would fill it again.
func (c command) remove() Decision {
	switch {
	case c.Evidence.Tables == nil:
		return needTables(c.State.Tables)
	case !c.State.Exists() || c.Evidence.Tables[""] != nil:
		return c.refuse(c.Route.Table + " is still read; put it under exclude_tables and restart the members, or delete its topic, and then remove it")
	}
	next := c.State.Restarted()
	next.Unlogged = nil
	summary := fmt.Sprintf("forgot its schema history, its stops and %d dead letters; its topic is still read, so a new record would make the table again, as incomplete", c.DeadLetters)
	d := c.conclude(next, nil, summary)
	if d.State == nil {
		return d
	}
	d.ClearNotes = true
	d.Progress.Occupied = false
	for _, stream := range d.Progress.Streams {
		stream.Partial = true
	}
	d.Messages = append(d.Messages, c.Report(next).Notice(control.ReasonTableRemoved, c.Route.Table+" is removed by "+c.task.Command.By))
	return d
}
