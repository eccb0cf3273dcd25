package buffer

import (
	"math/rand/v2"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/sources"
)

func TestFreedRecordsComeAgainUnlessTheyAreCommitted(t *testing.T) {
	const partitions, end = 3, 20 * fullBatch
	type offsets [partitions]int64
	of := func(o offsets) sources.Offsets { return func(p sources.Partition) int64 { return o[p.Number] } }
	synctest.Test(t, func(t *testing.T) {
		b, random := New(testBatchBytes, 4*testBatchBytes, NewOverdraft(testBatchBytes)), rand.New(rand.NewPCG(1, 0))
		serve(t, b, smallRecords)
		f := openLog(b, "orders", partitions, end)
		defer f.Close()
		var committed offsets
		mostAhead := int64(0)
		for committed != (offsets{end, end, end}) {
			batch := f.Next(t.Context(), 0)
			reached := []offsets{committed}
			for runs := batch.Runs; runs != nil && (len(reached) == 1 || random.IntN(30) > 0); {
				read := reached[len(reached)-1]
				for _, run := range runs {
					for _, record := range run.Records[:len(run.Records)-random.IntN(len(run.Records)/2+1)] {
						require.Equal(t, read[run.Partition.Number], record.Offset)
						read[run.Partition.Number]++
					}
				}
				reached, mostAhead = append(reached, read), max(mostAhead, read[0]-committed[0])
				runs = batch.Backlog.Read(t.Context(), of(read))
			}
			before := committed
			committed = reached[random.IntN(len(reached))]
			batch.Backlog.Commit(of(committed))
			require.Equal(t, committed != before, f.Finish(batch, random.IntN(2) == 0))
			for i, progress := range f.Progress() {
				require.Equal(t, [2]int64{committed[i], committed[i]}, [2]int64{progress.Committed, progress.Records})
			}
		}
		require.True(t, f.CaughtUp())
		require.Greater(t, int(mostAhead)*partitions*testRecordBytes, b.Usage().Peak, "more was read than was ever held")
	})
}
