//go:build stack

package iceberg

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/internal/testenv/stack"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

// BenchmarkReadAfterCommits writes a million events of ten columns in 1,000 commits. Three in five have a new key. PyIceberg
// then reads that table, as the last commit left it and once it has rested, and one with the same rows from one commit.
func BenchmarkReadAfterCommits(b *testing.B) {
	for _, version := range []int{2, 3} {
		b.Run(fmt.Sprint("format ", version), func(b *testing.B) {
			folder := b.TempDir()
			s := share(Config{Path: folder, FormatVersion: version}, stack.EmbeddedCatalog(folder))
			often, once := s.newWideOwner(b), s.newWideOwner(b)
			random, last := rand.New(rand.NewPCG(1, 2)), map[int]int{}
			for commit := range 1000 {
				changed := map[int]int{}
				for seq := commit * 1000; seq < (commit+1)*1000; seq++ {
					id := len(last)
					if id > 0 && random.IntN(5) < 2 {
						id = random.IntN(id)
					}
					changed[id], last[id] = seq, seq
				}
				often.writeWide(changed)
			}
			once.writeWide(last)
			often.sink.tables.crew.Wait()
			b.ReportMetric(s.readSeconds(often)/s.readSeconds(once), "times/flowing")
			often.rest()
			b.ReportMetric(s.readSeconds(often)/s.readSeconds(once), "times/rested")
			b.ReportMetric(1000*s.readSeconds(once), "ms/once")
			require.Equal(b, stack.Lines(ownReader(s.config)(b, once.main)), stack.Lines(ownReader(s.config)(b, often.main)))
		})
	}
}

// readSeconds is the median of nine.
func (s shared) readSeconds(o *owner) float64 {
	var seconds []float64
	for range 9 {
		seconds = append(seconds, s.ask(o, stack.PyIceberg(o), o.main, "time").Seconds)
	}
	slices.Sort(seconds)
	return seconds[4]
}

func (s shared) newWideOwner(b *testing.B) *owner {
	o := s.newOwner(b)
	var steps []sinks.Step
	for i, t := range []schemas.Type{
		integer, integer, text, text, {Kind: schemas.Decimal, Size: 12, Scale: 2}, {Kind: schemas.Float, Size: 64}, {Kind: schemas.Bool}, {Kind: schemas.Timestamp, Scale: 6},
	} {
		steps = append(steps, sinks.Step{Kind: sinks.AddColumn, Table: o.main, Column: sinks.Column{Name: fmt.Sprint("c", i), Type: t}})
	}
	require.NoError(b, o.alter(steps...))
	return o
}

// writeWide takes the number of each key's last event.
func (o *owner) writeWide(events map[int]int) {
	batch := o.batch(o.main, sinks.Upsert)
	batch.Columns = batch.Table.Columns
	for _, id := range slices.Sorted(maps.Keys(events)) {
		seq := int64(events[id])
		printed := func(format string, n int64) schemas.Value { return schemas.BytesValue(fmt.Appendf(nil, format, n)) }
		batch.Ops = append(batch.Ops, sinks.Upsert)
		batch.Values = append(batch.Values, schemas.IntValue(int64(id)), printed("customer%d@example.com", seq), schemas.IntValue(seq), schemas.IntValue(seq%100),
			printed("status-%d", seq%7), printed("to be left with the neighbour at number %d", seq%1000), printed("%d.25", seq),
			schemas.FloatValue(float64(seq)/2), schemas.IntValue(seq%2), schemas.IntValue(1.7e15+seq*1e6))
	}
	require.NoError(o, o.transact(nil, batch))
}
