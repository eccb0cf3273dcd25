package simulation

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/registry"
)

const (
	topic       = "shop.public.t"
	tableName   = "public.t"
	placeholder = "__debezium_unavailable_value"
	keys        = 7
)

// migrations is a set of the changes that the source's table can have had, each at most once.
type migrations uint8

const (
	addNote migrations = 1 << iota
	widenCount
	renameCity
	dropExtra
	rekey
	allMigrations = rekey<<1 - 1
)

func (m migrations) table() debeziumsim.Table {
	t := debeziumsim.Table{Name: "t", Key: []string{"id"}, Columns: []debeziumsim.Column{
		{Name: "id", Type: debeziumsim.Int32},
		{Name: "region", Type: debeziumsim.Int32},
		{Name: "version", Type: debeziumsim.Int32},
		{Name: "count", Type: debeziumsim.Int32, Nullable: true},
		{Name: "city", Type: debeziumsim.Text, Nullable: true},
		{Name: "extra", Type: debeziumsim.Int32, Nullable: true},
	}}
	if m&addNote != 0 {
		t = t.Add(debeziumsim.Column{Name: "note", Type: debeziumsim.Text, Nullable: true})
	}
	if m&widenCount != 0 {
		t = t.Retype("count", debeziumsim.Int64)
	}
	if m&renameCity != 0 {
		t = t.Rename("city", "town")
	}
	if m&dropExtra != 0 {
		t = t.Drop("extra")
	}
	if m&rekey != 0 {
		t.Key = []string{"id", "region"}
	}
	return t
}

// connector has a writer for each version of the table, and a registry client that
// knows them all, so that a run needs no network. Runs take turns with it.
type connector struct {
	writers  map[migrations]*debeziumsim.Writer
	registry *registry.Client
}

func newConnector(t *testing.T) *connector {
	server := srfake.New()
	defer server.Close()
	sim, err := debeziumsim.NewConnector("shop", server.URL())
	require.NoError(t, err)
	c := &connector{writers: map[migrations]*debeziumsim.Writer{}}
	c.registry, err = registry.New(registry.Config{URL: server.URL()})
	require.NoError(t, err)
	for m := range allMigrations + 1 {
		c.writers[m], err = sim.Writer(t.Context(), m.table())
		require.NoError(t, err)
		record := c.writers[m].Delete(0, 0)[0]
		reader := c.registry.Reader()
		reader.SetTopic(topic)
		for i, part := range [][]byte{record.Key, record.Value} {
			_, _, err = reader.Resolve(t.Context(), part, i == 0, nil)
			require.NoError(t, err)
		}
	}
	return c
}

// row has a row's values as text, by column, with NULLs left out.
type row = map[string]string

// model is the source: a map of rows, which sends each change to the broker as Debezium would.
type model struct {
	*story
	random    *rand.Rand
	connector *connector
	broker    *broker
	// possible are the migrations that this run may have, and applied those that it has had.
	possible, applied migrations

	rows    map[int]row
	version int
	// events are the origins of the records that an append table has a row for.
	events []string
}

func (m *model) writer() *debeziumsim.Writer { return m.connector.writers[m.applied] }

func (m *model) change() {
	id := m.random.IntN(keys)
	switch n := m.random.IntN(100); {
	case n < 10:
		m.migrate()
	case n < 13:
		clear(m.rows)
		m.sent("truncate", m.broker.append(id, m.writer().Truncate()))
	case n < 18:
		m.broker.appendMarker(id)
	case n < 33 && m.rows[id] != nil:
		delete(m.rows, id)
		records := m.writer().Delete(id, 1)
		m.sent(fmt.Sprint("delete ", id), m.broker.append(id, records[0]))
		m.broker.append(id, records[1])
	default:
		m.upsert(id)
	}
}

func (m *model) sent(what, origin string) {
	m.events = append(m.events, origin)
	m.tell("%s: %s", origin, what)
}

func (m *model) upsert(id int) {
	m.version++
	old, stored := m.rows[id], row{}
	var sent debeziumsim.Row
	for _, c := range m.writer().Table.Columns {
		number := map[string]int{"id": id, "region": 1, "version": m.version, "count": m.version, "extra": -m.version}[c.Name]
		switch {
		case c.Type != debeziumsim.Text:
			stored[c.Name] = strconv.Itoa(number)
			sent = append(sent, number)
		case old[c.Name] != "" && m.random.IntN(3) == 0:
			stored[c.Name] = old[c.Name]
			sent = append(sent, placeholder)
		case m.random.IntN(5) == 0:
			sent = append(sent, nil)
		default:
			stored[c.Name] = fmt.Sprint("text ", m.version)
			sent = append(sent, stored[c.Name])
		}
	}
	m.rows[id] = stored
	if old == nil {
		m.sent(fmt.Sprint("insert ", sent), m.broker.append(id, m.writer().Insert(sent)))
	} else {
		m.sent(fmt.Sprint("update ", sent), m.broker.append(id, m.writer().Update(sent)))
	}
}

// migrate changes the table and writes a row, since DDL shows only in records.
func (m *model) migrate() {
	next := migrations(1<<m.random.IntN(5)) & m.possible &^ m.applied
	m.applied |= next
	for _, stored := range m.rows {
		if city, ok := stored["city"]; ok && next == renameCity {
			stored["town"] = city
			delete(stored, "city")
		}
		if next == dropExtra {
			delete(stored, "extra")
		}
	}
	m.tell("migrations: %05b", m.applied)
	m.upsert(m.random.IntN(keys))
}

// table returns the rows in the order of their keys.
func (m *model) table() []row {
	rows := []row{}
	for _, id := range slices.Sorted(maps.Keys(m.rows)) {
		rows = append(rows, m.rows[id])
	}
	return rows
}
