package types

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/testenv/capture"
	"github.com/driftgate/driftgate/internal/testenv/rig"
	"github.com/driftgate/driftgate/processor/control"
)

func replay(r *rig.Rig, name string, settings ...string) *capture.Capture {
	c := r.UseCapture(name, settings...)
	capture.Produce(r.T, r.Brokers(), c.Records)
	return c
}

// lose puts what is on the wire in place of a source value that never reached Kafka. Nil is NULL.
func lose(t *testing.T, c *capture.Capture, table, column string, wire *string, ids ...string) {
	source := c.Table(t, table)
	i := slices.IndexFunc(source.Columns, func(c capture.Column) bool { return c.Name == column })
	for _, id := range ids {
		values := source.Rows[slices.IndexFunc(source.Rows, func(values []*string) bool { return *values[0] == id })]
		require.NotEqual(t, wire, values[i], "%s.%s of row %s is not lost", table, column, id)
		values[i] = wire
	}
}

func assertEqualsCapture(r *rig.Rig, c *capture.Capture) {
	r.T.Helper()
	for _, table := range c.Source {
		assertEqualsSource(r, table)
	}
}

func assertTypes(r *rig.Rig, table, postgres, duckDB string) {
	r.T.Helper()
	if r.Sink != rig.Iceberg {
		assert.Equal(r.T, bySink(r, postgres, duckDB), typeList(r, table), table)
	}
}

// flowsButForInfinities rejects the rows with infinite dates, where the warehouse has none.
func flowsButForInfinities(r *rig.Rig) {
	for i := 0; r.Sink == rig.Iceberg && i < 4; i++ {
		assert.Contains(r.T, r.Stops(control.ReasonBadRecord).Summary, "column 'day': an infinite date")
		r.Resume("--reject")
	}
	r.Flows()
}

// assertPostgresTypes checks what the default and the text handling modes have in common.
func assertPostgresTypes(t *testing.T, r *rig.Rig, c *capture.Capture) {
	for column, wire := range map[string]string{"tier": "basic", "n": "5", "price": "9.99", "made": "1970-01-01 00:00:00+00"} {
		lose(t, c, "public.defaults", column, &wire, "2", "12")
	}
	lose(t, c, "public.times", "tz", new("23:02:03.5+00"), "1", "11")
	lose(t, c, "public.numbers", "varbits", new("100000000"), "2", "12")
	status := "running"
	if r.Sink == rig.Iceberg {
		specials := &c.Source[slices.IndexFunc(c.Source, func(t capture.Table) bool { return t.Name == "public.specials" })]
		specials.Rows = slices.DeleteFunc(specials.Rows, func(values []*string) bool { return values[1] != nil && strings.HasSuffix(*values[1], "infinity") })
		status = "degraded"
	}
	assertEqualsCapture(r, c)

	assertTypes(r, "public.times",
		"integer date time(3) time(6) timetz(6) timestamp(3) timestamp(6) timestamptz(6) interval(6)",
		"integer date time time timetz timestamp timestamp timestamptz interval")
	assertTypes(r, "public.texts",
		"integer text varchar(10) varchar(4) text bytea json jsonb text uuid text jsonb text text text text text jsonb",
		"integer varchar varchar varchar varchar blob json json varchar uuid varchar json varchar varchar varchar varchar varchar json")
	assertTypes(r, "public.arrays", "integer"+strings.Repeat(" jsonb", 9), "integer"+strings.Repeat(" json", 9))
	assertTypes(r, "public.no_key", "text integer", "varchar integer")
	assert.Empty(t, r.Changes("public.numbers"), "a bare numeric is described differently by snapshot and stream, which is no change")
	assert.Len(t, notices(r, control.ReasonNoKey), 1)
	assert.Empty(t, notices(r, control.ReasonUnknownType))
	assert.EqualValues(t, status, r.Status().Status)
}

func TestPostgresTypes(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		c := replay(r, "pg-types")
		flowsButForInfinities(r)
		lose(t, c, "public.specials", "fixed", nil, "3", "13")
		lose(t, c, "public.specials", "free", nil, "1", "2", "3", "11", "12", "13")
		lose(t, c, "public.times", "span", new("10303:05:06.7"), "1", "11") // 14 months of 30.4375 days, and the rest
		lose(t, c, "public.times", "span", new("-71:00:00"), "2", "12")
		assertPostgresTypes(t, r, c)
		assertTypes(r, "public.numbers",
			"integer smallint bigint real double numeric(12,2) numeric(50,10) numeric numeric numeric(19,2) boolean boolean varbit(12) varbit(20)",
			"integer smallint bigint float double decimal(12,2) varchar varchar varchar decimal(19,2) boolean boolean varchar varchar")
		assertTypes(r, "public.specials",
			"integer date timestamp(3) timestamp(6) timestamptz(6) double numeric(12,2) numeric",
			"integer date timestamp timestamp timestamptz double decimal(12,2) varchar")
	})
}

func TestPostgresTypesInTheTextModes(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		c := replay(r, "pg-types-text", "debezium: {binary_handling_mode: base64}")
		flowsButForInfinities(r)
		lose(t, c, "public.times", "t6", new("00:00:00"), "2", "12")
		assertPostgresTypes(t, r, c)
		assertTypes(r, "public.numbers",
			"integer smallint bigint real double numeric(12,2) numeric(50,10) numeric numeric numeric boolean boolean varbit(12) varbit(20)",
			"integer smallint bigint float double varchar varchar varchar varchar varchar boolean boolean varchar varchar")
		assertTypes(r, "public.specials",
			"integer date timestamp(3) timestamp(6) timestamptz(6) double numeric(12,2) numeric",
			"integer date timestamp timestamp timestamptz double varchar varchar")
	})
}

func TestMySQLTypes(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		c := replay(r, "mysql-types")
		if r.Sink == rig.Postgres { // Its text cannot hold the NUL of rows 1 and 11.
			for range 2 {
				stop := r.Stops(control.ReasonBadRecord)
				assert.Regexp(t, `mysql_types\.texts.*txt.*NUL`, stop.Summary)
				r.Resume("--reject")
			}
			texts := &c.Source[slices.IndexFunc(c.Source, func(t capture.Table) bool { return t.Name == "mysql_types.texts" })]
			texts.Rows = slices.DeleteFunc(texts.Rows, func(values []*string) bool { return *values[0] == "1" || *values[0] == "11" })
		}
		r.Flows()
		lose(t, c, "mysql_types.zero_dates", "maybe", nil, "1", "11")
		lose(t, c, "mysql_types.zero_dates", "sure", new("1970-01-01"), "1", "11")
		lose(t, c, "mysql_types.zero_dates", "dt", new("1970-01-01 00:00:00"), "1", "11")
		// Like jsonb, MySQL's json holds a document, not a text: the server and Debezium each print it their own way.
		columns := c.Table(t, "mysql_types.texts").Columns
		columns[slices.Index(columns, capture.Column{Name: "js", Type: "json"})].Type = "jsonb"
		assertEqualsCapture(r, c)
		assert.EqualValues(t, bySink(r, "degraded", "running"), r.Status().Status)

		assertTypes(r, "mysql_types.numbers",
			"integer smallint smallint smallint integer bigint bigint numeric(20,0) real double numeric(12,2) numeric(65,30) smallint boolean varbit(12)",
			"integer tinyint smallint smallint integer bigint bigint decimal(20,0) float double decimal(12,2) varchar tinyint boolean varchar")
		assertTypes(r, "mysql_types.times",
			"integer date interval(6) timestamp(0) timestamp(6) timestamptz(6) smallint",
			"integer date interval timestamp timestamp timestamptz smallint")
		assertTypes(r, "mysql_types.texts",
			"integer varchar(10) varchar(4) text varchar(10) bytea bytea bytea jsonb text text jsonb",
			"integer varchar varchar varchar varchar blob blob blob json varchar varchar json")
	})
}

func TestMySQLDrift(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		c := r.UseCapture("mysql-drift")
		// A topic whose name starts with "__" is never read, so the heartbeats get another prefix.
		r.CreateTopic("beat.mysql_drift")
		for _, record := range c.Records {
			if strings.HasPrefix(record.Topic, "__debezium-heartbeat") {
				record.Topic = "beat.mysql_drift"
				c.Records = append(c.Records, record)
			}
		}
		const topics = "topic_pattern: '[^_].*'"
		r.Configure(topics)
		capture.Produce(t, r.Brokers(), c.Records)
		stop := r.Stops(control.ReasonSchemaDrift)
		assert.Contains(t, stop.Summary, "column 'note' dropped on mysql_drift.products")
		assert.Contains(t, stop.Choices[0].Command, "--rename note=remark")
		r.Resume("--rename", "note=remark")
		r.Flows()
		r.Restart(topics)
		r.Flows()
		assertEqualsCapture(r, c)
		assertTypes(r, "mysql_drift.products",
			"integer varchar(200) bigint numeric(8,2) smallint text text boolean", "integer varchar bigint decimal(8,2) tinyint varchar varchar boolean")
		assert.Len(t, r.Events(control.Stop), 1)

		assert.Equal(t, []string{"table_removed log"}, r.Changes("mysql_drift.gone"))
		assert.NotContains(t, strings.Join(append(r.Changes("mysql_drift.products"), r.Changes("mysql_drift.scratch")...), " "), "table_removed")
		assert.Equal(t, []string{"id", "1"}, r.Rows("mysql_drift.gone"))
		if r.Sink != rig.Iceberg {
			assert.Equal(t, []string{"mysql_drift.gone", "mysql_drift.products", "mysql_drift.scratch"}, destinations(r), "heartbeats and DDL make no table")
		}
	})
}

func destinations(r *rig.Rig) []string {
	return r.Select(`SELECT table_schema || '.' || table_name FROM information_schema.tables
		WHERE table_schema NOT IN ('_dg_meta', 'pg_catalog', 'information_schema') AND table_type = 'BASE TABLE' ORDER BY 1`)
}

func TestLargeValues(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		c := replay(r, "pg-large-values")
		r.Flows()
		lose(t, c, "public.docs", "dbls", nil, "1", "2", "30")
		lose(t, c, "public.docs", "flags", nil, "1", "2", "4", "30")
		// Row 3 became row 30 on another partition. Its large values are carried over, or else named.
		if marked := r.Select("SELECT _dg_unavailable FROM public.docs WHERE id = 30")[0]; marked != "NULL" {
			for column := range strings.SplitSeq(marked, ",") {
				lose(t, c, "public.docs", column, nil, "30")
			}
		}
		assertEqualsCapture(r, c)
		assert.Empty(t, r.Select("SELECT id FROM public.docs WHERE id <> 30 AND _dg_unavailable IS NOT NULL"))
		assertTypes(r, "public.docs",
			"integer integer text bytea json jsonb jsonb jsonb jsonb json jsonb jsonb", "integer integer varchar blob"+strings.Repeat(" json", 8))
	})
}

func TestShopInOtherForms(t *testing.T) {
	for _, name := range []string{"pg-flattened", "pg-json"} {
		t.Run(name, func(t *testing.T) {
			rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
				c := replay(r, name, "pause_scope: table")
				require.Len(t, r.Settle(), 2)
				r.Resume("--table", "public.customers", "--rename", "city=town")
				r.Resume("--table", "public.orders", "--drop", "legacy_code")
				r.Flows()
				assertEqualsCapture(r, c)
				assertTypes(r, "public.orders",
					"bigint integer text numeric(12,2) bigint timestamptz(6) text", "bigint integer varchar decimal(12,2) bigint timestamptz varchar")
				assert.Len(t, r.Events(control.Stop), 2)
			})
		})
	}
}
