// Package cli is the driftgate command line.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/driftgate/driftgate/internal/config"
)

// The exit codes.
const (
	exitDone   = 0
	exitError  = 1
	exitUsage  = 2
	exitPaused = 3
	exitFailed = 4
)

// version is set by the linker for a release.
var version string

// exit ends a command with a code, and with a message unless the output has said it all.
type exit struct {
	code    int
	message string
}

func (e *exit) Error() string { return e.message }

func exitWith(code int) error {
	if code == exitDone {
		return nil
	}
	return &exit{code: code}
}

func usagef(format string, args ...any) error { return &exit{exitUsage, fmt.Sprintf(format, args...)} }

// app is what all commands share.
type app struct {
	out, errOut *printer
	log         *slog.Logger

	configFile          string
	json                bool
	logLevel, logFormat string
	// started is set once the arguments are accepted. Errors before that are of usage.
	started bool
}

// Main runs one command and returns its exit code. Ending ctx asks the command to finish cleanly.
func Main(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	a := &app{out: newPrinter(stdout), errOut: newPrinter(stderr)}
	root := a.root()
	root.SetArgs(append([]string{}, args...)) // with nil, cobra would read os.Args
	root.SetOut(stdout)
	root.SetErr(stderr)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exitDone
	}
	for line := range strings.Lines(err.Error()) {
		if line = strings.TrimSpace(line); line != "" {
			a.errOut.linef("%s %s", styled{red, "driftgate:"}, line)
		}
	}
	var coded *exit
	switch {
	case errors.As(err, &coded):
		return coded.code
	case errors.As(err, new(config.Faults)):
		return exitUsage
	case !a.started:
		a.errOut.linef("Run `%s --help` for usage.", cmd.CommandPath())
		return exitUsage
	}
	return exitError
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "driftgate",
		Short: "Stream Debezium change events into a warehouse, under a schema drift policy",
		Long: "driftgate streams Debezium change events from Kafka into a warehouse, exactly once,\n" +
			"and checks each record's schema under a drift policy. Try `driftgate demo`.\n\n" +
			"Exit codes: 0 done, 1 error, 2 usage or config, 3 paused, blocked by drift or different, 4 failed.",
		Version: currentVersion(), SilenceUsage: true, SilenceErrors: true,
		PersistentPreRunE: func(*cobra.Command, []string) error { return a.start() },
	}
	flags := root.PersistentFlags()
	flags.StringVarP(&a.configFile, "config", "c", "driftgate.yaml", "the configuration `FILE`")
	flags.BoolVar(&a.json, "json", false, "print results as JSON")
	flags.StringVar(&a.logLevel, "log-level", "info", "debug, info, warn or error")
	flags.StringVar(&a.logFormat, "log-format", "text", "text or json")
	_ = root.MarkPersistentFlagFilename("config", "yaml", "yml") // the flag exists
	root.AddCommand(
		a.runCommand(), a.monitorCommand(), a.eventsCommand(), a.queryCommand(),
		a.checkCommand(), a.verifyCommand(), a.loadCommand(), a.initCommand(), a.doctorCommand(), a.demoCommand(),
		group("pipeline", "Inspect, pause, resume and retire a pipeline",
			a.showCommand(), a.pauseCommand(), a.resumeCommand(), a.allowCommand(), a.revokeCommand(), a.removePipelineCommand()),
		group("table", "Repair, tidy and retire tables", a.acceptCommand(), a.rebuildCommand(), a.pruneCommand(), a.removeTableCommand()),
		group("dlq", "Inspect, replay and discard rejected records", a.dlqListCommand(), a.replayCommand(), a.discardCommand()),
	)
	return root
}

func (a *app) start() error {
	var level slog.Level
	if err := level.UnmarshalText([]byte(a.logLevel)); err != nil {
		return fmt.Errorf("--log-level is debug, info, warn or error, not %q", a.logLevel)
	}
	switch options := (&slog.HandlerOptions{Level: level}); a.logFormat {
	case "text":
		a.log = slog.New(slog.NewTextHandler(a.errOut, options))
	case "json":
		a.log = slog.New(slog.NewJSONHandler(a.errOut, options))
	default:
		return fmt.Errorf("--log-format is text or json, not %q", a.logFormat)
	}
	a.started = true
	return nil
}

// group makes a command that only holds others. Left to cobra, a misspelt one would exit 0.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	var names []string
	for _, c := range commands {
		names = append(names, c.Name())
	}
	parent := &cobra.Command{
		Use: name, Short: short,
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return usagef("%s needs one of %s", name, strings.Join(names, ", "))
			}
			return usagef("%s has no command %q%s", name, args[0], config.Suggest(args[0], names))
		},
	}
	parent.AddCommand(commands...)
	return parent
}

// forPipeline completes a command whose first argument is a pipeline's name.
func (a *app) forPipeline(cmd *cobra.Command, run func(ctx context.Context, c *config.Config, p *config.Pipeline, rest []string) error) *cobra.Command {
	count := cmd.Args
	if count == nil {
		count = cobra.ExactArgs(1)
	}
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if count(cmd, args) != nil {
			return fmt.Errorf("expected: %s", cmd.UseLine())
		}
		return nil
	}
	cmd.ValidArgsFunction = a.completePipeline
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := config.Load(a.configFile)
		if err != nil {
			return err
		}
		p, err := c.Pipeline(args[0])
		if err != nil {
			return err
		}
		return run(cmd.Context(), c, p, args[1:])
	}
	return cmd
}

func (a *app) completePipeline(_ *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
	c, err := config.Load(a.configFile)
	if err != nil || len(args) > 0 {
		return nil, cobra.ShellCompDirectiveDefault
	}
	for i := range c.Pipelines {
		names = append(names, c.Pipelines[i].Name)
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func currentVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}
