package sources

import (
	"context"
	"errors"
)

// ErrUnreadable means that a topic does not exist, or that this client may not read it.
var ErrUnreadable = errors.New("the topic is missing, or may not be read")

// Reader reads topics outside any consumer group. It is safe for concurrent use.
type Reader interface {
	// Read calls visit for each record that a topic has now, partition by partition,
	// and stops at its first error. It begins at each partition's offset in next, or
	// else at the start, and moves next past what was visited with no error.
	Read(ctx context.Context, topic string, next map[int32]int64, visit func(Record) error) error
}
