package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/driftgate/driftgate/processor"
	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
)

// outlook is a forecast as the command reports it.
type outlook struct {
	processor.Forecast
	pipeline string
	// approval is the id of the one that was logged, if any, and until when it ends.
	approval string
	until    time.Time
}

// tableOutlook is one table's entry in the JSON output.
type tableOutlook struct {
	processor.TableForecast
	// OnceApproved is set for a table that would stop, and would pass after --approve.
	OnceApproved *onceApproved `json:"once_approved,omitempty"`
	Approval     string        `json:"approval,omitempty"`
}

type onceApproved struct {
	Changes []control.Change `json:"changes"`
	DDL     []string         `json:"ddl"`
}

func (o outlook) tables() []tableOutlook {
	tables := []tableOutlook{}
	for _, t := range o.Tables {
		table := tableOutlook{TableForecast: t, Approval: o.approval}
		at := slices.IndexFunc(o.Approved, func(other processor.TableForecast) bool { return other.TableKey() == t.TableKey() })
		if t.Action.Blocks() && at >= 0 && !o.Approved[at].Action.Blocks() {
			table.OnceApproved = &onceApproved{o.Approved[at].Changes, orEmpty(o.Approved[at].DDL)}
		}
		tables = append(tables, table)
	}
	return tables
}

func (r *rehearser) print(o outlook) error {
	tables := o.tables()
	for _, note := range o.Notes {
		r.errOut.linef("%s %s", styled{yellow, "note:"}, note)
	}
	switch {
	case r.json:
		if err := r.out.json(tables); err != nil {
			return err
		}
	case r.markdown:
		markdown(r.out, o, tables)
	default:
		for _, t := range tables {
			r.out.outlook(t)
		}
		r.out.linef("%s", o.conclusion(tables))
	}
	if slices.ContainsFunc(tables, func(t tableOutlook) bool { return t.Action.Blocks() }) {
		return exitWith(exitPaused)
	}
	return nil
}

// conclusion is the verdict on the whole migration.
func (o outlook) conclusion(tables []tableOutlook) string {
	var stopped, approvable, warnings int
	for _, t := range tables {
		if warnings += len(t.Warnings) + len(t.Doubts); t.Action.Blocks() {
			stopped++
		}
		if t.OnceApproved != nil {
			approvable++
		}
	}
	text := "It passes"
	switch {
	case len(tables) == 0:
		return fmt.Sprintf("It passes: nothing changes in the %s that %s reads.", count(o.Read, "table"), o.pipeline)
	case stopped > 0:
		text = "It would stop " + count(stopped, "table")
	}
	if warnings > 0 {
		text += ", with " + count(warnings, "warning")
	}
	switch {
	case o.approval != "":
		return fmt.Sprintf("%s. %s approved as %s, until %s.", text, count(len(o.Approval), "change"), o.approval, o.until.Local().Format(timeLayout))
	case approvable == stopped && stopped > 0:
		return text + ". To let it pass, run this check again with --approve, where Kafka is in reach."
	case approvable > 0:
		return fmt.Sprintf("%s. With --approve, %d would pass.", text, approvable)
	}
	return text + "."
}

// headline is a table's verdict in words.
func (t tableOutlook) headline() string {
	if t.Summary == "" {
		return "its records show no change"
	}
	return t.Summary
}

// waysOut are those of a stop that no approval lets through.
func (t tableOutlook) waysOut() []control.Choice {
	if t.OnceApproved != nil {
		return nil
	}
	return t.Choices[:min(len(t.Choices), 2)]
}

// effects words what an approval would do in the place of each stop.
func (a onceApproved) effects(blocked []control.Change) string {
	var effects []string
	for _, c := range a.Changes {
		if !slices.ContainsFunc(blocked, func(b control.Change) bool { return b.Action.Blocks() && b.Column == c.Column && b.Kind == c.Kind }) {
			continue
		}
		if c.Kind == schemas.ColumnDropped && c.Action == policy.Apply {
			effects = append(effects, fmt.Sprintf("rename '%s' to '%s'", c.Column, c.RenamedTo))
		} else if c.Column != "" {
			effects = append(effects, fmt.Sprintf("%s '%s'", c.Action, c.Column))
		} else {
			effects = append(effects, fmt.Sprintf("%s %s", c.Action, c.Kind))
		}
	}
	return cmp.Or(strings.Join(effects, ", "), "apply")
}

func (p *printer) outlook(t tableOutlook) {
	const indent = "        "
	verdict := t.Message
	verdict.Summary = t.headline()
	p.verdict(verdict)
	if a := t.OnceApproved; a != nil {
		p.linef("%s%s %s", indent, styled{cyan, "once approved:"}, a.effects(t.Changes))
		p.ddl(indent+"  ", a.DDL)
	}
	for _, choice := range t.waysOut() {
		p.linef("%sat the stop, to %s: %s", indent, choice.Effect, styled{cyan, choice.Command})
	}
	for _, w := range t.Warnings {
		p.linef("%s%s %s", indent, styled{yellow, "warning:"}, w.Summary)
		p.linef("%s  the warehouse would hold: %s", indent, w.Warehouse)
		if w.Advice != "" {
			p.linef("%s  what to do: %s", indent, w.Advice)
		}
	}
	for _, d := range t.Doubts {
		p.linef("%s%s %s", indent, styled{yellow, "incomplete:"}, d.Summary)
		p.linef("%s  to %s: %s", indent, d.Choices[0].Effect, styled{cyan, d.Choices[0].Command})
	}
	p.linef("")
}
