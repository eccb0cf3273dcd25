package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/driftgate/driftgate/internal/clients"
	"github.com/driftgate/driftgate/internal/config"
	"github.com/driftgate/driftgate/processor"
	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/policy"
)

// resultPatience is how long the members get to take the results in, so that the status has them when the command ends.
const resultPatience = 10 * time.Second

// verifier is one run of `driftgate verify`.
type verifier struct {
	*app
	patterns      []string
	repair, force bool
	values        bool
	examples      int
	rowsPerSecond int

	pipeline *config.Pipeline
	cluster  *clients.Cluster
	gate     *processor.Gate
	bar      *progress
	// reported has the offsets of the results that were sent to the members.
	reported []int64
}

// comparison is one table's entry in the output.
type comparison struct {
	Name string `json:"name"`
	ID   string `json:"id"`
	processor.Comparison
}

func (a *app) verifyCommand() *cobra.Command {
	v := &verifier{app: a}
	cmd := &cobra.Command{
		Use: "verify NAME", Short: "Compare every row with the source, and mend those that differ",
		Long: "It reads the pipeline's `source` and its warehouse while records flow.\n\n" +
			"Exit codes: 0 equal or mended, 3 a table differs, 1 a table could not be compared.",
		Example: "  driftgate verify shop\n  driftgate verify shop --table 'public.order*' --repair",
	}
	f := cmd.Flags()
	f.SortFlags = false
	f.StringArrayVar(&v.patterns, "table", nil, "compare only the tables that match this `GLOB`; may be repeated")
	f.BoolVar(&v.repair, "repair", false, "write the rows that differ, in place")
	f.BoolVar(&v.force, "force", false, "trust a source that does not seem to be the connector's, and remove rows that may be from elsewhere")
	f.BoolVar(&v.values, "values", false, "also print the values that differ")
	f.IntVar(&v.examples, "examples", 10, "how many rows of each table to name")
	f.IntVar(&v.rowsPerSecond, "rows-per-second", 0, "read the source at this rate, and not at the configuration's")
	return a.forPipeline(cmd, v.run)
}

func (v *verifier) run(ctx context.Context, c *config.Config, p *config.Pipeline, _ []string) (err error) {
	if v.examples < 0 || v.rowsPerSecond < 0 {
		return usagef("--examples and --rows-per-second cannot be below zero")
	}
	if err := c.NeedMaskKey(p); err != nil {
		return err
	}
	db, err := clients.OpenDatabase(c, p)
	if err != nil {
		return err
	}
	defer db.Close()
	if _, err := db.Server(ctx); err != nil {
		return err
	}
	v.pipeline, v.bar = p, &progress{out: v.errOut}
	if v.cluster, err = connect(ctx, c, nil); err != nil {
		return err
	}
	defer v.cluster.Close()
	settings := clients.GateConfig(p)
	settings.Member, settings.Logger, settings.Control = operator(), v.log, v.cluster.Control
	settings.SideTopics = v.cluster.Reader()
	settings.Source = v.cluster.Source(p, db)
	settings.Source.RowsPerSecond = cmp.Or(v.rowsPerSecond, p.Verify.RowsPerSecond)
	settings.Source.Running = v.hasMembers
	if settings.Registry, err = clients.NewRegistry(c); err != nil {
		return err
	}
	if settings.Sink, err = clients.OpenSink(ctx, c, p, clients.Query); err != nil {
		return err
	}
	defer settings.Sink.Close()
	if v.gate, err = processor.NewGate(settings); err != nil {
		return err
	}
	defer v.gate.Close()
	return v.compareAll(ctx)
}

func (v *verifier) hasMembers(ctx context.Context) bool { return v.cluster.HasMembers(ctx, v.pipeline) }

// tables lists those that have a topic and match the patterns.
func (v *verifier) tables(ctx context.Context) (routes []policy.Route, err error) {
	topics, err := v.cluster.Topics(ctx, v.pipeline)
	if err != nil {
		return nil, err
	}
	byID := map[string]policy.Route{}
	for _, topic := range topics {
		route, _ := v.pipeline.Route(topic)
		byID[route.ID] = route
	}
	ids := slices.Sorted(maps.Keys(byID))
	matches := func(pattern, id string) bool {
		return pattern == id || policy.Match(pattern, id) || policy.Match(pattern, byID[id].Table)
	}
	for _, pattern := range v.patterns {
		if !slices.ContainsFunc(ids, func(id string) bool { return matches(pattern, id) }) {
			return nil, fmt.Errorf("no table of %s matches %q%s; a table has no topic until one of its rows has changed", v.pipeline.Name, pattern, config.Suggest(pattern, ids))
		}
	}
	for _, id := range ids {
		if len(v.patterns) == 0 || slices.ContainsFunc(v.patterns, func(pattern string) bool { return matches(pattern, id) }) {
			routes = append(routes, byID[id])
		}
	}
	return routes, nil
}

func (v *verifier) compareAll(ctx context.Context) error {
	routes, err := v.tables(ctx)
	if err != nil {
		return err
	}
	var all []comparison
	for _, route := range routes {
		found, err := v.compare(ctx, route)
		if v.bar.clear(); ctx.Err() != nil {
			return err
		} else if err != nil {
			found = processor.Comparison{Verification: control.Verification{Result: control.Unknown, At: time.Now().UTC(), Reason: err.Error()}}
		}
		if found.Result == "" {
			continue
		}
		found.Basis, found.Server, found.Examples = "", "", orEmpty(found.Examples)
		if all = append(all, comparison{route.Table, route.ID, found}); !v.json {
			v.out.comparison(all[len(all)-1], v.values)
		}
	}
	v.awaitReports(ctx)
	return v.sumUp(all)
}

// compare names the differences here, since no key may go through the control topic, and then has the table's owner mend them.
func (v *verifier) compare(ctx context.Context, route policy.Route) (processor.Comparison, error) {
	job := processor.Verify{
		Force: v.force, Examples: v.examples, Values: v.values, Enough: v.repair,
		OnRows: func(read, expected int64) {
			v.bar.draw(fmt.Sprintf("%s: %d rows", route.Table, read), read, max(expected, read))
		},
	}
	found, err := v.gate.Verify(ctx, route.ID, job)
	switch {
	case err != nil || found.Result == "":
		return found, err
	case !v.repair || found.Result == control.Equal || found.Result == control.Unknown && !v.force:
		v.report(ctx, route, found.Verification)
		return found, nil
	}
	found.Verification, err = v.askOwner(ctx, route, job)
	return found, err
}

// report sends a result to the table's owner, for the status. A command that may only read Kafka still has its own answer.
func (v *verifier) report(ctx context.Context, route policy.Route, result control.Verification) {
	if result.Basis == "" {
		return
	}
	offset, err := v.submit(ctx, control.Message{Table: route.ID, Verification: &result})
	if err != nil {
		v.log.Warn("the result could not be sent to the members, so the status will not show it", "table", route.ID, "error", err)
		return
	}
	v.reported = append(v.reported, offset)
}

func (v *verifier) submit(ctx context.Context, command control.Message) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, reachTimeout)
	defer cancel()
	command.Type, command.Pipeline, command.By = control.Verify, v.pipeline.Name, operator()
	return v.cluster.Control.Submit(ctx, command)
}

func (v *verifier) awaitReports(ctx context.Context) {
	if len(v.reported) == 0 || !v.hasMembers(ctx) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, resultPatience)
	defer cancel()
	for _, offset := range v.reported {
		_, _ = v.cluster.Control.Await(ctx, v.pipeline.Name, offset) // They stay queued otherwise.
	}
}

// askOwner waits for the repair, however long it takes. With no member running, this command is the owner.
func (v *verifier) askOwner(ctx context.Context, route policy.Route, job processor.Verify) (control.Verification, error) {
	if !v.hasMembers(ctx) {
		mended, err := v.gate.Verify(ctx, route.ID, processor.Verify{Repair: true, Force: v.force, OnRows: job.OnRows})
		return mended.Verification, err
	}
	offset, err := v.submit(ctx, control.Message{Table: route.ID, Repair: true, Resolution: control.Resolution{Force: v.force}})
	if err != nil {
		return control.Verification{}, err
	}
	for unattended := time.Now(); ctx.Err() == nil && time.Since(unattended) < 2*time.Minute; {
		look, cancel := context.WithTimeout(ctx, time.Second)
		answers, err := v.cluster.Control.Await(look, v.pipeline.Name, offset)
		cancel()
		switch {
		case err == nil && len(answers) > 0 && answers[0].Verification != nil:
			return *answers[0].Verification, nil
		case err == nil && len(answers) > 0:
			return control.Verification{}, fmt.Errorf("it was not repaired: %s", answers[0].Summary)
		case v.hasMembers(ctx):
			unattended = time.Now()
		}
		v.drawRepair(route)
	}
	return control.Verification{}, fmt.Errorf("its repair is not over; it stays queued as command %d, and `driftgate events` will show its outcome", offset)
}

func (v *verifier) drawRepair(route policy.Route) {
	var health control.Health
	v.cluster.Control.View(func(s *control.State) {
		if m, ok := s.Pipeline(v.pipeline.Name).Tables[route.ID]; ok {
			health = *m.Health
		}
	})
	done := cmp.Or(health.Verifying, &control.VerificationProgress{})
	v.bar.draw(fmt.Sprintf("mending %s: %s", route.Table, cmp.Or(health.Unverified, fmt.Sprint(done.Rows, " rows"))), done.Rows, max(done.Expected, done.Rows, 1))
}

func (v *verifier) sumUp(all []comparison) error {
	counts := map[control.Result]int{}
	for _, c := range all {
		counts[c.Result]++
	}
	if v.json {
		if err := v.out.json(map[string][]comparison{"tables": orEmpty(all)}); err != nil {
			return err
		}
	} else if len(all) > 0 {
		v.out.totals(counts, v.pipeline.Name, v.repair)
	}
	switch {
	case counts[control.Differs] > 0:
		return exitWith(exitPaused)
	case len(all) == 0:
		return fmt.Errorf("%s has written no table to compare yet", v.pipeline.Name)
	case counts[control.Unknown] > 0:
		return exitWith(exitError)
	}
	return nil
}
