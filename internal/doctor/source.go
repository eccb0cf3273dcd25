package doctor

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/driftgate/driftgate/internal/clients"
	"github.com/driftgate/driftgate/internal/config"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sources/database"
)

// checkSource asks the source itself what the records only hint at. It reports whether that could be done.
func (d *doctor) checkSource(ctx context.Context, p *config.Pipeline, topics []string) bool {
	const check = "source"
	if p.Database == nil {
		return false
	}
	db, err := clients.OpenDatabase(d.config, p)
	if err != nil {
		d.add(Error, check, oneLine(err), "correct the pipeline's source")
		return false
	}
	defer db.Close()
	var names []string
	for _, topic := range topics {
		if parts := strings.Split(topic, "."); len(parts) > 2 {
			names = append(names, strings.Join(parts[len(parts)-2:], "."))
		}
	}
	var examination database.Examination
	tables, err := ask(ctx, func(ctx context.Context) (tables []database.Table, err error) {
		if _, err = db.Server(ctx); err == nil {
			tables, err = db.Tables(ctx, names, nil)
		}
		if err == nil {
			examination, err = db.Examine(ctx, tables)
		}
		return tables, err
	})
	if err != nil {
		d.add(Warning, check, oneLine(err), "records flow without it, but no table is compared; check the source's dsn and its role")
		return false
	}
	for _, fault := range examination.Faults {
		d.add(map[bool]Level{false: Warning, true: Note}[fault.Minor], fault.Check, fault.Summary, fault.Fix, fault.Objects...)
	}
	d.checkSourceTables(ctx, p, db, names, tables)
	d.checkCaptured(p, topics, examination.Captured)
	d.okUnlessFound(check, "the source's role can read "+count(len(tables), "table"))
	return true
}

func (d *doctor) checkSourceTables(ctx context.Context, p *config.Pipeline, db database.Database, names []string, tables []database.Table) {
	var unsent, unknown, unindexed, filtered []string
	for i, t := range tables {
		names = slices.DeleteFunc(names, func(name string) bool { return name == t.String() })
		q := database.Query{Table: &tables[i], Keys: 1}
		for _, c := range t.Columns {
			switch name := t.String() + "." + c.Name; {
			case p.For(t.String()).Excludes(c.Name):
			case c.Unsent:
				unsent = append(unsent, name)
			case c.Type.Kind == "":
				unknown = append(unknown, name)
			case c.Type.Kind == schemas.JSON: // The query sorts by its first column.
				q.Columns = append(q.Columns, c)
			default:
				q.Columns = slices.Insert(q.Columns, 0, c)
			}
		}
		if len(t.Unique) == 0 {
			unindexed = append(unindexed, t.String())
		} else if t.Filtered {
			filtered = append(filtered, t.String())
		} else if len(q.Columns) > 0 {
			d.checkReadable(ctx, db, q)
		}
	}
	d.addFor(names, Warning, "source", "the source has no table for these topics, or its role may not see them",
		"check that the dsn names the connector's database, and run GRANT SELECT on each; a topic that a transform has named is no fault")
	d.addFor(unsent, Warning, "generated_columns", "PostgreSQL never streams these columns, being generated or left out of the publication",
		"put them under exclude_columns, and work them out in the warehouse")
	d.addFor(unknown, Note, "unsent_columns", "driftgate cannot compare these columns' types, and the connector may not send them",
		"if the warehouse needs them, set the connector's include.unknown.datatypes=true; otherwise put them under exclude_columns")
	d.addFor(unindexed, Note, "source_keys", "these tables have no unique index, so they cannot be compared", "give each a primary key")
	d.addFor(filtered, Note, "publication", "a publication sends only some rows of these tables, so they cannot be compared", "if that is not meant, remove its WHERE")
}

// checkReadable asks for no rows, which needs the same rights.
func (d *doctor) checkReadable(ctx context.Context, db database.Database, q database.Query) {
	_, err := ask(ctx, func(ctx context.Context) (bool, error) {
		return true, db.Read(ctx, q, func([]schemas.Value) error { return nil })
	})
	if err != nil && !errors.Is(err, database.ErrUnavailable) {
		summary, fix, _ := strings.Cut(oneLine(err), "; ")
		d.add(Warning, "source", summary, cmp.Or(fix, "check the source's role"), q.Table.String())
	}
}

// checkCaptured lists the tables that the pipeline would read, had they a topic.
func (d *doctor) checkCaptured(p *config.Pipeline, topics, captured []string) {
	var prefixes, waiting []string
	for _, topic := range topics {
		if parts := strings.Split(topic, "."); len(parts) > 2 {
			prefixes = append(prefixes, strings.Join(parts[:len(parts)-2], ".")+".")
		}
	}
	prefixes = slices.Compact(slices.Sorted(slices.Values(prefixes)))
	reads := d.config.Reads(p)
	for _, table := range captured {
		has := slices.ContainsFunc(prefixes, func(prefix string) bool { return slices.Contains(topics, prefix+table) })
		if !has && slices.ContainsFunc(prefixes, func(prefix string) bool { return reads(prefix + table) }) {
			waiting = append(waiting, table)
		}
	}
	d.addFor(waiting, Note, "tables_without_topics", "these tables have no topic yet, so the warehouse lacks them, and `verify` does not know of them",
		"if the connector captures one that has rows, change one of those; `driftgate verify --repair` then brings the others")
}
