// Package sidetopics reads what a connector says beside its tables' records. Each
// member reads those topics whole, outside the consumer group, since any of its
// tables may need any of their records.
package sidetopics

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/driftgate/driftgate/internal/retry"
	"github.com/driftgate/driftgate/processor/internal/order"
	"github.com/driftgate/driftgate/registry"
	"github.com/driftgate/driftgate/schemas"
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

	mu       sync.Mutex
	feeds    []*feed
	scans    map[string][]Scan   // by table
	journals map[string]*Journal // by connector
	// fresh is set while there are facts that nobody was woken for.
	fresh bool
}

// New returns a watcher that reads nothing until Run.
func New(config Config) *Watcher {
	return &Watcher{config: config, scans: map[string][]Scan{}, journals: map[string]*Journal{}}
}

// Scans returns the known scans of a table, given as schema.table. It does no I/O.
func (w *Watcher) Scans(table string) []Scan {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.follow(w.config.Notifications, w.takeNotification)
	return slices.Clip(w.scans[table])
}

func (w *Watcher) takeNotification(e *schemas.Event, record sources.Record) {
	table, scan, ok := parseScan(e.Document)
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

// Sync reads what a connector's DDL topic has now. One that cannot be read holds up nothing, and is left to Run.
func (w *Watcher) Sync(ctx context.Context, server string) error {
	w.mu.Lock()
	f := w.follow(server, func(e *schemas.Event, _ sources.Record) { w.takeStatement(server, e) })
	w.mu.Unlock()
	if f == nil || f.unreadable.Load() {
		return nil
	}
	if err := f.catchUp(ctx, w.config.Reader, time.Now()); !errors.Is(err, sources.ErrUnreadable) {
		return err
	}
	return nil
}

// Reads reports whether a connector's DDL topic was found and may be read. It does no I/O.
func (w *Watcher) Reads(server string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.ContainsFunc(w.feeds, func(f *feed) bool { return f.topic == server && !f.unreadable.Load() })
}

// Statements returns what a connector's DDL topic has said of a table, given as
// database.table, and whether it has shown the table being made. It does no I/O.
func (w *Watcher) Statements(server, table string) (statements []Statement, made bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.journals[server].Statements(table)
}

func (w *Watcher) takeStatement(server string, e *schemas.Event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.journals[server] == nil {
		w.journals[server] = NewJournal()
	}
	w.fresh = w.journals[server].take(e.Document, order.Mark{Position: e.Position, Time: e.CommitTime}) || w.fresh
}

// follow returns a topic's feed, which it adds if need be, or nil if there can be none. The caller holds mu.
func (w *Watcher) follow(topic string, take func(*schemas.Event, sources.Record)) *feed {
	if topic == "" || w.config.Reader == nil {
		return nil
	}
	at := slices.IndexFunc(w.feeds, func(f *feed) bool { return f.topic == topic })
	if at < 0 {
		at = len(w.feeds)
		w.feeds = append(w.feeds, newFeed(topic, w.config.Registry, take))
	}
	return w.feeds[at]
}

// Run reads until ctx ends, and calls wake whenever there are new facts.
func (w *Watcher) Run(ctx context.Context, wake func()) {
	failing := map[string]bool{}
	for w.config.Reader != nil && retry.Sleep(ctx, pollEvery) {
		w.mu.Lock()
		feeds := slices.Clip(w.feeds)
		w.mu.Unlock()
		for _, f := range feeds {
			err := f.catchUp(ctx, w.config.Reader, time.Now())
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
