package demo

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/internal/debeziumsim"
)

var (
	customersTable = debeziumsim.Table{Name: "customers", Key: []string{"id"}, Columns: []debeziumsim.Column{
		{Name: "id", Type: debeziumsim.Int32},
		{Name: "email", Type: debeziumsim.Text},
		{Name: "city", Type: debeziumsim.Text, Nullable: true},
		{Name: "joined", Type: debeziumsim.Date},
	}}
	ordersTable = debeziumsim.Table{Name: "orders", Key: []string{"id"}, Columns: []debeziumsim.Column{
		{Name: "id", Type: debeziumsim.Int64},
		{Name: "customer_id", Type: debeziumsim.Int32},
		{Name: "status", Type: debeziumsim.Text},
		{Name: "total", Type: debeziumsim.Decimal(12, 2)},
		{Name: "points", Type: debeziumsim.Int32},
		{Name: "placed_at", Type: debeziumsim.TimestampTZ},
	}}
)

// table is one table of the source database: its rows by id, each by column name.
type table struct {
	writer *debeziumsim.Writer
	rows   map[int]map[string]any
	lastID int
}

// shop plays the source database and its connector.
type shop struct {
	connector         *debeziumsim.Connector
	producer          *kgo.Client
	random            *rand.Rand
	customers, orders table
}

func (s *shop) tables() []*table { return []*table{&s.customers, &s.orders} }

// define creates or alters a table.
func (s *shop) define(ctx context.Context, t *table, definition debeziumsim.Table) (err error) {
	if t.rows == nil {
		t.rows = map[int]map[string]any{}
	}
	t.writer, err = s.connector.Writer(ctx, definition)
	return err
}

func (s *shop) rename(ctx context.Context, t *table, from, to string) error {
	for _, row := range t.rows {
		row[to] = row[from]
	}
	return s.define(ctx, t, t.writer.Table.Rename(from, to))
}

func (s *shop) pick(choices ...any) any { return choices[s.random.IntN(len(choices))] }

func (s *shop) invent(c debeziumsim.Column, id int) any {
	switch c.Name {
	case "id":
		return id
	case "email":
		return fmt.Sprintf("customer%d@example.com", id)
	case "city", "town":
		return s.pick("Lyon", "Porto", "Kraków", "Osaka", "Recife", nil)
	case "customer_id":
		return 1 + s.random.IntN(s.customers.lastID)
	case "status":
		return s.pick("new", "paid", "shipped")
	case "total":
		return 500 + s.random.IntN(30_000)
	case "discount":
		return s.pick(nil, 250, 500, 1000)
	case "points":
		if c.Type == debeziumsim.Int64 {
			return 3_000_000_000 + s.random.Int64N(1000)
		}
		return s.random.IntN(1000)
	}
	return time.Now().UTC().Add(-time.Duration(s.random.IntN(1000)) * time.Hour).Truncate(time.Microsecond)
}

// write stores new values under an id, and returns them.
func (s *shop) write(t *table, id int) debeziumsim.Row {
	var row debeziumsim.Row
	t.rows[id], t.lastID = map[string]any{}, max(t.lastID, id)
	for _, c := range t.writer.Table.Columns {
		t.rows[id][c.Name] = s.invent(c, id)
		row = append(row, t.rows[id][c.Name])
	}
	return row
}

func (s *shop) snapshot(ctx context.Context, t *table, rows int) error {
	var records []*kgo.Record
	for id := 1; id <= rows; id++ {
		records = append(records, t.writer.Snapshot(s.write(t, id)))
	}
	return s.producer.ProduceSync(ctx, records...).FirstErr()
}

// trade makes random inserts, updates and deletes, the first of them a new customer.
func (s *shop) trade(ctx context.Context, changes int) error {
	var records []*kgo.Record
	for i := range changes {
		t := &s.orders
		if i%5 == 0 {
			t = &s.customers
		}
		switch id := 1 + s.random.IntN(t.lastID); {
		case i%2 == 0 || t.rows[id] == nil:
			records = append(records, t.writer.Insert(s.write(t, t.lastID+1)))
		case t == &s.orders && s.random.IntN(8) == 0:
			delete(t.rows, id)
			records = append(records, t.writer.Delete(id)...)
		default:
			records = append(records, t.writer.Update(s.write(t, id)))
		}
	}
	return s.producer.ProduceSync(ctx, records...).FirstErr()
}

func (t *table) ids() []int { return slices.Sorted(maps.Keys(t.rows)) }
