// Package sidetopics reads what a connector says beside its tables' records. Each
// member reads those topics whole, outside the consumer group, since any of its
// tables may need any of their records.
package sidetopics

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/driftgate/driftgate/internal/retry"
	"github.com/driftgate/driftgate/registry"
	"github.com/driftgate/driftgate/sources"
)

// pollEvery is how often the topics that were asked about are read again.
const pollEvery = time.Second

// Config sets up a Watcher.
type Config struct {
	// Reader may be nil, and then nothing is ever found.
	Reader   sources.Reader
	Registry *registry.Client
	// Notifications is the connector's notification topic, if it has one.
	Notifications string
	Logger        *slog.Logger
}

// Watcher follows a topic from the first question about it on. It is safe for concurrent use.
type Watcher struct {
	config Config

	mu    sync.Mutex
	feeds []*feed
	scans map[string][]Scan // by table
	// fresh is set while there are facts that nobody was woken for.
	fresh bool
}

// New returns a watcher that reads nothing until Run.
func New(config Config) *Watcher { return &Watcher{config: config, scans: map[string][]Scan{}} }

// Scans returns the known scans of a table, given as schema.table. It does no I/O.
func (w *Watcher) Scans(table string) []Scan {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.follow(w.config.Notifications, w.takeNotification)
	return slices.Clip(w.scans[table])
}

func (w *Watcher) takeNotification(document []byte, record sources.Record) {
	table, scan, ok := parseScan(document)
	if !ok {
		return
	}
	scan.Ended = record.Timestamp
	scan.Seen = time.Now()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.scans[table] = append(w.scans[table], scan)
	w.fresh = true
}

// follow adds a feed for a topic that has none. The caller holds mu.
func (w *Watcher) follow(topic string, take func([]byte, sources.Record)) {
	if topic != "" && w.config.Reader != nil && !slices.ContainsFunc(w.feeds, func(f *feed) bool { return f.topic == topic }) {
		w.feeds = append(w.feeds, newFeed(topic, w.config.Registry, take))
	}
}

// Run reads until ctx ends, and calls wake whenever there are new facts.
func (w *Watcher) Run(ctx context.Context, wake func()) {
	failing := map[string]bool{}
	for w.config.Reader != nil && retry.Sleep(ctx, pollEvery) {
		w.mu.Lock()
		feeds := slices.Clip(w.feeds)
		w.mu.Unlock()
		for _, f := range feeds {
			err := f.catchUp(ctx, w.config.Reader)
			if err != nil && !failing[f.topic] && ctx.Err() == nil {
				w.config.Logger.Warn("a topic of the connector's cannot be read; trying again", "topic", f.topic, "error", err)
			}
			failing[f.topic] = err != nil
		}
		if w.takeFresh() {
			wake()
		}
	}
}

func (w *Watcher) takeFresh() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	fresh := w.fresh
	w.fresh = false
	return fresh
}
