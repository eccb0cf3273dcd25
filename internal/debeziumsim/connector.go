package debeziumsim

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
)

// Connector makes the records of one database, each later in its log than the
// one before. Neither it nor its writers are safe for concurrent use.
type Connector struct {
	// Now gives each change its commit time. It is time.Now by default.
	Now func() time.Time

	prefix   string
	registry *sr.Client
	headers  []kgo.RecordHeader
	lsn, tx  int64
}

// NewConnector returns a connector with a topic.prefix, which registers its schemas at a URL.
func NewConnector(prefix, registryURL string) (*Connector, error) {
	registry, err := sr.NewClient(sr.URLs(registryURL))
	if err != nil {
		return nil, fmt.Errorf("reach the registry: %w", err)
	}
	return &Connector{
		Now: time.Now, prefix: prefix, registry: registry, lsn: 40_000_000, tx: 900,
		headers: []kgo.RecordHeader{
			{Key: "__debezium.context.connectorLogicalName", Value: []byte(prefix)},
			{Key: "__debezium.context.taskId", Value: []byte("0")},
			{Key: "__debezium.context.connectorName", Value: []byte("postgresql")},
			{Key: "__debezium.context.runId", Value: []byte("01900000-0000-7000-8000-000000000001")},
		},
	}, nil
}

// Writer makes the records of one version of a table. A row that does not fit
// the table is a mistake in the calling program, and panics.
type Writer struct {
	Table Table
	Topic string
	// KeyID and ValueID are the schemas' ids in the registry. KeyID is 0 for a table with no key.
	KeyID, ValueID int

	connector *Connector
	key       []int
	scratch   []byte
}

// Writer registers a table's schemas. Call it again after each change to the table.
func (c *Connector) Writer(ctx context.Context, t Table) (w *Writer, err error) {
	w = &Writer{Table: t, Topic: t.Topic(c.prefix), connector: c}
	for _, name := range t.Key {
		if w.key = append(w.key, t.Index(name)); t.Index(name) < 0 {
			return nil, fmt.Errorf("the key of %s names %s, which is no column", t.Name, name)
		}
	}
	if len(t.Key) > 0 {
		if w.KeyID, err = c.register(ctx, w.Topic+"-key", t.KeySchema(c.prefix)); err != nil {
			return nil, err
		}
	}
	if w.ValueID, err = c.register(ctx, w.Topic+"-value", t.ValueSchema(c.prefix)); err != nil {
		return nil, err
	}
	return w, nil
}

func (c *Connector) register(ctx context.Context, subject, schema string) (int, error) {
	id, err := c.registry.RegisterSchema(ctx, subject, sr.Schema{Schema: schema}, -1, -1)
	if err != nil {
		return 0, fmt.Errorf("register %s: %w", subject, err)
	}
	return id, nil
}

// Snapshot returns a row of the initial snapshot, which takes no place in the log.
func (w *Writer) Snapshot(row Row) *kgo.Record { return w.record("r", nil, row) }

// Insert returns an inserted row.
func (w *Writer) Insert(row Row) *kgo.Record { return w.record("c", nil, row) }

// Update returns an updated row, with no before, as under the default REPLICA IDENTITY.
func (w *Writer) Update(row Row) *kgo.Record { return w.record("u", nil, row) }

// Delete returns the delete and the tombstone of the row with these key values, in the order of Table.Key.
func (w *Writer) Delete(key ...any) []*kgo.Record {
	before := make(Row, len(w.Table.Columns))
	for i, c := range w.Table.Columns {
		before[i] = c.blank()
	}
	for i, column := range w.key {
		before[column] = key[i]
	}
	deleted := w.record("d", before, nil)
	return []*kgo.Record{deleted, {Topic: w.Topic, Key: deleted.Key, Headers: deleted.Headers, Timestamp: deleted.Timestamp}}
}

// Truncate returns a truncate, which has no key.
func (w *Writer) Truncate() *kgo.Record { return w.record("t", nil, nil) }

func (w *Writer) record(op string, before, after Row) *kgo.Record {
	now, row := w.connector.Now(), after
	if row == nil {
		row = before
	}
	b := w.scratch[:0]
	if row != nil && len(w.key) > 0 {
		b = appendFrame(b, w.KeyID)
		for _, i := range w.key {
			b = w.Table.Columns[i].append(b, row[i])
		}
	}
	keySize := len(b)
	b = w.appendRow(w.appendRow(appendFrame(b, w.ValueID), before), after)
	b = w.appendSource(b, op == "r", now)
	b = appendText(append(b, firstBranch), op) // no transaction block
	b = appendOptionalLong(appendOptionalLong(appendOptionalLong(b, now.UnixMilli()), now.UnixMicro()), now.UnixNano())
	w.scratch, b = b, slices.Clone(b)

	r := &kgo.Record{Topic: w.Topic, Value: b[keySize:], Headers: slices.Clip(w.connector.headers), Timestamp: now}
	if keySize > 0 {
		r.Key = b[:keySize:keySize]
	}
	return r
}

func appendFrame(b []byte, id int) []byte {
	return binary.BigEndian.AppendUint32(append(b, 0), uint32(id))
}

func (w *Writer) appendRow(b []byte, row Row) []byte {
	if row == nil {
		return append(b, firstBranch)
	}
	if len(row) != len(w.Table.Columns) {
		panic(fmt.Sprintf("debeziumsim: %s has %d columns, and the row %d", w.Table.Name, len(w.Table.Columns), len(row)))
	}
	b = append(b, secondBranch)
	for i := range w.Table.Columns {
		b = w.Table.Columns[i].append(b, row[i])
	}
	return b
}

// appendSource writes each change as a transaction of its own.
func (w *Writer) appendSource(b []byte, snapshot bool, now time.Time) []byte {
	const walBytes = 200
	c := w.connector
	var scratch [64]byte
	sequence := append(scratch[:0], `[null,"`...)
	if !snapshot {
		sequence = append(strconv.AppendInt(append(scratch[:0], `["`...), c.lsn+walBytes/2, 10), `","`...)
		c.lsn, c.tx = c.lsn+walBytes, c.tx+1
	}
	sequence = append(strconv.AppendInt(sequence, c.lsn, 10), `"]`...)

	b = appendText(appendText(appendText(b, "3.7.1.Final"), "postgresql"), c.prefix)
	b = appendText(append(appendLong(b, now.UnixMilli()), firstBranch), strconv.FormatBool(snapshot))
	b = appendText(append(appendText(b, c.prefix), secondBranch), sequence)
	b = appendOptionalLong(appendOptionalLong(b, now.UnixMicro()), now.UnixMicro()*1000)
	b = appendText(appendText(b, cmp.Or(w.Table.Schema, "public")), w.Table.Name)
	b = appendOptionalLong(appendOptionalLong(b, c.tx), c.lsn)
	return append(b, firstBranch, firstBranch, firstBranch) // no xmin, origin or origin_lsn
}
