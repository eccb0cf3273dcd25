// Package sources is the contract between a source of records and the gate:
// what a message carries, and who owns the offsets.
package sources

import (
	"context"
	"time"
)

// Record is one record as the broker holds it. A nil Value is a tombstone.
// Records may share memory, so nothing in one is changed.
type Record struct {
	Key, Value []byte
	Headers    []Header
	Offset     int64
	Timestamp  time.Time
}

// Header is one header of a record.
type Header struct {
	Key   string
	Value []byte
}

// Partition names one partition of one topic.
type Partition struct {
	Topic  string
	Number int32
}

// Run is consecutive records of one partition.
type Run struct {
	Partition Partition
	Records   []Record
	// Next is the offset to go on from once all Records are done. It passes
	// transaction markers and holes, so a run with no records can move it.
	Next int64
	// More is set when the partition is known to have records past Next. The
	// gate then writes nothing of the other runs once this one is used up, since
	// the partition's next record might be earlier.
	More bool
	// LeaderEpochs says which of the partition's leaders wrote each offset up to
	// Next, in ascending order. It is empty if the source does not know.
	LeaderEpochs []LeaderEpoch

	// Done is set by the gate: how many Records are committed. The source sends the rest again.
	Done int
}

// LeaderEpoch is the term of one leader of a partition. It lasts from an offset until the next term.
type LeaderEpoch struct {
	Epoch int32
	From  int64
}

// Batch is what one message of a batching source carries: a run for each
// partition of one table that has something to say. A run with More has records.
// When the gate acks with a run's Records all Done, its Next is committed too.
// After a nack the Done counts hold as well.
type Batch struct {
	// Table is the name that Ledger.TableOf gave.
	Table string
	Runs  []Run
	// Settled promises that the source asked the broker for the end of every
	// partition after the gate last set Unsettled, and set More by that.
	Settled bool
	// OnDone, unless it is nil, tells the source that Done counts have risen for
	// good, so that its lag is right while the message is held. The gate calls it
	// from the goroutine that set them, and never after it has answered the message.
	OnDone func()
	// Backlog, unless it is nil, lets the gate read on past the runs while it holds the message.
	Backlog Backlog

	// Unsettled is set by the gate when it is about to judge a change, and first
	// wants to be sure that no partition holds an earlier record.
	Unsettled bool
}

// Offsets gives an offset for each of a table's partitions.
type Offsets func(Partition) int64

// Backlog lets one transaction take more records than the source could keep in memory. Once either method has
// been called, the source goes by Commit alone, and not by the Done counts. When the message is answered, the
// source goes on from what is committed. The gate makes one call at a time, and none after it has answered.
type Backlog interface {
	// Read frees the records before some offsets, which never fall, and returns runs that begin there.
	// It returns nil if there are none, or none before ctx ends. Otherwise the runs of earlier reads must be used no more.
	Read(ctx context.Context, from Offsets) []Run
	// Commit says that all before some offsets is committed.
	Commit(upTo Offsets)
}

type batchKey struct{}

// WithBatch returns a context for a message that carries b.
func WithBatch(ctx context.Context, b *Batch) context.Context {
	return context.WithValue(ctx, batchKey{}, b)
}

// BatchFrom returns the batch in a message's context, or nil if the message is a single record.
func BatchFrom(ctx context.Context) *Batch {
	b, _ := ctx.Value(batchKey{}).(*Batch)
	return b
}
