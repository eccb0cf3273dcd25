package tables

import (
	"testing"
)

var automate = []string{"schema_drift_mode: automate"}

func TestSwappedInTableNeedsNoLaterRecord(t *testing.T) {
	onEachSink(t, mysql, automate, func(c *connector) {
		c.sourceTable("d.a", "v").snapshot("1|a")
		c.sourceTable("d.b", "v").snapshot("1|b")
		c.Flows()
		c.statement("rename table a to tmp", "rename table b to a", "rename table tmp to b")
		c.Await("both renames", func() bool { return len(c.Changes("d.a")) > 0 && len(c.Changes("d.b")) > 0 })
		c.Await("both destinations", func() bool { return c.table("d.a").Destination != "" && c.table("d.b").Destination != "" })
		c.holds("d.a", "1|b")
		c.holds("d.b", "1|a")
	})
}

func TestRenamedShardKeepsItsRows(t *testing.T) {
	onEachSink(t, mysql, automate, func(c *connector) {
		c.pets("d.pets_1").snapshot("1|a")
		c.pets("d.pets_2").snapshot("2|b")
		c.statement("rename table pets_1 to pets_3")
		c.pets("d.pets_3").insert("5|c")
		c.Flows()
		for _, doubt := range c.table("merged.pets").Doubts {
			c.take(doubt.Choices[0])
		}
		c.equalOrNotGreen("merged.pets", "1|a", "2|b", "5|c")
	})
}

func TestDeadLettersFollowARename(t *testing.T) {
	onEachSink(t, mysql, append(automate, "rules: {column_added: reject}"), func(c *connector) {
		c.sourceTable("d.a", "v").snapshot("1|a")
		c.statement("alter table a add w text")
		c.sourceTable("d.a", "v", "w").insert("2|b|w")
		c.statement("alter table a drop w")
		c.statement("rename table a to b")
		c.sourceTable("d.b", "v").insert("3|c")
		c.Flows()
		c.equalOrNotGreen("d.b", "1|a", "2|b", "3|c")
	})
}

func TestRenameThroughANameWithNoRecordIsADoubt(t *testing.T) {
	onEachSink(t, mysql, automate, func(c *connector) {
		a := c.sourceTable("d.a", "v")
		a.snapshot("1|a")
		c.statement("rename table a to b")
		c.statement("rename table b to a")
		a.insert("2|b")
		c.Flows()
		c.doubt("d.a", "lacks the rows")
	})
}

func TestTableThatTakesANameWithNoRowsIsADoubtAtOnce(t *testing.T) {
	onEachSink(t, mysql, automate, func(c *connector) {
		c.sourceTable("d.a", "v").snapshot("1|a")
		c.Flows()
		c.statement("drop table a")
		c.statement("rename table uncaptured to a")
		c.Await("the doubt", func() bool { return len(c.table("d.a").Doubts) > 0 })
		c.doubt("d.a", "lacks the rows")
	})
}
