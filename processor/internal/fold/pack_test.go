package fold

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/processor/policy"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

func TestPackEqualsItsRecordsAppliedSingly(t *testing.T) {
	commit := func(rows Rows, w warehouse) {
		for b := range rows.Batches() {
			writes, _ := b.Finish()
			w.write(writes[0])
		}
		rows.Release()
	}
	for _, mode := range []policy.WriteMode{policy.Upsert, policy.SoftDelete} {
		for _, dropped := range []policy.Action{policy.Keep, policy.Empty} {
			layout, shapes, bindings := twoShapes(t, mode, dropped)
			layout.children = nil
			for _, binding := range bindings {
				binding.children = nil
			}
			for seed := range uint64(300) {
				random, singly, packed := rand.New(rand.NewPCG(seed, 0)), warehouse{}, warehouse{}
				part, pack := NewBatch(layout, 0), NewPack(layout, 2)
				for offset := range int64(30) {
					version, one := random.IntN(2), NewBatch(layout, 0)
					r := &Record{Event: randomEvent(random, shapes[version]), Unsure: -uint64(random.IntN(10) / 9)}
					r.At.Time = offset + 1
					require.NoError(t, one.Add(bindings[version], r))
					require.NoError(t, part.Add(bindings[version], r))
					if commit(one, singly); random.IntN(3) > 0 && offset < 29 {
						continue
					}
					pack.Add(part)
					part.Release()
					part = NewBatch(layout, 0)
					require.True(t, pack.Has(Row{values: r.Event.Values}))
					if random.IntN(4) == 0 || offset == 29 {
						pack.Seal()
						commit(pack, packed)
						pack = NewPack(layout, 2)
					}
				}
				pack.Release()
				require.Equal(t, singly, packed, fmt.Sprint(mode, " ", dropped, " seed ", seed))
			}
		}
	}
}

func TestEveryKindOfValueComesBackFromASlab(t *testing.T) {
	var columns []sinks.Column
	var row []schemas.Value
	for kind, values := range map[schemas.Kind][]schemas.Value{
		schemas.Int:       {{}, schemas.IntValue(0), schemas.IntValue(math.MinInt64), schemas.EmptyValue(schemas.Unchanged), schemas.EmptyValue(schemas.Absent)},
		schemas.Float:     {schemas.FloatValue(math.Inf(-1)), schemas.FloatValue(-0.1)},
		schemas.Text:      {schemas.BytesValue([]byte{}), schemas.BytesValue([]byte("é")), schemas.BytesValue(slices.Repeat([]byte("x"), slabBytes))},
		schemas.Timestamp: {schemas.TimeValue(-5, 999), schemas.IntValue(schemas.Infinity)},
		schemas.Interval:  {schemas.IntervalValue(-1, 2, -3, 4), schemas.IntervalValue(math.MaxInt32, math.MinInt32, 0, 0)},
	} {
		row, columns = append(row, values...), append(columns, slices.Repeat([]sinks.Column{{Type: schemas.Type{Kind: kind}}}, len(values))...)
	}
	var memory slabs
	short := memory.put(span{}, appendRow(nil, columns, row[:1]))
	got := make([]schemas.Value, len(row))
	readRow(got, memory.get(memory.put(short, appendRow(nil, columns, row))))
	require.Equal(t, row, got)
}
