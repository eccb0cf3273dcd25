package cli

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/driftgate/driftgate/internal/clients"
	"github.com/driftgate/driftgate/internal/config"
	"github.com/driftgate/driftgate/processor"
	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/registry"
	"github.com/driftgate/driftgate/sinks"
)

// pruner is one run of `driftgate table prune`.
type pruner struct {
	*sender
	table     string
	olderThan time.Duration
	yes       bool
}

func (a *app) pruneCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "prune NAME", Short: "List the old copies and columns that rebuilds and migrations have left; with --yes, drop them",
		Example: "  driftgate table prune shop --older-than 720h --yes",
	}
	r := &pruner{sender: a.sender(cmd)}
	cmd.Flags().StringVar(&r.table, "table", "*", "only those of the tables that match this `GLOB`")
	cmd.Flags().DurationVar(&r.olderThan, "older-than", 0, "only those that are known to have been set aside this long ago")
	cmd.Flags().BoolVar(&r.yes, "yes", false, "drop them, with their values")
	return a.forPipeline(cmd, r.run)
}

// pruning is the JSON output.
type pruning struct {
	Leftovers []processor.Leftover `json:"leftovers"`
	Answers   []control.Message    `json:"answers"`
}

func (r *pruner) run(ctx context.Context, c *config.Config, p *config.Pipeline, _ []string) error {
	if r.olderThan < 0 {
		return usagef("--older-than cannot be below zero")
	}
	p.ExcludeTables = nil // Their old copies are there all the same.
	k, err := connect(ctx, c, nil)
	if err != nil {
		return err
	}
	defer k.Close()
	leftovers, err := r.list(ctx, c, p, k)
	if err != nil {
		return err
	}
	if !r.json {
		r.print(leftovers)
	}
	var all outcome
	if r.yes {
		byTable := map[string][]string{}
		for _, l := range leftovers {
			byTable[l.Table] = append(byTable[l.Table], l.Name)
		}
		for _, table := range slices.Sorted(maps.Keys(byTable)) {
			o, err := r.carryOut(ctx, c, p, k, control.Message{Type: control.Prune, Table: table, Leftovers: byTable[table]})
			if err != nil {
				return err
			}
			all.Answers = append(all.Answers, o.Answers...)
		}
	}
	if !r.json {
		r.printAnswers(all)
	} else if err := r.out.json(pruning{orEmpty(leftovers), orEmpty(all.Answers)}); err != nil {
		return err
	}
	return exitWith(all.exitCode())
}

func (r *pruner) list(ctx context.Context, c *config.Config, p *config.Pipeline, k *clients.Cluster) (leftovers []processor.Leftover, err error) {
	err = r.withGate(ctx, c, p, k, clients.Inspect, func(gate *processor.Gate, sink sinks.Sink) error {
		stored, err := sink.Checkpoints(ctx, p.Name)
		var matched bool
		for i := 0; err == nil && i < len(stored); i++ {
			if route, read := p.Route(stored[i].Table); read && (policy.Match(r.table, route.Table) || r.table == route.ID) {
				var found []processor.Leftover
				found, err = gate.Leftovers(ctx, stored[i].Table)
				leftovers, matched = append(leftovers, found...), true
			}
		}
		if err == nil && !matched && r.table != "*" {
			return usagef("no table of %s matches %s; `driftgate pipeline show %[1]s` lists them", p.Name, r.table)
		}
		return err
	})
	return slices.DeleteFunc(leftovers, func(l processor.Leftover) bool {
		return r.olderThan > 0 && (l.Since.IsZero() || time.Since(l.Since) < r.olderThan)
	}), err
}

func (r *pruner) print(leftovers []processor.Leftover) {
	if len(leftovers) == 0 {
		r.out.linef("There is nothing to prune.")
		return
	}
	rows := []row{cells(bold, "TABLE", "LEFTOVER", "KIND", "ROWS", "SIZE", "SINCE")}
	for _, l := range leftovers {
		size, since := "-", "unknown"
		if l.Bytes > 0 {
			size = humanize.Bytes(uint64(l.Bytes))
		}
		if !l.Since.IsZero() {
			since = l.Since.Local().Format(timeLayout)
		}
		rows = append(rows, cells(plain, l.Table, l.Name, l.Kind, strconv.FormatInt(l.Rows, 10), size, since))
	}
	r.out.table("", rows)
	if !r.yes {
		r.out.linef("Nothing was dropped. To drop these, with their values, add --yes.")
	}
}

// withGate lends a gate that reads no record.
func (a *app) withGate(ctx context.Context, c *config.Config, p *config.Pipeline, k *clients.Cluster, access clients.Access, use func(*processor.Gate, sinks.Sink) error) (err error) {
	settings := clients.GateConfig(p)
	settings.Member, settings.Logger, settings.Control = operator(), slog.New(slog.DiscardHandler), k.Control
	if settings.Registry, err = registry.New(registry.Config{}); err != nil {
		return err
	}
	if settings.Sink, err = clients.OpenSink(ctx, c, p, access); err != nil {
		return err
	}
	defer settings.Sink.Close()
	gate, err := processor.NewGate(settings)
	if err != nil {
		return err
	}
	defer gate.Close()
	return use(gate, settings.Sink)
}

// carryOut has a table's owner do a command or, with no member running, does it here.
func (s *sender) carryOut(ctx context.Context, c *config.Config, p *config.Pipeline, k *clients.Cluster, command control.Message) (outcome, error) {
	o, err := s.submit(ctx, k, p, command)
	if err != nil || !o.Queued {
		return o, err
	}
	err = s.withGate(ctx, c, p, k, clients.Own, func(gate *processor.Gate, _ sinks.Sink) error { return gate.Perform(ctx, *o.Command) })
	if err != nil {
		return o, fmt.Errorf("%w; the command stays queued for the next `driftgate run`", err)
	}
	o.Queued = false
	k.Control.View(func(state *control.State) { o.read(state, p.Name) })
	return o, nil
}
