//go:build stack

package bench

import (
	"encoding/binary"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/internal/debeziumsim"
)

const (
	partitions = 4
	baseWidth  = 10
	firstDay   = 1_767_225_600 // 2026-01-01, in seconds
	remark     = "to be left with the neighbour at number "
)

// field is a kind of column. Its value follows from the number of the event that
// last wrote the row, in Go and again in SQL, so that every value can be checked.
type field struct {
	name  string
	kind  debeziumsim.Type
	value func(seq int) any
	check string
}

var fields = []field{
	{"seq", debeziumsim.Int32, func(n int) any { return n }, "seq"},
	{"quantity", debeziumsim.Int32, func(n int) any { return n % 100 }, "seq % 100"},
	{"status", debeziumsim.Text, func(n int) any { return "status-" + strconv.Itoa(n%7) }, "'status-' || (seq % 7)"},
	{"email", debeziumsim.Text, func(n int) any { return "customer" + strconv.Itoa(n) + "@example.com" }, "'customer' || seq || '@example.com'"},
	{"note", debeziumsim.Text, func(n int) any { return remark + strconv.Itoa(n%1000) }, "'" + remark + "' || (seq % 1000)"},
	{"total", debeziumsim.Decimal(12, 2), func(n int) any { return n }, "seq * 0.01"},
	{"score", debeziumsim.Double, func(n int) any { return float64(n) / 2 }, "seq * 0.5"},
	{"active", debeziumsim.Bool, func(n int) any { return n%2 == 0 }, "(seq % 2 = 0)"},
	{"placed", debeziumsim.Timestamp6, func(n int) any { return time.Unix(firstDay+int64(n), 0).UTC() }, "TIMESTAMP '2026-01-01' + seq * INTERVAL '1 second'"},
}

func columnName(i int) string {
	if i < len(fields) {
		return fields[i].name
	}
	return fields[i%len(fields)].name + strconv.Itoa(i)
}

func tableOf(name string, width int) debeziumsim.Table {
	t := debeziumsim.Table{Name: name, Key: []string{"id"}, Columns: []debeziumsim.Column{{Name: "id", Type: debeziumsim.Int64}}}
	for i := range width - 1 {
		t.Columns = append(t.Columns, debeziumsim.Column{Name: columnName(i), Type: fields[i%len(fields)].kind, Nullable: i > 0})
	}
	return t
}

func rowOf(id, seq, width int) debeziumsim.Row {
	row := append(make(debeziumsim.Row, 0, width), id)
	for i := range width - 1 {
		row = append(row, fields[i%len(fields)].value(seq))
	}
	return row
}

// shape describes a backlog.
type shape struct {
	events, tables, width int
	mix                   mix
	// uuidKeys gives the rows random keys, in place of rising numbers.
	uuidKeys bool
}

// mix is what the events do.
type mix int

const (
	// mixed has three in five insert a new key, and the others update a random earlier one.
	mixed mix = iota
	// snapshot is all rows of a first snapshot.
	snapshot
	// insertsThenUpdates has a first half of inserts, and a second that updates those rows at random.
	insertsThenUpdates
)

// base is the shape that each benchmark varies.
func base() shape { return shape{events: *events, tables: 1, width: baseWidth, mix: mixed} }

func (s shape) times(n int) shape {
	s.events *= n
	return s
}

// updates picks whether an event changes a row that exists.
func (s shape) updates(seq int, random *rand.Rand) bool {
	switch s.mix {
	case snapshot:
		return false
	case insertsThenUpdates:
		return seq >= s.events/2
	}
	// The last events are inserts, one for each partition, by which any sink's end shows.
	return random.IntN(5) < 2 && seq < s.events-partitions
}

func uuidOf(id int) uuid.UUID { return uuid.NewMD5(uuid.Nil, []byte(strconv.Itoa(id))) }

// workload is a backlog in Kafka.
type workload struct {
	shape
	prefix  string
	writers []*debeziumsim.Writer
	// ids has the key of each event, which goes to the table of its number modulo their count.
	ids []int32
	// lastSeq has, by table and key, the last event that wrote the row.
	lastSeq [][]int32
}

// workload produces a backlog, once.
func (s *site) workload(b *testing.B, shape shape) *workload {
	if s.made[shape] != nil {
		return s.made[shape]
	}
	w := s.newWorkload(b, shape)
	random, bytes := rand.New(rand.NewPCG(1, 2)), 0
	var failures atomic.Int64
	for seq := range w.events {
		table := seq % w.tables
		rows, writer := &w.lastSeq[table], w.writers[table]
		id, write := len(*rows), writer.Insert
		if w.mix == snapshot {
			write = writer.Snapshot
		}
		if id > 0 && w.updates(seq, random) {
			id, write = random.IntN(id), writer.Update
		} else {
			*rows = append(*rows, 0)
		}
		(*rows)[id], w.ids = int32(seq), append(w.ids, int32(id))
		row := rowOf(id, seq, w.width)
		if w.uuidKeys {
			row[0] = uuidOf(id).String()
		}
		record := write(row)
		record.Partition, bytes = int32(id%partitions), bytes+len(record.Value)
		s.client.Produce(b.Context(), record, func(_ *kgo.Record, err error) {
			if err != nil {
				failures.Add(1)
			}
		})
	}
	require.NoError(b, s.client.Flush(b.Context()))
	require.Zero(b, failures.Load())
	fmt.Printf("    %d events, %d tables of %d columns, values of %d bytes\n", w.events, w.tables, w.width, bytes/w.events)
	s.made[shape] = w
	return w
}

// newWorkload makes the schemas and the empty topics.
func (s *site) newWorkload(b *testing.B, shape shape) *workload {
	w := &workload{shape: shape, prefix: s.name("bench"), lastSeq: make([][]int32, shape.tables)}
	connector, err := debeziumsim.NewConnector(w.prefix, s.registry.URL())
	require.NoError(b, err)
	for i := range w.tables {
		table := tableOf(fmt.Sprint("t", i), w.width)
		if w.uuidKeys {
			table = table.Retype("id", debeziumsim.UUID)
		}
		writer, err := connector.Writer(b.Context(), table)
		require.NoError(b, err)
		w.writers = append(w.writers, writer)
	}
	created, err := s.admin.CreateTopics(b.Context(), partitions, 1, nil, w.topics()...)
	require.NoError(b, err)
	require.NoError(b, created.Error())
	await(b, "the topics' leaders", 100*time.Millisecond, func() bool {
		ends, err := s.admin.ListEndOffsets(b.Context(), w.topics()...)
		return err == nil && ends.Error() == nil
	})
	return w
}

func (w *workload) topics() (topics []string) {
	for _, writer := range w.writers {
		topics = append(topics, writer.Topic)
	}
	return topics
}

// discard spares the broker from tending a workload's partitions through the other benchmarks.
func (s *site) discard(b *testing.B, w *workload) {
	_, err := s.admin.DeleteTopics(b.Context(), w.topics()...)
	require.NoError(b, err)
	delete(s.made, w.shape)
}

// verify requires each table to equal the source: the same keys, each last
// written by the right event, and every value what that event gave, or a digest.
func (w *workload) verify(b *testing.B, query func(sql string) string, masked ...string) {
	var wrong []string
	for i := range w.width - 1 {
		if name := columnName(i); slices.Contains(masked, name) {
			wrong = append(wrong, name+" !~ '^[0-9a-f]{64}$'")
		} else {
			wrong = append(wrong, name+" IS DISTINCT FROM "+fields[i%len(fields)].check)
		}
	}
	number := "id"
	if w.uuidKeys {
		number = "('x' || left(id::text, 7))::bit(28)::bigint"
	}
	for table, rows := range w.lastSeq {
		var digest int64
		for id, seq := range rows {
			if w.uuidKeys {
				key := uuidOf(id)
				id = int(binary.BigEndian.Uint32(key[:]) >> 4)
			}
			digest += int64(id+1) * int64(seq+1) % 1_000_003
		}
		got := query(fmt.Sprintf(`SELECT concat_ws(' ', count(*), count(DISTINCT id), sum((%s + 1) * (seq + 1) %% 1000003), count(*) FILTER (WHERE %s)) FROM public.t%d`,
			number, strings.Join(wrong, " OR "), table))
		require.Equal(b, fmt.Sprint(len(rows), len(rows), digest, 0), got, "rows, keys, digest and wrong rows of t%d", table)
	}
}

// folded is a key with the last event of a batch that wrote it.
type folded struct {
	id, seq int
	isNew   bool
}

// foldedBatches gives what a bare loader has in memory, each batch in the order of its keys.
func (w *workload) foldedBatches(size int) (batches [][]folded) {
	stored := 0
	for start := 0; start < len(w.ids); start += size {
		last := map[int]int{}
		for seq := start; seq < min(start+size, len(w.ids)); seq++ {
			last[int(w.ids[seq])] = seq
		}
		var batch []folded
		for _, id := range slices.Sorted(maps.Keys(last)) {
			batch = append(batch, folded{id, last[id], id >= stored})
		}
		stored, batches = max(stored, batch[len(batch)-1].id+1), append(batches, batch)
	}
	return batches
}
