package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"github.com/driftgate/driftgate/internal/clients"
	"github.com/driftgate/driftgate/internal/config"
	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/sinks"
)

// remover is one run of `driftgate table remove` or `driftgate pipeline remove`.
type remover struct {
	*sender
	dryRun, force bool
	config        *config.Config
	cluster       *clients.Cluster
}

// removal is what a command forgets.
type removal struct {
	Pipeline string         `json:"pipeline"`
	Tables   []removedTable `json:"tables"`
	Stops    int            `json:"stops"`
	DryRun   bool           `json:"dry_run"`
}

type removedTable struct {
	Name        string `json:"name"`
	Destination string `json:"destination,omitempty"`
	DeadLetters int    `json:"dead_letters"`
}

func (a *app) remover(cmd *cobra.Command) *remover {
	r := &remover{sender: a.sender(cmd)}
	cmd.Flags().BoolVar(&r.dryRun, "dry-run", false, "say what would be forgotten, and change nothing")
	cmd.Flags().BoolVar(&r.force, "force", false, "also forget the exclusions and masks that have followed a rename, and that no configured pipeline has")
	return r
}

func (a *app) removeTableCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "remove NAME TABLE", Short: "Forget a retired table: its bookkeeping, stops and status. Its rows stay", Args: cobra.ExactArgs(2),
	}
	return a.forPipeline(cmd, a.remover(cmd).table)
}

func (a *app) removePipelineCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "remove NAME", Short: "Forget a retired pipeline. Its rows stay, and another pipeline may adopt them", Args: cobra.ExactArgs(1),
		Long:              "The pipeline need not be in the configuration any more, if another one there has the same warehouse.",
		ValidArgsFunction: a.completePipeline,
	}
	r := a.remover(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if r.config, err = config.Load(a.configFile); err != nil {
			return err
		}
		if r.cluster, err = connect(cmd.Context(), r.config, nil); err != nil {
			return err
		}
		defer r.cluster.Close()
		return r.pipeline(cmd.Context(), args[0])
	}
	return cmd
}

func (r *remover) table(ctx context.Context, c *config.Config, p *config.Pipeline, rest []string) (err error) {
	if rest[0] == "" {
		return usagef("the table's name is empty")
	}
	r.config = c
	if r.cluster, err = connect(ctx, c, nil); err != nil {
		return err
	}
	defer r.cluster.Close()
	name := rest[0]
	var ids []string
	// The members may run under another configuration than this one.
	topics, topicsErr := r.cluster.Topics(ctx, p)
	assigned, groupErr := r.cluster.Assigned(ctx, p.Group)
	if err := errors.Join(topicsErr, groupErr); err != nil {
		return err
	}
	unexcluding := p.Policy
	unexcluding.ExcludeTables = nil
	feeds := func(topic string) bool {
		route, _ := unexcluding.Route(topic)
		return route.ID == name || route.Table == name
	}
	if slices.ContainsFunc(slices.Concat(topics, assigned), feeds) {
		o, err := r.carryOut(ctx, c, p, r.cluster, control.Message{Type: control.Remove, Table: name, Resolution: control.Resolution{DryRun: r.dryRun}})
		if err != nil {
			return err
		}
		return r.report(p, o)
	}
	r.cluster.Control.View(func(s *control.State) {
		for id, status := range s.Pipeline(p.Name).Tables {
			if status.Table == name && id != name {
				ids = append(ids, id)
			}
		}
	})
	if len(ids) > 1 {
		return usagef("%s is the name of several tables; give one of %s", name, strings.Join(slices.Sorted(slices.Values(ids)), ", "))
	}
	if err := r.forget(ctx, p.Name, []*config.Pipeline{p}, append(ids, name)[0]); err != nil || r.dryRun {
		return err
	}
	r.warnOfOffsets(p.Group, r.cluster.ForgetOffsets(ctx, p.Group, feeds))
	return r.resumeHeirs(ctx, p.Name)
}

func (r *remover) pipeline(ctx context.Context, name string) error {
	var candidates []*config.Pipeline
	group := name
	for i := range r.config.Pipelines {
		candidates = append(candidates, &r.config.Pipelines[i])
	}
	r.cluster.Control.View(func(s *control.State) {
		for _, joined := range s.Pipeline(name).Members {
			group = cmp.Or(joined.Group, group)
		}
	})
	if p, err := r.config.Pipeline(name); err == nil {
		candidates, group = []*config.Pipeline{p}, p.Group
	}
	inherited := slices.ContainsFunc(candidates, func(p *config.Pipeline) bool { return p.Name != name && p.Group == group })
	if status, err := r.cluster.Group(ctx, &config.Pipeline{Group: group}); err != nil {
		return err
	} else if len(status.Members) > 0 && !inherited {
		return &exit{exitPaused, fmt.Sprintf("%s is still read, by %s; stop those first", name, count(len(status.Members), "member"))}
	}
	if err := r.forget(ctx, name, candidates, ""); err != nil || r.dryRun {
		return err
	}
	if !inherited {
		r.warnOfOffsets(group, r.cluster.ForgetOffsets(ctx, group, func(string) bool { return true }))
	}
	return r.resumeHeirs(ctx, name)
}

func (r *remover) warnOfOffsets(group string, err error) {
	if err != nil {
		r.errOut.linef("%s the group %s keeps its offsets (%v), so reading the same topics with it again begins with a STATE_LOST stop", styled{yellow, "warning:"}, group, err)
	}
}

// forget removes a table of a pipeline, or with no name all, from the warehouses of some pipelines, and then logs that.
func (r *remover) forget(ctx context.Context, pipeline string, warehouses []*config.Pipeline, table string) error {
	notice := control.Message{Type: control.Notice, Reason: control.ReasonPipelineRemoved, Pipeline: pipeline, By: operator()}
	found, logged := removal{Pipeline: pipeline, DryRun: r.dryRun}, false
	if table != "" {
		notice.Reason, notice.Table = control.ReasonTableRemoved, table
	}
	r.cluster.Control.View(func(s *control.State) {
		p := s.Pipeline(pipeline)
		for _, stop := range p.Stops {
			if table == "" || stop.TableKey() == table {
				found.Stops++
			}
		}
		_, logged = p.Tables[table]
		logged = logged || found.Stops > 0 || table == "" && len(p.Members) > 0
	})
	for _, p := range warehouses {
		tables, err := r.forgetIn(ctx, p, sinks.TableID{Pipeline: pipeline, Table: table})
		if err != nil {
			return err
		}
		found.Tables = append(found.Tables, tables...)
	}
	if len(found.Tables) == 0 && !logged {
		return usagef("neither the warehouse nor the control topic knows %s", strings.TrimSuffix(pipeline+"'s table "+table, "'s table "))
	}
	if notice.Summary = cmp.Or(table, pipeline) + " is removed by " + notice.By; !r.dryRun {
		if err := r.cluster.Control.Publish(ctx, notice); err != nil {
			return fmt.Errorf("the warehouse has forgotten it, and the control topic has not: %w; run this again", err)
		}
	}
	return r.print(found)
}

func (r *remover) forgetIn(ctx context.Context, p *config.Pipeline, wanted sinks.TableID) (tables []removedTable, err error) {
	sink, err := clients.OpenSink(ctx, r.config, p, clients.Inspect)
	if err != nil {
		return nil, err
	}
	defer sink.Close()
	stored, err := sink.Checkpoints(ctx, wanted.Pipeline)
	if err != nil {
		return nil, err
	}
	stored = slices.DeleteFunc(stored, func(c sinks.Checkpoint) bool { return wanted.Table != "" && wanted.Table != c.Table })
	for _, checkpoint := range stored {
		if lost := r.unconfigured(checkpoint); lost != nil && !r.force {
			return nil, &exit{exitPaused, fmt.Sprintf("%s keeps '%s' private only by its own record of a rename, which would be forgotten; "+
				"add that to exclude_columns or mask_columns first, or add --force", checkpoint.Table, strings.Join(lost, "', '"))}
		}
	}
	for _, checkpoint := range stored {
		notes, err := sink.Notes(ctx, checkpoint.TableID)
		if err == nil && !r.dryRun {
			err = sink.(sinks.Forgetter).Forget(ctx, checkpoint.TableID) // Each of the program's sinks is one.
		}
		if err != nil {
			return nil, fmt.Errorf("forget %s: %w", checkpoint.Table, err)
		}
		tables = append(tables, removedTable{checkpoint.Table, strings.Trim(checkpoint.Destination.String(), "."), len(notes)})
	}
	return tables, nil
}

// unconfigured lists the columns that only a table's stored state excludes or masks.
func (r *remover) unconfigured(stored sinks.Checkpoint) (columns []string) {
	route, _ := policy.Policy{}.Route(stored.Table)
	for _, name := range gjson.GetBytes(stored.State, "[hidden,masked].@flatten").Array() {
		if !slices.ContainsFunc(r.config.Pipelines, func(p config.Pipeline) bool {
			own := p.For(route.Table)
			return policy.Table{Excluded: slices.Concat(own.Excluded, own.Masked)}.Excludes(name.Str)
		}) {
			columns = append(columns, name.Str)
		}
	}
	return columns
}

func (r *remover) print(found removal) error {
	if found.Tables = orEmpty(found.Tables); r.json {
		return r.out.json(found)
	}
	verb := map[bool]string{false: "Forgot", true: "Would forget"}[r.dryRun]
	for _, t := range found.Tables {
		stays := ""
		if t.Destination != "" {
			stays = " The rows of " + t.Destination + " stay, with any old copies."
		}
		r.out.linef("%s %s: its offsets, its schema history and %s.%s", verb, t.Name, count(t.DeadLetters, "dead letter"), stays)
	}
	r.out.linef("%s %s, and the status.", verb, count(found.Stops, "open stop"))
	return nil
}

// resumeHeirs lets the tables go on that are stopped only since that pipeline had their destinations.
func (r *remover) resumeHeirs(ctx context.Context, removed string) error {
	for i := range r.config.Pipelines {
		p, resume := &r.config.Pipelines[i], control.Message{Type: control.Resume}
		r.cluster.Control.View(func(s *control.State) {
			for _, stop := range s.Pipeline(p.Name).Stops {
				if strings.Contains(stop.Summary, fmt.Sprintf("of pipeline %q", removed)) {
					resume.Stops = append(resume.Stops, stop.ID)
				}
			}
		})
		if resume.Stops == nil {
			continue
		}
		o, err := r.submit(ctx, r.cluster, p, resume)
		if err != nil {
			return err
		}
		if !r.json {
			r.printAnswers(o)
		}
	}
	return nil
}
