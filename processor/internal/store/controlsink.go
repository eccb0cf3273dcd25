package store

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/internal/report"
	"github.com/driftgate/driftgate/schemas"
	"github.com/driftgate/driftgate/sinks"
)

// controlSink stands in for a warehouse where the gate only guards a handler.
// It holds no rows. It keeps each table's state on the control topic, and the
// progress between two changes of state in memory.
type controlSink struct {
	control *control.Follower

	mu       sync.Mutex
	progress map[sinks.TableID][]byte
}

// controlCheckpoint is the State of a control.Checkpoint message.
type controlCheckpoint struct {
	State    json.RawMessage `json:"state"`
	Progress json.RawMessage `json:"progress"`
}

func newControlSink(follower *control.Follower) *controlSink {
	return &controlSink{control: follower, progress: map[sinks.TableID][]byte{}}
}

func (s *controlSink) Dialect() sinks.Dialect { return plainDialect{} }

func (s *controlSink) Claim(ctx context.Context, id sinks.TableID, epoch int64) (sinks.Checkpoint, error) {
	all, err := s.Checkpoints(ctx, id.Pipeline)
	if err != nil {
		return sinks.Checkpoint{}, err
	}
	checkpoint := findCheckpoint(all, id)
	checkpoint.Epoch = epoch + 1
	s.mu.Lock()
	defer s.mu.Unlock()
	if epoch == 0 {
		s.progress[id] = checkpoint.Progress
	}
	checkpoint.Progress = s.progress[id]
	return checkpoint, nil
}

func findCheckpoint(all []sinks.Checkpoint, id sinks.TableID) sinks.Checkpoint {
	for _, checkpoint := range all {
		if checkpoint.TableID == id {
			return checkpoint
		}
	}
	return sinks.Checkpoint{Lease: sinks.Lease{TableID: id}}
}

func (s *controlSink) Checkpoints(ctx context.Context, pipeline string) (all []sinks.Checkpoint, err error) {
	if err := s.control.Sync(ctx); err != nil {
		return nil, report.Blame(report.Broker, err)
	}
	waitErr := s.control.Wait(ctx, func(state *control.State) bool {
		for table, m := range state.Pipeline(pipeline).Checkpoints {
			var stored controlCheckpoint
			if cause := json.Unmarshal(m.State, &stored); cause != nil {
				err = fmt.Errorf("the checkpoint of %s at offset %d of the control topic is damaged: %w", table, m.Offset, cause)
			}
			id := sinks.TableID{Pipeline: pipeline, Table: table}
			all = append(all, sinks.Checkpoint{Lease: sinks.Lease{TableID: id}, State: stored.State, Progress: stored.Progress})
		}
		return true
	})
	if waitErr != nil {
		return nil, waitErr
	}
	return all, err
}

func (s *controlSink) Alter(ctx context.Context, next sinks.Checkpoint, _ []sinks.Step) error {
	state, err := json.Marshal(controlCheckpoint{next.State, next.Progress})
	if err != nil {
		return err
	}
	if err := s.control.Publish(ctx, control.Message{Type: control.Checkpoint, Pipeline: next.Pipeline, Table: next.Table, State: state}); err != nil {
		return report.Blame(report.Broker, err)
	}
	_, err = controlTx{s, next.TableID}.Commit(ctx, next.Progress)
	return err
}

func (s *controlSink) Notes(context.Context, sinks.TableID) ([]sinks.Note, error) { return nil, nil }
func (s *controlSink) Describe(context.Context, sinks.Name) (*sinks.Table, error) { return nil, nil }
func (s *controlSink) Close() error                                               { return nil }

func (s *controlSink) Begin(_ context.Context, lease sinks.Lease) (sinks.Tx, error) {
	return controlTx{s, lease.TableID}, nil
}

type controlTx struct {
	sink *controlSink
	id   sinks.TableID
}

func (controlTx) Write(context.Context, *sinks.Rows) error           { return nil }
func (controlTx) Truncate(context.Context, sinks.Truncation) error   { return nil }
func (controlTx) Note(context.Context, []string, []sinks.Note) error { return nil }
func (controlTx) Rollback()                                          {}

func (tx controlTx) Commit(_ context.Context, progress []byte) (int, error) {
	tx.sink.mu.Lock()
	defer tx.sink.mu.Unlock()
	tx.sink.progress[tx.id] = progress
	return 0, nil
}

// plainDialect holds every name, type and value as it is.
type plainDialect struct{}

func (plainDialect) Identifier(name string) string                { return name }
func (plainDialect) SameName(a, b string) bool                    { return a == b }
func (plainDialect) Store(t schemas.Type) schemas.Type            { return t }
func (plainDialect) Check(sinks.Column) func(schemas.Value) error { return nil }
func (plainDialect) Statements([]sinks.Step) []string             { return nil }
