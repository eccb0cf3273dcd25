package control

import (
	"context"
	"time"
)

// Log is where control messages are kept: in one order.
// Package sources/kafka has the one that is a Kafka topic.
type Log interface {
	// Append returns once the messages are durable.
	Append(ctx context.Context, messages ...[]byte) error

	// Read calls visit with every message, oldest first, and then with each new
	// one. It rides out outages, and returns when ctx ends or the log is
	// replaced or cut. With nil data, visit only learns that all up to offset is read.
	Read(ctx context.Context, visit func(offset int64, at time.Time, data []byte)) error

	// End returns the offset that the next message will get, and an identity
	// that changes if the log is ever replaced or loses its start.
	End(ctx context.Context) (offset int64, identity string, err error)
}

// trimmableLog is what a Log has besides if its oldest messages may go. Only such a log gets snapshots.
type trimmableLog interface {
	// Span returns an ID that changes if the log is replaced, the offset of
	// its oldest message, and the offset that the next one will get.
	Span(ctx context.Context) (id string, start, end int64, err error)

	// Scan calls visit with each message from one offset up to another, oldest first.
	Scan(ctx context.Context, from, to int64, visit func(offset int64, at time.Time, data []byte)) error

	// ReadFrom is Read from an offset, of the log with that ID. A cut ends it
	// only if it takes a message that is unread, or is not before the offset that needs returns.
	ReadFrom(ctx context.Context, id string, from int64, visit func(offset int64, at time.Time, data []byte), needs func() int64) error

	// Retention returns how long a message is kept. It is negative for no limit.
	Retention(ctx context.Context) (time.Duration, error)
}

func asTrimmable(log Log) trimmableLog {
	if trimmable, ok := log.(trimmableLog); ok {
		return trimmable
	}
	return wholeLog{log}
}

// wholeLog is a plain Log as a trimmableLog that has no snapshot, and is always read from its start.
type wholeLog struct{ Log }

func (l wholeLog) Span(ctx context.Context) (id string, start, end int64, err error) {
	end, id, err = l.End(ctx)
	return id, 0, end, err
}

func (wholeLog) Scan(context.Context, int64, int64, func(int64, time.Time, []byte)) error { return nil }

func (l wholeLog) ReadFrom(ctx context.Context, _ string, _ int64, visit func(int64, time.Time, []byte), _ func() int64) error {
	return l.Read(ctx, visit)
}

func (wholeLog) Retention(context.Context) (time.Duration, error) { return -1, nil }
