package tables

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/testenv/rig"
)

// pets returns a table that ByLogicalTableRouter sends to merged.pets, under that name and with no key field.
func (c *connector) pets(name string) sourceTable {
	table := c.routed(name, "merged.pets", "name")
	table.namespace = table.topic
	return table
}

func TestFlattenedTablesAreToldApartByTheirSchemas(t *testing.T) {
	onEachSink(t, flattened, nil, func(c *connector) {
		north, south := c.routed("north.kilns", "merged.kilns", "name"), c.routed("south.kilns", "merged.kilns", "name")
		north.snapshot("1|n", "2|n")
		south.snapshot("1|s", "2|s", "3|s")
		south.remove("1")
		c.emit(south.record(2))
		require.Len(c.t, c.takeFirstOffers(), 1)
		c.holds("merged.kilns", "1|n", "2|n", "3|s")
	})
}

func TestFlattenedTablesAreToldApartByTheirTableField(t *testing.T) {
	onEachSink(t, flattened, nil, func(c *connector) {
		c.pets("public.cats").snapshot("1|cat")
		c.pets("public.dogs").snapshot("1|dog", "2|dog")
		c.pets("public.birds").snapshot("1|bird", "2|bird")
		c.pets("public.dogs").remove("2")
		stops := c.takeFirstOffers()
		require.Len(c.t, stops, 1)
		assert.Contains(c.t, stops[0].Summary, "cats")
		c.holds("merged.pets", "1|cat", "1|dog", "1|bird", "2|bird")
	})
}

func TestTombstoneThatNamesNoTableRemovesNoOthersRow(t *testing.T) {
	onEachSink(t, flattened, nil, func(c *connector) {
		c.pets("public.cats").snapshot("1|cat")
		dogs := c.pets("public.dogs")
		dogs.snapshot("1|dog")
		require.Len(c.t, c.takeFirstOffers(), 1)
		c.emit(dogs.record(1))
		c.Flows()
		c.doubt("merged.pets", "which of the topic's tables")
		assert.Contains(c.t, c.Rows("merged.pets"), "1|cat")
	})
}

func TestSnapshotThatMayBeIncrementalPrunesNothing(t *testing.T) {
	onEachSink(t, flattened, nil, func(c *connector) {
		stock := c.sourceTable("public.stock", "name")
		stock.snapshot("1|a", "2|a", "3|a")
		stock.update("3|b")
		stock.snapshot("1|a", "2|a")
		stock.update("3|c")
		stock.snapshot("3|c")
		c.Flows()
		assert.NotContains(c.t, c.doubt("public.stock", "source.snapshot").Choices[0].Command, "--prune")
		c.Command(3, "table", "accept", rig.Pipeline, "public.stock", "--prune")
		assert.Len(c.t, c.Rows("public.stock")[1:], 3)
	})
}

func TestRebuildByTheClockDoubtsPrunedRowsAgain(t *testing.T) {
	onEachSink(t, flattened, nil, func(c *connector) {
		c.namesSnapshots = true
		stock := c.sourceTable("public.stock", "name")
		stock.snapshot("1|a", "2|a", "3|a")
		stock.update("3|b")
		stock.snapshot("1|a", "3|b")
		c.Flows()
		c.take(c.doubt("public.stock", "a later snapshot").Choices[0])
		c.holds("public.stock", "1|a", "3|b")

		c.rebuild("public.stock")
		c.take(c.doubt("public.stock", "a later snapshot").Choices[0])
		c.holds("public.stock", "1|a", "3|b")
	})
}
