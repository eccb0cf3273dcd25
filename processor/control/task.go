package control

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/processor/policy"
)

// Task is the part of a command that concerns one stop or one table.
type Task struct {
	Command Message
	// Stop is the stop to resolve. It is zero unless the command is a Resume that found one.
	Stop Message
	// Table and TableID are as in Message.
	Table, TableID string
	// Outcome and Summary are set when the log alone settles the task, so that
	// any member can answer. Otherwise the table's owner must.
	Outcome Outcome
	Summary string
}

// TableKey returns the name of the task's table in the bookkeeping.
func (t Task) TableKey() string { return cmp.Or(t.TableID, t.Table) }

// Answer returns the message that closes the task.
func (t Task) Answer(outcome Outcome, summary string) Message {
	return Message{
		Type: Answer, Pipeline: t.Command.Pipeline, Table: t.Table, TableID: t.TableID,
		Command: &t.Command.Offset, Stop: t.Stop.ID, Reason: t.Stop.Reason, Drift: t.Stop.Drift,
		Outcome: outcome, Summary: summary,
	}
}

func (t Task) answeredBy(m Message) bool {
	return t.Command.Offset == *m.Command && t.Stop.ID == m.Stop && t.TableKey() == m.TableKey()
}

func settled(m Message, outcome Outcome, summary string) []Task {
	return []Task{{Command: m, Table: m.Table, Outcome: outcome, Summary: summary}}
}

// command takes in a command and splits it into tasks.
func (p *Pipeline) command(m Message) []Task {
	switch m.Type {
	case Pause:
		p.Stops = append(p.Stops, manualStop(m))
		return settled(m, Done, "paused")
	case Resume:
		return p.resume(m)
	case Allow:
		m.ID, m.Table = cmp.Or(m.ID, fmt.Sprintf("allow-%d", m.Offset)), cmp.Or(m.Table, "*")
		p.Allowances = append(p.Allowances, m)
		p.forgetExpired(m.Time)
		return settled(m, Done, "allowed as "+m.ID)
	case Revoke:
		return p.revoke(m)
	case Replay, Discard:
		tasks := p.forTables(m, func(h *Health) bool { return h.DeadLetters > 0 })
		if len(tasks) == 0 {
			return settled(m, Done, "no dead letter is left to "+string(m.Type))
		}
		return tasks
	case Rebuild, Accept, Verify, Prune, Remove:
		tasks := p.forTables(m, func(*Health) bool { return true })
		if len(tasks) == 0 && m.Type == Verify && m.Table != "" {
			// A table that has had no record has no status, and is the one most in need of a repair.
			return []Task{{Command: m, Table: m.Table}}
		}
		if len(tasks) == 0 {
			return settled(m, Refused, fmt.Sprintf("the pipeline has no table %s; `driftgate pipeline show` lists them", m.Table))
		}
		return tasks
	}
	return settled(m, Refused, m.Summary)
}

func manualStop(m Message) Message {
	stop := Message{
		V: Version, Type: Stop, ID: fmt.Sprintf("pause-%d", m.Offset), Pipeline: m.Pipeline, Table: m.Table,
		By: m.By, Offset: m.Offset, Time: m.Time, Groups: m.Groups,
		Reason: ReasonManual, Action: policy.Pause, Scope: policy.ScopePipeline,
		Summary: "paused by " + cmp.Or(m.By, "an operator"),
		Choices: []Choice{{Command: Resolution{}.CommandLine(m.Pipeline, m.Table), Effect: "go on"}},
	}
	if m.Table != "" {
		stop.Scope, stop.Summary = policy.ScopeTable, m.Table+" "+stop.Summary
	}
	if m.Summary != "" {
		stop.Summary += ": " + m.Summary
	}
	return stop
}

func (p *Pipeline) forTables(m Message, wanted func(*Health) bool) []Task {
	var tasks []Task
	for _, status := range p.tablesNamed(m.Table) {
		if wanted(status.Health) {
			tasks = append(tasks, Task{Command: m, Table: status.Table, TableID: status.TableID})
		}
	}
	return tasks
}

func (p *Pipeline) revoke(m Message) []Task {
	if i := slices.IndexFunc(p.Allowances, func(a Message) bool { return a.ID == m.Decision }); i >= 0 {
		p.Allowances = slices.Delete(p.Allowances, i, i+1)
		return settled(m, Done, "revoked "+m.Decision)
	}
	tasks := p.forTables(m, func(h *Health) bool {
		return slices.ContainsFunc(h.Decisions, func(d Decision) bool { return d.ID == m.Decision })
	})
	if len(tasks) == 0 {
		return settled(m, Refused, fmt.Sprintf("no standing decision has the id %q; `driftgate pipeline show` lists them", m.Decision))
	}
	return tasks
}

// Targets returns the open stops that a Resume would touch if it were logged
// now. It fails if the command makes choices and could mean several tables.
func (p *Pipeline) Targets(resume Message) ([]Message, error) {
	stops := slices.DeleteFunc(slices.Clone(p.Stops), func(stop Message) bool {
		otherTable := resume.Table != "" && resume.Table != stop.Table && resume.Table != stop.TableID
		return otherTable || len(resume.Stops) > 0 && !slices.Contains(resume.Stops, stop.ID)
	})
	if resume.plain() {
		return stops, nil
	}
	if resume.All && (resume.Accept || len(resume.Columns()) == 0) {
		return stops, nil
	}
	// Choices are meant for the stops that they can resolve, if there are any.
	if meant := slices.DeleteFunc(slices.Clone(stops), func(stop Message) bool { return !resume.suits(stop) }); len(meant) > 0 {
		stops = meant
	}
	var tables []string
	for _, stop := range stops {
		if key := stop.TableKey(); key != "" && !slices.Contains(tables, key) {
			tables = append(tables, key)
		}
	}
	if len(tables) > 1 && !resume.All {
		return nil, fmt.Errorf("several tables are stopped (%s); name one with --table, or add --all", strings.Join(tables, ", "))
	}
	return stops, nil
}

// suits reports whether the choices are of the sort that resolves a stop.
func (r Resolution) suits(stop Message) bool {
	switch columns := r.Columns(); {
	case len(columns) > 0:
		return slices.ContainsFunc(stop.Changes, func(c Change) bool { return slices.Contains(columns, c.Column) })
	case r.Reject || r.RejectAll:
		return stop.Reason == ReasonBadRecord
	case r.Restart:
		return stop.Reason == ReasonStateLost
	case r.AcceptGap:
		return stop.Reason == ReasonDataGap
	case r.Accept || r.Rekey || r.Truncate:
		return stop.Reason == ReasonSchemaDrift
	}
	return stop.Reason != ReasonManual
}

func (p *Pipeline) resume(m Message) []Task {
	stops, err := p.Targets(m)
	switch {
	case err != nil:
		return settled(m, Refused, err.Error())
	case len(stops) == 0 && m.Table != "" && len(p.Stops) > 0 && len(m.Stops) == 0:
		return settled(m, Refused, fmt.Sprintf("%s has no stop of its own; `driftgate pipeline show` lists the open ones", m.Table))
	case len(stops) == 0:
		return p.settleLate(m)
	}
	p.Choices[m.Offset] = m.choices()
	tasks := make([]Task, len(stops))
	for i, stop := range stops {
		tasks[i] = Task{Command: m, Stop: stop, Table: stop.Table, TableID: stop.TableID}
		tasks[i].Outcome, tasks[i].Summary = settle(m, stop)
		p.refuseIfRivalled(&tasks[i])
	}
	return tasks
}

// isOwnerless reports whether a stop ends with no work by a table's owner.
func isOwnerless(stop Message) bool {
	return stop.Reason == ReasonManual || stop.Reason == ReasonVersion || stop.Table == ""
}

// settle gives the outcome of a resume where no warehouse is needed for it.
func settle(m, stop Message) (Outcome, string) {
	ownerless := isOwnerless(stop)
	switch {
	case m.Park && stop.Table == "":
		return Refused, "this stop is not of one table, so it cannot be parked"
	case stop.Reason == ReasonVersion && !m.Force:
		return Refused, stop.Summary + ", or add --force"
	case stop.Reason == ReasonManual && len(m.Columns()) > 0 && !m.All:
		return Refused, "no open stop is about " + strings.Join(m.Columns(), ", ") + "; to end the pause, resume with no choice"
	case m.DryRun && (m.Park || ownerless):
		return Planned, "no DDL is needed"
	case m.Park:
		return Parked, stop.Table + " stays stopped, and the other tables go on"
	case ownerless:
		return Done, "resumed"
	}
	return "", ""
}
