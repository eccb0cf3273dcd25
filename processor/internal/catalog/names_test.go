package catalog_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/driftgate/driftgate/processor/internal/catalog"
	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

func TestDestination(t *testing.T) {
	postgres := catalog.SourceName{Database: "sales", Schema: "public", Table: "t", Topic: topic}
	mysql := catalog.SourceName{Database: "sales", Table: "a$b", Topic: "shop.sales.a_b"}
	shard := catalog.SourceName{Schema: "tenant_a", Table: "t", Topic: shardA}
	for name, c := range map[string]struct {
		table, template string
		source          catalog.SourceName
		want            string
	}{
		"the default":                  {"public.t", "", postgres, "public.t"},
		"a fixed schema":               {"public.t", "raw.{schema}_{table}", postgres, "raw.public_t"},
		"a template with no schema":    {"public.t", "cdc_{table}", postgres, "public.cdc_t"},
		"the database":                 {"public.t", "{db}.{table}", postgres, "sales.t"},
		"a database that is not named": {"public.t", "{db}.{table}", catalog.SourceName{Topic: topic}, "shop.t"},
		"the topic":                    {"public.t", "raw.{topic}", postgres, "raw.shop_public_t"},
		"the source's own spelling":    {"sales.a_b", "", mysql, "sales.a$b"},
		"a shard":                      {"public.events", "", shard, "public.events"},
		"a topic with no schema":       {"clicks", "", catalog.SourceName{Topic: "clicks"}, "public.clicks"},
	} {
		p := policy.Policy{Settings: policy.Settings{Destination: c.template}}.For(c.table)
		got := catalog.Destination(p, c.source, dialect{})
		assert.Equal(t, c.want, got.Schema+"."+got.Table, name)
	}
}

func TestNamesListsTheTablesThatAShapeWouldAdd(t *testing.T) {
	tb := newTable(t, policy.Policy{})
	want := map[string]sinks.Name{"": destination, "items": {Schema: "public", Table: "t_items"}}
	assert.Equal(t, want, tb.next(topic, shape(element("sku"))).Names())
	assert.Empty(t, tb.state.Tables)
}

func TestColumnNamesNeverCollide(t *testing.T) {
	for name, c := range map[string]struct {
		to schemas.Shape
		// want matches what the shape's last column writes.
		want string
	}{
		"with bookkeeping":         {shape(v, column("_dg_position", integer)), `^source_dg_position=`},
		"in letter case":           {shape(v, column("V", integer)), `^V_[0-9a-f]+=V$`},
		"with the parent's key":    {shape(v, element("id")), `^items_id=items.id$`},
		"for a sized type's split": {shape(column("v", decimal(12, 2))), `^v__decimal_12_2=v$`},
	} {
		t.Run(name, func(t *testing.T) {
			tb := newTable(t, inMode(policy.ModeAutomate), shape(v))
			written := tb.outcomeOf(tb.next(topic, c.to)).writes
			assert.Regexp(t, c.want, written[len(written)-1])
		})
	}
}

func TestBookkeepingColumns(t *testing.T) {
	appended := list("_dg_op", "_dg_source_time", "_dg_partition", "_dg_offset")
	writing := func(mode policy.WriteMode) policy.Policy {
		return policy.Policy{Settings: policy.Settings{WriteMode: mode}}
	}
	for name, c := range map[string]struct {
		policy policy.Policy
		shape  schemas.Shape
		// want is what the table has besides the three columns that every table has.
		want []string
	}{
		"upsert":      {writing(policy.Upsert), shape(), nil},
		"soft_delete": {writing(policy.SoftDelete), shape(), list("_dg_deleted", "_dg_deleted_at")},
		"append":      {writing(policy.Append), shape(), appended},
		"no key":      {writing(policy.Upsert), keyedBy(shape()), appended},
		"shards":      {sharded(policy.ModePause), shape(), list("_dg_source")},
	} {
		t.Run(name, func(t *testing.T) {
			var names []string
			for _, column := range newTable(t, c.policy, c.shape).warehouse[destination] {
				names = append(names, column.Name)
			}
			assert.ElementsMatch(t, append(list("id", "_dg_position", "_dg_unavailable", "_dg_synced_at"), c.want...), names)
		})
	}
}
