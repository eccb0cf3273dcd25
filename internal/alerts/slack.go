package alerts

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/processor/control"
)

const (
	// slackAlerts keeps a message under Slack's 50 blocks, and slackChanges an alert readable.
	slackAlerts  = 10
	slackChanges = 10
	// slackTextBytes is under the 3,000 characters of a block's text.
	slackTextBytes = 2900
	// slackNoticeBytes is more than a notification shows.
	slackNoticeBytes = 400
	// slackMessageBytes is under the size from which Slack refuses a whole message.
	slackMessageBytes = 12_000
)

// slackMessage has names only in rich text elements, which Slack never reads as
// markup, and in the notification's text, which is escaped.
type slackMessage struct {
	Text   string       `json:"text"`
	Markup bool         `json:"mrkdwn"`
	Blocks []slackBlock `json:"blocks"`
}

type slackBlock struct {
	Type     string       `json:"type"`
	Elements []slackBlock `json:"elements,omitempty"`
	Text     string       `json:"text,omitempty"`
	Style    slackStyle   `json:"style,omitzero"`
}

type slackStyle struct {
	Bold   bool `json:"bold,omitempty"`
	Italic bool `json:"italic,omitempty"`
}

var (
	slackEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")
	headlines    = map[Event]string{
		Pause: "paused", Fail: "failed", Reject: "is rejecting records", Resume: "resumed", Retention: "will soon lose records to retention",
		Silent: "has a silent connector", SilenceEnded: "is no longer silent",
		Diverged: "has a table that differs from its source", Repaired: "has mended a table", Equal: "has a table that is equal again",
	}
)

// slackBody shows as many alerts in full as fit.
func slackBody(group []Alert) (body []byte, err error) {
	for full := min(len(group), slackAlerts); ; full-- {
		if body, err = json.Marshal(slackMessageOf(group, full)); len(body) <= slackMessageBytes || full == 0 {
			return body, err
		}
	}
}

func slackMessageOf(group []Alert, full int) slackMessage {
	text := headline(group[0]) + ": " + group[0].Summary
	if len(group) > 1 {
		text = fmt.Sprintf("%d alerts. %s", len(group), text)
	}
	message := slackMessage{Text: slackEscaper.Replace(clip(text, slackNoticeBytes))}
	for _, a := range group[:full] {
		message.Blocks = append(message.Blocks, slackAlert(a))
	}
	if len(group) > full {
		message.Blocks = append(message.Blocks, slackRest(group[full:]))
	}
	return message
}

func headline(a Alert) string {
	if a.Event == Resume && a.Table != "" {
		return a.Pipeline + " resumed " + a.Table
	}
	return a.Pipeline + " " + headlines[a.Event]
}

func slackAlert(a Alert) slackBlock {
	lines := []string{"", fmt.Sprintf("%s: %s", a.Reason, a.Summary)}
	for _, c := range a.Changes[:min(len(a.Changes), slackChanges)] {
		if c.Column != "" {
			lines = append(lines, fmt.Sprintf("• %s: %s → %s (%s)", c.Column, cmp.Or(c.From, "absent"), cmp.Or(c.To, "absent"), c.Kind))
		}
	}
	if extra := len(a.Changes) - slackChanges; extra > 0 {
		lines = append(lines, fmt.Sprintf("• and %d more", extra))
	}
	parts := []slackBlock{section(
		run(headline(a), slackStyle{Bold: true}), run(strings.Join(lines, "\n"), slackStyle{}),
		run("\n"+cmp.Or(a.Drift, a.Stop, a.ID), slackStyle{Italic: true}),
	)}
	switch {
	case len(a.Command) > slackTextBytes: // a cut command would do something else
		parts = append(parts, code(showCommand(a)))
	case a.Command != "":
		parts = append(parts, section(run("To "+a.Choices[0].Effect+":", slackStyle{})), code(a.Command))
	}
	return slackBlock{Type: "rich_text", Elements: parts}
}

func slackRest(rest []Alert) slackBlock {
	var names []string
	for _, a := range rest {
		names = append(names, fmt.Sprintf("%s (%s)", cmp.Or(a.Table, a.Pipeline), a.Event))
	}
	return slackBlock{Type: "rich_text", Elements: []slackBlock{
		section(run(fmt.Sprintf("And %d more: ", len(rest)), slackStyle{Bold: true}), run(clip(strings.Join(slices.Compact(names), ", "), slackTextBytes/3), slackStyle{})),
		code(showCommand(rest[0])),
	}}
}

func showCommand(a Alert) string { return "driftgate pipeline show " + control.Quote(a.Pipeline) }

func run(text string, style slackStyle) slackBlock {
	return slackBlock{Type: "text", Text: clip(text, slackTextBytes), Style: style}
}

func section(runs ...slackBlock) slackBlock {
	return slackBlock{Type: "rich_text_section", Elements: runs}
}

func code(text string) slackBlock {
	return slackBlock{Type: "rich_text_preformatted", Elements: []slackBlock{run(text, slackStyle{})}}
}

func clip(text string, most int) string {
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most], "") + "…"
}
