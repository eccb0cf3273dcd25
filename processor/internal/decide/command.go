package decide

import (
	"fmt"
	"slices"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/internal/catalog"
	"github.com/driftgate/driftgate/processor/internal/report"
	"github.com/driftgate/driftgate/sinks"
)

// Command decides on the part of an operator's command that concerns one table.
// Unless it has a Need, the decision answers the task, at once or at the next inspection.
func Command(f Facts, task control.Task) Decision {
	c := command{f, task}
	switch task.Command.Type {
	case control.Resume:
		return c.resume()
	case control.Replay:
		return c.replay()
	case control.Rebuild:
		return c.rebuild()
	case control.Accept:
		return c.accept()
	case control.Verify:
		return c.verify()
	case control.Discard:
		return c.discard()
	case control.Prune:
		return c.prune()
	case control.Remove:
		return c.remove()
	case control.Revoke:
		return c.revoke()
	}
	return c.refuse(fmt.Sprintf("a table's owner cannot carry out a %s", task.Command.Type))
}

// command is a task and the facts that it meets.
type command struct {
	Facts
	task control.Task
}

func (c command) answer(outcome control.Outcome, summary string) control.Message {
	return report.Answer(c.Member, c.task, outcome, summary)
}

func (c command) refuse(why string) Decision {
	return Decision{Kind: Refuse, Messages: []control.Message{c.answer(control.Refused, why)}}
}

func (c command) refuseBlocked(blocked *sinks.BlockedError) Decision { return c.refuse(blocked.Reason) }

// conclude ends the task well: the next state, its DDL and the answer stand or fall together.
func (c command) conclude(next *catalog.State, steps []sinks.Step, summary string, changes ...control.Change) Decision {
	outcome := control.Done
	if c.task.Command.DryRun {
		outcome = control.Planned
	}
	answer := c.answer(outcome, summary)
	answer.Changes = changes
	answer.DDL = c.Dialect.Statements(steps)
	if c.task.Command.DryRun {
		return Decision{Messages: []control.Message{answer}}
	}
	next.Revision++
	d := c.change(next, steps, answer)
	d.IfBlocked = c.refuseBlocked
	if len(changes) > 0 {
		d.Verdict = &answer
	}
	return d
}

func (c command) revoke() Decision {
	for _, d := range c.report().Decisions(c.State) {
		if d.ID == c.task.Command.Decision {
			next := c.State.Clone()
			d.Revoke(next)
			return c.conclude(next, nil, "revoked: "+d.Summary)
		}
	}
	return c.refuse(fmt.Sprintf("%s no longer has the decision %s", c.Route.Table, c.task.Command.Decision))
}

func (c command) replay() Decision {
	replayed := c.Evidence.Replay
	switch {
	case !c.HoldsRows || !c.CanReject:
		return c.refuse("replay needs a sink and a dead-letter topic")
	case slices.ContainsFunc(c.Orders.Stops, func(stop control.Message) bool { return stop.Reason != control.ReasonManual }):
		return c.refuse(c.Route.Table + " is stopped; resume it first")
	case replayed == nil:
		return need(NeedReplay)
	}
	summary := fmt.Sprintf("%d of %d dead letters of %s replayed", replayed.Tried-c.DeadLetters, replayed.Tried, c.Route.Table)
	if c.DeadLetters == 0 {
		return Decision{Messages: []control.Message{c.answer(control.Done, summary)}}
	}
	why := replayed.StillRejected
	if why == "" {
		why = "the dead-letter topic no longer has them"
	}
	return c.refuse(fmt.Sprintf("%s; %d are still rejected: %s; if that cannot change, the table stays behind its source; %s",
		summary, c.DeadLetters, why, c.report().Mending(c.State)))
}
