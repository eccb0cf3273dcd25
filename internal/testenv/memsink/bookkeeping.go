package memsink

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/driftgate/driftgate/sinks"
)

// currentFormat is the version of the bookkeeping that this sink reads and writes.
const currentFormat = 1

// entry is one table's bookkeeping.
type entry struct {
	sinks.Checkpoint
	format int
}

// read returns a checkpoint that the caller may keep.
func (e entry) read() (sinks.Checkpoint, error) {
	if e.format != currentFormat {
		return sinks.Checkpoint{}, fmt.Errorf("memsink: the bookkeeping of table %q has format %d: upgrade driftgate", e.Table, e.format)
	}
	return copyCheckpoint(e.Checkpoint), nil
}

func copyCheckpoint(c sinks.Checkpoint) sinks.Checkpoint {
	c.State = copyBytes(c.State)
	c.Progress = copyBytes(c.Progress)
	return c
}

// copyBytes returns nil for no bytes, as the other sinks do.
func copyBytes(b []byte) []byte { return append([]byte(nil), b...) }

// fence is what a change expects of its table's bookkeeping.
type fence struct {
	lease sinks.Lease
	// compare is set if the stored progress must be from.
	compare bool
	from    []byte
}

func (f fence) check(s *state) error {
	stored, ok := s.entries[f.lease.TableID]
	if !ok || stored.Epoch != f.lease.Epoch {
		return sinks.ErrFenced
	}
	if f.compare && !bytes.Equal(stored.Progress, f.from) {
		return sinks.ErrFenced
	}
	return nil
}

// Claim implements sinks.Sink.
func (s *Sink) Claim(ctx context.Context, id sinks.TableID, epoch int64) (sinks.Checkpoint, error) {
	return answer(ctx, s, Claim, func() (sinks.Checkpoint, error) {
		var claimed sinks.Checkpoint
		err := s.update(func(draft *state) (err error) {
			claimed, err = draft.claim(id, epoch)
			return err
		})
		return claimed, err
	})
}

func (s *state) claim(id sinks.TableID, epoch int64) (sinks.Checkpoint, error) {
	stored, ok := s.entries[id]
	if !ok {
		stored.TableID = id
		stored.format = currentFormat
	}
	if epoch != 0 && epoch != stored.Epoch {
		return sinks.Checkpoint{}, sinks.ErrFenced
	}
	stored.Epoch++
	s.entries[id] = stored
	return stored.read()
}

// save stores a checkpoint, unless its destination is another table's.
func (s *state) save(next sinks.Checkpoint) error {
	for id, other := range s.entries {
		if id != next.TableID && next.Destination != (sinks.Name{}) && other.Destination == next.Destination {
			return &sinks.BlockedError{Reason: fmt.Sprintf(
				"%s is already the destination of table %q of pipeline %q", next.Destination, id.Table, id.Pipeline)}
		}
	}
	stored := s.entries[next.TableID]
	stored.Checkpoint = copyCheckpoint(next)
	s.entries[next.TableID] = stored
	return nil
}

func (s *state) saveProgress(id sinks.TableID, progress []byte) {
	stored := s.entries[id]
	stored.Progress = copyBytes(progress)
	s.entries[id] = stored
}

// Checkpoints implements sinks.Sink. They are ordered by table.
func (s *Sink) Checkpoints(ctx context.Context, pipeline string) ([]sinks.Checkpoint, error) {
	return answer(ctx, s, Checkpoints, func() ([]sinks.Checkpoint, error) {
		var all []sinks.Checkpoint
		for id, stored := range s.committed.Load().entries {
			if id.Pipeline != pipeline {
				continue
			}
			checkpoint, err := stored.read()
			if err != nil {
				return nil, err
			}
			all = append(all, checkpoint)
		}
		slices.SortFunc(all, func(a, b sinks.Checkpoint) int { return cmp.Compare(a.Table, b.Table) })
		return all, nil
	})
}

// Notes implements sinks.Sink. They are ordered by topic, partition and offset.
func (s *Sink) Notes(ctx context.Context, id sinks.TableID) ([]sinks.Note, error) {
	return answer(ctx, s, Notes, func() ([]sinks.Note, error) {
		return slices.SortedStableFunc(slices.Values(s.committed.Load().notes[id]), compareNotes), nil
	})
}

func compareNotes(a, b sinks.Note) int {
	return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.Offset, b.Offset))
}

func (s *state) note(id sinks.TableID, cleared []string, added []sinks.Note) {
	kept := slices.DeleteFunc(slices.Clone(s.notes[id]), func(n sinks.Note) bool { return slices.Contains(cleared, n.Key) })
	s.notes[id] = append(kept, added...)
}
