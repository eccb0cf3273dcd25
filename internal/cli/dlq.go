package cli

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/driftgate/driftgate/internal/config"
	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/sources"
	"github.com/driftgate/driftgate/sources/kafka"
)

// rejections are the dead letters of one table with one reason.
type rejections struct {
	Table  string `json:"table"`
	Reason string `json:"reason"`
	Count  int    `json:"count"`
	// Unresolved counts the table's dead letters, of any reason, that no replay or later change has settled.
	Unresolved int `json:"table_unresolved"`
	// First and Last are the times of the records, and Records the origins of the first few.
	First   time.Time        `json:"first"`
	Last    time.Time        `json:"last"`
	Records []control.Origin `json:"records"`
}

// tally groups dead letters in the order of their first appearance.
type tally struct {
	limit  int
	groups []*rejections
	byKey  map[[2]string]*rejections
	seen   map[sighting]bool
}

// sighting tells a letter from its repeats: letters are written at least once.
type sighting struct {
	group  *rejections
	origin control.Origin
}

func (t *tally) add(letter sources.DeadLetter) {
	key, at := [2]string{letter.Table, letter.Reason}, letter.Record.Timestamp
	g := t.byKey[key]
	if g == nil {
		g = &rejections{Table: letter.Table, Reason: letter.Reason, First: at, Last: at, Records: []control.Origin{}}
		t.byKey[key], t.groups = g, append(t.groups, g)
	}
	s := sighting{g, control.Origin{Topic: letter.Origin.Topic, Partition: letter.Origin.Number, Offset: letter.Record.Offset}}
	if t.seen[s] {
		return
	}
	t.seen[s] = true
	if g.Count++; len(g.Records) < t.limit {
		g.Records = append(g.Records, s.origin)
	}
	if at.Before(g.First) {
		g.First = at
	} else if at.After(g.Last) {
		g.Last = at
	}
}

func (a *app) dlqListCommand() *cobra.Command {
	var table string
	t := tally{byKey: map[[2]string]*rejections{}, seen: map[sighting]bool{}}
	cmd := &cobra.Command{Use: "list NAME", Short: "List the rejected records, grouped by table and reason"}
	cmd.Flags().StringVar(&table, "table", "*", "only the tables that match this `GLOB`")
	cmd.Flags().IntVar(&t.limit, "records", 3, "how many records of each group to name")
	return a.forPipeline(cmd, func(ctx context.Context, c *config.Config, p *config.Pipeline, _ []string) error {
		if err := t.read(ctx, c, p, table); err != nil {
			return err
		}
		if a.json {
			return a.out.json(orEmpty(t.groups))
		}
		a.out.rejections(p, t.groups)
		return nil
	})
}

func (t *tally) read(ctx context.Context, c *config.Config, p *config.Pipeline, table string) error {
	k, err := connect(ctx, c, nil, kafka.ReadOnly())
	if err != nil {
		return err
	}
	defer k.Close()
	letters, err := k.DeadLetters(p)
	if err != nil {
		return err
	}
	defer letters.Close()
	if err := letters.Read(ctx, func(letter sources.DeadLetter) error {
		if (letter.Pipeline == p.Name || letter.Pipeline == "") && policy.Match(table, letter.Table) {
			t.add(letter)
		}
		return nil
	}); err != nil {
		return err
	}
	return k.View(ctx, func(state *control.State) {
		for id, m := range state.Pipeline(p.Name).Tables {
			for _, g := range t.groups {
				if g.Table == id || g.Table == m.Table {
					g.Unresolved += m.Health.DeadLetters
				}
			}
		}
	})
}

func (p *printer) rejections(pipeline *config.Pipeline, groups []*rejections) {
	if len(groups) == 0 {
		p.linef("%s holds no dead letter of %s.", pipeline.DeadLetterTopic, pipeline.Name)
		return
	}
	rows := []row{cells(bold, "TABLE", "RECORDS", "LAST", "REASON")}
	var tables []*rejections
	listed := map[string]bool{}
	for _, g := range groups {
		rows = append(rows, cells(plain, g.Table, strconv.Itoa(g.Count), g.Last.Format(timeLayout), g.Reason))
		for _, r := range g.Records {
			rows = append(rows, cells(dim, "", "", "", fmt.Sprintf("  %s, partition %d, offset %d", r.Topic, r.Partition, r.Offset)))
		}
		if !listed[g.Table] && g.Table != "" {
			listed[g.Table], tables = true, append(tables, g)
		}
	}
	p.table("", rows)
	p.linef("")
	for _, g := range tables {
		if g.Unresolved == 0 {
			p.linef("%s: all were replayed, superseded or discarded.", g.Table)
		} else {
			p.linef("%s: %d unresolved. Mend the cause, then run %s", g.Table, g.Unresolved,
				styled{cyan, fmt.Sprintf("driftgate dlq replay %s --table %s", pipeline.Name, control.Quote(g.Table))})
		}
	}
}

func (a *app) replayCommand() *cobra.Command {
	command := control.Message{Type: control.Replay}
	cmd := &cobra.Command{Use: "replay NAME", Short: "Try the rejected records again; safe to repeat"}
	cmd.Flags().StringVar(&command.Table, "table", "", "only this `SCHEMA.TABLE`")
	s := a.sender(cmd)
	return a.forPipeline(cmd, func(ctx context.Context, c *config.Config, p *config.Pipeline, _ []string) error {
		return s.send(ctx, c, p, command)
	})
}

func (a *app) discardCommand() *cobra.Command {
	command := control.Message{Type: control.Discard}
	cmd := &cobra.Command{
		Use: "discard NAME", Short: "Give up the rejected records, which are then never replayed",
		Long: "The table then lacks their changes, so it is incomplete until it is verified, rebuilt or accepted.",
	}
	cmd.Flags().StringVar(&command.Table, "table", "", "only this `SCHEMA.TABLE`")
	cmd.Flags().BoolVar(&command.DryRun, "dry-run", false, "say how many would be given up, and change nothing")
	s := a.sender(cmd)
	return a.forPipeline(cmd, func(ctx context.Context, c *config.Config, p *config.Pipeline, _ []string) error {
		return s.send(ctx, c, p, command)
	})
}
