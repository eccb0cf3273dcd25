package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/driftgate/driftgate/internal/clients"
	"github.com/driftgate/driftgate/internal/config"
	"github.com/driftgate/driftgate/processor"
	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/registry"
)

// loader is one run of `driftgate load`.
type loader struct {
	*app
	mode, table  string
	tablePerFile bool
	key          []string
}

// tableFiles are the files of one table.
type tableFiles struct {
	table string
	paths []string
}

func (a *app) loadCommand() *cobra.Command {
	l := &loader{app: a}
	cmd := &cobra.Command{
		Use: "load NAME FILE...", Short: "Backfill from Avro container files, under the pipeline's policy",
		Example: "  driftgate load shop --table public.orders --key id orders-*.avro", Args: cobra.MinimumNArgs(2),
	}
	f := cmd.Flags()
	f.StringVar(&l.table, "table", "", "the `SCHEMA.TABLE` that the files are of")
	f.BoolVar(&l.tablePerFile, "table-per-file", false, "name each table after its file, less the extension")
	f.StringVar(&l.mode, "mode", "append", "append, or replace the table's rows all at once")
	f.StringSliceVar(&l.key, "key", nil, "the key's `COLUMNS`, for a table that has none yet")
	return a.forPipeline(cmd, l.run)
}

func (l *loader) plan(paths []string) (tables []tableFiles, err error) {
	modes := []string{"append", "replace"}
	if l.mode = strings.ToLower(l.mode); !slices.Contains(modes, l.mode) {
		return nil, usagef("%q is not a mode of load%s", l.mode, config.Suggest(l.mode, modes))
	}
	if (l.table != "") == l.tablePerFile {
		return nil, usagef("give either --table or --table-per-file")
	}
	for _, path := range paths {
		if info, err := os.Stat(path); err != nil {
			return nil, usagef("%v", err)
		} else if !info.Mode().IsRegular() {
			return nil, usagef("%s is not a plain file; name each file, since it is read twice", path)
		}
		table := l.table
		if l.tablePerFile {
			table = strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
		}
		i := slices.IndexFunc(tables, func(t tableFiles) bool { return t.table == table })
		if i < 0 {
			i, tables = len(tables), append(tables, tableFiles{table: table})
		}
		tables[i].paths = append(tables[i].paths, path)
	}
	return tables, nil
}

func (l *loader) run(ctx context.Context, c *config.Config, p *config.Pipeline, paths []string) error {
	tables, err := l.plan(paths)
	if err = cmp.Or(err, c.NeedMaskKey(p)); err != nil {
		return err
	}
	settings := clients.GateConfig(p)
	settings.Member, settings.Logger = operator(), l.log
	if settings.Registry, err = registry.New(registry.Config{}); err != nil { // a file carries its schema
		return err
	}
	if settings.Sink, err = clients.OpenSink(ctx, c, p, clients.Own); err != nil {
		return err
	}
	defer settings.Sink.Close()
	known, err := knownTables(ctx, p, settings.Sink)
	if err != nil {
		return err
	}
	for i := range tables {
		if tables[i].table, err = findTable(p, known, tables[i].table); err != nil {
			return err
		}
	}
	k, err := connect(ctx, c, nil)
	if err != nil {
		return err
	}
	defer k.Close()
	settings.Control = k.Control
	gate, err := processor.NewGate(settings)
	if err != nil {
		return err
	}
	defer gate.Close()

	outcomes, err := l.load(ctx, gate, tables)
	if err == nil {
		return l.reportVerdicts(outcomes)
	}
	if len(outcomes) > 0 {
		_ = l.reportVerdicts(outcomes) // err decides the exit code
	}
	return err
}

func (l *loader) load(ctx context.Context, gate *processor.Gate, tables []tableFiles) (outcomes []control.Message, err error) {
	bar := &progress{out: l.errOut}
	defer bar.clear()
	for _, t := range tables {
		var files []processor.File
		for _, path := range t.paths {
			files = append(files, bar.track(path))
		}
		done, err := gate.Load(ctx, t.table, l.mode == "replace", l.key, files)
		if outcomes = append(outcomes, done...); err != nil {
			return outcomes, fmt.Errorf("load %s: %w", t.table, err)
		}
	}
	return outcomes, nil
}
