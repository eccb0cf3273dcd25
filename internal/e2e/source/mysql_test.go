//go:build stack

package source

import (
	"database/sql"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/testenv/capture"
	"github.com/driftgate/driftgate/internal/testenv/rig"
	"github.com/driftgate/driftgate/internal/testenv/stack"
)

var leastMySQLChanges = map[string]map[string]string{
	"numbers": {
		"tiny": "126", "utiny": "254", "small": "small - 1", "medium": "medium - 1", "uint": "uint - 1", "big": "big - 1", "ubig": "ubig - 1",
		"single": "1.5000001", "dbl": "0.10000000000000002", "fixed": "fixed - 0.01", "wide": "wide + 0.000000000000000000000000000001",
		"flag": "false", "bit1": "0", "bits": "b'101000000000'",
	},
	"times": {
		"day": "'2026-02-27'", "t": "'01:02:03.456788'", "dt0": "'2026-02-28 01:02:04'", "dt6": "'2026-02-28 01:02:03.456788'",
		"ts": "'2026-02-28 01:02:03.456788'", "y": "2027",
	},
	"texts": {
		"vc": "'é🙂'", "ch": "'aB'", "txt": "concat(txt, ' ')", "latin": "'e'", "bin": "x'0002'", "vbin": "x'00fe'", "blb": "x'1000'",
		"js": `'{"b": 1, "a": [1.51, null]}'`, "e": "'a'", "s": "'x,y'",
	},
}

func TestEveryMySQLTypeIsEqualUntilItsLeastPartChanges(t *testing.T) {
	server := stack.NewMySQL(t)
	db, err := sql.Open("mysql", server.DSN("")+"?multiStatements=true&time_zone=%27%2B00:00%27")
	require.NoError(t, err)
	defer db.Close()
	db.SetMaxOpenConns(1)
	run := func(statements string) {
		_, err := db.ExecContext(t.Context(), statements)
		require.NoError(t, err, statements)
	}
	// New logs take the server past the positions that the records have.
	run("CREATE DATABASE mysql_types; USE mysql_types;" + strings.Repeat("FLUSH BINARY LOGS;", 20) + capture.Load(t, "mysql-types").Script)
	run("UPDATE texts SET vc = 'é?' WHERE id % 10 = 1") // That is what the captured source held.

	s := &site{Rig: rig.New(t, rig.DuckDB), t: t}
	source := fmt.Sprintf("source: {type: mysql, dsn: %q}", server.DSN("mysql_types"))
	capture.Produce(t, s.Brokers(), s.UseCapture("mysql-types", source).Records)
	s.flows()
	require.Len(t, s.verify(0), 4)
	for table, changes := range leastMySQLChanges {
		for column, value := range changes {
			run(fmt.Sprintf("UPDATE %s SET %s = %s WHERE id = 11", table, column, value))
		}
	}
	found := s.verify(3)
	for table, changes := range leastMySQLChanges {
		for column := range changes {
			assert.Contains(t, found["mysql_types."+table].Columns, column, table)
		}
	}
	s.verify(0, "--repair")
	s.verify(0)
}
