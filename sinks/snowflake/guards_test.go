//go:build warehouses

package snowflake

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/testenv/emulator"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

// answering gives rows of text to each statement that has a part, in the place of the emulator, which has no policies.
func answering(part string, columns []string, rows ...[]string) emulator.Fault {
	return func(w http.ResponseWriter, r emulator.Request, _ func()) bool {
		if !strings.Contains(r.Body, part) {
			return false
		}
		var types []string
		for _, name := range columns {
			types = append(types, fmt.Sprintf(`{"name":%q,"type":"text"}`, name))
		}
		cells, _ := json.Marshal(rows)
		fmt.Fprintf(w, `{"success":true,"data":{"queryResultFormat":"json","rowtype":[%s],"rowset":%s}}`, strings.Join(types, ","), cells)
		return true
	}
}

func policy(kind, column string) emulator.Fault {
	return answering("POLICY_REFERENCES", []string{"POLICY_NAME", "POLICY_KIND", "REF_COLUMN_NAME"}, []string{"PII", kind, column})
}

func listing(column, value string) emulator.Fault {
	return answering("SHOW TABLES", []string{"name", column}, []string{"PEOPLE", value})
}

// guarded is a sink with a table of one row.
type guarded struct {
	*testing.T
	sink  Sink
	next  sinks.Checkpoint
	proxy *emulator.Proxy
}

var (
	idColumn    = sinks.Column{Name: "ID", Type: longType}
	emailColumn = sinks.Column{Name: "EMAIL", Type: textType}
)

func newGuarded(t *testing.T, server emulator.Server, schema string, config Config) guarded {
	g := guarded{T: t, proxy: server.Proxy(t)}
	config.DSN = g.proxy.DSN()
	var err error
	g.sink, err = Open(config)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, g.sink.Close()) })
	g.next, err = g.sink.Claim(t.Context(), sinks.TableID{Pipeline: schema, Table: "people"}, 0)
	require.NoError(t, err)
	g.next.Destination = sinks.Name{Schema: schema, Table: "PEOPLE"}
	require.NoError(t, g.alter(sinks.Step{Kind: sinks.CreateTable, Columns: []sinks.Column{idColumn, emailColumn}, Key: []string{"ID"}}))
	require.NoError(t, g.write(schemas.BytesValue([]byte("a"))))
	return g
}

func (g guarded) alter(step sinks.Step) error {
	step.Table = g.next.Destination
	return g.sink.Alter(g.Context(), g.next, []sinks.Step{step})
}

func (g guarded) write(email schemas.Value) error {
	table, err := g.sink.Describe(g.Context(), g.next.Destination)
	require.NoError(g, err)
	tx, err := g.sink.Begin(g.Context(), g.next.Lease)
	require.NoError(g, err)
	defer tx.Rollback()
	err = tx.Write(g.Context(), &sinks.Rows{Table: table, Columns: table.Columns, Keys: 1, Ops: []sinks.Op{sinks.Upsert}, Values: []schemas.Value{schemas.IntValue(1), email}})
	if err == nil {
		_, err = tx.Commit(g.Context(), []byte(rand.Text()))
	}
	return err
}

func testGuards(t *testing.T, server emulator.Server) {
	given, kept := schemas.BytesValue([]byte("b")), schemas.EmptyValue(schemas.Unchanged)
	toDate := sinks.Step{Kind: sinks.RetypeColumn, Column: sinks.Column{Name: "EMAIL", Type: schemas.Type{Kind: schemas.Date}}, From: textType}
	g := newGuarded(t, server, "GUARDED", Config{})

	g.proxy.Inject(policy("MASKING_POLICY", "EMAIL"))
	require.NoError(t, g.write(given), "a value that is only written")
	require.ErrorContains(t, g.write(kept), "masking policy PII")
	require.ErrorContains(t, g.alter(toDate), "without its masking policy")
	g.proxy.Inject(policy("MASKING_POLICY", "ID"))
	require.ErrorContains(t, g.write(given), "exempt_from")

	for listed, hidden := range map[string]bool{"1": false, "3": true} {
		g.proxy.Inject(func(w http.ResponseWriter, r emulator.Request, forward func()) bool {
			return policy("ROW_ACCESS_POLICY", "")(w, r, forward) || listing("rows", listed)(w, r, forward)
		})
		assert.Equal(t, hidden, strings.Contains(fmt.Sprint(g.write(given)), "hides 2 rows"))
	}

	g.proxy.Inject(listing("cluster_by", `LINEAR(substr(email, 1, 2), 'ID')`))
	var blocked *sinks.BlockedError
	require.ErrorAs(t, g.alter(toDate), &blocked)
	assert.Contains(t, blocked.Reason, "DROP CLUSTERING KEY")
	require.NoError(t, g.alter(sinks.Step{Kind: sinks.RenameColumn, Column: idColumn, NewName: "KEY"}))

	exempt := newGuarded(t, server, "EXEMPT", Config{ExemptFrom: "other, raw.policies.pii", Transient: true, BookkeepingSchema: "own_books"})
	sent := fmt.Sprint(exempt.proxy.Take())
	assert.Contains(t, sent, `CREATE TRANSIENT TABLE \"EXEMPT\"`)
	assert.NotContains(t, sent, "_DG_META")
	exempt.proxy.Inject(policy("MASKING_POLICY", "EMAIL"))
	require.NoError(t, exempt.write(kept))

	// The transaction was aborted, and its COMMIT is answered all the same.
	exempt.proxy.Inject(func(w http.ResponseWriter, r emulator.Request, forward func()) bool {
		return answering("SELECT COUNT(*) FROM \\\"OWN_BOOKS", []string{"N"}, []string{"0"})(w, r, forward)
	})
	require.ErrorContains(t, exempt.write(given), "does not show its work")
}
