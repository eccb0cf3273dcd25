//go:build linux && !race

package limits

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/internal/testenv/rig"
)

// peakWithLargeRecords writes two large records of each table into PostgreSQL, and returns the peak resident memory in MB.
func peakWithLargeRecords(tb testing.TB, tables int, codec kgo.CompressionCodec) (peak float64) {
	r := rig.New(tb, rig.Postgres)
	body := strings.Repeat("x", largeRecord)
	for i := range tables {
		w := r.Writer(rig.Table(fmt.Sprint("t", i), rig.Column("body", debeziumsim.Text)))
		for id := range 2 {
			record := w.Insert(debeziumsim.Row{id, body})
			record.Partition = int32(id * i % 2) // Every other table needs both at once, to merge them.
			send(r, record, kgo.ProducerBatchCompression(codec))
		}
	}
	_, line, _ := strings.Cut(capped(r, 0, "run", "--until-idle"), peakLabel)
	_, err := fmt.Sscan(line, &peak)
	require.NoError(tb, err)
	for i := range tables {
		require.Equal(tb, []string{fmt.Sprint(2 * largeRecord)}, r.Select(fmt.Sprint("SELECT sum(length(body)) FROM public.t", i)))
	}
	return peak / 1e6
}

func TestLargeRecordsOfManyTablesShareOneBudget(t *testing.T) {
	t.Parallel()
	assert.Less(t, peakWithLargeRecords(t, 24, kgo.SnappyCompression()), 600.0)
}

// BenchmarkLargeRecords compresses the largest case, since the fake broker keeps its logs in memory.
func BenchmarkLargeRecords(b *testing.B) {
	for _, tables := range []int{1, 8, 24, 240} {
		b.Run(fmt.Sprint(tables, " tables"), func(b *testing.B) {
			codec := kgo.NoCompression()
			if tables > 24 {
				codec = kgo.ZstdCompression()
			}
			var peak float64
			for b.Loop() {
				peak = max(peak, peakWithLargeRecords(b, tables, codec))
			}
			b.ReportMetric(peak, "peak-MB")
		})
	}
}
