package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/driftgate/driftgate/internal/clients"
	"github.com/driftgate/driftgate/internal/config"
	"github.com/driftgate/driftgate/internal/scratch"
	"github.com/driftgate/driftgate/processor"
	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/registry"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sources/database"
)

// rehearser is one run of `driftgate check --scratch`.
type rehearser struct {
	*checker
	dsn, connectorFile string
	migration          migrationFlag
	offline, approve   bool
	markdown           bool
	period             time.Duration

	// files or command is the migration.
	files, command []string
}

// migrationFlag is --migration, which also takes the words that follow its value.
type migrationFlag struct {
	flags *pflag.FlagSet
	// files has each value, and after how many of the command's arguments came before it.
	files []string
	after []int
}

func (m *migrationFlag) String() string { return "" }
func (m *migrationFlag) Type() string   { return "stringArray" }

func (m *migrationFlag) Set(file string) error {
	m.files, m.after = append(m.files, file), append(m.after, m.flags.NArg())
	return nil
}

// split returns the arguments before the first file, and all files in the order in which they were typed.
func (m *migrationFlag) split(args []string) (before, files []string) {
	ends := append(slices.Clone(m.after), len(args))
	for i, file := range m.files {
		files = append(append(files, file), args[ends[i]:ends[i+1]]...)
	}
	return args[:ends[0]], files
}

// rehearsalFlags are those that only --scratch takes.
var rehearsalFlags = []string{"migration", "connector", "offline", "approve", "for", "markdown"}

func (r *rehearser) addFlags(f *pflag.FlagSet) {
	r.migration.flags = f
	f.StringVar(&r.dsn, "scratch", "", "judge a migration, with the database at this `DSN`, which has production's schema and does not matter")
	f.Var(&r.migration, "migration", "the SQL `FILE`s to run, in turn, on a copy of the scratch database")
	f.StringVar(&r.connectorFile, "connector", "", "a `FILE` with the connector's JSON; by default its settings are those that the manual advises")
	f.BoolVar(&r.offline, "offline", false, "use neither Kafka nor the warehouse")
	f.BoolVar(&r.approve, "approve", false, "let just these changes pass when they ship")
	f.DurationVar(&r.period, "for", 7*24*time.Hour, "how long the approval lasts")
	f.BoolVar(&r.markdown, "markdown", false, "print Markdown, for a pull request's comment")
}

func (r *rehearser) prepare(cmd *cobra.Command, args []string) (p *config.Pipeline, err error) {
	if dash := cmd.ArgsLenAtDash(); dash >= 0 {
		args, r.command = args[:dash], args[dash:]
	}
	names, files := r.migration.split(args)
	switch {
	case r.table+r.schemaFile+r.keyFile+r.registryURL != "":
		return nil, usagef("--scratch judges a whole migration, so it takes no --table, --schema, --key-schema or --registry")
	case (len(files) == 0) == (len(r.command) == 0) || len(names) > 1:
		return nil, usagef("expected: driftgate check NAME --scratch DSN --migration FILE..., or: driftgate check NAME --scratch DSN -- COMMAND...")
	case r.approve && r.offline:
		return nil, usagef("--approve writes to Kafka, so it cannot be --offline")
	case r.period <= 0 || cmd.Flags().Changed("for") && !r.approve:
		return nil, usagef("--for goes with --approve, and must be above zero")
	case r.markdown && r.json:
		return nil, usagef("give --markdown or --json, not both")
	}
	if r.config, err = config.Load(r.configFile); err != nil {
		return nil, err
	}
	if r.files = files; len(names) > 0 {
		return r.config.Pipeline(names[0])
	}
	if len(r.config.Pipelines) > 1 {
		return nil, usagef("the configuration has several pipelines; name the one that reads this database: driftgate check NAME --scratch ...")
	}
	return &r.config.Pipelines[0], nil
}

func (r *rehearser) run(cmd *cobra.Command, args []string) error {
	ctx := cmd.Context()
	p, err := r.prepare(cmd, args)
	if err != nil {
		return err
	}
	rehearsal := processor.Rehearsal{TopicPattern: p.TopicPattern, HasSource: p.Database != nil}
	if rehearsal.Connector, err = readConnector(r.connectorFile); err != nil {
		return err
	}
	db, err := r.openScratch(ctx, p, &rehearsal)
	if err != nil {
		return err
	}
	// What can fail without the migration does so first, since a command cannot be run twice.
	gate, closeGate, err := r.openGate(ctx, p)
	if err != nil {
		return err
	}
	defer closeGate()
	if rehearsal.Migration, err = r.migrate(ctx, db); errors.As(err, new(scratch.InUse)) {
		return usagef("%v", err)
	} else if err != nil {
		return err
	}
	forecast, err := gate.Rehearse(ctx, rehearsal)
	if err != nil {
		return err
	}
	if len(r.command) > 0 && len(forecast.Tables) == 0 {
		forecast.Notes = append(forecast.Notes, "if the command had a migration to run, check that it runs it on the scratch database")
	}
	o := outlook{Forecast: forecast, pipeline: p.Name}
	if r.approve && len(forecast.Approval) > 0 {
		if err := r.submit(ctx, p, &o); err != nil {
			return err
		}
	}
	return r.print(o)
}

// openScratch refuses the pipelines' own databases, as far as their variables are set.
func (r *rehearser) openScratch(ctx context.Context, p *config.Pipeline, rehearsal *processor.Rehearsal) (*scratch.Database, error) {
	db, err := scratch.Open(r.dsn)
	if err != nil {
		return nil, usagef("--scratch: %v", err)
	}
	for i := range r.config.Pipelines {
		other := &r.config.Pipelines[i]
		dsns := map[string]config.Secret{}
		if other.Sink.Type == "postgres" && r.config.NeedSink(other) == nil {
			dsns["warehouse"] = other.Sink.DSN
		}
		if r.config.NeedSource(other) == nil {
			dsns["source"] = other.Database.DSN
		}
		for role, dsn := range dsns {
			own, err := scratch.Open(string(dsn))
			if err == nil && db.Is(ctx, own.Address) {
				return nil, usagef("%v", scratch.InUse(fmt.Sprintf("is the %s of pipeline %s", role, other.Name)))
			} else if err == nil && role == "source" && other == p {
				rehearsal.Database = own.Name
			}
		}
	}
	class := strings.ToLower(rehearsal.Connector["connector.class"])
	if p.Database != nil && p.Database.Type != db.Type || class != "" && !strings.Contains(strings.Replace(class, "mariadb", "mysql", 1), db.Type) {
		return nil, usagef("the scratch database is %s, and the pipeline's source or connector is of another kind", db.Type)
	}
	return db, nil
}

// readConnector takes a connector's settings, alone or as Kafka Connect's API has them under "config".
func readConnector(file string) (map[string]string, error) {
	if file == "" {
		return nil, nil
	}
	data, err := os.ReadFile(file)
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	}
	if err != nil {
		return nil, usagef("--connector: %v", err)
	}
	document := gjson.ParseBytes(data)
	if !gjson.ValidBytes(data) || !document.IsObject() {
		return nil, usagef("%s is no JSON object; save what Kafka Connect answers to GET /connectors/NAME/config", file)
	}
	if inner := document.Get("@dig:config|0"); inner.IsObject() {
		document = inner
	}
	settings := map[string]string{}
	for name, value := range document.Map() {
		settings[name] = value.String()
	}
	return settings, nil
}

func (r *rehearser) openGate(ctx context.Context, p *config.Pipeline) (gate *processor.Gate, closeAll func(), err error) {
	settings := clients.GateConfig(p)
	settings.Logger = r.log
	if settings.Registry, err = registry.New(registry.Config{}); err != nil {
		return nil, nil, err
	}
	if settings.Sink, err = r.openSink(ctx, p); err != nil {
		return nil, nil, err
	}
	stop, err := r.follow(ctx, r.offline, r.approve)
	if settings.Control = r.control; err == nil {
		gate, err = processor.NewGate(settings)
	}
	if err != nil {
		return nil, nil, errors.Join(err, settings.Sink.Close())
	}
	return gate, func() {
		gate.Close()
		stop()
		_ = settings.Sink.Close() // It was only read.
	}, nil
}

func (r *rehearser) openSink(ctx context.Context, p *config.Pipeline) (sinks.Sink, error) {
	if r.offline {
		return clients.EmptySink(p)
	}
	sink, err := clients.OpenSink(ctx, r.config, p, clients.Inspect)
	if err == nil {
		if _, err = sink.Checkpoints(ctx, p.Name); err != nil {
			_ = sink.Close() // It was never reached.
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%w\nto judge by the configuration alone, add --offline", err)
	}
	return sink, nil
}

func (r *rehearser) migrate(ctx context.Context, db *scratch.Database) (database.Migration, error) {
	if len(r.files) > 0 {
		return db.Try(ctx, r.files)
	}
	return db.Around(ctx, func() error {
		tool := exec.CommandContext(ctx, r.command[0], r.command[1:]...)
		tool.Stdin, tool.Stdout, tool.Stderr = os.Stdin, r.errOut, r.errOut // The verdict alone goes to stdout.
		if err := tool.Run(); err != nil {
			return fmt.Errorf("the migration has failed: %s: %w", r.command[0], err) // Its arguments may hold a password.
		}
		return nil
	})
}

// submit logs the approval, which is in force from then on.
func (r *rehearser) submit(ctx context.Context, p *config.Pipeline, o *outlook) error {
	allow := control.Message{
		ID:   "allow-" + strings.ToLower(rand.Text()[:12]),
		Type: control.Allow, Pipeline: p.Name, By: operator(), Approved: o.Approval, Until: time.Now().Add(r.period).UTC(),
		Summary: filepath.Base(cmp.Or(append(slices.Clone(r.files), r.command...)...)),
	}
	if len(r.files) > 1 {
		allow.Summary += " and " + count(len(r.files)-1, "other file")
	}
	ctx, cancel := context.WithTimeout(ctx, reachTimeout)
	defer cancel()
	if _, err := r.control.Submit(ctx, allow); err != nil {
		return fmt.Errorf("%w; `driftgate pipeline show` lists the approval if it was logged", err)
	}
	o.Tables, o.approval, o.until = o.Approved, allow.ID, allow.Until
	return nil
}
