package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/driftgate/driftgate/internal/clients"
	"github.com/driftgate/driftgate/internal/config"
	"github.com/driftgate/driftgate/processor"
	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/registry"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sources/kafka"
)

// checker is one run of `driftgate check`.
type checker struct {
	*app
	table, schemaFile, keyFile, registryURL string

	config   *config.Config
	registry *registry.Client
	control  *control.Follower
}

// proposal is a pair of schemas to be judged. A nil key keeps the table's.
type proposal struct {
	topic      string
	key, value *schemas.Schema
}

func (a *app) checkCommand() *cobra.Command {
	c := &checker{app: a}
	r := &rehearser{checker: c}
	cmd := &cobra.Command{
		Use: "check [NAME]", Short: "Dry run: the verdict and DDL for a migration, a proposed schema, or the registry's latest ones",
		Long: "check judges changes as `run` would, before they ship, and exits 3 if one would block.",
		Example: "  driftgate check shop --scratch \"$SCRATCH\" --offline --migration 0042_rename.sql\n  driftgate check shop --scratch \"$SCRATCH\" --approve -- alembic upgrade head\n" +
			"  driftgate check --table public.orders --schema orders.avsc\n  driftgate check --registry https://registry.staging.example.com",
		ValidArgsFunction: a.completePipeline,
		RunE: func(cmd *cobra.Command, args []string) error {
			switch stray := slices.IndexFunc(rehearsalFlags, cmd.Flags().Changed); {
			case cmd.Flags().Changed("scratch"):
				return r.run(cmd, args)
			case stray >= 0:
				return usagef("--%s needs --scratch", rehearsalFlags[stray])
			case len(args) > 1:
				return usagef("expected one pipeline's name at most; a migration needs --scratch")
			}
			return c.run(cmd.Context(), args)
		},
	}
	f := cmd.Flags()
	f.SortFlags = false
	r.addFlags(f)
	f.StringVar(&c.table, "table", "", "the `SCHEMA.TABLE`, or topic, to check")
	f.StringVar(&c.schemaFile, "schema", "", "a `FILE` with the proposed Avro schema of the table's values")
	f.StringVar(&c.keyFile, "key-schema", "", "a `FILE` with the proposed Avro schema of its keys")
	f.StringVar(&c.registryURL, "registry", "", "check the latest schemas at this `URL`, not at the configured one")
	return cmd
}

func (c *checker) run(ctx context.Context, names []string) error {
	pipelines, err := c.prepare(names)
	if err != nil {
		return err
	}
	propose := c.latest
	if c.schemaFile != "" {
		if propose, err = c.fromFiles(len(pipelines) > 1); err != nil {
			return err
		}
	}
	stop, _ := c.follow(ctx, false, false) // Only an approval needs Kafka.
	defer stop()
	var verdicts []control.Message
	for _, p := range pipelines {
		found, err := c.pipeline(ctx, p, propose)
		if err != nil {
			return err
		}
		verdicts = append(verdicts, found...)
	}
	switch {
	case len(verdicts) > 0:
		return c.reportVerdicts(verdicts)
	case c.schemaFile != "":
		return usagef("no pipeline has the table %s; for a new table, name its pipeline: driftgate check NAME ...", c.table)
	}
	// An application's CI must not pass because nothing was looked at.
	return errors.New("the registry has no TOPIC-value subject of a topic that is read; compare its subjects with topics, topic_pattern and --table")
}

func (c *checker) prepare(names []string) (pipelines []*config.Pipeline, err error) {
	switch {
	case c.schemaFile != "" && c.table == "":
		return nil, usagef("--schema needs --table")
	case c.keyFile != "" && c.schemaFile == "":
		return nil, usagef("--key-schema needs --schema")
	case c.schemaFile != "" && strings.ContainsAny(c.table, "*?"):
		return nil, usagef("--schema is of one table; name it without a glob")
	case c.schemaFile != "" && c.registryURL != "":
		return nil, usagef("give --schema or --registry, not both")
	}
	if c.config, err = config.Load(c.configFile); err != nil {
		return nil, err
	}
	switch {
	case c.schemaFile != "" || c.registryURL != "":
		// The configured credentials are not for another registry.
		if c.registry, err = registry.New(registry.Config{URL: c.registryURL}); err != nil {
			err = usagef("--registry: %v", err)
		}
	default:
		c.registry, err = clients.NewRegistry(c.config)
	}
	if err != nil {
		return nil, err
	}
	if len(names) > 0 {
		p, err := c.config.Pipeline(names[0])
		return []*config.Pipeline{p}, err
	}
	for i := range c.config.Pipelines {
		pipelines = append(pipelines, &c.config.Pipelines[i])
	}
	return pipelines, nil
}

// follow reads the control topic, for the approvals in it. An application's CI
// may have no way to Kafka, and is then told what the policy alone says.
func (c *checker) follow(ctx context.Context, offline, writing bool) (stop func(), err error) {
	var k *clients.Cluster
	if writing {
		if k, err = connect(ctx, c.config, nil); err != nil {
			return nil, err
		}
	} else if !offline {
		reaching, cancel := context.WithTimeout(ctx, 5*time.Second)
		defer cancel()
		if k, err = connect(reaching, c.config, nil, kafka.ReadOnly()); err != nil {
			c.log.Warn("the verdicts leave out what `pipeline allow` has approved", "error", err)
		}
	}
	if k != nil {
		c.control = k.Control
		return k.Close, nil
	}
	ctx, stop = context.WithCancel(ctx)
	c.control = control.Follow(ctx, new(control.MemoryLog), nil)
	return stop, nil
}

// proposer finds what to judge for a pipeline, given the ids of the tables that its warehouse has.
type proposer func(ctx context.Context, p *config.Pipeline, known []string) ([]proposal, error)

// fromFiles proposes the files' schemas; among several pipelines, to those that have the table.
func (c *checker) fromFiles(several bool) (_ proposer, err error) {
	only := proposal{topic: c.table}
	if only.value, err = readSchema(c.schemaFile); err != nil {
		return nil, err
	}
	if c.keyFile != "" {
		if only.key, err = readSchema(c.keyFile); err != nil {
			return nil, err
		}
	}
	return func(_ context.Context, p *config.Pipeline, known []string) (_ []proposal, err error) {
		next := only
		if next.topic, err = findTable(p, known, c.table); err != nil {
			return nil, err
		}
		if several && !c.config.Reads(p)(next.topic) && !slices.Contains(known, next.topic) {
			return nil, nil
		}
		return []proposal{next}, nil
	}, nil
}

// knownTables returns the ids of the tables that a pipeline has written.
func knownTables(ctx context.Context, p *config.Pipeline, sink sinks.Sink) (ids []string, err error) {
	stored, err := sink.Checkpoints(ctx, p.Name)
	for _, s := range stored {
		if s.Destination != (sinks.Name{}) {
			ids = append(ids, s.Table)
		}
	}
	return ids, err
}

// findTable returns the name by which the gate knows the table that a person means.
// It refuses a near miss, which would pass for a new table.
func findTable(p *config.Pipeline, known []string, name string) (string, error) {
	if route, _ := p.Route(name); slices.Contains(known, route.ID) || slices.Contains(p.Topics, name) {
		return name, nil
	}
	var same, near []string
	for _, id := range known {
		route, _ := p.Route(id)
		if _, bare, _ := strings.Cut(route.Table, "."); route.Table == name {
			same = append(same, id)
		} else if strings.EqualFold(route.Table, name) || strings.EqualFold(bare, name) {
			near = append(near, id)
		}
	}
	switch {
	case len(same) == 1:
		return same[0], nil
	case len(same) > 1:
		return "", usagef("several topics have a table %s; name one of %s", name, strings.Join(same, ", "))
	case len(near) > 0:
		return "", usagef("pipeline %s has no table %s; did you mean %s? If it is a new one, give its topic's name", p.Name, name, strings.Join(near, " or "))
	}
	return name, nil
}

func readSchema(file string) (*schemas.Schema, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, usagef("%v", err)
	}
	schema, err := schemas.ParseAvro(string(bytes.TrimPrefix(text, []byte("\ufeff"))))
	if err != nil {
		return nil, usagef("%s: %v", file, err)
	}
	return schema, nil
}

// latest proposes the registry's newest schemas of the topics that a pipeline reads.
func (c *checker) latest(ctx context.Context, p *config.Pipeline, _ []string) (proposals []proposal, err error) {
	subjects, err := c.registry.Subjects(ctx)
	if err != nil {
		return nil, err
	}
	reads := c.config.Reads(p)
	for _, subject := range slices.Sorted(slices.Values(subjects)) {
		stem, isValue := strings.CutSuffix(subject, "-value")
		topic := stem[strings.LastIndexByte(stem, ':')+1:] // after Confluent's :.CONTEXT:
		route, _ := p.Route(topic)
		if !isValue || !reads(topic) || c.table != "" && c.table != topic && !policy.Match(c.table, route.Table) {
			continue
		}
		next := proposal{topic: topic}
		if next.value, err = c.registry.Latest(ctx, subject); err == nil && slices.Contains(subjects, stem+"-key") {
			next.key, err = c.registry.Latest(ctx, stem+"-key")
		}
		if err != nil {
			return nil, err
		}
		proposals = append(proposals, next)
	}
	return proposals, nil
}

func (c *checker) pipeline(ctx context.Context, p *config.Pipeline, propose proposer) (verdicts []control.Message, err error) {
	sink, err := clients.OpenSink(ctx, c.config, p, clients.Inspect)
	if err != nil {
		return nil, err
	}
	defer sink.Close()
	known, err := knownTables(ctx, p, sink)
	if err != nil {
		return nil, err
	}
	if len(known) == 0 {
		c.errOut.linef("%s the warehouse has no table of %s, so each is judged as new", styled{yellow, "warning:"}, p.Name)
	}
	proposals, err := propose(ctx, p, known)
	if err != nil {
		return nil, err
	}
	settings := clients.GateConfig(p)
	settings.Registry, settings.Control, settings.Sink, settings.Logger = c.registry, c.control, sink, c.log
	gate, err := processor.NewGate(settings)
	if err != nil {
		return nil, err
	}
	defer gate.Close()
	for _, next := range proposals {
		verdict, err := gate.Check(ctx, next.topic, next.key, next.value)
		if err != nil {
			return nil, fmt.Errorf("check %s: %w", next.topic, err)
		}
		verdict.Pipeline = p.Name
		verdicts = append(verdicts, verdict)
	}
	return verdicts, nil
}

// reportVerdicts prints what the gate made of some schemas or files.
func (a *app) reportVerdicts(verdicts []control.Message) error {
	if a.json {
		if err := a.out.json(verdicts); err != nil {
			return err
		}
	} else {
		for _, v := range verdicts {
			a.out.verdict(v)
		}
	}
	if slices.ContainsFunc(verdicts, func(v control.Message) bool { return v.Action.Blocks() }) {
		return exitWith(exitPaused)
	}
	return nil
}

func (p *printer) verdict(v control.Message) {
	action := actionCell(v.Action)
	if v.Action == "" || v.Action == policy.Log {
		action.text = "ok"
	}
	action.text = fmt.Sprintf("%-6s", action.text)
	p.linef("%s  %s  %s  %s", action, v.Pipeline, styled{bold, v.Table}, cmp.Or(v.Summary, "no change"))
	p.changes("        ", v.Changes)
	p.ddl("        ", v.DDL)
}
