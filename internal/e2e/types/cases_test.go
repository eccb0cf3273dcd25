package types

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/testenv/rig"
	"github.com/driftgate/driftgate/processor/control"
)

func TestKeyChangeAcrossPartitions(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		tables := []string{"together", "insert_first", "delete_first"}
		var late [][]*kgo.Record
		for _, table := range tables {
			w := r.Writer(rig.Table(table, text("body")))
			r.Send(0, w.Insert(row{1, strings.Repeat("x", 100_000)}))
			halves := [][]*kgo.Record{w.Delete(1), {w.Insert(row{2, placeholder})}}
			halves[1][0].Headers = append(halves[1][0].Headers, kgo.RecordHeader{Key: "__debezium.oldkey", Value: []byte(`{"id":1}`)})
			if table != "insert_first" {
				r.Send(0, halves[0]...)
			}
			if table != "delete_first" {
				r.Send(1, halves[1]...)
			}
			late = append(late, halves...)
		}
		r.Flows()
		r.Send(0, late[2]...)
		r.Send(1, late[5]...)
		r.Flows()
		for _, table := range tables {
			assert.Contains(t, [][]string{{"2|100000|NULL"}, {"2|NULL|body"}}, r.Select("SELECT id, length(body), _dg_unavailable FROM public."+table), table)
		}
	})
}

func TestExplicitNullBeatsTheDefault(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		w := r.Writer(rig.Table("binary_form", debeziumsim.Column{Name: "tier", Type: debeziumsim.Text, Nullable: true, Default: "basic"}))
		j := jsonTable{topic: "shop.public.connect", fields: []string{`{"field":"tier","type":"string","optional":true,"default":"basic"}`}}
		r.Send(0, w.Insert(row{1, nil}), w.Insert(row{2, "gold"}), j.insert(r, 1, `"tier":null`), j.insert(r, 2, `"tier":"gold"`))
		r.Flows()
		r.Send(0, w.Update(row{2, nil}), j.change(r, "u", 2, `"tier":null`, at(300, 3)))
		r.Flows()
		assert.Equal(t, []string{"id|tier", "1|NULL", "2|NULL"}, r.Rows("public.binary_form"))
		assert.Equal(t, []string{"id|tier", "1|NULL", "2|NULL"}, r.Rows("public.connect"))
	})
}

var amounts = jsonTable{topic: "shop.public.amounts", fields: []string{
	structField("n", "io.debezium.data.VariableScaleDecimal", `{"field":"scale","type":"int32"}`, `{"field":"value","type":"bytes"}`),
}}

func TestBareNumericThatDoesNotFitIsNeverRounded(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		r.Send(0, amounts.insert(r, 1, `"n":{"scale":2,"value":"AtU="}`), amounts.insert(r, 2, `"n":{"scale":-3,"value":"/w=="}`),
			amounts.insert(r, 3, `"n":{"scale":17000,"value":"AQ=="}`))
		want := []string{"id|n", "1|7.25", "2|-1000"}
		if r.Sink == rig.Postgres {
			assert.Regexp(t, `public\.amounts.*['"]n['"]`, r.Stops(control.ReasonBadRecord).Summary)
		} else {
			r.Flows()
			want = append(want, "3|0."+strings.Repeat("0", 16999)+"1")
		}
		assert.Equal(t, want, r.Rows("public.amounts"))
	})
}

func TestBareNumericIsNotRoundedByAnExistingColumn(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		r.Exec("CREATE SCHEMA IF NOT EXISTS public")
		r.Exec("CREATE TABLE public.amounts (id integer PRIMARY KEY, n numeric(10,2))")
		r.Send(0, amounts.insert(r, 1, `"n":{"scale":3,"value":"/w=="}`))
		stops := r.Settle()
		require.Len(t, stops, 1)
		assert.Regexp(t, `['"]n['"]`, stops[0].Summary)
		assert.Equal(t, []string{"id|n"}, r.Rows("public.amounts"))
	})
}

func TestNULInText(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		r.Configure("on_bad_record: reject")
		w := r.Writer(rig.Table("notes", text("body")))
		r.Send(0, w.Insert(row{1, "a"}), w.Insert(row{2, "secret\x00"}), w.Insert(row{3, "c"}))
		r.Flows()
		assert.Equal(t, bySink(r, []string{"id|body", "1|a", "3|c"}, []string{"id|body", "1|a", "2|secret\x00", "3|c"}), r.Rows("public.notes"))
		if r.Sink == rig.Postgres {
			letters, _ := r.Command(0, "dlq", "list", rig.Pipeline)
			assert.Regexp(t, `body.*NUL`, letters)
			assert.NotContains(t, letters+r.Log(), "secret")
			require.Len(t, notices(r, control.ReasonBadRecord), 1)
		}
	})
}

func TestAwkwardNamesStayDistinctThroughARestart(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		long := strings.Repeat("é", 69)
		names := []string{long + "a", long + "b", "Code", "code", "order", `it's "x"`, "prénom", "a.b", "xmin", "rowid", "$1 ?"}
		insert := func(id int64, names []string) {
			j, members := jsonTable{topic: "shop.public.names"}, []string{}
			for _, name := range names {
				j.fields, members = append(j.fields, field(name, "string", "")), append(members, fmt.Sprintf("%q:%q", name, name))
			}
			r.Send(0, j.insert(r, id, strings.Join(members, ",")))
			r.Flows()
		}
		insert(1, names)
		columns := r.Columns("public.names")
		assert.Subset(t, columns, names[4:7])
		assert.Equal(t, r.Sink != rig.Iceberg, slices.Contains(columns, "a.b"), "in Iceberg a dot leads into a field")
		r.Restart()
		reordered := append([]string{"CODE", names[3], names[2], names[1], names[0]}, names[4:]...)
		insert(2, reordered)
		assert.Equal(t, columns, r.Columns("public.names")[:len(columns)])
		values := strings.Join(names, "|")
		assert.Equal(t, []string{"1|" + values + "|NULL", "2|" + values + "|CODE"}, r.Rows("public.names")[1:])
	})
}

// DuckDB takes an unknown name such as public.csv for a file.
func TestTablesNamedLikeFileTypes(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		names := []string{"avro", "csv", "json", "parquet"}
		for _, name := range names {
			r.Send(0, r.Writer(rig.Table(name)).Insert(row{1}))
		}
		r.Start()
		r.Await("the tables to be made", func() bool {
			require.NotContains(t, r.Log(), "the warehouse failed")
			return len(r.Events(control.SchemaDrift)) == len(names)
		})
		r.Flows()
		for _, name := range names {
			assert.Equal(t, []string{"id", "1"}, r.Rows("public."+name))
		}
	})
}

func TestKeylessTableIsAppendedWithOneNotice(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		w := r.Writer(debeziumsim.Table{Name: "log", Columns: []debeziumsim.Column{text("what")}})
		r.Send(0, w.Insert(row{"same"}), w.Insert(row{"same"}))
		r.Flows()
		r.Restart()
		r.Send(1, w.Insert(row{"other"}))
		r.Flows()
		assert.Equal(t, []string{"what", "other", "same", "same"}, r.Rows("public.log"))
		found := notices(r, control.ReasonNoKey)
		require.Len(t, found, 1)
		assert.Contains(t, found[0].Summary, "append")
	})
}

// Each table gets the four records in another order, one at a time.
func TestTruncateInEveryArrivalOrder(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		orders := strings.Fields("012 021 102 120 201 210")
		rounds := make([][]func(), 3)
		for _, order := range orders {
			for layout, spread := range map[string][3][]int{"a": {{0, 1}, {2}, {3}}, "b": {{0, 3}, {1}, {2}}, "c": {{0}, {1, 2}, {3}}} {
				w := r.Writer(rig.Table(layout + order))
				records := []*kgo.Record{w.Insert(row{1}), w.Insert(row{2}), w.Truncate(), w.Insert(row{3})}
				for round, digit := range order {
					for _, i := range spread[digit-'0'] {
						rounds[round] = append(rounds[round], func() { r.Send(digit-'0', records[i]) })
					}
				}
			}
		}
		for _, round := range rounds {
			for _, send := range round {
				send()
			}
			r.Flows()
		}
		tables := destinations(r)
		require.Len(t, tables, 18)
		for _, table := range tables {
			assert.Equal(t, []string{"3"}, r.Select("SELECT id FROM "+table), table)
		}
	})
}

func TestEnumLabelsNeverStop(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		r.Configure("schema_drift_mode: strict")
		sizes := func(allowed string) jsonTable {
			return jsonTable{topic: "shop.public.shirts", fields: []string{field("size", "string", "io.debezium.data.Enum", "allowed", allowed)}}
		}
		r.Send(0, sizes("s,m").insert(r, 1, `"size":"unlisted"`), sizes("s,m,l").insert(r, 2, `"size":"l"`))
		r.Flows()
		assert.Equal(t, []string{"id|size", "1|unlisted", "2|l"}, r.Rows("public.shirts"))
	})
}

func TestWideningWhileConnectionsAreOpen(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		table := rig.Table("scores", rig.Column("a", debeziumsim.Int32), rig.Column("b", debeziumsim.Int32), rig.Column("f", debeziumsim.Float))
		narrow, wide := r.Writer(table), r.Writer(table.Retype("a", debeziumsim.Int64).Retype("f", debeziumsim.Double))
		step := func(want []string, records ...*kgo.Record) {
			t.Helper()
			r.Send(0, records...)
			r.Flows()
			assert.Equal(t, want, r.Select("SELECT id, a, b, f FROM public.scores ORDER BY id"))
		}
		step([]string{"1|1|1|0.5"}, narrow.Insert(row{1, 1, 1, 0.5}))
		step([]string{"1|2|2|0.5"}, narrow.Update(row{1, 2, 2, 0.5}))
		step([]string{"1|5000000000|3|0.1"}, wide.Update(row{1, 5_000_000_000, 3, 0.1}))
		r.Exec("ALTER TABLE public.scores ALTER COLUMN b TYPE bigint")
		step([]string{"1|-1|-4|0.1", "2|6|-5|0.1"}, wide.Update(row{1, -1, -4, 0.1}), wide.Insert(row{2, 6, -5, 0.1}))
	})
}

func TestWideningWhileAnotherMemberOwnsTheTable(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Postgres) // A DuckDB file admits one process.
	tables := []debeziumsim.Table{rig.Table("a", rig.Column("n", debeziumsim.Int32)), rig.Table("b", rig.Column("n", debeziumsim.Int32))}
	write := func(to debeziumsim.Type, id, n int) {
		for _, table := range tables {
			w := r.Writer(table.Retype("n", to))
			r.Send(0, w.Insert(row{id, n}), w.Update(row{1, n}))
		}
		r.Flows()
	}
	write(debeziumsim.Int32, 2, 2)
	second := r.Start()
	r.Await("a table to move", func() bool { return len(second.Tables(rig.Pipeline)) == 1 })
	write(debeziumsim.Int64, 3, 5_000_000_000)
	second.Stop()
	write(debeziumsim.Int64, 4, -6_000_000_000)
	for _, table := range tables {
		assert.Equal(t, []string{"id|n", "1|-6000000000", "2|2", "3|5000000000", "4|-6000000000"}, r.Rows("public."+table.Name))
	}
}

func TestDropAfterAFailover(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		before, after := jsonTable{topic: "shop.public.people", fields: []string{field("city", "string", "")}}, jsonTable{topic: "shop.public.people"}
		truncate := raw(r, before.topic, "", withSchema(before.schema(), `{"op":"t","source":{`+at(9000, 2)+`}}`))
		r.Send(0, before.change(r, "c", 1, `"city":"Lyon"`, at(8000, 1)), truncate, before.change(r, "c", 2, `"city":"Oslo"`, at(9100, 3)))
		r.Flows()
		r.Send(1, before.change(r, "c", 3, `"city":"Bern"`, at(100, 10))) // on a partition that has seen no higher position
		r.Flows()
		r.Send(2, after.change(r, "c", 4, "", at(200, 11)))
		assert.Equal(t, "column 'city' dropped on public.people", r.Stops(control.ReasonSchemaDrift).Summary)
		r.Resume("--keep", "city")
		r.Send(0, after.change(r, "c", 5, "", at(300, 12)))
		r.Flows()
		assert.Equal(t, []string{"id|city", "2|Oslo", "3|Bern", "4|NULL", "5|NULL"}, r.Rows("public.people"))
		assert.Len(t, notices(r, control.ReasonSourceReset), 1)
	})
}

func TestDefaultOfAnAddedColumnFillsOldRowsOnlyIfCertain(t *testing.T) {
	rig.EachSink(t, func(t *testing.T, r *rig.Rig) {
		table, now := rig.Table("items"), time.Date(2026, 3, 4, 5, 6, 7, 0, time.UTC)
		old := r.Writer(table)
		added := r.Writer(table.Add(debeziumsim.Column{Name: "w", Type: debeziumsim.Int32, Default: 5}).
			Add(debeziumsim.Column{Name: "price", Type: debeziumsim.Decimal(6, 2), Default: -999}).
			Add(debeziumsim.Column{Name: "made", Type: debeziumsim.TimestampTZ, Default: time.Unix(0, 0)}))
		first, straggler := old.Insert(row{1}), old.Insert(row{2})
		r.Send(0, first, added.Insert(row{3, 7, 100, now}))
		r.Flows()
		r.Send(1, straggler)
		r.Flows()
		assert.Equal(t, []string{"id|w|price|made", "1|5|-9.99|NULL", "2|5|-9.99|NULL", "3|7|1.00|2026-03-04 05:06:07+00"}, r.Rows("public.items"))
		events, _ := r.Command(0, "events", "--json", "--type", "schema_drift")
		assert.Regexp(t, `UPDATE .*made`, events)
	})
}
