package cli

import (
	"cmp"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
)

// markup matches what Markdown would not show as it is, or what would mention someone.
var markup = regexp.MustCompile("[\\\\`*_{}\\[\\]<>|~&#!$@]")

// prose makes a text safe in a paragraph or a table's cell.
func prose(text string) string {
	return strings.ReplaceAll(markup.ReplaceAllString(escape(text), `\$0`), "@", "@\u200b")
}

// mostCommentBytes keeps within what GitHub takes as a comment.
const mostCommentBytes = 55_000

// markdown writes a forecast for a pull request's comment, with the tables that would stop first.
func markdown(out io.Writer, o outlook, tables []tableOutlook) {
	var text strings.Builder
	fmt.Fprintf(&text, "### driftgate: %s\n\n%s\n", prose(o.pipeline), prose(o.conclusion(tables)))
	for _, note := range o.Notes {
		fmt.Fprintf(&text, "\n> Note: %s\n", prose(note))
	}
	tables = slices.Clone(tables)
	slices.SortStableFunc(tables, func(a, b tableOutlook) int { return cmp.Compare(b.weight(), a.weight()) })
	for i, t := range tables {
		section := t.markdown()
		if text.Len()+len(section) > mostCommentBytes {
			fmt.Fprintf(&text, "\nThere is no room here for %s; `--json` has all.\n", count(len(tables)-i, "other table"))
			break
		}
		text.WriteString(section)
	}
	_, _ = io.WriteString(out, text.String()) // The exit code tells the outcome even if nobody reads this.
}

func (t tableOutlook) weight() int {
	if t.Action.Blocks() {
		return 2
	}
	return min(len(t.Warnings)+len(t.Doubts), 1)
}

func (t tableOutlook) markdown() string {
	var text strings.Builder
	linef := func(format string, parts ...string) {
		safe := make([]any, len(parts))
		for i, part := range parts {
			safe[i] = prose(part)
		}
		fmt.Fprintf(&text, format+"\n", safe...)
	}
	sql := func(statements []string) {
		if len(statements) == 0 {
			return
		}
		text.WriteString("\n") // An indented block has no fence that a name could close.
		for line := range strings.SplitSeq(strings.Join(statements, ";\n")+";", "\n") {
			text.WriteString("    " + escape(line) + "\n")
		}
	}
	linef("\n#### %s: %s\n\n%s", t.Table, []string{"passes", "passes, with warnings", "would stop"}[t.weight()], t.headline())
	if len(t.Changes) > 0 {
		linef("\n| Change | Column | Type | Verdict | Rule |\n|---|---|---|---|---|")
	}
	for _, c := range t.Changes {
		linef("| %s | %s | %s | %s | %s |", string(c.Kind), c.Column, detailOf(c), string(c.Action), c.Rule)
	}
	sql(t.DDL)
	if a := t.OnceApproved; a != nil {
		linef("\n**Once approved:** %s", a.effects(t.Changes))
		sql(a.DDL)
	}
	for _, choice := range t.waysOut() {
		linef("\n**At the stop,** to %s: %s", choice.Effect, choice.Command)
	}
	for _, w := range t.Warnings {
		linef("\n**Warning:** %s\n- The warehouse would hold: %s", w.Summary, w.Warehouse)
		if w.Advice != "" {
			linef("- What to do: %s", w.Advice)
		}
	}
	for _, d := range t.Doubts {
		linef("\n**Incomplete:** %s\n- To %s: %s", d.Summary, d.Choices[0].Effect, d.Choices[0].Command)
	}
	return text.String()
}
