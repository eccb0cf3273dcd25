package cli

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/driftgate/driftgate/internal/clients"
	"github.com/driftgate/driftgate/internal/demo"
)

func (a *app) demoCommand() *cobra.Command {
	options := demo.Options{Main: Main, Out: a.out, Colour: a.out.colour}
	if a.out.terminal {
		options.Beat = time.Second
	}
	cmd := &cobra.Command{
		Use: "demo", Short: "Play the whole story on an in-process broker and registry and a DuckDB file", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !clients.HasSink("duckdb") {
				return errors.New("the demo needs DuckDB, which this build lacks; build with CGO_ENABLED=1")
			}
			return demo.Run(cmd.Context(), options)
		},
	}
	cmd.Flags().BoolVar(&options.KeepRunning, "keep-running", false, "leave it up, with an open drift, for trying the other commands")
	return cmd
}
