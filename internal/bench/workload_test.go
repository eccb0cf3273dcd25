//go:build stack

package bench

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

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

// workload is a backlog in Kafka. Three events in five insert a new key, and the others update a random earlier one.
type workload struct {
	prefix string
	width  int
	tables []*debeziumsim.Writer
	// ids has the key of each event, which goes to the table of its number modulo their count.
	ids []int32
	// lastSeq has, by table and key, the last event that wrote the row.
	lastSeq [][]int32
}

// workload produces a backlog, once.
func (s *site) workload(b *testing.B, count, tables, width int) *workload {
	shape := fmt.Sprint(count, tables, width)
	if s.made[shape] != nil {
		return s.made[shape]
	}
	w := s.newWorkload(b, tables, width)
	random, bytes := rand.New(rand.NewPCG(1, 2)), 0
	var failures atomic.Int64
	for seq := range count {
		table := seq % tables
		rows, writer := &w.lastSeq[table], w.tables[table]
		id, write := len(*rows), writer.Insert
		// The last events are inserts, one for each partition, by which any sink's end shows.
		if id > 0 && random.IntN(5) < 2 && seq < count-partitions {
			id, write = random.IntN(id), writer.Update
		} else {
			*rows = append(*rows, 0)
		}
		(*rows)[id], w.ids = int32(seq), append(w.ids, int32(id))
		record := write(rowOf(id, seq, width))
		record.Partition, bytes = int32(id%partitions), bytes+len(record.Value)
		s.client.Produce(b.Context(), record, func(_ *kgo.Record, err error) {
			if err != nil {
				failures.Add(1)
			}
		})
	}
	require.NoError(b, s.client.Flush(b.Context()))
	require.Zero(b, failures.Load())
	fmt.Printf("    %d events, %d tables of %d columns, values of %d bytes\n", count, tables, width, bytes/count)
	s.made[shape] = w
	return w
}

// newWorkload makes the schemas and the empty topics.
func (s *site) newWorkload(b *testing.B, tables, width int) *workload {
	w := &workload{prefix: s.name("bench"), width: width, lastSeq: make([][]int32, tables)}
	connector, err := debeziumsim.NewConnector(w.prefix, s.registry.URL())
	require.NoError(b, err)
	var topics []string
	for i := range tables {
		writer, err := connector.Writer(b.Context(), tableOf(fmt.Sprint("t", i), width))
		require.NoError(b, err)
		w.tables, topics = append(w.tables, writer), append(topics, writer.Topic)
	}
	created, err := s.admin.CreateTopics(b.Context(), partitions, 1, nil, topics...)
	require.NoError(b, err)
	require.NoError(b, created.Error())
	await(b, "the topics' leaders", 100*time.Millisecond, func() bool {
		ends, err := s.admin.ListEndOffsets(b.Context(), topics...)
		return err == nil && ends.Error() == nil
	})
	return w
}

// verify requires each table to equal the source: the same keys, each last
// written by the right event, and every value what that event gave.
func (w *workload) verify(b *testing.B, query func(sql string) string) {
	var wrong []string
	for i := range w.width - 1 {
		wrong = append(wrong, columnName(i)+" IS DISTINCT FROM "+fields[i%len(fields)].check)
	}
	for table, rows := range w.lastSeq {
		var digest int64
		for id, seq := range rows {
			digest += int64(id+1) * int64(seq+1) % 1_000_003
		}
		got := query(fmt.Sprintf(`SELECT concat_ws(' ', count(*), count(DISTINCT id), sum((id + 1) * (seq + 1) %% 1000003), count(*) FILTER (WHERE %s)) FROM public.t%d`,
			strings.Join(wrong, " OR "), table))
		require.Equal(b, fmt.Sprint(len(rows), len(rows), digest, 0), got, "rows, keys, digest and wrong rows of t%d", table)
	}
}

// foldedBatches yields what a bare loader has in memory: each batch's keys with their last event.
func (w *workload) foldedBatches(size int) (batches [][][2]int) {
	for start := 0; start < len(w.ids); start += size {
		var batch [][2]int
		places := map[int32]int{}
		for seq := start; seq < min(start+size, len(w.ids)); seq++ {
			if at, seen := places[w.ids[seq]]; seen {
				batch[at][1] = seq
			} else {
				places[w.ids[seq]], batch = len(batch), append(batch, [2]int{int(w.ids[seq]), seq})
			}
		}
		batches = append(batches, batch)
	}
	return batches
}
