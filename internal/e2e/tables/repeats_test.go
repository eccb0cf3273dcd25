package tables

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/internal/status"
	"github.com/driftgate/driftgate/internal/testenv/rig"
)

// placeholder stands for a large value that an update has left unchanged.
const placeholder = "__debezium_unavailable_value"

var large = strings.Repeat("x", 40)

func (c *connector) transaction(changes func()) {
	c.advance()
	c.inTransaction = true
	changes()
	c.inTransaction = false
}

// rekey sends an update that gives a row another id.
func (s sourceTable) rekey(from, row string) {
	s.remove(from, kgo.RecordHeader{Key: "__debezium.newkey", Value: []byte("{}")})
	s.write("c", row, kgo.RecordHeader{Key: "__debezium.oldkey", Value: []byte("{}")})
}

// equalOrNotGreen asserts the rule.
func (r *run) equalOrNotGreen(name string, rows ...string) {
	r.t.Helper()
	if r.table(name).Status == status.Running {
		require.Contains(r.t, r.Select("SELECT table_schema || '.' || table_name FROM information_schema.tables WHERE table_schema NOT IN ('pg_catalog', 'information_schema')"), name)
		assert.ElementsMatch(r.t, rows, r.Rows(name)[1:])
	}
}

func TestRepeatWithinAShiftOfKeys(t *testing.T) {
	onEachSink(t, postgres, nil, func(c *connector) {
		a := c.sourceTable("public.a", "v")
		a.snapshot("1|a")
		c.transaction(func() {
			a.rekey("1", "101|a")
			c.repeat(1)
			a.rekey("101", "2|a")
		})
		c.Flows()
		c.equalOrNotGreen("public.a", "2|a")
	})
}

func TestRepeatedChangeOfKeyKeepsItsLargeValue(t *testing.T) {
	onEachSink(t, postgres, nil, func(c *connector) {
		a := c.sourceTable("public.a", "v")
		a.snapshot("1|" + large)
		a.rekey("1", "2|"+placeholder)
		c.Flows()
		c.repeat(1)
		c.Flows()
		c.holds("public.a", "2|"+large)
		assert.NotContains(c.t, c.Log(), large)
	})
}

func TestRepeatUnderTheKeySettingIsNoDoubt(t *testing.T) {
	onEachSink(t, postgres, []string{"tables: {public.a: {key: [v]}}"}, func(c *connector) {
		a := c.sourceTable("public.a", "v")
		a.snapshot("1|a")
		for id := 2; id < 72; id++ {
			a.insert(fmt.Sprintf("%d|v%d", id, id))
			a.remove(fmt.Sprintf("%d|v%d", id, id))
		}
		c.Flows()
		c.repeat(1)
		c.Flows()
		c.holds("public.a", "1|a")
	})
}

func TestCompactedInsertIsNoDoubt(t *testing.T) {
	onEachSink(t, postgres, nil, func(c *connector) {
		_, err := c.Admin.CreateTopic(c.t.Context(), rig.Partitions, 1, map[string]*string{"cleanup.policy": kadm.StringPtr("compact")}, "shop.public.a")
		require.NoError(c.t, err)
		a := c.sourceTable("public.a", "v")
		a.insert("3|a")
		a.insert("6|a")
		a.update("6|b")
		a.insert("9|a")
		c.Broker.Compact()
		c.Flows()
		c.holds("public.a", "3|a", "6|b", "9|a")
	})
}
