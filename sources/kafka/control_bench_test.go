package kafka

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/processor/control"
)

const pastDrift = `{"v":1,"type":"schema_drift","id":"drift-%016x","pipeline":"shop","table":"public.t%d","by":"member-1",` +
	`"summary":"column 'coupon' added on public.orders","action":"apply","record":{"topic":"shop.public.orders","partition":1,"offset":386},` +
	`"changes":[{"kind":"column_added","column":"coupon","to":"text","action":"apply","rule":"schema_drift_mode: pause"}],` +
	`"ddl":["ALTER TABLE \"public\".\"orders\" ADD COLUMN \"coupon\" text"]}`

// BenchmarkControlStart times a new client until it has the state of a topic that a member has kept.
// The messages are about 20 tables, and the last 250 follow the snapshot.
func BenchmarkControlStart(b *testing.B) {
	for _, messages := range []int{1000, 1_000_000} {
		b.Run(fmt.Sprint(messages), func(b *testing.B) {
			const tail = 250
			broker := newBroker(b)
			log := openLog(b, broker.opts)
			appendDrifts(b, log, 0, messages-tail)
			awaitSnapshot(b, log)
			appendDrifts(b, log, messages-tail, messages)

			for b.Loop() {
				stop := startFollower(b, broker)
				b.StopTimer()
				stop()
				b.StartTimer()
			}
		})
	}
}

func appendDrifts(b *testing.B, log *ControlLog, from, to int) {
	for from < to {
		var batch [][]byte
		for ; from < to && len(batch) < 50; from++ {
			batch = append(batch, fmt.Appendf(nil, pastDrift, from, from%20))
		}
		require.NoError(b, log.Append(b.Context(), batch...))
	}
}

func awaitSnapshot(b *testing.B, log *ControlLog) {
	ctx, cancel := context.WithCancel(b.Context())
	defer cancel()
	before, _, err := log.End(ctx)
	require.NoError(b, err)
	go control.Follow(ctx, log, nil).KeepSnapshots(ctx, func(err error) { b.Error(err) })
	require.Eventually(b, func() bool {
		end, _, _ := log.End(ctx)
		return end > before
	}, 10*time.Minute, tick)
}

func startFollower(b *testing.B, broker *broker) (stop func()) {
	log, err := NewControlLog(broker.opts, "control")
	require.NoError(b, err)
	ctx, cancel := context.WithCancel(b.Context())
	f := control.FollowRecent(ctx, log, func(control.Message) {})
	require.NoError(b, f.Sync(ctx))
	return func() {
		cancel()
		<-f.Done()
		require.NoError(b, log.Close())
	}
}
