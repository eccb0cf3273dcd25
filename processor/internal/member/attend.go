package member

import (
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/internal/executor"
	"github.com/driftgate/driftgate/processor/internal/report"
	"github.com/driftgate/driftgate/processor/policy"
)

const (
	// attendEvery is how often the member retries what has failed or could not begin.
	attendEvery = time.Second
	// countsEvery is how often a mere change of a count is logged.
	countsEvery = 10 * time.Second
)

// attend follows the control topic until the member is closed.
func (m *Member) attend() {
	ticker := time.NewTicker(attendEvery)
	defer ticker.Stop()
	for ticked := true; ; {
		changed, err := m.attendOnce(ticked)
		if err != nil && m.life.Err() == nil {
			m.pipeline.Publisher.Logger.Warn("the control topic cannot be written; trying again", "error", err)
		}
		ticked = false
		select {
		case <-changed:
		case <-m.wakes:
		case <-ticker.C:
			ticked = true
		case <-m.life.Done():
			return
		}
	}
}

// attendOnce does what the control topic's state calls for. What costs more than a look at that waits for a tick.
func (m *Member) attendOnce(ticked bool) (changed <-chan struct{}, err error) {
	var tasks []control.Task
	var due []control.Message
	var joined, first bool
	changed, ready := m.control.View(func(s *control.State) {
		p := s.Pipeline(m.pipeline.Name)
		joined = m.hasJoined(s)
		first = len(p.Members) == 0
		tasks = slices.Clone(p.Tasks)
		due = m.outages.Reports(m.pipeline.Name, m.pipeline.Member, p.Outages)
		if ticked {
			due = append(due, m.staleCounts(p)...)
		}
	})
	switch {
	case !ready:
		return changed, nil
	case !joined:
		return changed, m.join(first)
	}
	answers, ownerless := m.dispatch(tasks)
	if ticked {
		answers = append(answers, m.answerForGoneTables(ownerless)...)
	}
	return changed, m.pipeline.Publisher.Publish(m.life, append(due, answers...)...)
}

func (m *Member) hasJoined(s *control.State) bool {
	_, listed := s.Pipeline(m.pipeline.Name).Members[m.pipeline.Member]
	return listed && m.joined.Load()
}

// join says which policy this member runs and, at a pipeline's first start, which tables there are.
func (m *Member) join(first bool) (err error) {
	p := m.pipeline
	joined := control.Message{Type: control.Joined, Pipeline: p.Name, By: p.Member, Group: p.Group, PolicyHash: p.Policy.Hash()}
	if first && m.topics != nil {
		if joined.Tables, err = m.presentTables(); err != nil {
			return err
		}
	}
	// Those who wait for this wake with the message, so the flag must be up by then.
	m.joined.Store(true)
	err = p.Publisher.Publish(m.life, joined)
	m.joined.Store(err == nil)
	return err
}

func (m *Member) presentTables() (tables []string, err error) {
	topics, err := m.topics(m.life)
	for _, topic := range topics {
		if table, read := m.TableOf(topic); read {
			tables = append(tables, table)
		}
	}
	slices.Sort(tables)
	return slices.Compact(tables), err
}

// dispatch wakes the runners of this member's tables that have a task. It returns
// the answers that need no owner, and the tasks of the tables that it does not own.
func (m *Member) dispatch(tasks []control.Task) (answers []control.Message, others []control.Task) {
	if len(tasks) == 0 {
		return nil, nil
	}
	runners := m.allRunners()
	for _, task := range tasks {
		switch r := runners[task.TableKey()]; {
		case task.Outcome != "":
			answers = append(answers, report.Answer(m.pipeline.Member, task, task.Outcome, task.Summary))
		case r != nil && r.Owned():
			r.Wake()
		case m.solo.Load():
			m.runner(policy.Route{Table: task.Table, ID: task.TableKey()}).Adopt()
		default:
			others = append(others, task)
		}
	}
	return answers, others
}

// answerForGoneTables answers the tasks of tables that can have no owner, since their topics are gone.
func (m *Member) answerForGoneTables(tasks []control.Task) (answers []control.Message) {
	if len(tasks) == 0 || m.topics == nil {
		return nil
	}
	present, err := m.presentTables()
	if err != nil {
		return nil // the source reports the outage
	}
	for _, task := range tasks {
		if slices.Contains(present, task.TableKey()) {
			continue
		}
		outcome, summary := control.Refused, "the pipeline no longer reads a topic of "+task.Table
		if task.Command.Type == control.Prune {
			summary += "; to prune it, stop the members and repeat the command"
		} else if report.IsUnreadTopicStop(task.Stop) && !task.Command.AcceptGap {
			summary = "still stopped: " + task.Stop.Summary + "; to go on, add --accept-gap"
		} else if task.Command.Type == control.Resume && !task.Command.DryRun {
			outcome = control.Done
		}
		answers = append(answers, report.Answer(m.pipeline.Member, task, outcome, summary))
	}
	return answers
}

// staleCounts reports the tables whose logged counts have been out of date for long enough.
func (m *Member) staleCounts(p *control.Pipeline) (reports []control.Message) {
	for id, status := range m.Statuses() {
		if logged := report.LoggedStatus(p, id); onlyCountDiffers(status, logged) && time.Since(logged.Time) >= countsEvery {
			reports = append(reports, status.Health)
		}
	}
	return reports
}

func onlyCountDiffers(status *executor.Status, logged control.Message) bool {
	health := *status.Health.Health
	return !reflect.DeepEqual(health, *logged.Health) && report.SameButCount(health, *logged.Health)
}

// leave publishes the counts that were being held back, unless another member has had the table since.
func (m *Member) leave() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	var due []control.Message
	m.control.View(func(s *control.State) {
		for id, r := range m.allRunners() {
			status, logged := r.Status(), report.LoggedStatus(s.Pipeline(m.pipeline.Name), id)
			if status != nil && onlyCountDiffers(status, logged) && (logged.By == m.pipeline.Member || logged.Time.Before(status.At)) {
				due = append(due, status.Health)
			}
		}
	})
	_ = m.pipeline.Publisher.Publish(ctx, due...) // the next owner publishes them otherwise
}
