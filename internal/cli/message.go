package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
)

func actionCell(action policy.Action) styled {
	switch {
	case action == policy.Pause:
		return styled{yellow, string(action)}
	case action.Blocks():
		return styled{red, string(action)}
	}
	return styled{green, string(action)}
}

func (p *printer) changes(indent string, changes []control.Change) {
	var rows []row
	for _, c := range changes {
		rows = append(rows, append(cells(plain, string(c.Kind), c.Column, detailOf(c)), actionCell(c.Action), styled{dim, c.Rule}))
	}
	p.table(indent, rows)
}

func detailOf(c control.Change) string {
	detail := cmp.Or(c.From, c.To)
	if c.From != "" && c.To != "" && c.From != c.To {
		detail = c.From + " -> " + c.To
	}
	if guessed := c.Kind == schemas.ColumnDropped; c.RenamedTo != "" && guessed {
		detail += fmt.Sprintf(", perhaps renamed to '%s'", c.RenamedTo)
	} else if c.RenamedTo != "" {
		detail = strings.TrimPrefix(detail+fmt.Sprintf(", renamed to '%s'", c.RenamedTo), ", ")
	}
	if c.Detail != "" {
		detail = strings.TrimPrefix(detail+"; "+c.Detail, "; ")
	}
	return detail
}

func (p *printer) ddl(indent string, statements []string) {
	for _, statement := range statements {
		for line := range strings.SplitSeq(strings.TrimSuffix(statement, ";")+";", "\n") {
			p.linef("%s%s", indent, styled{dim, line})
		}
	}
}

func stopLine(stop control.Message) string { return fmt.Sprintf("%s: %s", stop.Reason, stop.Summary) }

// stop explains a stop and its ways out.
func (p *printer) stop(indent string, stop control.Message) {
	p.linef("%s%s", indent, styled{actionCell(stop.Action).style, stopLine(stop)})
	indent += "  "
	p.linef("%s%s", indent, styled{dim, fmt.Sprintf("%s, since %s, holds the %s", stop.ID, stop.Time.Local().Format(timeLayout), cmp.Or(stop.Scope, policy.ScopePipeline))})
	if r := stop.Record; r != nil {
		p.linef("%sat topic %s, partition %d, offset %d", indent, r.Topic, r.Partition, r.Offset)
	}
	p.changes(indent, stop.Changes)
	for _, choice := range stop.Choices {
		p.linef("%s%s", indent, styled{cyan, choice.Command})
		p.linef("%s    %s", indent, choice.Effect)
		p.ddl(indent+"    ", choice.DDL)
	}
}

const timeLayout = "2006-01-02 15:04:05 MST"

// exitCodeOf gives the exit code for work that these stops hold.
func exitCodeOf(stops ...control.Message) int {
	code := exitDone
	for _, stop := range stops {
		if code = exitPaused; stop.Action == policy.Fail {
			return exitFailed
		}
	}
	return code
}
