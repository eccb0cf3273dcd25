package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/driftgate/driftgate/internal/config"
	"github.com/driftgate/driftgate/internal/heartbeat"
	"github.com/driftgate/driftgate/internal/status"
	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/sources/kafka"
)

// details is what `pipeline show` reports.
type details struct {
	status.Pipeline
	// PolicyHash and Policies are those of the configuration that this command read.
	PolicyHash string            `json:"policy_hash"`
	Policies   []policy.Table    `json:"policies"`
	Allowances []control.Message `json:"allowances"`
	// Unmatched lists the settings whose table name matches none, as a misspelt one does.
	Unmatched []string `json:"unmatched_settings,omitempty"`
}

func (a *app) showCommand() *cobra.Command {
	var table string
	cmd := &cobra.Command{Use: "show NAME", Short: "Show each table's policy, and the open stops with their ways out"}
	cmd.Flags().StringVar(&table, "table", "", "also list every rule of this `SCHEMA.TABLE`, and the setting that gave it")
	return a.forPipeline(cmd, func(ctx context.Context, c *config.Config, p *config.Pipeline, _ []string) error {
		d, err := detailsOf(ctx, c, p)
		if err != nil {
			return err
		}
		if a.json {
			if table != "" {
				d.Policies = []policy.Table{p.For(table)}
			}
			return a.out.json(d)
		}
		a.out.details(d)
		if table != "" {
			a.out.rules(p.For(table))
		}
		return nil
	})
}

func detailsOf(ctx context.Context, c *config.Config, p *config.Pipeline) (d details, err error) {
	k, err := connect(ctx, c, nil, kafka.ReadOnly())
	if err != nil {
		return d, err
	}
	defer k.Close()
	ctx, cancel := context.WithTimeout(ctx, reachTimeout)
	defer cancel()
	d = details{PolicyHash: p.Hash(), Policies: []policy.Table{}, Allowances: []control.Message{}}
	if d.Pipeline, err = k.Status(ctx, p); err != nil {
		return d, err
	}
	var names []string
	for _, t := range d.Tables {
		d.Policies, names = append(d.Policies, p.For(t.Name)), append(names, t.Name)
	}
	d.Unmatched = p.Unmatched(names)
	err = k.View(ctx, func(state *control.State) {
		for _, allowance := range state.Pipeline(p.Name).Allowances {
			if allowance.Until.After(time.Now()) {
				d.Allowances = append(d.Allowances, allowance)
			}
		}
	})
	return d, err
}

func (p *printer) details(d details) {
	p.linef("%s  %s  %s -> %s, %s", styled{bold, d.Name}, stateCell(d.Status), d.Source, d.Destination, count(len(d.Members), "member"))
	for _, outage := range d.Outages {
		p.linef("  %s cannot reach the %s: %s", outage.Member, outage.Component, outage.Summary)
	}
	for _, silence := range d.Silences {
		p.linef("  %s; %s", silence, heartbeat.Advice)
	}
	for _, note := range groupNotes(d.Pipeline) {
		p.linef("  %s", note)
	}
	if slices.ContainsFunc(d.Members, func(m status.Member) bool { return m.PolicyHash != "" && m.PolicyHash != d.PolicyHash }) {
		p.linef("  %s", styled{yellow, "a running member has another policy than this file, whose policy is shown"})
	}
	p.linef("")
	p.tables(d)
	p.decisions(d)
	if len(d.Stops) > 0 {
		p.heading("Open stops")
	}
	for _, stop := range d.Stops {
		p.stop("  ", stop)
	}
}

func (p *printer) tables(d details) {
	if len(d.Tables) == 0 {
		p.linef("No topic matches yet.")
		return
	}
	rows := []row{cells(bold, "TABLE", "DESTINATION", "STATUS", "LAG", "MODE", "WRITES")}
	for i, t := range d.Tables {
		effective := d.Policies[i]
		r := append(cells(plain, t.ID, cmp.Or(t.Destination, "-")), stateCell(t.Status))
		notes := departures(effective)
		if t.DeadLetters > 0 {
			notes = append(notes, count(t.DeadLetters, "dead letter"))
		}
		if t.Rebuilding {
			notes = append(notes, "being rebuilt")
		}
		if verified := t.Verified(); verified != "" {
			notes = append(notes, verified)
		}
		rows = append(rows, append(r, cells(plain,
			strconv.FormatInt(t.Lag, 10), string(effective.Mode), string(effective.WriteMode), strings.Join(append(notes, t.Incomplete...), "; "))...))
	}
	p.table("", rows)
	if len(d.Unmatched) > 0 {
		p.linef("%s", styled{yellow, "No table matches " + strings.Join(d.Unmatched, ", ")})
	}
}

// departures lists where a table's policy is not its plain mode.
func departures(t policy.Table) (notes []string) {
	mode := policy.Policy{Settings: policy.Settings{Mode: t.Mode}}.For(t.Name)
	note := func(differs bool, key string, value any) {
		if differs {
			notes = append(notes, fmt.Sprintf("%s: %v", key, value))
		}
	}
	for _, kind := range policy.Kinds() {
		note(t.Rules[kind].Action != mode.Rules[kind].Action, string(kind), t.Rules[kind].Action)
	}
	note(t.OnBadRecord != mode.OnBadRecord, "on_bad_record", t.OnBadRecord)
	note(t.PauseScope != mode.PauseScope, "pause_scope", t.PauseScope)
	note(t.Nested.Objects != mode.Nested.Objects, "objects", t.Nested.Objects)
	note(t.Nested.Arrays != mode.Nested.Arrays, "arrays", t.Nested.Arrays)
	for _, field := range slices.Sorted(maps.Keys(t.Nested.Fields)) {
		note(true, field, t.Nested.Fields[field])
	}
	for _, from := range slices.Sorted(maps.Keys(t.Renames)) {
		note(true, "renames", from+"="+t.Renames[from])
	}
	note(len(t.Excluded) > 0, "exclude_columns", strings.Join(t.Excluded, ", "))
	note(len(t.Masked) > 0, "mask_columns", strings.Join(t.Masked, ", "))
	note(t.Shards != "", "shards", t.Shards)
	note(t.Locked, "lock_policy", t.Locked)
	return notes
}

func (p *printer) decisions(d details) {
	var rows []row
	for _, a := range d.Allowances {
		rows = append(rows, cells(plain, a.ID, a.Table, strings.TrimPrefix(a.Summary+": "+describeRules(a), ": ")+", by "+cmp.Or(a.By, "an operator")))
		for _, c := range a.Approved {
			rows = append(rows, cells(plain, "", c.Table, strings.Join(strings.Fields(fmt.Sprintf("%s %s %s: %s", c.Kind, c.Column, detailOf(c.Change), c.Action)), " ")))
		}
	}
	for _, t := range d.Tables {
		for _, decision := range t.Decisions {
			rows = append(rows, cells(plain, decision.ID, t.ID, decision.Summary))
		}
	}
	if len(rows) > 0 {
		p.heading(fmt.Sprintf("Standing decisions (take one back with `driftgate pipeline revoke %s ID`)", d.Name))
		p.table("  ", rows)
	}
}

func (p *printer) rules(t policy.Table) {
	p.heading("Rules of " + t.Name)
	var rows []row
	for _, kind := range policy.Kinds() {
		rows = append(rows, row{{plain, string(kind)}, actionCell(t.Rules[kind].Action), {dim, t.Rules[kind].Source}})
	}
	p.table("  ", rows)
}
