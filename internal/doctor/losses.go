package doctor

import (
	"bytes"
	"cmp"
	"context"
	"regexp"
	"slices"

	"github.com/driftgate/driftgate/internal/framing"
	"github.com/driftgate/driftgate/schemas"
)

// loss is a way in which a column's value can change before it reaches Kafka.
type loss struct {
	level        Level
	check        string
	summary, fix string
	// source is the only database that has the loss, or zero for all.
	source schemas.PositionKind
	open   func(table, schemas.Column) bool
}

func ofKind(kinds ...schemas.Kind) func(table, schemas.Column) bool {
	return func(_ table, c schemas.Column) bool { return slices.Contains(kinds, c.Type.Kind) }
}

var losses = []loss{
	{
		level: Warning, check: "null_as_default",
		summary: "a NULL in these nullable columns reaches Kafka as the column's default, unless the converter is told otherwise; no schema shows whether it is",
		fix: "set value.converter.ignore.default.for.nullables=true (Confluent's Avro) or value.converter.replace.null.with.default=false (JSON); " +
			"Apicurio's converter has no such setting",
		open: func(_ table, c schemas.Column) bool { return c.Nullable && c.Default != nil },
	},
	{
		level: Note, check: "numeric_specials", source: schemas.PostgresPosition,
		summary: "PostgreSQL's NaN and infinities in these columns reach Kafka as NULL",
		fix:     "if they occur, set the connector's decimal.handling.mode=string",
		open: func(_ table, c schemas.Column) bool {
			return c.Type.Kind == schemas.Decimal && (c.Bare == nil || c.Bare.Kind == schemas.Decimal)
		},
	},
	{
		level: Note, check: "interval_months", source: schemas.PostgresPosition,
		summary: "months and days in these columns reach Kafka as microseconds, in the default mode",
		fix:     "set the connector's interval.handling.mode=string, if it is not set",
		open:    ofKind(schemas.Interval),
	},
	{
		level: Note, check: "large_arrays", source: schemas.PostgresPosition,
		summary: "an update that leaves a large array alone sends it as NULL, for floats, booleans and some other elements",
		fix:     "if these arrays reach about 2 kB, run ALTER TABLE ... REPLICA IDENTITY FULL at the source",
		open:    func(t table, c schemas.Column) bool { return slices.Contains(t.arrays, cmp.Or(c.Child, c.Name)) },
	},
	{
		level: Warning, check: "array_dimensions", source: schemas.PostgresPosition,
		summary: "these arrays seem to have several dimensions: the latest record has only NULLs or Java's object names for their elements",
		fix:     "keep such values as jsonb at the source",
		open:    func(t table, c schemas.Column) bool { return slices.Contains(t.garbled, cmp.Or(c.Child, c.Name)) },
	},
	{
		level: Note, check: "end_of_day", source: schemas.PostgresPosition,
		summary: "under time.precision.mode=isostring, 24:00 in these columns reaches Kafka as 00:00",
		fix:     "if it occurs, leave the connector's time.precision.mode at its default",
		open:    func(t table, c schemas.Column) bool { return t.textTimes && c.Type.Kind == schemas.Time },
	},
	{
		level: Note, check: "time_zone_offset", source: schemas.PostgresPosition,
		summary: "these times reach Kafka in UTC, without their zone's offset",
		fix:     "if the offset matters, keep it in a column of its own at the source",
		open:    ofKind(schemas.TimeTZ),
	},
	{
		level: Note, check: "leading_zero_bits", source: schemas.PostgresPosition,
		summary: "if these are varbit columns, their leading zero bits do not reach Kafka",
		fix:     "if the length matters, keep it in a column of its own at the source",
		open:    ofKind(schemas.Bits),
	},
	{
		level: Warning, check: "datetime2_range", source: schemas.SQLServerPosition,
		summary: "unless the connector sends them as text, these columns hold only the years 1677 to 2262, and 9999-12-31 wraps around or fails",
		fix:     "set the connector's time.precision.mode=isostring, if it is not set",
		open: func(t table, c schemas.Column) bool {
			return t.source == schemas.SQLServerPosition && c.Type.Kind == schemas.Timestamp && c.Type.Scale > 6
		},
	},
	{
		level: Note, check: "zero_dates", source: schemas.BinlogPosition,
		summary: "MySQL's 0000-00-00 in these columns reaches Kafka as NULL, or as 1970",
		fix:     "if it occurs, replace it at the source, and set sql_mode NO_ZERO_DATE",
		open:    ofKind(schemas.Date, schemas.Timestamp, schemas.TimestampTZ),
	},
	{
		level: Note, check: "partial_json", source: schemas.BinlogPosition,
		summary: "under MySQL's binlog_row_value_options=PARTIAL_JSON, an update of part of these documents sends no event",
		fix:     "check that SELECT @@GLOBAL.binlog_row_value_options is empty; binlog_format must be ROW, and binlog_row_image FULL",
		open: func(t table, c schemas.Column) bool {
			return c.Type.Kind == schemas.JSON && t.source == schemas.BinlogPosition
		},
	},
}

// checkLosses leaves out the guesses that the source has settled, if that was examined.
func (d *doctor) checkLosses(ctx context.Context, tables []table, examined bool) {
	if tables = slices.DeleteFunc(slices.Clone(tables), func(t table) bool { return t.plain }); len(tables) == 0 {
		return
	}
	var bare []string
	for _, t := range tables {
		if !slices.ContainsFunc(t.shape.Columns, func(c schemas.Column) bool { return c.Bare != nil }) {
			bare = append(bare, t.policy.Name)
		}
	}
	d.addFor(slices.Compact(bare), Warning, "source_types", "these tables' schemas lack the source's types, so a change of length goes unseen",
		"set the connector's column.propagate.source.type=.*")
	d.okUnlessFound("source_types", "the schemas carry the source's types")
	for _, l := range losses {
		if !examined || l.check != "partial_json" {
			d.addFor(l.columnsOf(tables), l.level, l.check, l.summary, l.fix)
		}
	}
	if !examined && slices.ContainsFunc(tables, func(t table) bool { return t.source == schemas.PostgresPosition }) {
		d.add(Note, "unsent_columns", "no record shows a PostgreSQL column that the connector excludes, or whose type it does not know, such as a composite or a multirange",
			"if you have such types, set the connector's include.unknown.datatypes=true; "+snapshotAfterwards)
	}
	if slices.ContainsFunc(tables, func(t table) bool { return t.source == schemas.SQLServerPosition }) {
		d.add(Warning, "capture_instances", "SQL Server hides an ALTER until the table has a new capture instance: an added column is not sent, and a dropped one is sent as NULL, over the stored values",
			"have each migration call sys.sp_cdc_enable_table with a new @capture_instance")
	}
	d.checkPartitions(tables)
	d.checkDDL(ctx, tables)
}

// mayBeOf reports whether a table can be a database's. A record with no position, or none at all, may be of any.
func (t table) mayBeOf(source schemas.PositionKind) bool {
	return t.source == source || t.source == schemas.NoPosition || t.source == schemas.ClockPosition
}

func (l loss) columnsOf(tables []table) (columns []string) {
	for _, t := range tables {
		if l.source != schemas.NoPosition && !t.mayBeOf(l.source) {
			continue
		}
		for _, c := range t.shape.Columns {
			if l.open(t, c) {
				columns = append(columns, t.policy.Name+"."+c.Name)
			}
		}
	}
	slices.Sort(columns)
	return slices.Compact(columns)
}

const snapshotAfterwards = "once a column is sent that was not, take a snapshot, or its old rows stay NULL"

// garbledArrays finds what Debezium makes of an array of arrays: a NULL, or a Java object's name, for each inner one.
func garbledArrays(key, value framing.Part, arrays []string) (garbled []string) {
	if len(arrays) == 0 {
		return nil
	}
	var event schemas.Event
	plan, err := schemas.Compile(key.Schema, value.Schema, schemas.Options{}) // each array is then one JSON value
	if err != nil || plan.Decode(key.Body, value.Body, new(schemas.Arena), &event) != nil {
		return nil // the fault is in a column that the pipeline excludes
	}
	for i, c := range plan.Shape().Columns {
		if c.Type.Kind != schemas.JSON || !slices.Contains(arrays, c.Name) || event.Values[i].State() != schemas.Present {
			continue
		}
		text := event.Values[i].Bytes()
		if bytes.Contains(text, []byte("[Ljava.")) || onlyNulls.Match(text) {
			garbled = append(garbled, c.Name)
		}
	}
	return garbled
}

var onlyNulls = regexp.MustCompile(`^\[null(, ?null)+\]$`)

// hasTextTimes reports whether a record spells out a time of day more often than its other columns account for.
// A shape is the same in every time.precision.mode, so only that shows the mode.
func hasTextTimes(shape schemas.Shape, event schemas.Event, body []byte) bool {
	var clocks []string
	var others []byte
	for i, c := range shape.Columns {
		switch v := event.Values[i]; {
		case c.Child != "" || v.State() != schemas.Present:
		case c.Type.Kind == schemas.Time:
			clocks = append(clocks, schemas.Format(c.Type, v)+"Z")
		default:
			others = schemas.AppendFormat(others, c.Type, v)
		}
	}
	return slices.ContainsFunc(clocks, func(clock string) bool { return countClock(body, clock) > countClock(others, clock) })
}

// countClock leaves out the times that are part of a timestamp.
func countClock(text []byte, clock string) int {
	return bytes.Count(text, []byte(clock)) - bytes.Count(text, []byte("T"+clock))
}
