package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/driftgate/driftgate/internal/config"
	"github.com/driftgate/driftgate/processor/control"
)

func (a *app) acceptCommand() *cobra.Command {
	command := control.Message{Type: control.Accept}
	var fills, renames []string
	cmd := &cobra.Command{
		Use: "accept NAME TABLE", Short: "End the doubts that make a table incomplete", Args: cobra.ExactArgs(2),
		Long: "With no flag it ends them all, and changes no row. With a flag it mends the rows, and ends only the doubt about those.\n" +
			"`driftgate pipeline show NAME` lists each doubt with its ways out.",
		Example: "  driftgate table accept shop public.users --fill active=true\n  driftgate table accept shop public.users --rename city=town",
	}
	f := cmd.Flags()
	f.SortFlags = false
	f.StringArrayVar(&fills, "fill", nil, "give a value, `COLUMN=VALUE`, to the rows not written since that column was added")
	f.StringArrayVar(&renames, "rename", nil, "carry values over, `OLD=NEW`, where a rename passed as a drop and an add")
	f.BoolVar(&command.Prune, "prune", false, "remove the rows that a later snapshot has not brought again")
	f.BoolVar(&command.DryRun, "dry-run", false, "print the SQL, and change nothing")
	s := a.sender(cmd)
	return a.forPipeline(cmd, func(ctx context.Context, c *config.Config, p *config.Pipeline, rest []string) (err error) {
		command.Table = rest[0]
		command.Fill = map[string]string{}
		for _, word := range fills {
			column, value, found := strings.Cut(word, "=") // The value may be the empty text.
			if _, repeated := command.Fill[column]; !found || column == "" || repeated {
				return usagef("expected --fill COLUMN=VALUE, once for each column, not %q", word)
			}
			command.Fill[column] = value
		}
		if command.Rename, err = pairs(renames, "--rename OLD=NEW"); err != nil {
			return err
		}
		return s.send(ctx, c, p, command)
	})
}
