package heartbeat

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/internal/config"
	"github.com/driftgate/driftgate/sources/kafka"
)

const day = 24 * time.Hour

// ages says how long ago each record of a topic was written, oldest first.
type ages []time.Duration

// every gives n records, the last of them this long ago.
func every(interval time.Duration, n int, last time.Duration) (all ages) {
	for i := n - 1; i >= 0; i-- {
		all = append(all, last+time.Duration(i)*interval)
	}
	return all
}

func TestLook(t *testing.T) {
	const (
		shop, next = TopicPrefix + "shop", TopicPrefix + "next"
		orders     = "shop.public.orders"
		sharded    = `, tables: {public.orders: {shards: '.*\.orders'}}`
	)
	dead, live := every(10*time.Second, 5, time.Hour), every(10*time.Second, 5, 0)
	always := every(time.Minute, 90, 0)
	for name, c := range map[string]struct {
		settings string
		topics   map[string]ages
		// emptied is a topic whose records retention has removed.
		emptied string
		want    string
	}{
		"no heartbeat topic":     {topics: map[string]ages{orders: {day}}},
		"an empty one":           {settings: ", source_silence: 10s", topics: map[string]ages{orders: {day}, shop: nil}, want: "shop unknown"},
		"idle":                   {topics: map[string]ages{orders: {day}, shop: live}, want: "shop alive"},
		"dead":                   {topics: map[string]ages{orders: {day}, shop: dead}, want: "shop silent"},
		"dead beyond retention":  {topics: map[string]ages{orders: {day}, shop: dead}, emptied: shop, want: "shop silent"},
		"off":                    {settings: ", source_silence: off", topics: map[string]ages{orders: {day}, shop: dead}},
		"restarting":             {topics: map[string]ages{orders: {day}, shop: every(time.Second, 40, 6*time.Minute)}, want: "shop alive"},
		"a limit that is given":  {settings: ", source_silence: 10s", topics: map[string]ages{orders: {day}, shop: {time.Minute}}, want: "shop silent"},
		"hourly heartbeats":      {topics: map[string]ages{orders: {day}, shop: every(time.Hour, 2, 2*time.Hour)}, want: "shop alive"},
		"hourly, and dead":       {topics: map[string]ages{orders: {day}, shop: every(time.Hour, 2, 4*time.Hour)}, want: "shop silent"},
		"only the first burst":   {topics: map[string]ages{orders: {day}, shop: every(100*time.Millisecond, 5, time.Hour)}, want: "shop unknown"},
		"long after an outage":   {topics: map[string]ages{orders: {day}, shop: append(ages{day}, every(time.Second, 40, time.Hour)...)}, want: "shop silent"},
		"a snapshot":             {topics: map[string]ages{orders: {day, 0}, shop: dead}, want: "shop alive"},
		"one of unread tables":   {settings: ", exclude_tables: [public.big]", topics: map[string]ages{orders: {day}, "shop.public.big": {0}, shop: dead}, want: "shop alive"},
		"someone else's":         {topics: map[string]ages{orders: {day}, shop: live, next: dead}, want: "shop alive"},
		"a prefix with dots":     {topics: map[string]ages{"shop.eu.public.orders": {day}, shop + ".eu": dead, shop: live}, want: "shop.eu silent"},
		"a prefix of the prefix": {topics: map[string]ages{"shop.eu.public.orders": {day}, shop: dead}},
		"SQL Server":             {topics: map[string]ages{"shop.db.dbo.orders": {day}, "shop": {day}, shop: dead}, want: "shop silent"},
		"a topic that is named":  {settings: ", debezium: {heartbeat_topic: beats}", topics: map[string]ages{"orders": {day}, "beats": dead}, want: "beats silent"},
		"a new prefix":           {topics: map[string]ages{orders: {day}, shop: dead, "next.public.orders": {day}, next: always}, want: "next alive, shop retired"},
		"one with no heartbeats": {topics: map[string]ages{orders: {day}, shop: dead, "next.public.orders": {time.Minute}}, want: "shop retired"},
		"one that died too": {
			topics: map[string]ages{orders: {2 * day}, shop: every(time.Minute, 5, day), "next.public.orders": {2 * time.Hour}, next: dead},
			want:   "next silent, shop retired",
		},
		"one for some tables": {
			topics: map[string]ages{orders: {day}, "shop.public.users": {day}, shop: dead, "next.public.orders": {0}, next: live},
			want:   "next alive, shop silent",
		},
		"a dead shard":            {settings: sharded, topics: map[string]ages{orders: {day}, shop: dead, "next.public.orders": {0}, next: always}, want: "next alive, shop silent"},
		"a new prefix as a shard": {settings: sharded, topics: map[string]ages{orders: {day}, shop: dead, "next.public.orders": {0}, next: live}, want: "next alive, shop retired"},
		"a shard with no beats":   {settings: sharded, topics: map[string]ages{orders: {day}, shop: dead, "next.public.orders": {0}}, want: "shop silent"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			probe := newProbe(t, c.settings, c.topics)
			if c.emptied != "" {
				ends, err := probe.Admin.ListEndOffsets(t.Context(), c.emptied)
				require.NoError(t, err)
				_, err = probe.Admin.DeleteRecords(t.Context(), ends.Offsets())
				require.NoError(t, err)
			}
			connectors, err := probe.Look(t.Context(), &probe.Config.Pipelines[0])
			require.NoError(t, err)
			var got []string
			for _, connector := range connectors {
				got = append(got, strings.TrimPrefix(connector.Topic, TopicPrefix)+" "+string(connector.State))
			}
			require.Equal(t, c.want, strings.Join(got, ", "))
		})
	}
}

func newProbe(t *testing.T, settings string, topics map[string]ages) Probe {
	broker, err := kfake.NewCluster(kfake.NumBrokers(1))
	require.NoError(t, err)
	t.Cleanup(broker.Close)
	options := []kgo.Opt{kgo.SeedBrokers(broker.ListenAddrs()...)}
	client, err := kgo.NewClient(append(options, kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0), kgo.MetadataMinAge(10*time.Millisecond))...)
	require.NoError(t, err)
	t.Cleanup(client.Close)
	admin := kadm.NewClient(client)
	for topic, records := range topics {
		_, err := admin.CreateTopic(t.Context(), 3, 1, map[string]*string{"retention.ms": new("-1")}, topic)
		require.NoError(t, err)
		for _, age := range records {
			record := &kgo.Record{Topic: topic, Partition: 1, Value: []byte("x"), Timestamp: time.Now().Add(-age)}
			require.NoError(t, client.ProduceSync(t.Context(), record).FirstErr())
		}
	}
	c, err := config.Parse("driftgate.yaml", fmt.Appendf(nil,
		"kafka: {brokers: [%q]}\npipelines: [{name: main, topic_pattern: '.*', sink: {type: duckdb, path: w.duckdb}%s}]", broker.ListenAddrs()[0], settings))
	require.NoError(t, err)
	reader, err := kafka.NewReader(options)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, reader.Close()) })
	return Probe{Config: c, Admin: admin, Reader: reader}
}
