//go:build stack

package check

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/testenv/stack"
)

// BenchmarkCheck times a whole offline check of a migration that takes no time itself, on a schema of 500 tables.
func BenchmarkCheck(b *testing.B) {
	var schema strings.Builder
	for i := range 500 {
		fmt.Fprintf(&schema, `CREATE TABLE t%d (id bigint PRIMARY KEY, a int, b int NOT NULL DEFAULT 0, c varchar(40) UNIQUE,
			d text, e decimal(12, 2), f date, g timestamp, h boolean, i json);`, i)
	}
	for name, open := range map[string]func(*testing.B) *site{
		"postgres": func(b *testing.B) *site { return onPostgres(b, schema.String()) },
		"mysql":    func(b *testing.B) *site { return onMySQL(b, stack.NewMySQL(b), "shop", schema.String()) },
	} {
		b.Run(name, func(b *testing.B) {
			s := open(b)
			for b.Loop() {
				require.Len(b, s.check(3, "ALTER TABLE t1 RENAME COLUMN a TO z; ALTER TABLE t2 ADD y int", "--offline"), 2)
			}
		})
	}
}
