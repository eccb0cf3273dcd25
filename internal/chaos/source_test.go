//go:build stack

package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/internal/debeziumsim"
)

const (
	partitions = 3
	keys       = 2000
	// Every table starts with id, version and serial. The columns after them come and go.
	fixedColumns = 3
	maxColumns   = 8
)

// cells is a row by the lasting identity of its columns, which a rename keeps. A missing cell is NULL.
type cells map[int]int64

// table is the model of one source table.
type table struct {
	shape debeziumsim.Table
	// identities has one for each of shape's columns.
	identities []int
	version    int64
	writer     *debeziumsim.Writer
	rows       map[int64]cells
	// history is every change, kept for an append table only.
	history []change
}

func (t *table) name() string   { return "public." + t.shape.Name }
func (t *table) isAppend() bool { return strings.HasPrefix(t.shape.Name, "log") }

// change is a row and, once it is produced, its place in Kafka.
type change struct {
	partition int32
	offset    int64
	row       cells
}

// drift is a change of schema that the default policy blocks: a drop, or with renamed a rename.
type drift struct {
	table, column, renamed string
	// version is in each row that was written after it, and greater in none before.
	version int64
}

// source is a database that keeps writing and altering, and what a right copy of it holds.
type source struct {
	connector *debeziumsim.Connector
	client    *kgo.Client
	random    *rand.Rand
	// unresolved counts a table's drifts that the operator has yet to see through.
	unresolved func(drifts []drift, table string) int
	// steady is set when no more columns are to change.
	steady atomic.Bool

	// writing is held for each step, and by the checker to keep the source still.
	writing          sync.Mutex
	tables           []*table
	serial, identity int
	records, alters  int

	mu     sync.Mutex
	drifts []drift
}

func (s *source) create(ctx context.Context, name string) (err error) {
	t := &table{rows: map[int64]cells{}, identities: []int{-3, -2, -1}, shape: debeziumsim.Table{Name: name, Key: []string{"id"}, Columns: []debeziumsim.Column{
		{Name: "id", Type: debeziumsim.Int32},
		{Name: "version", Type: debeziumsim.Int64, Nullable: true},
		{Name: "serial", Type: debeziumsim.Int64, Nullable: true},
	}}}
	s.tables = append(s.tables, t)
	t.writer, err = s.connector.Writer(ctx, t.shape)
	return err
}

func (s *source) blocking() []drift {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.drifts)
}

// step may alter one table, and then writes to every partition of all.
func (s *source) step(ctx context.Context) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if t := s.tables[s.random.IntN(len(s.tables))]; len(t.rows) > 0 && s.random.IntN(4) == 0 && !s.steady.Load() {
		if err := s.alter(ctx, t); err != nil {
			return err
		}
	}
	var records []*kgo.Record
	var settle []func()
	for _, t := range s.tables {
		if !t.isAppend() && s.random.IntN(500) == 0 {
			records = append(records, t.writer.Truncate())
			clear(t.rows)
		}
		for i := range 3 * partitions {
			id := int64(s.random.IntN(keys/partitions)*partitions + i%partitions)
			made, row := s.change(t, id, i >= partitions)
			for _, record := range made {
				record.Partition = int32(i % partitions)
			}
			if records = append(records, made...); t.isAppend() {
				settle = append(settle, func() { t.history = append(t.history, change{made[0].Partition, made[0].Offset, row}) })
			}
		}
	}
	if err := s.client.ProduceSync(ctx, records...).FirstErr(); err != nil {
		return fmt.Errorf("produce: %w", err)
	}
	for _, note := range settle {
		note()
	}
	s.records += len(records)
	return nil
}

// change inserts, updates or deletes a row.
func (s *source) change(t *table, id int64, mayDelete bool) ([]*kgo.Record, cells) {
	_, exists := t.rows[id]
	if exists && mayDelete && s.random.IntN(4) == 0 {
		delete(t.rows, id)
		return t.writer.Delete(id), cells{t.identities[0]: id}
	}
	s.serial++
	values := debeziumsim.Row{id, t.version, int64(s.serial)}
	for _, column := range t.shape.Columns[fixedColumns:] {
		if column.Type == debeziumsim.Int64 {
			values = append(values, s.random.Int64())
		} else {
			values = append(values, int64(s.random.Int32()))
		}
	}
	row := cells{}
	for i, value := range values {
		row[t.identities[i]] = value.(int64)
	}
	if t.rows[id] = row; exists {
		return []*kgo.Record{t.writer.Update(values)}, row
	}
	return []*kgo.Record{t.writer.Insert(values)}, row
}

// alter adds, widens, renames or drops a column. It never runs more than two blocked drifts ahead of the operator.
func (s *source) alter(ctx context.Context, t *table) (err error) {
	s.identity++
	fresh, size := fmt.Sprint("c", s.identity), len(t.shape.Columns)
	at := fixedColumns + s.random.IntN(max(size-fixedColumns, 1))
	switch choice := s.random.IntN(4); {
	case size == fixedColumns || choice <= 1 && size < maxColumns:
		t.shape = t.shape.Add(debeziumsim.Column{Name: fresh, Type: debeziumsim.Int32, Nullable: true})
		t.identities = append(t.identities, s.identity)
	case choice <= 2 && t.shape.Columns[at].Type == debeziumsim.Int32:
		t.shape = t.shape.Retype(t.shape.Columns[at].Name, debeziumsim.Int64)
	case s.unresolved(s.blocking(), t.name()) >= 2:
		return nil
	case s.random.IntN(3) == 0:
		s.block(t, at, fresh)
		t.shape = t.shape.Rename(t.shape.Columns[at].Name, fresh)
	default:
		s.block(t, at, "")
		t.shape, t.identities = t.shape.Drop(t.shape.Columns[at].Name), slices.Delete(t.identities, at, at+1)
	}
	t.version++
	s.alters++
	t.writer, err = s.connector.Writer(ctx, t.shape)
	return err
}

func (s *source) block(t *table, column int, renamed string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.drifts = append(s.drifts, drift{t.name(), t.shape.Columns[column].Name, renamed, t.version + 1})
}
