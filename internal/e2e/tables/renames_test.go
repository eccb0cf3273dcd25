package tables

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestChainOfRenamesOutlastsARestartAndARepeat(t *testing.T) {
	onEachSink(t, mysql, nil, func(c *connector) {
		c.sourceTable("d.a", "name").snapshot("1|a", "2|a")
		c.statement("rename table a to b")
		c.sourceTable("d.b", "name").insert("3|b")
		c.statement("rename table b to c")
		c.sourceTable("d.c", "name").update("1|c")
		require.Len(c.t, c.takeFirstOffers(), 2)
		c.holds("d.c", "1|c", "2|a", "3|b")

		c.Restart()
		c.repeat(2)
		c.Flows()
		c.holds("d.c", "1|c", "2|a", "3|b")
		c.green("d.a")
		c.green("d.b")
	})
}

func TestTablesSwapNames(t *testing.T) {
	onEachSink(t, mysql, nil, func(c *connector) {
		a, b := c.sourceTable("d.a", "name"), c.sourceTable("d.b", "name")
		a.snapshot("1|a", "2|a")
		b.snapshot("1|b")
		c.Flows()
		c.statement("rename table a to tmp", "rename table b to a", "rename table tmp to b")
		c.Restart()
		a.insert("3|b")
		b.insert("4|a")
		require.Len(c.t, c.takeFirstOffers(), 2)
		c.holds("d.a", "1|b", "3|b")
		c.holds("d.b", "1|a", "2|a", "4|a")
	})
}

func TestColumnThatGetsItsNameBackIsNoDoubt(t *testing.T) {
	onEachSink(t, mysql, nil, func(c *connector) {
		people := c.sourceTable("d.people", "city")
		people.snapshot("1|Lyon")
		c.statement("alter table people rename column city to town")
		c.statement("alter table people rename column town to city")
		people.insert("2|Oslo")
		c.Flows()
		c.holds("d.people", "1|Lyon", "2|Oslo")
	})
}

func TestChildTableFollowsAPruneAndARename(t *testing.T) {
	onEachSink(t, mysql, []string{"schema_drift_mode: automate", "nested: {arrays: normalize}"}, func(c *connector) {
		drafts, articles := c.sourceTable("d.drafts", "title", "tags"), c.sourceTable("d.articles", "title", "tags")
		drafts.snapshot("1|one|x y", "2|two|z")
		drafts.snapshot("1|one|x")
		c.Flows()
		c.take(c.doubt("d.drafts", "a later snapshot").Choices[0])

		c.statement("rename table drafts to articles")
		articles.insert("3|three|w")
		c.Flows()
		c.holds("d.articles", "1|one", "3|three")
		assert.Equal(c.t, []string{"id|value", "1|x", "3|w"}, c.Rows("d.articles_tags"))
	})
}
