package sources

import (
	"context"
	"time"
)

// Ledger owns the offsets of a source's tables. The gate is one.
type Ledger interface {
	// TableOf names the table that a topic feeds, or reports that it is not to be
	// read. Topics of one table always go to one member. It does no I/O.
	TableOf(topic string) (table string, ok bool)

	// Acquire makes this member the table's writer and says where to read. It
	// may block for as long as a stop lasts. ctx ends when the member loses the
	// table, and that gives the table up. After an error the source looks at the
	// logs again and retries.
	Acquire(ctx context.Context, table string, logs []Log) (Grant, error)

	// TopicRemoved reports that a topic of a table that this member held was deleted.
	TopicRemoved(ctx context.Context, topic string)
}

// TopicTracker is a Ledger that wants to know what was lost with a deleted
// topic. A source that knows this interface calls TopicGone in place of TopicRemoved.
type TopicTracker interface {
	// TrackedTopics gives the id of each topic that any member has read, until TopicGone. It does no I/O.
	TrackedTopics() map[string]string
	// TopicGone reports a deleted topic, and how many of its offsets were not done,
	// or UnknownUnread. Several members may report one topic. After an error the source tries again.
	TopicGone(ctx context.Context, topic, id string, unread int64) error
}

// UnknownUnread is the count for a topic that was deleted while this member was not watching it.
const UnknownUnread int64 = -1

// Log is what the broker says of one partition.
type Log struct {
	Partition Partition
	// TopicID tells a recreated topic from the old one. It is empty if the broker gives none.
	TopicID string
	// Start is the oldest offset that is left, and End the one after the last committed record.
	Start, End int64
	// Initial is where a first start reads from.
	Initial int64
	// Committed is the offset of the pipeline's own group, or -1 if it has none
	// or if that group is the one to start from.
	Committed int64
	// TombstoneLife is how long a compacted topic keeps a tombstone, or 0 if it is not compacted.
	TombstoneLife time.Duration
	// TimeAt returns the timestamp of the partition's first record at or after
	// an offset, or the zero time if there is none.
	TimeAt func(ctx context.Context, offset int64) (time.Time, error)
	// EpochEnd, unless it is nil, returns the offset after the last record that the
	// partition has of a leader epoch or an earlier one, or -1 if the broker cannot
	// tell. A reader that got further in that epoch has read a tail that was lost.
	// It returns 0 if the partition has lost the whole epoch.
	EpochEnd func(ctx context.Context, epoch int32) (int64, error)
}

// Grant is a member's hold on a table.
type Grant struct {
	// Offsets has the next offset to read for each of the logs.
	Offsets []int64
	// LeaderEpochs has the epoch of the record before each of the Offsets, or -1.
	// It may be empty. A source that finds its log cut there acquires the table again.
	LeaderEpochs []int32
	// Void is closed when the offsets no longer hold, as when another writer has
	// claimed the table. The source drops what it has read, ends Acquire's
	// context, makes sure that the table is still its own, and acquires it again.
	Void <-chan struct{}
}

// DeadLetter is a rejected record, whole, with its origin.
type DeadLetter struct {
	// Record has the key, value, headers, offset and timestamp that it had at its origin.
	Record   Record
	Origin   Partition
	Pipeline string
	Table    string
	// Reason names the cause and the column, never a value.
	Reason string
}

// DeadLetters keeps rejected records.
type DeadLetters interface {
	// Publish returns once all the letters are durable.
	Publish(ctx context.Context, letters []DeadLetter) error
	// Read calls visit for each letter kept so far, oldest first, and stops at its first error.
	Read(ctx context.Context, visit func(DeadLetter) error) error
}
