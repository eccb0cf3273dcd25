package sqlgen

import (
	"fmt"

	"github.com/driftgate/driftgate/sinks"
)

// CountRows counts a table's rows. It stops at most, unless that is 0.
func (b Builder) CountRows(name sinks.Name, most int64) string {
	if most == 0 {
		return "SELECT COUNT(*) FROM " + b.Table(name)
	}
	return fmt.Sprintf("SELECT COUNT(*) FROM (SELECT 1 FROM %s LIMIT %d) AS t", b.Table(name), most)
}
