package cli

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/driftgate/driftgate/processor"
	"github.com/driftgate/driftgate/processor/control"
)

var resultColours = map[control.Result]style{control.Equal: green, control.Mended: green, control.Differs: red, control.Unknown: yellow}

func (p *printer) comparison(c comparison, withValues bool) {
	const indent = "         "
	p.linef("%s %s: %s", styled{resultColours[c.Result], fmt.Sprintf("%-8s", c.Result)}, styled{bold, c.ID}, c.String())
	var rows []row
	for _, d := range c.Examples {
		rows = append(rows, cells(plain, d.Kind, keyText(d.Key), columnsText(d.Columns, withValues)))
	}
	p.table(indent, rows)
	if more := c.Missing + c.Extra + c.Different - int64(len(rows)); more > 0 && len(rows) > 0 {
		p.linef("%s%s", indent, styled{dim, fmt.Sprintf("and %d more", more)})
	}
	if len(c.LeftOut) > 0 {
		p.linef("%s%s", indent, styled{dim, "not compared, since the connector does not send them as the source has them: " + strings.Join(c.LeftOut, ", ")})
	}
	if c.Kept > 0 {
		p.linef("%s%s", indent, styled{dim, "kept on purpose, although the source lacks them: " + count(int(c.Kept), "row")})
	}
}

func keyText(key []processor.Cell) string {
	parts := make([]string, len(key))
	for i, c := range key {
		if parts[i] = c.Column + "=NULL"; c.Source != nil {
			parts[i] = c.Column + "=" + *c.Source
		}
	}
	return strings.Join(parts, " ")
}

func columnsText(columns []processor.Cell, withValues bool) string {
	parts := make([]string, len(columns))
	for i, c := range columns {
		if parts[i] = c.Column; withValues {
			parts[i] += fmt.Sprintf(" is %s, and %s at the source", valueText(c.Warehouse), valueText(c.Source))
		}
	}
	return strings.Join(parts, map[bool]string{false: ", ", true: "; "}[withValues])
}

func valueText(value *string) string {
	if value == nil {
		return "NULL"
	}
	return strconv.Quote(*value)
}

func (p *printer) totals(counts map[control.Result]int, pipeline string, repaired bool) {
	var parts []string
	tables := 0
	for _, r := range []struct {
		result control.Result
		words  string
	}{{control.Equal, "equal"}, {control.Mended, "mended"}, {control.Differs, "different"}, {control.Unknown, "not compared in full"}} {
		if tables += counts[r.result]; counts[r.result] > 0 {
			parts = append(parts, fmt.Sprint(counts[r.result], " ", r.words))
		}
	}
	p.linef("\n%s: %s.", count(tables, "table"), strings.Join(parts, ", "))
	if counts[control.Differs] > 0 && !repaired {
		p.linef("To mend them in place, run: %s", styled{cyan, "driftgate verify " + control.Quote(pipeline) + " --repair"})
	}
}
