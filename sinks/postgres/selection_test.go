package postgres_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/testenv/pgtest"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
	"github.com/driftgate/driftgate/sinks/postgres"
)

// readItem returns the row of items whose first column has this text, as schemas.Format prints it.
func readItem(t *testing.T, sink *postgres.Sink, columns []sinks.Column, key string) []string {
	v, err := schemas.Parse(columns[0].Type, key)
	require.NoError(t, err)
	values, err := sink.ReadRow(t.Context(), items, columns, []schemas.Value{v})
	require.NoError(t, err)
	var cells []string
	for i, v := range values {
		cells = append(cells, schemas.Format(columns[i].Type, v))
	}
	return cells
}

func TestReadRowWhileTransactionsHoldThePool(t *testing.T) {
	sink := open(t, pgtest.DSN(t)+"&pool_max_conns=1&bytea_output=escape&extra_float_digits=-3")
	query(t, sink, "CREATE TYPE mood AS ENUM ('calm')", "CREATE TABLE items (id mood PRIMARY KEY, b bytea, f float8, tags int[])",
		`INSERT INTO items VALUES ('calm', '\x41', 0.30000000000000004, '{1,2}')`)
	table, err := sink.Describe(t.Context(), items)
	require.NoError(t, err)
	tx, err := sink.Begin(t.Context(), claim(t, sink).Lease)
	require.NoError(t, err)
	defer tx.Rollback()
	require.Equal(t, []string{"calm", `\x41`, "0.30000000000000004", "[1,2]"}, readItem(t, sink, table.Columns, "calm"))
	require.Nil(t, readItem(t, sink, table.Columns, "no such label"))
}

func TestRefusedUpdateQuotesNoValue(t *testing.T) {
	for name, definition := range map[string]string{
		"too long": "varchar(3)",
		"no label": "mood",
		"check":    "text CHECK (note = 'calm')",
		"deferred": "text UNIQUE DEFERRABLE INITIALLY DEFERRED",
	} {
		t.Run(name, func(t *testing.T) {
			sink := open(t, pgtest.DSN(t))
			query(t, sink, "CREATE TYPE mood AS ENUM ('calm')", "CREATE TABLE items (id int PRIMARY KEY, old text, note "+definition+")",
				"INSERT INTO items VALUES (1, 'secret'), (2, 'secret')")
			step := sinks.Step{Kind: sinks.UpdateRows, Table: items, Set: []sinks.Assignment{{Column: note, From: "old"}}}
			var blocked *sinks.BlockedError
			require.ErrorAs(t, sink.Alter(t.Context(), claim(t, sink), []sinks.Step{step}), &blocked)
			require.False(t, blocked.Lossy)
			require.NotContains(t, blocked.Reason, "secret")
		})
	}
}
