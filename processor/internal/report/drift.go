package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/internal/catalog"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
)

// maxSummarized is how many changes a summary spells out.
const maxSummarized = 3

// Drift reports a verdict on a shape.
func (t Table) Drift(c catalog.Case, v catalog.Verdict) control.Message {
	topic := c.Seen.StreamID()
	v.Findings = slices.DeleteFunc(slices.Clone(v.Findings), func(f catalog.Finding) bool { return f.AsRename && f.Kind == schemas.ColumnAdded })
	changes := make([]control.Change, len(v.Findings))
	identity := []string{topic, strconv.Itoa(len(c.State.Histories[topic]))}
	for i, f := range v.Findings {
		changes[i] = changeOf(f)
		identity = append(identity, string(f.Kind), f.Column(), changes[i].From, changes[i].To, string(f.Action))
		if f.InDestination || f.Kind == schemas.DescriptionChanged {
			identity = append(identity, strconv.Itoa(c.State.Revision)) // these recur with no new history
		}
	}
	m := t.message(control.SchemaDrift, "drift", identity...)
	m.Action = v.Action
	m.Changes = changes
	m.Summary = summarize(t.Route.Table, v)
	m.DDL = c.Dialect.Statements(v.Steps)
	if topic != catalog.FileStream {
		m.Record = &c.Seen.Record
	}
	if v.Action == policy.Reject {
		m.Choices = []control.Choice{t.offerReplay()}
	}
	return m
}

func changeOf(f catalog.Finding) control.Change {
	c := control.Change{Kind: f.Kind, Column: f.Column(), Action: f.Action, Rule: f.Source, RenamedTo: f.RenamedTo, Detail: f.Detail}
	if f.AsRename {
		c.Kind = schemas.ColumnRenamed
	}
	if f.Old != nil {
		c.From = f.Old.Type.String()
	}
	if f.New != nil && f.New.Type.Kind != "" {
		c.To = f.New.Type.String()
	}
	return c
}

// summarize says in one line what decided a verdict.
func summarize(table string, v catalog.Verdict) string {
	var phrases, remarks []string
	var remarked []catalog.Finding
	for _, f := range v.Findings {
		deciding := f.Action.Blocks() == v.Action.Blocks() && (f.Action != policy.Log || v.Action == policy.Log)
		if !deciding || f.Renamed && f.Kind == schemas.ColumnAdded {
			continue
		}
		phrases = append(phrases, phrase(f))
		if len(phrases) <= maxSummarized && f.Action.Blocks() {
			remarked = append(remarked, f)
		}
	}
	for _, f := range remarked {
		for _, remark := range remarksOn(f) {
			if len(phrases) > 1 && f.Column() != "" {
				remark = fmt.Sprintf("'%s': %s", f.Column(), remark)
			}
			remarks = append(remarks, remark)
		}
	}
	if extra := len(phrases) - maxSummarized; extra > 0 {
		phrases = append(phrases[:maxSummarized], fmt.Sprintf("%d more changes", extra))
	}
	text := strings.Join(phrases, ", ") + " on " + table
	switch {
	case len(phrases) == 0:
		return "no change to " + table
	case len(phrases) == 1 && phrases[0] == tableAdded:
		text = "table " + table + " added"
	}
	if v.Late {
		remarks = append(remarks, "a slower partition showed it, after later records were written")
	}
	if len(remarks) > 0 {
		text += " (" + strings.Join(remarks, "; ") + ")"
	}
	return text
}

const tableAdded = "table added"

var typeVerbs = map[schemas.ChangeKind]string{
	schemas.TypeWidened: "widened", schemas.PrecisionRaised: "raised in precision",
	schemas.TypeNarrowed: "narrowed", schemas.TypeChanged: "changed",
}

func phrase(f catalog.Finding) string {
	column := fmt.Sprintf("column '%s'", f.Column())
	switch {
	case f.Renamed || f.AsRename:
		return fmt.Sprintf("%s renamed to '%s'", column, f.RenamedTo)
	case f.Kind == schemas.TableAdded:
		return tableAdded
	case f.Kind == schemas.ColumnAdded:
		return column + " added"
	case f.Kind == schemas.ColumnDropped:
		return column + " dropped"
	case f.Kind == schemas.KeyChanged && !f.InDestination && !f.Action.Blocks():
		return "key changed from " + f.Detail
	case f.Kind == schemas.KeyChanged:
		return "key changed"
	case typeVerbs[f.Kind] != "":
		return fmt.Sprintf("%s %s from %s to %s", column, typeVerbs[f.Kind], f.Old.Type, f.New.Type)
	case f.Source == catalog.Unguarded:
		return fmt.Sprintf("'%s' cannot be kept private", f.Column())
	case f.MayCome:
		return fmt.Sprintf("'%s' is yet to come", f.Column())
	case f.Action.Blocks():
		return "DDL blocked"
	case f.Column() != "":
		return fmt.Sprintf("%s redescribed (%s)", column, f.Detail)
	}
	return f.Detail + " changed"
}

func remarksOn(f catalog.Finding) (remarks []string) {
	switch {
	case f.AsRename:
	case f.Proven:
		remarks = append(remarks, fmt.Sprintf("the source renamed it to '%s'", f.RenamedTo))
	case f.RenamedTo != "":
		remarks = append(remarks, fmt.Sprintf("renamed to '%s'?", f.RenamedTo))
	}
	if f.Replaces != "" {
		remarks = append(remarks, fmt.Sprintf("it may be the excluded or masked '%s' under a new name", f.Replaces))
	}
	if f.Detail != "" {
		remarks = append(remarks, f.Detail)
	}
	return remarks
}
