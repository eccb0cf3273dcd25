package ledger

import (
	"context"
	"fmt"

	"github.com/driftgate/driftgate/sinks"
)

// View is a sink's way to run a read of the bookkeeping, on a session of its
// own. If there is no bookkeeping yet it returns nil, and creates none.
type View func(ctx context.Context, read func(Reader) error) error

// Checkpoints is Sink.Checkpoints.
func (v View) Checkpoints(ctx context.Context, pipeline string) ([]sinks.Checkpoint, error) {
	return collect(ctx, v, func(r Reader) ([]sinks.Checkpoint, error) { return r.checkpoints(ctx, pipeline) })
}

// Notes is Sink.Notes.
func (v View) Notes(ctx context.Context, id sinks.TableID) ([]sinks.Note, error) {
	return collect(ctx, v, func(r Reader) ([]sinks.Note, error) { return r.notes(ctx, id) })
}

func collect[T any](ctx context.Context, view View, read func(Reader) ([]T, error)) ([]T, error) {
	var found []T
	err := view(ctx, func(r Reader) (err error) {
		found, err = read(r)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("read the bookkeeping: %w", err)
	}
	return found, nil
}
