package tables

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/testenv/capture"
	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/schemas"
)

func TestOnlineSchemaChangeIsAnAlter(t *testing.T) {
	inEachOrder(t, "mysql-ghost", nil, func(r *run) {
		assert.Empty(r.t, r.deliver())
		r.equal("mysql_ghost.carts")
		assert.Equal(r.t, []string{"carts"}, r.Select("SELECT table_name FROM information_schema.tables WHERE table_schema = 'mysql_ghost'"))
	})
}

func TestRecreatedTableBeginsAfresh(t *testing.T) {
	inEachOrder(t, "mysql-recreate", nil, func(r *run) {
		stops := r.deliver()
		require.Len(r.t, stops, 1)
		assert.Equal(r.t, schemas.TableReplaced, stops[0].Changes[0].Kind)
		r.equal("mysql_recreate.rates")
		assert.Len(r.t, r.Select("SELECT 1 FROM information_schema.tables WHERE table_name LIKE '%dg_old_rates%'"), 1)
	})
}

// Records that reach Kafka only after their table's destination has passed on are a doubt, so a backlog is the one order here.
func TestRenamesEndEqualByTheFirstOffers(t *testing.T) {
	inOrders(t, orders[:1], "mysql-renames", nil, func(r *run) {
		var commands []string
		for _, stop := range r.deliver() {
			commands = append(commands, stop.Choices[0].Command[strings.LastIndex(stop.Choices[0].Command, "--"):])
		}
		assert.ElementsMatch(r.t, []string{"--accept", "--rename city=town", "--keep fax"}, commands)
		r.equal("mysql_renames.people")
		r.equal("mysql_renames.articles")
		r.green("mysql_renames.drafts")
		assert.Empty(r.t, r.Select("SELECT 1 FROM information_schema.tables WHERE table_name = 'drafts'"))
	})
}

func TestRulesLetRenamesThroughAndExclusionsFollow(t *testing.T) {
	settings := []string{"schema_drift_mode: automate", "rules: {column_renamed: apply}", "exclude_columns: {mysql_renames.drafts: [title]}"}
	inOrders(t, orders[:1], "mysql-renames", settings, func(r *run) {
		assert.Empty(r.t, r.deliver())
		r.equal("mysql_renames.people")
		assert.Contains(r.t, r.Changes("mysql_renames.people"), "column_renamed city apply")
		assert.Contains(r.t, r.Changes("mysql_renames.drafts"), "table_renamed apply")
		r.green("mysql_renames.articles")
		assert.Equal(r.t, []string{"id", "1", "2", "3"}, r.Rows("mysql_renames.articles"))
	})
}

func TestStatementReachesATableWithNoLaterRecord(t *testing.T) {
	inOrders(t, orders[:1], "mysql-renames", []string{"exclude_tables: ['*.people']"}, func(r *run) {
		r.send(func(record capture.Record) bool { return strings.HasSuffix(record.Topic, ".drafts") })
		r.Flows()
		r.send(func(record capture.Record) bool { return record.Topic == "mysql_renames" })
		r.Await("the stop", func() bool { return len(r.Status().Stops) > 0 })
		r.take(r.Stops(control.ReasonSchemaDrift).Choices[0])
		r.Await("the rename", func() bool { return r.table("mysql_renames.drafts").Destination == "" })
		assert.Equal(r.t, []string{"3"}, r.Select("SELECT count(*) FROM mysql_renames.articles"))
	})
}

func TestLateRecordOfARenamedTableIsADoubt(t *testing.T) {
	inOrders(t, []waves{{{1}, {0, 2}}}, "mysql-renames", []string{"schema_drift_mode: automate", "exclude_tables: ['*.people']"}, func(r *run) {
		r.deliver()
		r.doubt("mysql_renames.drafts", "passed to the new name")
	})
}

func TestLostPartitionIsADoubt(t *testing.T) {
	inEachOrder(t, "mysql-drop-partition", nil, func(r *run) {
		assert.Empty(r.t, r.deliver())
		r.doubt("mysql_drop_partition.rain", "a partition")
		r.doubt("mysql_drop_partition.wind", "a partition")
	})
}
