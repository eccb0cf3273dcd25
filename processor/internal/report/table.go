// Package report is what the gate tells operators: events, offers, health and
// outages. A Table words the messages, with no I/O, and a Publisher logs them.
//
// A message's ID depends on what it says and never on who says it, so that any
// member, of any release, can repeat it with no effect.
package report

import (
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
)

// Table words the messages about one table.
type Table struct {
	Pipeline, Member string
	Route            policy.Route
	// Generation is that of the table's state. A message is logged once in each.
	Generation int
	// CanRepair is set where the source can be read.
	CanRepair bool
}

func digest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return fmt.Sprintf("%x", sum[:8])
}

// about starts a message with no ID.
func (t Table) about(kind control.Type) control.Message {
	m := control.Message{Type: kind, Pipeline: t.Pipeline, Table: t.Route.Table, By: t.Member}
	if t.Route.ID != t.Route.Table {
		m.TableID = t.Route.ID
	}
	return m
}

func (t Table) id(prefix string, identity ...string) string {
	return prefix + "-" + digest(append(identity, t.Pipeline, t.Route.ID)...)
}

// message starts a message whose ID comes from the table, its generation and the identity.
func (t Table) message(kind control.Type, prefix string, identity ...string) control.Message {
	m := t.about(kind)
	m.ID = t.id(prefix, append(identity, strconv.Itoa(t.Generation))...)
	return m
}

// Stop starts the message that holds the table, at a revision of its state.
func (t Table) Stop(reason control.Reason, summary string, revision int) control.Message {
	m := t.message(control.Stop, "stop", string(reason), summary, strconv.Itoa(revision))
	m.Reason = reason
	m.Summary = summary
	return m
}

// Notice tells of something that stops nothing.
func (t Table) Notice(reason control.Reason, summary string, identity ...string) control.Message {
	m := t.message(control.Notice, "notice", append(identity, string(reason), summary)...)
	m.Reason = reason
	m.Summary = summary
	return m
}

// SourceReset tells that a record begins the source's nth epoch.
func (t Table) SourceReset(record control.Origin, epochs int) control.Message {
	summary := fmt.Sprintf("the source's positions started again on %s, as after a failover or a restore", record.Topic)
	m := t.Notice(control.ReasonSourceReset, summary, strconv.Itoa(epochs))
	m.Record = &record
	return m
}

// LastOfKey tells that a new table folds records which may be events, as those of the outbox router are.
func (t Table) LastOfKey() control.Message {
	return t.Notice(control.ReasonLastOfKey, fmt.Sprintf("%s keeps only the last record of each key, and its records are not Debezium's rows. "+
		"If they are events, as from an outbox, `write_mode: append` keeps them all: set it for this table, restart, and run `driftgate table rebuild %s %s`",
		t.Route.Table, control.Quote(t.Pipeline), control.Quote(t.Route.Table)))
}

// Rejected tells of the first bad record of a cause that goes to the dead-letter topic.
func (t Table) Rejected(record control.Origin, cause, text string) control.Message {
	m := t.message(control.Notice, "rejected", cause)
	m.Reason = control.ReasonBadRecord
	m.Action = policy.Reject
	m.Record = &record
	m.Summary = fmt.Sprintf("a record of %s went to the dead-letter topic: %s", t.Route.Table, text)
	m.Choices = []control.Choice{t.offerReplay()}
	return m
}

// Truncated reports the verdict on a truncate.
func (t Table) Truncated(record control.Origin, at schemas.Position, rule policy.Rule) control.Message {
	m := t.message(control.SchemaDrift, "drift", "truncate", record.Topic, fmt.Sprint(at))
	m.Action = rule.Action
	m.Record = &record
	m.Summary = "table " + t.Route.Table + " truncated"
	m.Changes = []control.Change{{Kind: schemas.TableTruncated, Action: rule.Action, Rule: rule.Source}}
	return m
}

// Dropped reports that a DDL record in this table's topic drops the named table.
func (t Table) Dropped(name string, record control.Origin) control.Message {
	t.Route = policy.Route{Table: name, ID: name}
	return t.removed("the source dropped it", record)
}

// TopicDeleted reports that a topic of the table is gone.
func (t Table) TopicDeleted(topic, topicID string) control.Message {
	return t.removed(fmt.Sprintf("its topic %s was deleted", topic), control.Origin{Topic: topicID})
}

func (t Table) removed(how string, identity control.Origin) control.Message {
	m := t.about(control.SchemaDrift)
	m.ID = t.id("drift", "removed", fmt.Sprintf("[%v]", identity))
	m.Action = policy.Log
	m.Summary = fmt.Sprintf("table %s removed: %s; its destination is left alone", t.Route.Table, how)
	m.Changes = []control.Change{{Kind: schemas.TableRemoved, Action: policy.Log, Detail: how}}
	return m
}

// Answer closes a task. Its ID lets a later owner repeat it.
func Answer(member string, task control.Task, outcome control.Outcome, summary string) control.Message {
	command := task.Command
	m := task.Answer(outcome, summary)
	m.By = member
	m.ID = "answer-" + digest(command.Time.UTC().String(), command.Pipeline, task.Stop.ID, task.TableKey(),
		string(outcome), strconv.FormatInt(command.Offset, 10))
	return m
}
