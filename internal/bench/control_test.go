//go:build stack

package bench

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/internal/daemon"
	"github.com/driftgate/driftgate/internal/debeziumsim"
	"github.com/driftgate/driftgate/processor"
	"github.com/driftgate/driftgate/processor/control"
)

// watcher notes when one member last saw a stop, and when it committed rows.
type watcher struct {
	mu      sync.Mutex
	stop    control.Message
	sawStop time.Time
	commits []time.Time
}

func (w *watcher) options(name string) daemon.Options {
	return daemon.Options{
		Member: name,
		Observe: func(m control.Message) {
			w.mu.Lock()
			defer w.mu.Unlock()
			if m.Type == control.Stop {
				w.stop, w.sawStop = m, time.Now()
			}
		},
		OnCommit: func(string, processor.Commit) {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.commits = append(w.commits, time.Now())
		},
	}
}

// pausedAt is when the member both knew of a stop later than a time, and had ended its last transaction.
func (w *watcher) pausedAt(after time.Time) (stop control.Message, at time.Time, ok bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.stop, slices.MaxFunc(append(slices.Clip(w.commits), w.sawStop), time.Time.Compare), w.sawStop.After(after)
}

func (w *watcher) firstCommit(after time.Time) (at time.Time, ok bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	i := slices.IndexFunc(w.commits, after.Before)
	if i < 0 {
		return at, false
	}
	return w.commits[i], true
}

func pipelineOf(configPath string) string {
	return strings.TrimSuffix(filepath.Base(configPath), ".yaml")
}

// BenchmarkPauseAndResume renames a column a hundred times, while three members write six tables.
func BenchmarkPauseAndResume(b *testing.B) {
	const members, tables, drifts = 3, 6, 100
	s := open(b)
	w := s.newWorkload(b, shape{tables: tables, width: baseWidth})
	db, drop := s.newWarehouse(b)
	defer drop()
	path := s.configure(b, w, db.sink())
	var watchers [members]watcher
	var daemons [members]*daemon.Daemon
	for i := range members {
		var stop func()
		daemons[i], stop = runHere(b, path, watchers[i].options(fmt.Sprint("member", i)))
		defer stop()
	}
	await(b, "the tables to be shared out", 50*time.Millisecond, func() bool {
		return !slices.ContainsFunc(daemons[:], func(d *daemon.Daemon) bool { return len(d.Tables(pipelineOf(path))) != tables/members })
	})
	rename, stopTraffic := s.traffic(b, w)
	defer stopTraffic()

	var pauses, resumes []time.Duration
	for round, column := 0, "note"; round < drifts; round++ {
		time.Sleep(200 * time.Millisecond)
		altered, renamed := time.Now(), fmt.Sprint("note", round)
		rename(column, renamed)
		await(b, "every member to see the stop", time.Millisecond, func() bool {
			return !slices.ContainsFunc([]int{0, 1, 2}, func(i int) bool { _, _, ok := watchers[i].pausedAt(altered); return !ok })
		})
		time.Sleep(300 * time.Millisecond) // a transaction that ends late still counts
		var pause, resume time.Duration
		for i := range watchers {
			stop, at, _ := watchers[i].pausedAt(altered)
			pause = max(pause, at.Sub(stop.Time))
		}
		asked := time.Now()
		_, err := daemons[0].Control().Submit(b.Context(), control.Message{
			Type: control.Resume, Pipeline: pipelineOf(path), Resolution: control.Resolution{Rename: map[string]string{column: renamed}},
		})
		require.NoError(b, err)
		for i := range watchers {
			await(b, "every member to flow", time.Millisecond, func() bool {
				at, ok := watchers[i].firstCommit(asked)
				resume = max(resume, at.Sub(asked))
				return ok
			})
		}
		pauses, resumes, column = append(pauses, pause), append(resumes, resume), renamed
	}
	for measure, times := range map[string][]time.Duration{"Drift event to three members paused, p99": pauses, "Resume to three members flowing, p99": resumes} {
		report(measure, percentile(times, 99).Round(time.Millisecond).String(), "median %s, of %d drifts", percentile(times, 50).Round(time.Millisecond), drifts)
	}
}

// traffic writes a hundred rows a second to each table. rename alters the first.
func (s *site) traffic(b *testing.B, w *workload) (rename func(from, to string), stop func()) {
	connector, err := debeziumsim.NewConnector(w.prefix, s.registry.URL())
	require.NoError(b, err)
	var mu sync.Mutex
	register := func(i int, table debeziumsim.Table) {
		mu.Lock()
		defer mu.Unlock()
		w.writers[i], err = connector.Writer(b.Context(), table)
		require.NoError(b, err)
	}
	for i, writer := range w.writers {
		register(i, writer.Table)
	}
	ctx, cancel := context.WithCancel(b.Context())
	var running sync.WaitGroup
	running.Go(func() {
		for id := 0; ctx.Err() == nil; id++ {
			mu.Lock()
			for _, writer := range w.writers {
				record := writer.Insert(rowOf(id, id, baseWidth))
				record.Partition = int32(id % partitions)
				s.client.Produce(b.Context(), record, nil)
			}
			mu.Unlock()
			time.Sleep(10 * time.Millisecond)
		}
	})
	return func(from, to string) { register(0, w.writers[0].Table.Rename(from, to)) }, func() { cancel(); running.Wait() }
}

// BenchmarkStart times the program from its start to its first rows, behind a long control topic.
func BenchmarkStart(b *testing.B) {
	const messages = 100_000
	s := open(b)
	w := s.workload(b, shape{events: 100, tables: 1, width: baseWidth})
	var starts []time.Duration
	for range 5 {
		db, drop := s.newWarehouse(b)
		path := s.configure(b, w, db.sink())
		topic := pipelineOf(path) + ".control"
		_, err := s.admin.CreateTopic(b.Context(), 1, 1, nil, topic)
		require.NoError(b, err)
		records := make([]*kgo.Record, messages)
		for i := range records {
			records[i] = &kgo.Record{Topic: topic, Value: fmt.Appendf(nil, pastDrift, i, pipelineOf(path))}
		}
		require.NoError(b, s.client.ProduceSync(b.Context(), records...).FirstErr())
		began := time.Now()
		stop := run(b, s.program, path)
		db.awaitTable()
		starts = append(starts, await(b, "the rows", 5*time.Millisecond, func() bool { return db.written() == len(w.ids) }).Sub(began))
		stop()
		drop()
	}
	report("Start behind 100,000 control messages", slices.Max(starts).Round(time.Millisecond).String(), "the slowest of %d", len(starts))
}

const pastDrift = `{"v":1,"type":"schema_drift","id":"drift-%016x","pipeline":%q,"table":"public.orders","by":"member-1",` +
	`"summary":"column 'coupon' added on public.orders","action":"apply","record":{"topic":"shop.public.orders","partition":1,"offset":386},` +
	`"changes":[{"kind":"column_added","column":"coupon","to":"text","action":"apply","rule":"schema_drift_mode: pause"}],` +
	`"ddl":["ALTER TABLE \"public\".\"orders\" ADD COLUMN \"coupon\" text"]}`
