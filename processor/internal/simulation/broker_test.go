package simulation

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/sources"
)

const partitions = 3

// broker is the table's topic, with the group's offsets in it.
type broker struct {
	mu        sync.Mutex
	records   [partitions][]sources.Record
	ends      [partitions]int64
	committed [partitions]int64
	grown     chan struct{}
}

func newBroker() *broker {
	return &broker{committed: [partitions]int64{-1, -1, -1}, grown: make(chan struct{})}
}

// append adds a record to the partition of a key, and returns its origin. The
// headers are left off, since Debezium's would make a member ask the registry again.
func (b *broker) append(key int, r *kgo.Record) string {
	b.mu.Lock()
	defer b.mu.Unlock()
	p := key % partitions
	b.records[p] = append(b.records[p], sources.Record{Key: r.Key, Value: r.Value, Offset: b.ends[p], Timestamp: r.Timestamp})
	b.grow(p)
	return fmt.Sprintf("%d@%d", p, b.ends[p]-1)
}

// appendMarker takes an offset and leaves no record, as the end of a Kafka transaction does.
func (b *broker) appendMarker(key int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.grow(key % partitions)
}

func (b *broker) grow(partition int) {
	b.ends[partition]++
	close(b.grown)
	b.grown = make(chan struct{})
}

// listEnds also returns a channel that is closed when the ends next move.
func (b *broker) listEnds() ([partitions]int64, <-chan struct{}) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.ends, b.grown
}

func (b *broker) logs() (logs []sources.Log) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for p := range partitions {
		logs = append(logs, sources.Log{
			Partition: sources.Partition{Topic: topic, Number: int32(p)}, TopicID: "one", End: b.ends[p], Committed: b.committed[p],
		})
	}
	return logs
}

// fetch returns a run of at most so many records, from one offset up to an end.
func (b *broker) fetch(partition int, from, end int64, most int) sources.Run {
	b.mu.Lock()
	defer b.mu.Unlock()
	run := sources.Run{Partition: sources.Partition{Topic: topic, Number: int32(partition)}, Next: end}
	for _, r := range b.records[partition] {
		if r.Offset < from || r.Offset >= end {
			continue
		}
		if len(run.Records) == most {
			run.Next = r.Offset
			run.More = true
			break
		}
		run.Records = append(run.Records, r)
	}
	return run
}

func (b *broker) commit(offsets [partitions]int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.committed = offsets
}

// controlLog is a control topic whose writes can fail.
type controlLog struct {
	control.MemoryLog
	faults *faults
}

func (l *controlLog) Append(ctx context.Context, messages ...[]byte) error {
	return l.faults.around("control", func() error { return l.MemoryLog.Append(ctx, messages...) })
}

// deadLetters is a dead-letter topic whose writes can fail.
type deadLetters struct {
	faults *faults
	mu     sync.Mutex
	kept   []sources.DeadLetter
}

func (d *deadLetters) Publish(_ context.Context, letters []sources.DeadLetter) error {
	return d.faults.around("dead letters", func() error {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.kept = append(d.kept, letters...)
		return nil
	})
}

func (d *deadLetters) Read(_ context.Context, visit func(sources.DeadLetter) error) error {
	d.mu.Lock()
	kept := slices.Clone(d.kept)
	d.mu.Unlock()
	for _, letter := range kept {
		if err := visit(letter); err != nil {
			return err
		}
	}
	return nil
}
