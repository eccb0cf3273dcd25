package doctor

import (
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/driftgate/driftgate/internal/ddl"
	"github.com/driftgate/driftgate/internal/framing"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sources"
)

// definition is what a DDL topic says of one table.
type definition struct {
	// cascades is set once it has a foreign key that changes its rows, and inDoubt if it has dropped some foreign key since.
	cascades, inDoubt bool
	// columns are those that it had after its last statement, at the time changed.
	columns []string
	changed time.Time
}

// definitions are by database.table.
type definitions map[string]definition

// checkDDL reads the DDL topic of each MySQL connector, which has its prefix for a name.
func (d *doctor) checkDDL(ctx context.Context, tables []table) {
	byPrefix := map[string][]table{}
	for _, t := range tables {
		parts := strings.Split(t.topic, ".")
		prefix := strings.Join(parts[:max(len(parts)-2, 1)], ".")
		// A flattened record may not say which database it is from.
		if t.source == schemas.BinlogPosition || t.mayBeOf(schemas.BinlogPosition) && prefix != t.topic && d.topics.Has(prefix) {
			byPrefix[prefix] = append(byPrefix[prefix], t)
		}
	}
	for _, topic := range slices.Sorted(maps.Keys(byPrefix)) {
		defined, err := ask(ctx, func(ctx context.Context) (definitions, error) { return d.readDDL(ctx, topic) })
		const unseen = "so a foreign key's cascade or a dropped partition goes unseen"
		switch {
		case errors.Is(err, sources.ErrUnreadable):
			d.add(Note, "ddl_topic", "found no DDL topic that this user may read, "+unseen,
				"leave the connector's include.schema.changes on, and grant Read on the topic", topic)
		case err != nil:
			d.add(Note, "ddl_topic", "could not read the DDL topic, "+unseen+": "+oneLine(err),
				"check that each partition has a leader and the registry has its schemas, and run doctor again", topic)
		default:
			d.checkDefinitions(byPrefix[topic], defined)
		}
	}
}

func (d *doctor) checkDefinitions(tables []table, defined definitions) {
	var certain, doubtful, unsent []string
	for _, t := range tables {
		switch def := defined[t.origin]; {
		case def.cascades && def.inDoubt:
			doubtful = append(doubtful, t.origin)
		case def.cascades:
			certain = append(certain, t.origin)
		}
		unsent = append(unsent, defined[t.origin].unsent(t)...)
	}
	const fix = "have the application change these rows, and make the foreign key RESTRICT; to mend a table, rebuild it from a snapshot"
	d.addFor(certain, Warning, "cascades", "a foreign key's CASCADE or SET NULL changes the rows of these tables, and MySQL sends no event for that", fix)
	d.addFor(doubtful, Note, "cascades", "these tables have had a foreign key with CASCADE or SET NULL, for which MySQL sends no event, and may still have it", fix)
	d.addFor(unsent, Note, "unsent_columns", "the source has these columns, and the records do not",
		"check the connector's column.exclude.list and column.include.list; "+snapshotAfterwards)
}

var notInAvroName = regexp.MustCompile(`^\d|\W`)

// unsent lists the columns that a table's record lacks, if that is later than the table's last statement.
func (def definition) unsent(t table) (columns []string) {
	if !t.sampled.After(def.changed) {
		return nil
	}
	sent := slices.Concat(t.shape.Excluded, t.arrays)
	for _, c := range t.shape.Columns {
		sent = append(sent, c.Name)
	}
	for _, column := range def.columns {
		// The converter may have adjusted a name, and a flattened field begins with its column's.
		found := slices.ContainsFunc(sent, func(name string) bool { return name == column || strings.HasPrefix(name, column+"_") })
		if !found && !notInAvroName.MatchString(column) {
			columns = append(columns, t.origin+"."+column)
		}
	}
	return columns
}

func (d *doctor) readDDL(ctx context.Context, topic string) (definitions, error) {
	defined, reader := definitions{}, d.registry.Reader()
	reader.SetTopic(topic)
	plans := map[[2]*schemas.Schema]*schemas.Plan{}
	err := d.reader.Read(ctx, topic, map[int32]int64{}, func(r sources.Record) error {
		key, value, err := framing.Split(ctx, reader, &r, framing.HasIDs(r.Headers))
		if err != nil || value.Schema == nil {
			return err
		}
		pair := [2]*schemas.Schema{key.Schema, value.Schema}
		if plans[pair] == nil {
			if plans[pair], err = schemas.Compile(key.Schema, value.Schema, schemas.Options{}); err != nil {
				return err
			}
		}
		if plans[pair].Rows() {
			return sources.ErrUnreadable // the name is a table's topic
		}
		var event schemas.Event
		if err := plans[pair].Decode(key.Body, value.Body, new(schemas.Arena), &event); err != nil {
			return err
		}
		defined.apply(gjson.ParseBytes(event.Document), r.Timestamp)
		return nil
	})
	return defined, err
}

func (defined definitions) apply(record gjson.Result, at time.Time) {
	changes, _ := ddl.Parse(record.Get("databaseName").Str, record.Get("ddl").Str) // a statement that it does not know shows nothing
	for _, c := range changes {
		def := defined[c.Table]
		switch c.Kind {
		case ddl.Dropped:
			delete(defined, c.Table)
		case ddl.DatabaseDropped:
			maps.DeleteFunc(defined, func(table string, _ definition) bool { return strings.HasPrefix(table, c.Table+".") })
		case ddl.Renamed:
			delete(defined, c.Table)
			def.changed = at
			defined[c.To] = def
		default:
			def.inDoubt = !c.Cascades && (def.inDoubt || c.DropsForeignKey)
			def.cascades = def.cascades || c.Cascades
			defined[c.Table] = def
		}
	}
	for _, change := range record.Get("tableChanges").Array() {
		table := strings.ReplaceAll(change.Get("id").Str, `"`, "")
		if def, known := defined[table]; known {
			def.columns = nil
			def.changed = at
			for _, name := range change.Get("table.columns.#.name").Array() {
				def.columns = append(def.columns, name.Str)
			}
			defined[table] = def
		}
	}
}
