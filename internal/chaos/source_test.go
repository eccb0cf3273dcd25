//go:build stack

package chaos

import (
	"context"
	"errors"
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

	// The first tables change their columns. The three after them keep theirs, and have a fault each of their own.
	driftingTables = 6
	cutTable       = "public.cut"
	pickyTable     = "public.picky"
	loadedTable    = "public.loaded"

	notificationTopic = "notifications"
)

// The identities of the fixed columns.
const (
	idColumn = iota - fixedColumns
	versionColumn
	serialColumn
)

// cells is a row by the lasting identity of its columns, which a rename keeps. A missing cell is NULL.
type cells map[int]int64

// table is the model of one source table.
type table struct {
	// label never changes, so it may be read while the source writes.
	label string
	shape debeziumsim.Table
	// identities has one for each of shape's columns.
	identities []int
	version    int64
	writer     *debeziumsim.Writer
	rows       map[int64]cells
	// history is every change, kept for an append table only.
	history []change
	// ends has the offset after each partition's last record.
	ends [partitions]int64
}

func (t *table) name() string   { return t.label }
func (t *table) isAppend() bool { return strings.HasPrefix(t.shape.Name, "log") }

// change is a row and its records, which have their place in Kafka once they are produced.
type change struct {
	table   *table
	records []*kgo.Record
	row     cells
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
	t := &table{label: "public." + name, rows: map[int64]cells{}, identities: []int{idColumn, versionColumn, serialColumn}, shape: debeziumsim.Table{Name: name, Key: []string{"id"}, Columns: []debeziumsim.Column{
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

func (s *source) table(name string) *table {
	return s.tables[slices.IndexFunc(s.tables, func(t *table) bool { return t.label == name })]
}

// step may alter one table, and then writes to every partition of all.
func (s *source) step(ctx context.Context) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if t := s.tables[s.random.IntN(driftingTables)]; len(t.rows) > 0 && s.random.IntN(4) == 0 && !s.steady.Load() {
		if err := s.alter(ctx, t); err != nil {
			return err
		}
	}
	var changes []change
	for i, t := range s.tables {
		if i < driftingTables && !t.isAppend() && s.random.IntN(500) == 0 {
			changes = append(changes, change{table: t, records: []*kgo.Record{t.writer.Truncate()}})
			clear(t.rows)
		}
		changes = append(changes, s.changes(t, 3*partitions, keys)...)
	}
	return s.produce(ctx, changes)
}

// flood writes more to one table than a member takes in one piece.
func (s *source) flood(ctx context.Context, name string) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.produce(ctx, s.changes(s.table(name), 12_000, keys))
}

// deluge writes more to one table than a member fetches ahead, mostly to keys that no later step touches.
func (s *source) deluge(ctx context.Context, name string) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.produce(ctx, s.changes(s.table(name), 120_000, 15*keys))
}

// snapshot sends all a table's rows, and then the notification of that.
func (s *source) snapshot(ctx context.Context, name, signal string) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	t := s.table(name)
	var rows []change
	for id, row := range t.rows {
		record := t.writer.Snapshot(debeziumsim.Row{id, row[versionColumn], row[serialColumn]})
		record.Partition = int32(id % partitions)
		rows = append(rows, change{table: t, records: []*kgo.Record{record}})
	}
	ended, err := t.writer.ScanCompleted(ctx, notificationTopic, signal, len(rows))
	if err != nil {
		return err
	}
	return errors.Join(s.produce(ctx, rows), s.client.ProduceSync(ctx, ended).FirstErr())
}

// reserve adds rows to a table that no record will tell of.
func (s *source) reserve(name string) (rows []loadedRow) {
	s.writing.Lock()
	defer s.writing.Unlock()
	for range 100 {
		s.serial++
		id := int64(keys + s.serial)
		s.table(name).rows[id] = cells{idColumn: id, versionColumn: 0, serialColumn: int64(s.serial)}
		rows = append(rows, loadedRow{ID: int32(id), Serial: int64(s.serial)})
	}
	return rows
}

// changes makes some to the first so many keys, in each partition in turn.
func (s *source) changes(t *table, count, keys int) (changes []change) {
	for i := range count {
		id := int64(s.random.IntN(keys/partitions)*partitions + i%partitions)
		records, row := s.change(t, id, i >= partitions)
		for _, record := range records {
			record.Partition = int32(i % partitions)
		}
		changes = append(changes, change{table: t, records: records, row: row})
	}
	return changes
}

func (s *source) produce(ctx context.Context, changes []change) error {
	var records []*kgo.Record
	for _, c := range changes {
		records = append(records, c.records...)
	}
	if err := s.client.ProduceSync(ctx, records...).FirstErr(); err != nil {
		return fmt.Errorf("produce: %w", err)
	}
	for _, c := range changes {
		last := c.records[len(c.records)-1]
		c.table.ends[last.Partition] = last.Offset + 1
		if c.table.isAppend() {
			c.table.history = append(c.table.history, c)
		}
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
