package store

import (
	"context"
	"errors"

	"github.com/driftgate/driftgate/processor/control"
	"github.com/driftgate/driftgate/processor/internal/catalog"
	"github.com/driftgate/driftgate/processor/internal/order"
	"github.com/driftgate/driftgate/sinks"
)

// Warehouse is where a pipeline's tables are stored. It is safe for concurrent use.
type Warehouse struct {
	sink    sinks.Sink
	writer  sinks.ProgressComparer
	rowless bool
}

// InSink keeps the tables in a sink.
func InSink(sink sinks.Sink) *Warehouse {
	writer, compares := sink.(sinks.ProgressComparer)
	if !compares {
		writer = byLeaseAlone{sink}
	}
	return &Warehouse{sink: sink, writer: writer}
}

// OnControlTopic keeps the tables' states on the control topic, and no rows, for a gate with no sink.
func OnControlTopic(follower *control.Follower) *Warehouse {
	w := InSink(newControlSink(follower))
	w.rowless = true
	return w
}

// HoldsRows reports whether there is a real destination behind each table.
func (w *Warehouse) HoldsRows() bool { return !w.rowless }

// Dialect tells what the warehouse can hold.
func (w *Warehouse) Dialect() sinks.Dialect { return w.sink.Dialect() }

// Metered reports whether each transaction costs money.
func (w *Warehouse) Metered() bool {
	m, ok := w.sink.(sinks.Metered)
	return ok && m.Metered()
}

// SelectsRows reports whether the sink is a sinks.RowSelector.
func (w *Warehouse) SelectsRows() bool {
	_, ok := w.sink.(sinks.RowSelector)
	return ok
}

// Peers reads the state and the progress of each table of a pipeline but one, and leaves out those of a later release.
func (w *Warehouse) Peers(ctx context.Context, of sinks.TableID) (map[string]Snapshot, error) {
	all, err := w.sink.Checkpoints(ctx, of.Pipeline)
	peers := map[string]Snapshot{}
	for _, stored := range all {
		state, stateErr := catalog.Decode(stored.State)
		progress, progressErr := order.Decode(stored.Progress)
		if stored.Table != of.Table && stateErr == nil && progressErr == nil {
			peers[stored.Table] = Snapshot{State: state, Progress: progress}
		}
	}
	return peers, err
}

// Scanner returns the sink as a sinks.RowScanner, or nil.
func (w *Warehouse) Scanner() sinks.RowScanner {
	scanner, _ := w.sink.(sinks.RowScanner)
	return scanner
}

// countRows is sinks.RowCounter's, or -1 where the sink cannot count, or not in the time that it has.
func (w *Warehouse) countRows(ctx context.Context, name sinks.Name, most int64) (int64, error) {
	counter, ok := w.sink.(sinks.RowCounter)
	if !ok {
		return -1, nil
	}
	rows, err := counter.CountRows(ctx, name, most)
	if errors.Is(err, sinks.ErrTooSlow) {
		return -1, nil
	}
	return rows, err
}

// Size is sinks.Sizer's, or zero where the sink cannot tell.
func (w *Warehouse) Size(ctx context.Context, table sinks.Name, column string) (sinks.Size, error) {
	if sizer, ok := w.sink.(sinks.Sizer); ok {
		return sizer.Size(ctx, table, column)
	}
	return sinks.Size{}, nil
}

// CheckSteps is sinks.StepChecker's, and finds nothing where the sink cannot look.
func (w *Warehouse) CheckSteps(ctx context.Context, steps []sinks.Step) error {
	checker, ok := w.sink.(sinks.StepChecker)
	if !ok || len(steps) == 0 {
		return nil
	}
	return checker.CheckSteps(ctx, steps)
}

// Describe is sinks.Sink's.
func (w *Warehouse) Describe(ctx context.Context, name sinks.Name) (*sinks.Table, error) {
	return w.sink.Describe(ctx, name)
}

// describe returns those of the named tables that exist, by child.
func (w *Warehouse) describe(ctx context.Context, state *catalog.State, names map[string]sinks.Name) (map[string]*sinks.Table, error) {
	if w.rowless {
		return state.Imagine(w.Dialect()), nil
	}
	found := map[string]*sinks.Table{}
	for child, name := range names {
		live, err := w.sink.Describe(ctx, name)
		if err != nil {
			return nil, err
		}
		if live != nil {
			found[child] = live
		}
	}
	return found, nil
}

// byLeaseAlone writes to a sink that cannot compare progress.
type byLeaseAlone struct{ sink sinks.Sink }

func (s byLeaseAlone) BeginFrom(ctx context.Context, lease sinks.Lease, _ []byte) (sinks.Tx, error) {
	return s.sink.Begin(ctx, lease)
}

func (s byLeaseAlone) AlterFrom(ctx context.Context, _ []byte, next sinks.Checkpoint, steps []sinks.Step) error {
	return s.sink.Alter(ctx, next, steps)
}
