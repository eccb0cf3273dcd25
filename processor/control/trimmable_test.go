package control

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

// fakeTopic is a log that can be trimmed, as a Kafka topic can.
type fakeTopic struct {
	MemoryLog
	retention time.Duration

	guard sync.Mutex
	start int64
	// fetched counts the messages that readers were given.
	fetched int
}

var _ trimmableLog = (*fakeTopic)(nil)

var errCut = errors.New("cut")

func (l *fakeTopic) all() []memoryEntry {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clip(l.entries)
}

func (l *fakeTopic) trimTo(offset int64) {
	l.guard.Lock()
	defer l.guard.Unlock()
	l.start = max(l.start, offset)
}

// expire removes all that is past the retention.
func (l *fakeTopic) expire() {
	for offset, entry := range l.all() {
		if time.Since(entry.at) > l.retention {
			l.trimTo(int64(offset) + 1)
		}
	}
}

func (l *fakeTopic) Span(context.Context) (id string, start, end int64, err error) {
	l.guard.Lock()
	defer l.guard.Unlock()
	return "topic", l.start, int64(len(l.all())), nil
}

func (l *fakeTopic) Scan(_ context.Context, from, to int64, visit func(int64, time.Time, []byte)) error {
	l.guard.Lock()
	start := l.start
	l.fetched += int(to - from)
	l.guard.Unlock()
	if from < start {
		return errCut
	}
	for i, entry := range l.all()[from:to] {
		visit(from+int64(i), entry.at, entry.data)
	}
	return nil
}

func (l *fakeTopic) ReadFrom(ctx context.Context, _ string, from int64, visit func(int64, time.Time, []byte), needs func() int64) error {
	for {
		_, start, end, _ := l.Span(ctx)
		if err := l.Scan(ctx, from, end, visit); err != nil || start > needs() {
			return errCut
		}
		from = end
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (l *fakeTopic) Retention(context.Context) (time.Duration, error) {
	if l.retention == 0 {
		return 0, errors.New("not allowed")
	}
	return l.retention, nil
}
