package clients

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/driftgate/driftgate/internal/config"
	"github.com/driftgate/driftgate/internal/retry"
	"github.com/driftgate/driftgate/sinks"
)

// lockRetry is the wait before trying again for a file that another process holds.
const lockRetry = 500 * time.Millisecond

// Warehouses are the sinks that a daemon has open. Pipelines that name one file share it.
type Warehouses struct {
	log *slog.Logger

	mu      sync.Mutex
	files   map[string]sinks.Sink
	closers []func() error
}

// NewWarehouses returns a set with no sink open.
func NewWarehouses(log *slog.Logger) *Warehouses {
	return &Warehouses{log: log, files: map[string]sinks.Sink{}}
}

// Open returns a pipeline's sink, which stays open until Close. It waits for as
// long as another process holds the sink's file, and tells onLocked why.
func (w *Warehouses) Open(ctx context.Context, p *config.Pipeline, onLocked func(error)) (sinks.Sink, error) {
	d, err := driverOf(p)
	if err != nil {
		return nil, err
	}
	for {
		sink, err := w.try(ctx, d, p.Sink)
		if err == nil || !errors.Is(err, d.errLocked) {
			return sink, err
		}
		onLocked(err)
		if !retry.Sleep(ctx, lockRetry) {
			return nil, ctx.Err()
		}
	}
}

func (w *Warehouses) try(ctx context.Context, d driver, settings config.Sink) (sinks.Sink, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	file, isFile := realPath(settings.Path), d.errLocked != nil
	if sink := w.files[file]; isFile && sink != nil {
		return sink, nil
	}
	if isFile && isServed(ctx, file) {
		return nil, fmt.Errorf("%w: a daemon holds %s", d.errLocked, file)
	}
	sink, err := d.open(ctx, settings)
	if err != nil {
		return nil, err
	}
	if isFile {
		w.files[file] = sink
		if stop, err := serveSocket(file, sink); err != nil {
			w.log.Warn("`driftgate query` and `check` will not work while this daemon runs", "file", file, "error", err)
		} else {
			w.closers = append(w.closers, func() error { stop(); return nil })
		}
	}
	w.closers = append(w.closers, sink.Close)
	return sink, nil
}

// Close closes every sink, and stops answering for the files.
func (w *Warehouses) Close() (err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, closer := range w.closers {
		err = errors.Join(err, closer())
	}
	return err
}
