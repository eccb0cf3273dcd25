package decide

import (
	"fmt"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/internal/catalog"
	"github.com/driftgate/driftgate/processor/internal/order"
	"github.com/driftgate/driftgate/processor/internal/report"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sources"
)

// RebuildPhase is how far a rebuild has got. It follows from what is stored, and
// not from the table's runner, as a rebuild lasts through many owners.
type RebuildPhase int

// The phases, in their order.
const (
	NotRebuilding RebuildPhase = iota
	// RebuildAsked has its empty copy, and waits for an inspection to move the offsets.
	RebuildAsked
	// RebuildFilling writes to the copy.
	RebuildFilling
	// RebuildSwapDue has all that the topic held when the filling began, or when its snapshot had ended.
	RebuildSwapDue
)

// RebuildPhase returns the phase of the table's rebuild.
func (f Facts) RebuildPhase() RebuildPhase {
	rebuild := f.State.Rebuild
	switch {
	case rebuild == nil:
		return NotRebuilding
	case rebuild.Ends == nil:
		return RebuildAsked
	case rebuild.FromSnapshot && (rebuild.Snapshot == nil || !rebuild.Snapshot.Ended):
		return RebuildFilling
	}
	for topic, ends := range rebuild.Ends {
		for partition, end := range ends {
			if f.Progress.Next(topic, partition) < end {
				return RebuildFilling
			}
		}
	}
	return RebuildSwapDue
}

func (c command) rebuild() Decision {
	finish := c.task.Command.Finish
	switch {
	case !c.HoldsRows || len(c.Logs) == 0 || !c.State.Exists():
		return c.refuse("only a table that Kafka feeds and a sink holds can be rebuilt")
	case c.RebuildPhase() == RebuildAsked:
		return need(NeedInspection)
	case finish && slices.ContainsFunc(c.State.Outbox, func(m control.Message) bool { return m.Reason == control.ReasonRebuilt }):
		return Decision{Messages: []control.Message{c.answer(control.Done, "the new copy of "+c.Route.Table+" is swapped in already")}}
	case finish && c.RebuildPhase() == NotRebuilding:
		return c.refuse(c.Route.Table + " is not being rebuilt")
	case !c.Evidence.FreshLogs:
		return need(NeedFreshLogs)
	case finish:
		return c.finishRebuild()
	}
	return c.askRebuild()
}

// finishRebuild swaps the new copy in once it has all that Kafka had at the command, unless it is plainly not whole.
func (c command) finishRebuild() Decision {
	unread := c.unread()
	force, oldCopy, newCopy := c.task.Command.Force, c.State.Rebuild.Final, c.State.Tables[""]
	switch {
	case unread > 0 && !force && c.Orders.Held:
		return c.refuse(fmt.Sprintf("%s is stopped, and its new copy lacks %d records that Kafka has; resume it first", c.Route.Table, unread))
	case unread > 0 && !force:
		return need(NeedRecords)
	case c.Evidence.Counts == nil:
		return needCounts(0, oldCopy, newCopy)
	case c.Evidence.Tables == nil:
		return needTables(c.State.SwapNames(c.Dialect))
	}
	had, has := c.Evidence.Counts[oldCopy], c.Evidence.Counts[newCopy]
	noSnapshot := has == 0
	if counted := c.Progress.SnapshotRows; counted != nil {
		noSnapshot = *counted == 0
	}
	var notWhole string
	switch {
	case !c.State.Rebuild.FromSnapshot:
	case noSnapshot && (had < 0 || has < had):
		notWhole = "no row of a snapshot has reached " + c.Route.Table
	case 0 <= has && has < had/2:
		notWhole = "the snapshot of " + c.Route.Table + " does not seem to have ended"
	}
	if notWhole != "" && !force {
		return c.refuse(notWhole + c.bothCounts() + "; ask Debezium for the snapshot and finish once it has ended, or add --force")
	}
	next, steps, summary := c.planSwap()
	if notWhole != "" || unread > 0 {
		next.AddGap("its new copy was swapped in before it was whole")
	}
	return c.conclude(next, steps, summary)
}

// lacking lists what the table has, and a new copy would not.
func (c command) lacking() []string {
	if !c.task.Command.FromSnapshot {
		return slices.Concat(c.State.UnloggedRows(), c.expiredRecords())
	}
	if lost := c.State.LostBySnapshot(); lost != "" {
		return []string{lost}
	}
	return nil
}

// refuseToLose names the way to rebuild that loses nothing, if there is one.
func (c command) refuseToLose(lacking []string) Decision {
	why := fmt.Sprintf("a new copy of %s would lack %s", c.Route.Table, strings.Join(lacking, ", and "))
	if rows := c.Evidence.Counts[c.State.Visible()]; rows >= 0 {
		why += fmt.Sprintf(", so up to %d rows could be lost", rows)
	}
	other := c
	other.task.Command.FromSnapshot = !c.task.Command.FromSnapshot
	switch {
	case len(other.lacking()) > 0:
		return c.refuse(why + "; to rebuild it all the same, keeping the old copy aside, add --force")
	case other.task.Command.FromSnapshot:
		return c.refuse(fmt.Sprintf("%s; run: %s --from-snapshot, or add --force", why, c.report().RebuildCommand()))
	}
	return c.refuse(fmt.Sprintf("%s; run: %s, or add --force", why, c.report().RebuildCommand()))
}

// askRebuild makes the empty copy, which also ends the stops that came before the command.
func (c command) askRebuild() Decision {
	drift := c.caseOfTable()
	var answers []control.Message
	for _, stop := range c.Orders.Stops {
		if stop.Reason == control.ReasonManual || stop.Offset > c.task.Command.Offset {
			continue
		}
		if pending := c.State.Pending; pending != nil && pending.Stop == stop.ID {
			drift.Seen = pending.Sighting
			drift.Latest = c.Progress.Track(pending.StreamID()).Latest
		}
		lifting := c.task
		lifting.Stop = stop
		answers = append(answers, report.Answer(c.Member, lifting, control.Done, "the rebuild ends the stop: "+stop.Summary))
	}
	next, steps, err := catalog.StartRebuild(drift, c.task.Command.FromSnapshot)
	if err != nil {
		return c.refuse(err.Error())
	}
	lacking := c.lacking()
	refused := len(lacking) > 0 && !c.task.Command.Force
	switch {
	case c.Evidence.Counts == nil && (refused || c.task.Command.FromSnapshot):
		return needCounts(0, c.State.Visible())
	case refused:
		return c.refuseToLose(lacking)
	case c.task.Command.FromSnapshot: // which has all that the source has
		next.Rebuild.Snapshot = &catalog.Snapshot{Signal: c.task.Command.ID, Asked: c.task.Command.Time, OldRows: c.Evidence.Counts[c.State.Visible()]}
	default:
		for _, what := range lacking {
			next.AddGap("it was rebuilt without " + what)
		}
	}
	summary := fmt.Sprintf("filling a new copy of %s as %s", c.Route.Table, next.Tables[""])
	if c.task.Command.DryRun {
		return c.conclude(next, steps, summary)
	}
	answer := c.answer(control.Done, summary)
	answer.DDL = c.Dialect.Statements(steps)
	if c.task.Command.FromSnapshot {
		next.Rebuild.Answer = &answer
	} else {
		answers = append(answers, answer)
	}
	d := c.change(next, steps, answers...)
	d.Progress.Control = ""
	d.Progress.Occupied = false
	d.IfBlocked = c.refuseBlocked
	return d
}

// StartFilling moves the offsets for a rebuild that was asked for. The logs must be fresh.
func StartFilling(f Facts) Decision {
	if f.RebuildPhase() != RebuildAsked || len(f.Logs) == 0 {
		return Decision{}
	}
	d := f.change(f.State.Clone(), nil)
	d.ClearNotes = true // those of the old copy; what is still rejected comes again
	d.Progress.At = f.Now.UTC()
	rebuild := d.State.Rebuild
	rebuild.Ends = endsOf(f.Logs)
	for topic := range rebuild.Ends {
		d.Progress.Stream(topic).Rewind()
	}
	d.Progress.Deletes = order.Deletes{}
	d.Progress.Moves = nil
	d.Progress.SnapshotRows = nil
	if rebuild.FromSnapshot {
		d.Progress.SnapshotRows = new(0)
	}
	for _, log := range f.Logs {
		topic := log.Partition.Topic
		stream := d.Progress.Stream(topic)
		stream.TopicID = log.TopicID
		start := log.Start
		switch {
		case rebuild.Late:
		case rebuild.Held:
			start = min(max(start, f.Progress.Next(topic, log.Partition.Number)), log.End)
		case rebuild.FromSnapshot:
			start = log.End
		case start > 0:
			d.State.AddGap("it was rebuilt without " + agedOut(topic))
		}
		stream.Cursors[log.Partition.Number] = &order.Cursor{Next: start}
	}
	if rebuild.Answer != nil {
		if f.Logged(rebuild.Answer.ID) && rebuild.Snapshot != nil { // The warehouse went back in time, so that snapshot may have begun.
			rebuild.Snapshot.Signal = ""
		}
		d.Messages = []control.Message{*rebuild.Answer}
		rebuild.Answer = nil
	}
	return d
}

func endsOf(logs []sources.Log) map[string]map[int32]int64 {
	ends := map[string]map[int32]int64{}
	for _, log := range logs {
		if ends[log.Partition.Topic] == nil {
			ends[log.Partition.Topic] = map[int32]int64{}
		}
		ends[log.Partition.Topic][log.Partition.Number] = log.End
	}
	return ends
}

// Swap puts the new copy in the old one's place, if that is due.
func Swap(f Facts) Decision {
	switch {
	case f.RebuildPhase() != RebuildSwapDue:
		return Decision{}
	case f.Evidence.Counts == nil:
		return needCounts(0, f.State.Visible(), f.State.Tables[""])
	case f.Evidence.Tables == nil:
		return needTables(f.State.SwapNames(f.Dialect))
	}
	next, steps, summary := f.planSwap()
	notice := f.report().Notice(control.ReasonRebuilt, summary)
	notice.DDL = f.Dialect.Statements(steps)
	return f.change(next, steps, notice)
}

// planSwap needs the tables that have the final names, and the counts of both copies, in evidence.
func (f Facts) planSwap() (next *catalog.State, steps []sinks.Step, summary string) {
	next, steps = f.State.FinishRebuild(f.Evidence.Tables, f.Dialect)
	summary = fmt.Sprintf("the new copy of %s is now %s", f.Route.Table, next.Tables[""])
	if f.Evidence.Tables[""] != nil {
		summary += ", and the old one is kept as " + steps[0].NewName
	}
	return next, steps, summary + f.bothCounts()
}

// bothCounts is a clause with the rows of a rebuild's two copies, or empty where the sink cannot count.
func (f Facts) bothCounts() string {
	had, has := f.Evidence.Counts[f.State.Visible()], f.Evidence.Counts[f.State.Tables[""]]
	if had < 0 || has < 0 {
		return ""
	}
	return fmt.Sprintf("; the new copy has %d rows, and the old one %d", has, had)
}
