package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/driftgate/driftgate/internal/clients"
	"github.com/driftgate/driftgate/internal/config"
	"github.com/driftgate/driftgate/sinks"
)

func (a *app) queryCommand() *cobra.Command {
	var write bool
	cmd := &cobra.Command{
		Use: "query NAME SQL", Short: "Run SQL on a pipeline's warehouse, also while a daemon holds its DuckDB file",
		Example: `  driftgate query shop 'SELECT count(*) FROM public.orders'`, Args: cobra.ExactArgs(2),
	}
	cmd.Flags().BoolVar(&write, "write", false, "let the statement change the warehouse")
	return a.forPipeline(cmd, func(ctx context.Context, c *config.Config, p *config.Pipeline, rest []string) error {
		access := clients.Query
		if write {
			access = clients.Edit
		}
		sink, err := clients.OpenSink(ctx, c, p, access)
		if err != nil {
			return err
		}
		defer sink.Close()
		querier, ok := sink.(sinks.Querier)
		if !ok {
			return usagef("%s", clients.OtherEngine(p.Sink))
		}
		result, err := querier.Query(ctx, rest[0], write)
		if err != nil {
			return err
		}
		if a.json {
			return a.out.json(sinks.Result{Columns: orEmpty(result.Columns), Rows: orEmpty(result.Rows)})
		}
		a.printResult(result)
		return nil
	})
}

func (a *app) printResult(result *sinks.Result) {
	if len(result.Columns) == 0 {
		a.out.linef("done")
		return
	}
	rows := []row{cells(bold, result.Columns...)}
	for _, values := range result.Rows {
		r := make(row, len(values))
		for i, value := range values {
			if r[i] = (styled{dim, "NULL"}); value != nil {
				r[i] = styled{plain, *value}
			}
		}
		rows = append(rows, r)
	}
	a.out.table("", rows)
}
