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

func TestRoutedShardsEachHaveTheirHistory(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"pg-router-shards", "pg-router-rolling"} {
		t.Run(name, func(t *testing.T) {
			inEachOrder(t, name, nil, func(r *run) {
				assert.Empty(r.t, r.deliver())
				r.equal("all.orders", "east.orders", "west.orders")
				for _, change := range r.Changes("all.orders") {
					assert.NotContains(r.t, change, schemas.ColumnDropped)
				}
			})
		})
	}
}

func TestTruncateOfARoutedPartitionLeavesTheOthers(t *testing.T) {
	inEachOrder(t, "pg-partitions-routed", nil, func(r *run) {
		assert.Empty(r.t, r.deliver())
		r.equal("public.visits")
	})
}

func TestSnapshotOfAParentIsNoShard(t *testing.T) {
	inEachOrder(t, "pg-partitions-plain", []string{`tables: {public.visits: {shards: '.*\.visits_\d+'}}`}, func(r *run) {
		assert.Empty(r.t, r.deliver())
		r.equal("public.visits")
	})
}

func TestParentThatIsListedAsAShardIsADoubt(t *testing.T) {
	inEachOrder(t, "pg-partitions-plain", []string{`tables: {public.visits: {shards: '.*\.visits.*'}}`}, func(r *run) {
		assert.Empty(r.t, r.deliver())
		r.take(r.doubt("public.visits", "a partitioned table").Choices[0])
		r.equal("public.visits")
	})
}

func TestUnrelatedTablesOnOneTopicStop(t *testing.T) {
	t.Parallel()
	for name, tables := range map[string][]string{
		"pg-router-two-tables": {"public.pets", "public.cats", "public.dogs"},
		"pg-regex-merged":      {"pg_regex_merged.kilns", "north.kilns", "south.kilns"},
	} {
		t.Run(name, func(t *testing.T) {
			inEachOrder(t, name, []string{"destination: merged.{table}"}, func(r *run) {
				stops := r.deliver()
				require.Len(r.t, stops, 1)
				assert.Contains(r.t, stops[0].Summary, tables[1])
				assert.Contains(r.t, stops[0].Summary, tables[2])
				r.equal(tables[0], tables[1:]...)
			})
		})
	}
}

func TestNewPrefixGoesOnInTheSameRows(t *testing.T) {
	inEachOrder(t, "pg-new-prefix", nil, func(r *run) {
		stops := r.deliver()
		require.Len(r.t, stops, 1)
		assert.Contains(r.t, stops[0].Summary, "topic.prefix")
		r.equal("public.kilns")
	})
}

func TestTopicsThatRunSideBySideAreNoSuccession(t *testing.T) {
	inOrders(t, orders[:1], "pg-new-prefix", nil, func(r *run) {
		for i := range r.capture.Records {
			if record := &r.capture.Records[i]; !strings.Contains(record.Topic, ".v2.") && record.Offset == 2 {
				record.Timestamp = record.Timestamp.AddDate(0, 0, 1)
			}
		}
		r.send(func(capture.Record) bool { return true })
		assert.NotContains(r.t, r.Stops(control.ReasonConfig).Choices[0].Command, "--accept")
		r.Refused("--accept")
	})
}

func TestSecondSnapshotLeavesRowsInDoubt(t *testing.T) {
	inEachOrder(t, "pg-resnapshot", nil, func(r *run) {
		assert.Empty(r.t, r.deliver())
		for _, name := range []string{"public.stock", "public.scans"} {
			r.take(r.doubt(name, "a later snapshot").Choices[0])
			r.equal(name)
		}
	})
}

func TestRenamedPostgresTableIsInDoubtAndGetsNoSecret(t *testing.T) {
	inOrders(t, orders[:2], "pg-table-renamed", []string{"exclude_columns: {public.logins: [secret]}"}, func(r *run) {
		assert.Empty(r.t, r.deliver())
		r.equal("public.badges")
		r.green("public.logins")
		assert.Len(r.t, r.table("public.user_logins").Doubts, 2)
		assert.Equal(r.t, []string{"id", "who"}, r.Columns("public.user_logins"))
	})
}

func TestTableThatBeginsWithAnUpdateIsInDoubt(t *testing.T) {
	inEachOrder(t, "pg-table-renamed", nil, func(r *run) {
		assert.Empty(r.t, r.deliver())
		r.equal("public.badges")
		r.doubt("public.user_logins", "a row that it never sent")
	})
}
