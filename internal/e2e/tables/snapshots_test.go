package tables

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSecondSnapshotInEachWriteMode(t *testing.T) {
	settings := []string{"tables: {public.marked: {write_mode: soft_delete}, public.log: {write_mode: append}}"}
	onEachSink(t, postgres, settings, func(c *connector) {
		for _, name := range []string{"public.mirror", "public.marked", "public.log"} {
			table := c.sourceTable(name, "name")
			table.snapshot("1|a", "2|a")
			table.snapshot("1|a")
		}
		c.Flows()
		c.holds("public.log", "1|a", "1|a", "2|a")

		c.take(c.doubt("public.marked", "a later snapshot").Choices[0])
		c.holds("public.marked", "1|a", "2|a")
		assert.Equal(c.t, []string{"2"}, c.Select("SELECT id FROM public.marked WHERE _dg_deleted"))

		c.take(c.doubt("public.mirror", "a later snapshot").Choices[0])
		c.holds("public.mirror", "1|a")
		c.rebuild("public.mirror")
		c.doubt("public.mirror", "a later snapshot")
	})
}
