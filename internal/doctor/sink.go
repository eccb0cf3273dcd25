package doctor

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/internal/clients"
	"github.com/driftgate/driftgate/internal/config"
	"github.com/driftgate/driftgate/sinks"
)

// privileged is a sink that can tell, without trying, what it may not do.
type privileged interface {
	// MissingPrivileges returns the statements that an administrator must run
	// before the sink can keep its bookkeeping, and create, alter and write these tables.
	MissingPrivileges(ctx context.Context, tables []sinks.Name) ([]string, error)
}

// prober is a sink that tells by a harmless try what keeps it from writing a table that exists.
type prober interface {
	CheckWritable(ctx context.Context, table sinks.Name) error
}

func (d *doctor) checkSink(ctx context.Context, p *config.Pipeline, tables []table) {
	if p.Sink.Path != "" && !d.checkFile(p.Sink) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 2*patience)
	defer cancel()
	sink, err := clients.OpenSink(ctx, d.config, p, clients.Inspect)
	if err != nil {
		d.add(Error, "sink", "cannot open the warehouse: "+oneLine(err), "check the pipeline's sink")
		return
	}
	defer sink.Close()
	stored, err := sink.Checkpoints(ctx, p.Name)
	summary := "reached the warehouse, where the pipeline has " + count(len(stored), "table")
	if s, ok := sink.(sinks.Querier); ok && p.Sink.Type == "postgres" && err == nil {
		err = d.checkEncoding(ctx, s)
	}
	if s, ok := sink.(privileged); ok {
		grants, askErr := s.MissingPrivileges(ctx, destinations(p, stored, tables, sink.Dialect()))
		if err = cmp.Or(askErr, err); len(grants) > 0 {
			d.add(Error, "sink", "the warehouse's user lacks privileges", "as an administrator, run: "+strings.Join(grants, "; "))
			return
		}
		summary += " and the privileges that it needs"
	} else if s, ok := sink.(prober); ok && err == nil {
		d.probe(ctx, s, destinations(p, stored, tables, sink.Dialect()))
		if len(stored) == 0 && p.Sink.Path == "" {
			summary += "; the store is checked once a table exists"
		}
	} else if s, ok := sink.(sinks.Querier); ok && p.Sink.Path == "" && err == nil {
		// Missing bookkeeping looks the same in a wrong project. This statement is free.
		_, err = s.Query(ctx, "SELECT 1", false)
		summary += "; its privileges on tables were not checked"
	}
	if err != nil {
		d.add(Error, "sink", "cannot use the warehouse: "+oneLine(err), "check the pipeline's sink, and that the warehouse is up and takes writes")
	}
	d.okUnlessFound("sink", summary)
}

func (d *doctor) probe(ctx context.Context, sink prober, tables []sinks.Name) {
	for _, name := range tables {
		var refusal *sinks.BlockedError
		switch err := sink.CheckWritable(ctx, name); {
		case errors.As(err, &refusal):
			d.add(Error, "sink", name.String()+" takes no writes", refusal.Reason)
		case err != nil && ctx.Err() != nil:
			d.add(Warning, "sink", "there was no time to try "+name.String()+" and the tables after it", "if the catalog or its store is slow, find out why")
			return
		case err != nil:
			d.add(Error, "sink", "cannot write beside "+name.String()+": "+oneLine(err), "check that the store is up, and the sink's properties for it")
			return
		}
	}
}

// checkEncoding warns of a PostgreSQL database that cannot hold all that a source may send.
func (d *doctor) checkEncoding(ctx context.Context, sink sinks.Querier) error {
	result, err := sink.Query(ctx, "SHOW server_encoding", false)
	if err != nil {
		return err
	}
	if encoding := *result.Rows[0][0]; encoding != "UTF8" {
		d.add(Warning, "sink", "the database's encoding is "+encoding+": a name that it cannot hold stops its table, and such a value is a bad record",
			"use a database made with ENCODING 'UTF8', unless the source has no other characters")
	}
	return nil
}

// checkFile reports whether a database file, and the log that lies beside it, can be written.
// Of a folder of tables, only the nearest one that exists must be.
func (d *doctor) checkFile(s config.Sink) bool {
	file := s.Path
	paths := []string{filepath.Dir(file), file}
	if s.Type == "iceberg" {
		for errors.Is(writable(file), fs.ErrNotExist) {
			file = filepath.Dir(file)
		}
		paths = []string{file}
	}
	for _, path := range paths {
		if err := writable(path); err != nil && (path != file || !errors.Is(err, fs.ErrNotExist)) {
			d.add(Error, "sink", "cannot write to "+path+": "+err.Error(), "create the folder and give it to driftgate's user, or change sink.path")
			return false
		}
	}
	return true
}

// destinations names the pipeline's tables in the warehouse, and foresees those that are yet to be made.
func destinations(p *config.Pipeline, stored []sinks.Checkpoint, tables []table, dialect sinks.Dialect) (names []sinks.Name) {
	known := map[string]bool{}
	for _, c := range stored {
		if c.Destination != (sinks.Name{}) {
			names, known[c.Table] = append(names, c.Destination), true
		}
	}
	for _, t := range tables {
		route, _ := p.Route(t.topic)
		if name := t.destination(dialect); !known[route.ID] && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

func (t table) destination(dialect sinks.Dialect) sinks.Name {
	split := func(name, defaultSchema string) (schema, table string) {
		if schema, table, qualified := strings.Cut(name, "."); qualified {
			return schema, table
		}
		return defaultSchema, name
	}
	schema, name := split(t.policy.Name, "public")
	parts := strings.Split(t.topic, ".")
	fill := strings.NewReplacer("{schema}", schema, "{table}", name, "{topic}", strings.Join(parts, "_"),
		"{db}", cmp.Or(t.database, parts[max(0, len(parts)-3)]))
	schema, name = split(t.policy.Destination, "{schema}")
	return sinks.Name{Schema: dialect.Identifier(fill.Replace(schema)), Table: dialect.Identifier(fill.Replace(name))}
}
