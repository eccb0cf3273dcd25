package report

import (
	"fmt"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/internal/catalog"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
)

// Statement reports the verdict on a table that was renamed to another name, or replaced by the table of another name or a new one.
func (t Table) Statement(kind schemas.ChangeKind, other string, at schemas.Position, rule policy.Rule) control.Message {
	m := t.message(control.SchemaDrift, "drift", string(kind), fmt.Sprint(at), string(rule.Action))
	change := control.Change{Kind: kind, Action: rule.Action, Rule: rule.Source}
	switch {
	case kind == schemas.TableRenamed:
		change.RenamedTo = other
		m.Summary = fmt.Sprintf("table %s renamed to %s", t.Route.Table, other)
	case other == "":
		change.Detail = "it was dropped and created"
		m.Summary = fmt.Sprintf("table %s replaced (%s)", t.Route.Table, change.Detail)
	default:
		change.Detail = other + " has taken its name"
		m.Summary = fmt.Sprintf("table %s replaced (%s)", t.Route.Table, change.Detail)
	}
	m.Action = rule.Action
	m.Changes = []control.Change{change}
	return m
}

// Collision reports that the rows of a record's source table may have the keys of another's.
func (t Table) Collision(seen catalog.Sighting, other catalog.Source) control.Message {
	detail := fmt.Sprintf("%s and %s share the topic %s, and may have the same keys", other, seen.Source, seen.Record.Topic)
	m := t.message(control.SchemaDrift, "drift", "collision", seen.StreamID())
	m.Action = policy.Pause
	m.Record = &seen.Record
	m.Summary = fmt.Sprintf("two source tables would overwrite each other in %s (%s)", t.Route.Table, detail)
	m.Changes = []control.Change{{Kind: schemas.KeyChanged, Action: policy.Pause, Rule: "a row must have one source", Detail: detail}}
	return m
}

// Shadow tells that a table is left out, as the working copy of an online schema change.
func (t Table) Shadow(record control.Origin) control.Message {
	m := t.message(control.SchemaDrift, "drift", "shadow")
	m.Action = policy.Ignore
	m.Record = &record
	m.Summary = "table " + t.Route.Table + " is left out, as the working copy of an online schema change"
	m.Changes = []control.Change{{Kind: schemas.TableAdded, Action: policy.Ignore, Rule: "gh-ost and pt-online-schema-change use such names"}}
	return m
}
