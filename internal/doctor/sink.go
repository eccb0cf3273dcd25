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

func (d *doctor) checkSink(ctx context.Context, p *config.Pipeline, tables []table) {
	if p.Sink.Path != "" && !d.checkFile(p.Sink.Path) {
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
func (d *doctor) checkFile(file string) bool {
	for _, path := range []string{filepath.Dir(file), file} {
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
